#include "tarn/access/caller.h"

#include <algorithm>
#include <ranges>

#include "tarn/base/text.h"
#include "tarn/catalog/mount/mounts.h"

namespace tarn {
namespace {

bool Holds(unsigned privileges, Privilege privilege) { return (privileges >> std::to_underlying(privilege) & 1U) != 0; }

}  // namespace

Denied::Denied(const Subject& who, Privilege privilege, const Securable& object, std::string_view purpose)
    : Error(ErrorKind::kForbidden, "{} lacks {} on {}{}{}; an owner can give it with: {}", who.ToSql(),
            WordFor(privilege), object.ToSql(), purpose.empty() ? "" : ", which is needed to ", purpose,
            AccessChange{.action = AccessChange::Action::kGrant, .who = who, .privilege = privilege, .object = object}
                .ToSql()),
      object_(object.ToString()) {}

bool Includes(Privilege held, Privilege wanted) {
  return held == wanted || held == Privilege::kOwnership ||
         (wanted == Privilege::kSelect && held != Privilege::kCreate) ||
         (held == Privilege::kModify && std::ranges::contains(kRowPrivileges, wanted));
}

std::vector<std::string> GrantKeys(const Namespace& space, const std::string& id) {
  std::vector<std::string> keys;
  for (size_t levels = 0; levels <= space.size(); ++levels)
    keys.push_back(rows::GrantKey(std::span(space).first(levels)));
  if (!id.empty()) keys.push_back(id);
  return keys;
}

Caller::Caller(Database& database, Principal self, std::span<const Principal> claimed) {
  std::set<std::string> seen;
  const auto add = [&](Principal principal, size_t member) {
    if (seen.insert(principal.id).second) roles_.push_back({std::move(principal), member});
  };
  add(std::move(self), 0);
  for (const Principal& group : claimed) add(group, 0);
  for (size_t i = 0; i < roles_.size(); ++i) {
    const std::string id = roles_[i].principal.id;
    for (Principal& group : directory::GroupsOf(database, id)) add(std::move(group), i);
    for (const Database::Row& row : database.Run("SELECT object, privilege FROM grants WHERE principal_id = $1", id)) {
      const auto held = FromWord<Privilege>(kPrivilegeWords, row[1]);
      Privileges& granted = grants_[row[0]];
      for (size_t bit = 0; bit < kPrivilegeWords.size(); ++bit)
        granted |= Includes(held, static_cast<Privilege>(bit)) ? 1U << bit : 0U;
    }
    AddRules(database.Run(
        "SELECT table_id, name, column_name, expression, schema_id FROM rules WHERE principal_id = $1", id));
  }
  is_administrator_ = Has(Privilege::kOwnership, {});
}

void Caller::AddRulesOfAllGroups(Database& database) {
  has_unknown_groups_ = true;
  AddRules(
      database.Run("SELECT table_id, r.name, column_name, expression, schema_id FROM rules r JOIN principals p ON p.id "
                   "= principal_id WHERE is_group = 1"));
}

// One rule may reach a caller by several ways, and must count once, since two masks on a column make it NULL.
void Caller::AddRules(const std::vector<Database::Row>& rows) {
  for (const Database::Row& row : rows) {
    RowRule rule{row[1], row[2], row[3], SchemaId{std::stoi(row[4])}};
    if (!std::ranges::contains(rules_[row[0]], rule)) rules_[row[0]].push_back(std::move(rule));
  }
}

const Caller& Caller::Unchecked() {
  static const Caller kCaller = [] {
    Caller caller;
    caller.roles_.push_back({{.name = "(unauthenticated)"}});
    caller.is_administrator_ = true;
    return caller;
  }();
  return kCaller;
}

Caller Caller::Reading(const Principal& self, const std::string& id) {
  Caller caller;
  caller.roles_.push_back({self});
  caller.grants_[id] = 1U << std::to_underlying(Privilege::kSelect);
  return caller;
}

bool Caller::HasRole(const std::string& principal_id) const {
  return std::ranges::any_of(roles_, [&](const Role& role) { return role.principal.id == principal_id; });
}

Caller::Privileges Caller::Granted(const Namespace& space, const std::string& id) const {
  if (is_administrator_) return ~0U;
  Privileges granted = 0;
  for (const std::string& key : GrantKeys(space, id)) {
    if (const auto found = grants_.find(key); found != grants_.end()) granted |= found->second;
  }
  if (std::ranges::all_of(kRowPrivileges, [&](Privilege it) { return Holds(granted, it); }))
    granted |= 1U << std::to_underlying(Privilege::kModify);
  return granted;
}

bool Caller::Has(Privilege privilege, const Namespace& space, const std::string& id) const {
  return Holds(Granted(space, id), privilege) && RulesOn(space, id).empty();
}

bool Caller::MayChangeSomeRows(const Namespace& space, const std::string& id) const {
  return std::ranges::any_of(kRowPrivileges, [&](Privilege privilege) { return Has(privilege, space, id); });
}

std::span<const RowRule> Caller::RulesOn(const Namespace& space, const std::string& id) const {
  const auto found = rules_.find(id);
  if (found == rules_.end() || Holds(Granted(space, id), Privilege::kOwnership)) return {};
  return found->second;
}

void Caller::Require(Privilege privilege, const Securable& object, const std::string& id) const {
  if (!Has(privilege, object.space, id)) throw Denied(self().subject(), privilege, object);
}

void Caller::RequireAdministrator(std::string_view purpose) const {
  if (!is_administrator_) throw Denied(self().subject(), Privilege::kOwnership, {}, purpose);
}

rows::Entry Caller::RequireRelation(Database& database, Privilege privilege, Relation kind, const TableName& name,
                                    bool enforces_rules) const {
  std::optional<rows::Entry> entry = rows::Find(database, name);
  const bool is_mounted = !entry && name.space.size() > 1 && IsMounted(database, name.space);
  // Spark finds `shop.orders.files` by first asking for a table `files` in a namespace `shop.orders`.
  const auto outer = [&] { return TableName{{name.space.begin(), name.space.end() - 1}, name.space.back()}; };
  if (is_mounted) {
    if (Granted(name.space, MountedKey(name)) == 0 && Has(Privilege::kSelect, outer().space, MountedKey(outer())))
      throw NoSuchName(kind, name);
    entry = {.id = MountedKey(name)};
  }
  const std::string id = entry ? entry->id : "";
  if (!entry || entry->kind != kind) {
    if (Granted(name.space, id) != 0) throw NoSuchName(kind, name);
    if (const auto table = rows::Find(database, outer()); table && Has(Privilege::kSelect, outer().space, table->id))
      throw NoSuchName(kind, name);
  } else if (Has(privilege, name.space, id)) {
    return std::move(*entry);
  } else if (privilege != Privilege::kOwnership && Holds(Granted(name.space, id), Privilege::kSelect) &&
             !RulesOn(name.space, id).empty()) {
    if (enforces_rules && privilege == Privilege::kSelect) return std::move(*entry);
    throw Error(ErrorKind::kForbidden,
                "a row filter or mask holds for {} on {}, so it may only be queried, in Tarn's console or over Flight "
                "SQL; an owner can lift it with DROP RULE",
                self().subject().ToSql(), Securable::Of(kind, name).ToSql());
  }
  throw Denied(self().subject(), privilege, Securable::Of(kind, name));
}

/// The child namespaces with a grant on or in them. Sets `holds_relation` if one is on a table or view of `space`
/// itself.
std::set<std::string> Caller::ChildrenWithGrants(Database& database, const Namespace& space,
                                                 bool& holds_relation) const {
  std::set<std::string> children;
  for (const Role& role : roles_) {
    for (const std::string& key : database.Column("SELECT namespace FROM grants JOIN tables ON id = object WHERE "
                                                  "principal_id = $1 UNION SELECT substr(object, 2) FROM grants "
                                                  "WHERE principal_id = $1 AND object > '/' AND object < '0'",
                                                  role.principal.id)) {
      const Namespace granted = rows::FromKey(key.substr(0, key.find(kMountedNameMark)));
      if (granted.size() < space.size() || !std::ranges::equal(space, granted | std::views::take(space.size())))
        continue;
      if (granted.size() == space.size())
        holds_relation = true;
      else
        children.insert(granted[space.size()]);
    }
  }
  return children;
}

void Caller::RequireAnyPrivilege(Database& database, const Namespace& space) const {
  bool holds_relation = false;
  if (Granted(space, "") == 0 && ChildrenWithGrants(database, space, holds_relation).empty() && !holds_relation)
    throw Denied(self().subject(), Privilege::kSelect, Securable::Of(space));
}

std::optional<std::set<std::string>> Caller::Visible(Database& database, const Namespace& space,
                                                     std::optional<Relation> kind) const {
  if (kind ? Has(Privilege::kSelect, space) : Granted(space, "") != 0) return std::nullopt;
  if (bool ignored = false; !kind) return ChildrenWithGrants(database, space, ignored);
  std::set<std::string> names;
  for (const std::string mounted = MountedKey({space, ""}); const std::string& key : std::views::keys(grants_)) {
    if (kind == Relation::kTable && key.starts_with(mounted)) names.insert(key.substr(mounted.size()));
  }
  for (const Role& role : roles_) {
    names.insert_range(
        database.Column("SELECT name FROM grants JOIN tables ON id = object WHERE principal_id = $1 AND namespace = $2 "
                        "AND is_view = $3",
                        role.principal.id, rows::Key(space), kind == Relation::kView));
  }
  return names;
}

std::vector<Mount> Caller::VisibleMounts(Database& database) const {
  std::vector<Mount> mounts = ReadMounts(database);
  const auto visible = mounts.empty() ? std::nullopt : Visible(database, {}, std::nullopt);
  std::erase_if(mounts, [&](const Mount& mount) { return visible && !visible->contains(mount.name); });
  return mounts;
}

}  // namespace tarn
