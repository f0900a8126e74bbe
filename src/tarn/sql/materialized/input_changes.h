#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tarn/sql/materialized/view_query.h"
#include "tarn/table/changelog.h"

namespace tarn::materialized {

/// Rows that were added and rows that were removed. A row may be among both.
struct RowChanges {
  Rows added;
  Rows removed;

  /// The same, less the rows that are among both.
  [[nodiscard]] RowChanges Net(ViewQuery& query) const;
};

/// What has happened to a query's inputs since its last refresh.
class InputChanges {
 public:
  /// Reads only metadata. Throws NeedsFullRefresh if an input's changes cannot be told, or are too many to be worth it.
  InputChanges(ViewQuery& query, const RefreshState& last);

  /// Whether the inputs are so small that any way of refreshing is quick.
  [[nodiscard]] bool are_small() const;

  /// The columns that `scan` reads of the rows that have changed. Empty if none has, in those columns.
  [[nodiscard]] std::optional<RowChanges> Read(Operator& scan);
  /// How many rows Read() has found.
  [[nodiscard]] int64_t rows_read() const { return rows_read_; }

  /// Makes `scan` read its table as the last refresh did.
  void Rewind(Operator& scan) const;

 private:
  struct Changed {
    std::shared_ptr<ScanSource> earlier;
    ChangedSnapshot net;
    std::map<std::vector<idx_t>, std::optional<RowChanges>> by_columns;
  };

  ViewQuery& query_;
  std::map<const Input*, Changed> changed_;
  int64_t total_rows_ = 0;
  int64_t rows_read_ = 0;
};

}  // namespace tarn::materialized
