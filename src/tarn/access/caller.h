#pragma once

#include <optional>
#include <set>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "tarn/access/directory.h"
#include "tarn/base/error.h"
#include "tarn/catalog/db/catalog_rows.h"
#include "tarn/catalog/mount/mount.h"

namespace tarn {

/// Thrown when a caller lacks a privilege. The message repeats only names that the caller supplied, so it does not
/// reveal whether the object exists.
class Denied final : public Error {
 public:
  Denied(const Subject& who, Privilege privilege, const Securable& object, std::string_view purpose = "");
  [[nodiscard]] const std::string& object() const { return object_; }

 private:
  std::string object_;
};

/// The principal who makes a request, with its groups and all their grants as read at one moment. Immutable.
class Caller {
 public:
  /// The principal itself, or a group that it belongs to directly or through other groups.
  struct Role {
    Principal principal;
    size_t member = 0;  ///< The index in roles() of the role that is a member of this group.
  };

  /// `claimed` lists the groups that the identity provider's token says `self` belongs to.
  Caller(Database& database, Principal self, std::span<const Principal> claimed = {});

  /// Puts the caller under the rules of every group, for when its groups are not known.
  void AddRulesOfAllGroups(Database& database);
  [[nodiscard]] bool has_unknown_groups() const { return has_unknown_groups_; }

  /// An administrator with no stored principal: the user of an embedded catalog, or of a server with no authentication.
  [[nodiscard]] static const Caller& Unchecked();

  /// `self`, with the right to read the table or view `id` and nothing else.
  [[nodiscard]] static Caller Reading(const Principal& self, const std::string& id);

  [[nodiscard]] const Principal& self() const { return roles_[0].principal; }
  /// The first role is the principal itself.
  [[nodiscard]] const std::vector<Role>& roles() const { return roles_; }
  [[nodiscard]] bool HasRole(const std::string& principal_id) const;
  [[nodiscard]] bool is_administrator() const { return is_administrator_; }
  [[nodiscard]] size_t grant_count() const { return grants_.size(); }

  /// Whether the caller has `privilege` on the namespace or, if `id` is given, on that table or view in it.
  [[nodiscard]] bool Has(Privilege privilege, const Namespace& space, const std::string& id = "") const;

  /// Whether the caller has any of kRowPrivileges on a table.
  [[nodiscard]] bool MayChangeSomeRows(const Namespace& space, const std::string& id) const;

  /// The row filters and masks that apply to the caller on a table. If there are any, Has() is false for that table.
  /// The table's owners are exempt.
  [[nodiscard]] std::span<const RowRule> RulesOn(const Namespace& space, const std::string& id) const;

  // These throw Denied.
  void Require(Privilege privilege, const Securable& object, const std::string& id = "") const;
  void RequireAdministrator(std::string_view purpose) const;
  /// Passes if the caller has any privilege on the namespace, on something that contains it, or on something inside it.
  void RequireAnyPrivilege(Database& database, const Namespace& space) const;
  /// Returns the catalog's entry for a table or view on which the caller has `privilege`. If there is no such object,
  /// throws NoSuchName only to a caller who may know that, and Denied to others. A table with rules for this caller can
  /// only be read, and only if the calling code `enforces_rules`.
  rows::Entry RequireRelation(Database& database, Privilege privilege, Relation kind, const TableName& name,
                              bool enforces_rules = false) const;

  /// Returns the names in `space` that the caller may see, or nullopt if all are visible. With no `kind`, they are the
  /// names of child namespaces.
  [[nodiscard]] std::optional<std::set<std::string>> Visible(Database& database, const Namespace& space,
                                                             std::optional<Relation> kind) const;
  [[nodiscard]] std::vector<Mount> VisibleMounts(Database& database) const;

 private:
  /// A bit for each Privilege.
  using Privileges = unsigned;

  Caller() = default;
  void AddRules(const std::vector<Database::Row>& rows);
  [[nodiscard]] Privileges Granted(const Namespace& space, const std::string& id) const;
  [[nodiscard]] std::set<std::string> ChildrenWithGrants(Database& database, const Namespace& space,
                                                         bool& holds_relation) const;

  std::vector<Role> roles_;
  std::unordered_map<std::string, Privileges> grants_;
  std::unordered_map<std::string, std::vector<RowRule>> rules_;  ///< By table id.
  bool is_administrator_ = false;
  bool has_unknown_groups_ = false;
};

/// Whether a grant of `held` implies `wanted`.
[[nodiscard]] bool Includes(Privilege held, Privilege wanted);

/// Returns the keys of every object whose grants apply to a namespace or, if `id` is given, to that table or view in
/// it. The catalog's key comes first, and the object's own comes last.
[[nodiscard]] std::vector<std::string> GrantKeys(const Namespace& space, const std::string& id = "");

}  // namespace tarn
