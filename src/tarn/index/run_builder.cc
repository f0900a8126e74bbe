#include "tarn/index/run_builder.h"

#include <algorithm>
#include <functional>

namespace tarn {
namespace {

constexpr size_t kMaxMerged = 32;

}  // namespace

void RunBuilder::Offer(std::vector<KeyEntry>& entries, bool force) {
  if (!force && entries.size() < most_held_) return;
  std::unique_lock lock(mutex_);
  if (few_.size() + entries.size() < most_held_) {
    few_.append_range(entries);
  } else {
    lock.unlock();
    SortEntries(entries);
    RunWriter writer(folder_, with_values_);
    for (const KeyEntry& entry : entries) writer.Add(entry);
    RunPtr run = writer.Finish({}, "");
    lock.lock();
    spilled_.push_back(std::move(run));
    // Merging the smallest keeps few files open, and rewrites an entry only a few times.
    if (spilled_.size() == 4 * kMaxMerged) {
      std::ranges::sort(spilled_, std::greater(), &KeyRun::size);
      run = Merge(std::span(spilled_).last(kMaxMerged), {}, "");
      spilled_.resize(spilled_.size() - kMaxMerged);
      spilled_.push_back(std::move(run));
    }
  }
  entries.clear();
}

RunPtr RunBuilder::Merge(std::span<const RunPtr> runs, std::span<const RunSource> sources,
                         std::string_view extension) const {
  RunWriter writer(folder_, with_values_);
  MergeRuns(runs, [&](size_t, const KeyEntry& entry) { writer.Add(entry); });
  return writer.Finish(sources, extension);
}

RunPtr RunBuilder::Finish(std::span<const RunSource> sources, std::string_view extension) {
  SortEntries(few_);
  RunWriter writer(folder_, with_values_);
  for (const KeyEntry& entry : few_) writer.Add(entry);
  if (spilled_.empty()) return writer.Finish(sources, extension);
  spilled_.push_back(writer.Finish({}, ""));
  return Merge(spilled_, sources, extension);
}

}  // namespace tarn
