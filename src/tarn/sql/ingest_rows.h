#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "tarn/engine/duckdb.h"
#include "tarn/ingest/debezium.h"
#include "tarn/ingest/source.h"
#include "tarn/ingest/text_plan.h"
#include "tarn/sql/ingest.h"

// Turns a source's batch into a table's rows.

namespace tarn {

struct BadRecord {
  std::string place;
  std::string record;
  std::string cause;
};

/// Records as the StoredForm of a table's columns.
struct RowBlock {
  std::unique_ptr<DataChunk> rows;
  std::vector<uint8_t> deletes;
  std::vector<BadRecord> bad;
};

/// The table that rows are made for.
struct RowShape {
  std::vector<Field> columns;
  std::vector<bool> identifies;  ///< Whether a deletion needs each: it holds a part of the key, or orders the records.
  bool partial = false;
  std::optional<DebeziumOptions> debezium;
};

/// Whether a source's column says what a record does, or when, and is not stored.
[[nodiscard]] bool IsChangeColumn(std::string_view name);

/// What the records show of their columns. Those that cannot be read are passed over.
[[nodiscard]] ColumnSurvey SurveyRecords(const SourceBatch& batch, const RowShape& shape, size_t threads);

/// With no `survey`, a value that needs one to be read makes its record bad.
[[nodiscard]] std::vector<RowBlock> ReadRecords(ClientContext& context, const SourceBatch& batch, const RowShape& shape,
                                                const ColumnSurvey* survey, const TextOptions& options);

/// A batch's Parquet files or query, on a connection of its own.
class QueriedRows {
 public:
  QueriedRows(Lake& lake, const SourceBatch& batch);

  [[nodiscard]] const std::vector<Field>& columns() const { return columns_; }

  void Read(const RowShape& shape, const std::function<void(RowBlock&)>& visit);

 private:
  Session session_;
  std::string source_;
  std::string place_;
  std::vector<Field> columns_;
  std::vector<LogicalType> types_;
  bool has_change_type_ = false;
};

}  // namespace tarn
