#include "tarn/sql/functions/activity.h"

#include "tarn/access/audit.h"
#include "tarn/access/statements/statement_rows.h"
#include "tarn/base/text.h"
#include "tarn/maintenance/check/status.h"
#include "tarn/sql/catalog/lake_catalog.h"
#include "tarn/sql/catalog/lake_transaction.h"
#include "tarn/sql/catalog/read_point.h"
#include "tarn/sql/maintenance_context.h"
#include "tarn/sql/metadata_tables/value_rows.h"

namespace tarn {
namespace {

using ActivityTopic = AccessQuery::Topic;

/// A listing of the management API, as a table.
struct ListingTable final : duckdb::TableFunctionInfo {
  ListingTable(ActivityTopic its_topic, std::string_view its_columns, size_t its_page_rows)
      : topic(its_topic), columns(its_columns), page_rows(its_page_rows) {}

  ActivityTopic topic;
  std::string_view columns;  ///< As for ActivityColumns.
  size_t page_rows;
};

/// `text` has names with spaces between. A name that ends in `_at` is a time, and one after a `#` is a number.
duckdb::child_list_t<LogicalType> ActivityColumns(std::string_view text) {
  duckdb::child_list_t<LogicalType> columns;
  for (const std::string& name : Split(text, ' ')) {
    if (name.starts_with('#'))
      columns.emplace_back(name.substr(1), LogicalType::BIGINT);
    else
      columns.emplace_back(name, name.ends_with("_at") ? LogicalType::TIMESTAMP_TZ : LogicalType::VARCHAR);
  }
  return columns;
}

Value ActivityValue(const std::string& text, const LogicalType& type, ActivityTopic topic) {
  if (type == LogicalType::VARCHAR) return text.empty() && topic != ActivityTopic::kAudit ? Value() : Value(text);
  const auto number = ParseNumber<int64_t>(text);
  if (!number || type == LogicalType::BIGINT) return number ? Value::BIGINT(*number) : Value();
  // A client may have sent any number for a time.
  constexpr int64_t kLatestMs = 253'402'300'799'000;
  return FromEpochMs(std::clamp<int64_t>(*number, 0, kLatestMs));
}

duckdb::unique_ptr<duckdb::FunctionData> BindListing(ClientContext& context, duckdb::TableFunctionBindInput& input,
                                                     duckdb::vector<LogicalType>& types,
                                                     duckdb::vector<std::string>& names) {
  const auto& table = input.info->Cast<ListingTable>();
  AccessQuery query{table.topic};
  if (input.named_parameters.contains("since")) query.since_ms = ToEpochMs(context, input.named_parameters["since"]);
  auto rows = duckdb::make_uniq<ValueRows>();
  rows->columns = ActivityColumns(table.columns);
  rows->Describe(types, names);
  rows->start = [query, types, page_rows = table.page_rows](ClientContext& client) -> RowBatches {
    if (StatementLog* log = StatementLogOf(client); log != nullptr && query.topic != ActivityTopic::kAudit)
      log->Flush();
    // A short page is the last, since reading a log adds to it.
    return [next = query, types, page_rows, administration = std::shared_ptr(AdministrationOf(client))]() mutable {
      std::vector<ValueRow> batch;
      if (!administration) return batch;
      for (const std::vector<std::string>& row : administration->List(next).rows) {
        next.after = ParseNumber<int64_t>(row.at(0)).value_or(0);
        ValueRow& values = batch.emplace_back();
        for (size_t i = 0; i < types.size(); ++i) values.push_back(ActivityValue(row.at(i), types[i], next.topic));
      }
      if (batch.size() < page_rows) administration.reset();
      return batch;
    };
  };
  return rows;
}

ValueRow StatusRow(const TableStatus& status) {
  const auto text = [](const std::string& it) { return it.empty() ? Value() : Value(it); };
  const auto figure = [&](int64_t number) { return status.metadata_file.empty() ? Value() : Value::BIGINT(number); };
  return {Join(status.name.space, "."),
          status.name.name,
          figure(status.bytes),
          figure(status.history_bytes),
          figure(status.data_files),
          figure(status.snapshots),
          status.last_write_ms ? FromEpochMs(*status.last_write_ms) : Value(),
          text(status.last_author),
          figure(status.health),
          text(status.problem)};
}

duckdb::unique_ptr<duckdb::FunctionData> BindLakeStatus(ClientContext& /*context*/,
                                                        duckdb::TableFunctionBindInput& /*input*/,
                                                        duckdb::vector<LogicalType>& types,
                                                        duckdb::vector<std::string>& names) {
  auto rows = duckdb::make_uniq<ValueRows>();
  rows->columns = ActivityColumns(
      "schema name #bytes #history_bytes #data_files #snapshots last_write_at last_author #health problem");
  rows->Describe(types, names);
  rows->start = [](ClientContext& client) {
    return OneBatch({std::from_range, LakeStatus(MaintenanceContextOf(client)) | std::views::transform(StatusRow)});
  };
  return rows;
}

}  // namespace

std::unique_ptr<Administration> AdministrationOf(ClientContext& context) {
  const std::string name = kLakeName;
  const Transaction& lake = LakeTransaction::Of(context, duckdb::Catalog::GetCatalog(context, name)).changes();
  return Administer(lake.catalog(), lake.caches().environment);
}

StatementLog*& StatementLogOf(ClientContext& context) { return StateOf<StatementLog*>(context, "tarn_statement_log"); }

void RegisterActivityFunctions(duckdb::ExtensionLoader& loader) {
  const auto add = [&](const char* name, ActivityTopic topic, std::string_view columns, size_t page_rows) {
    duckdb::TableFunction function = ValueRowsFunction(name);
    function.bind = BindListing;
    function.function_info = duckdb::make_shared_ptr<ListingTable>(topic, columns, page_rows);
    if (topic == ActivityTopic::kAudit) function.named_parameters["since"] = LogicalType::ANY;
    loader.RegisterFunction(function);
  };
  constexpr std::string_view kStatement =
      "#number id principal client text started_at #duration_ms #rows #bytes #memory_bytes outcome error";
  add("audit_log", ActivityTopic::kAudit, "#id logged_at principal address action object outcome detail #times",
      kAuditPageRows);
  add("running_statements", ActivityTopic::kRunningStatements, kStatement.substr(0, kStatement.find(" outcome")),
      kStatementPageRows);
  add("statement_history", ActivityTopic::kStatements, kStatement, kStatementPageRows);
  add("ingest_status", ActivityTopic::kIngests,
      "name table state #lag lag_unit last_commit_at last_error last_error_at #rows principal client statement_id "
      "#rows_per_second #retained_log_bytes #stopped_tables dead_letters",
      SIZE_MAX);
  duckdb::TableFunction status = ValueRowsFunction("lake_status");
  status.bind = BindLakeStatus;
  loader.RegisterFunction(status);
}

}  // namespace tarn
