#include "tarn/sql/catalog/lake_schema.h"

#include <duckdb/parser/constraints/not_null_constraint.hpp>
#include <duckdb/parser/parsed_data/alter_table_info.hpp>
#include <duckdb/parser/parsed_data/create_schema_info.hpp>
#include <duckdb/parser/parsed_data/drop_info.hpp>
#include <duckdb/planner/parsed_data/bound_create_table_info.hpp>

#include "tarn/base/error.h"
#include "tarn/base/text.h"
#include "tarn/catalog/materialized_views.h"
#include "tarn/engine/scan/row_policy.h"
#include "tarn/engine/types/type_mapping.h"
#include "tarn/sql/catalog/hive_entry.h"
#include "tarn/sql/catalog/lake_catalog.h"
#include "tarn/sql/catalog/lake_macro.h"
#include "tarn/sql/catalog/lake_view.h"
#include "tarn/sql/catalog/table_names.h"
#include "tarn/sql/confinement.h"
#include "tarn/sql/maintenance_context.h"
#include "tarn/sql/metadata_tables/metadata_tables.h"
#include "tarn/sql/parse/table_clauses.h"
#include "tarn/sql/statement_options.h"
#include "tarn/table/operations/edit_metadata.h"

namespace tarn {
namespace {

using duckdb::CatalogType;
using duckdb::OnCreateConflict;

duckdb::unique_ptr<duckdb::CreateSchemaInfo> SchemaInfo(Namespace space, bool is_mounted) {
  if (is_mounted) space.erase(space.begin());
  auto info = duckdb::make_uniq<duckdb::CreateSchemaInfo>();
  info->schema = Join(space, ".");
  return info;
}

std::vector<Field> DeclaredColumns(const duckdb::CreateTableInfo& info) {
  std::vector<Field> columns;
  for (const duckdb::ColumnDefinition& column : info.columns.Logical()) {
    if (column.Generated() || column.HasDefaultValue()) {
      throw duckdb::NotImplementedException(
          "column '%s': DEFAULT needs a plain CREATE TABLE statement, and GENERATED is not supported", column.Name());
    }
    columns.push_back(ToIcebergField(column.Name(), column.Type()));
  }
  for (const auto& constraint : info.constraints) {
    if (constraint->type != duckdb::ConstraintType::NOT_NULL) {
      throw duckdb::NotImplementedException("a constraint needs a plain CREATE TABLE statement");
    }
    columns.at(constraint->Cast<duckdb::NotNullConstraint>().index.index).required = true;
  }
  return columns;
}

/// Tells the entries of one transaction apart.
std::string EntryKey(const std::string& schema, const std::string& name, const StagedTable& staged,
                     const ReadPoint& point) {
  return Format("{}\n{}\n{}\n{}", schema, name, static_cast<const void*>(&staged.table().metadata()), point.Key());
}

TableDefinition DefinitionOf(ClientContext& context, const duckdb::CreateTableInfo& info, std::vector<Field> columns) {
  TableDefinition definition;
  if (info.options.contains(std::string(kClausesOption))) {
    definition = StatementOptions::Of(context).clauses;
  } else if (!info.options.empty() || !info.partition_keys.empty() || !info.sort_keys.empty()) {
    throw duckdb::NotImplementedException(
        "PARTITIONED BY, SORTED BY and WITH need a plain CREATE TABLE statement, with the table's name unquoted or in "
        "double quotes");
  }
  definition.columns = std::move(columns);
  return definition;
}

}  // namespace

LakeSchema::LakeSchema(duckdb::Catalog& parent, LakeTransaction& transaction, Namespace space)
    : SchemaCatalogEntry(parent, *SchemaInfo(space, parent.GetName() != kLakeName)),
      transaction_(transaction),
      space_(std::move(space)) {}

void LakeSchema::Refuse(const char* kind) {
  throw duckdb::NotImplementedException("the lake cannot store a %s; CREATE TEMP %s makes one for this session", kind,
                                        kind);
}

LakeTable& LakeSchema::TableEntry(const std::string& entry_name, StagedTable& staged, const ReadPoint& point) {
  const auto row_policy = [&]() -> std::shared_ptr<const RowPolicy> {
    if (staged.rules().empty()) return nullptr;
    const std::string caller = changes().catalog().caller();
    return std::make_shared<const RowPolicy>(*transaction_.context.lock(), staged.table(), staged.rules(),
                                             Tokens(caller).Peek(1).value);
  };
  return transaction_
      .RelationEntry(EntryKey(name, entry_name, staged, point),
                     [&] { return LakeTable::Make(*this, entry_name, staged, point, row_policy()); })
      .Cast<LakeTable>();
}

LakeTable& LakeSchema::CurrentEntry(const TableName& table_name) {
  StagedTable& staged = changes().OpenUnderRules(table_name);
  return TableEntry(table_name.name, staged, ReadPoint::Current(staged.table().metadata()));
}

duckdb::CatalogEntry& LakeSchema::EntryOfView(const TableName& view_name) {
  const std::string key = Format("{}\nview {}", view_name.ToString(), changes().view_edits());
  return transaction_.RelationEntry(key, [&] { return ViewEntry(*transaction_.context.lock(), *this, view_name); });
}

LakeTable& LakeSchema::DefineTable(const std::string& table, TableDefinition definition, OnCreateConflict on_conflict) {
  const auto existing = changes().ResolveTable({space_, table});
  if (existing && on_conflict == OnCreateConflict::REPLACE_ON_CONFLICT) {
    StagedTable& staged = changes().Open(*existing);
    if (IsMaterialized(staged.table().metadata()) && !definition.properties.contains(kMaterializedKey))
      WithContext([&] { return "cannot replace " + existing->ToString(); }, RefuseWriteToMaterialized);
    const auto& warn = MaintenanceContextOf(*transaction_.context.lock()).hooks.on_warning;
    if (const auto lost = LostByRedefining(definition, staged.table().metadata()); warn && !lost.empty())
      warn(Format("replacing table {} drops what the statement leaves out: {}; INSERT OVERWRITE replaces only rows",
                  existing->ToString(), Join(lost, ", ")));
    staged.Stage(EditMetadata(
        [definition = std::move(definition)](const TableMetadata& base) { return RedefineTable(definition, base); }));
  } else if (!existing || on_conflict != OnCreateConflict::IGNORE_ON_CONFLICT) {
    changes().CreateTable({space_, table}, definition);
  }
  return CurrentEntry(existing.value_or(TableName{space_, table}));
}

LakeTable& LakeSchema::DefineTable(const duckdb::CreateTableInfo& info, std::vector<Field> columns) {
  return DefineTable(info.table, DefinitionOf(*transaction_.context.lock(), info, std::move(columns)),
                     info.on_conflict);
}

LakeSchema::Created LakeSchema::CreateTable(duckdb::CatalogTransaction /*transaction*/,
                                            duckdb::BoundCreateTableInfo& info) {
  return DefineTable(info.Base(), DeclaredColumns(info.Base()));
}

LakeSchema::Created LakeSchema::CreateFunction(duckdb::CatalogTransaction transaction,
                                               duckdb::CreateFunctionInfo& info) {
  if (!MayBeStoredMacro(transaction.GetContext(), {info.type, info.name}))
    throw Error(ErrorKind::kAlreadyExists,
                "{} is a built-in function, which would be called in the macro's place; choose another name",
                info.name);
  StoreMacro(*this, info.Cast<duckdb::CreateMacroInfo>());
  return nullptr;
}

LakeSchema::Created LakeSchema::LookupEntry(duckdb::CatalogTransaction transaction,
                                            const duckdb::EntryLookupInfo& lookup) {
  const auto lock = transaction_.Lock();
  ClientContext& context = transaction.GetContext();
  StatementOptions& options = StatementOptions::Of(context);
  if (!IsRelation(lookup.GetCatalogType())) {
    CatalogEntry* macro = nullptr;
    if (IsFunctionKind(lookup.GetCatalogType()))
      ForEachMacro(*this, transaction_, lookup.GetCatalogType(), lookup.GetEntryName(),
                   [&](CatalogEntry& entry) { macro = &entry; });
    options.uses_stored_macro |= macro != nullptr;
    return macro;
  }
  const auto table_name = changes().ResolveTable({space_, lookup.GetEntryName()});
  if (!table_name) {
    if (const auto view_name = changes().ResolveView({space_, lookup.GetEntryName()})) {
      options.found[*view_name] = Relation::kView;
      return EntryOfView(*view_name);
    }
    options.missed = {space_, lookup.GetEntryName()};
    return SuffixedEntry(context, lookup);
  }
  options.found[*table_name] = Relation::kTable;
  if (options.drops) return EntryEvenIfDamaged(*table_name);
  if (CatalogEntry* entry = EntryIfHive(context, *table_name)) {
    if (lookup.GetAtClause())
      throw duckdb::BinderException("%s is not an Iceberg table, and has no snapshots", table_name->ToString());
    return entry;
  }
  StagedTable& staged = changes().OpenUnderRules(*table_name);
  const auto at = lookup.GetAtClause();
  ReadPoint point = at ? ReadPoint::At(context, staged.table(), *at) : ReadPoint::Default(context, staged.table());
  if (at && options.earlier_schema) point.schema = *options.earlier_schema;
  return TableEntry(table_name->name, staged, point);
}

duckdb::CatalogEntry* LakeSchema::EntryIfHive(ClientContext& context, const TableName& table_name) {
  const auto record = changes().FindHiveTable(table_name);
  if (!record) return nullptr;
  if (IsConfined(context))
    throw Error(ErrorKind::kUnsupported,
                "{} is not an Iceberg table, so only tarn sql reads it; adopt it with tarn import --from",
                table_name.ToString());
  return &transaction_.RelationEntry(table_name.ToString() + "\nhive",
                                     [&] { return HiveEntry(context, *this, changes().caches(), table_name, record); });
}

duckdb::CatalogEntry& LakeSchema::EntryEvenIfDamaged(const TableName& table_name) {
  try {
    if (CatalogEntry* entry = EntryIfHive(*transaction_.context.lock(), table_name)) return *entry;
    return CurrentEntry(table_name);
  } catch (const Error&) {
    return transaction_.RelationEntry(table_name.ToString() + "\ndamaged",
                                      [&] { return DamagedTable(*this, table_name.name, std::current_exception()); });
  }
}

LakeSchema::Created LakeSchema::SuffixedEntry(ClientContext& context, const duckdb::EntryLookupInfo& lookup) {
  const std::string& full_name = lookup.GetEntryName();
  const size_t mark = full_name.rfind('$');
  if (mark == std::string::npos) return nullptr;
  const auto table_name = transaction_.changes().ResolveTable({space_, full_name.substr(0, mark)});
  if (!table_name) return nullptr;
  StagedTable& staged = changes().OpenUnderRules(*table_name);
  StatementOptions::Of(context).found[*table_name] = Relation::kTable;
  const Table& table = staged.table();
  const std::string suffix = full_name.substr(mark + 1);
  const auto at = lookup.GetAtClause();
  if (IsPointSuffix(suffix)) {
    if (at)
      throw duckdb::BinderException("%s already names a version of its table; leave out the time travel", full_name);
    return TableEntry(full_name, staged, ReadPoint::Named(table, suffix));
  }
  // The others tell of files, counts and bounds.
  if (Lower(suffix) != "history" && Lower(suffix) != "refs") staged.RequireNoRules();
  const ReadPoint point = at ? ReadPoint::At(context, table, *at) : ReadPoint::Current(table.metadata());
  return transaction_.RelationEntry(EntryKey(name, full_name, staged, point), [&] {
    return MetadataTable(*this, full_name, suffix,
                         {table, point.snapshot, staged.metadata_file(), staged.first_name()});
  });
}

// Only names are compared, so a misspelling loads no table.
duckdb::SimilarCatalogEntry LakeSchema::GetSimilarEntry(duckdb::CatalogTransaction /*transaction*/,
                                                        const duckdb::EntryLookupInfo& lookup) {
  duckdb::SimilarCatalogEntry best;
  // Another catalog may take minutes to list.
  if (!IsRelation(lookup.GetCatalogType()) || catalog.GetName() != kLakeName || !changes().catalog().lists_quickly())
    return best;
  const auto lock = transaction_.Lock();
  for (const std::string& candidate : transaction_.changes().ListTables(space_)) {
    const double score = duckdb::StringUtil::SimilarityRating(candidate, lookup.GetEntryName());
    if (score <= best.score) continue;
    best.score = score;
    best.name = candidate;
  }
  return best;
}

void LakeSchema::Scan(CatalogType kind, const std::function<void(CatalogEntry&)>& visit) {
  const auto lock = transaction_.Lock();
  if (IsFunctionKind(kind)) ForEachMacro(*this, transaction_, kind, "", visit);
  if (!IsRelation(kind)) return;
  for (const std::string& view : changes().ListViews(space_)) visit(EntryOfView({space_, view}));
  if (kind != CatalogType::TABLE_ENTRY) return;
  for (const std::string& table : transaction_.changes().ListTables(space_)) visit(EntryEvenIfDamaged({space_, table}));
}

void LakeSchema::DropEntry(ClientContext& context, duckdb::DropInfo& info) {
  if (IsFunctionKind(info.type)) return DropMacro(*this, info.name);
  const LakeName target{*this, {space_, info.name}, changes().ResolveView({space_, info.name}).has_value()};
  target.CheckKind(info.type == CatalogType::VIEW_ENTRY, "DROP");
  if (target.is_view) return changes().DropView(target.name);
  if (HasDefinition(target)) changes().DropView(DefinitionOf(target.name));
  changes().DropTable(target.name, StatementOptions::Of(context).purges);
}

void LakeSchema::Alter(duckdb::CatalogTransaction /*transaction*/, duckdb::AlterInfo& info) {
  throw duckdb::NotImplementedException("cannot alter %s in this way; use a plain ALTER TABLE statement", info.name);
}

}  // namespace tarn
