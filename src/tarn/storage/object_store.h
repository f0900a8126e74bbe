#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tarn/base/threads/task.h"
#include "tarn/storage/location.h"

namespace tarn {

/// How many calls to remote storage one job makes concurrently, so that their latencies overlap.
inline constexpr size_t kRemoteCalls = 32;

struct ByteRange {
  uint64_t begin = 0;
  uint64_t end = 0;

  [[nodiscard]] uint64_t size() const { return end - begin; }
};

/// A file's location, with the size and modification time that a listing reports.
struct StoredObject : Location {
  int64_t size_bytes = 0;
  int64_t modified_ms = 0;
};

/// An open, immutable file. Thread-safe.
class InputFile {
 public:
  virtual ~InputFile() = default;

  [[nodiscard]] virtual uint64_t size() const = 0;

  /// Tells this file from any other that has had the same name. Empty if the store does not say.
  [[nodiscard]] virtual std::string version() const { return {}; }

  /// Fills all of `buffer`, or throws.
  virtual void ReadAt(uint64_t offset, std::span<char> buffer) = 0;

  /// A handle that keeps prefetched bytes in memory for as long as it is held.
  using Lease = std::shared_ptr<const void>;
  enum class Need : uint8_t { kNow, kLater };

  /// Starts fetching ranges that the caller will read. Returns null, and fetches nothing, if the file is local, or if
  /// `need` is kLater and the read-ahead budget is used up.
  // NOLINTNEXTLINE(performance-unnecessary-value-param)
  [[nodiscard]] virtual Lease Prefetch(std::vector<ByteRange> /*ranges*/, Need /*need*/) { return nullptr; }
};

/// One more reader of an open file.
class SharedInput final : public InputFile {
 public:
  explicit SharedInput(std::shared_ptr<InputFile> file) : file_(std::move(file)) {}
  [[nodiscard]] uint64_t size() const override { return file_->size(); }
  void ReadAt(uint64_t offset, std::span<char> buffer) override { file_->ReadAt(offset, buffer); }

 private:
  std::shared_ptr<InputFile> file_;
};

/// A file being written by one thread at a time. Destroying it before Close() discards it.
class OutputFile {
 public:
  virtual ~OutputFile() = default;

  virtual void Write(std::string_view bytes) = 0;

  /// On return the file and its name survive a power cut.
  virtual void Close() = 0;

  /// Like Close(), but may finish in the background: the file is durable once the returned task, if any, is done.
  /// OpenImmutable() can read the file immediately.
  [[nodiscard]] virtual std::shared_ptr<Task> CloseLater() {
    Close();
    return nullptr;
  }
};

class Delegation;

/// Where the files of tables live. Thread-safe. Every error names the file.
class ObjectStore {
 public:
  virtual ~ObjectStore() = default;

  /// Throws Error (kNotFound) if there is no such file.
  [[nodiscard]] virtual std::unique_ptr<InputFile> Open(const Location& file) = 0;

  /// Like Open(), for a file that is never overwritten, such as a data file or manifest. It may be read from a cache.
  [[nodiscard]] virtual std::unique_ptr<InputFile> OpenImmutable(const Location& file) { return Open(file); }

  /// Never overwrites: this call or Close() throws Error (kAlreadyExists) if the name is taken.
  [[nodiscard]] virtual std::unique_ptr<OutputFile> Create(const Location& file) = 0;

  /// Like Create(), but Close() atomically replaces any file of that name. A local disk lacks it.
  [[nodiscard]] virtual std::unique_ptr<OutputFile> Overwrite(const Location& file);

  /// Writes a small file, atomically replacing any existing one. A power cut may bring back the old contents.
  virtual void Replace(const Location& file, std::string_view bytes) = 0;

  /// Creates a whole file atomically and durably. If several writers race to create it, one succeeds and the others
  /// throw Error (kAlreadyExists).
  virtual void PutIfAbsent(const Location& file, std::string_view bytes) { Put(file, bytes); }

  /// Deleting a missing file is no error.
  virtual void Delete(std::span<const Location> files) = 0;

  /// Removes the replaced and deleted files under `folder` for good, if the store keeps such versions. Throws Error
  /// (kForbidden) if it keeps them and they cannot be removed. `new_file` is any file that was written there lately.
  virtual void DeleteOldVersions(const Location& /*folder*/, const Location& /*new_file*/) {}

  /// Removes `folder` and the folders under it that hold no file, if the store has real folders. Nothing may be writing
  /// there.
  virtual void DeleteEmptyFolders(const Location& /*folder*/) {}

  /// Visits the files at any depth under `folder`, in no order, while `visit` returns true.
  virtual void List(const Location& folder, const std::function<bool(const StoredObject&)>& visit) = 0;

  /// From now on, accesses the files under `folder` through `delegation`, or with the store's own credential if null.
  virtual void Delegate(const Location& /*folder*/, const std::shared_ptr<Delegation>& /*delegation*/) {}

  [[nodiscard]] bool Exists(const Location& file);

  /// Reads the whole of an immutable file. See ReadAll for `limit_bytes`.
  [[nodiscard]] std::string Read(const Location& file, uint64_t limit_bytes);

  /// Creates a whole file, durably.
  void Put(const Location& file, std::string_view bytes);
  /// Deletes every file under `folder`.
  void DeleteAll(const Location& folder);
};

/// Reads all of `input`; `file` names it in errors. Throws Error (kCorrupt) if it is larger than `limit_bytes`.
[[nodiscard]] std::string ReadAll(InputFile& input, const Location& file, uint64_t limit_bytes);

}  // namespace tarn
