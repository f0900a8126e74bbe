#include "tarn/base/scratch.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>
#include <string_view>

#include "tarn/base/random.h"

namespace tarn {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kPrefix = "tarn-scratch-";

/// A lock on a folder, which ends with its process however that dies.
class FolderLock {
 public:
  explicit FolderLock(const fs::path& folder)
      : descriptor_(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)) {
    struct stat status{};
    is_held_ =
        fstat(descriptor_, &status) == 0 && status.st_uid == geteuid() && flock(descriptor_, LOCK_EX | LOCK_NB) == 0;
  }
  FolderLock(const FolderLock&) = delete;
  FolderLock& operator=(const FolderLock&) = delete;
  ~FolderLock() { close(descriptor_); }

  [[nodiscard]] bool is_held() const { return is_held_; }

 private:
  int descriptor_;
  bool is_held_ = false;
};

fs::path MakePrivate(const fs::path& folder) {
  mkdir(folder.c_str(), S_IRWXU);
  return folder;
}

class Root {
 public:
  // The folder gets its final name only once it is locked, so that no other process mistakes it for abandoned.
  Root() : path_(fs::temp_directory_path() / ("tarn-" + SystemRandom().Uuid())), lock_(MakePrivate(path_)) {
    const fs::path parent = path_.parent_path();
    std::error_code shown_by_use;
    for (const fs::directory_entry& entry : fs::directory_iterator(parent, shown_by_use)) {
      if (entry.path().filename().native().starts_with(kPrefix) && FolderLock(entry).is_held())
        fs::remove_all(entry, shown_by_use);
    }
    const fs::path named = parent / (std::string(kPrefix) + SystemRandom().Uuid());
    if (lock_.is_held() && rename(path_.c_str(), named.c_str()) == 0) path_ = named;
  }
  Root(const Root&) = delete;
  Root& operator=(const Root&) = delete;
  ~Root() {
    std::error_code harmless;
    if (getpid() == owner_) fs::remove_all(path_, harmless);
  }

  [[nodiscard]] const fs::path& path() const { return path_; }

 private:
  fs::path path_;
  FolderLock lock_;
  pid_t owner_ = getpid();  ///< A forked child leaves the folder to its parent.
};

}  // namespace

const fs::path& ScratchRoot() {
  static const Root kRoot;
  return kRoot.path();
}

}  // namespace tarn
