#include "tarn/storage/encryption/key_service.h"

#include "tarn/base/crypto/aes.h"
#include "tarn/base/error.h"
#include "tarn/base/text.h"
#include "tarn/storage/encryption/aws_kms.h"
#include "tarn/storage/encryption/key_files.h"

namespace tarn {
namespace {

constexpr int64_t kUnwrappedLifeMs = 3'600'000;
/// A worker cannot unwrap a key again, and its transactions may be long.
constexpr int64_t kGivenLifeMs = 7 * 24 * kUnwrappedLifeMs;

std::string MasterKeyInFile(const std::string& master_id) {
  if (master_id.starts_with("projects/") || master_id.starts_with("https://"))
    throw Error(ErrorKind::kUnsupported,
                "Google Cloud KMS and Azure Key Vault are not supported; use AWS KMS, or tarn key create");
  const Location file = MasterKeyFile(master_id);
  try {
    return ReadKeyFile(file);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kNotFound) throw;
    throw Error(ErrorKind::kForbidden,
                "there is no file {}; copy it there, set TARN_KEY_FOLDER, or make a new key with tarn key create",
                file.path());
  }
}

template <typename Work>
std::string UsingMasterKey(const std::string& master_id, const Work& work) {
  return WithContext([&] { return Format("cannot use the master key {}", SqlString(master_id)); }, work);
}

}  // namespace

std::string KeyService::Wrap(const std::string& master_id, std::string_view key) {
  const auto wrap = [&] {
    return IsAwsKmsKey(master_id) ? EncryptWithAwsKms(master_id, key) : EncryptGcm(MasterKeyInFile(master_id), "", key);
  };
  std::string wrapped = wrapper_ ? wrapper_(master_id, key) : UsingMasterKey(master_id, wrap);
  if (wrapper_) Remember(master_id, wrapped, std::string(key));
  return wrapped;
}

std::string KeyService::Unwrap(const std::string& master_id, const std::string& wrapped) {
  std::unique_lock lock(mutex_);
  if (const auto found = unwrapped_.find({master_id, wrapped});
      found != unwrapped_.end() && (wrapper_ || clock_.NowMs() < found->second.since_ms + kUnwrappedLifeMs)) {
    if (found->second.key.empty()) throw Error(ErrorKind::kForbidden, "{}", found->second.refusal);
    return found->second.key;
  }
  lock.unlock();
  std::string key = UsingMasterKey(master_id, [&] {
    if (wrapper_) throw Error(ErrorKind::kForbidden, "the server unwraps keys only for its own catalog's tables");
    if (IsAwsKmsKey(master_id)) return DecryptWithAwsKms(master_id, wrapped);
    if (auto found = DecryptGcm(MasterKeyInFile(master_id), "", wrapped)) return *std::move(found);
    throw Error(ErrorKind::kForbidden, "{} is not the key that the table was encrypted with; put that one in its place",
                MasterKeyFile(master_id).path());
  });
  Remember(master_id, wrapped, key);
  return key;
}

void KeyService::Remember(const std::string& master_id, const std::string& wrapped, std::string key,
                          std::string refusal) {
  const std::scoped_lock lock(mutex_);
  const int64_t now_ms = clock_.NowMs();
  if (now_ms >= next_sweep_ms_) {
    const int64_t oldest_ms = now_ms - (wrapper_ ? kGivenLifeMs : kUnwrappedLifeMs);
    std::erase_if(unwrapped_, [&](const auto& entry) { return entry.second.since_ms < oldest_ms; });
    next_sweep_ms_ = now_ms + kUnwrappedLifeMs;
  }
  unwrapped_[{master_id, wrapped}] = {std::move(key), std::move(refusal), now_ms};
}

KeyService& SystemKeys() {
  static KeyService keys(SystemClock());
  return keys;
}

}  // namespace tarn
