#pragma once

#include <chrono>
#include <functional>
#include <string>
#include <vector>

#include "tarn/catalog/sql_catalog.h"
#include "tarn/maintenance/site.h"

namespace tarn {

/// A table that this process has undertaken to look at.
struct ClaimedTable {
  std::string id;
  TableName name;
  int64_t until_ms = 0;  ///< If it dies first, the table falls due again then.
};

/// Takes some of the tables that have been due for `delay`. Every commit makes its table due, whoever made it. No two
/// replicas get the same one.
[[nodiscard]] std::vector<ClaimedTable> ClaimDueTables(SqlCatalog& catalog, Clock& clock,
                                                       std::chrono::milliseconds delay);

/// Gives each table a turn of upkeep, the best bargain first, and sets when it is next due. `catalog` is the
/// workshop's. Between tables it asks whether it `is_stopping`.
void ServeTables(SqlCatalog& catalog, const Workshop& workshop, const std::vector<ClaimedTable>& tables,
                 const std::function<bool()>& is_stopping);

}  // namespace tarn
