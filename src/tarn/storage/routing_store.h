#pragma once

#include "tarn/storage/local_store.h"
#include "tarn/storage/remote_store.h"

namespace tarn {

/// Sends each call to local disk or an object store, according to the file's scheme. Any other scheme gets an error
/// that names it.
class RoutingStore final : public ObjectStore {
 public:
  /// The arguments configure the RemoteStore.
  explicit RoutingStore(size_t memory_bytes = RemoteStore::kDefaultMemoryBytes, S3Settings settings = {})
      : remote_(memory_bytes, std::move(settings)) {}

  [[nodiscard]] RemoteStore& remote() { return remote_; }

  std::unique_ptr<InputFile> Open(const Location& file) override { return For(file).Open(file); }
  std::unique_ptr<InputFile> OpenImmutable(const Location& file) override { return For(file).OpenImmutable(file); }
  std::unique_ptr<OutputFile> Create(const Location& file) override { return For(file).Create(file); }
  std::unique_ptr<OutputFile> Overwrite(const Location& file) override { return For(file).Overwrite(file); }
  void Replace(const Location& file, std::string_view bytes) override { For(file).Replace(file, bytes); }
  void PutIfAbsent(const Location& file, std::string_view bytes) override { For(file).PutIfAbsent(file, bytes); }
  void Delete(std::span<const Location> files) override;
  void DeleteOldVersions(const Location& folder, const Location& new_file) override {
    For(folder).DeleteOldVersions(folder, new_file);
  }
  void DeleteEmptyFolders(const Location& folder) override { For(folder).DeleteEmptyFolders(folder); }
  void List(const Location& folder, const std::function<bool(const StoredObject&)>& visit) override {
    For(folder).List(folder, visit);
  }

  void Delegate(const Location& folder, const std::shared_ptr<Delegation>& delegation) override {
    remote_.Delegate(folder, delegation);
  }

 private:
  [[nodiscard]] ObjectStore& For(const Location& file);

  LocalStore local_;
  RemoteStore remote_;
};

/// Throws Error (kUnsupported) unless a RoutingStore can reach `location`.
void CheckScheme(const Location& location);

}  // namespace tarn
