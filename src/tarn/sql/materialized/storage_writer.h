#pragma once

#include <atomic>
#include <functional>

#include "tarn/engine/write/table_mutation.h"
#include "tarn/sql/materialized/row_edits.h"

namespace tarn::materialized {

/// Writes the snapshot of one refresh to a storage table.
class StorageWriter {
 public:
  StorageWriter(ClientContext& context, StagedTable& staged);

  // Call one of these two.
  void Apply(const RowEdits& edits);
  /// Uses up the query's plan.
  void ReplaceAll(ViewQuery& query);

  [[nodiscard]] int64_t added_rows() const { return added_rows_; }
  [[nodiscard]] int64_t deleted_rows() const { return deleted_rows_; }

  /// Finishes the files, and stages a snapshot with the entries that `summary` then gives. Its commit conflicts with
  /// any other that changes the table's rows.
  void Stage(const std::function<Properties()>& summary);

 private:
  void Add(size_t thread, DataChunk& rows);

  ClientContext& context_;
  StagedTable& staged_;
  std::shared_ptr<ScanSource> source_;
  TableMutation mutation_;
  duckdb::vector<LogicalType> written_types_;
  bool replaces_all_ = false;
  std::atomic<int64_t> added_rows_ = 0;
  int64_t deleted_rows_ = 0;
};

}  // namespace tarn::materialized
