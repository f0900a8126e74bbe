#pragma once

#include <memory>
#include <string>

#include "tarn/storage/delegation.h"

namespace Azure::Storage::Blobs {  // NOLINT(readability-identifier-naming)
class BlobContainerClient;
}

namespace tarn {

/// This process's own credential for one storage account: the key or SAS that AzureSettings has for it, or else what
/// the SDK's DefaultAzureCredential finds. Thread-safe.
class AzureAccount {
 public:
  using Container = Azure::Storage::Blobs::BlobContainerClient;

  /// `host` is as Location::host gives it.
  explicit AzureAccount(const std::string& host);
  AzureAccount(const AzureAccount&) = delete;
  AzureAccount& operator=(const AzureAccount&) = delete;
  ~AzureAccount();

  /// The SDK's client for the container of `file`. It makes one attempt at each call.
  [[nodiscard]] Container ContainerOf(const Location& file) const;
  /// The same, with a SAS in place of any account's credential.
  [[nodiscard]] static Container ContainerOf(const Location& file, const StoreToken& sas);

  /// Describes where the credential came from. The text holds no secret.
  [[nodiscard]] const std::string& origin() const;

  struct Grant {
    Location path;
    bool is_folder = false;
    bool may_write = false;
    int64_t now_ms = 0;
    int64_t expires_ms = 0;
  };

  /// Signs a SAS for one file or folder, with the account's key or else a user delegation key. Throws Error (kIo).
  [[nodiscard]] StoreToken Sign(const Grant& grant) const;

 private:
  struct State;

  std::unique_ptr<State> state_;
};

}  // namespace tarn
