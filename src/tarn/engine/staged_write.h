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
  bool is_repeated = false;  ///< The caller runs it again after a conflict.
};

/// Stages `changes`, whose `written` is set, as one snapshot. The commit conflicts if the table's key or constraints
/// change meanwhile, or if another commit adds one of its keys. Unless it is repeated, it follows its rows through any
/// compaction. If it throws, the transaction must not commit.
void StageWrite(ClientContext& context, StagedTable& staged, FileChanges changes, WriteTerms terms);

}  // namespace tarn
