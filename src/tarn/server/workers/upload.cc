#include "tarn/server/workers/upload.h"

#include <unistd.h>

#include <utility>

namespace tarn {
namespace {

constexpr uint64_t kMostUploadBytes = uint64_t{1} << 30;
constexpr uint64_t kMostBytesOfAllUploads = 16 * kMostUploadBytes;
constexpr uint64_t kUploadFrameBytes = 1 << 20;

std::atomic<uint64_t> bytes_of_all_uploads = 0;

[[noreturn]] void FailOnUploadFile() {
  throw Error(ErrorKind::kIo, "the server cannot keep the upload in a temporary file; its TMPDIR may be full");
}

}  // namespace

Upload::Upload(uint64_t size) : size_(size) {
  if (size > kMostUploadBytes)
    throw Error(ErrorKind::kInvalidInput, "the file is over the limit of 1 GiB; compress it, or use tarn load");
  if (!file_) FailOnUploadFile();
  if (bytes_of_all_uploads.fetch_add(size) + size <= kMostBytesOfAllUploads) return;
  bytes_of_all_uploads -= size;
  throw Error(ErrorKind::kInvalidInput, "the server holds its limit of 16 GiB of uploads; try again later");
}

Upload::~Upload() { bytes_of_all_uploads -= size_; }

void Upload::Add(uint64_t offset, std::string_view bytes) {
  const std::scoped_lock lock(mutex_);
  if (offset < received_) return;
  if (offset > received_ || bytes.size() > size_ - received_)
    throw Error(ErrorKind::kInvalidInput, "the next part must start at byte {}, and end by byte {}", received_, size_);
  if (std::cmp_not_equal(pwrite(fileno(file_.get()), bytes.data(), bytes.size(), static_cast<off_t>(offset)),
                         bytes.size()))
    FailOnUploadFile();
  received_ += bytes.size();
}

RowFrames Upload::Read() {
  if (const std::scoped_lock lock(mutex_); received_ < size_)
    throw Error(ErrorKind::kInvalidInput, "only {} of the file's {} bytes have arrived", received_, size_);
  return [this, offset = uint64_t{0}]() mutable -> std::optional<std::string> {
    if (offset == size_) return std::nullopt;
    std::string frame(std::min(kUploadFrameBytes, size_ - offset), '\0');
    if (std::cmp_not_equal(pread(fileno(file_.get()), frame.data(), frame.size(), static_cast<off_t>(offset)),
                           frame.size()))
      FailOnUploadFile();
    offset += frame.size();
    return frame;
  };
}

}  // namespace tarn
