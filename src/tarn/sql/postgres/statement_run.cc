#include "tarn/sql/postgres/statement_run.h"

#include <ranges>

#include "tarn/base/text.h"
#include "tarn/engine/duckdb/results.h"
#include "tarn/sql/batch/batch.h"
#include "tarn/sql/catalog/table_names.h"
#include "tarn/sql/parse/statement_kind.h"
#include "tarn/sql/postgres/copy.h"
#include "tarn/sql/postgres/values/decode.h"
#include "tarn/sql/session_settings.h"

namespace tarn::postgres {
namespace {

using duckdb::StringUtil;

/// The tag of a statement that counts no rows, such as `CREATE TABLE`.
std::string TagOfWords(const Tokens& tokens) {
  std::string tag = StringUtil::Upper(tokens.Peek().value);
  if (tokens.Peek().Is("TRUNCATE")) return tag + " TABLE";
  if (!tokens.Peek().IsAny({"CREATE", "ALTER", "DROP", "REFRESH"})) return tag;
  ptrdiff_t at = 1;
  while (tokens.Peek(at).IsAny({"OR", "REPLACE", "LOCAL", "TEMP", "TEMPORARY"})) ++at;
  return tag + ' ' + StringUtil::Upper(tokens.Peek(at).value) + (tokens.Peek(at).Is("MATERIALIZED") ? " VIEW" : "");
}

std::string TagOfChange(std::string_view verb, int64_t count) {
  return Format("{}{} {}", verb, verb == "INSERT" ? " 0" : "", count);
}

std::string TagOf(const Tokens& tokens, const duckdb::QueryResult& result, std::optional<int64_t> count) {
  using enum duckdb::StatementType;
  static const std::map<duckdb::StatementType, const char*> kVerbs = {{INSERT_STATEMENT, "INSERT"},
                                                                      {UPDATE_STATEMENT, "UPDATE"},
                                                                      {DELETE_STATEMENT, "DELETE"},
                                                                      {MERGE_INTO_STATEMENT, "MERGE"}};
  if (!count || tokens.Peek().IsAny({"TRUNCATE", "SHOW", "EXPLAIN", "ALTER"})) return TagOfWords(tokens);
  // DuckDB runs ON CONFLICT as a MERGE.
  if (tokens.Peek().Is("INSERT")) return TagOfChange("INSERT", *count);
  return TagOfChange(kVerbs.contains(result.statement_type) ? kVerbs.at(result.statement_type) : "SELECT", *count);
}

/// The types to send a result's columns as, for a client that has been told which to expect. DuckDB may have bound the
/// statement with other types once it knew the parameters' values, such as a NULL. Otherwise the table has changed.
duckdb::vector<LogicalType> TypesToSend(duckdb::vector<LogicalType> types, const std::vector<Oid>* expected,
                                        bool has_parameters) {
  if (expected == nullptr) return types;
  const StateError changed("0A000", "{}", kResultTypeChanged);
  if (expected->size() != types.size()) throw StateError(changed);
  for (const auto& [type, oid] : std::views::zip(types, *expected)) {
    if (OidOf(type) == oid) continue;
    const LogicalType wanted = TypeOfOid(oid).value_or(LogicalType::VARCHAR);
    const bool loses_nothing = wanted == LogicalType::VARCHAR ||
                               (type.IsIntegral() && wanted.IsNumeric() && !wanted.IsFloating()) ||
                               type.id() == LogicalTypeId::SQLNULL;
    if (!has_parameters || !loses_nothing) throw StateError(changed);
    type = oid == kNumericOid ? LogicalType::HUGEINT : wanted;
  }
  return types;
}

std::unique_ptr<DataChunk> Converted(ClientContext& context, DataChunk& chunk,
                                     const duckdb::vector<LogicalType>& types) {
  auto converted = std::make_unique<DataChunk>();
  converted->Initialize(context, types);
  for (const auto& [from, to] : std::views::zip(chunk.data, converted->data))
    duckdb::VectorOperations::Cast(context, from, to, chunk.size());
  converted->SetCardinality(chunk);
  return converted;
}

/// Moves to the query of a DECLARE.
void SkipToCursorQuery(Tokens& tokens, const std::function<void(const Tokens&)>& visit = {}) {
  for (; !tokens.Accept("FOR"); tokens.Next()) {
    if (tokens.AtEnd()) tokens.Fail("FOR");
    if (visit) visit(tokens);
  }
}

/// The query, at its place in the statement, so that the position of an error in it is right.
std::string InPlace(const Tokens& tokens) { return std::string(tokens.Peek().begin, ' ').append(tokens.Rest()); }

}  // namespace

SessionParts::SessionParts(Session& own)
    : session(own), settings(own), transaction(own, settings, [this](TransactionBlock::End end) {
        for (Cursor& cursor : std::views::values(cursors))
          cursor.is_committed |= cursor.is_held && end == TransactionBlock::End::kCommit;
        std::erase_if(cursors, [](const auto& entry) { return !entry.second.is_committed; });
      }) {
  own.WithConnection([&](duckdb::Connection& connection) { context = connection.context.get(); });
}

bool StatementRun::Run(std::span<const Value> values, const RowOptions& options) {
  values_ = values;
  options_ = options;
  has_announced_ = false;
  tokens_.Seek(0);
  std::ignore = parts_.settings.TakeChanges();
  const bool may_configure = !tokens_.Peek().IsAny({"SELECT", "INSERT", "UPDATE", "DELETE", "FETCH"});
  const std::optional<std::string> tag = Dispatch();
  if (!tag) return false;
  if (!has_announced_ && options.describes_no_rows) AppendEmpty(replies_.out(), 'n');
  const std::vector<Settings::Change> changes = parts_.settings.TakeChanges();
  for (const auto& [name, value, is_local] : changes) parts_.transaction.Set(name, value, is_local);
  if (may_configure || !changes.empty()) parts_.settings.Report(replies_.out());
  MessageWriter(replies_.out(), 'C').Text(*tag);
  return true;
}

std::optional<std::string> StatementRun::Dispatch() {
  const Token& verb = tokens_.Peek();
  if (TransactionBlock::Controls(tokens_)) {
    std::string tag = parts_.transaction.Control(tokens_, call_.has_failed, replies_.out());
    call_.has_failed = false;
    return tag;
  }
  if (TransactionBlock::Configures(tokens_)) return parts_.transaction.Configure(tokens_);
  if (verb.Is("DECLARE")) return Declare();
  if (verb.IsAny({"FETCH", "MOVE"})) return Fetch();
  if (verb.Is("DISCARD")) return Discard();
  if (verb.Is("DEALLOCATE")) return Deallocate();
  if (verb.Is("COPY")) return Copy();
  // Pools send this to clean a connection, on which nothing can have been listened for.
  if (verb.Is("UNLISTEN")) return "UNLISTEN";
  if (tokens_.Accept("CLOSE")) {
    tokens_.Accept("ALL") ? parts_.cursors.clear() : void(parts_.cursors.erase(TakeCursor()));
    return "CLOSE CURSOR";
  }
  const std::string shown = QueryOfShow();
  return RunSql(shown.empty() ? std::string(tokens_.sql()) : shown);
}

Session::Edit StatementRun::EditWith(const Parameters& parameters) const {
  return [this, parameters](StatementPtr& parsed) {
    Rewrite(*parts_.context, *parsed, parameters, parts_.settings.Get(kDatabaseSetting));
  };
}

void StatementRun::CheckWritable() const {
  if (parts_.settings.Get("transaction_read_only") == "on")
    throw StateError("25006", "cannot change anything in a read-only transaction");
}

void StatementRun::Execute(const std::string& sql, const std::function<void(duckdb::QueryResult&)>& consume) {
  const bool is_whole = sql == tokens_.sql();
  const bool changes = is_whole ? ChangesLake(tokens_) : ChangesLake(Tokens(sql));
  if (changes) CheckWritable();
  const bool defines = is_whole && tokens_.Peek().IsAny({"CREATE", "ALTER"});
  session_.Execute(defines ? RewriteStoredSql(sql, parts_.settings.Get(kDatabaseSetting)) : sql,
                   {.edit = EditWith({.values = values_}), .consume = [&](duckdb::QueryResult& result) {
                      // The change has been made even if its rows cannot be sent.
                      if (changes) parts_.transaction.NoteChange();
                      consume(result);
                    }});
  if (changes || defines) parts_.transaction.NoteChange();
}

void StatementRun::AnnounceRows(std::span<const std::string> names, std::span<const LogicalType> types,
                                const Formats& formats) {
  if (formats.codes.size() > 1 && formats.codes.size() != types.size())
    throw StateError("08P01", "a Bind message has {} formats for {} columns", formats.codes.size(), types.size());
  if (options_.describes_rows) AppendDescription(replies_.out(), names, types, formats);
  has_announced_ = true;
}

std::string StatementRun::RunSql(const std::string& sql) {
  std::string tag = TagOfWords(tokens_);
  Execute(sql, [&](duckdb::QueryResult& result) {
    std::optional<int64_t> count;
    if (result.properties.return_type != duckdb::StatementReturnType::QUERY_RESULT) {
      const auto chunk = result.Fetch();
      if (chunk && chunk->size() == 1 && result.types[0] == LogicalType::BIGINT)
        count = chunk->GetValue(0, 0).GetValue<int64_t>();
    } else {
      const duckdb::vector<LogicalType> types = TypesToSend(result.types, options_.expected_types, !values_.empty());
      AnnounceRows(result.names, types, options_.formats);
      for (count = 0; const auto chunk = NextChunk(result); *count += static_cast<int64_t>(chunk->size()))
        AddRows(replies_, *parts_.context, types == result.types ? *chunk : *Converted(*parts_.context, *chunk, types),
                options_.formats);
    }
    tag = TagOf(tokens_, result, count);
  });
  return tag;
}

std::string StatementRun::QueryOfShow() const {
  Tokens tokens = tokens_;
  if (!tokens.Accept("SHOW") || !tokens.Peek().is_name()) return "";
  std::string name;
  if (tokens.Accept("TRANSACTION ISOLATION LEVEL"))
    name = "transaction_isolation";
  else if (tokens.Accept("TIME ZONE"))
    name = "timezone";
  else if (tokens.Accept("SESSION AUTHORIZATION"))
    name = "session_authorization";
  else
    name = Join(tokens.TakeDottedName(), ".");
  if (!tokens.AtEnd()) return "";
  if (name == "all") return "SELECT name, setting, short_desc AS description FROM pg_settings ORDER BY lower(name)";
  const auto spelling = parts_.settings.Spelling(name);
  return spelling ? Format("SELECT current_setting({}) AS {}", SqlString(name), SqlIdentifier(*spelling)) : "";
}

std::string StatementRun::Declare() {
  constexpr size_t kMostCursors = 256;
  tokens_.Expect("DECLARE");
  const std::string name = tokens_.TakeName();
  bool is_held = false;
  bool is_binary = false;
  SkipToCursorQuery(tokens_, [&](const Tokens& at) {
    is_held = is_held || at.IsAt("WITH HOLD");
    is_binary = is_binary || at.IsAt("BINARY");
  });
  const bool is_in_transaction = session_.in_transaction();
  if (!is_held && !is_in_transaction) throw StateError("25P01", "a cursor needs a transaction, or WITH HOLD");
  if (parts_.cursors.contains(name)) throw StateError("42P03", "cursor \"{}\" already exists", name);
  if (parts_.cursors.size() >= kMostCursors)
    throw StateError("54000", "the session has the limit of {} cursors open; close some", kMostCursors);
  if (!tokens_.Peek().IsAny({"SELECT", "WITH", "VALUES", "TABLE", "FROM", "("})) tokens_.Fail("a query");
  Execute(InPlace(tokens_), [&](duckdb::QueryResult& result) {
    if (result.properties.return_type != duckdb::StatementReturnType::QUERY_RESULT) return;
    Cursor& cursor = parts_.cursors.try_emplace(name, *parts_.context, result).first->second;
    cursor.is_held = is_held;
    cursor.is_binary = is_binary;
    cursor.is_committed = !is_in_transaction;
  });
  return "DECLARE CURSOR";
}

std::map<std::string, Cursor>::iterator StatementRun::TakeCursor() {
  const std::string name = tokens_.TakeName();
  tokens_.ExpectEnd();
  const auto found = parts_.cursors.find(name);
  if (found == parts_.cursors.end()) throw StateError("34000", "cursor \"{}\" does not exist", name);
  return found;
}

std::pair<Cursor*, int64_t> StatementRun::TakeFetch() {
  tokens_.Next();
  const bool has_direction = tokens_.Peek(1).kind != Token::Kind::kEnd;
  if (has_direction && tokens_.Peek().IsAny({"PRIOR", "FIRST", "LAST", "ABSOLUTE", "RELATIVE", "BACKWARD", "-"}))
    throw StateError("55000", "a cursor can only move forward, by NEXT, a count or ALL");
  int64_t count = 1;
  if (has_direction && !tokens_.Accept("NEXT")) {
    tokens_.Accept("FORWARD");
    if (tokens_.Accept("ALL")) count = INT64_MAX;
    if (tokens_.Peek().kind == Token::Kind::kNumber) count = tokens_.TakeInteger();
  }
  std::ignore = tokens_.Accept("FROM") || tokens_.Accept("IN");
  return {&TakeCursor()->second, count};
}

std::string StatementRun::Fetch() {
  const bool sends = tokens_.Peek().Is("FETCH");
  const auto [cursor, count] = TakeFetch();
  if (count == 0) throw StateError("55000", "a cursor can only move forward, and cannot give its current row again");
  const Formats formats = cursor->is_binary && !options_.describes_no_rows ? Formats{{1}} : options_.formats;
  if (sends) AnnounceRows(cursor->names(), cursor->types(), formats);
  const int64_t passed = cursor->Advance(count, [&](DataChunk& chunk) {
    if (sends) AddRows(replies_, *parts_.context, chunk, formats);
  });
  return Format("{} {}", sends ? "FETCH" : "MOVE", passed);
}

std::string StatementRun::Discard() {
  tokens_.Expect("DISCARD");
  const Token& what = tokens_.Peek();
  if (!what.IsAny({"ALL", "TEMP", "TEMPORARY", "PLANS", "SEQUENCES"})) tokens_.Fail("ALL, TEMP, PLANS or SEQUENCES");
  if (what.IsAny({"ALL", "TEMP", "TEMPORARY"})) {
    if (session_.in_transaction()) throw StateError("25001", "DISCARD cannot run inside a transaction");
    session_.DropTemporaryObjects();
  }
  if (what.Is("ALL")) {
    parts_.cursors.clear();
    parts_.settings.ResetAll();
    call_.deallocated.emplace_back();
  }
  return "DISCARD " + StringUtil::Upper(what.value);
}

// The name may be that of a statement from a Parse message, or of one from PREPARE.
std::string StatementRun::Deallocate() {
  tokens_.Expect("DEALLOCATE");
  tokens_.Accept("PREPARE");
  const std::string name = tokens_.Accept("ALL") ? "" : tokens_.TakeName();
  tokens_.ExpectEnd();
  call_.deallocated.push_back(name);
  for (const std::string& drop : DropsOfTemporaryObjects(*parts_.context)) {
    if (drop.starts_with("DEALLOCATE " + (name.empty() ? "" : SqlIdentifier(name)))) session_.Query(drop);
  }
  return name.empty() ? "DEALLOCATE ALL" : "DEALLOCATE";
}

std::optional<std::string> StatementRun::Copy() {
  const CopyStatement copy(tokens_);
  const std::string list = JoinEach(copy.columns, ", ", SqlIdentifier);
  const std::string query = copy.table.empty()
                                ? copy.query
                                : Format("SELECT {} FROM {}", list.empty() ? "*" : list, QuoteDottedName(copy.table));
  int64_t count = 0;
  if (!copy.is_input) {
    if (options_.describes_no_rows) AppendEmpty(replies_.out(), 'n');
    has_announced_ = true;
    Execute(query, [&](duckdb::QueryResult& result) { count = CopyOut(replies_, *parts_.context, copy, result); });
    return Format("COPY {}", count);
  }
  CheckWritable();
  StatementTypes target;
  session_.Preview(
      query, [&](ClientContext& context, duckdb::SQLStatement& parsed) { target = InferTypes(context, parsed); },
      EditWith({}));
  const auto receive = std::exchange(call_.receive, nullptr);
  if (!receive) {
    if (options_.describes_no_rows) AppendEmpty(replies_.out(), 'n');
    AnnounceCopy(replies_.out(), copy, target.columns.size());
    return std::nullopt;
  }
  // The rows are all kept, on disk if need be, so that the INSERT can run again after a conflict.
  duckdb::ColumnDataCollection rows(*parts_.context, target.columns);
  CopyIn(*parts_.context, copy, target.names, receive, rows);
  const auto edit = [&](StatementPtr& parsed) {
    EditWith({})(parsed);
    TableRefPtr& from =
        parsed->Cast<duckdb::InsertStatement>().select_statement->node->Cast<duckdb::SelectNode>().from_table;
    (from = duckdb::make_uniq<duckdb::ColumnDataRef>(rows, target.names))->alias = "copied";
  };
  session_.Execute(Format("INSERT INTO {} ({}) FROM copied", QuoteDottedName(copy.table),
                          JoinEach(target.names, ", ", SqlIdentifier)),
                   {.edit = edit});
  parts_.transaction.NoteChange();
  return Format("COPY {}", rows.Count());
}

std::optional<std::vector<std::string>> StatementRun::RunBatch(std::vector<std::vector<Value>> rows) {
  CheckWritable();
  const auto is_text = [](const Value& value) { return !value.IsNull() && value.type() == LogicalType::VARCHAR; };
  if (std::ranges::any_of(rows | std::views::join, [&](const Value& value) {
        return is_text(value) && MayBeMisread(duckdb::StringValue::Get(value));
      })) {
    for (const auto& [name, type] : Describe({}).parameters) {
      const size_t index = ParseNumber<size_t>(name).value_or(0) - 1;
      for (std::vector<Value>& row : rows) {
        if (index < row.size() && is_text(row[index]) && IsReadDifferently(type))
          row[index] = DecodeText(*parts_.context, type, row[index].ToString());
      }
    }
  }
  const auto counts = RunAtOnce(
      session_, {.statement = tokens_.sql(), .rows = std::move(rows), .edit = EditWith({}), .counts_each = true});
  if (!counts) return std::nullopt;
  parts_.transaction.NoteChange();
  const std::string verb = StringUtil::Upper(tokens_.Peek().value);
  return std::vector(std::from_range,
                     *counts | std::views::transform([&](int64_t count) { return TagOfChange(verb, count); }));
}

StatementTypes StatementRun::Describe(const Parameters& parameters) {
  if (tokens_.Peek().Is("FETCH")) {
    const Cursor& cursor = *TakeFetch().first;
    return {.columns = cursor.types(), .names = cursor.names()};
  }
  if (TransactionBlock::Controls(tokens_) || TransactionBlock::Configures(tokens_) ||
      tokens_.Peek().IsAny({"MOVE", "CLOSE", "DISCARD", "DEALLOCATE", "COPY", "UNLISTEN", "PREPARE"}))
    return {};
  const bool declares = tokens_.Peek().Is("DECLARE");
  if (declares) SkipToCursorQuery(tokens_);
  const std::string shown = QueryOfShow();
  StatementTypes types;
  int parts = 0;
  session_.Preview(
      shown.empty() ? InPlace(tokens_) : shown,
      [&](ClientContext& context, duckdb::SQLStatement& parsed) {
        if (++parts > 1)
          throw Error(ErrorKind::kUnsupported, "this PIVOT's columns are known only once it runs; list them with IN");
        types = InferTypes(context, parsed);
      },
      EditWith(parameters));
  return declares ? StatementTypes{types.parameters} : types;
}

}  // namespace tarn::postgres
