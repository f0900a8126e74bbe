#include "tarn/storage/encryption/key_files.h"

#include <algorithm>
#include <cctype>

#include "tarn/base/crypto/aes.h"
#include "tarn/base/error.h"
#include "tarn/base/text.h"
#include "tarn/storage/encryption/aws_kms.h"
#include "tarn/storage/local_store.h"
#include "tarn/storage/user_folders.h"

namespace tarn {
namespace {

constexpr size_t kKeyFileBytes = 32;

}  // namespace

void CreateKeyFile(const Location& file) { PutPrivateFile(file, ToHex(RandomBytes(kKeyFileBytes)) + '\n'); }

std::string ReadKeyFile(const Location& file) {
  namespace fs = std::filesystem;
  const auto key = FromHex(Trim(LocalStore().Read(file, 1 << 20)));
  if (!key || key->size() != kKeyFileBytes)
    throw Error(ErrorKind::kInvalidInput, "the key file {} must hold 64 hexadecimal digits", file.path());
  if ((fs::status(file.path()).permissions() & fs::perms::others_read) != fs::perms::none)
    throw Error(ErrorKind::kInvalidInput, "everyone may read the key file {0}; run chmod 600 {0}", file.path());
  return *key;
}

Location MasterKeyFile(const std::string& name) {
  constexpr size_t kMaxNameBytes = 100;
  const auto is_plain = [](unsigned char c) { return std::isalnum(c) != 0 || c == '-' || c == '_' || c == '.'; };
  if (name.empty() || name.size() > kMaxNameBytes || !std::ranges::all_of(name, is_plain) || IsAwsKmsKey(name))
    throw Error(ErrorKind::kInvalidInput,
                "{:?} cannot name a key file; use up to {} letters, digits, dots, - and _, unlike an id in AWS KMS",
                Utf8Prefix(name, kMaxNameBytes), kMaxNameBytes);
  std::filesystem::path folder = Variable("TARN_KEY_FOLDER");
  if (folder.empty() && !UserConfigFolder().empty()) folder = UserConfigFolder() / "keys";
  if (folder.empty()) throw Error(ErrorKind::kInvalidInput, "there is no place for master keys; set TARN_KEY_FOLDER");
  return Location(folder.native()) / (name + ".key");
}

}  // namespace tarn
