#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tarn/table/commit/transaction.h"

namespace tarn {

/// How far a materialized view is behind its inputs.
struct Freshness {
  TableName name;
  std::string target_lag;  ///< As the user wrote it.
  std::optional<int64_t> target_lag_ms;
  std::optional<int64_t> refreshed_ms;    ///< When its last refresh started.
  std::optional<int64_t> stale_since_ms;  ///< The time of the oldest change that it lacks.
  /// An input has moved on, if only by a compaction. A refresh then keeps it from needing a snapshot that will expire.
  bool is_behind = false;
  std::vector<TableName> inputs;  ///< The tables and views that its query names.
  std::string error;              ///< Why its last refresh failed, if it did.
};

/// An input that the caller may not see is taken to be unchanged.
[[nodiscard]] Freshness FreshnessOf(Transaction& reader, const TableName& name);

/// The same for each materialized view whose definition the caller can see.
[[nodiscard]] std::vector<Freshness> FreshnessOfAll(Catalog& catalog, TableCaches& caches);

/// Returns why the view's last refresh failed; empty if it did not, or if that was before `since_ms`.
[[nodiscard]] std::string RefreshError(Catalog& catalog, const TableName& name, const std::string& uuid,
                                       int64_t since_ms = 0);

/// Records in the view's maintenance log, if it can, that a refresh has failed with `error`, or with none has worked.
void LogRefresh(Catalog& catalog, const Table& table, const TableName& name, int64_t started_ms,
                const std::string& error);

}  // namespace tarn
