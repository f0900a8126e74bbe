#pragma once

#include <deque>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "tarn/ingest/encoded_values.h"
#include "tarn/ingest/record_format.h"

namespace tarn {

/// The column that says what a record does, as `table_changes` gives it. A record with none is an upsert.
inline constexpr std::string_view kChangeTypeColumn = "_change_type";

struct DebeziumOptions {
  /// A column that the row may lack: `ts_ms` is then the envelope's, and `source_NAME` the field NAME of its source.
  std::string order_column;
  bool partial = false;

  // For envelopes with no schema.
  int64_t ticks_per_second = 0;  ///< Of times and timestamps; 0 if the user has not said.
  std::optional<bool> text_decimals;
};

/// Takes the rows out of Debezium's envelopes, with or without their schemas. For one thread. Its arguments must
/// outlive it.
class DebeziumReader {
 public:
  /// Without a schema, the types of `columns` say how values are encoded.
  DebeziumReader(const DebeziumOptions& options, const std::vector<Field>& columns)
      : options_(options), columns_(columns) {}

  /// Null for an event that changes no row. It lasts until the next call. Throws Error (kInvalidInput) if it is no
  /// envelope.
  [[nodiscard]] const Cell* RowOf(const Cell& message);

 private:
  void Learn(const Cell& schema);
  void Decode(Cell& value, const Encoding& encoding);
  void DecodeByColumn(Cell& value, size_t place);
  void AddOrder(const Cell& envelope);
  void SetText(Cell& value, std::string text);

  const DebeziumOptions& options_;
  const std::vector<Field>& columns_;
  std::string schema_text_;
  std::map<std::string, Encoding, std::less<>> encodings_;
  Cell row_{.kind = Cell::Kind::kObject};
  std::deque<std::string> texts_;
};

}  // namespace tarn
