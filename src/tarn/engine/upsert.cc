#include "tarn/engine/upsert.h"

#include <algorithm>
#include <ranges>

#include "tarn/base/error.h"
#include "tarn/engine/file_scan.h"
#include "tarn/engine/row_bytes.h"
#include "tarn/engine/row_merger.h"
#include "tarn/engine/table_index.h"
#include "tarn/engine/table_mutation.h"
#include "tarn/engine/type_mapping.h"
#include "tarn/table/scan_planner.h"

namespace tarn {
namespace {

using Match = KeyIndex::Match;

/// Records may take this fraction of the memory limit, and the rows that they merge with about as much again.
constexpr size_t kMemoryShare = 8;
constexpr size_t kMostBytes = size_t{512} << 20;
constexpr size_t kBookkeepingBytesPerRow = 150;

std::unique_ptr<DataChunk> Pick(DataChunk& rows, std::span<duckdb::sel_t> places) {
  auto picked = std::make_unique<DataChunk>();
  picked->InitializeEmpty(rows.GetTypes());
  picked->Slice(rows, SelectionVector(places.data()), places.size());
  picked->SetCapacity(places.size());
  picked->Flatten();
  return picked;
}

}  // namespace

/// The work of one snapshot.
class Upsert::Batch {
 public:
  Batch(Upsert& upsert, std::vector<KeyEntry>& marks)
      : upsert_(upsert),
        rows_(*upsert.rows_),
        marks_(marks),
        source_(std::make_shared<ScanSource>(upsert.staged_.table(),
                                             upsert.staged_.table().metadata().ParentFor(upsert.destination_.branch),
                                             upsert.staged_.table().metadata().current_schema_id)),
        mutation_(upsert.context_, source_, upsert.rules_ ? &property::kMerge : nullptr) {}

  FileChanges Run(const TableState& state) && {
    if (!upsert_.rules_) {
      WriteAsGiven({std::from_range, std::views::iota(duckdb::sel_t{0}, static_cast<duckdb::sel_t>(rows_.size()))});
    } else if (rows_.size() > 0) {
      RowMerger merger(upsert_.context_, *upsert_.rules_, upsert_.fields_, upsert_.given_);
      Decide(*upsert_.rules_, state, !merger.old_columns().empty());
      ReadBases(merger.old_columns());
      WriteMerged(merger);
    }
    FileChanges changes = mutation_.Finish();
    changes.reads = {};
    if (duplicates_ > 0) changes.summary["tarn.replaced-duplicates"] = std::to_string(duplicates_);
    upsert_.counts_.duplicates += duplicates_;
    return changes;
  }

 private:
  /// The rows that fold into one key's next row, in `steps_`.
  struct Fold {
    size_t first = 0;
    size_t count = 0;
  };

  /// A row of the table that is to be read, for the step that stands for it.
  struct Base {
    Match match;
    size_t step = 0;
  };

  void Decide(const KeyRules& rules, const TableState& state, bool folds) {
    std::vector<KeyEntry> records;
    RowKeys(rules, upsert_.fields_).Append(rows_, 0, records);
    SortEntries(records);
    auto groups =
        records | std::views::chunk_by([](const KeyEntry& a, const KeyEntry& b) { return a.hash() == b.hash(); });
    std::vector<KeyHash> hashes;
    for (const auto& group : groups) hashes.push_back(group.front().hash());

    tasks_ = PlanScan(source_->table, source_->snapshot, {}).tasks;
    const std::vector<Match> matches =
        TableIndex(upsert_.context_, source_->table, rules, tasks_, source_->equality_deletes, true).FindLive(hashes);
    const std::vector<int64_t> deleted_at = rules.order ? MarksOf(upsert_.context_, source_->table).Find(state, hashes)
                                                        : std::vector<int64_t>(hashes.size(), INT64_MIN);

    std::vector<Match> replaced;
    auto next = matches.begin();
    for (size_t key = 0; const auto& group : groups) {
      const auto first = next;
      while (next != matches.end() && next->hash == key) ++next;
      if (DecideKey(rules, group, {first, next}, deleted_at[key++], folds))
        replaced.insert(replaced.end(), first, next);
    }
    for (auto& [file, positions] : ByFile(replaced))
      mutation_.deleted().Add(source_->files.IndexOf(tasks_[file]), positions);
  }

  /// Returns whether the key's `rows` in the table go.
  bool DecideKey(const KeyRules& rules, std::span<const KeyEntry> records, std::span<const Match> rows,
                 int64_t deleted_at, bool folds) {
    const auto newest = std::ranges::max_element(
        rows, {}, [](const Match& row) { return std::tuple(row.value, row.file, row.position); });
    int64_t order = rows.empty() ? deleted_at : newest->value;
    const size_t first = steps_.size();
    bool keeps_base = folds && !rows.empty();
    bool changes = false;
    if (keeps_base) steps_.push_back(0);
    for (const KeyEntry& record : records) {
      const bool deletes = upsert_.deletes_[record.row] != 0;
      // A deletion may carry the key alone, and a partial update may leave out the ordering column.
      const bool is_unordered = record.value == INT64_MIN && (deletes || (rules.partial && (steps_.size() > first)));
      if (record.value < order && !is_unordered) {
        ++upsert_.counts_.late;
        continue;
      }
      order = std::max(order, record.value);
      changes = true;
      keeps_base &= !deletes;
      if (deletes || !folds) steps_.resize(first);
      if (!deletes) steps_.push_back(record.row);
    }
    if (!changes) steps_.resize(first);
    if (!changes) return false;
    duplicates_ += std::max<ptrdiff_t>(std::ssize(rows) - 1, 0);
    if (keeps_base) bases_.push_back({*newest, first});
    if (steps_.size() > first) {
      folds_.push_back({first, steps_.size() - first});
      return true;
    }
    upsert_.counts_.deleted += rows.empty() ? 0 : 1;
    if (order != INT64_MIN) marks_.push_back(DeletionMark(rules, records[0].hash(), order, now_ms_));
    return true;
  }

  /// Adds the rows of `bases_` to `rows_`, with NULL in all but `columns`.
  void ReadBases(const std::vector<size_t>& columns) {
    std::ranges::sort(bases_, {}, [](const Base& base) { return std::pair(base.match.file, base.match.position); });
    std::vector<Match> matches;
    for (const Base& base : bases_) {
      steps_[base.step] = rows_.size() + matches.size();
      matches.push_back(base.match);
    }
    if (matches.empty()) return;
    std::vector<ScanColumn> wanted;
    wanted.reserve(columns.size());
    for (const size_t column : columns) wanted.push_back({upsert_.fields_[column]});
    const ScanRequest request(upsert_.context_, source_->table, wanted);
    DataChunk whole;
    whole.InitializeEmpty(rows_.GetTypes());
    for (Vector& column : whole.data) column.Reference(Value(column.GetType()));
    for (const auto& [file, positions] : ByFile(matches)) {
      const ScanTask task{tasks_[file].data};
      ReadInOrder(FileScan(request, task, 0, {.only = &positions}), source_->table.environment().threads,
                  [&](DataChunk& found) {
                    for (const auto& [column, values] : std::views::zip(columns, found.data))
                      whole.data[column].Reference(values);
                    whole.SetCardinality(found);
                    rows_.Append(whole, true);
                  });
    }
  }

  void Write(DataChunk& rows) {
    upsert_.counts_.written += static_cast<int64_t>(rows.size());
    if (upsert_.on_write) upsert_.on_write(rows);
    mutation_.Append(0, rows);
  }

  void WriteAsGiven(std::vector<duckdb::sel_t> places) {
    std::ranges::sort(places);
    for (const auto part : std::span(places) | std::views::chunk(STANDARD_VECTOR_SIZE)) Write(*Pick(rows_, part));
  }

  // With the longest folds first, those that go on at each step are a prefix.
  void WriteMerged(RowMerger& merger) {
    std::vector<duckdb::sel_t> places;
    for (const Fold& fold : folds_) {
      if (fold.count == 1) places.push_back(steps_[fold.first]);
    }
    WriteAsGiven(places);
    std::erase_if(folds_, [](const Fold& fold) { return fold.count == 1; });
    std::ranges::sort(folds_, {}, [&](const Fold& fold) { return std::pair(~fold.count, steps_[fold.first + 1]); });
    for (std::span<const Fold> going : std::span(folds_) | std::views::chunk(STANDARD_VECTOR_SIZE)) {
      const auto rows_at = [&](size_t step) {
        places.clear();
        for (const Fold& fold : going) places.push_back(steps_[fold.first + step]);
        return Pick(rows_, places);
      };
      auto current = rows_at(0);
      for (size_t step = 1; !going.empty(); ++step) {
        current = merger.Merge(*current, *rows_at(step), going.size());
        std::vector<duckdb::sel_t> ended;
        for (; !going.empty() && going.back().count == step + 1; going = going.first(going.size() - 1))
          ended.push_back(going.size() - 1);
        std::ranges::reverse(ended);
        if (!ended.empty()) Write(*Pick(*current, ended));
      }
    }
  }

  Upsert& upsert_;
  DataChunk& rows_;
  std::vector<KeyEntry>& marks_;
  std::shared_ptr<ScanSource> source_;
  TableMutation mutation_;
  int64_t now_ms_ = source_->table.environment().clock.NowMs();
  std::vector<ScanTask> tasks_;
  std::vector<duckdb::sel_t> steps_;  ///< Places in `rows_`.
  std::vector<Fold> folds_;
  std::vector<Base> bases_;
  int64_t duplicates_ = 0;
};

Upsert::Upsert(ClientContext& context, StagedTable& staged, Destination destination, std::vector<bool> given,
               bool partial)
    : context_(context),
      staged_(staged),
      destination_(std::move(destination)),
      given_(std::move(given)),
      rules_(KeyRules::Of(staged.table().metadata())),
      fields_(WrittenFields(staged.table().metadata(), rules_.has_value())),
      most_bytes_(std::min(duckdb::BufferManager::GetBufferManager(context).GetMaxMemory() / kMemoryShare, kMostBytes)),
      rows_(std::make_unique<DataChunk>()) {
  if (rules_) rules_->partial |= partial;
  rows_->Initialize(context, ToDuckTypes(fields_));
}

void Upsert::Append(DataChunk& records, std::span<const uint8_t> deletes) {
  if (!rules_ && std::ranges::contains(deletes, 1))
    throw Error(ErrorKind::kInvalidInput, "table {} has no key, so a record cannot delete a row; give it a PRIMARY KEY",
                staged_.table().name());
  if (bytes_ > most_bytes_) Flush({});
  DataChunk whole;
  for (size_t i = 0; i < fields_.size(); ++i) {
    if (i < given_.size())
      whole.data.emplace_back(records.data[i]);
    else
      whole.data.emplace_back(Value(rows_->data[i].GetType()));
  }
  whole.SetCardinality(records);
  const idx_t first = rows_->size();
  rows_->Append(whole, true);
  bytes_ += RowBytes(*rows_, first);
  bytes_ += records.size() * kBookkeepingBytesPerRow;
  deletes_.append_range(deletes);
  deletes_.resize(rows_->size());
}

void Upsert::Flush(SourceProgress progress) {
  const Table table = staged_.table();
  const TableState before = TableState::Of(table.metadata(), destination_.branch);
  FileChanges changes = WithContext([&] { return "cannot upsert into table " + table.name(); },
                                    [&] { return Batch(*this, progress.marks).Run(before); });
  changes.destination = destination_;

  TableState state = before;
  for (const auto& [source, offset] : progress.offsets) state.offsets[source] = offset;
  if (!progress.marks.empty()) {
    const MarkStore store = MarksOf(context_, table);
    RunBuilder builder(store.folder(), true, IndexThreadBytes(context_));
    builder.Offer(progress.marks, true);
    store.Add(state, builder.Finish({}, ""), *changes.written);
  }
  if (!changes.added.empty() || !changes.removed.empty() || state != before)
    StageWrite(context_, staged_, std::move(changes),
               {.stands_alone = rules_ || state != before,
                .state = state != before ? std::optional(state) : std::nullopt,
                .is_repeated = is_repeated});

  rows_ = std::make_unique<DataChunk>();
  rows_->Initialize(context_, ToDuckTypes(fields_));
  deletes_.clear();
  bytes_ = 0;
}

UpsertCounts Upsert::Finish(SourceProgress progress) {
  Flush(std::move(progress));
  return counts_;
}

}  // namespace tarn
