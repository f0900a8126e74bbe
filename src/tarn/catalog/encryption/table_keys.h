#pragma once

#include <memory>
#include <string>

#include "tarn/base/crypto/aes.h"
#include "tarn/format/metadata/table_update.h"
#include "tarn/storage/environment.h"

// The keys of an encrypted table, as Iceberg Java's StandardEncryptionManager makes them. Each data file, delete file
// and manifest has a random key, which is in the file that lists it. A manifest list's key is in the metadata file,
// wrapped by a key encryption key. That is in the metadata file too, wrapped by the master key.

namespace tarn {

/// Unwraps and makes the keys of one version of a table. If the table is not encrypted, every key is empty and nothing
/// is asked of the KeyService. The arguments must outlive it.
class TableKeys {
 public:
  TableKeys(const TableMetadata& table, const Environment& environment) : table_(table), environment_(environment) {}

  [[nodiscard]] FileKey NewFileKey() const;

  [[nodiscard]] FileKey ListKey(const Snapshot& snapshot) const;
  /// Returns the value for Snapshot::key.
  [[nodiscard]] std::shared_ptr<const EncryptedKey> WrapListKey(const FileKey& key, int64_t file_length) const;

  /// What the keys of Tarn's own files are derived from, since no manifest lists those. See FileKey::Derive.
  [[nodiscard]] std::string Secret() const;

  /// Returns the updates that give the table a key encryption key, if it has none or its newest is two years old.
  [[nodiscard]] TableUpdates Renew() const;

  /// Returns the updates that must follow `updates` if those set the master key: they make the first key encryption
  /// key, or wrap the existing ones under the new master key. A new table is an empty TableMetadata.
  [[nodiscard]] TableUpdates Follow(const TableUpdates& updates) const;

  /// Throws Error (kForbidden) unless whoever changed the keys of `base` knew each key that they added.
  ///
  /// A server unwraps a table's keys for those who may read it. Without this check, anyone who could create a table
  /// could have it unwrap a key from a stolen metadata file.
  void CheckAddedKeys(const TableMetadata* base) const;

  /// The key itself, of one of KeyEncryptionKeys().
  [[nodiscard]] std::string Unwrap(const EncryptedKey& key) const;

 private:
  [[nodiscard]] EncryptedKey Wrap(EncryptedKey entry, const std::string& key, const std::string& master_id,
                                  const std::string& location) const;
  [[nodiscard]] EncryptedKey NewKeyEncryptionKey(const std::string& master_id, const std::string& location) const;
  [[nodiscard]] std::vector<EncryptedKey> RequireKeyEncryptionKeys() const;

  const TableMetadata& table_;
  const Environment& environment_;
};

}  // namespace tarn
