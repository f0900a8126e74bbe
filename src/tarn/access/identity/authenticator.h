#pragma once

#include <memory>
#include <optional>
#include <string>

#include "tarn/access/caller.h"
#include "tarn/access/identity/oidc.h"
#include "tarn/base/lru_cache.h"
#include "tarn/catalog/db/database_catalog.h"

namespace tarn {

/// Maps a bearer token to the caller that it identifies. Results are cached until any process changes a principal,
/// token or grant. Thread-safe.
class Authenticator {
 public:
  struct Session {
    std::string principal;
    std::string token;
    int64_t seconds = 0;
  };

  Authenticator(DatabaseCatalog& catalog, OidcVerifier& oidc, const Environment& environment)
      : catalog_(catalog), oidc_(oidc), environment_(environment) {}

  /// Throws Unauthenticated. With `cached_only`, reads the database once and returns null if the caller is not cached.
  [[nodiscard]] std::shared_ptr<const Caller> Identify(const std::string& token, bool cached_only = false);

  /// Exchanges an OAuth2 client's secret, or with no `client_id` one of Tarn's bearer tokens, for a session token.
  /// Returns nothing if the credential is not valid.
  [[nodiscard]] std::optional<Session> StartSession(const std::optional<std::string>& client_id,
                                                    const std::string& secret);

  /// A token with which the server itself acts as the owner of a materialized view. It never leaves this process, and
  /// no other accepts it.
  [[nodiscard]] std::string TokenForOwner(const Principal& owner) const { return owner_prefix_ + owner.id; }

  [[nodiscard]] OidcVerifier& oidc() const { return oidc_; }

  /// If the catalog has no administrator, makes one and returns its token.
  [[nodiscard]] std::optional<std::string> MakeFirstAdministrator();

 private:
  struct Known {
    Caller caller;
    std::string version;
    int64_t until_ms = 0;
  };

  [[nodiscard]] Known FromProvider(const std::string& token);
  [[nodiscard]] Principal UserFor(const Claims& claims);
  /// The user for an identity that signs in for the first time, and that SCIM has not provisioned.
  [[nodiscard]] Principal NewUser(Database& database, const Claims& claims) const;

  DatabaseCatalog& catalog_;
  OidcVerifier& oidc_;
  Environment environment_;
  std::string owner_prefix_ = SystemRandom().Uuid() + SystemRandom().Uuid();
  LruCache<Known> known_{size_t{32} << 20};
};

}  // namespace tarn
