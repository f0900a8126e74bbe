#include "tarn/engine/row_follower.h"

#include <algorithm>
#include <ranges>
#include <set>

#include "duckdb/function/create_sort_key.hpp"
#include "tarn/engine/file_scan.h"
#include "tarn/engine/table_mutation.h"
#include "tarn/index/key_run.h"
#include "tarn/table/scan_planner.h"

namespace tarn {
namespace {

/// Hashes the live rows of data files.
class RowHasher {
 public:
  RowHasher(ClientContext& context, const Table& table, const std::vector<Field>& fields,
            const std::vector<ScanTask>& tasks)
      : tasks_(tasks), request_(context, table, Columns(fields)), fields_(fields.size()) {
    request_.ApplyEqualityDeletes(equality_deletes_, tasks_);
  }

  void ForEachRow(const ScanTask& task, const Positions* only,
                  const std::function<void(KeyHash, uint64_t position)>& visit) const {
    const duckdb::vector<duckdb::OrderModifiers> order(
        fields_, {duckdb::OrderType::ASCENDING, duckdb::OrderByNullType::NULLS_FIRST});
    FileScan(request_, task, 0, {.only = only}).ForEachChunk([&](DataChunk& rows) {
      CheckInterrupt(request_.context);
      rows.Flatten();
      DataChunk values;
      for (size_t i = 0; i < fields_; ++i) values.data.emplace_back(rows.data[i]);
      values.SetCardinality(rows);
      Vector keys(LogicalType::BLOB);
      duckdb::CreateSortKeyHelpers::CreateSortKey(values, order, keys);
      keys.Flatten(rows.size());
      for (idx_t row = 0; row < rows.size(); ++row)
        visit(KeyHash::Of(BytesOf(FlatVector::GetData<duckdb::string_t>(keys)[row]), 0),
              FlatVector::GetData<int64_t>(rows.data[fields_])[row]);
    });
  }

 private:
  static std::vector<ScanColumn> Columns(const std::vector<Field>& fields) {
    std::vector<ScanColumn> columns = ScanColumn::Of(fields);
    columns.push_back({.index = duckdb::ColumnIndex(kPositionColumn)});
    return columns;
  }

  const std::vector<ScanTask>& tasks_;
  EqualityDeleteCache equality_deletes_;
  ScanRequest request_;
  size_t fields_;
};

}  // namespace

RowFollower::RowFollower(ClientContext& context, Table base, const FileChanges& changes)
    : context_(context),
      base_(std::move(base)),
      destination_(changes.destination),
      summary_(changes.summary),
      added_(changes.added) {
  std::set<std::string_view> referenced;
  for (const ListedFile& listed : changes.referenced) referenced.insert(listed.file().path);
  for (const ListedFile& listed : changes.removed) removed_.insert(listed.file().path);
  for (auto& [path, task] : TasksByPath(base_, base_.metadata().ParentFor(destination_.branch))) {
    known_.insert(path);
    if (referenced.contains(path) || removed_.contains(path)) changed_.push_back(std::move(task));
  }
}

bool RowFollower::HasLostTrack(const Table& latest) const {
  const auto head = latest.metadata().ParentFor(destination_.branch);
  const auto is_new_replace = [&](const Snapshot* snapshot) {
    return snapshot->operation() == "replace" &&
           !std::ranges::contains(base_.metadata().snapshots, snapshot->id, &Snapshot::id);
  };
  if (std::ranges::none_of(Ancestry(latest.metadata(), head), is_new_replace)) return false;
  const auto live = TasksByPath(latest, head);
  return std::ranges::any_of(changed_, [&](const ScanTask& task) {
    const auto now = live.find(task.data.file().path);
    return now == live.end() || !task.HasSamePositionDeletes(now->second);
  });
}

// They include rows that were deleted before.
std::map<std::string, Positions> RowFollower::DeletedPositions() const {
  std::map<std::string, Positions> deleted;
  for (const ScanTask& task : changed_) {
    const ContentFile& data = task.data.file();
    if (removed_.contains(data.path)) deleted[data.path].addRange(0, data.record_count);
  }
  for (const ContentFile& file : added_) {
    if (file.content == FileContent::kData) continue;
    const ListedFile listed{std::make_shared<const ManifestEntry>(ManifestEntry{.file = file})};
    Positions& positions = deleted[file.referenced_data_file.value_or("")];
    ForEachDeletedRow(context_, base_, listed,
                      [&](std::string_view, int64_t position) { positions.add(static_cast<uint64_t>(position)); });
  }
  return deleted;
}

// It runs after its connection's transaction has ended, and sorting rows needs one.
FileChanges RowFollower::Follow(const Table& latest) const {
  const duckdb::Connection helper(*context_.db);
  FileChanges changes;
  helper.context->RunFunctionInTransaction([&] { changes = Relocate(*helper.context, latest); });
  return changes;
}

FileChanges RowFollower::Relocate(ClientContext& context, const Table& latest) const {
  const TableMetadata& table = latest.metadata();
  const auto source =
      std::make_shared<ScanSource>(latest, table.ParentFor(destination_.branch), table.current_schema_id);
  TableMutation mutation(context, source, &property::kDelete);
  const auto live = TasksByPath(latest, source->snapshot);
  const std::vector<Field> fields = WrittenFields(base_.metadata(), true);

  std::map<std::string, Positions> deleted = DeletedPositions();
  std::vector<KeyHash> moved;
  std::set<std::string> partitions;
  std::set<SpecId> specs;
  const RowHasher old_rows(context, base_, fields, changed_);
  for (const ScanTask& task : changed_) {
    const ContentFile& file = task.data.file();
    if (const auto now = live.find(file.path); now != live.end()) {
      mutation.deleted().Add(source->files.IndexOf(now->second), deleted[file.path]);
      continue;
    }
    partitions.insert(PartitionKey(file.spec_id, file.partition));
    specs.insert(file.spec_id);
    old_rows.ForEachRow(task, &deleted[file.path], [&](KeyHash hash, uint64_t) { moved.push_back(hash); });
  }
  std::ranges::sort(moved);

  std::vector<ScanTask> arrived;
  for (const auto& [path, task] : live) {
    const ContentFile& file = task.data.file();
    if (!known_.contains(path) &&
        (specs.size() > specs.count(file.spec_id) || partitions.contains(PartitionKey(file.spec_id, file.partition))))
      arrived.push_back(task);
  }
  std::vector<uint32_t> found(moved.size());  // For the first of equal hashes: how many of them.
  size_t missing = moved.size();
  const RowHasher new_rows(context, latest, fields, arrived);
  for (const ScanTask& task : arrived) {
    if (missing == 0) break;
    Positions positions;
    new_rows.ForEachRow(task, nullptr, [&](KeyHash hash, uint64_t position) {
      const auto equal = std::ranges::equal_range(moved, hash);
      if (equal.empty() || found[equal.begin() - moved.begin()] == equal.size()) return;
      ++found[equal.begin() - moved.begin()];
      positions.add(position);
    });
    missing -= positions.cardinality();
    if (!positions.isEmpty()) mutation.deleted().Add(source->files.IndexOf(task), positions);
  }
  if (missing > 0) throw Error(ErrorKind::kConflict, "another commit changed rows that this one changes");

  FileChanges changes = mutation.Finish();
  changes.destination = destination_;
  changes.summary = summary_;
  std::ranges::copy_if(added_, std::back_inserter(changes.added),
                       [](const ContentFile& file) { return file.content == FileContent::kData; });
  return changes;
}

}  // namespace tarn
