#pragma once

#include <memory>
#include <string>
#include <vector>

#include "tarn/engine/duckdb/context.h"
#include "tarn/table/commit/transaction.h"

namespace tarn::materialized {

enum class Request : uint8_t {
  kRefresh,
  kFullRefresh,
  kFirstRefresh,  ///< Of a view that the same transaction has created or replaced.
  kExplain,       ///< Works out what a refresh would do. The transaction must then not commit.
};

/// What a refresh did to one view.
struct Refreshed {
  TableName name;
  std::string method;  ///< `incremental`, `full` or `none`.
  std::string reason;
  int64_t input_rows = 0;  ///< See RowEdits.
  int64_t deleted_rows = 0;
  int64_t added_rows = 0;
};

/// Stages a refresh of the view `name` in `changes`. Before it come those of the materialized views that it reads,
/// where the caller may refresh them. Returns what was done to each, with `name` last.
std::vector<Refreshed> Refresh(ClientContext& context, const std::shared_ptr<Transaction>& changes,
                               const TableName& name, Request request);

}  // namespace tarn::materialized
