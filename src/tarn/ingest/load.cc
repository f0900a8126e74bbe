#include "tarn/ingest/load.h"

#include <algorithm>
#include <set>

#include "tarn/base/error.h"
#include "tarn/base/text.h"
#include "tarn/engine/types/default_values.h"
#include "tarn/engine/types/type_mapping.h"
#include "tarn/format/properties.h"
#include "tarn/ingest/load_inputs.h"
#include "tarn/ingest/load_table.h"
#include "tarn/records/file_names.h"
#include "tarn/sql/catalog/table_names.h"
#include "tarn/sql/inputs/exact_values.h"
#include "tarn/sql/inputs/parquet_inputs.h"
#include "tarn/sql/inputs/text_rows.h"
#include "tarn/sql/parse/column_definitions.h"
#include "tarn/sql/parse/table_clauses.h"
#include "tarn/table/operations/schema_editor.h"
#include "tarn/table/table_rules.h"

namespace tarn {
namespace {

class Loader {
 public:
  Loader(Session& session, const LoadRequest& request, const LoadInputs& inputs)
      : session_(session), request_(request), inputs_(inputs) {}

  LoadResult Run() && {
    const TableDefinition definition = LayoutOf(request_);
    result_.files = std::ssize(inputs_.parquet()) + std::ssize(inputs_.text());
    std::vector<std::string> name;
    std::string rows;
    session_.WithConnection([&](duckdb::Connection& connection) {
      ClientContext& context = *connection.context;
      name = ParseDottedName(request_.table);
      context.RunFunctionInTransaction([&] {
        if (duckdb::CatalogEntry* entry = FindRelation(context, name)) staged_ = &LakeTable::Writable(*entry).staged();
      });

      if (request_.creates.value_or(staged_ == nullptr) != (staged_ == nullptr))
        throw Error(ErrorKind::kInvalidInput, "table {} {}", Join(name, "."),
                    staged_ == nullptr ? "does not exist; create it, or correct the name"
                                       : "already exists; choose another name, or add to it");
      if (staged_ != nullptr) CheckSameLayout(definition, staged_->table());
      if (!inputs_.parquet().empty() && !inputs_.text().empty()) {
        throw Error(ErrorKind::kInvalidInput, "{} is Parquet and {} is text; load each kind on its own",
                    inputs_.parquet()[0], inputs_.text()[0].name);
      }
      rows = inputs_.parquet().empty() ? SelectText(context) : SelectParquet(context, definition);
    });
    result_.created = staged_ == nullptr;
    const std::vector<Field> columns = result_.created ? incoming_ : TableColumns();
    for (const Field& field : incoming_)
      result_.columns.emplace_back(field.name, ToSql(FindField(columns, field.name)->type));
    if (request_.dry_run) return std::move(result_);
    if (result_.created)
      CreateTable(session_, name, definition, incoming_);
    else
      NoteUnusedFolders();
    const char* verb = request_.upserts ? "OR REPLACE INTO" : "INTO";
    const auto count = session_.Query(Format("INSERT {} {} BY NAME {} {}", request_.replaces ? "OVERWRITE" : verb,
                                             QuoteDottedName(name), SliceSql(), rows));
    result_.rows = ParseNumber<int64_t>(count.at(0).at(0).value_or("")).value_or(0);
    return std::move(result_);
  }

 private:
  [[nodiscard]] std::vector<Field> TableColumns() const {
    return staged_ != nullptr ? staged_->table().metadata().schema().fields : std::vector<Field>();
  }

  [[nodiscard]] std::string SliceSql() const {
    if (request_.replace_where.empty()) return "";
    const std::string sql = Format("({}{})", request_.replace_where, request_.replace_where.contains("--") ? "\n" : "");
    Tokens tokens(sql);
    tokens.SkipGroup();
    if (!tokens.AtEnd() || SplitStatements(sql).size() != 1)
      throw Error(ErrorKind::kInvalidInput, "--replace-where takes one condition");
    return "REPLACE WHERE " + sql;
  }

  [[nodiscard]] std::string DefaultSql(const Field& column) const {
    const std::string sql = staged_ != nullptr ? DefaultExpression(staged_->table().metadata(), column.name) : "";
    return sql.empty() ? "" : duckdb::Parser::ParseExpressionList(sql).at(0)->ToString();
  }

  void AddFileColumn() {
    if (request_.file_column.empty()) return;
    if (FindField(incoming_, request_.file_column) != nullptr)
      throw Error(ErrorKind::kInvalidInput, "the files have a column {}; give --file-column another name",
                  request_.file_column);
    incoming_.push_back({.name = request_.file_column, .type = {.kind = TypeKind::kString}});
  }

  std::string SelectText(ClientContext& context) {
    TextOptions options = request_.text;
    options.new_fields = request_.evolve;
    options.reads_folders = true;
    const auto plan =
        std::make_shared<const TextPlan>(SurveyText(inputs_.text(), std::move(options), TableColumns(),
                                                    context.db->NumberOfThreads(), [&] { CheckInterrupt(context); }));
    result_.notes = plan->notes;
    incoming_ = plan->record.field.type.fields;
    FitTable(inputs_.text()[0].name);
    PendingText::Of(context) = plan;
    return request_.file_column.empty()
               ? "SELECT * FROM tarn_text_rows()"
               : Format("SELECT * FROM tarn_text_rows(file_column => {})", SqlString(request_.file_column));
  }

  void NoteUnusedFolders() {
    std::set<std::string> unused;
    for (const NamedFile& file : inputs_.all()) {
      for (const std::string& name : std::views::keys(FolderColumns(file.path))) {
        if (FindField(incoming_, name) == nullptr && unused.insert(name).second)
          result_.notes.push_back(Format("folders name a column {}, which the table lacks; --evolve adds it", name));
      }
    }
  }

  void MatchColumns(const std::vector<std::string>& names, const std::string& file) {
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
      const bool has_default = column.write_default || !DefaultSql(column).empty();
      if (column.required && !has_default)
        throw Error(ErrorKind::kInvalidInput, "{} has no column {}, which is NOT NULL in table {}", file, column.name,
                    staged_->table().name());
      result_.notes.push_back(Format("no file has column {}, so it is {} in the new rows", column.name,
                                     has_default ? "its default" : "NULL"));
    }
  }

  std::string SelectParquet(ClientContext& context, const TableDefinition& definition) {
    const auto files =
        std::make_shared<const ParquetInputs>(context, inputs_.store(), inputs_.parquet(), TableColumns(),
                                              staged_ == nullptr || request_.evolve, ParquetInputs::Order::kAny);
    ParquetInputs::Of(context) = files;
    const auto asked = definition.properties.find(property::kFormatVersion);
    int version =
        asked != definition.properties.end() ? ParseNumber<int>(asked->second).value_or(0) : kDefaultFormatVersion;
    if (staged_ != nullptr) version = staged_->table().metadata().format_version;
    for (const Field& column : files->Columns()) incoming_.push_back(ColumnFor(column, version));
    FitTable(inputs_.parquet()[0]);

    const std::vector<Field> columns = staged_ != nullptr ? TableColumns() : incoming_;
    std::vector<std::string> selects;
    for (const ParquetGroup& group : files->groups()) {
      const auto value = [&](const Field& incoming) {
        const Field& column = *FindField(columns, incoming.name);
        const Field* given = FindField(group.given, incoming.name);
        if (given != nullptr)
          return ExactValueSql(given->name, ToDuckType(given->type), column, ParquetInputs::kPlaceSql);
        std::string other = incoming.name == request_.file_column ? "tarn_path" : DefaultSql(column);
        if (other.empty()) other = DefaultValue(column, &Field::write_default).ToSQLString();
        return Format("{} AS {}", other, SqlIdentifier(column.name));
      };
      selects.push_back(
          Format("SELECT {} FROM {}", JoinEach(incoming_, ", ", value), ParquetInputs::RowsSql(selects.size())));
    }
    return Join(selects, " UNION ALL ");
  }

  /// Checks that the table has a place for all that comes, or makes one under --evolve.
  void FitTable(const std::string& file) {
    AddFileColumn();
    if (staged_ == nullptr) return;
    if (request_.evolve) result_.notes.append_range(AddMissingColumns(*staged_, incoming_));
    MatchColumns(SqlNames(incoming_), file);
    if (const auto lacking = SchemaEditor(staged_->table().metadata()).AddMissing(incoming_); !lacking.empty()) {
      throw Error(ErrorKind::kInvalidInput, "{} has a field {}, which table {} lacks; --evolve adds it", file,
                  Join(lacking[0], "."), staged_->table().name());
    }
  }

  Session& session_;
  const LoadRequest& request_;
  const LoadInputs& inputs_;
  StagedTable* staged_ = nullptr;  ///< Null if the table is new.
  std::vector<Field> incoming_;    ///< The columns of the files.
  LoadResult result_;
};

}  // namespace

std::string LoadRequest::Describe() const { return table + ' ' + JoinEach(files, " ", PublicName); }

LoadResult Load(Session& session, const LoadRequest& request) {
  const std::shared_ptr<InputStore> store = OpenInputStore(session, request);
  std::unique_ptr<LoadInputs> inputs;
  session.WithConnection([&](duckdb::Connection& connection) {
    inputs = std::make_unique<LoadInputs>(*connection.context, *store, request);
  });
  for (Retry retry = session.environment().StartRetry(kConflictRetries);;) {
    std::optional<LoadResult> staged;
    try {
      session.Transact([&] {
        session.ResetUsage();
        staged = Loader(session, request, *inputs).Run();
        return !request.dry_run;
      });
      return std::move(staged).value_or(LoadResult());
    } catch (const Error& error) {
      // Another load may have made the table, or added its columns, first.
      const bool is_race = error.kind() == ErrorKind::kConflict || error.kind() == ErrorKind::kAlreadyExists;
      if (!staged || !is_race || !retry.Again()) throw;
    }
  }
}

}  // namespace tarn
