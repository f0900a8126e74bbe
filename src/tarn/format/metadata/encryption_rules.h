#pragma once

#include <set>

#include "tarn/format/metadata/table_metadata.h"

namespace tarn {

/// Moves each key that a snapshot names from the table's `encryption_keys` to that snapshot.
void GiveKeysToSnapshots(TableMetadata& table);

/// The table's key encryption keys, oldest first.
[[nodiscard]] std::vector<EncryptedKey> KeyEncryptionKeys(const TableMetadata& table);

/// Throws unless the change from `base`, which is null for a new table, leaves nothing of an encrypted table in the
/// clear or without its key. `added` are the snapshots that the change adds.
void CheckEncryption(const TableMetadata* base, const TableMetadata& table, const std::set<SnapshotId>& added);

/// Throws the Error (kInvalidInput) for an attempt to add `what`, which is not encrypted, to an encrypted table.
[[noreturn]] void RefuseClearFile(std::string_view what);

}  // namespace tarn
