#include "tarn/storage/encryption/aws_kms.h"

#include <algorithm>

#include "tarn/base/base64.h"
#include "tarn/base/error.h"
#include "tarn/base/json.h"
#include "tarn/base/retry.h"
#include "tarn/base/text.h"
#include "tarn/storage/s3/aws_json_client.h"

namespace tarn {
namespace {

constexpr RetryPolicy kKmsRetries{
    .attempts = 6, .first_wait = std::chrono::milliseconds(100), .longest_wait = std::chrono::seconds(3)};
constexpr long kKmsTimeoutSeconds = 20;

/// Sends `bytes` as the member `given`, and returns the reply's member `wanted`.
std::string CallKms(std::string_view action, const std::string& key_id, const char* given, std::string_view bytes,
                    const char* wanted) {
  const std::vector<std::string> arn = Split(key_id, ':');
  AwsJsonClient kms({.service = "kms",
                     .title = "KMS",
                     .target = "TrentService",
                     .region = arn.size() > 3 ? arn[3] : "",
                     .timeout_seconds = kKmsTimeoutSeconds});
  for (Retry retry(kKmsRetries, SystemClock(), SystemRandom());;) {
    try {
      const AwsJsonClient::Reply reply = kms.Send(action, {{"KeyId", key_id}, {given, ToBase64(bytes)}});
      if (reply.succeeded()) return FromBase64(reply.body.value(wanted, "")).value_or("");
      const bool may_pass = reply.is_throttled() || reply.status >= 500;
      throw Error(may_pass ? ErrorKind::kIo : ErrorKind::kForbidden, "{}{}", reply.description,
                  may_pass ? "" : "; " + kms.origin());
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::kForbidden) throw;
      if (!retry.Again()) throw Error(ErrorKind::kIo, "{}", error.what());
    }
  }
}

}  // namespace

bool IsAwsKmsKey(std::string_view key_id) {
  const bool is_hex = key_id.find_first_not_of("0123456789abcdef-", 4) == std::string_view::npos;
  return key_id.starts_with("arn:") || key_id.starts_with("alias/") ||
         (key_id.size() == 36 && is_hex && (key_id.starts_with("mrk-") || std::ranges::count(key_id, '-') == 4));
}

std::string EncryptWithAwsKms(const std::string& key_id, std::string_view clear) {
  return CallKms("Encrypt", key_id, "Plaintext", clear, "CiphertextBlob");
}

std::string DecryptWithAwsKms(const std::string& key_id, std::string_view encrypted) {
  return CallKms("Decrypt", key_id, "CiphertextBlob", encrypted, "Plaintext");
}

}  // namespace tarn
