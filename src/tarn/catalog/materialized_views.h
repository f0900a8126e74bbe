#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tarn/catalog/catalog.h"

// A materialized view is stored as Iceberg's draft specification has it: a view that holds the query, and a storage
// table that holds the rows. The table has the name that the user gave, so that every engine, grant and mask treats it
// as any other. The view has that name followed by `$definition`.

namespace tarn {

/// The property that marks a storage table. Its value is the version of this arrangement.
inline constexpr const char* kMaterializedKey = "tarn.materialized-view";
inline constexpr const char* kTargetLagKey = "target_lag";
inline constexpr std::string_view kDefinitionSuffix = "$definition";

/// The summary entry with a snapshot's RefreshState.
inline constexpr const char* kRefreshStateKey = "refresh-state";
/// The summary entry of a snapshot that erases or repairs rows, which says which. A storage table takes these too.
inline constexpr const char* kCauseKey = "tarn.cause";

// The summary entries that say how a refresh went.
inline constexpr const char* kRefreshMethodKey = "tarn.refresh.method";
inline constexpr const char* kRefreshReasonKey = "tarn.refresh.reason";
inline constexpr const char* kRefreshInputRowsKey = "tarn.refresh.input-rows";
inline constexpr const char* kRefreshDeletedRowsKey = "tarn.refresh.deleted-rows";
inline constexpr const char* kRefreshAddedRowsKey = "tarn.refresh.added-rows";
inline constexpr const char* kRefreshDurationKey = "tarn.refresh.duration-ms";

[[nodiscard]] inline bool IsMaterialized(const TableMetadata& table) {
  return table.properties.contains(kMaterializedKey);
}

[[nodiscard]] inline TableName DefinitionOf(const TableName& table) {
  return {table.space, table.name + std::string(kDefinitionSuffix)};
}

/// The storage table's name, if `view` is named as a definition.
[[nodiscard]] std::optional<TableName> StorageTableOf(const TableName& view);

/// Empty if the view is refreshed only when asked. Throws Error (kInvalidInput) if its lag is not a length of time.
[[nodiscard]] std::optional<int64_t> TargetLagMs(const TableMetadata& table);

/// The version of one table or view that a materialized view reflects.
struct SourceState {
  Relation kind = Relation::kTable;
  TableName name;
  std::string uuid;
  std::optional<SnapshotId> snapshot;  ///< Empty for a view, or a table with no snapshot.
  int32_t version = 0;                 ///< A view's version id, or a table's schema id.
  bool is_indirect = false;            ///< The query reads it only through another materialized view.
  bool is_off_main = false;            ///< The query names a branch of it, or a past snapshot.

  bool operator==(const SourceState&) const = default;
};

/// What a snapshot of a storage table was computed from.
struct RefreshState {
  int32_t view_version_id = 0;
  int64_t started_ms = 0;
  std::vector<SourceState> sources;
  std::string meaning;       ///< A digest of all but the inputs' rows that decides the result.
  bool is_volatile = false;  ///< The result may change while the inputs do not.

  /// Empty if anything but a refresh last changed the rows of `snapshot`.
  [[nodiscard]] static std::optional<RefreshState> At(const TableMetadata& table, std::optional<SnapshotId> snapshot);
  [[nodiscard]] static RefreshState Parse(std::string_view json);
  [[nodiscard]] std::string ToJson() const;

  /// The state of the table with this uuid on its main branch; null if there is none.
  [[nodiscard]] const SourceState* Find(const std::string& uuid) const;
};

/// Returns the snapshot that `updates` add as a refresh; null if there is none.
[[nodiscard]] const Snapshot* RefreshIn(const TableUpdates& updates);

/// Throws Error (kInvalidInput) if `updates`, which make `next`, change a storage table as only a refresh may. `base`
/// is null for a new table.
void CheckOnlyRefreshWrites(const TableMetadata* base, const TableMetadata& next, const TableUpdates& updates);

/// Throws that error.
[[noreturn]] void RefuseWriteToMaterialized();

}  // namespace tarn
