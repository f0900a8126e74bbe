#include "tarn/server/workers/upload.h"

namespace tarn {
namespace {

constexpr uint64_t kMostUploadBytes = uint64_t{1} << 30;
constexpr uint64_t kMostBytesOfAllUploads = 16 * kMostUploadBytes;
constexpr uint64_t kUploadFrameBytes = 1 << 20;

std::atomic<uint64_t> bytes_of_all_uploads = 0;

}  // namespace

Upload::Upload(uint64_t size) : size_(size) {
  if (size > kMostUploadBytes)
    throw Error(ErrorKind::kInvalidInput, "the file is over the limit of 1 GiB; compress it, or use tarn load");
  if (bytes_of_all_uploads.fetch_add(size) + size <= kMostBytesOfAllUploads) return;
  bytes_of_all_uploads -= size;
  throw Error(ErrorKind::kInvalidInput, "the server holds its limit of 16 GiB of uploads; try again later");
}

Upload::~Upload() { bytes_of_all_uploads -= size_; }

void Upload::Add(uint64_t offset, std::string_view bytes) {
  const std::scoped_lock lock(mutex_);
  if (offset < file_.size()) return;
  if (offset > file_.size() || bytes.size() > size_ - file_.size())
    throw Error(ErrorKind::kInvalidInput, "the next part must start at byte {}, and end by byte {}", file_.size(),
                size_);
  file_.Append(bytes);
}

RowFrames Upload::Read() {
  if (const std::scoped_lock lock(mutex_); file_.size() < size_)
    throw Error(ErrorKind::kInvalidInput, "only {} of the file's {} bytes have arrived", file_.size(), size_);
  return [this, offset = uint64_t{0}]() mutable -> std::optional<std::string> {
    if (offset == size_) return std::nullopt;
    std::string frame(std::min(kUploadFrameBytes, size_ - offset), '\0');
    file_.ReadAt(offset, frame);
    offset += frame.size();
    return frame;
  };
}

}  // namespace tarn
