#pragma once

#include "tarn/engine/duckdb.h"
#include "tarn/table/staged_table.h"

namespace tarn {

/// Stages a `replace` snapshot that merges the small data files of main wherever a partition has several of about one
/// size, so that a row is rewritten only a few times. Returns whether there were any.
bool MergeSmallFiles(ClientContext& context, StagedTable& staged);

}  // namespace tarn
