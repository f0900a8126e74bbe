#include "tarn/engine/rewrite/position_map.h"

#include <algorithm>
#include <bit>
#include <ranges>

#include "tarn/index/run_builder.h"

namespace tarn {
namespace {

/// Even, as runs need, and distinct for every origin, since the factor is odd.
KeyHash HashOf(uint64_t origin) { return {.high = origin * 0x9e3779b97f4a7c15}; }

}  // namespace

void PositionMap::Record(const std::string& path, std::span<const int64_t> origins) {
  const std::scoped_lock lock(mutex_);
  spool_.Append({reinterpret_cast<const char*>(origins.data()), origins.size_bytes()});
  uint64_t& rows = rows_in_[path];
  stretches_.push_back({path, rows, origins.size()});
  rows += origins.size();
}

void PositionMap::Sort() {
  RunBuilder builder(RunFolder::Scratch(), /*with_values=*/true, sort_bytes_);
  std::vector<KeyEntry> entries;
  for (uint64_t offset = 0; const auto& [number, stretch] : std::views::enumerate(stretches_)) {
    std::vector<uint64_t> origins(stretch.rows);
    const size_t bytes = std::span(origins).size_bytes();
    spool_.ReadAt(std::exchange(offset, offset + bytes), {reinterpret_cast<char*>(origins.data()), bytes});
    for (uint32_t row = 0; row < origins.size(); ++row)
      entries.push_back({.high = HashOf(origins[row]).high, .row = row, .value = number});
    builder.Offer(entries);
  }
  builder.Offer(entries, /*force=*/true);
  sorted_ = builder.Finish({}, "");
}

std::map<std::string, Positions> PositionMap::Find(const Positions& origins) {
  constexpr size_t kAtOnce = 1 << 20;
  std::map<std::string, Positions> found;
  if (origins.isEmpty() || stretches_.empty()) return found;
  if (!sorted_) Sort();
  for (auto next = origins.begin(); next != origins.end();) {
    std::vector<KeyHash> hashes;
    for (; next != origins.end() && hashes.size() < kAtOnce; ++next) hashes.push_back(HashOf(*next));
    std::ranges::sort(hashes);
    sorted_->Find(hashes, [&](size_t, const KeyEntry& entry) {
      const Stretch& stretch = stretches_[entry.value];
      found[stretch.path].add(stretch.first_position + entry.row);
    });
  }
  return found;
}

}  // namespace tarn
