#include "tarn/storage/encryption/gcm_stream.h"

#include <mutex>

#include "tarn/base/error.h"

namespace tarn {
namespace {

constexpr size_t kStreamHeaderBytes = 8;

std::string WithNumber(std::string prefix, uint32_t number) {
  return prefix.append(reinterpret_cast<const char*>(&number), sizeof number);
}

class StreamEncoder {
 public:
  StreamEncoder(FileKey key, uint32_t block_bytes)
      : key_(std::move(key)), block_bytes_(block_bytes), encoded_(WithNumber("AGS1", block_bytes)) {}

  void Add(std::string_view bytes) {
    while (!bytes.empty()) {
      const std::string_view taken = bytes.substr(0, block_bytes_ - block_.size());
      block_ += taken;
      bytes.remove_prefix(taken.size());
      if (block_.size() == block_bytes_) EndBlock();
    }
  }

  /// An empty file has one empty block.
  void Finish() {
    if (!block_.empty() || blocks_ == 0) EndBlock();
  }

  /// Returns what has been encoded since the last call.
  [[nodiscard]] std::string Take() { return std::exchange(encoded_, {}); }

 private:
  void EndBlock() {
    EncryptGcm(key_.key, WithNumber(key_.aad_prefix, blocks_++), block_, encoded_);
    block_.clear();
  }

  FileKey key_;
  uint32_t block_bytes_;
  uint32_t blocks_ = 0;
  std::string block_;
  std::string encoded_;
};

class EncryptingOutput final : public OutputFile {
 public:
  EncryptingOutput(std::unique_ptr<OutputFile> file, StreamEncoder encoder)
      : file_(std::move(file)), encoder_(std::move(encoder)) {}

  void Write(std::string_view bytes) override {
    encoder_.Add(bytes);
    file_->Write(encoder_.Take());
  }
  void Close() override { Finished().Close(); }
  std::shared_ptr<Task> CloseLater() override { return Finished().CloseLater(); }

 private:
  OutputFile& Finished() {
    encoder_.Finish();
    file_->Write(encoder_.Take());
    return *file_;
  }

  std::unique_ptr<OutputFile> file_;
  StreamEncoder encoder_;
};

class DecryptingInput final : public InputFile {
 public:
  DecryptingInput(std::unique_ptr<InputFile> file, FileKey key, std::string name, uint32_t block_bytes)
      : file_(std::move(file)), key_(std::move(key)), name_(std::move(name)), block_bytes_(block_bytes) {
    const uint64_t stored = file_->size();
    if (stored < kStreamHeaderBytes + kGcmOverheadBytes ||
        (key_.file_length && std::cmp_not_equal(*key_.file_length, stored)))
      FailToDecrypt(name_);
    std::string header(kStreamHeaderBytes, '\0');
    file_->ReadAt(0, header);
    const uint64_t blocks = ((stored - kStreamHeaderBytes - 1) / stride()) + 1;
    if (header != WithNumber("AGS1", block_bytes) || stored - StartOf(blocks - 1) < kGcmOverheadBytes)
      FailToDecrypt(name_);
    size_ = stored - kStreamHeaderBytes - (blocks * kGcmOverheadBytes);
  }

  [[nodiscard]] uint64_t size() const override { return size_; }
  [[nodiscard]] std::string version() const override { return file_->version(); }

  void ReadAt(uint64_t offset, std::span<char> buffer) override {
    if (offset > size_ || buffer.size() > size_ - offset)
      throw Error(ErrorKind::kCorrupt, "{} is cut short: it has no byte {}", name_, std::max(offset, size_));
    while (!buffer.empty()) {
      const uint64_t block = offset / block_bytes_;
      const size_t skipped = offset % block_bytes_;
      const size_t length = std::min<uint64_t>(block_bytes_, size_ - (block * block_bytes_));
      const size_t count = std::min(buffer.size(), length - skipped);
      if (count == length) {
        Decrypt(block, buffer.first(count));
      } else {
        const std::scoped_lock lock(mutex_);
        if (last_block_ != block) {
          last_block_.reset();
          last_.resize(length);
          Decrypt(block, last_);
          last_block_ = block;
        }
        last_.copy(buffer.data(), count, skipped);
      }
      buffer = buffer.subspan(count);
      offset += count;
    }
  }

 private:
  [[nodiscard]] uint64_t stride() const { return block_bytes_ + kGcmOverheadBytes; }
  [[nodiscard]] uint64_t StartOf(uint64_t block) const { return kStreamHeaderBytes + (block * stride()); }

  void Decrypt(uint64_t block, std::span<char> clear) {
    std::string message(clear.size() + kGcmOverheadBytes, '\0');
    file_->ReadAt(StartOf(block), message);
    if (!DecryptGcm(key_.key, WithNumber(key_.aad_prefix, block), message, clear)) FailToDecrypt(name_);
  }

  std::unique_ptr<InputFile> file_;
  FileKey key_;
  std::string name_;
  uint32_t block_bytes_;
  uint64_t size_ = 0;
  std::mutex mutex_;
  std::optional<uint64_t> last_block_;  ///< The last block of which only a part was wanted.
  std::string last_;
};

}  // namespace

std::unique_ptr<OutputFile> EncryptStream(std::unique_ptr<OutputFile> file, FileKey key, uint32_t block_bytes) {
  if (key.empty()) return file;
  return std::make_unique<EncryptingOutput>(std::move(file), StreamEncoder(std::move(key), block_bytes));
}

std::string EncryptStream(std::string bytes, const FileKey& key) {
  if (key.empty()) return bytes;
  StreamEncoder encoder(key, kGcmBlockBytes);
  encoder.Add(bytes);
  encoder.Finish();
  return encoder.Take();
}

int64_t StreamSize(int64_t clear_bytes, const FileKey& key) {
  const int64_t blocks = ((std::max<int64_t>(clear_bytes, 1) - 1) / kGcmBlockBytes) + 1;
  return clear_bytes + (key.empty() ? 0 : static_cast<int64_t>(kStreamHeaderBytes + (blocks * kGcmOverheadBytes)));
}

std::unique_ptr<InputFile> DecryptStream(std::unique_ptr<InputFile> file, FileKey key, std::string name,
                                         uint32_t block_bytes) {
  if (key.empty()) return file;
  return std::make_unique<DecryptingInput>(std::move(file), std::move(key), std::move(name), block_bytes);
}

void FailToDecrypt(std::string_view name) {
  throw Error(ErrorKind::kCorrupt, "cannot decrypt {}: it has been changed since it was written; restore it", name);
}

}  // namespace tarn
