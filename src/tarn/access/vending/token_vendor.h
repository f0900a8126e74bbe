#pragma once

#include <chrono>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "tarn/access/vending/storage_scope.h"
#include "tarn/base/lru_cache.h"
#include "tarn/net/http_client.h"
#include "tarn/storage/azure/azure_account.h"
#include "tarn/storage/gcs/gcs_account.h"
#include "tarn/storage/user_folders.h"

namespace tarn {

/// Vends what reaches a StorageScope's `cloud_folders` and nothing else: a shared access signature (SAS) for a folder
/// in Azure, and a downscoped token for Google Cloud Storage. Thread-safe.
class TokenVendor {
 public:
  struct Vended : StoreToken {
    int64_t renew_ms = INT64_MAX;  ///< After this time, a new token is made instead of reusing this one.
  };

  /// An empty `sts_endpoint` means Google's own Security Token Service.
  TokenVendor(std::string sts_endpoint, std::chrono::seconds life, Clock& clock)
      : sts_endpoint_(std::move(sts_endpoint)), life_(life), clock_(clock) {}

  /// Why no token can be limited to `folder`. Empty if one can.
  [[nodiscard]] std::string Refusal(const Location& folder);

  /// Returns the token for `folder`, which is one of the scope's. Throws Error (kUnsupported) if there is a Refusal().
  [[nodiscard]] std::shared_ptr<const Vended> Token(const StorageScope& scope, const StorageScope::CloudFolder& folder);

  /// Returns a SAS for one file in Azure, which every account can be held to. Throws Error (kForbidden) unless the file
  /// is in the scope.
  [[nodiscard]] StoreToken SignFile(const StorageScope& scope, const Location& file);

 private:
  struct Verdict {
    bool limits = false;
    int64_t until_ms = 0;
  };

  [[nodiscard]] StoreToken SignInAzure(const Location& path, bool is_folder, bool may_write);
  [[nodiscard]] bool HoldsToFolder(const Location& folder);
  [[nodiscard]] StoreToken Downscope(const std::string& boundary);

  std::string sts_endpoint_;
  std::chrono::seconds life_;
  Clock& clock_;
  HttpClient http_{Variable("SSL_CERT_FILE")};
  std::mutex mutex_;
  std::map<std::string, AzureAccount> azure_;  ///< By host.
  std::map<std::string, Verdict> verdicts_;    ///< By host: what HoldsToFolder found.
  std::optional<GcsAccount> google_;
  LruCache<Vended> vended_{size_t{16} << 20};
};

}  // namespace tarn
