#include "tarn/access/identity/authenticator.h"

#include <algorithm>
#include <ranges>

#include "tarn/access/audit.h"
#include "tarn/access/identity/tokens.h"
#include "tarn/access/view_rights.h"
#include "tarn/base/digest.h"
#include "tarn/base/format.h"
#include "tarn/base/text.h"

namespace tarn {
namespace {

constexpr int64_t kSessionMs = 3'600'000;
/// A provider's token is checked again this often, since its key may have been withdrawn.
constexpr int64_t kProviderTrustMs = 60'000;

}  // namespace

std::shared_ptr<const Caller> Authenticator::Identify(const std::string& token, bool cached_only) {
  if (token.empty()) throw Unauthenticated("the request has no bearer token");
  // The version is read first, so the cached grants are never older than the version stored with them.
  const std::string version = catalog_.database().Take()->Column("SELECT version FROM access_version").at(0);
  const int64_t now_ms = environment_.clock.NowMs();
  const std::string key = Sha256(token);
  std::shared_ptr<const Known> known = known_.Find(key);
  if (!known || known->version != version || now_ms >= known->until_ms) {
    if (cached_only) return nullptr;
    known_.Erase(key);
    Known found = [&] {
      if (Sha256(token.substr(0, owner_prefix_.size())) == Sha256(owner_prefix_))
        return Known{.caller = OwnerWithId(*catalog_.database().Take(), token.substr(owner_prefix_.size())),
                     .until_ms = INT64_MAX};
      if (!token.starts_with(kTokenPrefix)) return FromProvider(token);
      const auto database = catalog_.database().Take();
      database->BeginRead();
      const auto stored = tokens::Find(*database, token, now_ms);
      if (!stored || stored->kind == TokenKind::kClient)
        throw Unauthenticated("the token is unknown, expired or revoked");
      // Someone who signs in with a provider has the same groups, and so the same rules, under a token of Tarn's.
      return Known{.caller = OwnerWithId(*database, stored->principal.id), .until_ms = stored->expires_ms};
    }();
    found.version = version;
    known = std::make_shared<const Known>(std::move(found));
    known_.Insert(key, known, 128 * (known->caller.grant_count() + (4 * known->caller.roles().size())));
  }
  return {known, &known->caller};
}

Authenticator::Known Authenticator::FromProvider(const std::string& token) {
  const Claims claims = oidc_.Verify(token);
  const Principal user = UserFor(claims);
  if (!user.enabled) throw Unauthenticated(user.subject().ToSql() + " is disabled");
  auto database = catalog_.database().Take();
  std::vector<Principal> groups;
  for (const std::string& name : claims.groups) {
    if (name.empty() || name.contains('\0')) continue;
    groups.append_range(directory::Select(*database, "is_group = 1 AND lower(name) IN ($1, lower($1))", {Lower(name)}));
    groups.append_range(directory::Select(*database, "is_group = 1 AND external_id = $1", {name}));
  }
  if (const std::set ids(std::from_range, groups | std::views::transform(&Principal::id));
      ids != directory::ClaimedGroups(*database, user)) {
    database.reset();
    catalog_.writes().Run([&](Database& writer) { directory::ClaimGroups(writer, user, ids); });
    database = catalog_.database().Take();
  }
  database->BeginRead();
  Known known{.caller = {*database, user, groups},
              .until_ms = std::min(claims.expires_ms, environment_.clock.NowMs() + kProviderTrustMs)};
  // SCIM records the groups of the users that it has provisioned.
  if (claims.hides_groups && user.external_id.empty()) known.caller.AddRulesOfAllGroups(*database);
  return known;
}

// A name can change or pass to another person, so it never decides which existing user a token is.
Principal Authenticator::UserFor(const Claims& claims) {
  const std::string identity = directory::IdentityOf(claims.issuer, claims.subject);
  const auto bound = [&](Database& database) { return directory::Select(database, "identity = $1", {identity}); };
  std::vector<Principal> users = bound(*catalog_.database().Take());
  if (!users.empty()) return users[0];
  catalog_.writes().Run([&](Database& database) {
    if (users = bound(database); !users.empty()) return;
    users =
        directory::Select(database, "kind = 'USER' AND identity = '' AND external_id <> '' AND external_id IN ($1, $2)",
                          {claims.subject, claims.object_id});
    if (users.empty()) users = {NewUser(database, claims)};
    users[0].identity = identity;
    directory::Save(database, users[0]);
    WriteAudit(database, {.principal = users[0].name, .action = "first-sign-in", .detail = identity},
               environment_.clock.NowMs());
  });
  return users[0];
}

Principal Authenticator::NewUser(Database& database, const Claims& claims) const {
  if (directory::Find(database, {PrincipalKind::kService, claims.user}))
    throw Unauthenticated(Format("the name {:?} belongs to a service", claims.user));
  const auto named = directory::Find(database, {PrincipalKind::kUser, claims.user});
  if (!named) return {.id = environment_.random.Uuid(), .name = claims.user};
  if (named->identity.empty() && claims.is_named_by_subject && named->name == claims.user) return *named;
  const AccessChange link{.action = AccessChange::Action::kSetIdentity,
                          .who = named->subject(),
                          .issuer = claims.issuer,
                          .subject = claims.subject};
  throw Unauthenticated(
      Format("the name {:?} belongs to another user; an administrator can drop that user or, if it is you, run: {}",
             claims.user, link.ToSql()));
}

std::optional<Authenticator::Session> Authenticator::StartSession(const std::optional<std::string>& client_id,
                                                                  const std::string& secret) {
  const int64_t now_ms = environment_.clock.NowMs();
  std::optional<StoredToken> token = tokens::Find(*catalog_.database().Take(), secret, now_ms);
  if (!token || (token->kind == TokenKind::kClient) != client_id.has_value()) return std::nullopt;
  if (client_id && !client_id->empty() && *client_id != token->id &&
      !EqualsIgnoringCase(*client_id, token->principal.name))
    return std::nullopt;
  std::optional<Session> session;
  catalog_.writes().Run([&](Database& database) {
    for (const std::string& root_end :
         database.Column("SELECT expires_at_ms FROM tokens WHERE id = $1", token->root_id)) {
      token->kind = TokenKind::kSession;
      token->expires_ms = std::min(now_ms + kSessionMs, ParseNumber<int64_t>(root_end).value_or(0));
      session = {token->principal.name, tokens::Issue(database, environment_, *token),
                 (token->expires_ms - now_ms) / 1000};
    }
  });
  return session;
}

// The first administrator is a service, since an identity provider's token can never sign in as a service.
std::optional<std::string> Authenticator::MakeFirstAdministrator() {
  std::optional<std::string> secret;
  catalog_.writes().Run([&](Database& database) {
    if (!database
             .Run("SELECT 1 FROM grants WHERE object = $1 AND privilege = $2 LIMIT 1", rows::GrantKey({}),
                  WordFor(Privilege::kOwnership))
             .empty())
      return;
    Principal admin{environment_.random.Uuid(), PrincipalKind::kService, "admin"};
    while (!directory::Select(database, "lower(name) IN ($1, lower($1))", {admin.name}).empty()) admin.name += '_';
    directory::Save(database, admin);
    directory::Grant(database, admin.id, rows::GrantKey({}), Privilege::kOwnership);
    const int64_t now_ms = environment_.clock.NowMs();
    StoredToken token{.expires_ms = now_ms + std::chrono::milliseconds(kDefaultTokenLife).count(), .principal = admin};
    secret = tokens::Issue(database, environment_, token);
    WriteAudit(database, {.principal = admin.name, .action = "first-administrator"}, now_ms);
    rows::NoteAccessChange(database);
  });
  return secret;
}

}  // namespace tarn
