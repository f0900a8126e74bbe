#include "tarn/sql/session.h"

#include <duckdb/main/client_config.hpp>
#include <duckdb/parser/statement/explain_statement.hpp>
#include <duckdb/parser/statement/insert_statement.hpp>
#include <duckdb/parser/statement/prepare_statement.hpp>

#include "tarn/access/model.h"
#include "tarn/base/error.h"
#include "tarn/base/text.h"
#include "tarn/engine/conflicts/write_turn.h"
#include "tarn/engine/duckdb/errors.h"
#include "tarn/engine/duckdb/exports.h"
#include "tarn/engine/duckdb/store_file_system.h"
#include "tarn/engine/duckdb/usage.h"
#include "tarn/sql/catalog/definer_scan.h"
#include "tarn/sql/catalog/lake_catalog.h"
#include "tarn/sql/catalog/lake_macro.h"
#include "tarn/sql/catalog/lake_table.h"
#include "tarn/sql/catalog/lake_transaction.h"
#include "tarn/sql/catalog/read_point.h"
#include "tarn/sql/confinement.h"
#include "tarn/sql/functions/activity.h"
#include "tarn/sql/maintenance_context.h"
#include "tarn/sql/metadata_tables/metadata_tables.h"
#include "tarn/sql/parse/dialect.h"
#include "tarn/sql/parse/statement_kind.h"
#include "tarn/sql/parse/syntax_tree.h"
#include "tarn/sql/parse/tokens.h"
#include "tarn/sql/result_text.h"
#include "tarn/sql/session_settings.h"
#include "tarn/sql/statement_options.h"
#include "tarn/sql/statements/statements.h"

namespace tarn {
namespace {

using duckdb::StatementType;

/// Turns an INSERT OR REPLACE into a Tarn table into a plain INSERT, which Tarn runs as an upsert. DuckDB would
/// otherwise join the new rows to the table.
void TakeOverUpsert(ClientContext& context, duckdb::SQLStatement& statement, bool is_prepared = false) {
  if (statement.type == StatementType::EXPLAIN_STATEMENT)
    TakeOverUpsert(context, *statement.Cast<duckdb::ExplainStatement>().stmt);
  if (statement.type == StatementType::PREPARE_STATEMENT)
    TakeOverUpsert(context, *statement.Cast<duckdb::PrepareStatement>().statement, /*is_prepared=*/true);
  if (statement.type != StatementType::INSERT_STATEMENT) return;
  auto& insert = statement.Cast<duckdb::InsertStatement>();
  if (!insert.on_conflict_info || insert.on_conflict_info->action_type != duckdb::OnConflictAction::REPLACE) return;
  context.RunFunctionInTransaction([&] {
    const auto* table = dynamic_cast<LakeTable*>(FindRelation(context, {insert.catalog, insert.schema, insert.table}));
    if (table == nullptr) return;
    if (table->source()->schema.identifier_field_ids.empty())
      throw Error(ErrorKind::kInvalidInput,
                  "table {} has no key to replace by; add one with ALTER TABLE ... ADD PRIMARY KEY",
                  table->source()->table.name());
    if (is_prepared)
      throw Error(ErrorKind::kUnsupported, "INSERT OR REPLACE cannot be prepared; run it directly, or use ON CONFLICT");
    insert.on_conflict_info.reset();
    StatementOptions::Of(context).upserts = true;
  });
}

std::unique_ptr<duckdb::QueryResult> Send(duckdb::Connection& connection, const duckdb::SQLStatement& statement,
                                          const Session::Execution& execution) {
  duckdb::case_insensitive_map_t<duckdb::BoundParameterData> values;
  if (!execution.parameters.empty() && execution.parameters.size() != statement.named_param_map.size())
    throw Error(ErrorKind::kInvalidInput, "the statement has {} parameters, but {} values were given",
                statement.named_param_map.size(), execution.parameters.size());
  for (const auto& [name, number] : statement.named_param_map) {
    if (number - 1 < execution.parameters.size()) values.emplace(name, execution.parameters[number - 1]);
  }
  const bool is_query = statement.type == StatementType::SELECT_STATEMENT;
  const auto pending = connection.PendingQuery(
      statement.Copy(), values,
      is_query ? duckdb::QueryResultOutputType::ALLOW_STREAMING : duckdb::QueryResultOutputType::FORCE_MATERIALIZED);
  if (pending->HasError()) pending->ThrowError();
  if (is_query && execution.on_planned) execution.on_planned(*pending);
  auto result = pending->Execute();
  if (result->HasError()) result->ThrowError();
  return result;
}

/// The rows that a statement changed or gave. Those of a streaming result are counted as they are read.
int64_t RowsOf(duckdb::QueryResult& result) {
  if (result.type != duckdb::QueryResultType::MATERIALIZED_RESULT) return 0;
  auto& rows = result.Cast<duckdb::MaterializedQueryResult>();
  if (result.properties.return_type == duckdb::StatementReturnType::QUERY_RESULT)
    return static_cast<int64_t>(rows.RowCount());
  const bool is_count = rows.RowCount() == 1 && result.types[0] == LogicalType::BIGINT;
  return is_count ? rows.GetValue<int64_t>(0, 0) : 0;
}

std::set<std::string> NamedDatabases(ClientContext& context, const Tokens& tokens) {
  std::set<std::string> named;
  for (const auto& database : duckdb::DatabaseManager::Get(context).GetDatabases()) {
    if (!IsLake(database->GetCatalog()) || database->GetName() == kLakeName) continue;
    for (ptrdiff_t i = 0; tokens.Peek(i).kind != Token::Kind::kEnd; ++i) {
      if (EqualsIgnoringCase(tokens.Peek(i).value, database->GetName())) named.insert(database->GetName());
    }
  }
  return named;
}

/// A catalog with grants does not say whether a table that the caller cannot see exists.
std::string GrantHint(const std::string& message, const std::string& caller, std::optional<TableName> missed) {
  if (caller.empty() || !IsMissingTable(message)) return "";
  if (const auto named = TableInMissingSchema(message)) missed = {{named->first}, named->second};
  if (!missed) return "";
  // Grants are on a table, and not on its metadata tables or branches.
  if (const size_t mark = missed->name.rfind('$'); mark != std::string::npos && mark > 0) missed->name.erase(mark);
  return Format("\nIf it does, {0} lacks SELECT on it; an owner can give it with: GRANT SELECT ON {1} TO {0}", caller,
                Securable::Of(Relation::kTable, *missed).ToSql());
}

}  // namespace

Session::Session(SqlEngine& engine)
    : environment_(engine.caches_.environment),
      statements_(*engine.statements_),
      caller_(engine.catalog_.caller()),
      connection_(std::make_unique<duckdb::Connection>(*engine.database_)) {
  SetMaintenanceContext(*connection_->context, engine.catalog_, engine.caches_, engine.hooks_);
  AttachMounts(*connection_->context->db, engine.catalog_);
  AllowStoredMacros(*connection_->context);
  StatementLogOf(*connection_->context) = &statements_;
  DefineCurrentUser(*connection_, caller_);
  usual_settings_ = SettingsOf(*connection_->context);
  ResetUsage();
}

void Session::NoteState() {
  ClientContext& context = *connection_->context;
  settings_ = SettingsOf(context);
  std::erase_if(settings_, [&](const auto& setting) { return usual_settings_.at(setting.first) == setting.second; });
  has_temporary_objects_ = !DropsOfTemporaryObjects(context).empty();
}

void Session::Restore(const Properties& settings) {
  for (const auto& [name, usual] : usual_settings_) {
    const std::string& wanted = settings.contains(name) ? settings.at(name) : usual;
    if (wanted != (settings_.contains(name) ? settings_.at(name) : usual))
      Query(Format("SET {} = {}", name, SqlString(wanted)));
  }
}

void Session::DropTemporaryObjects() {
  for (const std::string& statement : DropsOfTemporaryObjects(*connection_->context)) Query(statement);
}

void Session::Logged(std::string_view text, const std::function<void()>& work) {
  ResetUsage();
  StatementLog::Entry(
      statements_, {.text = std::string(text)},
      {.measure = [this](StatementRecord& record) { record.usage = usage(); }, .cancel = [this] { Interrupt(); }})
      .Run(work);
}

StatementUsage Session::usage() const {
  const UsageCounters& counters = UsageCounters::Of(*connection_->context);
  return {counters.rows, counters.bytes, counters.memory_bytes};
}

void Session::ResetUsage() {
  UsageCounters& counters = UsageCounters::Of(*connection_->context);
  counters.rows = counters.bytes = counters.memory_bytes = 0;
}

void Session::SetVariable(const std::string& name, const std::string& value) {
  if (!IsValidUtf8(value)) throw Error(ErrorKind::kInvalidInput, "the value of ${} is not UTF-8 text", name);
  connection_->context->config.SetUserVariable(name, Value(value));
}

void Session::OnQueueing(std::function<void(bool)> listener) {
  QueueListenerOf(*connection_->context) = std::move(listener);
}

void Session::TrackProgress() {
  duckdb::ClientConfig& config = duckdb::ClientConfig::GetConfig(*connection_->context);
  config.enable_progress_bar = true;
  config.print_progress_bar = false;
}

// DuckDB waits for the tasks of a query that was left half read, and they stop only for an interrupt.
// NOLINTNEXTLINE(bugprone-exception-escape): its pointers are never null
Session::~Session() { Interrupt(); }

void Session::WithConnection(const std::function<void(duckdb::Connection&)>& work) {
  const CancellationScope cancellation([this] { return connection_->context->interrupted.load(); });
  try {
    work(*connection_);
    if (!in_transaction()) PublishCommits(*connection_->context);
  } catch (const Error&) {
    throw;
  } catch (const std::exception& error) {
    ClientContext& context = *connection_->context;
    StatementOptions::Of(context).diagnosis = Diagnose(error);
    const Error own = ToError(error, IsConfined(context) ? "the server's --sql-memory" : "--memory-limit");
    throw Error(own.kind(), "{}{}", own.what(), GrantHint(own.what(), caller_, StatementOptions::Of(context).missed));
  }
}

std::string Session::RunOwnPart(std::string_view statement) {
  if (statement.contains('\0') || !IsValidUtf8(statement))
    throw Error(ErrorKind::kInvalidInput, "the SQL is not UTF-8 text; save it as UTF-8");
  ClientContext& context = *connection_->context;
  // This ends a query that was left half read, whose transaction would otherwise take the changes and drop them.
  Interrupt();
  context.CancelTransaction();
  StatementOptions::Of(context) = {};
  if (!in_transaction()) AttachMounts(*context.db, MaintenanceContextOf(context).catalog);
  std::string sql = RespellNames(statement, [&](const std::vector<std::string>& name) {
    bool names_part = IsMetadataKind(name.back()) || IsPointSuffix(name.back());
    if (names_part) context.RunFunctionInTransaction([&] { names_part = ExtendsLakeTable(context, name); });
    return names_part;
  });
  sql = BindVariables(sql, [&](const std::string& name) { return context.config.user_variables.contains(name); });
  Tokens tokens(sql);
  StatementOptions::Of(context).named_databases = NamedDatabases(context, tokens);
  std::string rest = sql;
  if (StatementHandler* const handler = FindHandler(tokens)) {
    Attempt(!in_transaction(), [&] {
      tokens.Seek(0);
      context.RunFunctionInTransaction([&] { rest = handler(context, tokens); });
    });
  }
  rest = ToDuckDialect(rest, &StatementOptions::Of(context).clauses);
  if (IsConfined(context)) CheckConfined(rest);
  return rest;
}

void Session::Attempt(bool may_repeat, const std::function<void()>& work) {
  StatementOptions::Of(*connection_->context).caller_retries = may_repeat;
  std::optional<WriteTurns::Repeating> repeating;
  if (may_repeat) repeating.emplace(*connection_->context, environment_.clock);
  bool has_met_name = false;
  for (Retry retry = environment_.StartRetry(kConflictRetries);;) {
    StatementOptions::Of(*connection_->context).may_share_commit = may_repeat && retry.attempt() == 1;
    std::exception_ptr failure;
    try {
      work();
      return;
    } catch (const std::exception&) {
      failure = std::exchange(CommitFailure::Of(*connection_->context), nullptr);
      if (!failure) throw;
    }
    try {
      std::rethrow_exception(failure);
    } catch (const Error& error) {
      may_repeat = may_repeat && StatementOptions::Of(*connection_->context).caller_retries;
      // Run again, a statement whose new name has just been taken does what it would have done a moment later.
      const bool has_lost_name =
          error.kind() == ErrorKind::kAlreadyExists && may_repeat && !std::exchange(has_met_name, true);
      if (error.kind() != ErrorKind::kConflict && !has_lost_name) throw;
      if (!may_repeat || !retry.Again())
        throw Error(error.kind(), "conflict: {}; nothing was committed, so run it again", error.what());
    }
  }
}

void Session::Preview(std::string_view statement,
                      const std::function<void(ClientContext&, duckdb::SQLStatement&)>& visit, const Edit& edit) {
  if (Tokens tokens(statement);
      FindHandler(tokens) != nullptr && !tokens.Peek().IsAny({"INSERT", "SHOW", "DESCRIBE", "RESTORE", "EXPLAIN"}))
    return;
  WithConnection([&](duckdb::Connection& connection) {
    for (auto& parsed : connection.ExtractStatements(RunOwnPart(statement))) {
      if (edit) edit(parsed);
      TakeOverUpsert(*connection.context, *parsed);
      visit(*connection.context, *parsed);
    }
  });
}

std::shared_ptr<duckdb::QueryResult> Session::Execute(std::string_view statement, const Execution& execution) {
  if (!RewritesColumn(statement)) return Run(statement, execution);
  // If the rewrite failed inside BEGIN, a later COMMIT could keep the new column without its values.
  if (in_transaction())
    throw Error(ErrorKind::kUnsupported,
                "changing a column's type with USING makes its own commit; run it outside BEGIN");
  Atomically([&] { Run(statement, {}); });
  return nullptr;
}

void Session::Atomically(const std::function<void()>& work) {
  if (in_transaction()) return work();
  const WriteTurns::Repeating repeating(*connection_->context, environment_.clock);
  for (Retry retry = environment_.StartRetry(kConflictRetries);;) {
    try {
      Transact([&] {
        work();
        return true;
      });
      return;
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kConflict || !retry.Again()) throw;
    }
  }
}

std::shared_ptr<duckdb::QueryResult> Session::Run(std::string_view statement, const Execution& execution) {
  std::shared_ptr<duckdb::QueryResult> result;
  WithConnection([&](duckdb::Connection& connection) {
    for (auto& parsed : connection.ExtractStatements(RunOwnPart(statement))) {
      if (execution.edit) execution.edit(parsed);
      TakeOverUpsert(*connection.context, *parsed);
      const bool changes_lake =
          std::ranges::contains(std::array{StatementType::INSERT_STATEMENT, StatementType::UPDATE_STATEMENT,
                                           StatementType::DELETE_STATEMENT, StatementType::MERGE_INTO_STATEMENT,
                                           StatementType::CREATE_STATEMENT, StatementType::DROP_STATEMENT},
                                parsed->type);
      const bool commits =
          parsed->type == StatementType::TRANSACTION_STATEMENT && Tokens(statement).Peek().IsAny({"COMMIT", "END"});
      const bool doomed =
          in_transaction() && duckdb::ValidChecker::IsInvalidated(connection.context->ActiveTransaction());
      StatementOptions::Of(*connection.context).drops = parsed->type == StatementType::DROP_STATEMENT;
      Attempt(changes_lake && !in_transaction(), [&] { result = Send(connection, *parsed, execution); });
      CheckExports(*connection.context);
      if (commits && doomed)
        throw Error(ErrorKind::kInvalidInput, "the transaction was rolled back, because one of its statements failed");
      UsageCounters::Of(*connection.context).rows += RowsOf(*result);
      if (execution.consume) execution.consume(*result);
      if (result->HasError()) result->ThrowError();
    }
  });
  if (!result || result->statement_type != StatementType::SELECT_STATEMENT) NoteState();
  return result;
}

std::vector<TextRow> Session::Query(std::string_view script) {
  std::vector<TextRow> rows;
  for (const std::string_view statement : SplitStatements(script)) {
    rows.clear();
    Execute(statement,
            {.consume = [&](duckdb::QueryResult& result) { rows = ReadAsText(*connection_->context, result); }});
  }
  return rows;
}

void Session::InTransaction(const std::function<void(ClientContext&)>& work) {
  WithConnection([&](duckdb::Connection& connection) {
    connection.context->RunFunctionInTransaction([&] { work(*connection.context); });
  });
}

bool Session::Transact(const std::function<bool()>& work) {
  Query("BEGIN");
  try {
    const bool commits = work();
    Query(commits ? "COMMIT" : "ROLLBACK");
    return commits;
  } catch (const Error& error) {
    // DuckDB marks a statement that failed as interrupted, which would cancel the caller's retries.
    if (error.kind() == ErrorKind::kConflict) connection_->context->ClearInterrupt();
    if (in_transaction()) Query("ROLLBACK");
    throw;
  }
}

void Session::BindRule(AccessChange& change) {
  InTransaction([&](ClientContext& context) { tarn::BindRule(context, change); });
}

bool Session::HasRelation(const std::vector<std::string>& name) {
  bool found = false;
  InTransaction([&](ClientContext& context) { found = FindRelation(context, name) != nullptr; });
  return found;
}

std::string Session::SqlStateOf(const Error& error) const {
  const Diagnosis& noted = StatementOptions::Of(*connection_->context).diagnosis;
  return (noted.sql_state.empty() ? Diagnose(error) : noted).StateOf(error);
}

Completion Session::Complete(const std::string& text) {
  Completion completion{.start = text.size()};
  // A second connection keeps a failure here from spoiling the user's transaction.
  duckdb::Connection helper(*connection_->context->db);
  const auto result =
      helper.Query(Format("SELECT suggestion, suggestion_start FROM sql_auto_complete({})", SqlString(text)));
  for (idx_t row = 0; !result->HasError() && row < result->RowCount(); ++row) {
    const auto start = result->GetValue(1, row).GetValue<idx_t>();
    if (row == 0) completion.start = start;
    if (start == completion.start) completion.candidates.push_back(result->GetValue(0, row).ToString());
  }
  return completion;
}

bool Session::in_transaction() const { return !connection_->IsAutoCommit(); }

void Session::Interrupt() { connection_->context->interrupted = true; }

std::optional<double> Session::Progress() const {
  const double percent = connection_->GetQueryProgress();
  return percent < 0 ? std::nullopt : std::optional(percent / 100);
}

}  // namespace tarn
