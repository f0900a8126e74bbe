#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "tarn/base/error.h"
#include "tarn/base/retry.h"
#include "tarn/storage/object_store.h"
#include "tarn/storage/remote_input.h"

namespace tarn {

/// A file being written. `token` is stored in the object's metadata, so that a call whose reply was lost can tell
/// whether the object is its own or another writer's.
struct ObjectUpload {
  Location file;
  std::string token;
  bool overwrites = false;
};

/// A large file that is sent in parts. Destroying it before Complete() abandons it.
class MultipartUpload {
 public:
  virtual ~MultipartUpload() = default;

  /// How many calls to PutPart() may run at once.
  [[nodiscard]] virtual size_t parts_at_once() const { return 4; }
  /// Parts are numbered from 1. Returns what Complete() must be given for this one.
  [[nodiscard]] virtual std::string PutPart(int number, std::string_view bytes) = 0;
  /// Unless the upload overwrites, throws Error (kAlreadyExists) if the name is taken.
  virtual void Complete(std::span<const std::string> parts) = 0;
};

/// The calls that a RemoteStore makes to one object store. Each is retried after throttling, a server error or a broken
/// connection. An error names the action, the file and, if the call was refused, where the credential came from.
/// Thread-safe.
class StoreClient {
 public:
  static constexpr size_t kMaxDeletes = 1000;

  struct Page {
    std::vector<StoredObject> files;
    std::string next;  ///< The token for the next page; empty on the last page.
  };

  virtual ~StoreClient() = default;

  /// The result has at least the last `bytes` of the file.
  [[nodiscard]] virtual FileTail GetTail(const Location& file, uint64_t bytes) const = 0;
  /// Fails if the file is no longer at `version`.
  [[nodiscard]] virtual std::string GetRange(const Location& file, const std::string& version,
                                             ByteRange range) const = 0;

  /// Returns the file's version. Unless the upload overwrites, throws Error (kAlreadyExists) if the name is taken, even
  /// in a race.
  [[nodiscard]] virtual std::string Put(const ObjectUpload& upload, std::string_view bytes) const = 0;
  /// The result must not outlive this client.
  [[nodiscard]] virtual std::unique_ptr<MultipartUpload> BeginParts(const ObjectUpload& upload) const = 0;

  /// Deletes at most kMaxDeletes files, all in one bucket. If one cannot be deleted, the others still are.
  virtual void Delete(std::span<const Location> files) const = 0;
  [[nodiscard]] virtual Page List(const Location& folder, const std::string& page) const = 0;

  /// See ObjectStore::DeleteEmptyFolders.
  virtual void DeleteEmptyFolders(const Location& /*folder*/) const {}
  /// Deletes all that a bucket with versioning keeps of the replaced and deleted files under `folder`.
  virtual void DeleteOldVersions(const Location& folder) const = 0;
  /// Whether the bucket that holds `file` may keep old versions.
  [[nodiscard]] virtual bool KeepsVersions(const Location& file) const = 0;
};

/// A call that a store has refused, or has not answered.
class StoreError final : public Error {
 public:
  static constexpr int kUnanswered = 0;

  struct Facts {
    int status = kUnanswered;  ///< Of HTTP.
    std::string cause;         ///< In the store's words.
    bool lacks_bucket = false;
    std::string credential;  ///< Where it came from.
    std::string endpoint_variable;
  };

  StoreError(std::string_view action, const Location& file, const Facts& facts);

  [[nodiscard]] int status() const { return status_; }

 private:
  int status_;
};

/// The retries of one client's calls. Thread-safe.
class StoreRetries {
 public:
  static constexpr RetryPolicy kTemporaryFaults{.attempts = 10,
                                                .first_wait = std::chrono::milliseconds(75),
                                                .longest_wait = std::chrono::seconds(15),
                                                .attempts_despite_timeout = 10};

  enum class Outcome : uint8_t { kFinal, kTemporaryFault, kUnanswered, kRedirected };

  StoreRetries(std::string store, Clock& clock, Random& random)
      : store_(std::move(store)), clock_(clock), random_(random) {}

  /// Repeats `attempt` for as long as its outcome allows. Returns false, with no attempt, if another call has just
  /// given up waiting, so that cleaning up after that failure does not wait all over again.
  bool Repeat(std::string_view action, const std::function<Outcome()>& attempt) const;

  /// The same, for an `attempt` that throws StoreError. Throws the last of those.
  void Run(std::string_view action, const Location& file, const std::function<void()>& attempt) const;

  [[nodiscard]] Retry Start(const RetryPolicy& policy) const { return {policy, clock_, random_}; }

 private:
  std::string store_;  ///< For messages.
  Clock& clock_;
  Random& random_;
  mutable std::atomic<int64_t> down_until_ms_ = 0;
};

/// Calls `remove` with each of `count` indexes, several at once. A missing file is no error, and any other error is
/// thrown only once all have been tried.
void DeleteEach(size_t count, const std::function<void(size_t)>& remove);

}  // namespace tarn
