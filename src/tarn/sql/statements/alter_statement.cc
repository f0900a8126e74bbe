// ALTER TABLE, ALTER VIEW and COMMENT ON.

#include "tarn/base/error.h"
#include "tarn/base/text.h"
#include "tarn/catalog/materialized_views.h"
#include "tarn/format/metadata/view_update.h"
#include "tarn/format/properties.h"
#include "tarn/sql/catalog/lake_schema.h"
#include "tarn/sql/maintenance_context.h"
#include "tarn/sql/parse/constraints.h"
#include "tarn/sql/parse/statement_kind.h"
#include "tarn/sql/parse/table_clauses.h"
#include "tarn/sql/statements/statements.h"
#include "tarn/table/operations/edit_metadata.h"
#include "tarn/table/operations/schema_editor.h"

namespace tarn {
namespace {

/// A change to the properties of a table or view.
struct PropertyChange {
  Properties set;
  std::vector<std::string> unset;
};

std::optional<PropertyChange> TakePropertyChange(Tokens& tokens) {
  if (tokens.Accept("SET TBLPROPERTIES") || tokens.Accept("SET PROPERTIES") || tokens.Accept("SET DBPROPERTIES") ||
      (tokens.IsAt("SET (") && tokens.Accept("SET")))
    return PropertyChange{.set = ParseProperties(tokens)};
  if (!tokens.Accept("UNSET TBLPROPERTIES") && !tokens.Accept("UNSET PROPERTIES") &&
      !(tokens.IsAt("RESET (") && tokens.Accept("RESET")))
    return std::nullopt;
  tokens.Accept("IF EXISTS");
  PropertyChange change;
  tokens.List([&] { change.unset.push_back(TakePropertyText(tokens)); });
  return change;
}

void ChangeProperties(Transaction& changes, const LakeName& target, const PropertyChange& change) {
  if (target.is_view) {
    changes.EditView(target.name, [&](ViewMetadata& view) {
      for (const std::string& key : change.unset) view.properties.erase(key);
      for (const auto& [key, value] : change.set) view.properties[key] = value;
    });
    return;
  }
  changes.Open(target.name).Stage(EditMetadata([change](const TableMetadata& table) {
    if (const auto order = change.set.find(property::kClusterBy); order != change.set.end())
      std::ignore = BindRowOrder(table, order->second);
    if (std::ranges::contains(change.unset, property::kFormatVersion))
      throw Error(ErrorKind::kInvalidInput, "'format-version' cannot be unset; it can only be raised");
    TableUpdates updates = UpdateProperties(change.set);
    updates.emplace_back(RemoveProperties{change.unset});
    return updates;
  }));
}

ColumnTransform TakePartitionField(Tokens& tokens) {
  ColumnTransform field = ParseTransform(tokens);
  if (tokens.Accept("AS")) field.name = tokens.TakeName();
  return field;
}

bool AlterPartitioning(Tokens& tokens, StagedTable& table) {
  if (tokens.IsAt("SET PARTITIONED BY") || tokens.IsAt("RESET PARTITIONED BY")) {
    const bool sets = tokens.Next().Is("SET");
    tokens.Expect("PARTITIONED BY");
    std::vector<ColumnTransform> fields;
    if (sets) tokens.List([&] { fields.push_back(TakePartitionField(tokens)); });
    tokens.ExpectEnd();
    table.Stage(EditMetadata([fields](const TableMetadata& metadata) {
      return TableUpdates{AddSpec{NextSpec(metadata, metadata.schema(), fields)}, SetDefaultSpec{}};
    }));
    return true;
  }
  std::optional<ColumnTransform> dropped;
  std::optional<ColumnTransform> added;
  if (tokens.Accept("ADD PARTITION FIELD")) {
    added = TakePartitionField(tokens);
  } else if (tokens.Accept("DROP PARTITION FIELD")) {
    dropped = ParseTransform(tokens);
  } else if (tokens.Accept("REPLACE PARTITION FIELD")) {
    dropped = ParseTransform(tokens);
    tokens.Expect("WITH");
    added = TakePartitionField(tokens);
  } else {
    return false;
  }
  tokens.ExpectEnd();
  table.Stage(
      EditMetadata([=](const TableMetadata& metadata) { return ChangePartitioning(metadata, dropped, added); }));
  return true;
}

bool AlterOrder(Tokens& tokens, StagedTable& table) {
  std::vector<ColumnTransform> fields;
  const auto take_fields = [&] { tokens.Items([&] { fields.push_back(ParseSortField(tokens)); }); };
  // Spark's spellings also say how Spark is to spread rows over its tasks.
  Properties properties;
  const auto distribute = [&](const char* mode) { properties.emplace("write.distribution-mode", mode); };
  if (tokens.Accept("SET SORTED BY")) {
    take_fields();
  } else if (tokens.Accept("WRITE")) {
    const bool by_partition = tokens.Accept("DISTRIBUTED BY PARTITION");
    const bool locally = tokens.Accept("LOCALLY");
    if (tokens.Accept("ORDERED BY"))
      take_fields();
    else if (!tokens.Accept("UNORDERED") && !by_partition)
      tokens.Fail("ORDERED BY, UNORDERED or DISTRIBUTED BY PARTITION");
    if (tokens.Accept("DISTRIBUTED BY PARTITION") || by_partition) distribute("hash");
    if (!locally) distribute(fields.empty() ? "none" : "range");
  } else if (!tokens.Accept("RESET SORTED BY")) {
    return false;
  }
  tokens.ExpectEnd();
  table.Stage(EditMetadata([=](const TableMetadata& metadata) {
    return TableUpdates{AddSortOrder{BindSortOrder(metadata.schema(), fields)}, SetDefaultSortOrder{},
                        SetProperties{properties}};
  }));
  return true;
}

void Rename(ClientContext& context, Tokens& tokens, const LakeName& target) {
  const std::vector<std::string> parts = tokens.TakeDottedName();
  tokens.ExpectEnd();
  TableName new_name{target.name.space, parts.back()};
  if (parts.size() > 1) {
    const auto place = PlaceInLake(context, parts);
    if (!place)
      throw Error(ErrorKind::kUnsupported, "cannot move {} out of the lake; copy it with CREATE TABLE ... AS",
                  target.name.ToString());
    new_name = place->name;
  }
  const bool is_materialized = !target.is_view && HasDefinition(target);
  Transaction& changes = target.Change(context);
  if (!target.is_view) changes.RenameTable(target.name, new_name);
  if (!target.is_view && !is_materialized) return;
  if (new_name.space != target.name.space) {
    throw Error(ErrorKind::kUnsupported,
                "cannot move view {} to another schema, where its query would mean other tables; create it there",
                target.name.ToString());
  }
  if (target.is_view) return changes.RenameView(target.name, new_name);
  changes.RenameView(DefinitionOf(target.name), DefinitionOf(new_name));
  changes.EditView(DefinitionOf(new_name), [&](ViewMetadata& view) {
    ViewVersion version = view.version();
    version.storage_table = {new_name.space, new_name.name};
    AddVersion(view, std::move(version), view.schema().fields);
  });
}

void CommentOnColumn(Transaction& changes, const LakeName& target, const ColumnName& column,
                     const std::string& comment) {
  if (target.is_view) {
    changes.EditView(target.name, [&](ViewMetadata& view) {
      std::vector<Field> columns = view.schema().fields;
      const Field* found = FindField(columns, Join(column, "."));
      if (found == nullptr) throw Error(ErrorKind::kNotFound, "there is no column '{}'", Join(column, "."));
      columns[found - columns.data()].doc = comment;
      AddVersion(view, view.version(), std::move(columns));
    });
    return;
  }
  changes.Open(target.name).Stage(EditMetadata([=](const TableMetadata& metadata) {
    SchemaEditor editor(metadata);
    editor.SetComment(column, comment);
    return editor.Finish();
  }));
}

}  // namespace

std::string AlterStatement(ClientContext& context, Tokens& tokens) {
  tokens.Expect("ALTER");
  const bool says_view = tokens.Next().Is("VIEW");
  const bool if_exists = tokens.Accept("IF EXISTS");
  const std::vector<std::string> name = tokens.TakeDottedName();
  if (if_exists && FindRelation(context, name) == nullptr) return "";
  const auto target = FindInLake(context, name);
  if (!target) return std::string(tokens.sql());
  target->CheckKind(says_view, "ALTER");

  if (RewritesColumn(tokens.sql())) return StageColumnRewrite(context, tokens, *target);
  Transaction& changes = target->Change(context);
  if (tokens.Accept("RENAME TO")) {
    Rename(context, tokens, *target);
  } else if (const auto change = TakePropertyChange(tokens)) {
    tokens.ExpectEnd();
    ChangeProperties(changes, *target, *change);
  } else if (target->is_view) {
    tokens.Fail("RENAME TO, SET TBLPROPERTIES or UNSET TBLPROPERTIES; CREATE OR REPLACE VIEW changes the query");
  } else if (tokens.Accept("SET LOCATION")) {
    RefuseLocation();
  } else if (StagedTable& table = changes.Open(target->name);
             !AlterPartitioning(tokens, table) && !AlterOrder(tokens, table) && !AlterRefs(tokens, table) &&
             !AlterConstraints(tokens, table) && !AlterColumns(context, tokens, table)) {
    tokens.Fail("a change to the table's columns, partitioning, order, constraints, properties, branches or tags");
  }
  return "";
}

std::string AlterSchemaStatement(ClientContext& context, Tokens& tokens) {
  tokens.Seek(2);
  std::vector<std::string> name = tokens.TakeDottedName();
  name.emplace_back("table");
  const auto change = TakePropertyChange(tokens);
  const auto place = change ? PlaceInLake(context, name) : std::nullopt;
  if (!change || !place) return std::string(tokens.sql());
  tokens.ExpectEnd();
  for (const auto& [key, value] : change->set) {
    if (key.starts_with("tarn.maintenance.") || key.starts_with("history.expire.") ||
        Lower(key).starts_with("encryption."))
      CheckProperties({{key, value}});
    // A master key that cannot be used is refused now, and not at the schema's next table.
    if (key == property::kMasterKey) std::ignore = SystemKeys().Wrap(value, RandomBytes(16));
  }
  place->Change(context).ChangeNamespace({place->name.space, change->set, change->unset});
  return "";
}

std::string CommentStatement(ClientContext& context, Tokens& tokens) {
  tokens.Expect("COMMENT ON");
  const Token& kind = tokens.Next();
  if (!kind.IsAny({"TABLE", "VIEW", "COLUMN"})) return std::string(tokens.sql());
  std::vector<std::string> name = tokens.TakeDottedName();
  // The longest part that names a table is the table, and the rest leads to a column.
  ColumnName column;
  while (kind.Is("COLUMN") && name.size() > 1 &&
         (column.empty() || name.size() > 3 || FindRelation(context, name) == nullptr)) {
    column.insert(column.begin(), name.back());
    name.pop_back();
  }
  if (kind.Is("COLUMN") && column.empty()) tokens.Fail("table.column");
  const auto target = FindInLake(context, name);
  if (!target) return std::string(tokens.sql());
  tokens.Expect("IS");
  const std::string comment = tokens.Accept("NULL") ? "" : tokens.TakeString();
  tokens.ExpectEnd();

  const std::string key(property::kComment);
  if (!column.empty())
    CommentOnColumn(target->Change(context), *target, column, comment);
  else
    ChangeProperties(target->Change(context), *target,
                     comment.empty() ? PropertyChange{.unset = {key}} : PropertyChange{.set = {{key, comment}}});
  return "";
}

}  // namespace tarn
