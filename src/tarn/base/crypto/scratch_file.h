#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "tarn/base/crypto/aes.h"

namespace tarn {

/// A temporary file with no name, which is gone when this object is. It may hold rows of an encrypted table, so it is
/// always encrypted. One thread at a time may append to it, and any number may read it.
class ScratchFile {
 public:
  ScratchFile() = default;
  ScratchFile(const ScratchFile&) = delete;
  ScratchFile& operator=(const ScratchFile&) = delete;
  ~ScratchFile();

  [[nodiscard]] uint64_t size() const { return size_; }

  /// Throws Error (kIo) if the temporary folder has no room.
  void Append(std::string_view bytes);
  /// Throws Error (kCorrupt) unless it can fill all of `buffer`.
  void ReadAt(uint64_t offset, std::span<char> buffer) const;

 private:
  void Flush();

  int descriptor_ = -1;  ///< The file is made once there is enough to write.
  uint64_t size_ = 0;
  std::string unwritten_;  ///< The last bytes.
  ScratchCipher cipher_;
};

}  // namespace tarn
