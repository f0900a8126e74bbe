#include "tarn/sql/catalog/table_names.h"

#include <duckdb/parser/qualified_name.hpp>
#include <duckdb/planner/binder.hpp>
#include <duckdb/transaction/meta_transaction.hpp>

#include "tarn/base/error.h"
#include "tarn/base/text.h"
#include "tarn/catalog/materialized_views.h"
#include "tarn/sql/catalog/lake_catalog.h"
#include "tarn/sql/catalog/lake_schema.h"

namespace tarn {
namespace {

/// Catalog, schema and table. Those left out are empty.
std::vector<std::string> InThreeParts(std::vector<std::string> name) {
  if (name.size() > 3)
    throw duckdb::CatalogException("%s has too many parts; use catalog.schema.table", Join(name, "."));
  name.insert(name.begin(), 3 - name.size(), "");
  return name;
}

std::optional<LakeName> NameIn(duckdb::SchemaCatalogEntry& parent, const std::string& name, bool is_view) {
  auto* schema = dynamic_cast<LakeSchema*>(&parent);
  return schema == nullptr ? std::nullopt : std::optional(LakeName{*schema, {schema->space(), name}, is_view});
}

duckdb::CatalogEntry* Lookup(ClientContext& context, const std::vector<std::string>& parts,
                             duckdb::OnEntryNotFound if_missing) {
  std::vector<std::string> name = InThreeParts(parts);
  duckdb::Binder::BindSchemaOrCatalog(context, name[0], name[1]);
  return duckdb::Catalog::GetEntry(context, name[0], name[1], {duckdb::CatalogType::TABLE_ENTRY, name[2]}, if_missing)
      .get();
}

}  // namespace

std::vector<std::string> ParseDottedName(const std::string& text) {
  std::vector<std::string> parts = duckdb::QualifiedName::ParseComponents(text);
  if (parts.empty() || std::ranges::contains(parts, ""))
    throw duckdb::InvalidInputException("'%s' is not a table's name; use schema.table", text);
  return parts;
}

std::string QuoteDottedName(const std::vector<std::string>& parts) {
  std::string sql;
  for (const std::string& part : parts) sql += (sql.empty() ? "" : ".") + SqlIdentifier(part);
  return sql;
}

duckdb::CatalogEntry* FindRelation(ClientContext& context, const std::vector<std::string>& name) {
  return Lookup(context, name, duckdb::OnEntryNotFound::RETURN_NULL);
}

Transaction& LakeName::Change(ClientContext& context) const {
  duckdb::MetaTransaction::Get(context).ModifyDatabase(schema.catalog.GetAttached(),
                                                       duckdb::DatabaseModificationType::ALTER_TABLE);
  return schema.changes();
}

void LakeName::CheckKind(bool says_view, std::string_view verb) const {
  if (says_view != is_view)
    throw Error(ErrorKind::kInvalidInput, "{} is a {}; use {} {}", name.ToString(), is_view ? "view" : "table", verb,
                is_view ? "VIEW" : "TABLE");
}

bool HasDefinition(const LakeName& table) {
  Transaction& changes = table.schema.changes();
  const auto view =
      table.schema.catalog.GetName() == kLakeName ? changes.ResolveView(DefinitionOf(table.name)) : std::nullopt;
  return view && changes.OpenView(*view)->version().storage_table;
}

std::optional<LakeName> FindInLake(ClientContext& context, const std::vector<std::string>& name) {
  duckdb::CatalogEntry& entry = *Lookup(context, name, duckdb::OnEntryNotFound::THROW_EXCEPTION);
  return NameIn(entry.ParentSchema(), entry.name, entry.type == duckdb::CatalogType::VIEW_ENTRY);
}

std::optional<LakeName> PlaceInLake(ClientContext& context, const std::vector<std::string>& name) {
  const std::vector<std::string> parts = InThreeParts(name);
  duckdb::CreateTableInfo info(parts[0], parts[1], parts[2]);
  return NameIn(duckdb::Binder::CreateBinder(context)->BindSchema(info), parts[2], /*is_view=*/false);
}

bool ExtendsLakeTable(ClientContext& context, const std::vector<std::string>& name) {
  if (name.size() > 4 || (name.size() < 4 && FindRelation(context, name) != nullptr)) return false;
  return dynamic_cast<LakeTable*>(FindRelation(context, {name.begin(), name.end() - 1})) != nullptr;
}

LakeTable& FindLakeTable(ClientContext& context, const std::vector<std::string>& name) {
  return LakeTable::Writable(*Lookup(context, name, duckdb::OnEntryNotFound::THROW_EXCEPTION));
}

}  // namespace tarn
