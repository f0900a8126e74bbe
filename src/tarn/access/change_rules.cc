#include "tarn/access/change_rules.h"

#include <algorithm>
#include <map>
#include <ranges>

#include "tarn/access/view_rights.h"
#include "tarn/base/digest.h"
#include "tarn/base/format.h"
#include "tarn/base/overloaded.h"
#include "tarn/base/text.h"
#include "tarn/catalog/mount/mounts.h"
#include "tarn/catalog/rest_json.h"
#include "tarn/format/metadata/followers.h"
#include "tarn/format/metadata/snapshot_state.h"
#include "tarn/format/properties.h"

namespace tarn {
namespace {

using enum Privilege;

constexpr size_t kSealDigits = 16;

std::string WithOwnerHash(const Caller& caller, const std::string& folder) {
  return folder + Sha256(caller.self().id + folder).substr(0, kSealDigits);
}

/// Whether ingestion and snapshot expiry update this property as part of their work.
bool IsBookkeeping(const std::string& key) {
  return key.starts_with(kStateKey) || key.starts_with(kFollowerPrefix) || key == property::kHistory;
}

bool ChangesRows(const TableUpdate& update) {
  if (const auto* set = std::get_if<SetProperties>(&update))
    return !set->properties.empty() && std::ranges::all_of(std::views::keys(set->properties), IsBookkeeping);
  if (const auto* remove = std::get_if<RemoveProperties>(&update))
    return !remove->keys.empty() && std::ranges::all_of(remove->keys, IsBookkeeping);
  return std::holds_alternative<AddSnapshot>(update) || std::holds_alternative<SetRef>(update) ||
         std::holds_alternative<RemoveRef>(update) || std::holds_alternative<RemoveSnapshots>(update) ||
         std::holds_alternative<SetStatistics>(update) || std::holds_alternative<RemoveStatistics>(update);
}

/// Whether `updates` only add snapshots to branches, as INSERT, UPDATE and DELETE do. With `only_appends`, those must
/// remove nothing.
bool OnlyWritesRows(const TableUpdates& updates, bool only_appends) {
  std::set<SnapshotId> added;
  return std::ranges::all_of(updates, [&](const TableUpdate& update) {
    if (const auto* add = std::get_if<AddSnapshot>(&update)) {
      added.insert(add->snapshot.id);
      const bool is_cherry_pick = !add->snapshot.Summary("source-snapshot-id").empty();
      return !is_cherry_pick &&
             (only_appends ? add->snapshot.operation() == "append" : add->snapshot.operation() != "replace");
    }
    if (const auto* set = std::get_if<SetRef>(&update)) return !set->ref.is_tag && added.contains(set->ref.snapshot_id);
    return std::holds_alternative<SetProperties>(update) && !added.empty() && ChangesRows(update);
  });
}

/// Judges each change in the state that those before it leave.
class Judge {
 public:
  Judge(Database& database, const Caller& caller, Client client, const Location& warehouse)
      : database_(database), caller_(caller), client_(client), warehouse_(warehouse) {}

  void operator()(const CreateNamespace& change) {
    CheckNamespace(change.space);
    caller_.Require(kCreate, Securable::Of({change.space.begin(), change.space.end() - 1}));
  }
  void operator()(const ChangeNamespace& change) { caller_.Require(kAlter, Securable::Of(change.space)); }
  void operator()(const DropNamespace& change) { caller_.Require(kDrop, Securable::Of(change.space)); }

  void operator()(const UndropNamespace& change) {
    (*this)(CreateNamespace{change.space});
    RequireOwnerOf(
        database_.Column("SELECT id FROM dropped_namespaces WHERE lower(name) = lower($1)", rows::Key(change.space)));
  }

  void operator()(const ChangeTable& change) {
    if (!change.adopted_folders.empty()) caller_.RequireAdministrator("adopt the files of another folder");
    const TableUpdates& updates = change.change.updates;
    std::string id;
    if (change.change.creates_table()) {
      Create(change.table);
    } else {
      // The catalog applies a change to the table that had this name when the commit began.
      const auto reach = [&](Privilege privilege) {
        return caller_.RequireRelation(database_, privilege, Relation::kTable, change.table).id;
      };
      if ((updates.empty() || std::ranges::any_of(updates, ChangesRows)) && !IsWithinRowPrivileges(change))
        reach(kModify);
      id = reach(std::ranges::all_of(updates, ChangesRows) ? kSelect : kAlter);
    }
    // Only a mounted catalog knows where its new tables go, so the server's CheckMountedPaths checks their locations.
    if (id.empty() && IsMounted(database_, change.table.space)) return;
    for (const TableUpdate& update : updates) {
      if (const auto* moved = std::get_if<SetLocation>(&update)) CheckLocation(id, moved->location);
    }
  }

  void operator()(const PutView& change) {
    rows::Entry entry;
    if (change.base_file.empty())
      Create(change.view);
    else
      entry = RequireRelation(kAlter, Relation::kView, change.view);
    if (entry.metadata_file != change.base_file)
      throw Error(ErrorKind::kConflict, "another commit changed view {}", change.view.ToString());
    CheckLocation(entry.id, change.metadata->location);
  }

  void operator()(const RegisterTable& /*change*/) { caller_.RequireAdministrator("register a table or view"); }
  void operator()(const DropTable& change) { RequireRelation(kDrop, Relation::kTable, change.table); }
  void operator()(const DropView& change) { RequireRelation(kDrop, Relation::kView, change.view); }

  // The namespace may have been dropped too and made anew by another, so its grants do not count.
  void operator()(const UndropTable& change) {
    caller_.Require(kCreate, Securable::Of(change.table.space));
    RequireOwnerOf(database_.Column(
        "SELECT id FROM dropped_tables WHERE namespace = $1 AND lower(name) = lower($2) AND purging = 0",
        rows::Key(change.table.space), change.table.name));
  }

  // In another namespace, a table inherits other grants.
  void operator()(const RenameTable& change) {
    rows::Entry entry =
        RequireRelation(change.table.space == change.new_name.space ? kAlter : kOwnership, change.kind, change.table);
    caller_.Require(kCreate, Securable::Of(change.new_name.space));
    placed_[change.new_name] = std::move(entry);
  }

 private:
  void RequireOwnerOf(const std::vector<std::string>& dropped) const {
    if (dropped.empty() ||
        !std::ranges::all_of(dropped, [&](const std::string& id) { return caller_.Has(kOwnership, {}, id); }))
      caller_.RequireAdministrator("bring back what one did not own");
  }

  /// The worker has checked each statement against INSERT, UPDATE and DELETE. This refuses all else that MODIFY allows.
  bool IsWithinRowPrivileges(const ChangeTable& change) {
    if (client_ != Client::kSqlWorker || change.change.updates.empty()) return false;
    const Namespace& space = change.table.space;
    const std::string id = IsMounted(database_, space) ? MountedKey(change.table)
                                                       : rows::Find(database_, change.table).value_or(rows::Entry()).id;
    return caller_.MayChangeSomeRows(space, id) &&
           OnlyWritesRows(change.change.updates, !caller_.Has(kUpdate, space, id) && !caller_.Has(kDelete, space, id));
  }

  void Create(const TableName& name) {
    caller_.Require(kCreate, Securable::Of(name.space));
    placed_[name] = {};
  }

  /// If an earlier change in this commit gave `name` to a table, checks the privilege on that table. A name can be
  /// taken only if it is free, so the commit cannot succeed with the name meaning any other table.
  rows::Entry RequireRelation(Privilege privilege, Relation kind, const TableName& name) {
    const auto placed = placed_.find(name);
    if (placed == placed_.end()) return caller_.RequireRelation(database_, privilege, kind, name);
    if (!placed->second.id.empty()) caller_.Require(privilege, Securable::Of(kind, name), placed->second.id);
    return placed->second;
  }

  void CheckLocation(const std::string& id, const std::string& location) {
    if (id.empty())
      RequireFreshFolder(database_, caller_, warehouse_, location);
    else if (!std::ranges::contains(rows::Folders(database_, id), Location(location)))
      caller_.RequireAdministrator("move a table or view");
  }

  Database& database_;
  const Caller& caller_;
  Client client_;
  const Location& warehouse_;
  std::map<TableName, rows::Entry> placed_;  ///< Names taken by earlier changes. A new table has no id.
};

}  // namespace

Location ChooseFolder(DatabaseCatalog& catalog, const Caller& caller, const TableName& name) {
  caller.Require(kCreate, Securable::Of(name.space));
  const Location folder = catalog.ChooseLocation(name, {});
  return caller.self().id.empty() || (caller.is_administrator() && IsMounted(*catalog.database().Take(), name.space))
             ? folder
             : Location(WithOwnerHash(caller, folder.uri()));
}

bool HasOwnerHash(const Caller& caller, const Location& folder) {
  const std::string& uri = folder.uri();
  return folder.name().size() > kSealDigits && uri == WithOwnerHash(caller, uri.substr(0, uri.size() - kSealDigits));
}

void RequireFreshFolder(Database& database, const Caller& caller, const Location& warehouse,
                        const std::string& folder) {
  const Location location(folder);
  if (!HasOwnerHash(caller, location) || location.Parent().Parent() != warehouse ||
      !rows::OverlappingTables(database, location).empty())
    caller.RequireAdministrator("choose a location, where the catalog would choose one");
}

void AuthorizeChanges(Database& database, const Caller& caller, Client client, const Location& warehouse,
                      std::span<const CatalogChange> changes) {
  for (const CatalogChange& change : changes) {
    const auto* table = std::get_if<ChangeTable>(&change);
    const Snapshot* refresh = table != nullptr ? RefreshIn(table->change.updates) : nullptr;
    // Whoever states the query in this commit becomes its owner.
    const auto states_query = [&](const CatalogChange& other) {
      const auto* put = std::get_if<PutView>(&other);
      return put != nullptr && put->view == DefinitionOf(table->table);
    };
    if (refresh != nullptr && std::ranges::none_of(changes, states_query))
      RequireOwnerMayRead(database, table->table, RefreshState::Parse(refresh->Summary(kRefreshStateKey)));
  }
  if (caller.is_administrator()) return;
  Judge judge(database, caller, client, warehouse);
  for (const CatalogChange& change : changes) std::visit(judge, change);
}

void RecordOwner(Database& database, const Caller& caller, std::span<const CatalogChange> changes,
                 const DatabaseCatalog::Versions& versions) {
  std::vector<std::string> created;
  for (const rows::Version& version : versions) {
    if (version.base_file.empty()) created.push_back(version.id);
    if (version.redefines_view)
      database.Run("UPDATE definers SET principal_id = $2 WHERE view_id = $1", version.id, caller.self().id);
  }
  for (const CatalogChange& change : changes) {
    const auto* create = std::get_if<CreateNamespace>(&change);
    if (create != nullptr &&
        !database.Run("SELECT 1 FROM namespaces WHERE name = $1", rows::Key(create->space)).empty())
      created.push_back(rows::GrantKey(create->space));
  }
  for (const std::string& object : created) directory::Grant(database, caller.self().id, object, kOwnership);
  if (!created.empty()) rows::NoteAccessChange(database);
}

void Describe(const CatalogChange& change, AuditEvent& event) {
  using Words = std::array<std::string, 3>;
  const Words words = std::visit(
      Overloaded{
          [](const CreateNamespace& it) { return Words{"create-namespace", Join(it.space, ".")}; },
          [](const ChangeNamespace& it) { return Words{"alter-namespace", Join(it.space, ".")}; },
          [](const DropNamespace& it) { return Words{"drop-namespace", Join(it.space, ".")}; },
          [](const UndropNamespace& it) { return Words{"undrop-namespace", Join(it.space, ".")}; },
          [](const ChangeTable& it) {
            const char* action = std::ranges::all_of(it.change.updates, ChangesRows) ? "modify-table" : "alter-table";
            Words found{it.change.creates_table() ? "create-table" : action, it.table.ToString()};
            for (const TableUpdate& update : it.change.updates) {
              if (const auto* added = std::get_if<AddSnapshot>(&update))
                found[2] = Format("snapshot {}", Raw(added->snapshot.id));
            }
            return found;
          },
          [](const RegisterTable& it) { return Words{"register", it.table.ToString(), it.metadata_file}; },
          [](const DropTable& it) { return Words{it.purge ? "purge-table" : "drop-table", it.table.ToString()}; },
          [](const UndropTable& it) {
            return Words{it.kind == Relation::kView ? "undrop-view" : "undrop-table", it.table.ToString()};
          },
          [](const RenameTable& it) { return Words{"rename", it.table.ToString(), "to " + it.new_name.ToString()}; },
          [](const PutView& it) {
            return Words{it.base_file.empty() ? "create-view" : "alter-view", it.view.ToString()};
          },
          [](const DropView& it) { return Words{"drop-view", it.view.ToString()}; },
      },
      change);
  event.action = words[0];
  event.object = words[1];
  event.detail = words[2];
}

}  // namespace tarn
