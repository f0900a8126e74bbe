#pragma once

#include <mutex>
#include <vector>

#include "tarn/index/key_run.h"

namespace tarn {

/// Sorts any number of entries into one run, through temporary runs in its folder.
class RunBuilder {
 public:
  /// Each thread that adds entries holds about `thread_bytes`.
  RunBuilder(RunFolder folder, bool with_values, size_t thread_bytes)
      : folder_(std::move(folder)), with_values_(with_values), most_held_(thread_bytes / sizeof(KeyEntry) / 2) {}

  /// Consumes and clears one thread's `entries` if there are enough of them, or if `force` is set. Thread-safe.
  void Offer(std::vector<KeyEntry>& entries, bool force = false);

  /// See RunWriter::Finish.
  [[nodiscard]] RunPtr Finish(std::span<const RunSource> sources, std::string_view extension);

 private:
  [[nodiscard]] RunPtr Merge(std::span<const RunPtr> runs, std::span<const RunSource> sources,
                             std::string_view extension) const;

  RunFolder folder_;
  bool with_values_;
  size_t most_held_;
  std::mutex mutex_;
  std::vector<KeyEntry> few_;
  std::vector<RunPtr> spilled_;
};

}  // namespace tarn
