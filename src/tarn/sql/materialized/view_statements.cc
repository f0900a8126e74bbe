// CREATE, REFRESH, ALTER, DROP and SHOW for materialized views.

#include "tarn/base/text.h"
#include "tarn/catalog/definer_views.h"
#include "tarn/format/metadata/view_update.h"
#include "tarn/format/properties.h"
#include "tarn/sql/catalog/lake_catalog.h"
#include "tarn/sql/catalog/lake_schema.h"
#include "tarn/sql/catalog/lake_view.h"
#include "tarn/sql/materialized/refresh.h"
#include "tarn/sql/materialized/view_query.h"
#include "tarn/sql/parse/dialect.h"
#include "tarn/sql/parse/table_clauses.h"
#include "tarn/sql/session_settings.h"
#include "tarn/sql/statements/statements.h"
#include "tarn/table/operations/edit_metadata.h"

namespace tarn {
namespace {

using materialized::Request;

std::shared_ptr<Transaction> TransactionToChange(ClientContext& context, const LakeName& place) {
  std::ignore = place.Change(context);
  return LakeTransaction::Of(context, place.schema.catalog).shared_changes();
}

LakeName FindMaterialized(ClientContext& context, const std::vector<std::string>& name) {
  const auto found = FindInLake(context, name);
  if (!found || found->is_view || !found->schema.changes().ResolveTable(found->name) ||
      !IsMaterialized(found->schema.changes().OpenUnderRules(found->name).table().metadata()))
    throw Error(ErrorKind::kInvalidInput, "{} is not a materialized view", Join(name, "."));
  return *found;
}

/// Reads the column names and clauses, up to and including AS.
TableDefinition TakeDefinition(Tokens& tokens) {
  TableDefinition definition;
  definition.columns = TakeViewColumns(tokens);
  ParseTableClauses(tokens, definition);
  tokens.Expect("AS");
  definition.properties[kMaterializedKey] = "1";
  // A refresh changes few rows of many files.
  definition.properties.emplace(property::kMerge.mode.key, "merge-on-read");
  return definition;
}

}  // namespace

std::string CreateMaterializedStatement(ClientContext& context, Tokens& tokens) {
  tokens.Expect("CREATE");
  const bool replaces = tokens.Accept("OR REPLACE");
  tokens.Expect("MATERIALIZED VIEW");
  const bool if_missing = tokens.Accept("IF NOT EXISTS");
  auto place = PlaceInLake(context, tokens.TakeDottedName());
  if (!place || place->schema.catalog.GetName() != kLakeName)
    throw Error(ErrorKind::kUnsupported, "a materialized view must be in one of the lake's own schemas");
  TableDefinition definition = TakeDefinition(tokens);
  const std::shared_ptr<Transaction> changes = TransactionToChange(context, *place);
  if (const auto existing = changes->ResolveTable(place->name)) {
    if (if_missing) return "";
    StagedTable& staged = changes->Open(*existing);
    if (!replaces || !IsMaterialized(staged.table().metadata()))
      throw Error(ErrorKind::kAlreadyExists, "{} already exists; {}", existing->ToString(),
                  replaces ? "it is a table, so drop it first" : "use CREATE OR REPLACE MATERIALIZED VIEW");
    place->name = *existing;
  }

  StatementOptions& options = StatementOptions::Of(context);
  options.found.clear();
  ViewVersion version = BindViewQuery(context, *place, ToDuckDialect(Trim(tokens.Rest())), definition.columns);
  if (options.uses_stored_macro)
    throw Error(ErrorKind::kUnsupported,
                "a materialized view cannot use a stored macro, which others could change; write out its expression");
  if (options.found.contains(place->name))
    throw Error(ErrorKind::kInvalidInput, "materialized view {} cannot read itself", place->name.ToString());
  SetReads(version, materialized::kStatedReadsKey, options.found);
  version.summary[materialized::kTimeZoneKey] = SettingsOf(context).at(kTimeZoneSetting);
  version.storage_table = {place->name.space, place->name.name};

  const std::vector<Field> columns = definition.columns;
  const bool has_lag = definition.properties.contains(kTargetLagKey);
  StagedTable& staged =
      place->schema.DefineTable(place->name.name, std::move(definition), duckdb::OnCreateConflict::REPLACE_ON_CONFLICT)
          .staged();
  if (!has_lag && staged.table().metadata().properties.contains(kTargetLagKey))
    staged.Stage(EditMetadata([](const TableMetadata&) { return TableUpdates{RemoveProperties{{kTargetLagKey}}}; }));
  std::ignore = TargetLagMs(staged.table().metadata());
  changes->EditView(DefinitionOf(place->name), [&](ViewMetadata& view) { AddVersion(view, version, columns); });
  Refresh(context, changes, place->name, Request::kFirstRefresh);
  return "";
}

std::string RefreshStatement(ClientContext& context, Tokens& tokens) {
  const bool explains = tokens.Accept("EXPLAIN");
  tokens.Expect("REFRESH MATERIALIZED VIEW");
  // Readers never wait for a refresh, so PostgreSQL's word for that changes nothing.
  if (tokens.Peek(1).is_name()) tokens.Accept("CONCURRENTLY");
  const LakeName view = FindMaterialized(context, tokens.TakeDottedName());
  const bool is_full = !explains && tokens.Accept("FULL");
  tokens.ExpectEnd();
  if (!explains) {
    Refresh(context, TransactionToChange(context, view), view.name,
            is_full ? Request::kFullRefresh : Request::kRefresh);
    return "";
  }
  const Transaction& open = view.schema.changes();
  Listing listing{{"view", "method", "reason", "input_rows", "deleted_rows", "added_rows"}};
  for (const materialized::Refreshed& each :
       Refresh(context, std::make_shared<Transaction>(open.catalog(), open.caches()), view.name, Request::kExplain)) {
    const auto count = [&](int64_t rows) { return each.method == "incremental" ? std::to_string(rows) : ""; };
    listing.rows.push_back({each.name.ToString(), each.method, each.reason, count(each.input_rows),
                            count(each.deleted_rows), count(each.added_rows)});
  }
  return Show(context, std::move(listing));
}

// These are the statements for its table, which see to its definition too.
std::string ChangeMaterializedStatement(ClientContext& context, Tokens& tokens) {
  const std::string verb = tokens.Next().value;
  tokens.Expect("MATERIALIZED VIEW");
  const std::string sql = Format("{} TABLE {}", verb, tokens.Rest());
  const bool if_exists = tokens.Accept("IF EXISTS");
  const std::vector<std::string> name = tokens.TakeDottedName();
  if (if_exists && FindRelation(context, name) == nullptr) return "";
  std::ignore = FindMaterialized(context, name);
  Tokens as_table(sql);
  return FindHandler(as_table)(context, as_table);
}

std::string ShowMaterializedStatement(ClientContext& /*context*/, Tokens& tokens) {
  tokens.Expect("SHOW MATERIALIZED VIEWS");
  tokens.ExpectEnd();
  return "FROM materialized_views() ORDER BY schema, name";
}

}  // namespace tarn
