#include "tarn/storage/local_store.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>

#include "tarn/base/error.h"
#include "tarn/base/random.h"

namespace tarn {
namespace {

std::string LocalPath(const Location& location) {
  if (!location.is_local()) throw Error(ErrorKind::kUnsupported, "{} is not a local file", location.uri());
  return location.path();
}

class LocalInput final : public InputFile {
 public:
  explicit LocalInput(const std::string& path) : file_(LocalFiles::Current().Open(path, LocalFiles::Mode::kRead)) {
    struct stat status{};
    if (::fstat(file_.number(), &status) != 0) FailOnFile("open", file_.path());
    if (!S_ISREG(status.st_mode)) throw Error(ErrorKind::kIo, "cannot open {}: it is not a regular file", file_.path());
    size_ = status.st_size;
    modified_ = status.st_mtim;
  }

  [[nodiscard]] uint64_t size() const override { return size_; }
  [[nodiscard]] std::string version() const override {
    return Format("{} {} {}", size_, modified_.tv_sec, modified_.tv_nsec);
  }

  void ReadAt(uint64_t offset, std::span<char> buffer) override {
    while (!buffer.empty()) {
      const ssize_t count = ::pread(file_.number(), buffer.data(), buffer.size(), static_cast<off_t>(offset));
      if (count < 0 && errno == EINTR) continue;
      if (count < 0) FailOnFile("read", file_.path());
      if (count == 0) throw Error(ErrorKind::kCorrupt, "{} is cut short: it has no byte {}", file_.path(), offset);
      buffer = buffer.subspan(count);
      offset += count;
    }
  }

 private:
  Descriptor file_;
  uint64_t size_ = 0;
  timespec modified_{};
};

class LocalOutput final : public OutputFile {
 public:
  explicit LocalOutput(const std::string& path) : file_(LocalFiles::Current().Open(path, LocalFiles::Mode::kCreate)) {}
  LocalOutput(const LocalOutput&) = delete;
  LocalOutput& operator=(const LocalOutput&) = delete;
  ~LocalOutput() override {
    if (!kept_) LocalFiles::Current().RemoveIfPossible(file_.path());
  }

  void Write(std::string_view bytes) override {
    file_.Write(bytes);
    written_ += std::ssize(bytes);
    // Starting the write-back early leaves Close() little to wait for.
    if (written_ - flushed_ >= kWriteBackBytes) {
      ::sync_file_range(file_.number(), flushed_, written_ - flushed_, SYNC_FILE_RANGE_WRITE);
      flushed_ = written_;
    }
  }

  void Close() override {
    Sync(file_);
    SyncFolderOf(file_.path());
    kept_ = true;
  }

  // The syncs of a commit's files so overlap with each other, and with the making of the next file.
  std::shared_ptr<Task> CloseLater() override {
    kept_ = true;
    return Task::Start([file = std::make_shared<const Descriptor>(std::move(file_))] {
      Sync(*file);
      SyncFolderOf(file->path());
    });
  }

  void CloseAs(const std::string& path) {
    Sync(file_);
    LocalFiles::Current().Rename(file_.path(), path);
    kept_ = true;
  }

  void LinkAs(const std::string& path) const {
    Sync(file_);
    LocalFiles::Current().Link(file_.path(), path);
    SyncFolderOf(path);
  }

  void MakePrivate() const {
    if (::fchmod(file_.number(), S_IRUSR | S_IWUSR) != 0) FailOnFile("protect", file_.path());
  }

 private:
  static constexpr off_t kWriteBackBytes = 2 << 20;

  static void Sync(const Descriptor& file) {
    if (::fdatasync(file.number()) != 0) FailOnFile("sync", file.path());
  }

  Descriptor file_;
  off_t written_ = 0;
  off_t flushed_ = 0;
  bool kept_ = false;
};

// Returns the path of a hidden temporary file beside `file`.
std::string DraftOf(const Location& file) {
  return LocalPath(file.Parent() / Format(".{}.tmp", SystemRandom().Uuid()));
}

}  // namespace

void PutPrivateFile(const Location& file, std::string_view bytes) {
  LocalOutput draft(DraftOf(file));
  draft.MakePrivate();
  draft.Write(bytes);
  draft.LinkAs(file.path());
}

std::unique_ptr<InputFile> LocalStore::Open(const Location& file) {
  return std::make_unique<LocalInput>(LocalPath(file));
}

std::unique_ptr<OutputFile> LocalStore::Create(const Location& file) {
  return std::make_unique<LocalOutput>(LocalPath(file));
}

void LocalStore::Replace(const Location& file, std::string_view bytes) {
  LocalOutput draft(DraftOf(file));
  draft.Write(bytes);
  draft.CloseAs(file.path());
}

void LocalStore::PutIfAbsent(const Location& file, std::string_view bytes) {
  LocalOutput draft(DraftOf(file));
  draft.Write(bytes);
  draft.LinkAs(file.path());
}

void LocalStore::Delete(std::span<const Location> files) {
  for (const Location& file : files) LocalFiles::Current().Remove(LocalPath(file));
}

void LocalStore::DeleteEmptyFolders(const Location& folder) {
  std::error_code harmless;
  for (const auto& entry : std::filesystem::directory_iterator(LocalPath(folder), harmless)) {
    if (!entry.is_symlink(harmless) && entry.is_directory(harmless))
      DeleteEmptyFolders(Location(entry.path().native()));
  }
  ::rmdir(folder.path().c_str());
}

void LocalStore::List(const Location& folder, const std::function<bool(const StoredObject&)>& visit) {
  LocalFiles::Current().List(LocalPath(folder), visit);
}

}  // namespace tarn
