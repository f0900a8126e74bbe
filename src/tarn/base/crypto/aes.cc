#include "tarn/base/crypto/aes.h"

#include <openssl/evp.h>
#include <openssl/rand.h>

#include <array>
#include <atomic>
#include <bit>
#include <climits>
#include <memory>

#include "tarn/base/digest.h"
#include "tarn/base/error.h"

namespace tarn {
namespace {

constexpr int kNonceBytes = 12;
constexpr int kTagBytes = 16;

const unsigned char* In(const char* bytes) { return reinterpret_cast<const unsigned char*>(bytes); }
unsigned char* Out(char* bytes) { return reinterpret_cast<unsigned char*>(bytes); }

void RequireOpenSsl(int result) {
  if (result != 1) throw Error(ErrorKind::kIo, "OpenSSL cannot run AES");
}

/// Setting up a key costs as much as encrypting several kilobytes, so each thread keeps its last.
class KeyedCipher {
 public:
  void Start(const EVP_CIPHER* cipher, std::string_view key, const char* nonce, bool encrypts) {
    const bool is_new = key != key_;
    RequireOpenSsl(EVP_CipherInit_ex(context(), is_new ? cipher : nullptr, nullptr, is_new ? In(key.begin()) : nullptr,
                                     In(nonce), encrypts ? 1 : 0));
    if (is_new) key_ = key;
  }

  /// With no `out`, `in` is the AAD.
  void Update(std::string_view in, char* out) {
    for (int size = 0; !in.empty(); in.remove_prefix(size)) {
      RequireOpenSsl(EVP_CipherUpdate(context(), Out(out), &size, In(in.begin()),
                                      static_cast<int>(std::min<size_t>(in.size(), INT_MAX))));
      if (out != nullptr) out += size;
    }
  }

  [[nodiscard]] bool Finish() {
    int size = 0;
    return EVP_CipherFinal_ex(context(), nullptr, &size) == 1;
  }

  [[nodiscard]] EVP_CIPHER_CTX* context() const { return context_.get(); }

 private:
  std::unique_ptr<EVP_CIPHER_CTX, decltype(&EVP_CIPHER_CTX_free)> context_{EVP_CIPHER_CTX_new(), EVP_CIPHER_CTX_free};
  std::string key_;
};

KeyedCipher& StartGcm(std::string_view key, std::string_view aad, const char* nonce, bool encrypts) {
  thread_local KeyedCipher cipher;
  if (key.size() != 16 && key.size() != 24 && key.size() != 32)
    throw Error(ErrorKind::kCorrupt, "its key has {} bytes, and AES takes 16, 24 or 32", key.size());
  const auto kind = key.size() == 16 ? EVP_aes_128_gcm : key.size() == 24 ? EVP_aes_192_gcm : EVP_aes_256_gcm;
  cipher.Start(kind(), key, nonce, encrypts);
  cipher.Update(aad, nullptr);
  return cipher;
}

}  // namespace

FileKey FileKey::Derive(std::string_view secret, std::string_view name) {
  return secret.empty() ? FileKey() : FileKey{HmacSha256(secret, name)};
}

std::string RandomBytes(size_t count) {
  std::string bytes(count, '\0');
  RequireOpenSsl(RAND_bytes(Out(bytes.data()), static_cast<int>(count)));
  return bytes;
}

void EncryptGcm(std::string_view key, std::string_view aad, std::string_view clear, std::string& out) {
  const std::string nonce = RandomBytes(kNonceBytes);
  KeyedCipher& cipher = StartGcm(key, aad, nonce.data(), /*encrypts=*/true);
  const size_t start = (out += nonce).size();
  out.resize(start + clear.size() + kTagBytes);
  cipher.Update(clear, &out[start]);
  RequireOpenSsl(cipher.Finish() ? 1 : 0);
  RequireOpenSsl(EVP_CIPHER_CTX_ctrl(cipher.context(), EVP_CTRL_AEAD_GET_TAG, kTagBytes, &out[start + clear.size()]));
}

std::string EncryptGcm(std::string_view key, std::string_view aad, std::string_view clear) {
  std::string message;
  EncryptGcm(key, aad, clear, message);
  return message;
}

bool DecryptGcm(std::string_view key, std::string_view aad, std::string_view message, std::span<char> clear) {
  if (message.size() != clear.size() + kGcmOverheadBytes) return false;
  KeyedCipher& cipher = StartGcm(key, aad, message.begin(), /*encrypts=*/false);
  cipher.Update(message.substr(kNonceBytes, clear.size()), clear.data());
  std::array<char, kTagBytes> tag{};
  message.copy(tag.data(), kTagBytes, message.size() - kTagBytes);
  RequireOpenSsl(EVP_CIPHER_CTX_ctrl(cipher.context(), EVP_CTRL_AEAD_SET_TAG, kTagBytes, tag.data()));
  return cipher.Finish();
}

std::optional<std::string> DecryptGcm(std::string_view key, std::string_view aad, std::string_view message) {
  std::string clear(std::max(message.size(), kGcmOverheadBytes) - kGcmOverheadBytes, '\0');
  return DecryptGcm(key, aad, message, clear) ? std::optional(std::move(clear)) : std::nullopt;
}

const std::string& ProcessSecret() {
  static const std::string kSecret = RandomBytes(16);
  return kSecret;
}

uint64_t ScratchCipher::NextStream() {
  static std::atomic<uint64_t> streams = 0;
  return ++streams;
}

void ScratchCipher::Apply(uint64_t offset, std::string_view in, char* out) const {
  constexpr size_t kBlockBytes = 16;
  thread_local KeyedCipher cipher;
  const std::array counter = {stream_, std::byteswap(offset / kBlockBytes)};
  cipher.Start(EVP_aes_128_ctr(), ProcessSecret(), reinterpret_cast<const char*>(counter.data()), /*encrypts=*/true);
  std::array<char, kBlockBytes> skipped{};
  cipher.Update({skipped.data(), offset % kBlockBytes}, skipped.data());
  cipher.Update(in, out);
}

}  // namespace tarn
