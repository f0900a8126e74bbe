#include "tarn/engine/conflicts/read_check.h"

#include <set>

#include "tarn/base/error.h"
#include "tarn/engine/conflicts/row_hasher.h"
#include "tarn/engine/keys/table_index.h"
#include "tarn/index/run_builder.h"
#include "tarn/table/scan_planner.h"

namespace tarn {
namespace {

// The `value` of an entry for a removed row. An added row's entry has its position there, and its file in `row`.
constexpr int64_t kGone = -1;
constexpr int64_t kGoneAndRead = -2;

template <typename Files, typename Listed = std::identity>
std::set<std::string> PathsOf(const Files& files, Listed listed = {}) {
  std::set<std::string> paths;
  for (const auto& file : files) paths.insert(std::invoke(listed, file).file().path);
  return paths;
}

/// The rows that have one hash.
struct Tally {
  KeyHash hash;
  size_t gone = 0;
  bool was_read = false;
  std::vector<KeyEntry> come;

  void Add(const KeyEntry& entry) {
    if (entry.value >= 0) return come.push_back(entry);
    ++gone;
    was_read |= entry.value == kGoneAndRead;
  }
};

}  // namespace

bool ReadCheck::CheckFiles(const Table& start, const Table& latest) {
  possible_conflicts_ = CheckReadSetPastRewrites(reads_, branch_, start.metadata().ParentFor(branch_), latest);
  return possible_conflicts_ != settled_;
}

void ReadCheck::ResolveConflicts(ClientContext& context, const Table& start, const Table& latest) {
  // A retry must be quick, or a stream of deletes would always come first.
  const bool still_holds = compared_ && possible_conflicts_.new_rows == settled_.new_rows &&
                           !IsRewrittenSince(compared_->metadata(), latest.metadata(), branch_) &&
                           AreAllLive(context, latest, latest.metadata().ParentFor(branch_), moved_rows_);
  if (!still_holds) CompareRows(context, start, latest);
  settled_ = possible_conflicts_;
}

void ReadCheck::CompareRows(ClientContext& context, const Table& start, const Table& latest) {
  const Predicate filter = reads_.no_new_rows.value_or(reads_.rows);
  std::vector<ScanTask> gone = PlanScan(start, start.metadata().ParentFor(branch_), filter).tasks;
  std::vector<ScanTask> come = PlanScan(latest, latest.metadata().ParentFor(branch_), filter).tasks;
  const std::set<std::string> before = PathsOf(gone, &ScanTask::data);
  const std::set<std::string> after = PathsOf(come, &ScanTask::data);
  std::erase_if(gone, [&](const ScanTask& task) { return after.contains(task.data.file().path); });
  std::erase_if(come, [&](const ScanTask& task) { return before.contains(task.data.file().path); });

  RunBuilder builder(RunFolder::Scratch(), /*with_values=*/true, IndexThreadBytes(context));
  std::vector<KeyEntry> entries;
  const auto add = [&](KeyHash hash, uint32_t file, int64_t value) {
    entries.push_back({hash.high, hash.low, file, value});
    builder.Offer(entries);
  };
  const std::set<std::string> read = PathsOf(reads_.no_new_deletes);
  const RowHasher old_rows(context, latest, start.metadata(), gone, filter);
  for (const ScanTask& task : gone) {
    const int64_t value = read.contains(task.data.file().path) ? kGoneAndRead : kGone;
    old_rows.ForEachRow(task, nullptr, [&](KeyHash hash, uint64_t) { add(hash, 0, value); });
  }
  const RowHasher new_rows(context, latest, start.metadata(), come, filter);
  for (uint32_t file = 0; file < come.size(); ++file)
    new_rows.ForEachRow(come[file], nullptr,
                        [&](KeyHash hash, uint64_t position) { add(hash, file, static_cast<int64_t>(position)); });
  builder.Offer(entries, /*force=*/true);

  moved_rows_.clear();
  const auto judge = [&](const Tally& rows) {
    if (rows.come.size() > rows.gone && reads_.no_new_rows)
      throw Error(ErrorKind::kConflict, "another commit added rows that may match the statement's filter");
    if (!rows.was_read) return;
    if (rows.come.size() < rows.gone)
      throw Error(ErrorKind::kConflict, "another commit changed rows that this one read");
    for (const KeyEntry& row : rows.come)
      moved_rows_[come[row.row].data.file().path].add(static_cast<uint64_t>(row.value));
  };
  Tally tally;
  MergeRuns(std::array{builder.Finish({}, "")}, [&](size_t, const KeyEntry& entry) {
    if (entry.hash() != tally.hash) judge(std::exchange(tally, {entry.hash()}));
    tally.Add(entry);
  });
  judge(tally);
  compared_ = latest;
}

}  // namespace tarn
