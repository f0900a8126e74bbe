#include "tarn/sql/load.h"

#include <algorithm>
#include <duckdb/function/cast_rules.hpp>

#include "tarn/base/error.h"
#include "tarn/base/text.h"
#include "tarn/engine/type_mapping.h"
#include "tarn/sql/load_inputs.h"
#include "tarn/sql/load_sql.h"
#include "tarn/sql/table_clauses.h"
#include "tarn/sql/table_names.h"
#include "tarn/sql/text_rows.h"
#include "tarn/table/schema_editor.h"

namespace tarn {
namespace {

class Loader {
 public:
  Loader(Session& session, const LoadRequest& request) : session_(session), request_(request) {}

  LoadResult Run() && {
    TableDefinition definition;
    const std::string clauses = LayoutClauses(request_, definition);
    std::vector<std::string> name;
    std::unique_ptr<LoadInputs> inputs;
    session_.WithConnection([&](duckdb::Connection& connection) {
      ClientContext& context = *connection.context;
      name = ParseDottedName(request_.table);
      context.RunFunctionInTransaction([&] {
        if (duckdb::CatalogEntry* entry = FindRelation(context, name)) staged_ = &LakeTable::Writable(*entry).staged();
      });

      if (staged_ != nullptr) CheckSameLayout(definition, staged_->table());
      inputs = std::make_unique<LoadInputs>(context, session_.environment().store, request_);
      if (!inputs->parquet().empty() && !inputs->text().empty()) {
        throw Error(ErrorKind::kInvalidInput, "{} is Parquet and {} is text; load each kind on its own",
                    inputs->parquet()[0], inputs->text()[0].name);
      }
      if (inputs->parquet().empty()) SurveyTextFiles(context, inputs->text());
    });
    result_.files = inputs->parquet().size() + inputs->text().size();
    result_.created = staged_ == nullptr;
    const std::string rows =
        inputs->parquet().empty() ? "SELECT * FROM tarn_text_rows()" : SelectParquet(inputs->parquet());

    if (staged_ == nullptr) MakeSchemaFor(session_, name);
    const auto count =
        session_.Query(staged_ != nullptr ? Format("INSERT INTO {} BY NAME {}", QuoteDottedName(name), rows)
                                          : Format("CREATE TABLE {}{} AS {}", QuoteDottedName(name), clauses, rows));
    result_.rows = ParseNumber<int64_t>(count.at(0).at(0).value_or("")).value_or(0);
    return std::move(result_);
  }

 private:
  [[nodiscard]] std::vector<Field> TableColumns() const {
    return staged_ != nullptr ? staged_->table().metadata().schema().fields : std::vector<Field>();
  }

  void SurveyTextFiles(ClientContext& context, const std::vector<TextFile>& files) {
    TextOptions options = request_.text;
    options.new_fields = request_.evolve;
    const auto plan = std::make_shared<const TextPlan>(SurveyText(
        files, std::move(options), TableColumns(), context.db->NumberOfThreads(), [&] { CheckInterrupt(context); }));
    result_.notes = plan->notes;
    if (staged_ != nullptr && request_.evolve) Evolve(plan->record.field.type.fields);
    MatchColumns(SqlNames(plan->record.field.type.fields), files[0].name);
    PendingText::Of(context) = plan;
  }

  void Evolve(const std::vector<Field>& incoming) { result_.notes.append_range(AddMissingColumns(*staged_, incoming)); }

  void MatchColumns(const std::vector<std::string>& names, const std::string& file) {
    if (staged_ == nullptr) return;
    const std::vector<Field> columns = TableColumns();
    for (const std::string& name : names) {
      if (FindField(columns, name) != nullptr) continue;
      throw Error(ErrorKind::kInvalidInput,
                  "{}{} has a column {}, which table {} lacks; its columns are {}, and --evolve adds others", file,
                  result_.files > 1 ? " or another file" : "", name, staged_->table().name(),
                  Join(SqlNames(columns), ", "));
    }
    for (const Field& column : columns) {
      if (std::ranges::any_of(names, [&](const std::string& name) { return EqualsIgnoringCase(name, column.name); }))
        continue;
      if (column.required && !column.write_default)
        throw Error(ErrorKind::kInvalidInput, "{} has no column {}, which is NOT NULL in table {}", file, column.name,
                    staged_->table().name());
      result_.notes.push_back(Format("no file has column {}, so it is {} in the new rows", column.name,
                                     column.write_default ? "its default" : "NULL"));
    }
  }

  std::string SelectParquet(const std::vector<std::string>& files) {
    const std::string source = ReadParquetSql(files);
    if (staged_ == nullptr) return "SELECT * FROM " + source;

    std::vector<std::string> values;
    session_.WithConnection([&](duckdb::Connection& connection) {
      const auto described = connection.Prepare("SELECT * FROM " + source);
      if (described->HasError()) described->GetErrorObject().Throw();
      std::vector<Field> incoming;
      for (const auto& [name, type] : std::views::zip(described->GetNames(), described->GetTypes())) {
        if (type.IsNested() || (request_.evolve && FindField(TableColumns(), name) == nullptr))
          incoming.push_back(ToIcebergField(name, type));
      }
      if (request_.evolve) Evolve(incoming);
      MatchColumns(described->GetNames(), files[0]);
      // A cast would drop the fields that a struct lacks.
      if (const auto lacking = SchemaEditor(staged_->table().metadata()).AddMissing(incoming); !lacking.empty()) {
        throw Error(ErrorKind::kInvalidInput, "{} has a field {}, which table {} lacks; --evolve adds it", files[0],
                    Join(lacking[0], "."), staged_->table().name());
      }
      const std::vector<Field> columns = TableColumns();
      for (const auto& [name, type] : std::views::zip(described->GetNames(), described->GetTypes()))
        values.push_back(CheckedValue(name, type, *FindField(columns, name)));
    });
    return Format("SELECT {} FROM {}", Join(values, ", "), source);
  }

  /// SQL for a Parquet column as the table's.
  static std::string CheckedValue(const std::string& name, const LogicalType& stored, const Field& column) {
    const std::string value = Quote(name, '"');
    const std::string fault = MisfitSql(value, stored, column);
    return fault.empty() ? value
                         : Format("if({0} IS NULL, CAST({1} AS {2}), error(concat({3}, ': ', {0}))) AS {1}", fault,
                                  value, ToDuckType(column.type).ToString(), kParquetPlaceSql);
  }

  Session& session_;
  const LoadRequest& request_;
  StagedTable* staged_ = nullptr;  ///< Null if the table is new.
  LoadResult result_;
};

}  // namespace

LoadResult Load(Session& session, const LoadRequest& request) {
  session.Query("BEGIN");
  try {
    LoadResult result = Loader(session, request).Run();
    session.Query("COMMIT");
    return result;
  } catch (const Error&) {
    if (session.in_transaction()) session.Query("ROLLBACK");
    throw;
  }
}

}  // namespace tarn
