#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tarn/engine/upsert.h"
#include "tarn/sql/ingest.h"
#include "tarn/sql/ingest_rows.h"
#include "tarn/table/table_definition.h"

namespace tarn {

/// The table that an ingest writes, as the session's transaction sees it. Its arguments must outlive it.
class IngestTable {
 public:
  IngestTable(Session& session, const IngestRequest& request);

  /// Null if it does not exist. It lasts as long as the transaction.
  [[nodiscard]] StagedTable* Find() const;

  [[nodiscard]] std::vector<std::string> ColumnNames() const;
  [[nodiscard]] std::vector<std::optional<int64_t>> Positions(const std::vector<Bookmark>& bookmarks) const;
  [[nodiscard]] static SourceProgress ProgressOf(const SourceBatch& batch);

  /// Gives a table that exists the key and ordering column that the request names. Throws if it has others.
  void Reconcile(std::vector<std::string>& notes) const;

  /// Creates it with `columns` or, if the request allows, adds those that it lacks.
  void Define(const std::vector<Field>& columns, std::vector<std::string>& notes) const;

  /// The columns that a survey has found. They have the table's types where it has them.
  [[nodiscard]] std::vector<Field> ColumnsIn(const ColumnSurvey& survey) const;

  [[nodiscard]] RowShape Shape() const;

 private:
  void Create(const std::vector<Field>& columns) const;

  Session& session_;
  const IngestRequest& request_;
  std::vector<std::string> name_;
  std::string order_column_;
  TableDefinition layout_;
};

}  // namespace tarn
