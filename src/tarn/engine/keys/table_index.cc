#include "tarn/engine/keys/table_index.h"

#include <ranges>

#include "tarn/base/format.h"
#include "tarn/base/threads/parallel.h"
#include "tarn/engine/duckdb/memory.h"
#include "tarn/engine/scan/file_scan.h"
#include "tarn/engine/scan/scan_queue.h"
#include "tarn/index/index_folder.h"

namespace tarn {
namespace {

namespace fs = std::filesystem;

size_t ThreadsOf(ClientContext& context) { return duckdb::TaskScheduler::GetScheduler(context).NumberOfThreads(); }

std::vector<const ContentFile*> FilesOf(std::span<const ScanTask> tasks) {
  return {std::from_range, tasks | std::views::transform([](const ScanTask& task) { return &task.data.file(); })};
}

}  // namespace

fs::path IndexFolder(ClientContext& context, const Table& table) {
  Value root;
  context.TryGetCurrentSetting(kIndexFolderSetting, root);
  return IndexFolderOf(table.Resolve(table.metadata().location), root.ToString());
}

size_t IndexThreadBytes(ClientContext& context) {
  return *DrawMemory(context, memory::kIndexEntries, ThreadsOf(context));
}

TombstoneStore TombstonesOf(ClientContext& context, const Table& table) {
  return {table, IndexFolder(context, table) / "marks"};
}

std::map<size_t, Positions> ByFile(std::span<const KeyIndex::Match> matches) {
  std::map<size_t, std::vector<uint64_t>> listed;
  for (const KeyIndex::Match& match : matches) listed[match.file].push_back(match.position);
  std::map<size_t, Positions> positions;
  for (auto& [file, list] : listed) {
    std::ranges::sort(list);
    positions[file].addMany(list.size(), list.data());
  }
  return positions;
}

TableIndex::TableIndex(ClientContext& context, const Table& table, const KeyRules& rules,
                       std::span<const ScanTask> tasks, EqualityDeleteCache& equality_deletes, bool is_whole_table)
    : context_(context),
      table_(table),
      tasks_(tasks),
      equality_deletes_(equality_deletes),
      fields_(RowKeys::FieldsFor(rules, table.metadata().schema())),
      row_keys_(rules, fields_),
      index_({{IndexFolder(context, table) / Format("{:016x}-{}", rules.seed, rules.order.value_or(FieldId{})),
               table.keys().Secret()},
              rules.order.has_value(),
              ThreadsOf(context),
              IndexThreadBytes(context),
              is_whole_table},
             FilesOf(tasks),
             [this](auto files, auto first_rows, RunBuilder& builder) { ReadKeys(files, first_rows, builder); }) {}

void TableIndex::ReadKeys(std::span<const size_t> files, std::span<const uint32_t> first_rows,
                          RunBuilder& builder) const {
  std::vector<ScanColumn> columns = ScanColumn::Of(fields_);
  columns.push_back({.index = duckdb::ColumnIndex(kPositionColumn)});
  const ScanRequest request(context_, table_, columns);
  // With no deletes applied, a chunk's rows follow each other.
  std::vector<ScanTask> whole;
  for (const size_t file : files) whole.push_back({tasks_[file].data});
  ScanQueue queue(request, whole, [&](size_t i) { return std::make_shared<const FileScan>(request, whole[i]); });
  ParallelFor(ThreadsOf(context_), ThreadsOf(context_), [&](size_t) {
    DataChunk rows;
    rows.Initialize(context_, request.OutputTypes());
    std::vector<KeyEntry> entries;
    for (ScanQueue::Place place; queue.Advance(place);) {
      for (const auto cursor = place.scan->Open(place.part); cursor->Next(rows);) {
        CheckInterrupt(context_);
        if (rows.size() == 0) continue;
        const auto first_row =
            static_cast<uint32_t>(first_rows[place.file] + rows.data.back().GetValue(0).GetValue<int64_t>());
        WithContext(
            [&] { return Format("table {}: cannot index {}", table_.name(), whole[place.file].data.file().path); },
            [&] { row_keys_.Append(rows, first_row, entries); });
        builder.Offer(entries);
      }
    }
    builder.Offer(entries, /*force=*/true);
  });
}

std::vector<TableIndex::Match> TableIndex::FindLive(std::span<const KeyHash> hashes) {
  std::vector<Match> matches = index_.Find(hashes);
  if (!positions_) {
    positions_.emplace(context_, table_, std::vector<ScanColumn>{{.index = duckdb::ColumnIndex(kPositionColumn)}});
    positions_->ApplyEqualityDeletes(equality_deletes_, tasks_);
  }
  std::map<size_t, Positions> live = ByFile(matches);
  const std::vector<size_t> files(std::from_range, std::views::keys(live));
  ParallelFor(files.size(), table_.readers(), [&](size_t i) {
    Positions& positions = live.at(files[i]);
    positions = LivePositions(*positions_, tasks_[files[i]], std::move(positions));
  });
  std::erase_if(matches, [&](const Match& match) { return !live[match.file].contains(match.position); });
  return matches;
}

std::string TableIndex::KeyOf(const Match& match) const {
  const ScanRequest request(context_, table_, ScanColumn::Of(fields_));
  const ScanTask task{tasks_[match.file].data};
  const Positions only{match.position};
  std::string key;
  FileScan(request, task, 0, {.only = &only}).ForEachChunk([&](DataChunk& rows) { key = row_keys_.Describe(rows, 0); });
  return key;
}

}  // namespace tarn
