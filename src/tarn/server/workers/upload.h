#pragma once

#include <atomic>
#include <mutex>
#include <string_view>

#include "tarn/base/crypto/scratch_file.h"
#include "tarn/server/workers/sql_connection.h"

namespace tarn {

/// A file that the console sends in parts, kept in a temporary file until it has been loaded. Thread-safe.
class Upload {
 public:
  /// Throws Error (kInvalidInput) if `size` is over the limit for one file, or for all that the process holds.
  explicit Upload(uint64_t size);
  Upload(const Upload&) = delete;
  Upload& operator=(const Upload&) = delete;
  ~Upload();

  /// The parts must come in order. One that has already arrived is ignored.
  void Add(uint64_t offset, std::string_view bytes);

  /// Reads it from its start. The result must not outlive it. Throws Error (kInvalidInput) unless it is whole.
  [[nodiscard]] RowFrames Read();

 private:
  uint64_t size_;
  std::mutex mutex_;
  ScratchFile file_;
};

}  // namespace tarn
