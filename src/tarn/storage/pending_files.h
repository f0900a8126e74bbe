#pragma once

#include <deque>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "tarn/storage/object_store.h"

namespace tarn {

/// Files written for a commit that has not landed. They are deleted with this object unless Keep() was called.
/// Thread-safe.
class PendingFiles {
 public:
  explicit PendingFiles(ObjectStore& store) : store_(store) {}
  PendingFiles(const PendingFiles&) = delete;
  PendingFiles& operator=(const PendingFiles&) = delete;
  ~PendingFiles() { Discard(); }

  [[nodiscard]] std::unique_ptr<OutputFile> Create(const Location& file);
  /// Ends a file from Create(). It can be read at once, but is durable only after Wait().
  void Close(OutputFile& output);
  void Put(const Location& file, std::string_view bytes);

  /// Returns once the closed files are durable. After one has failed, every call throws.
  void Wait();

  /// Gives up the files so far, because a commit refers to them or may do so.
  void Keep();
  /// Hands those of `uris` that it has over to `other`.
  void Give(const std::set<std::string>& uris, PendingFiles& other);
  /// Deletes the files so far. One that cannot be deleted stays behind as a harmless orphan.
  void Discard() noexcept;

 private:
  void WaitUntilAtMost(size_t uploads);

  ObjectStore& store_;
  std::mutex mutex_;
  std::vector<Location> files_;
  std::deque<std::shared_ptr<Task>> uploads_;
};

}  // namespace tarn
