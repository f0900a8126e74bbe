#pragma once

#include <functional>
#include <memory>

#include "tarn/table/commit/staged_table.h"

namespace tarn {

/// An operation that writes no files: `edit` makes its updates from the table that it is applied to.
/// It conflicts with any other commit that changed what those updates change.
[[nodiscard]] std::unique_ptr<Operation> EditMetadata(std::function<TableUpdates(const TableMetadata&)> edit);

/// The same, for an `edit` that must see the snapshots in the table's history too.
[[nodiscard]] std::unique_ptr<Operation> EditWithHistory(std::function<TableUpdates(const TableMetadata&)> edit);

/// The same, for an `edit` that reads the table's files.
[[nodiscard]] std::unique_ptr<Operation> EditTable(std::function<TableUpdates(const Table&)> edit);

/// Call it before values of `source` are written to `derived`. If only `source` is encrypted, it gives `derived` the
/// same master key, or throws Error (kInvalidInput) if that already has rows.
void EncryptLike(const Table& source, StagedTable& derived);

}  // namespace tarn
