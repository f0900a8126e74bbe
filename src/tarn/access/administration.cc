#include "tarn/access/administration.h"

#include <algorithm>
#include <format>

#include "tarn/access/audit.h"
#include "tarn/access/explanation.h"
#include "tarn/access/listings.h"
#include "tarn/access/row_rules.h"
#include "tarn/access/statements/statement_rows.h"
#include "tarn/base/text.h"
#include "tarn/catalog/db/database_catalog.h"

namespace tarn {
namespace {

using Action = AccessChange::Action;
using Topic = AccessQuery::Topic;

constexpr std::chrono::years kLongestTokenLife{100};

bool HasAdministrator(Database& database) {
  return !database
              .Run(
                  "SELECT 1 FROM grants JOIN principals ON id = principal_id WHERE object = $1 AND privilege = $2 AND "
                  "enabled = 1 LIMIT 1",
                  rows::GrantKey({}), WordFor(Privilege::kOwnership))
              .empty();
}

/// Keeps the tokens that people make for themselves from piling up.
void MakeRoomForToken(Database& database, const Principal& principal, int64_t now_ms) {
  constexpr size_t kMostTokens = 100;
  database.Run("DELETE FROM tokens WHERE principal_id = $1 AND expires_at_ms <= $2", principal.id, now_ms);
  if (database.Column("SELECT id FROM tokens WHERE principal_id = $1 AND id = root_id", principal.id).size() >=
      kMostTokens)
    throw Error(ErrorKind::kInvalidInput, "you have {} tokens, which is the limit; revoke one first", kMostTokens);
}

void SetIdentity(Database& database, Principal user, const AccessChange& change) {
  if (user.kind != PrincipalKind::kUser || change.issuer.empty() || change.subject.empty() ||
      !IsValidUtf8(change.issuer + change.subject))
    throw Error(ErrorKind::kInvalidInput, "only a user has an identity, which is an OIDC issuer and a subject");
  user.identity = directory::IdentityOf(change.issuer, change.subject);
  for (const Principal& other : directory::Select(database, "identity = $1 AND id <> $2", {user.identity, user.id}))
    throw Error(ErrorKind::kAlreadyExists, "{} already has that identity; drop it first", other.subject().ToSql());
  directory::Save(database, user);
}

class LocalAdministration final : public Administration {
 public:
  LocalAdministration(const Caller& caller, std::string address, DatabaseCatalog& catalog,
                      const Environment& environment, Vendor* vendor)
      : caller_(caller), address_(std::move(address)), catalog_(catalog), environment_(environment), vendor_(vendor) {}

  void Change(std::span<const AccessChange> changes) override {
    catalog_.writes().Run([&](Database& database) {
      const bool had_administrator = HasAdministrator(database);
      bool has_effect = changes.empty();
      RuleEditor rules(database, caller_);
      for (AccessChange change : changes) {
        has_effect |= change.action != Action::kRevoke;
        if (change.changes_rule())
          rules.Apply(change);
        else if (change.has_object())
          has_effect |= ChangeGrant(database, change);
        else if (change.action == Action::kRevokeToken)
          RevokeToken(database, change.token_id);
        else if (change.action == Action::kCancelStatement)
          CancelStatement(database, caller_, change.statement_id, environment_.clock.NowMs());
        else
          ChangePrincipal(database, change);
        Audit(database, AccessChange::kActionWords.at(std::to_underlying(change.action)),
              change.has_object() ? change.object.ToString() : change.who.name, change.ToSql());
      }
      // Whoever has the database itself can always grant again.
      if (had_administrator && !HasAdministrator(database) && !caller_.self().id.empty())
        throw Error(ErrorKind::kInvalidInput,
                    "that would leave the catalog with no administrator; first GRANT OWNERSHIP ON CATALOG to another");
      if (!has_effect)
        throw Error(ErrorKind::kNotFound,
                    "nothing was revoked, as {0} has no such grant on {1} itself; SHOW GRANTS TO {0} lists those that "
                    "it has, and it may have more through a group",
                    changes[0].who.ToSql(), changes[0].object.ToSql());
      rows::NoteAccessChange(database);
    });
  }

  IssuedToken Issue(const TokenRequest& request) override {
    if (!EqualsIgnoringCase(request.principal, caller_.self().name))
      caller_.RequireAdministrator("issue others' tokens");
    if (request.life > kDefaultTokenLife) caller_.RequireAdministrator("issue a token for over 90 days");
    // The token would not be under the rules that stand in for those groups.
    if (caller_.has_unknown_groups())
      caller_.RequireAdministrator("issue a token for someone whose groups are not known");
    if (request.life.count() <= 0 || request.life > kLongestTokenLife)
      throw Error(ErrorKind::kInvalidInput, "a token lasts from one second to 100 years");
    StoredToken token{.kind = request.is_client ? TokenKind::kClient : TokenKind::kBearer,
                      .expires_ms = environment_.clock.NowMs() + std::chrono::milliseconds(request.life).count()};
    std::string secret;
    catalog_.writes().Run([&](Database& database) {
      const auto service = directory::Find(database, {PrincipalKind::kService, request.principal});
      token.principal = service ? *service : directory::Require(database, {PrincipalKind::kUser, request.principal});
      if (!caller_.is_administrator())
        MakeRoomForToken(database, token.principal = caller_.self(), environment_.clock.NowMs());
      secret = tokens::Issue(database, environment_, token);
      Audit(database, "issue-token", token.principal.name, token.id);
    });
    return {token.id, secret};
  }

  Listing List(const AccessQuery& query) override {
    auto database = catalog_.database().TakeForReading();
    database->BeginRead();
    const int64_t now_ms = environment_.clock.NowMs();
    switch (query.topic) {
      case Topic::kPrincipals: return ListPrincipals(*database, caller_);
      case Topic::kMembers: return ListMembers(*database, caller_);
      case Topic::kTokens: return ListTokens(*database, caller_);
      case Topic::kAudit:
        caller_.RequireAdministrator("read the audit log");
        return ReadAudit(*database, query.after, query.since_ms);
      case Topic::kGrants: return ListGrants(*database, caller_, query.who, query.object);
      case Topic::kRules: return ListRules(*database, caller_, query.object);
      case Topic::kDropped: return ListDropped(*database, caller_, catalog_.Now());
      case Topic::kRunningStatements:
        return ListStatements(*database, caller_, StatementState::kRunning, query.after, now_ms);
      case Topic::kStatements: return ListStatements(*database, caller_, StatementState::kEnded, query.after, now_ms);
      case Topic::kIngests: return ListIngests(*database, caller_, now_ms);
      case Topic::kExplanation:
        return Explain(std::move(database), caller_, query.who, query.object.value_or(Securable()), vendor_);
    }
    std::unreachable();
  }

 private:
  void Audit(Database& database, std::string_view action, const std::string& object, const std::string& detail) {
    WriteAudit(database, {caller_.self().name, address_, std::string(action), object, AuditOutcome::kAllowed, detail},
               environment_.clock.NowMs());
  }

  /// Returns false if it was to revoke a grant that the principal did not have.
  bool ChangeGrant(Database& database, AccessChange& change) {
    const FoundObject found = FindObject(database, caller_, Privilege::kOwnership, change.object);
    if (change.privilege == Privilege::kCreate && found.object.is_relation())
      throw Error(ErrorKind::kInvalidInput, "nothing can be created in {}; grant CREATE on its schema",
                  found.object.ToSql());
    const Principal principal = directory::Require(database, change.who);
    change.object = found.object;
    change.who = principal.subject();
    const auto revoke = [&](Privilege privilege) {
      return directory::Revoke(database, principal.id, found.key(), privilege);
    };
    const auto grant = [&](Privilege privilege) { directory::Grant(database, principal.id, found.key(), privilege); };
    const bool grants = change.action == Action::kGrant;
    if (change.privilege != Privilege::kModify && !std::ranges::contains(kRowPrivileges, change.privilege)) {
      if (grants) grant(change.privilege);
      return grants || revoke(change.privilege);
    }
    // MODIFY stands for its three parts, and is never stored beside them. Revoking one of them leaves the other two.
    const bool had_modify = revoke(Privilege::kModify);
    bool had = had_modify;
    for (const Privilege part : kRowPrivileges) {
      if (Includes(change.privilege, part))
        had |= revoke(part);
      else if (had_modify && !grants)
        grant(part);
    }
    if (grants) grant(had_modify ? Privilege::kModify : change.privilege);
    return grants || had;
  }

  void RevokeToken(Database& database, const std::string& id) {
    // The id is left out of messages, since the user may have passed the secret by mistake.
    const auto found = IsValidUtf8(id) ? database.Run("SELECT principal_id FROM tokens WHERE id = $1", id)
                                       : std::vector<Database::Row>();
    if (found.empty() || found[0][0] != caller_.self().id) caller_.RequireAdministrator("revoke another's token");
    if (found.empty()) throw Error(ErrorKind::kNotFound, "no token has that id; SHOW TOKENS lists them");
    database.Run("DELETE FROM tokens WHERE root_id = $1", id);
  }

  void ChangePrincipal(Database& database, const AccessChange& change) {
    caller_.RequireAdministrator("manage users, services and groups");
    if (change.if_needed && directory::Find(database, change.who).has_value() == (change.action == Action::kCreate))
      return;
    if (change.action == Action::kCreate) {
      directory::Save(database,
                      {environment_.random.Uuid(), change.who.kind.value_or(PrincipalKind::kUser), change.who.name});
      return;
    }
    Principal principal = directory::Require(database, change.who);
    if (change.action == Action::kDrop) {
      directory::Remove(database, principal);
    } else if (change.action == Action::kJoin || change.action == Action::kLeave) {
      (change.action == Action::kJoin ? directory::Join : directory::Leave)(
          database, directory::Require(database, {PrincipalKind::kGroup, change.group}), principal);
    } else if (change.action == Action::kSetIdentity) {
      SetIdentity(database, principal, change);
    } else if (principal.kind == PrincipalKind::kGroup) {
      throw Error(ErrorKind::kInvalidInput, "a group cannot be enabled or disabled; revoke the grants of {}",
                  principal.subject().ToSql());
    } else {
      principal.enabled = change.action == Action::kEnable;
      directory::Save(database, principal);
    }
  }

  const Caller& caller_;
  std::string address_;
  DatabaseCatalog& catalog_;
  Environment environment_;
  Vendor* vendor_;
};

}  // namespace

std::unique_ptr<Administration> AdministerAs(const Caller& caller, std::string address, DatabaseCatalog& catalog,
                                             const Environment& environment, Vendor* vendor) {
  return std::make_unique<LocalAdministration>(caller, std::move(address), catalog, environment, vendor);
}

}  // namespace tarn
