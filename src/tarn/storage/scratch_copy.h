#pragma once

#include <cstdint>
#include <string_view>

#include "tarn/base/crypto/scratch_file.h"
#include "tarn/storage/object_store.h"

namespace tarn {

/// A temporary file that is written once and then read by any number of threads. It is gone when this object is.
class ScratchCopy final : public InputFile {
 public:
  void Append(std::string_view bytes) { file_.Append(bytes); }

  [[nodiscard]] uint64_t size() const override { return file_.size(); }
  void ReadAt(uint64_t offset, std::span<char> buffer) override { file_.ReadAt(offset, buffer); }

 private:
  ScratchFile file_;
};

}  // namespace tarn
