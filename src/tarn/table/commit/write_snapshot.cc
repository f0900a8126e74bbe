#include "tarn/table/commit/write_snapshot.h"

#include <algorithm>

#include "tarn/base/error.h"
#include "tarn/catalog/materialized_views.h"
#include "tarn/format/metadata/encryption_rules.h"
#include "tarn/storage/encryption/gcm_stream.h"
#include "tarn/table/commit/manifest_editor.h"
#include "tarn/table/commit/snapshot_summary.h"

namespace tarn {

namespace {

void CheckVersionTakes(const ContentFile& file, int version) {
  if (file.content == FileContent::kData) return;
  if (version == 1) throw Error(ErrorKind::kInvalidInput, "format version 1 has no delete files");
  if (file.content == FileContent::kPositionDeletes && file.is_deletion_vector() != (version >= 3)) {
    throw Error(ErrorKind::kConflict,
                "the table is now of format version {}, which records deleted rows in another way", version);
  }
}

/// Gives a range of row ids to each data manifest that has none.
void AssignRowIds(int64_t first_row_id, std::vector<ManifestFile>& manifests, Snapshot& snapshot) {
  int64_t next = first_row_id;
  for (ManifestFile& manifest : manifests) {
    if (manifest.holds_deletes || manifest.first_row_id) continue;
    manifest.first_row_id = next;
    next += manifest.added.rows.value_or(0) + manifest.existing.rows.value_or(0);
  }
  snapshot.first_row_id = first_row_id;
  snapshot.added_rows = next - first_row_id;
}

}  // namespace

bool FileChanges::MayStoreProvisionalLineage(const TableMetadata& committed) const {
  const auto is_provisional = [&](const ListedFile& listed) {
    return listed.file().first_row_id >= committed.next_row_id;
  };
  return std::ranges::contains(added, FileContent::kData, &ContentFile::content) &&
         (std::ranges::any_of(removed, is_provisional) || std::ranges::any_of(referenced, is_provisional));
}

WriteSnapshot::WriteSnapshot(const Environment& environment, FileChanges changes, std::optional<SnapshotId> id)
    : changes_(std::move(changes)),
      id_(id ? *id : SnapshotId{static_cast<int64_t>((environment.random.Next() >> 1) | 1)}),
      added_manifest_files_(environment.store),
      attempt_files_(environment.store) {}

TableUpdates WriteSnapshot::Prepare(const Table& base) {
  const TableMetadata& table = base.metadata();
  const bool is_encrypted = table.is_encrypted();
  SnapshotSummary summary;
  for (const ListedFile& listed : changes_.removed) summary.Remove(listed.file());
  for (const ContentFile& file : changes_.added) {
    CheckVersionTakes(file, table.format_version);
    if (is_encrypted && file.key_metadata.empty()) RefuseClearFile(file.path);
    summary.Add(file);
  }
  if (added_manifests_version_ != table.format_version) {
    added_manifest_files_.Discard();
    added_manifests_ =
        ManifestEditor(base, id_, added_manifest_files_).ListNewFiles(changes_.added, changes_.data_sequence_number);
    added_manifests_version_ = table.format_version;
  }

  attempt_files_.Discard();
  const auto& [branch, audit_id] = changes_.destination;
  const std::optional<SnapshotId> parent = table.ParentFor(branch);
  const ManifestEditor editor(base, id_, attempt_files_);
  std::vector<ManifestFile> manifests = added_manifests_;
  manifests.append_range(editor.Remove(*base.Manifests(parent), changes_.removed, changes_.referenced));
  manifests = changes_.relist ? editor.Relist(manifests, changes_.relist) : editor.Merge(manifests);

  Properties entries = summary.Build(parent ? &table.snapshot(*parent) : nullptr);
  for (const auto& [name, value] : changes_.summary) entries[name] = value;
  // A compaction leaves a materialized view reflecting what it did.
  if (const std::string_view state = parent ? table.snapshot(*parent).Summary(kRefreshStateKey) : "";
      !state.empty() && entries["operation"] == "replace")
    entries.emplace(kRefreshStateKey, state);
  if (!audit_id.empty()) entries.emplace(kAuditIdKey, audit_id);
  const Location list = base.NewFile("metadata", Format("-snap-{}.avro", id_));
  Snapshot snapshot{.id = id_,
                    .parent_id = parent,
                    .sequence_number = table.format_version == 1 ? 0 : table.last_sequence_number + 1,
                    .timestamp_ms = base.environment().clock.NowMs(),
                    .manifest_list = list.uri(),
                    .summary = SharedSummary(std::move(entries)),
                    .schema_id = table.current_schema_id};
  if (table.has_row_lineage()) AssignRowIds(table.next_row_id, manifests, snapshot);
  const FileKey key = base.keys().NewFileKey();
  const std::string bytes = EncryptStream(EncodeManifestList(table.format_version, snapshot, manifests), key);
  snapshot.key = base.keys().WrapListKey(key, std::ssize(bytes));
  attempt_files_.Put(list, bytes);
  TableUpdates updates = {AddSnapshot{std::move(snapshot)}};
  if (audit_id.empty()) updates.emplace_back(MoveBranch(table, branch, id_));
  return updates;
}

void WriteSnapshot::Validate(const Table& start, const Table& latest) const {
  const std::string& branch = changes_.destination.branch;
  if (branch != kMainBranch && start.metadata().Head(branch) && !latest.metadata().Head(branch)) {
    throw Error(ErrorKind::kConflict, "another commit dropped branch {}", branch);
  }
  if (latest.metadata().is_encrypted() != start.metadata().is_encrypted())
    throw Error(ErrorKind::kConflict, "another commit made it an encrypted table");
  CheckSchemaStillFits(branch, start.metadata(), latest.metadata());
  if (!changes_.can_drop_lineage && latest.metadata().last_sequence_number != start.metadata().last_sequence_number &&
      changes_.MayStoreProvisionalLineage(start.metadata()))
    throw Error(ErrorKind::kConflict, "another commit took the row ids of rows that this one added and then changed");
  CheckReadSet(changes_.reads, branch, start.metadata().ParentFor(branch), latest);
}

std::vector<PendingFiles*> WriteSnapshot::Files() {
  std::vector files = {&added_manifest_files_, &attempt_files_};
  if (changes_.written) files.push_back(changes_.written.get());
  return files;
}

}  // namespace tarn
