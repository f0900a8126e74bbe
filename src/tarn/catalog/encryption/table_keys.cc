#include "tarn/catalog/encryption/table_keys.h"

#include <algorithm>

#include "tarn/base/base64.h"
#include "tarn/base/digest.h"
#include "tarn/base/error.h"
#include "tarn/base/text.h"
#include "tarn/format/manifest/key_metadata.h"
#include "tarn/format/metadata/encryption_rules.h"
#include "tarn/format/properties.h"

namespace tarn {
namespace {

constexpr size_t kKeyIdBytes = 16;
constexpr size_t kAadPrefixBytes = 16;
constexpr size_t kKeyEncryptionKeyBytes = 32;
/// The longest use that NIST SP 800-57 allows for a key that wraps others.
constexpr int64_t kKeyEncryptionKeyLifeMs = int64_t{730} * 24 * property::kHourMs;
constexpr const char* kProofProperty = "tarn.proof";

const std::string& TimestampOf(const EncryptedKey& key) {
  return key.properties.find(EncryptedKey::kTimestamp)->second;
}

/// Only someone who knows `key` can work this out for their own table's location.
std::string ProofOf(const std::string& key, const std::string& location) {
  return ToBase64(HmacSha256(key, "proof 1 " + location));
}

}  // namespace

FileKey TableKeys::NewFileKey() const {
  if (!table_.is_encrypted()) return {};
  return {RandomBytes(std::stoul(property::kDataKeyBytes.Get(table_.properties))), RandomBytes(kAadPrefixBytes)};
}

std::string TableKeys::Unwrap(const EncryptedKey& key) const {
  return environment_.keys.Unwrap(key.encrypted_by_id, key.encrypted_metadata);
}

FileKey TableKeys::ListKey(const Snapshot& snapshot) const {
  if (!snapshot.key && table_.is_encrypted())
    throw Error(ErrorKind::kUnsupported,
                "it has '{}', but snapshot {} is stored in the clear; rewrite it with the engine that wrote it",
                property::kMasterKey, snapshot.id);
  if (!snapshot.key) return {};
  const auto wrapper = std::ranges::find(table_.encryption_keys, snapshot.key->encrypted_by_id, &EncryptedKey::id);
  const auto metadata = wrapper != table_.encryption_keys.end() && wrapper->is_key_encryption_key()
                            ? DecryptGcm(Unwrap(*wrapper), TimestampOf(*wrapper), snapshot.key->encrypted_metadata)
                            : std::nullopt;
  if (!metadata)
    throw Error(ErrorKind::kCorrupt, "the key of snapshot {} is missing or has been changed; restore the metadata file",
                snapshot.id);
  return DecodeKeyMetadata(*metadata);
}

std::vector<EncryptedKey> TableKeys::RequireKeyEncryptionKeys() const {
  std::vector<EncryptedKey> keys = KeyEncryptionKeys(table_);
  if (keys.empty())
    throw Error(ErrorKind::kInvalidInput, "the table has no key yet; set its '{}' again to make one",
                property::kMasterKey);
  return keys;
}

std::shared_ptr<const EncryptedKey> TableKeys::WrapListKey(const FileKey& key, int64_t file_length) const {
  if (key.empty()) return nullptr;
  const EncryptedKey wrapper = RequireKeyEncryptionKeys().back();
  return std::make_shared<const EncryptedKey>(
      ToBase64(RandomBytes(kKeyIdBytes)),
      EncryptGcm(Unwrap(wrapper), TimestampOf(wrapper), EncodeKeyMetadata(key, file_length)), wrapper.id);
}

// The oldest key is never removed, and stays the same under a new master key.
std::string TableKeys::Secret() const {
  return table_.is_encrypted() ? HmacSha256(Unwrap(RequireKeyEncryptionKeys().front()), "tarn files 1") : "";
}

EncryptedKey TableKeys::Wrap(EncryptedKey entry, const std::string& key, const std::string& master_id,
                             const std::string& location) const {
  entry.encrypted_metadata = environment_.keys.Wrap(master_id, key);
  entry.encrypted_by_id = master_id;
  entry.properties[kProofProperty] = ProofOf(key, location);
  // A master key that may encrypt and not decrypt would otherwise lose the table.
  if (Unwrap(entry) != key) throw Error(ErrorKind::kForbidden, "the master key does not give back what it has wrapped");
  return entry;
}

EncryptedKey TableKeys::NewKeyEncryptionKey(const std::string& master_id, const std::string& location) const {
  return Wrap({.id = ToBase64(RandomBytes(kKeyIdBytes)),
               .properties = {{std::string(EncryptedKey::kTimestamp), std::to_string(environment_.clock.NowMs())}}},
              RandomBytes(kKeyEncryptionKeyBytes), master_id, location);
}

TableUpdates TableKeys::Renew() const {
  if (!table_.is_encrypted()) return {};
  const std::vector<EncryptedKey> keys = KeyEncryptionKeys(table_);
  if (!keys.empty() &&
      ParseNumber<int64_t>(TimestampOf(keys.back())).value_or(0) > environment_.clock.NowMs() - kKeyEncryptionKeyLifeMs)
    return {};
  return {AddEncryptionKey{NewKeyEncryptionKey(table_.master_key_id(), table_.location)}};
}

TableUpdates TableKeys::Follow(const TableUpdates& updates) const {
  std::string master_id;
  std::string location = table_.location;
  for (const TableUpdate& update : updates) {
    if (std::holds_alternative<AddEncryptionKey>(update)) return {};
    if (const auto* moved = std::get_if<SetLocation>(&update)) location = moved->location;
    if (const auto* set = std::get_if<SetProperties>(&update);
        set != nullptr && set->properties.contains(property::kMasterKey))
      master_id = set->properties.find(property::kMasterKey)->second;
  }
  // A clear table with rows is about to be refused.
  if (master_id.empty() || (!table_.is_encrypted() && !table_.snapshots.empty())) return {};
  const std::vector<EncryptedKey> keys = KeyEncryptionKeys(table_);
  if (keys.empty()) return {AddEncryptionKey{NewKeyEncryptionKey(master_id, location)}};
  TableUpdates following;
  if (master_id == table_.master_key_id()) return following;
  for (const EncryptedKey& key : keys) following.emplace_back(RemoveEncryptionKey{key.id});
  for (const EncryptedKey& key : keys)
    following.emplace_back(AddEncryptionKey{Wrap(key, Unwrap(key), master_id, location)});
  return following;
}

void TableKeys::CheckAddedKeys(const TableMetadata* base) const {
  const std::vector<EncryptedKey> earlier = base != nullptr ? KeyEncryptionKeys(*base) : std::vector<EncryptedKey>();
  for (const EncryptedKey& key : KeyEncryptionKeys(table_)) {
    const auto before = std::ranges::find(earlier, key.id, &EncryptedKey::id);
    if (before != earlier.end() && *before == key) continue;
    const std::string clear = Unwrap(key);
    const bool is_known = before != earlier.end()
                              ? Unwrap(*before) == clear && TimestampOf(*before) == TimestampOf(key)
                              : key.properties.contains(kProofProperty) &&
                                    key.properties.at(kProofProperty) == ProofOf(clear, table_.location);
    if (!is_known)
      throw Error(ErrorKind::kForbidden,
                  "the commit adds a key that was not made for this table; set '{}', and the catalog makes one",
                  property::kMasterKey);
  }
}

}  // namespace tarn
