#pragma once

#include <memory>
#include <vector>

#include "tarn/engine/scan/row_policy.h"
#include "tarn/table/changelog.h"

namespace tarn {

/// The plan of a changelog scan: the files that some snapshots changed, from which row changes are read.
struct ChangedRows {
  Table table;
  std::vector<Field> fields;
  std::vector<ChangedSnapshot> snapshots;
  std::shared_ptr<const RowPolicy> row_policy;
  std::vector<FieldId> identity;  ///< The fields that tell an update from a delete and an insert; perhaps none.
  /// Whether a row that a snapshot both removed and added is left out. Finding those takes a second read of the rows.
  bool pairs_rows = true;
};

/// The plans of the current query, of which `tarn_changed_rows(N)` reads number N. That function returns the plan's
/// fields, and then `_change_type`, `_change_ordinal` and `_commit_snapshot_id`.
struct PendingChanges final : duckdb::ClientContextState {
  [[nodiscard]] static PendingChanges& Of(ClientContext& context) {
    return *context.registered_state->GetOrCreate<PendingChanges>("tarn_changes");
  }

  using ClientContextState::QueryEnd;
  void QueryEnd() override { plans.clear(); }

  std::vector<std::shared_ptr<const ChangedRows>> plans;
};

[[nodiscard]] duckdb::TableFunction ChangedRowsFunction();

}  // namespace tarn
