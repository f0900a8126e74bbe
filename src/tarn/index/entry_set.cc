#include "tarn/index/entry_set.h"

#include <array>

namespace tarn {
namespace {

constexpr size_t kFewEntries = 1 << 16;

}  // namespace

EntrySet::EntrySet(size_t most_bytes) : builder_(RunFolder::Scratch(), /*with_values=*/true, most_bytes) {}

void EntrySet::Add(std::span<const KeyEntry> entries) {
  const std::scoped_lock lock(mutex_);
  held_.append_range(entries);
  is_large_ |= held_.size() > kFewEntries;
  if (is_large_) builder_.Offer(held_);
}

RunPtr EntrySet::Sorted() {
  if (!is_large_) {
    SortEntries(held_);
    RunWriter writer(RunFolder::Scratch(), /*with_values=*/true);
    for (const KeyEntry& entry : held_) writer.Add(entry);
    return writer.Finish({}, "");
  }
  if (!sorted_) {
    builder_.Offer(held_, /*force=*/true);
    held_.shrink_to_fit();
    sorted_ = builder_.Finish({}, "");
  }
  return sorted_;
}

void EntrySet::ForEachHash(const std::function<void(std::span<const KeyHash>)>& visit) {
  std::vector<KeyHash> hashes;
  MergeRuns(std::array{Sorted()}, [&](size_t, const KeyEntry& entry) {
    if (!hashes.empty() && hashes.back() == entry.hash()) return;
    if (hashes.size() == kFewEntries) {
      visit(hashes);
      hashes.clear();
    }
    hashes.push_back(entry.hash());
  });
  if (!hashes.empty()) visit(hashes);
}

}  // namespace tarn
