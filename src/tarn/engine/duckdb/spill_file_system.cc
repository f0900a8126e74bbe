#include "tarn/engine/duckdb/spill_file_system.h"

#include <duckdb/common/local_file_system.hpp>
#include <map>
#include <mutex>

#include "tarn/base/crypto/aes.h"
#include "tarn/base/error.h"

namespace tarn {
namespace {

/// DuckDB writes new blocks over old ones, so each write has a cipher of its own. It reads what one write has written.
class SpillFileSystem final : public duckdb::LocalFileSystem {
 public:
  bool CanHandleFile(const std::string& path) override {
    const std::string_view name = std::string_view(path).substr(path.rfind('/') + 1);
    return (name.starts_with("duckdb_temp_storage_") || name.starts_with("duckdb_temp_block-")) &&
           !path.contains("://");
  }
  [[nodiscard]] std::string GetName() const override { return "TarnSpill"; }

  using LocalFileSystem::Write;
  void Write(duckdb::FileHandle& handle, void* buffer, int64_t count, idx_t offset) override {
    constexpr size_t kPieceBytes = 256 << 10;
    const ScratchCipher cipher;
    const std::string_view bytes(static_cast<const char*>(buffer), count);
    const auto encrypted = std::make_unique_for_overwrite<char[]>(kPieceBytes);  // NOLINT(modernize-avoid-c-arrays)
    for (size_t done = 0; done < bytes.size(); done += kPieceBytes) {
      const std::string_view piece = bytes.substr(done, kPieceBytes);
      cipher.Apply(done, piece, encrypted.get());
      LocalFileSystem::Write(handle, encrypted.get(), std::ssize(piece), offset + done);
    }
    const std::scoped_lock lock(mutex_);
    ciphers_[handle.path].insert_or_assign(offset, cipher);
  }

  using LocalFileSystem::Read;
  void Read(duckdb::FileHandle& handle, void* buffer, int64_t count, idx_t offset) override {
    LocalFileSystem::Read(handle, buffer, count, offset);
    std::unique_lock lock(mutex_);
    const auto file = ciphers_.find(handle.path);
    if (file == ciphers_.end() || !file->second.contains(offset))
      throw Error(ErrorKind::kIo, "cannot read {}: this process has spilled nothing at byte {}", handle.path, offset);
    const ScratchCipher cipher = file->second.at(offset);
    lock.unlock();
    cipher.Apply(0, {static_cast<const char*>(buffer), static_cast<size_t>(count)}, static_cast<char*>(buffer));
  }

  void RemoveFile(const std::string& path, duckdb::optional_ptr<duckdb::FileOpener> opener) override {
    std::unique_lock lock(mutex_);
    ciphers_.erase(path);
    lock.unlock();
    LocalFileSystem::RemoveFile(path, opener);
  }

 private:
  std::mutex mutex_;
  std::map<std::string, std::map<idx_t, ScratchCipher>> ciphers_;  ///< By file and offset.
};

}  // namespace

void EncryptSpills(duckdb::DatabaseInstance& database) {
  database.GetFileSystem().RegisterSubSystem(duckdb::make_uniq<SpillFileSystem>());
}

}  // namespace tarn
