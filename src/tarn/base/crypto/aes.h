#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

// AES through OpenSSL. A key has 16, 24 or 32 bytes. An AES-GCM message is a random nonce of 12 bytes, the ciphertext,
// and a tag of 16 bytes. Its `aad` is data that is not encrypted or stored, and that must be the same to decrypt it.

namespace tarn {

/// How much longer an AES-GCM message is than what it encrypts.
inline constexpr size_t kGcmOverheadBytes = 28;

/// What encrypts one file: Iceberg's standard key metadata.
struct FileKey {
  std::string key;  ///< Empty if the file is not encrypted.
  std::string aad_prefix;
  std::optional<int64_t> file_length;  ///< As it is stored.

  [[nodiscard]] bool empty() const { return key.empty(); }

  /// The key of the file called `name` among those that share `secret`. It is empty if `secret` is.
  [[nodiscard]] static FileKey Derive(std::string_view secret, std::string_view name);
};

/// Bytes that are fit for a key.
[[nodiscard]] std::string RandomBytes(size_t count);

/// Appends the message to `out`.
void EncryptGcm(std::string_view key, std::string_view aad, std::string_view clear, std::string& out);
[[nodiscard]] std::string EncryptGcm(std::string_view key, std::string_view aad, std::string_view clear);

/// Fills `clear`, which must have the right size. Returns false if the key is wrong or a byte has changed.
[[nodiscard]] bool DecryptGcm(std::string_view key, std::string_view aad, std::string_view message,
                              std::span<char> clear);
[[nodiscard]] std::optional<std::string> DecryptGcm(std::string_view key, std::string_view aad,
                                                    std::string_view message);

/// A random key for temporary files, which is lost when the process ends.
[[nodiscard]] const std::string& ProcessSecret();

/// Encrypts or decrypts part of a temporary file with AES-CTR under the ProcessSecret. Any byte can be read by itself.
class ScratchCipher {
 public:
  /// No two different bytes may be encrypted at one `offset`. `out` has room for `in`, and may be the same bytes.
  void Apply(uint64_t offset, std::string_view in, char* out) const;

 private:
  [[nodiscard]] static uint64_t NextStream();

  uint64_t stream_ = NextStream();
};

}  // namespace tarn
