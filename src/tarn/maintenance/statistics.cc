#include "tarn/maintenance/statistics.h"

#include <algorithm>
#include <ranges>

#include "tarn/base/text.h"
#include "tarn/engine/rewrite/distinct_values.h"
#include "tarn/format/iceberg_json.h"
#include "tarn/format/metadata/metadata_json.h"
#include "tarn/format/metadata/retention.h"
#include "tarn/maintenance/cleaning.h"
#include "tarn/storage/encryption/gcm_stream.h"
#include "tarn/table/compaction_plan.h"
#include "tarn/table/scan_planner.h"
#include "tarn/table/table_rules.h"

namespace tarn {
namespace {

/// The footers of a smaller table say enough.
constexpr int64_t kLeastCountedRows = 200'000;
/// Maintenance reads no more than this unasked.
constexpr int64_t kMostCountedBytes = int64_t{8} << 30;
/// The property of a blob that says how many rows its sketch has seen. Other engines' sketches lack it.
constexpr const char* kRowsSeen = "tarn.rows-seen";

/// The files to read, and the sketches that their values are added to.
struct Count {
  std::vector<Field> columns;
  std::vector<ScanTask> tasks;
  std::optional<StatisticsFile> extended;
  int64_t rows_seen = 0;  ///< By the new sketches.
};

int64_t RowsIn(const std::vector<ScanTask>& tasks) {
  int64_t rows = 0;
  for (const ScanTask& task : tasks) rows += task.data.file().record_count - task.KnownDeletedRows();
  return rows;
}

/// 0 if another engine wrote the file.
int64_t RowsSeenBy(const StatisticsFile& file) {
  const Json record = ParseJson(file.json);
  const Json* blobs = FindMember(record, "blob-metadata");
  if (blobs == nullptr || blobs->empty()) return 0;
  return ParseNumber<int64_t>(PropertiesFromJson(blobs->front(), "properties")[kRowsSeen]).value_or(0);
}

Count WholeCount(const Table& table) {
  const TableMetadata& metadata = table.metadata();
  Count count{.tasks = PlanScan(table, metadata.Head(), {}).tasks};
  count.rows_seen = RowsIn(count.tasks);
  count.columns.append_range(metadata.schema().fields |
                             std::views::filter([](const Field& column) { return column.type.is_ordered(); }) |
                             std::views::take(property::kMetricsColumns.Get(metadata.properties)));
  return count;
}

/// Empty if the statistics are fresh enough, or would cost too much.
std::optional<Count> DueCount(const MaintainedTable& maintained) {
  const TableMetadata& table = maintained.table().metadata();
  const auto head = table.Head();
  const StatisticsFile* last = table.LatestStatistics();
  if (!head || (last != nullptr && last->snapshot_id == head) ||
      table.snapshot(*head).TotalRecords().value_or(0) < kLeastCountedRows)
    return std::nullopt;
  Count whole = WholeCount(maintained.table());
  if (whole.columns.empty()) return std::nullopt;
  const bool is_affordable = BytesOf(whole.tasks) <= kMostCountedBytes;
  if (last == nullptr) return is_affordable ? std::optional(std::move(whole)) : std::nullopt;

  const Snapshot& counted = table.snapshot(last->snapshot_id);
  Count more{.extended = *last};
  std::ranges::copy_if(whole.columns, std::back_inserter(more.columns),
                       [&](const Field& column) { return last->distinct_counts.contains(column.id); });
  // A table of format version 1 numbers no files, so all of them count as new.
  std::ranges::copy_if(whole.tasks, std::back_inserter(more.tasks), [&](const ScanTask& task) {
    return table.format_version == 1 || task.data.entry->sequence_number > counted.sequence_number;
  });
  const int64_t rows = whole.rows_seen;
  const int64_t earlier_rows = counted.TotalRecords().value_or(0);
  const int64_t new_rows = table.format_version == 1 ? rows - earlier_rows : RowsIn(more.tasks);
  // Statistics go when their snapshot expires, so they move to a newer one well before that.
  const int64_t age_ms = std::min(kDayMs, property::kSnapshotAgeMs.Get(maintained.policy()) / 2);
  if (new_rows < rows / 10 && earlier_rows < 2 * rows && counted.timestamp_ms > maintained.NowMs() - age_ms)
    return std::nullopt;

  const int64_t seen = RowsSeenBy(*last);
  more.rows_seen = seen + RowsIn(more.tasks);
  if (is_affordable && (seen == 0 || more.rows_seen >= 2 * rows || more.columns.size() < whole.columns.size()))
    return whole;
  if (seen == 0 || more.columns.empty() || BytesOf(more.tasks) > kMostCountedBytes) return std::nullopt;
  return more;
}

/// Puts a new file of statistics in the place of those that Tarn wrote before, or removes them all.
class StatisticsChange final : public Operation {
 public:
  StatisticsChange(std::optional<StatisticsFile> added, std::vector<std::string>& removed)
      : added_(std::move(added)), removed_(removed) {}

  TableUpdates Prepare(const Table& base) override {
    if (added_ && !std::ranges::contains(base.metadata().snapshots, added_->snapshot_id, &Snapshot::id))
      throw Error(ErrorKind::kConflict, "the snapshot that was counted is no longer listed");
    TableUpdates updates;
    removed_.clear();
    for (const StatisticsFile& old : base.metadata().statistics) {
      if (added_ && old.snapshot_id != added_->snapshot_id && RowsSeenBy(old) == 0) continue;
      updates.emplace_back(RemoveStatistics{.snapshot = old.snapshot_id});
      removed_.push_back(old.path);
    }
    if (added_) updates.emplace_back(SetStatistics{.file = *added_});
    return updates;
  }

  void Validate(const Table& /*start*/, const Table& /*latest*/) const override {}

 private:
  std::optional<StatisticsFile> added_;
  std::vector<std::string>& removed_;
};

void Replace(MaintainedTable& maintained, std::optional<StatisticsFile> added, int64_t grace_ms) {
  std::vector<std::string> removed;
  const auto last_erasure = [](const Table& table) {
    return WithPrefix(table.metadata().properties, property::kLastErasure);
  };
  const Properties before = last_erasure(maintained.table());
  maintained.Change([&](StagedTable& staged) {
    if (last_erasure(staged.table()) != before) throw Error(ErrorKind::kConflict, "rows were erased meanwhile");
    staged.Stage(std::make_unique<StatisticsChange>(std::move(added), removed));
  });
  const MaintenanceState log = maintained.log().Read(MaintenanceLog::Extent::kSummary);
  std::erase_if(removed, [&](const std::string& path) { return !log.Owns(Location(path)); });
  ScheduleDeletion(maintained, std::move(removed), maintained.NowMs() + grace_ms);
}

void AddEarlierSketches(const Table& table, const std::string& path, const Count& count,
                        std::vector<ThetaSketch>& sketches) {
  const std::string file =
      ReadAll(*table.OpenStream(path, table.KeyOfOwnFile(path)), Location(path), kMaxMetadataBytes);
  ReadJson(PuffinFooterOf(file), [&](const Json& footer) {
    for (const Json& blob : footer.at("blobs")) {
      const auto column = std::ranges::find(count.columns, blob.at("fields").at(0).get<FieldId>(), &Field::id);
      if (column == count.columns.end()) continue;
      sketches[column - count.columns.begin()].Merge(ThetaSketch::Decode(std::string_view(file).substr(
          std::min(blob.at("offset").get<size_t>(), file.size()), blob.at("length").get<size_t>())));
    }
  });
}

std::string WriteStatistics(MaintainedTable& maintained, const Count& count, ServiceRun& run) {
  const Table table = maintained.table();
  const auto head = table.metadata().Head();
  if (!head) return {};
  const Snapshot& snapshot = table.metadata().snapshot(*head);
  std::vector<ThetaSketch> sketches = SketchValues(maintained.maintenance().context, table, count.tasks, count.columns);
  if (count.extended) AddEarlierSketches(table, count.extended->path, count, sketches);

  std::string bytes(kPuffinMagic);
  Json described = Json::array();
  Json placed = Json::array();
  for (const auto& [column, sketch] : std::views::zip(count.columns, sketches)) {
    described.push_back({{"type", kThetaSketchBlob},
                         {"fields", Json::array({Raw(column.id)})},
                         {"snapshot-id", Raw(snapshot.id)},
                         {"sequence-number", snapshot.sequence_number},
                         {"properties",
                          {{"ndv", std::to_string(static_cast<int64_t>(sketch.Estimate()))},
                           {kRowsSeen, std::to_string(count.rows_seen)}}}});
    const std::string blob = sketch.Encode();
    placed.push_back(described.back());
    placed.back().update({{"offset", bytes.size()}, {"length", blob.size()}});
    bytes += blob;
  }
  const std::string footer = EncodePuffinFooter(std::move(placed));
  bytes += footer;
  // If the commit fails, cleaning finds the file as an orphan.
  const Location file = table.NewFile("metadata", ".stats");
  bytes = EncryptStream(std::move(bytes), table.KeyOfOwnFile(file.uri()));
  maintained.store().Put(file, bytes);
  Replace(maintained,
          StatisticsFromJson({{"snapshot-id", Raw(snapshot.id)},
                              {"statistics-path", file.uri()},
                              {"file-size-in-bytes", bytes.size()},
                              {"file-footer-size-in-bytes", footer.size()},
                              {"blob-metadata", std::move(described)}}),
          property::kGraceMs.Get(maintained.policy()));
  run.outcome = RunOutcome::kDone;
  run.files = std::ssize(count.tasks);
  run.bytes = BytesOf(count.tasks);
  return file.uri();
}

}  // namespace

std::optional<int64_t> PlanStatistics(const MaintainedTable& maintained) {
  return DueCount(maintained).transform([](const Count& count) { return BytesOf(count.tasks); });
}

void RefreshStatistics(MaintainedTable& maintained) {
  maintained.Run(Service::kStatistics, [&](ServiceRun& run) {
    maintained.Reload();
    if (const auto count = DueCount(maintained)) WriteStatistics(maintained, *count, run);
  });
}

std::string ComputeStatistics(MaintainedTable& maintained, const std::vector<std::string>& columns) {
  std::string file;
  maintained.Run(Service::kStatistics, [&](ServiceRun& run) {
    const TableMetadata& table = maintained.table().metadata();
    Count count = WholeCount(maintained.table());
    if (!columns.empty()) count.columns.clear();
    for (const std::string& name : columns) {
      const Field* column = FindField(table.schema().fields, name);
      if (column == nullptr || !column->type.is_ordered())
        throw Error(ErrorKind::kInvalidInput, "{} is not one of its columns of a primitive type", name);
      if (!std::ranges::contains(count.columns, column->id, &Field::id)) count.columns.push_back(*column);
    }
    if (!count.columns.empty()) file = WriteStatistics(maintained, count, run);
  });
  return file;
}

void DropStatistics(MaintainedTable& maintained) {
  if (!maintained.table().metadata().statistics.empty()) Replace(maintained, std::nullopt, /*grace_ms=*/0);
}

}  // namespace tarn
