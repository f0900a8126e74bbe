#include "tarn/format/metadata/encryption_rules.h"

#include <algorithm>
#include <map>
#include <ranges>

#include "tarn/base/error.h"
#include "tarn/format/properties.h"

namespace tarn {

void GiveKeysToSnapshots(TableMetadata& table) {
  if (table.encryption_keys.empty()) return;
  std::map<std::string, const EncryptedKey*> by_id;
  for (const EncryptedKey& key : table.encryption_keys) {
    if (!key.is_key_encryption_key()) by_id[key.id] = &key;
  }
  std::set<std::string> given;
  for (Snapshot& snapshot : table.snapshots) {
    if (!snapshot.key || !snapshot.key->encrypted_metadata.empty() || !by_id.contains(snapshot.key->id)) continue;
    snapshot.key = std::make_shared<const EncryptedKey>(*by_id.at(snapshot.key->id));
    given.insert(snapshot.key->id);
  }
  std::erase_if(table.encryption_keys, [&](const EncryptedKey& key) { return given.contains(key.id); });
}

std::vector<EncryptedKey> KeyEncryptionKeys(const TableMetadata& table) {
  return {std::from_range, table.encryption_keys | std::views::filter(&EncryptedKey::is_key_encryption_key)};
}

void RefuseClearFile(std::string_view what) {
  throw Error(ErrorKind::kInvalidInput,
              "the table is encrypted, and {} is not; write its rows with Tarn's SQL or tarn load", what);
}

void CheckEncryption(const TableMetadata* base, const TableMetadata& table, const std::set<SnapshotId>& added) {
  using property::kMasterKey;
  const bool was_encrypted = base != nullptr && base->is_encrypted();
  if (!table.is_encrypted()) {
    if (!was_encrypted) return;
    throw Error(ErrorKind::kInvalidInput, "'{}' cannot be unset; copy the rows to a new table instead", kMasterKey);
  }
  if (base != nullptr && !was_encrypted && !base->snapshots.empty())
    throw Error(
        ErrorKind::kInvalidInput,
        "its files are already stored in the clear; create a new table with '{}', copy the rows to it, and drop "
        "this one with PURGE",
        kMasterKey);
  if (table.format_version < 3)
    throw Error(ErrorKind::kInvalidInput, "an encrypted table must be of format version 3; set 'format-version' to 3");
  if (const auto publish = table.properties.find(property::kPublish.key);
      publish != table.properties.end() && publish->second != "none")
    throw Error(ErrorKind::kUnsupported, "an encrypted table cannot be published; unset '{}'", publish->first);

  const std::vector<EncryptedKey> keys = KeyEncryptionKeys(table);
  const std::vector<EncryptedKey> earlier = was_encrypted ? KeyEncryptionKeys(*base) : std::vector<EncryptedKey>();
  // Only a commit that has missed another, which added a key or changed the master key, is likely to fail these.
  if (!std::ranges::equal(keys | std::views::take(earlier.size()), earlier, {}, &EncryptedKey::id, &EncryptedKey::id))
    throw Error(ErrorKind::kStale, "the change would lose one of the table's key encryption keys");
  if (std::ranges::any_of(keys, [&](const EncryptedKey& key) { return key.encrypted_by_id != table.master_key_id(); }))
    throw Error(ErrorKind::kStale, "one of the table's keys is not wrapped by its '{}'", kMasterKey);
  for (const SnapshotId id : added) {
    const auto snapshot = std::ranges::find(std::views::reverse(table.snapshots), id, &Snapshot::id);
    if (snapshot != table.snapshots.rend() &&
        (!snapshot->key || !std::ranges::contains(keys, snapshot->key->encrypted_by_id, &EncryptedKey::id)))
      RefuseClearFile(Format("snapshot {}", id));
  }
}

}  // namespace tarn
