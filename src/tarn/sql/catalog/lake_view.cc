#include "tarn/sql/catalog/lake_view.h"

#include <duckdb/catalog/catalog_entry/view_catalog_entry.hpp>
#include <duckdb/parser/parsed_data/create_view_info.hpp>
#include <duckdb/parser/statement/select_statement.hpp>
#include <duckdb/planner/binder.hpp>

#include "tarn/base/error.h"
#include "tarn/base/text.h"
#include "tarn/engine/duckdb/store_file_system.h"
#include "tarn/engine/types/type_mapping.h"
#include "tarn/format/metadata/view_update.h"
#include "tarn/format/properties.h"
#include "tarn/sql/catalog/definer_scan.h"
#include "tarn/sql/catalog/foreign_view.h"
#include "tarn/sql/catalog/lake_catalog.h"
#include "tarn/sql/catalog/lake_schema.h"
#include "tarn/sql/catalog/view_columns.h"
#include "tarn/sql/parse/column_definitions.h"
#include "tarn/sql/parse/dialect.h"
#include "tarn/sql/parse/table_clauses.h"
#include "tarn/sql/statements/statements.h"

namespace tarn {
namespace {

/// The summary entry with the names that a view's query gave its columns, separated by commas.
constexpr std::string_view kQueryColumns = "tarn.query-columns";
/// The summary entry with what RecordStarColumns gave.
constexpr std::string_view kStarColumns = "tarn.star-columns";

duckdb::unique_ptr<duckdb::SelectStatement> ParseQuery(const std::string& sql) {
  duckdb::Parser parser;
  parser.ParseQuery(sql);
  if (parser.statements.size() != 1 || parser.statements[0]->type != duckdb::StatementType::SELECT_STATEMENT) {
    throw Error(ErrorKind::kInvalidInput, "a view takes one query, and a PIVOT in it must list its values with IN");
  }
  return duckdb::unique_ptr_cast<duckdb::SQLStatement, duckdb::SelectStatement>(std::move(parser.statements[0]));
}

/// Empty if the view has no query in Tarn's dialect. It keeps its columns when a table under its `*` gains or reorders
/// some.
std::string QueryOf(const ViewVersion& version) {
  const auto text =
      std::ranges::find(version.texts, kViewDialect, [](const ViewText& one) { return Lower(one.dialect); });
  if (text == version.texts.end()) return "";
  const auto columns = version.summary.find(kQueryColumns);
  if (columns == version.summary.end()) return text->sql;
  return Format("SELECT {} FROM ({}\n)", JoinEach(Split(columns->second, ','), ", ", SqlName), text->sql);
}

class LakeView final : public duckdb::ViewCatalogEntry {
 public:
  LakeView(ClientContext& context, LakeSchema& parent, duckdb::CreateViewInfo& info, ViewPtr view,
           std::exception_ptr failure)
      : ViewCatalogEntry(parent.catalog, parent, info),
        context_(context),
        view_(std::move(view)),
        failure_(std::move(failure)) {}

  const duckdb::SelectStatement& GetQuery() override {
    if (failure_) std::rethrow_exception(failure_);
    auto& parent = schema.Cast<LakeSchema>();
    const TableName view_name{parent.space(), name};
    if (!query) return Translated(view_name);
    const ViewVersion& version = view_->version();
    if (const std::string scan = DefinerReads(version) ? DefinerScanSql(context_, parent, view_name) : "";
        !scan.empty())
      return *(bound_query_ = ParseQuery(scan));
    const auto star_columns = version.summary.find(kStarColumns);
    if (star_columns == version.summary.end()) return *query;
    bound_query_ = duckdb::unique_ptr_cast<duckdb::SQLStatement, duckdb::SelectStatement>(query->Copy());
    KeepStarColumns(context_, parent, *bound_query_, star_columns->second);
    return *bound_query_;
  }

  [[nodiscard]] std::string ToSQL() const override { return query ? ViewCatalogEntry::ToSQL() : ""; }

 private:
  const duckdb::SelectStatement& Translated(const TableName& view_name) {
    if (bound_query_) return *bound_query_;
    // This stands while the query is checked, which binds the views that it reads.
    failure_ = std::make_exception_ptr(Error(ErrorKind::kInvalidInput, "view {} reads itself", view_name.ToString()));
    try {
      bound_query_ = WithContext([&] { return "cannot read view " + view_name.ToString(); },
                                 [&] { return TranslateView(context_, *view_); });
    } catch (const std::exception&) {
      failure_ = std::current_exception();
      throw;
    }
    failure_ = nullptr;
    return *bound_query_;
  }

  ClientContext& context_;
  ViewPtr view_;
  duckdb::unique_ptr<duckdb::SelectStatement> bound_query_;  ///< What is run, if that is not `query`.
  std::exception_ptr failure_;
};

void DescribeView(const ViewMetadata& view, duckdb::CreateViewInfo& info) {
  const std::vector<Field>& columns = view.schema().fields;
  info.names = info.aliases = SqlNames(columns);
  info.types = ToDuckTypes(columns);
  for (const auto& [name, column] : std::views::zip(info.names, columns)) {
    if (!column.doc.empty()) info.column_comments_map[name] = column.doc;
  }
  for (const auto& [key, value] : view.properties) {
    info.tags[key] = value;
    if (key == property::kComment) info.comment = value;
  }
  info.sql = QueryOf(view.version());
  if (!info.sql.empty()) info.query = ParseQuery(info.sql);
}

}  // namespace

std::vector<Field> TakeViewColumns(Tokens& tokens) {
  std::vector<Field> columns;
  if (!tokens.Peek().Is("(")) return columns;
  tokens.List([&] {
    columns.push_back({.name = tokens.TakeName()});
    if (tokens.Accept("COMMENT")) columns.back().doc = tokens.TakeString();
  });
  return columns;
}

ViewVersion BindViewQuery(ClientContext& context, const LakeName& place, const std::string& sql,
                          std::vector<Field>& columns) {
  duckdb::vector<LogicalType> types;
  duckdb::vector<std::string> names;
  duckdb::Binder::BindView(context, *ParseQuery(sql), kLakeName, place.schema.name, nullptr, SqlNames(columns), types,
                           names);
  duckdb::QueryResult::DeduplicateColumns(names);
  for (size_t i = 0; i < names.size(); ++i) {
    if (i == columns.size()) columns.push_back({.name = names[i]});
    columns[i].type = ToIcebergField(columns[i].name, types[i]).type;
  }
  ViewVersion version{.timestamp_ms = place.schema.changes().caches().environment.clock.NowMs(),
                      .summary = {{"engine-name", "tarn"}},
                      .texts = {{std::string(kViewDialect), sql}},
                      .default_namespace = place.name.space};
  if (std::string record = RecordStarColumns(context, place.schema, *ParseQuery(sql)); !record.empty())
    version.summary.emplace(kStarColumns, std::move(record));
  // The name that DuckDB makes up for an expression may change with its version.
  if (std::ranges::none_of(names,
                           [](const std::string& name) { return name.find_first_of(",()'[ ") != std::string::npos; })) {
    version.summary.emplace(kQueryColumns, Join(names, ","));
  }
  return version;
}

std::unique_ptr<duckdb::CatalogEntry> ViewEntry(ClientContext& context, LakeSchema& parent, const TableName& name) {
  duckdb::CreateViewInfo info(parent, name.name);
  ViewPtr view;
  std::exception_ptr failure;
  try {
    view = parent.changes().OpenView(name);
    DescribeView(*view, info);

  } catch (const std::exception& error) {
    failure = std::make_exception_ptr(
        Error(ErrorKind::kUnsupported, "cannot read view {}: {}", name.ToString(), MessageOf(error)));
  }
  return std::make_unique<LakeView>(context, parent, info, view, failure);
}

std::string CreateViewStatement(ClientContext& context, Tokens& tokens) {
  tokens.Expect("CREATE");
  const bool replaces = tokens.Accept("OR REPLACE");
  tokens.Expect("VIEW");
  const bool if_missing = tokens.Accept("IF NOT EXISTS");
  const auto place = PlaceInLake(context, tokens.TakeDottedName());
  if (!place) return std::string(tokens.sql());
  std::vector<Field> columns = TakeViewColumns(tokens);
  bool has_definer = false;
  const auto take_security = [&] {
    if (!tokens.Accept("SQL SECURITY") && !tokens.Accept("SECURITY")) return;
    if (!tokens.Peek().IsAny({"DEFINER", "INVOKER"})) tokens.Fail("DEFINER or INVOKER");
    has_definer = tokens.Next().Is("DEFINER");
  };
  take_security();
  TableDefinition clauses;
  if (ParseTableClauses(tokens, clauses) || !clauses.partitioning.empty() || !clauses.sorting.empty()) {
    throw Error(ErrorKind::kInvalidInput, "a view stores no rows, so it takes only COMMENT and TBLPROPERTIES");
  }
  take_security();
  tokens.Expect("AS");

  Transaction& changes = place->Change(context);
  if (const auto existing = changes.ResolveView(place->name); existing && !replaces) {
    if (if_missing) return "";
    throw Error(ErrorKind::kAlreadyExists, "view {} already exists; use CREATE OR REPLACE VIEW", existing->ToString());
  }
  StatementOptions& options = StatementOptions::Of(context);
  options.found.clear();
  ViewVersion version = BindViewQuery(context, *place, ToDuckDialect(Trim(tokens.Rest())), columns);
  if (has_definer && options.uses_stored_macro)
    throw Error(
        ErrorKind::kUnsupported,
        "a view with SECURITY DEFINER cannot use a stored macro, which others could change; write out its expression");
  if (has_definer) SetDefinerReads(version, options.found);
  changes.EditView(place->name, [&](ViewMetadata& view) {
    for (const auto& [key, value] : clauses.properties) view.properties[key] = value;
    AddVersion(view, std::move(version), std::move(columns));
  });
  return "";
}

}  // namespace tarn
