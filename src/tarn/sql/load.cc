#include "tarn/sql/load.h"

#include <algorithm>
#include <duckdb/function/cast_rules.hpp>

#include "tarn/base/error.h"
#include "tarn/base/text.h"
#include "tarn/engine/type_mapping.h"
#include "tarn/sql/exact_values.h"
#include "tarn/sql/load_inputs.h"
#include "tarn/sql/load_sql.h"
#include "tarn/sql/table_clauses.h"
#include "tarn/sql/table_names.h"
#include "tarn/sql/text_rows.h"
#include "tarn/table/commit_loop.h"
#include "tarn/table/schema_editor.h"

namespace tarn {
namespace {

class Loader {
 public:
  Loader(Session& session, const LoadRequest& request, const LoadInputs& inputs)
      : session_(session), request_(request), inputs_(inputs) {}

  LoadResult Run() && {
    TableDefinition definition;
    const std::string clauses = LayoutClauses(request_, definition);
    std::vector<std::string> name;
    session_.WithConnection([&](duckdb::Connection& connection) {
      ClientContext& context = *connection.context;
      name = ParseDottedName(request_.table);
      context.RunFunctionInTransaction([&] {
        if (duckdb::CatalogEntry* entry = FindRelation(context, name)) staged_ = &LakeTable::Writable(*entry).staged();
      });

      if (staged_ != nullptr) CheckSameLayout(definition, staged_->table());
      if (!inputs_.parquet().empty() && !inputs_.text().empty()) {
        throw Error(ErrorKind::kInvalidInput, "{} is Parquet and {} is text; load each kind on its own",
                    inputs_.parquet()[0], inputs_.text()[0].name);
      }
      if (inputs_.parquet().empty()) SurveyTextFiles(context, inputs_.text());
    });
    result_.files = inputs_.parquet().size() + inputs_.text().size();
    result_.created = staged_ == nullptr;
    const std::string rows =
        inputs_.parquet().empty() ? "SELECT * FROM tarn_text_rows()" : SelectParquet(inputs_.parquet(), definition);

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

  std::string SelectParquet(const std::vector<std::string>& files, const TableDefinition& definition) {
    const std::string source = ReadParquetSql(files);
    const auto asked = definition.properties.find(property::kFormatVersion);
    int version =
        asked != definition.properties.end() ? ParseNumber<int>(asked->second).value_or(0) : kDefaultFormatVersion;
    if (staged_ != nullptr) version = staged_->table().metadata().format_version;
    std::vector<std::string> values;
    session_.WithConnection([&](duckdb::Connection& connection) {
      const auto described = connection.Prepare("SELECT * FROM " + source);
      if (described->HasError()) described->GetErrorObject().Throw();
      const auto given = std::views::zip(described->GetNames(), described->GetTypes());
      std::vector<Field> incoming;
      for (const auto& [name, type] : given) {
        if (staged_ == nullptr || type.IsNested() || (request_.evolve && FindField(TableColumns(), name) == nullptr))
          incoming.push_back(ColumnFor(name, type, version));
      }
      if (staged_ != nullptr) FitTable(described->GetNames(), incoming, files[0]);
      const std::vector<Field> columns = staged_ != nullptr ? TableColumns() : incoming;
      for (const auto& [name, type] : given) {
        const Field& column = *FindField(columns, name);
        // A new table takes any other type as it is, or as a wider one.
        const bool is_as_given = staged_ == nullptr && column.type == ToIcebergField(name, type).type;
        values.push_back(is_as_given ? Quote(name, '"') : ExactValueSql(name, type, column, kParquetPlaceSql));
      }
    });
    return Format("SELECT {} FROM {}", Join(values, ", "), source);
  }

  /// `incoming` has those of the file's columns that the table may lack, or lack a field of.
  void FitTable(const std::vector<std::string>& names, const std::vector<Field>& incoming, const std::string& file) {
    if (request_.evolve) Evolve(incoming);
    MatchColumns(names, file);
    if (const auto lacking = SchemaEditor(staged_->table().metadata()).AddMissing(incoming); !lacking.empty()) {
      throw Error(ErrorKind::kInvalidInput, "{} has a field {}, which table {} lacks; --evolve adds it", file,
                  Join(lacking[0], "."), staged_->table().name());
    }
  }

  Session& session_;
  const LoadRequest& request_;
  const LoadInputs& inputs_;
  StagedTable* staged_ = nullptr;  ///< Null if the table is new.
  LoadResult result_;
};

}  // namespace

LoadResult Load(Session& session, const LoadRequest& request) {
  constexpr int kMaxAttempts = 200;
  std::unique_ptr<LoadInputs> inputs;
  session.WithConnection([&](duckdb::Connection& connection) {
    inputs = std::make_unique<LoadInputs>(*connection.context, session.environment().store, request);
  });
  for (int attempt = 0;; ++attempt) {
    std::optional<LoadResult> staged;
    try {
      session.Transact([&] {
        staged = Loader(session, request, *inputs).Run();
        return true;
      });
      return std::move(staged).value_or(LoadResult());
    } catch (const Error& error) {
      // Another load may have made the table, or added its columns, first.
      const bool is_race = error.kind() == ErrorKind::kConflict || error.kind() == ErrorKind::kAlreadyExists;
      if (!staged || !is_race || attempt == kMaxAttempts) throw;
    }
    BackOff(session.environment(), {}, attempt);
  }
}

}  // namespace tarn
