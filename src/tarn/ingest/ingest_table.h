#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tarn/engine/upsert/upsert.h"
#include "tarn/ingest/batch_rows.h"
#include "tarn/ingest/ingest.h"
#include "tarn/table/operations/table_definition.h"

namespace tarn {

/// An ingest's destination table, as the session's transaction sees it. The constructor's arguments must outlive it.
class IngestTable {
 public:
  IngestTable(Session& session, const IngestRequest& request);

  /// The table, or null if it does not exist yet. The pointer is valid until the transaction ends.
  [[nodiscard]] StagedTable* Find() const;

  /// Sees that the table `other`, which is to hold this one's records, is encrypted if this one is or will be.
  void Protect(const std::vector<std::string>& other) const;

  [[nodiscard]] std::vector<std::string> ColumnNames() const;
  [[nodiscard]] std::vector<std::optional<int64_t>> Offsets(const std::vector<OffsetKey>& offset_keys) const;
  [[nodiscard]] static SourceProgress ProgressOf(const SourceBatch& batch);

  /// Takes the primary key from the batch's Debezium message keys, if no key is known otherwise.
  void LearnKey(const SourceBatch& batch);

  /// Gives an existing table the key and ordering column that the request names. Throws if it has different ones.
  void Reconcile(std::vector<std::string>& notes) const;

  /// Creates the table with `columns`. If it exists and may evolve, adds the missing columns and widens the others.
  void Define(const std::vector<Field>& columns, std::vector<std::string>& notes) const;

  /// Converts a batch's records to rows of the table, first creating or evolving the table to suit them.
  [[nodiscard]] std::vector<RowBlock> ReadBlocks(const SourceBatch& batch, std::vector<std::string>& notes) const;

  [[nodiscard]] RowShape Shape() const;

 private:
  [[nodiscard]] bool evolves() const { return request_.load.evolve || request_.debezium; }
  [[nodiscard]] int FormatVersion() const;

  /// The columns that a survey found. A column that no source schema declares keeps the table's type, if it has one.
  [[nodiscard]] std::vector<Field> ColumnsIn(const ColumnSurvey& survey) const;

  /// Throws if the table has no key and the request needs one.
  void RequireKey() const;

  void Create(const std::vector<Field>& columns) const;

  Session& session_;
  const IngestRequest& request_;
  std::vector<std::string> name_;
  std::vector<std::string> key_;  ///< From the request, or else from the message keys.
  std::string order_column_;
  TableDefinition layout_;
  mutable FileRecordReader file_records_;
};

}  // namespace tarn
