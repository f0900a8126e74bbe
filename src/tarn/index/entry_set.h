#pragma once

#include <mutex>
#include <span>
#include <vector>

#include "tarn/index/run_builder.h"

namespace tarn {

/// Entries that a write keeps until it has committed: in memory if they are few, and else in temporary files.
class EntrySet {
 public:
  /// It holds about `most_bytes` in memory.
  explicit EntrySet(size_t most_bytes);

  /// Thread-safe. None may be added once they have been read.
  void Add(std::span<const KeyEntry> entries);

  [[nodiscard]] RunPtr Sorted();

  /// Visits their distinct hashes in order, some at a time.
  void ForEachHash(const std::function<void(std::span<const KeyHash>)>& visit);

 private:
  std::mutex mutex_;
  std::vector<KeyEntry> held_;
  bool is_large_ = false;
  RunBuilder builder_;
  RunPtr sorted_;  ///< Kept for a large set alone, since a long transaction has more small ones than it may open files.
};

}  // namespace tarn
