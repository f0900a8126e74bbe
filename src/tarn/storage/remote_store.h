#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "tarn/base/clock.h"
#include "tarn/base/lru_cache.h"
#include "tarn/base/random.h"
#include "tarn/storage/object_store.h"
#include "tarn/storage/remote_input.h"
#include "tarn/storage/s3/s3_settings.h"

namespace tarn {

class StoreClient;

/// Objects in S3, Azure Storage or Google Cloud Storage. No connection is made until the first call.
class RemoteStore final : public ObjectStore {
 public:
  static constexpr size_t kDefaultMemoryBytes = memory::kObjectStore.most_bytes;

  /// Holds about `memory_bytes` of file contents: a quarter for cached file tails, and the rest for reading ahead.
  explicit RemoteStore(size_t memory_bytes = kDefaultMemoryBytes, S3Settings settings = {},
                       Clock& clock = SystemClock(), Random& random = SystemRandom());
  RemoteStore(const RemoteStore&) = delete;
  RemoteStore& operator=(const RemoteStore&) = delete;
  ~RemoteStore() override;

  /// The endpoint and region in use for S3. With `bucket`, the region is that bucket's.
  [[nodiscard]] S3Settings ResolvedSettings(const std::string& bucket = "");

  std::unique_ptr<InputFile> Open(const Location& file) override;
  std::unique_ptr<InputFile> OpenImmutable(const Location& file) override;
  std::unique_ptr<OutputFile> Create(const Location& file) override;
  std::unique_ptr<OutputFile> Overwrite(const Location& file) override;
  void Replace(const Location& file, std::string_view bytes) override;
  void PutIfAbsent(const Location& file, std::string_view bytes) override;
  void DeleteOldVersions(const Location& folder, const Location& new_file) override;
  void DeleteEmptyFolders(const Location& folder) override;
  void Delete(std::span<const Location> files) override;
  void List(const Location& folder, const std::function<bool(const StoredObject&)>& visit) override;

  void Delegate(const Location& folder, const std::shared_ptr<Delegation>& delegation) override;

 private:
  class Output;
  using TailPtr = std::shared_ptr<const FileTail>;
  struct Transfer;

  using Client = std::shared_ptr<const StoreClient>;

  /// Returns the delegation of the innermost delegated folder that holds `file`, or null if there is none.
  [[nodiscard]] std::shared_ptr<Delegation> DelegationOf(const Location& file);
  void CheckWritable(const Location& file);
  [[nodiscard]] Client client(const Location& file, const std::shared_ptr<Delegation>& delegation);
  [[nodiscard]] Client client(const Location& file) { return client(file, DelegationOf(file)); }
  [[nodiscard]] std::unique_ptr<InputFile> Reader(const Location& file, TailPtr tail);
  /// Returns the transfer of `file` in progress, or else a new one that runs `work` when somebody first waits for it.
  [[nodiscard]] std::shared_ptr<Transfer> Join(const Location& file, std::function<FileTail()> work);

  S3Settings settings_;
  Clock& clock_;
  Random& random_;
  std::mutex mutex_;
  std::map<std::string, Client> own_clients_;  ///< By scheme and host.
  std::map<std::string, std::shared_ptr<Delegation>, std::less<>> delegations_;
  LruCache<StoreClient> delegated_clients_{64};
  ReadAheadBudget budget_;
  LruCache<FileTail> tails_;
  std::map<std::string, std::weak_ptr<Transfer>> transfers_;
};

}  // namespace tarn
