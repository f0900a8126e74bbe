#include "tarn/catalog/mount/secrets.h"

#include <openssl/evp.h>

#include <cstdlib>
#include <filesystem>
#include <memory>

#include "tarn/base/digest.h"
#include "tarn/base/error.h"
#include "tarn/base/random.h"
#include "tarn/base/text.h"
#include "tarn/storage/local_store.h"
#include "tarn/storage/user_folders.h"

namespace tarn {
namespace {

constexpr size_t kKeyBytes = 32;
constexpr size_t kNonceBytes = 12;
constexpr int kTagBytes = 16;

Location KeyFile() {
  const char* file = std::getenv("TARN_SECRET_KEY_FILE");  // NOLINT(concurrency-mt-unsafe)
  if (file != nullptr && *file != '\0') return Location(file);
  if (const std::filesystem::path folder = UserConfigFolder(); !folder.empty())
    return Location(folder.native()) / "secret.key";
  throw Error(ErrorKind::kInvalidInput,
              "there is no place for the key that encrypts secrets; set TARN_SECRET_KEY_FILE");
}

std::string RandomBytes(size_t count) {
  std::string bytes;
  while (bytes.size() < count) bytes += static_cast<char>(SystemRandom().Next());
  return bytes;
}

std::string ReadKey(const Location& file) {
  namespace fs = std::filesystem;
  const auto key = FromHex(Trim(LocalStore().Read(file, 1 << 20)));
  if (!key || key->size() != kKeyBytes)
    throw Error(ErrorKind::kInvalidInput, "the key file {} must hold 64 hexadecimal digits", file.path());
  if ((fs::status(file.path()).permissions() & fs::perms::others_read) != fs::perms::none)
    throw Error(ErrorKind::kInvalidInput, "everyone may read the key file {0}; run chmod 600 {0}", file.path());
  return *key;
}

std::string IdOfKey(const std::string& key) { return Sha256(key).substr(0, 8); }

enum class Direction : uint8_t { kDecrypt, kEncrypt };

/// Converts `bytes` in place. Encrypting sets `tag`, and decrypting returns false unless it is right.
bool RunCipher(Direction direction, const std::string& key, const std::string& nonce, const std::string& purpose,
               std::string& bytes, std::string& tag) {
  const auto data = [](const std::string& text) { return reinterpret_cast<const unsigned char*>(text.data()); };
  const std::unique_ptr<EVP_CIPHER_CTX, decltype(&EVP_CIPHER_CTX_free)> cipher(EVP_CIPHER_CTX_new(),
                                                                               EVP_CIPHER_CTX_free);
  const bool encrypts = direction == Direction::kEncrypt;
  auto* output = reinterpret_cast<unsigned char*>(bytes.data());
  int size = 0;
  return EVP_CipherInit(cipher.get(), EVP_aes_256_gcm(), data(key), data(nonce), encrypts ? 1 : 0) == 1 &&
         EVP_CipherUpdate(cipher.get(), nullptr, &size, data(purpose), static_cast<int>(purpose.size())) == 1 &&
         EVP_CipherUpdate(cipher.get(), output, &size, output, static_cast<int>(bytes.size())) == 1 &&
         (encrypts || EVP_CIPHER_CTX_ctrl(cipher.get(), EVP_CTRL_AEAD_SET_TAG, kTagBytes, tag.data()) == 1) &&
         EVP_CipherFinal(cipher.get(), output, &size) == 1 &&
         (!encrypts || EVP_CIPHER_CTX_ctrl(cipher.get(), EVP_CTRL_AEAD_GET_TAG, kTagBytes, tag.data()) == 1);
}

}  // namespace

std::string EncryptSecret(const std::string& secret, const std::string& purpose) {
  const Location file = KeyFile();
  try {
    if (!LocalStore().Exists(file)) PutPrivateFile(file, ToHex(RandomBytes(kKeyBytes)) + '\n');
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kAlreadyExists)
      throw Error(error.kind(), "cannot make the key that encrypts secrets: {}; set TARN_SECRET_KEY_FILE",
                  error.what());
  }
  const std::string key = ReadKey(file);
  const std::string nonce = RandomBytes(kNonceBytes);
  std::string bytes = secret;
  std::string tag(kTagBytes, '\0');
  if (!RunCipher(Direction::kEncrypt, key, nonce, purpose, bytes, tag))
    throw Error(ErrorKind::kIo, "OpenSSL cannot encrypt with AES-256-GCM");
  return Format("1:{}:{}", IdOfKey(key), ToHex(nonce + bytes + tag));
}

std::string DecryptSecret(const std::string& encrypted, const std::string& purpose) {
  const std::vector<std::string> parts = Split(encrypted, ':');
  const std::string all = parts.size() == 3 && parts[0] == "1" ? FromHex(parts[2]).value_or("") : "";
  if (all.size() < kNonceBytes + kTagBytes)
    throw Error(ErrorKind::kInvalidInput,
                "its stored secret is damaged, or is from a newer Tarn; drop the catalog and create it again");
  const Location file = KeyFile();
  const std::string key = LocalStore().Exists(file) ? ReadKey(file) : "";
  if (IdOfKey(key) != parts[1])
    throw Error(ErrorKind::kInvalidInput,
                "its secret is encrypted under the key {}, which is not in {}; set TARN_SECRET_KEY_FILE to that key's "
                "file, or drop the catalog and create it again",
                parts[1], file.path());
  std::string bytes = all.substr(kNonceBytes, all.size() - kNonceBytes - kTagBytes);
  std::string tag = all.substr(all.size() - kTagBytes);
  if (!RunCipher(Direction::kDecrypt, key, all.substr(0, kNonceBytes), purpose, bytes, tag))
    throw Error(ErrorKind::kInvalidInput, "its stored options have been changed; drop the catalog and create it again");
  return bytes;
}

}  // namespace tarn
