#pragma once

#include <atomic>
#include <chrono>
#include <memory>
#include <mutex>
#include <string>

#include "tarn/access/vending/storage_scope.h"
#include "tarn/access/vending/token_vendor.h"
#include "tarn/base/lru_cache.h"
#include "tarn/storage/remote_store.h"
#include "tarn/storage/s3/token_service.h"

namespace tarn {

/// How a catalog gives its clients access to storage: by vended credentials (STS), by remote signing, or not at all.
struct VendingSettings {
  enum class Mode : uint8_t { kKeys, kSigning, kOff };
  static constexpr auto kModeWords = std::to_array<std::string_view>({"sts", "sign", "off"});

  Mode mode = Mode::kKeys;
  std::string role;          ///< The ARN to assume. MinIO needs none.
  std::string sts_endpoint;  ///< If empty, the object store's endpoint is used.
  std::chrono::seconds key_life{3600};
};

/// Vends temporary S3 credentials and signs S3 requests, in both cases limited to a StorageScope. Thread-safe.
class Vendor {
 public:
  struct VendedKeys {
    AwsKeys keys;
    int64_t renew_ms = 0;  ///< After this time, new keys are fetched instead of reusing these.
  };

  /// `store` is the store that the catalog itself uses.
  Vendor(VendingSettings settings, RemoteStore& store, Clock& clock)
      : settings_(std::move(settings)),
        store_(store),
        clock_(clock),
        tokens_(settings_.sts_endpoint, settings_.key_life, clock) {}

  [[nodiscard]] VendingSettings::Mode mode() const { return settings_.mode; }
  /// What vends for the stores other than S3.
  [[nodiscard]] TokenVendor& tokens() { return tokens_; }
  [[nodiscard]] bool gives_keys(const StorageScope& scope) const {
    return mode() == VendingSettings::Mode::kKeys && PolicyFor(scope, /*with_kms=*/true).has_value();
  }
  /// The store's endpoint, and the region of the scope's bucket.
  [[nodiscard]] S3Settings store(const StorageScope& scope = {}) const {
    return store_.ResolvedSettings(scope.folders.empty() ? "" : scope.folders[0].bucket());
  }

  /// Returns temporary keys limited to `scope`. They are cached and reused for the first half of their lifetime.
  [[nodiscard]] std::shared_ptr<const VendedKeys> Keys(const StorageScope& scope);

  /// Signs `request` as SignWithin does. If gives_keys(scope), the scope's temporary keys make the signature, so that
  /// the object store enforces the scope too.
  [[nodiscard]] S3Request Sign(const StorageScope& scope, const S3Request& request);

 private:
  struct Account {
    AwsAccount aws;
    TokenService sts;
    Account(const S3Settings& store, const std::string& endpoint)
        : aws(store.profile), sts(aws, endpoint, store.region) {}
  };

  [[nodiscard]] const Account& account();
  [[nodiscard]] std::optional<std::string> PolicyFor(const StorageScope& scope, bool with_kms) const;

  VendingSettings settings_;
  RemoteStore& store_;
  Clock& clock_;
  TokenVendor tokens_;
  std::mutex mutex_;
  std::unique_ptr<Account> account_;
  std::atomic<bool> knows_kms_ = true;  ///< False once STS has rejected a policy that names KMS, as MinIO's does.
  LruCache<VendedKeys> vended_keys_{size_t{16} << 20};
};

}  // namespace tarn
