#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "tarn/format/metadata/table_metadata.h"

namespace tarn {

// The updates and requirements of Iceberg's REST protocol, which are the only way that a table changes.

/// In the three updates that choose a schema, spec or order, this id means the one last added by the same change.
inline constexpr int32_t kLastAdded = -1;

struct AssignUuid {
  std::string uuid;
};
struct UpgradeFormatVersion {
  int version;
};
struct SetLocation {
  std::string location;
};
struct AddSchema {
  Schema schema;
  std::optional<FieldId> last_column_id;  ///< Set if it exceeds the schema's highest field id.
};
struct RemoveSchemas {
  std::vector<SchemaId> ids;
};
struct RemoveSpecs {
  std::vector<SpecId> ids;
};
struct SetCurrentSchema {
  SchemaId id{kLastAdded};
};
struct AddSpec {
  PartitionSpec spec;
};
struct SetDefaultSpec {
  SpecId id{kLastAdded};
};
struct AddSortOrder {
  SortOrder order;
};
struct SetDefaultSortOrder {
  SortOrderId id{kLastAdded};
};
/// In the REST protocol, the snapshot's key is added by an update of its own.
struct AddSnapshot {
  Snapshot snapshot;
};
/// Removes snapshots and their statistics. The change fails as stale if it leaves a ref pointing at one of them.
struct RemoveSnapshots {
  std::vector<SnapshotId> ids;
};
struct SetStatistics {
  bool of_partitions = false;
  StatisticsFile file;
};
struct RemoveStatistics {
  bool of_partitions = false;
  SnapshotId snapshot{};
};
struct SetRef {
  std::string name;
  SnapshotRef ref;
};
struct RemoveRef {
  std::string name;
};
struct SetProperties {
  Properties properties;
};
struct RemoveProperties {
  std::vector<std::string> keys;
};
struct AddEncryptionKey {
  EncryptedKey key;
};
struct RemoveEncryptionKey {
  std::string id;
};

using TableUpdate = std::variant<AssignUuid, UpgradeFormatVersion, SetLocation, AddSchema, SetCurrentSchema, AddSpec,
                                 SetDefaultSpec, AddSortOrder, SetDefaultSortOrder, AddSnapshot, SetRef, RemoveRef,
                                 SetProperties, RemoveProperties, RemoveSchemas, RemoveSpecs, RemoveSnapshots,
                                 SetStatistics, RemoveStatistics, AddEncryptionKey, RemoveEncryptionKey>;
using TableUpdates = std::vector<TableUpdate>;

struct TableIsNew {};
struct UuidIs {
  std::string uuid;
};
struct RefIsAt {
  std::string name;
  std::optional<SnapshotId> snapshot_id;  ///< Empty: the ref must not exist.
};
struct LastColumnIdIs {
  FieldId id;
};
struct CurrentSchemaIs {
  SchemaId id;
};
struct LastPartitionIdIs {
  FieldId id;
};
struct DefaultSpecIs {
  SpecId id;
};
struct DefaultSortOrderIs {
  SortOrderId id;
};

using TableRequirement = std::variant<TableIsNew, UuidIs, RefIsAt, LastColumnIdIs, CurrentSchemaIs, LastPartitionIdIs,
                                      DefaultSpecIs, DefaultSortOrderIs>;

/// One table's part of a commit: the catalog applies the updates only if all the requirements hold.
struct TableChange {
  std::vector<TableRequirement> requirements;
  TableUpdates updates;

  [[nodiscard]] bool creates_table() const;
};

// In the functions below, a null `base` is a table that does not exist yet.

/// Pairs `updates` with the requirements that make the commit fail if another has changed what they rely on in `base`.
[[nodiscard]] TableChange GuardUpdates(const TableMetadata* base, TableUpdates updates);

/// Throws Error (kStale) if a requirement fails.
void CheckRequirements(const TableMetadata* base, std::span<const TableRequirement> requirements);

/// The table after `updates`. `base_file` is where `base` is stored, for the metadata log; it may be empty.
/// Throws Error: kStale if a snapshot's sequence number is taken, another kind if an update is invalid.
[[nodiscard]] TableMetadata ApplyUpdates(const TableMetadata* base, const std::string& base_file,
                                         std::span<const TableUpdate> updates, int64_t now_ms);

/// The update that points a branch at `snapshot`, keeping its retention settings.
[[nodiscard]] SetRef MoveBranch(const TableMetadata& table, std::string_view branch, SnapshotId snapshot);

}  // namespace tarn
