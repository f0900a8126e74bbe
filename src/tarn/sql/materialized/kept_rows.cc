#include "tarn/sql/materialized/kept_rows.h"

#include "tarn/base/format.h"
#include "tarn/sql/metadata_tables/value_rows.h"
#include "tarn/sql/statement_options.h"

namespace tarn::materialized {
namespace {

struct KeptBinding final : duckdb::TableFunctionData {
  explicit KeptBinding(Rows kept) : rows(std::move(kept)) {}

  [[nodiscard]] duckdb::unique_ptr<duckdb::FunctionData> Copy() const override {
    return duckdb::make_uniq<KeptBinding>(*this);
  }
  [[nodiscard]] bool SupportStatementCache() const override { return false; }

  Rows rows;
};

struct KeptScan final : duckdb::GlobalTableFunctionState {
  duckdb::ColumnDataScanState place;
};

std::vector<std::weak_ptr<KeptRows>>& NumberedRows(ClientContext& context) {
  return StateOf<std::vector<std::weak_ptr<KeptRows>>>(context, "tarn_kept_rows");
}

duckdb::vector<std::string> ColumnNames(const KeptRows& rows) {
  duckdb::vector<std::string> names;
  while (names.size() < rows.types().size()) names.push_back(Format("c{}", names.size()));
  return names;
}

}  // namespace

void KeptRows::Append(DataChunk& chunk) {
  for (size_t i = 0; i < has_null_.size(); ++i)
    has_null_[i] = has_null_[i] || duckdb::VectorOperations::HasNull(chunk.data[i], chunk.size());
  rows_.Append(chunk);
}

Plan ScanOf(const Rows& rows, idx_t table_index) {
  auto scan = duckdb::make_uniq<duckdb::LogicalGet>(
      table_index, KeptRowsFunction(), duckdb::make_uniq<KeptBinding>(rows), rows->types(), ColumnNames(*rows));
  for (size_t i = 0; i < rows->types().size(); ++i) scan->AddColumnId(i);
  return scan;
}

std::string ScanSql(ClientContext& context, const Rows& rows) {
  NumberedRows(context).emplace_back(rows);
  return Format("system.main.tarn_kept_rows({})", NumberedRows(context).size() - 1);
}

duckdb::TableFunction KeptRowsFunction() {
  duckdb::TableFunction function("tarn_kept_rows", {LogicalType::BIGINT},
                                 [](ClientContext&, duckdb::TableFunctionInput& input, DataChunk& output) {
                                   input.bind_data->Cast<KeptBinding>().rows->rows().Scan(
                                       input.global_state->Cast<KeptScan>().place, output);
                                 });
  function.bind = [](ClientContext& context, duckdb::TableFunctionBindInput& input, duckdb::vector<LogicalType>& types,
                     duckdb::vector<std::string>& names) -> duckdb::unique_ptr<duckdb::FunctionData> {
    const auto number = input.inputs[0].GetValue<size_t>();
    const Rows rows = number < NumberedRows(context).size() ? NumberedRows(context)[number].lock() : nullptr;
    if (!rows) throw duckdb::BinderException("tarn_kept_rows serves REFRESH, and cannot be called");
    types = rows->types();
    names = ColumnNames(*rows);
    return duckdb::make_uniq<KeptBinding>(rows);
  };
  function.init_global =
      [](ClientContext&,
         duckdb::TableFunctionInitInput& input) -> duckdb::unique_ptr<duckdb::GlobalTableFunctionState> {
    auto scan = duckdb::make_uniq<KeptScan>();
    input.bind_data->Cast<KeptBinding>().rows->rows().InitializeScan(
        scan->place, duckdb::ColumnDataScanProperties::DISALLOW_ZERO_COPY);
    return scan;
  };
  function.cardinality = [](ClientContext&, const duckdb::FunctionData* data) {
    return duckdb::make_uniq<duckdb::NodeStatistics>(data->Cast<KeptBinding>().rows->size());
  };
  const duckdb::TableFunction unserialisable = ValueRowsFunction("");
  function.serialize = unserialisable.serialize;
  function.deserialize = unserialisable.deserialize;
  return function;
}

}  // namespace tarn::materialized
