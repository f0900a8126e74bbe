#pragma once

#include <string>
#include <vector>

#include "tarn/sql/materialized/view_query.h"

namespace tarn::materialized {

/// What an incremental refresh does to a storage table.
struct RowEdits {
  std::vector<Rows> added;
  Rows deleted;  ///< The file and position of each row; null if there are none.
  std::string description;
  int64_t input_rows = 0;  ///< How many changed rows of the inputs were read.
};

/// Works out the edits that bring `stored`, which reflects `last`, up to date. It writes nothing. Throws
/// NeedsFullRefresh if there is no way to, or a full refresh is cheaper.
[[nodiscard]] RowEdits FindRowEdits(ViewQuery& query, const TableMetadata& stored, const RefreshState& last);

}  // namespace tarn::materialized
