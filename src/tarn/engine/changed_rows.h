#pragma once

#include <memory>
#include <vector>

#include "tarn/engine/row_screen.h"
#include "tarn/table/changelog.h"

namespace tarn {

/// The rows that some snapshots added and removed, as their files show them: a rewrite removes and adds the rows that
/// it copies.
struct ChangedRows {
  Table table;
  std::vector<Field> fields;
  std::vector<ChangedSnapshot> snapshots;
  std::shared_ptr<const RowScreen> screen;
};

/// The plans that `tarn_changed_rows(N, mixed)` reads in one query. It gives the fields, and then `_sign`,
/// `_change_ordinal` and `_commit_snapshot_id`: for the snapshots that may both add and remove rows if `mixed`, and
/// else for the others.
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
