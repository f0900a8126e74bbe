#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <utility>

#include "tarn/storage/object_store.h"

namespace tarn {

/// An open local file.
class Descriptor {
 public:
  /// Takes ownership of `number`. `path` names the file in errors.
  Descriptor(int number, std::string path) : number_(number), path_(std::move(path)) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)), path_(std::move(other.path_)) {}
  Descriptor& operator=(Descriptor&&) = delete;
  ~Descriptor();

  [[nodiscard]] int number() const { return number_; }
  [[nodiscard]] const std::string& path() const { return path_; }

  /// Appends all of `bytes`.
  void Write(std::string_view bytes) const;

 private:
  int number_;
  std::string path_;
};

/// The calls by which tables and their indexes reach local disk by path. A SQL worker, which the kernel lets open no
/// table's file, replaces them with requests to its server. Thread-safe. Every Error names the path.
class LocalFiles {
 public:
  enum class Mode : uint8_t {
    kRead,    ///< Of a file or a folder.
    kCreate,  ///< Makes a new file, and durably makes its missing folders.
    kUpdate,  ///< Opens a file to read and write it, and makes it like kCreate if it is missing.
  };

  virtual ~LocalFiles() = default;

  [[nodiscard]] virtual Descriptor Open(const std::string& path, Mode mode);
  virtual void Rename(const std::string& from, const std::string& to);
  /// Gives a file a second name. Throws Error (kAlreadyExists) if that is taken.
  virtual void Link(const std::string& from, const std::string& to);
  /// Removing a missing file is no error.
  virtual void Remove(const std::string& path);
  /// See ObjectStore::List.
  virtual void List(const std::string& folder, const std::function<bool(const StoredObject&)>& visit);
  /// False if any write under `folder` would be refused.
  [[nodiscard]] virtual bool MayWrite(const std::string& /*folder*/) { return true; }

  /// Removes a file that it would do no harm to leave, such as one of a cache, and ignores a failure.
  void RemoveIfPossible(const std::string& path) noexcept;

  [[nodiscard]] static LocalFiles& Current();
  /// Call it before any other thread uses files. `files` must live as long as the process.
  static void Replace(LocalFiles& files);
};

/// Makes a file that is not synced when it is closed, nor removed if it is not. With `writes_back_early`, the disk
/// starts on each large write at once, which shortens a later sync.
[[nodiscard]] std::unique_ptr<OutputFile> CreateUnsynced(const std::string& path, bool writes_back_early = false);

/// Makes a local folder and its missing parents, durably.
void MakeFolders(const std::string& path);

/// Makes the names in the folder that holds `path` durable.
void SyncFolderOf(const std::string& path);

/// Throws the Error for a system call that failed to do `action` to `path`, and left its cause in errno.
[[noreturn]] void FailOnFile(std::string_view action, const std::string& path);

}  // namespace tarn
