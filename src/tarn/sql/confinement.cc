#include "tarn/sql/confinement.h"

#include <duckdb/catalog/catalog_entry/view_catalog_entry.hpp>
#include <duckdb/parser/parsed_data/drop_info.hpp>
#include <duckdb/parser/statement/list.hpp>
#include <duckdb/parser/statement/multi_statement.hpp>
#include <duckdb/planner/planner_extension.hpp>

#include "tarn/base/error.h"
#include "tarn/base/text.h"
#include "tarn/engine/duckdb/builtin_functions.h"

namespace tarn {
namespace {

using duckdb::CatalogType;
using duckdb::StatementType;

constexpr const char* kSetting = "tarn_confined";

// clang-format off
constexpr auto kTableFunctions = std::to_array<std::string_view>({
    // Rows of tables, and rows made up.
    "tarn_scan", "tarn_metadata", "tarn_changed_rows", "tarn_given_rows", "seq_scan", "table_changes", "duplicate_keys",
    "audit_log", "running_statements", "statement_history", "lake_status", "ingest_status", "tarn_definer_scan",
    "query", "query_table", "range", "generate_series", "unnest", "repeat", "repeat_row", "json_each",
    "json_tree", "tarn_shown", "tarn_kept_rows", "tarn_text_rows", "tarn_parquet_rows", "materialized_views",
    // Descriptions of what the caller can see.
    "duckdb_columns", "duckdb_constraints", "duckdb_databases", "duckdb_dependencies", "duckdb_functions",
    "duckdb_indexes", "duckdb_keywords", "duckdb_schemas", "duckdb_sequences", "duckdb_tables", "duckdb_types",
    "duckdb_variables", "duckdb_views", "icu_calendar_names", "pg_timezone_names", "pragma_show", "pragma_table_info",
    // Procedures that take no path.
    "rollback_to_snapshot", "rollback_to_timestamp", "set_current_snapshot", "cherrypick_snapshot", "publish_changes",
    "fast_forward", "undrop_table", "rewrite_data_files", "rewrite_position_delete_files", "rewrite_manifests",
    "expire_snapshots", "compute_table_stats"});
// clang-format on

constexpr auto kRefusedScalars =
    std::to_array<std::string_view>({"current_setting", "getenv", "json_serialize_plan", "write_log"});

[[noreturn]] void Refuse(std::string_view what) {
  throw Error(ErrorKind::kForbidden, "{} is not allowed here, where SQL reaches tables and nothing else; use tarn sql",
              what);
}

void CheckPlan(const duckdb::LogicalOperator& plan) {
  if (plan.type == duckdb::LogicalOperatorType::LOGICAL_GET) {
    const std::string& name = plan.Cast<duckdb::LogicalGet>().function.name;
    if (!std::ranges::contains(kTableFunctions, name)) Refuse("the function " + name);
  }
  for (const auto& child : plan.children) CheckPlan(*child);
}

/// Binding may already read a file, and some functions leave no trace in the plan.
void DisarmFunctions(ClientContext& context) {
  ReplaceTableFunctions(
      context, [](const std::string& name) { return !std::ranges::contains(kTableFunctions, name); },
      [](auto&, duckdb::TableFunctionBindInput& input, auto&, auto&) -> duckdb::unique_ptr<duckdb::FunctionData> {
        Refuse("the function " + input.table_function.name);
      });
  ReplaceScalarFunctions(
      context, [](const std::string& name) { return std::ranges::contains(kRefusedScalars, name); },
      [](auto&, duckdb::ScalarFunction& bound, auto&) -> duckdb::unique_ptr<duckdb::FunctionData> {
        Refuse("the function " + bound.name);
      });
}

/// Listing columns binds each view that is not yet bound, and these views of DuckDB's call functions that are refused.
void BindBuiltInViews(ClientContext& context) {
  for (const auto& [schema, view] :
       {std::pair("main", "duckdb_logs"), std::pair("pg_catalog", "pg_prepared_statements"),
        std::pair("pg_catalog", "pg_settings")})
    duckdb::Catalog::GetEntry<duckdb::ViewCatalogEntry>(context, SYSTEM_CATALOG, schema, view).BindView(context);
}

void CheckSetting(const duckdb::SetStatement& statement) {
  const bool is_the_sessions =
      statement.scope != duckdb::SetScope::GLOBAL &&
      std::ranges::contains(std::array{"schema", "search_path", "timezone"}, Lower(statement.name));
  if (statement.scope != duckdb::SetScope::VARIABLE && !is_the_sessions) Refuse("the setting " + statement.name);
}

void Check(const duckdb::SQLStatement& statement) {
  using enum StatementType;
  switch (statement.type) {
    case SELECT_STATEMENT:
    case INSERT_STATEMENT:
    case UPDATE_STATEMENT:
    case DELETE_STATEMENT:
    case MERGE_INTO_STATEMENT:
    case ALTER_STATEMENT:
    case TRANSACTION_STATEMENT:
    case EXECUTE_STATEMENT:
    case CALL_STATEMENT: break;
    case EXPLAIN_STATEMENT: Check(*statement.Cast<duckdb::ExplainStatement>().stmt); break;
    case PREPARE_STATEMENT: Check(*statement.Cast<duckdb::PrepareStatement>().statement); break;
    case SET_STATEMENT: CheckSetting(statement.Cast<duckdb::SetStatement>()); break;
    case MULTI_STATEMENT:
      for (const auto& part : statement.Cast<duckdb::MultiStatement>().statements) Check(*part);
      break;
    case CREATE_STATEMENT:
      if (statement.Cast<duckdb::CreateStatement>().info->type == CatalogType::SECRET_ENTRY) Refuse("CREATE SECRET");
      break;
    case DROP_STATEMENT:
      if (statement.Cast<duckdb::DropStatement>().info->type == CatalogType::SECRET_ENTRY) Refuse("DROP SECRET");
      break;
    default: Refuse(Format("a {} statement", duckdb::StatementTypeToString(statement.type)));
  }
}

}  // namespace

void Confine(duckdb::DatabaseInstance& database) {
  duckdb::DBConfig& config = duckdb::DBConfig::GetConfig(database);
  config.AddExtensionOption(kSetting, "Whether SQL reaches only tables", LogicalType::BOOLEAN, Value::BOOLEAN(true));
  duckdb::PlannerExtension planner;
  planner.post_bind_function = [](duckdb::PlannerExtensionInput&, duckdb::BoundStatement& statement) {
    if (statement.plan) CheckPlan(*statement.plan);
  };
  duckdb::PlannerExtension::Register(config, planner);

  duckdb::Connection connection(database);
  connection.context->RunFunctionInTransaction([&] {
    BindBuiltInViews(*connection.context);
    DisarmFunctions(*connection.context);
  });
  // Tarn's scan gives DuckDB its open files under the names that are let through.
  const auto result = connection.Query(
      "SET allowed_directories = ['tarn-store:file:/', 'tarn-store:s3:/', 'tarn-store:abfss:/', "
      "'tarn-store:gs:/']; SET enable_external_access = false; "
      "SET allowed_configs = ['TimeZone']; SET lock_configuration = true");
  if (result->HasError()) throw Error(ErrorKind::kIo, "cannot confine SQL: {}", result->GetErrorObject().RawMessage());
}

bool IsConfined(ClientContext& context) {
  Value setting;
  return static_cast<bool>(context.TryGetCurrentSetting(kSetting, setting));
}

void CheckConfined(const std::string& sql) {
  duckdb::Parser parser;
  parser.ParseQuery(sql);
  for (const auto& statement : parser.statements) Check(*statement);
}

}  // namespace tarn
