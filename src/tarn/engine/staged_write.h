#pragma once

#include <optional>
#include <string>

#include "tarn/engine/context.h"
#include "tarn/index/table_state.h"
#include "tarn/table/staged_table.h"
#include "tarn/table/write_snapshot.h"

namespace tarn {

/// What a write asks of a table beyond its files.
struct WriteTerms {
  bool checks_keys = false;   ///< Its new rows may repeat a key, which is then an error.
  bool stands_alone = false;  ///< It conflicts with any other change to its branch's rows.
  std::optional<TableState> state;
  bool is_repeated = false;  ///< See Upsert.
};

/// Stages `changes` as one snapshot. The commit conflicts if the table's key or constraints change meanwhile, or if
/// another commit adds one of its keys. Inside BEGIN, it follows the rows that it deletes through any compaction. If it
/// throws, the transaction must not commit.
void StageWrite(ClientContext& context, StagedTable& staged, FileChanges changes, WriteTerms terms);

/// Throws Error (kInvalidInput) if a row that `after` has gained since `before` has the key of another.
void CheckNewKeys(ClientContext& context, const Table& table, std::optional<SnapshotId> before,
                  std::optional<SnapshotId> after);

}  // namespace tarn
