// SHOW VIEWS, SHOW TBLPROPERTIES, SHOW CREATE and DESCRIBE EXTENDED. Each becomes a query for its answer.

#include "tarn/base/error.h"
#include "tarn/base/text.h"
#include "tarn/catalog/definer_views.h"
#include "tarn/catalog/materialized_views.h"
#include "tarn/index/table_state.h"
#include "tarn/sql/catalog/lake_schema.h"
#include "tarn/sql/metadata_tables/metadata_tables.h"
#include "tarn/sql/metadata_tables/value_rows.h"
#include "tarn/sql/parse/column_definitions.h"
#include "tarn/sql/parse/constraints.h"
#include "tarn/sql/statement_options.h"
#include "tarn/sql/statements/statements.h"

namespace tarn {
namespace {

using Rows = std::vector<std::vector<std::string>>;

LakeName TakeRelation(ClientContext& context, Tokens& tokens) {
  const std::vector<std::string> name = tokens.TakeDottedName();
  const auto found = FindInLake(context, name);
  if (!found) throw Error(ErrorKind::kUnsupported, "{} is not in the lake; use DESCRIBE", Join(name, "."));
  return *found;
}

const TableMetadata& MetadataOf(const LakeName& table) {
  return table.schema.changes().Open(table.name).table().metadata();
}
const ViewMetadata& ViewOf(const LakeName& view) { return *view.schema.changes().OpenView(view.name); }

Properties PropertiesOf(const LakeName& relation) {
  if (!relation.is_view) return ShownProperties(MetadataOf(relation));
  Properties properties = ViewOf(relation).properties;
  properties["location"] = ViewOf(relation).location;
  return properties;
}

std::string TransformSql(const TableMetadata& table, FieldId source, const Transform& transform) {
  std::string column =
      JoinEach(table.schema().PathTo(source), ".", [](const Field* field) { return SqlName(field->name); });
  if (transform.kind == Transform::Kind::kIdentity) return column;
  const std::string name = transform.ToString();
  return transform.width == 0 ? Format("{}({})", name, column)
                              : Format("{}({}, {})", name.substr(0, name.find('[')), transform.width, column);
}

std::string PartitioningSql(const TableMetadata& table) {
  std::vector<std::string> fields;
  for (const PartitionField& field : table.spec().fields) {
    if (field.transform.kind != Transform::Kind::kVoid)
      fields.push_back(TransformSql(table, field.source_id, field.transform));
  }
  return Join(fields, ", ");
}

std::string OrderSql(const TableMetadata& table) {
  return JoinEach(table.sort_order().fields, ", ", [&](const SortField& field) {
    return Format("{} {} NULLS {}", TransformSql(table, field.source_id, field.transform),
                  field.descending ? "DESC" : "ASC", field.nulls_first ? "FIRST" : "LAST");
  });
}

/// Nothing if there are no `items`.
std::string Clause(std::string_view name, const std::string& items) {
  return items.empty() ? "" : Format("\n{} ({})", name, items);
}

}  // namespace

std::string Show(ClientContext& context, Listing listing) {
  StatementOptions::Of(context).shown = std::move(listing);
  return "FROM tarn_shown()";
}

duckdb::TableFunction ShownFunction() {
  duckdb::TableFunction function = ValueRowsFunction("tarn_shown");
  function.bind = [](ClientContext& context, auto&, auto& types,
                     auto& names) -> duckdb::unique_ptr<duckdb::FunctionData> {
    ValueTable table = ValuesOf(StatementOptions::Of(context).shown);
    if (table.columns.empty()) throw duckdb::BinderException("tarn_shown serves SHOW, and cannot be called");
    auto shown = duckdb::make_uniq<ValueRows>();
    shown->columns = table.columns;
    shown->start = [rows = std::move(table.rows)](ClientContext&) { return OneBatch(rows); };
    shown->Describe(types, names);
    return shown;
  };
  return function;
}

std::string ShowViewsStatement(ClientContext& /*context*/, Tokens& tokens) {
  tokens.Expect("SHOW VIEWS");
  std::string filter = "temporary OR (database_name = current_database() AND schema_name = current_schema())";
  if (tokens.Accept("IN") || tokens.Accept("FROM")) {
    filter =
        Format("lower({}) IN (lower(database_name), lower(schema_name), lower(database_name || '.' || schema_name))",
               SqlString(Join(tokens.TakeDottedName(), ".")));
  }
  const std::string pattern = tokens.Accept("LIKE") ? tokens.TakeString() : "*";
  tokens.ExpectEnd();
  return Format(
      R"(SELECT schema_name AS namespace, view_name AS "viewName", temporary AS "isTemporary" FROM duckdb_views() )"
      "WHERE NOT internal AND ({}) AND view_name ILIKE replace({}, '*', '%') ORDER BY ALL",
      filter, SqlString(pattern));
}

std::string ShowPropertiesStatement(ClientContext& context, Tokens& tokens) {
  tokens.Expect("SHOW TBLPROPERTIES");
  const Properties properties = PropertiesOf(TakeRelation(context, tokens));
  std::vector<std::string> keys;
  if (!tokens.AtEnd()) tokens.List([&] { keys.push_back(tokens.TakeString()); });
  tokens.ExpectEnd();
  Rows rows;
  for (const auto& [key, value] : properties) {
    if (keys.empty() || std::ranges::contains(keys, key)) rows.push_back({key, value});
  }
  return Show(context, {{"key", "value"}, rows});
}

std::string ShowCreateStatement(ClientContext& context, Tokens& tokens) {
  tokens.Expect("SHOW CREATE");
  if (!tokens.Accept("VIEW") && !tokens.Accept("MATERIALIZED VIEW")) tokens.Expect("TABLE");
  const LakeName relation = TakeRelation(context, tokens);
  tokens.ExpectEnd();
  Properties properties = PropertiesOf(relation);
  std::erase_if(properties, [](const auto& entry) {
    return entry.first == "location" || entry.first == kMaterializedKey || entry.first.starts_with(TableState::kKey);
  });
  const std::string settings = Clause("TBLPROPERTIES", JoinEach(properties, ",", [](const auto& entry) {
                                        return Format("\n  {} = {}", SqlString(entry.first), SqlString(entry.second));
                                      }));
  const std::string name = SqlName(relation.schema.name) + "." + SqlName(relation.name.name);
  const auto column = [](const Field& field) {
    return SqlName(field.name) + (field.doc.empty() ? "" : " COMMENT " + SqlString(field.doc));
  };
  std::string sql;
  if (relation.is_view) {
    const ViewMetadata& view = ViewOf(relation);
    sql = Format("CREATE VIEW {} ({}){}{}\nAS {}", name, JoinEach(view.schema().fields, ", ", column), settings,
                 DefinerReads(view.version()) ? "\nSECURITY DEFINER" : "", view.version().texts.at(0).sql);
  } else if (const TableMetadata& table = MetadataOf(relation); HasDefinition(relation)) {
    sql = Format("CREATE MATERIALIZED VIEW {} ({}){}{}{}\nAS {}", name, JoinEach(table.schema().fields, ", ", column),
                 Clause("PARTITIONED BY", PartitioningSql(table)), Clause("SORTED BY", OrderSql(table)), settings,
                 relation.schema.changes().OpenView(DefinitionOf(relation.name))->version().texts.at(0).sql);
  } else {
    sql = Format(
        "CREATE TABLE {} (\n  {}{}){}{}{}", name,
        JoinEach(table.schema().fields, ",\n  ", [](const Field& field) { return ToSql(field); }),
        table.schema().identifier_field_ids.empty() ? "" : Format(",\n  PRIMARY KEY ({})", KeySql(table.schema())),
        Clause("PARTITIONED BY", PartitioningSql(table)), Clause("SORTED BY", OrderSql(table)), settings);
  }
  return Show(context, {{"createtab_stmt"}, {{sql}}});
}

std::string DescribeStatement(ClientContext& context, Tokens& tokens) {
  tokens.Expect("DESCRIBE");
  tokens.Accept("TABLE");
  tokens.Next();
  // It is the name of a table.
  if (!tokens.Peek().is_name()) return std::string(tokens.sql());
  const LakeName relation = TakeRelation(context, tokens);
  tokens.ExpectEnd();
  Rows rows;
  for (const Field& column : (relation.is_view ? ViewOf(relation).schema() : MetadataOf(relation).schema()).fields)
    rows.push_back({column.name, ToSql(column.type), column.doc});
  if (relation.is_view) {
    rows.push_back({"# View text", ViewOf(relation).version().texts.at(0).sql, ""});
  } else {
    rows.push_back({"# Partitioned by", PartitioningSql(MetadataOf(relation)), ""});
    rows.push_back({"# Sorted by", OrderSql(MetadataOf(relation)), ""});
  }
  for (const auto& [key, value] : PropertiesOf(relation)) rows.push_back({"# " + key, value, ""});
  return Show(context, {{"col_name", "data_type", "comment"}, rows});
}

}  // namespace tarn
