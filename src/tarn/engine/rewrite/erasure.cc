#include "tarn/engine/rewrite/erasure.h"

#include "tarn/catalog/materialized_views.h"
#include "tarn/engine/conflicts/staged_write.h"
#include "tarn/engine/keys/table_index.h"
#include "tarn/engine/query/key_lookup.h"
#include "tarn/engine/scan/file_scan.h"
#include "tarn/engine/write/table_mutation.h"
#include "tarn/format/properties.h"
#include "tarn/index/index_folder.h"
#include "tarn/table/scan_planner.h"

namespace tarn {

void StageErasure(ClientContext& context, StagedTable& staged, const std::string& branch,
                  const std::map<std::string, Positions>& erased) {
  auto copying = std::make_shared<TableMetadata>(staged.table().metadata());
  copying->properties[std::string(property::kDelete.mode.key)] = "copy-on-write";
  const auto source =
      std::make_shared<ScanSource>(staged.table().With(copying), copying->Head(branch), copying->current_schema_id);
  TableMutation mutation(context, source, &property::kDelete);
  for (const auto& [path, task] : TasksByPath(source->table, source->snapshot)) {
    if (const auto rows = erased.find(path); rows != erased.end())
      mutation.deleted().Add(source->files.IndexOf(task), rows->second);
  }
  FileChanges changes = mutation.Finish();
  if (changes.removed.empty()) return;
  changes.destination.branch = branch;
  changes.summary[kCauseKey] = "erasure";
  changes.reads.no_new_rows.reset();
  staged.Stage(std::make_unique<WriteSnapshot>(source->table.environment(), std::move(changes)));
}

std::vector<KeyHash> KeysAt(ClientContext& context, const Table& table, const ListedFile& file,
                            const Positions& positions) {
  std::vector<KeyEntry> entries;
  std::set<uint64_t> seeds;
  for (const Schema& schema : table.metadata().schemas | std::views::reverse) {
    // The merge rules do not matter to a hash, and may not fit an old schema.
    const auto rules = KeyRules::Of({.uuid = table.metadata().uuid}, schema);
    if (!rules || !seeds.insert(rules->seed).second) continue;
    const std::vector<Field> fields = RowKeys::FieldsFor(*rules, schema);
    const RowKeys keys(*rules, fields);
    const ScanRequest request(context, table, ScanColumn::Of(fields));
    const ScanTask task{file};
    try {
      FileScan(request, task, 0, {.only = &positions}).ForEachChunk([&](DataChunk& rows) {
        keys.Append(rows, 0, entries);
      });
    } catch (const Error& error) {
      // A file that was written under another key may lack this one's columns.
      if (error.kind() != ErrorKind::kInvalidInput && error.kind() != ErrorKind::kCorrupt) throw;
    }
  }
  return {std::from_range, entries | std::views::transform(&KeyEntry::hash)};
}

std::vector<KeyHash> KeysNamedBy(ClientContext& context, const Table& table, const Predicate& filter) {
  const Schema& schema = table.metadata().schema();
  const auto rules = KeyRules::Of({.uuid = table.metadata().uuid}, schema);
  const auto lists = [&](const Predicate& part) {
    return part.op == Predicate::Op::kIn && std::ranges::contains(rules->key, part.column);
  };
  const bool only_lists =
      rules && (lists(filter) || (filter.op == Predicate::Op::kAnd && filter.children.size() == rules->key.size() &&
                                  std::ranges::all_of(filter.children, lists)));
  return only_lists ? ListedKeys(context, *rules, schema, filter).value_or(std::vector<KeyHash>())
                    : std::vector<KeyHash>();
}

void StageTombstoneErasure(ClientContext& context, StagedTable& staged, const std::string& branch,
                           std::vector<KeyHash> keys) {
  StageWrite(context, staged,
             {.destination = {branch}, .written = std::make_unique<PendingFiles>(staged.table().environment().store)},
             {.state = {.forgotten = std::move(keys)}, .caller_retries = true});
}

bool HasTombstone(ClientContext& context, const Table& table, const StateFile& file, std::span<const KeyHash> keys) {
  return TombstonesOf(context, table).HasAny(file, keys);
}

void DropIndex(ClientContext& context, const Table& table) {
  // Another process may have used the usual folder where this one was given its own.
  for (const auto& folder : {IndexFolder(context, table), IndexFolderOf(table.Resolve(table.metadata().location), "")})
    std::filesystem::remove_all(folder);
}

}  // namespace tarn
