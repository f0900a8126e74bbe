#pragma once

#include <cstdio>
#include <map>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "tarn/base/crypto/scratch_file.h"
#include "tarn/format/manifest/puffin.h"
#include "tarn/index/key_run.h"

namespace tarn {

/// Records where a compaction put each row, so that concurrent deletes can be moved to the new files. A row is known by
/// its *origin*: its number among all the input's rows. The map is on disk, and is sorted only on the first lookup.
class PositionMap {
 public:
  explicit PositionMap(size_t sort_bytes) : sort_bytes_(sort_bytes) {}

  /// Records the origins of the next rows written to the file at `path`. Thread-safe.
  void Record(const std::string& path, std::span<const int64_t> origins);

  /// The new files and positions of those of `origins` that were written.
  [[nodiscard]] std::map<std::string, Positions> Find(const Positions& origins);

 private:
  struct Stretch {
    std::string path;
    uint64_t first_position = 0;
    size_t rows = 0;
  };

  void Sort();

  size_t sort_bytes_;
  std::mutex mutex_;
  ScratchFile spool_;
  std::vector<Stretch> stretches_;
  std::map<std::string, uint64_t> rows_in_;
  RunPtr sorted_;  ///< An entry's `value` indexes `stretches_`, and its `row` is an offset in that stretch.
};

}  // namespace tarn
