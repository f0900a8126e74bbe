#include "tarn/base/crypto/scratch_file.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <system_error>

#include "tarn/base/error.h"
#include "tarn/base/scratch.h"

namespace tarn {
namespace {

[[noreturn]] void FailOnScratchFile() {
  const std::string cause = std::generic_category().message(errno);
  throw Error(ErrorKind::kIo, "cannot keep a temporary file in {}: {}; free some space there, or set TMPDIR",
              ScratchRoot().parent_path().native(), cause);
}

}  // namespace

ScratchFile::~ScratchFile() {
  if (descriptor_ >= 0) close(descriptor_);
}

void ScratchFile::Append(std::string_view bytes) {
  constexpr size_t kWriteBytes = 64 << 10;
  while (!bytes.empty()) {
    if (unwritten_.size() == kWriteBytes) Flush();
    const std::string_view taken = bytes.substr(0, kWriteBytes - unwritten_.size());
    unwritten_ += taken;
    size_ += taken.size();
    bytes.remove_prefix(taken.size());
  }
}

void ScratchFile::Flush() {
  if (descriptor_ < 0) {
    std::string path = ScratchRoot() / "XXXXXX";
    descriptor_ = mkostemp(path.data(), O_CLOEXEC);
    if (descriptor_ < 0) FailOnScratchFile();
    unlink(path.c_str());
  }
  const uint64_t start = size_ - unwritten_.size();
  std::string encrypted(unwritten_.size(), '\0');
  cipher_.Apply(start, unwritten_, encrypted.data());
  for (size_t done = 0; done < encrypted.size();) {
    const ssize_t count =
        pwrite(descriptor_, &encrypted[done], encrypted.size() - done, static_cast<off_t>(start + done));
    if (count <= 0) FailOnScratchFile();
    done += count;
  }
  unwritten_.clear();
}

void ScratchFile::ReadAt(uint64_t offset, std::span<char> buffer) const {
  if (offset > size_ || buffer.size() > size_ - offset)
    throw Error(ErrorKind::kCorrupt, "it is cut short: it has no byte {}", std::max(offset, size_));
  const uint64_t written = size_ - unwritten_.size();
  while (!buffer.empty() && offset < written) {
    const ssize_t count = pread(descriptor_, buffer.data(), buffer.size(), static_cast<off_t>(offset));
    if (count <= 0) FailOnScratchFile();
    cipher_.Apply(offset, std::string_view(buffer.first(count)), buffer.data());
    buffer = buffer.subspan(count);
    offset += count;
  }
  if (!buffer.empty()) unwritten_.copy(buffer.data(), buffer.size(), offset - written);
}

}  // namespace tarn
