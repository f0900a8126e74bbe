#pragma once

#include <cstdint>
#include <map>
#include <string>

#include "tarn/storage/location.h"
#include "tarn/storage/s3/s3_settings.h"

namespace tarn {

struct AwsKeys {
  std::string id;
  std::string secret;
  std::string token;
  std::string region;
  int64_t expires_ms = INT64_MAX;
};

/// An HTTP request to S3, as it is to be signed.
struct S3Request {
  std::string method;
  std::string url;
  std::map<std::string, std::string> headers;  ///< Names are in lower case.
  std::string body;                            ///< Set only for a call that deletes several objects.
};

/// What reaches some files in Azure Storage or Google Cloud Storage.
struct StoreToken {
  std::string token;     ///< A shared access signature (SAS), or an OAuth2 token. An emulator may need none.
  std::string endpoint;  ///< Empty for the cloud's own.
  int64_t expires_ms = INT64_MAX;
};

/// Access to one table's files that a catalog grants, by vended credentials or remote signing. It is used in place of
/// the process's own credential. Thread-safe.
class Delegation {
 public:
  virtual ~Delegation() = default;

  [[nodiscard]] virtual S3Settings settings() = 0;

  /// Returns vended keys that are not about to expire, or empty keys if each request must be signed by Sign().
  [[nodiscard]] virtual AwsKeys CurrentKeys() = 0;

  /// Returns the headers that sign `request`.
  [[nodiscard]] virtual std::map<std::string, std::string> Sign(const S3Request& request) = 0;

  /// Returns a token that is not about to expire, for a file or folder that is not in S3.
  [[nodiscard]] virtual StoreToken TokenFor(const Location& file) = 0;

  /// Returns the reason why writing is not allowed, or an empty string if it is allowed.
  [[nodiscard]] virtual std::string WriteRefusal() = 0;
};

}  // namespace tarn
