#include "tarn/maintenance/check/health.h"

#include <algorithm>
#include <cmath>
#include <ranges>
#include <set>

#include "tarn/base/format.h"
#include "tarn/format/metadata/metadata_json.h"
#include "tarn/format/properties.h"
#include "tarn/maintenance/rewrites.h"
#include "tarn/table/compaction_plan.h"
#include "tarn/table/scan_planner.h"

namespace tarn {
namespace {

using Partitions = std::map<std::string, FileGroup>;

/// Reading a file costs about as much as reading this many more of its bytes.
constexpr double kScanBytesPerFile = 256 << 10;

int Percent(double best, double actual) {
  return actual <= best ? 100 : static_cast<int>(std::lround(100 * best / actual));
}

HealthScore SmallFiles(const TableMetadata& table, const Partitions& partitions) {
  const int64_t target_bytes = property::kTargetFileBytes.Get(table.properties);
  double files = 0;
  double fewest = 0;
  double bytes = 0;
  for (const FileGroup& group : std::views::values(partitions)) {
    const int64_t needed = (BytesOf(group) / target_bytes) + 1;
    files += static_cast<double>(group.size());
    fewest += static_cast<double>(std::min(needed, std::ssize(group)));
    bytes += static_cast<double>(BytesOf(group));
  }
  return {"small_files", Percent(bytes + (fewest * kScanBytesPerFile), bytes + (files * kScanBytesPerFile)),
          Format("{} data file{}, where {} would do", files, files == 1 ? "" : "s", fewest)};
}

HealthScore DeleteDebt(const Partitions& partitions) {
  int64_t rows = 0;
  std::map<std::string, int64_t> deletes;
  std::set<const EqualityDeletes*> sets;
  for (const ScanTask& task : std::views::values(partitions) | std::views::join) {
    rows += task.data.file().record_count;
    for (const ListedFile& listed : task.deletes) deletes[listed.file().Key()] = listed.file().record_count;
    for (const auto& set : task.equality_deletes) sets.insert(set.get());
  }
  for (const EqualityDeletes* set : sets) {
    for (const ListedFile& listed : set->files) deletes[listed.file().Key()] = listed.file().record_count;
  }
  const int64_t deleted = std::ranges::fold_left(std::views::values(deletes), int64_t{0}, std::plus());
  // With equality deletes, every scan also reads and probes the key.
  const int score = Percent(static_cast<double>(std::max<int64_t>(rows - deleted, 0)),
                            static_cast<double>(rows) * (sets.empty() ? 1 : 2));
  return {"delete_debt", score,
          Format("{} of {} rows are deleted, by {} delete files{}", deleted, rows, deletes.size(),
                 sets.empty() ? "" : ", some by equality")};
}

/// The share of the pairs of `files` whose ranges overlap.
double Overlap(const TableMetadata& table, const FileGroup& files, const Field& column) {
  std::vector<Literal> lowers;
  std::vector<Literal> uppers;
  for (const ScanTask& task : files) {
    ValueRange range = ColumnRange(task.data.file(), table.spec(task.data.file().spec_id), column.id, column.type);
    if (IsNull(range.lower) || IsNull(range.upper)) continue;
    lowers.push_back(std::move(range.lower));
    uppers.push_back(std::move(range.upper));
  }
  if (lowers.size() < 2) return 0;
  std::ranges::sort(lowers, Precedes);
  std::ranges::sort(uppers, Precedes);
  double pairs = 0;
  for (size_t i = 0; i < lowers.size(); ++i) {
    const auto ended = std::ranges::upper_bound(uppers, lowers[i], Precedes) - uppers.begin();
    pairs += std::max(0.0, static_cast<double>(i) - static_cast<double>(ended));
  }
  return 2 * pairs / static_cast<double>(lowers.size() * (lowers.size() - 1));
}

HealthScore Clustering(const TableMetadata& table, const Partitions& partitions,
                       const std::vector<FieldId>& clustered) {
  double overlap = 0;
  double weight = 0;
  for (const FieldId id : clustered) {
    const Field* column = table.FindColumn(id);
    for (const FileGroup& files : std::views::values(partitions)) {
      overlap += column != nullptr ? Overlap(table, files, *column) * static_cast<double>(files.size()) : 0;
      weight += static_cast<double>(files.size());
    }
  }
  if (clustered.empty()) return {"clustering", std::nullopt, "it has no sort order or clustering"};
  const int share = weight == 0 ? 0 : static_cast<int>(std::lround(100 * overlap / weight));
  return {"clustering", 100 - share, Format("{}% of the pairs of files in a partition overlap", share)};
}

HealthScore MetadataSize(const Table& table, std::optional<SnapshotId> snapshot) {
  constexpr double kHarmlessBytes = 1 << 20;
  constexpr double kHarmlessManifests = 16;
  const ManifestList manifests = table.Manifests(snapshot);
  const size_t bytes = SerializeTableMetadata(table.metadata()).size();
  const double fewest = static_cast<double>(FewestManifests(table.metadata(), *manifests)) + kHarmlessManifests;
  return {"metadata_size",
          std::min(Percent(kHarmlessBytes, static_cast<double>(bytes)),
                   Percent(fewest, static_cast<double>(manifests->size()))),
          Format("{} snapshots in {} KiB, and {} manifests", table.metadata().snapshots.size(), bytes >> 10,
                 manifests->size())};
}

}  // namespace

std::vector<HealthScore> ScoreHealth(const Table& table, std::optional<SnapshotId> snapshot,
                                     const std::vector<FieldId>& clustered) {
  Partitions partitions;
  for (ScanTask& task : PlanScan(table, snapshot, {}, clustered).tasks)
    partitions[PartitionKey(task.data.file().spec_id, task.data.file().partition)].push_back(std::move(task));
  return {SmallFiles(table.metadata(), partitions), DeleteDebt(partitions),
          Clustering(table.metadata(), partitions, clustered), MetadataSize(table, snapshot)};
}

std::vector<FieldId> ClusteredColumns(const MaintenanceContext& maintenance, const TableMetadata& table,
                                      Properties policy) {
  const RowOrder order = maintenance.bind_order(table, policy[std::string(property::kClusterBy)]);
  std::vector<FieldId> columns;
  columns.reserve(order.curve_columns.size());
  for (const size_t column : order.curve_columns) columns.push_back(table.schema().fields[column].id);
  if (const SortOrder sort = order.sort.value_or(table.sort_order()); !order.curve && !sort.fields.empty())
    columns.push_back(sort.fields[0].source_id);
  return columns;
}

}  // namespace tarn
