#pragma once

#include <duckdb/common/types/column/column_data_collection.hpp>
#include <memory>
#include <string>
#include <vector>

#include "tarn/engine/duckdb/duckdb.h"

namespace tarn::materialized {

using Operator = duckdb::LogicalOperator;
using Plan = duckdb::unique_ptr<Operator>;

/// The result of one step of a refresh, which later steps read. It spills to disk past the memory limit.
class KeptRows {
 public:
  KeptRows(ClientContext& context, const duckdb::vector<LogicalType>& types)
      : rows_(duckdb::BufferManager::GetBufferManager(context), types), has_null_(types.size()) {}

  void Append(DataChunk& chunk);

  [[nodiscard]] const duckdb::ColumnDataCollection& rows() const { return rows_; }
  [[nodiscard]] idx_t size() const { return rows_.Count(); }
  [[nodiscard]] const duckdb::vector<LogicalType>& types() const { return rows_.Types(); }

  /// Whether `=` would miss any of a column's values. Only a join on `=` lets a scan skip files.
  [[nodiscard]] bool needs_null_safe_match(size_t column) const {
    return has_null_[column] || types()[column].IsNested();
  }

 private:
  duckdb::ColumnDataCollection rows_;
  std::vector<bool> has_null_;
};

using Rows = std::shared_ptr<KeptRows>;

/// A scan of all of the columns, for a plan.
[[nodiscard]] Plan ScanOf(const Rows& rows, idx_t table_index);

/// The same for SQL on this connection, in which the columns are named `c0`, `c1` and so on.
[[nodiscard]] std::string ScanSql(ClientContext& context, const Rows& rows);

[[nodiscard]] duckdb::TableFunction KeptRowsFunction();

}  // namespace tarn::materialized
