#include "tarn/catalog/mount/secrets.h"

#include <filesystem>

#include "tarn/base/crypto/aes.h"
#include "tarn/base/digest.h"
#include "tarn/base/error.h"
#include "tarn/base/text.h"
#include "tarn/storage/encryption/key_files.h"
#include "tarn/storage/local_store.h"
#include "tarn/storage/user_folders.h"

namespace tarn {
namespace {

Location KeyFile() {
  if (const std::string file = Variable("TARN_SECRET_KEY_FILE"); !file.empty()) return Location(file);
  if (const std::filesystem::path folder = UserConfigFolder(); !folder.empty())
    return Location(folder.native()) / "secret.key";
  throw Error(ErrorKind::kInvalidInput,
              "there is no place for the key that encrypts secrets; set TARN_SECRET_KEY_FILE");
}

std::string IdOfKey(const std::string& key) { return Sha256(key).substr(0, 8); }

}  // namespace

std::string EncryptSecret(const std::string& secret, const std::string& purpose) {
  const Location file = KeyFile();
  try {
    if (!LocalStore().Exists(file)) CreateKeyFile(file);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kAlreadyExists)
      throw Error(error.kind(), "cannot make the key that encrypts secrets: {}; set TARN_SECRET_KEY_FILE",
                  error.what());
  }
  const std::string key = ReadKeyFile(file);
  return Format("1:{}:{}", IdOfKey(key), ToHex(EncryptGcm(key, purpose, secret)));
}

std::string DecryptSecret(const std::string& encrypted, const std::string& purpose) {
  const std::vector<std::string> parts = Split(encrypted, ':');
  const std::string all = parts.size() == 3 && parts[0] == "1" ? FromHex(parts[2]).value_or("") : "";
  if (all.size() < kGcmOverheadBytes)
    throw Error(ErrorKind::kInvalidInput,
                "its stored secret is damaged, or is from a newer Tarn; drop the catalog and create it again");
  const Location file = KeyFile();
  const std::string key = LocalStore().Exists(file) ? ReadKeyFile(file) : "";
  if (IdOfKey(key) != parts[1])
    throw Error(ErrorKind::kInvalidInput,
                "its secret is encrypted under the key {}, which is not in {}; set TARN_SECRET_KEY_FILE to that key's "
                "file, or drop the catalog and create it again",
                parts[1], file.path());
  auto secret = DecryptGcm(key, purpose, all);
  if (!secret)
    throw Error(ErrorKind::kInvalidInput, "its stored options have been changed; drop the catalog and create it again");
  return *std::move(secret);
}

}  // namespace tarn
