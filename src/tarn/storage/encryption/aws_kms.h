#pragma once

#include <string>
#include <string_view>

// Calls to AWS's Key Management Service, with the credential that AWS's own tools would find. Both throw Error:
// kForbidden if KMS refuses for any lasting reason, and kIo if it cannot be reached.

namespace tarn {

/// Whether `key_id` is spelt as KMS spells a key: an ARN, an alias or a key id.
[[nodiscard]] bool IsAwsKmsKey(std::string_view key_id);

[[nodiscard]] std::string EncryptWithAwsKms(const std::string& key_id, std::string_view clear);
[[nodiscard]] std::string DecryptWithAwsKms(const std::string& key_id, std::string_view encrypted);

}  // namespace tarn
