#include "tarn/sql/arrow_session.h"

#include <duckdb/common/arrow/arrow_converter.hpp>
#include <duckdb/common/arrow/arrow_util.hpp>
#include <duckdb/function/table/arrow/arrow_duck_schema.hpp>
#include <duckdb/main/chunk_scan_state/query_result.hpp>

#include "tarn/base/error.h"
#include "tarn/base/text.h"
#include "tarn/engine/duckdb/results.h"
#include "tarn/engine/types/type_mapping.h"
#include "tarn/sql/batch/batch.h"
#include "tarn/sql/catalog/table_names.h"
#include "tarn/sql/inputs/exact_values.h"
#include "tarn/sql/inputs/given_rows.h"
#include "tarn/sql/parse/dialect.h"
#include "tarn/sql/parse/tokens.h"
#include "tarn/sql/result_text.h"
#include "tarn/sql/statement_options.h"
#include "tarn/sql/statement_types.h"

namespace tarn {
namespace {

using duckdb::StatementReturnType;
using duckdb::StatementType;

constexpr idx_t kBatchRows = 16'384;

ClientContext& ContextOf(Session& session) {
  ClientContext* context = nullptr;
  session.WithConnection([&](duckdb::Connection& connection) { context = connection.context.get(); });
  return *context;
}

void Export(Session& session, const duckdb::vector<LogicalType>& types, const duckdb::vector<std::string>& names,
            ArrowSchema& schema) {
  session.WithConnection([&](duckdb::Connection& connection) {
    duckdb::ClientProperties properties = connection.context->GetClientProperties();
    duckdb::ArrowConverter::ToArrowSchema(&schema, types, names, properties);
  });
}

/// An INSERT whose one row of VALUES is all parameters, up to that word. Its rows can then go into one file.
std::optional<std::string_view> HeadOfPlainInsert(std::string_view statement) {
  Tokens tokens(statement);
  if (!tokens.IsAt("INSERT INTO") && !tokens.IsAt("INSERT OR REPLACE")) return std::nullopt;
  while (!tokens.AtEnd() && !tokens.Peek().Is("VALUES")) tokens.SkipGroup();
  const std::string_view head = tokens.TextSince(0);
  if (!tokens.Accept("VALUES (")) return std::nullopt;
  while (tokens.Accept("? ,")) {
  }
  return tokens.Accept("? )") && tokens.AtEnd() ? std::optional(head) : std::nullopt;
}

/// A query for the given rows, which fails if `table` would not store one of their values exactly.
/// If the statement `defines` the table, its columns will be theirs.
std::string SelectExactly(Session& session, const std::vector<std::string>& table, bool defines) {
  std::vector<Field> columns;
  int version = kDefaultFormatVersion;
  session.InTransaction([&](ClientContext& context) {
    const auto* found = dynamic_cast<LakeTable*>(FindRelation(context, table));
    if (found == nullptr) return;
    columns = found->source()->schema.fields;
    version = found->source()->table.metadata().format_version;
  });
  std::vector<std::string> values;
  session.WithConnection([&](duckdb::Connection& connection) {
    const auto described = connection.Prepare(std::string(kGivenRowsSql));
    if (described->HasError()) described->GetErrorObject().Throw();
    for (const auto& [name, type] : std::views::zip(described->GetNames(), described->GetTypes())) {
      std::optional<Field> column;
      if (const Field* known = FindField(columns, name); known != nullptr && !defines) column = *known;
      if (defines) {
        const Field given = ToIcebergField(name, type);
        if (Field kept = ColumnFor(given, version); kept != given) column = std::move(kept);
      }
      values.push_back(column ? ExactValueSql(name, type, *column, "'the given rows'") : SqlIdentifier(name));
    }
  });
  return Format("SELECT {} {}", Join(values, ", "), kGivenRowsSql);
}

}  // namespace

/// Gives a result's chunks to DuckDB's conversion to Arrow.
struct StatementResult::Rows final : duckdb::QueryResultChunkScanState {
  explicit Rows(std::shared_ptr<duckdb::QueryResult> given)
      : QueryResultChunkScanState(*given), result(std::move(given)) {}

  bool LoadNextChunk(duckdb::ErrorData& /*error*/) override {
    if (!finished) current_chunk = NextChunk(*result);
    offset = 0;
    finished = !current_chunk;
    return true;
  }

  std::shared_ptr<duckdb::QueryResult> result;
};

StatementResult::StatementResult(Session& session, std::string_view script, ArrowArrayStream* parameters,
                                 const std::function<void(ArrowSchema&)>& on_planned)
    : session_(session) {
  const std::vector<std::string_view> statements = SplitStatements(script);
  if (statements.empty()) return;
  for (const std::string_view statement : std::span(statements).first(statements.size() - 1)) session.Query(statement);
  Session::Execution execution;
  if (on_planned) {
    execution.on_planned = [&](duckdb::BaseQueryResult& planned) {
      ArrowSchema schema{};
      Export(session, planned.types, planned.names, schema);
      on_planned(schema);
    };
  }
  if (parameters != nullptr)
    RunForEach(statements.back(), *parameters, execution);
  else
    Keep(session.Execute(statements.back(), execution));
}

StatementResult::~StatementResult() = default;

void StatementResult::Keep(std::shared_ptr<duckdb::QueryResult> result) {
  rows_.reset();
  if (!result) return;
  if (result->properties.return_type == StatementReturnType::QUERY_RESULT) {
    rows_ = std::make_unique<Rows>(std::move(result));
  } else if (result->properties.return_type == StatementReturnType::CHANGED_ROWS ||
             result->statement_type == StatementType::CREATE_STATEMENT) {
    if (const auto count = result->Fetch(); count && count->size() == 1)
      changed_ = changed_.value_or(0) + count->GetValue(0, 0).GetValue<int64_t>();
  }
}

void StatementResult::RunForEach(std::string_view statement, ArrowArrayStream& parameters,
                                 Session::Execution execution) {
  const GivenRows given(ContextOf(session_), parameters);
  if (const auto head = HeadOfPlainInsert(statement)) {
    Keep(session_.Execute(Format("{} {}", *head, kGivenRowsSql), {}));
    return;
  }
  duckdb::unique_ptr<duckdb::MaterializedQueryResult> values;
  session_.WithConnection([&](duckdb::Connection& connection) {
    values = connection.Query(std::string(kGivenRowsSql));
    if (values->HasError()) values->ThrowError();
  });
  const std::string numbered = NumberParameters(statement, values->names);
  statement = numbered;
  ParameterBatch batch{statement};
  const auto run_batch = [&] {
    if (const auto counts = RunAtOnce(session_, batch)) {
      changed_ = std::ranges::fold_left(*counts, changed_.value_or(0), std::plus());
      return;
    }
    for (const std::vector<Value>& row : batch.rows) {
      if (rows_) throw Error(ErrorKind::kUnsupported, "a statement that gives rows takes only one row of parameters");
      execution.parameters = row;
      Keep(session_.Execute(statement, execution));
    }
  };
  const auto run_all = [&] {
    constexpr size_t kMostRowsAtOnce = 100'000;
    changed_.reset();
    batch.rows.clear();
    for (const DataChunk& chunk : values->Collection().Chunks()) {
      if (batch.rows.size() >= kMostRowsAtOnce) {
        run_batch();
        batch.rows.clear();
      }
      for (idx_t row = 0; row < chunk.size(); ++row)
        batch.rows.emplace_back(std::from_range, chunk.data | std::views::transform([&](const Vector& column) {
                                                   return column.GetValue(row);
                                                 }));
    }
    run_batch();
  };
  if (values->RowCount() > 1)
    session_.Atomically(run_all);
  else
    run_all();
}

std::vector<StatementResult::Column> StatementResult::columns() const {
  std::vector<Column> all;
  if (!rows_) return all;
  for (const auto& [name, type] : std::views::zip(rows_->result->names, rows_->result->types))
    all.emplace_back(name, type.ToString(), type.IsNumeric());
  return all;
}

void StatementResult::ExportSchema(ArrowSchema& schema) const {
  if (rows_)
    Export(session_, rows_->result->types, rows_->result->names, schema);
  else
    Export(session_, {}, {}, schema);
}

bool StatementResult::Next(ArrowArray& batch) {
  idx_t count = 0;
  session_.WithConnection([&](duckdb::Connection& connection) {
    if (!rows_) return;
    count = duckdb::ArrowUtil::FetchChunk(
        *rows_, rows_->result->client_properties, kBatchRows, &batch,
        duckdb::ArrowTypeExtensionData::GetExtensionTypes(*connection.context, rows_->result->types));
  });
  return count > 0;
}

std::vector<TextRow> StatementResult::Text(const std::function<bool(const TextRow&)>& wants_more) {
  std::vector<TextRow> rows;
  session_.WithConnection([&](duckdb::Connection& connection) {
    if (rows_) rows = ReadAsText(*connection.context, *rows_->result, wants_more);
  });
  return rows;
}

size_t OffsetOfError(Session& session, std::string_view statement) {
  const Diagnosis& diagnosis = StatementOptions::Of(ContextOf(session)).diagnosis;
  const size_t position = std::min(diagnosis.position.value_or(0), statement.size());
  // DuckDB's parser counts characters, and the rest of it bytes.
  return diagnosis.sql_state == "42601" ? Utf8Prefix(statement, position).size() : position;
}

void Describe(Session& session, std::string_view script, ArrowSchema& rows, ArrowSchema& parameters) {
  const std::vector<std::string_view> statements = SplitStatements(script);
  duckdb::vector<LogicalType> types;
  duckdb::vector<std::string> names;
  duckdb::vector<LogicalType> parameter_types;
  duckdb::vector<std::string> parameter_names;
  // A statement cannot be bound before those ahead of it have run, as those that make a PIVOT's columns do.
  size_t ahead = statements.size() - 1;
  const auto describe = [&](ClientContext& context, duckdb::SQLStatement& statement) {
    StatementTypes inferred;
    if (ahead++ == 0)
      inferred = InferTypes(context, statement);
    else if (std::ranges::contains(std::array{StatementType::SELECT_STATEMENT, StatementType::EXPLAIN_STATEMENT,
                                              StatementType::CALL_STATEMENT},
                                   statement.type))
      inferred = {.columns = {LogicalType::VARCHAR}, .names = {"unknown"}};
    types = inferred.columns;
    names = inferred.names;
    parameter_types.assign(statement.named_param_map.size(), LogicalType::VARCHAR);
    parameter_names.resize(parameter_types.size());
    for (const auto& [name, number] : statement.named_param_map) {
      if (number > parameter_names.size())
        throw Error(ErrorKind::kInvalidInput, "number the parameters from $1, with no gap");
      parameter_names[number - 1] = name;
      if (inferred.parameters.contains(name)) parameter_types[number - 1] = inferred.parameters[name];
    }
  };
  if (!statements.empty()) session.Preview(statements.back(), describe);
  Export(session, types, names, rows);
  Export(session, parameter_types, parameter_names, parameters);
}

void RegisterRows(Session& session, const std::string& name, std::function<void(ArrowArrayStream&)> open) {
  RegisteredRows(ContextOf(session), name) = std::move(open);
}

void ShowRegisteredRows(Session& session, const std::string& name) {
  session.Query(RegisteredRows(ContextOf(session), name)
                    ? Format("CREATE OR REPLACE TEMP VIEW {} AS FROM {}({})", SqlIdentifier(name),
                             kRegisteredRowsFunction, SqlString(name))
                    : "DROP VIEW IF EXISTS temp.main." + SqlIdentifier(name));
}

std::vector<std::string> KeyColumns(Session& session, const std::vector<std::string>& table) {
  std::vector<std::string> names;
  session.InTransaction([&](ClientContext& context) {
    const auto* found = dynamic_cast<LakeTable*>(FindRelation(context, table));
    if (found == nullptr) return;
    const Schema& schema = found->source()->schema;
    for (const FieldId id : schema.identifier_field_ids) names.push_back(schema.Find(id)->name);
  });
  return names;
}

int64_t WriteRows(Session& session, const std::vector<std::string>& table, WriteMode mode, ArrowArrayStream& rows) {
  using enum WriteMode::IfExists;
  const std::string name = QuoteDottedName(table);
  const bool creates = mode.if_exists == kFail || (mode.creates && !session.HasRelation(table));
  if (!mode.creates) session.Query(Format("DESCRIBE {}", name));
  const GivenRows given(ContextOf(session), rows);
  const bool defines = creates || mode.if_exists == kReplace;
  const std::string query = SelectExactly(session, table, defines);
  const std::string sql =
      defines ? Format("CREATE {}TABLE {} AS {}", creates ? "" : "OR REPLACE ", name, query)
              : Format("INSERT {}INTO {} BY NAME {}", mode.if_exists == kUpsert ? "OR REPLACE " : "", name, query);
  return StatementResult(session, sql).changed().value_or(0);
}

}  // namespace tarn
