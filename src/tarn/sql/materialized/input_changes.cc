#include "tarn/sql/materialized/input_changes.h"

#include <ranges>

#include "tarn/base/text.h"
#include "tarn/engine/query/changed_rows.h"
#include "tarn/engine/query/scan_binding.h"
#include "tarn/table/commit/conflicts.h"
#include "tarn/table/history.h"

namespace tarn::materialized {
namespace {

ListedFile DataOf(const ChangedFile& file) { return file.before.value_or(file.after.value_or(ScanTask())).data; }

/// About how many rows must be read to find what a snapshot changed. A file that was copied on write counts whole.
int64_t RowsToRead(const ChangedSnapshot& snapshot) {
  int64_t rows = 0;
  for (const ChangedFile& file : snapshot.files) {
    if (file.before && file.after)
      rows += std::abs(file.after->KnownDeletedRows() - file.before->KnownDeletedRows());
    else
      rows += DataOf(file).file().record_count;
  }
  return rows;
}

/// Sums up the changes to each file, so that it is read once however many snapshots changed it.
ChangedSnapshot Merged(const std::vector<ChangedSnapshot>& snapshots) {
  ChangedSnapshot merged;
  std::map<std::string, size_t> places;
  for (const ChangedSnapshot& snapshot : snapshots) {
    for (const ChangedFile& file : snapshot.files) {
      const std::string path = DataOf(file).file().path;
      if (const auto known = places.find(path);
          known != places.end() && file.before && merged.files[known->second].after) {
        merged.files[known->second].after = file.after;
      } else {
        places[path] = merged.files.size();
        merged.files.push_back(file);
      }
    }
  }
  std::erase_if(merged.files, [](const ChangedFile& file) { return !file.before && !file.after; });
  return merged;
}

}  // namespace

RowChanges RowChanges::Net(ViewQuery& query) const {
  if (added->size() == 0 || removed->size() == 0) return *this;
  const auto less = [&](const Rows& some, const Rows& others) {
    return query.Keep(Format("FROM {} EXCEPT ALL FROM {}", query.Sql(some), query.Sql(others)));
  };
  return {less(added, removed), less(removed, added)};
}

InputChanges::InputChanges(ViewQuery& query, const RefreshState& last) : query_(query) {
  int64_t rows_to_read = 0;
  for (const Input& input : query.inputs()) {
    const ScanSource& now = *input.source;
    const SourceState* then = last.Find(now.table.metadata().uuid);
    if (now.snapshot) total_rows_ += now.table.metadata().snapshot(*now.snapshot).TotalRecords().value_or(0);
    if (then != nullptr && then->snapshot == now.snapshot) continue;
    const Table table = then != nullptr ? WithSnapshotsSince(now.table, then->snapshot) : now.table;
    if (then != nullptr && then->snapshot && !Lists(table.metadata(), *then->snapshot))
      throw NeedsFullRefresh(Format("the snapshot of {} that it reflected has expired", table.name()));
    if (then == nullptr || !SnapshotsSince(table.metadata(), then->snapshot, now.snapshot))
      throw NeedsFullRefresh(Format("{} has been replaced or rolled back", table.name()));
    Changed& changed = changed_[&input];
    changed.earlier = std::make_shared<ScanSource>(table, then->snapshot, now.schema.id);
    changed.net = Merged(PlanChangelog(table, then->snapshot, now.snapshot));
    rows_to_read += RowsToRead(changed.net);
  }
  if (!are_small() && rows_to_read > total_rows_ / 3)
    throw NeedsFullRefresh(
        Format("it is cheaper, since the changes to its inputs are in files of {} rows, and they have {}", rows_to_read,
               total_rows_));
}

bool InputChanges::are_small() const {
  constexpr int64_t kSmallRows = 50'000;
  return total_rows_ < kSmallRows;
}

std::optional<RowChanges> InputChanges::Read(Operator& scan) {
  const auto found = changed_.find(query_.InputOf(scan));
  if (found == changed_.end() || found->second.net.files.empty()) return std::nullopt;
  const ScanSource& source = *found->second.earlier;
  const auto columns = scan.Cast<duckdb::LogicalGet>().GetColumnIds() |
                       std::views::transform(&duckdb::ColumnIndex::GetPrimaryIndex) | std::ranges::to<std::vector>();
  const auto [known, is_new] = found->second.by_columns.try_emplace(columns);
  if (!is_new) return known->second;

  // The rows of a rewritten file are too many to keep, and most of them have not changed.
  const ChangedSnapshot& net = found->second.net;
  const bool has_rewrites = std::ranges::any_of(net.files, [](const ChangedFile& file) { return !file.after; });
  ChangedRows plan{.table = source.table, .snapshots = {net}, .pairs_rows = has_rewrites};
  for (const idx_t column : columns) plan.fields.push_back(source.schema.fields.at(column));
  PendingChanges::Of(query_.context()).plans = {std::make_shared<const ChangedRows>(std::move(plan))};
  const Rows all = query_.Keep("SELECT * EXCLUDE (_change_ordinal, _commit_snapshot_id) FROM tarn_changed_rows(0)");
  const auto of_kind = [&](const char* kind) {
    return query_.Keep(
        Format("SELECT * EXCLUDE c{0} FROM {1} WHERE c{0} = '{2}'", columns.size(), query_.Sql(all), kind));
  };
  const RowChanges rows = RowChanges{of_kind("INSERT"), of_kind("DELETE")}.Net(query_);
  const idx_t count = rows.added->size() + rows.removed->size();
  rows_read_ += static_cast<int64_t>(count);
  if (count > 0) known->second = rows;
  return known->second;
}

void InputChanges::Rewind(Operator& scan) const {
  if (const auto found = changed_.find(query_.InputOf(scan)); found != changed_.end())
    scan.Cast<duckdb::LogicalGet>().bind_data =
        duckdb::make_uniq<ScanBinding>(query_.context(), found->second.earlier, nullptr);
}

}  // namespace tarn::materialized
