#include "tarn/server/rest/encrypted_commits.h"

#include "tarn/format/metadata/encryption_rules.h"

namespace tarn {

void RequireEncryptedFiles(const RequestContext& context, const ChangeTable& change) {
  const auto has_key = [](const TableUpdate& update) {
    const auto* add = std::get_if<AddSnapshot>(&update);
    return add != nullptr && add->snapshot.key;
  };
  // Tarn's client makes the same check as it writes each snapshot.
  if (context.is_from_tarn() || std::ranges::none_of(change.change.updates, has_key)) return;
  const auto entry = rows::Find(*context.catalog().database().Take(), change.table);
  const bool exists = entry && entry->kind == Relation::kTable;
  const MetadataPtr base = exists ? context.catalog().files().Read(entry->metadata_file) : nullptr;
  CheckRequirements(base.get(), change.change.requirements);
  const auto next = std::make_shared<const TableMetadata>(
      ApplyUpdates(base.get(), "", change.change.updates, context.environment().clock.NowMs()));
  TableKeys(*next, context.environment()).CheckAddedKeys(base.get());
  if (!exists) context.served().location_policy.CheckUnderRoot(next->location);
  const Table table = Table(context.served().caches, change.table.ToString(), next)
                          .ConfinedTo(exists ? rows::ReadableFolders(*context.catalog().database().Take(), entry->id)
                                             : std::vector{Location(next->location)});
  for (const TableUpdate& update : change.change.updates) {
    if (!has_key(update)) continue;
    const SnapshotId id = std::get<AddSnapshot>(update).snapshot.id;
    for (const ManifestList list = table.Manifests(id); const ManifestFile& manifest : *list) {
      if (manifest.added_snapshot_id != id) continue;
      if (manifest.key_metadata.empty()) RefuseClearFile(manifest.path);
      table.StreamEntries(manifest, std::vector<FieldId>(), [](const ManifestEntry& listed) {
        if (listed.status == EntryStatus::kAdded && listed.file.key_metadata.empty()) RefuseClearFile(listed.file.path);
      });
    }
  }
}

}  // namespace tarn
