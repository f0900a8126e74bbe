#include "tarn/storage/local_files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <filesystem>
#include <system_error>

#include "tarn/base/error.h"

namespace tarn {
namespace {

LocalFiles* replacement_files = nullptr;

std::string FolderOf(const std::string& path) { return std::filesystem::path(path).parent_path(); }

}  // namespace

void FailOnFile(std::string_view action, const std::string& path) {
  const int code = errno;
  ErrorKind kind = ErrorKind::kIo;
  if (code == ENOENT || code == ENOTDIR) kind = ErrorKind::kNotFound;
  if (code == EEXIST) kind = ErrorKind::kAlreadyExists;
  throw Error(kind, "cannot {} {}: {}", action, path, std::generic_category().message(code));
}

Descriptor::~Descriptor() {
  if (number_ >= 0) ::close(number_);
}

void Descriptor::Write(std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t count = ::write(number_, bytes.data(), bytes.size());
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) FailOnFile("write", path_);
    bytes.remove_prefix(count);
  }
}

void SyncFolderOf(const std::string& path) {
  const Descriptor folder = LocalFiles::Current().Open(FolderOf(path), LocalFiles::Mode::kRead);
  if (::fsync(folder.number()) != 0) FailOnFile("sync the folder", folder.path());
}

std::unique_ptr<OutputFile> CreateUnsynced(const std::string& path, bool writes_back_early) {
  struct Unsynced final : OutputFile {
    Unsynced(Descriptor opened, bool is_early) : file(std::move(opened)), writes_back(is_early) {}

    void Write(std::string_view bytes) override {
      file.Write(bytes);
      if (writes_back && bytes.size() >= (256 << 10)) ::sync_file_range(file.number(), 0, 0, SYNC_FILE_RANGE_WRITE);
    }
    void Close() override {}

    Descriptor file;
    bool writes_back;
  };
  return std::make_unique<Unsynced>(LocalFiles::Current().Open(path, LocalFiles::Mode::kCreate), writes_back_early);
}

void MakeFolders(const std::string& path) {
  if (::access(path.c_str(), F_OK) == 0) return;
  MakeFolders(FolderOf(path));
  if (::mkdir(path.c_str(), 0777) != 0 && errno != EEXIST) FailOnFile("create the folder", path);
  SyncFolderOf(path);
}

Descriptor LocalFiles::Open(const std::string& path, Mode mode) {
  constexpr std::array kFlags = {O_RDONLY | O_NONBLOCK, O_WRONLY | O_CREAT | O_EXCL, O_RDWR | O_CREAT};
  if (mode != Mode::kRead) MakeFolders(FolderOf(path));
  const int number = ::open(path.c_str(), kFlags.at(std::to_underlying(mode)) | O_CLOEXEC, 0666);
  if (number < 0) FailOnFile(mode == Mode::kRead ? "open" : "create", path);
  return {number, path};
}

void LocalFiles::Rename(const std::string& from, const std::string& to) {
  if (::rename(from.c_str(), to.c_str()) != 0) FailOnFile("replace", to);
}

void LocalFiles::Link(const std::string& from, const std::string& to) {
  if (::link(from.c_str(), to.c_str()) != 0) FailOnFile("create", to);
}

void LocalFiles::Remove(const std::string& path) {
  if (::unlink(path.c_str()) != 0 && errno != ENOENT) FailOnFile("delete", path);
}

void LocalFiles::RemoveIfPossible(const std::string& path) noexcept {
  try {
    Remove(path);
  } catch (const std::exception&) {
    return;
  }
}

void LocalFiles::List(const std::string& folder, const std::function<bool(const StoredObject&)>& visit) {
  std::error_code code;
  std::filesystem::recursive_directory_iterator entry(folder, code);
  if (code == std::errc::no_such_file_or_directory || code == std::errc::not_a_directory) return;
  for (; !code && entry != std::default_sentinel; entry.increment(code)) {
    struct stat status{};
    if (::stat(entry->path().c_str(), &status) != 0 || !S_ISREG(status.st_mode)) continue;
    const int64_t modified_ms = (status.st_mtim.tv_sec * 1000) + (status.st_mtim.tv_nsec / 1'000'000);
    if (!visit({Location(entry->path().native()), status.st_size, modified_ms})) return;
  }
  if (!code) return;
  errno = code.value();
  FailOnFile("list", folder);
}

LocalFiles& LocalFiles::Current() {
  static LocalFiles direct;
  return replacement_files != nullptr ? *replacement_files : direct;
}

void LocalFiles::Replace(LocalFiles& files) { replacement_files = &files; }

}  // namespace tarn
