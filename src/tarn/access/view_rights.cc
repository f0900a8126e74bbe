#include "tarn/access/view_rights.h"

namespace tarn {
namespace {

Caller DefinerOf(Database& database, const std::string& view_id) {
  const auto ids = database.Column("SELECT principal_id FROM definers WHERE view_id = $1", view_id);
  return OwnerWithId(database, ids.empty() ? "nobody" : ids[0]);
}

}  // namespace

Caller OwnerWithId(Database& database, const std::string& id) {
  if (id.empty()) return Caller::Unchecked();
  const auto found = directory::Select(database, "id = $1 AND enabled = 1", {id});
  if (found.empty())
    throw Error(ErrorKind::kForbidden,
                "whoever wrote it has been dropped or disabled; state it again with CREATE OR REPLACE");
  std::vector<Principal> groups;
  for (const std::string& group : directory::ClaimedGroups(database, found[0]))
    groups.append_range(directory::Select(database, "id = $1", {group}));
  return {database, found[0], groups};
}

Caller OwnerOfMaterialized(Database& database, const TableName& name) {
  return DefinerOf(database, rows::Require(database, Relation::kView, DefinitionOf(name)).id);
}

void RequireOwnerMayRead(Database& database, const TableName& name, const RefreshState& refresh) {
  if (!rows::Find(database, DefinitionOf(name))) return;
  WithContext([&] { return "materialized view " + name.ToString() + " has its owner's rights"; },
              [&] {
                const Caller owner = OwnerOfMaterialized(database, name);
                for (const SourceState& source : refresh.sources) {
                  if (!source.is_indirect && !owner.is_administrator())
                    owner.RequireRelation(database, Privilege::kSelect, source.kind, source.name);
                }
              });
}

Caller CallerThroughViews(DatabaseCatalog& catalog, const Caller& caller, std::span<const ViewStep> steps,
                          Relation kind, const TableName& name) {
  const auto database = catalog.database().Take();
  rows::Entry entry = caller.RequireRelation(*database, Privilege::kSelect, Relation::kView, steps[0].view);
  for (size_t i = 0; i < steps.size(); ++i) {
    const bool is_last = i + 1 == steps.size();
    const TableName& next = is_last ? name : steps[i + 1].view;
    const auto step = [&] {
      const ViewPtr view = catalog.files().ReadView(entry.metadata_file);
      if (DefinitionDigest(view->version()) != steps[i].digest)
        throw Error(ErrorKind::kConflict, "another commit has changed it; run the query again");
      if (!DefinerReads(view->version()).value_or(ViewReads()).contains(next))
        throw Error(ErrorKind::kForbidden, "it did not read {} when it was made", next.ToString());
      return DefinerOf(*database, entry.id)
          .RequireRelation(*database, Privilege::kSelect, is_last ? kind : Relation::kView, next);
    };
    entry = WithContext([&] { return "view " + steps[i].view.ToString() + " has its owner's rights"; }, step);
  }
  // The worker keeps one credential for each table, so this must not take away its own right to write.
  return caller.Has(Privilege::kSelect, name.space, entry.id) ? caller : Caller::Reading(caller.self(), entry.id);
}

}  // namespace tarn
