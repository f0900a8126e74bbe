#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "tarn/base/clock.h"
#include "tarn/base/error.h"
#include "tarn/base/json.h"
#include "tarn/net/http_client.h"

namespace tarn {

/// Thrown when a request has no valid credential.
class Unauthenticated final : public Error {
 public:
  explicit Unauthenticated(std::string_view cause) : Error(ErrorKind::kForbidden, "{}", cause) {}
};

/// An OpenID Connect provider whose tokens the server accepts.
struct IssuerSettings {
  std::string url;
  std::vector<std::string> audiences;
  std::string user_claim;  ///< The claim with the user's name. If empty, `preferred_username`, or else `sub`.
  std::string groups_claim = "groups";
  std::string prefix;  ///< Prepended to the names of this provider's users and groups.
  std::string client;  ///< The id of the provider's client with which people sign in to Tarn; empty if there is none.
  std::string client_secret;  ///< Empty for a public client.
};

/// What a verified OIDC token says about the user who presents it.
struct Claims {
  std::string issuer;
  std::string subject;
  std::string object_id;  ///< Entra ID's id for the user, which unlike its subject is the same for every application.
  std::string user;
  bool is_named_by_subject =
      false;  ///< Whether `user` comes from a claim that never changes or passes to another person.
  std::vector<std::string> groups;
  bool hides_groups = false;  ///< Entra ID leaves the groups out if there are too many.
  int64_t expires_ms = 0;
};

/// Verifies OIDC tokens against their issuers' published keys. Only the configured issuers are contacted. Thread-safe.
class OidcVerifier {
 public:
  /// Throws Error (kInvalidInput) if an issuer has no audience, or is on another machine and does not use HTTPS.
  OidcVerifier(const std::vector<IssuerSettings>& issuers, const std::string& ca_file, Clock& clock);

  /// Throws Unauthenticated, or Error (kIo) if the keys cannot be fetched.
  [[nodiscard]] Claims Verify(const std::string& token);

  /// For each provider that has a client: its `issuer`, and the `url` at which the code flow starts. The caller adds
  /// its own `redirect_uri`, `state` and `code_challenge` to that. Throws Error (kIo) if a provider cannot be reached.
  [[nodiscard]] Json SignInAddresses();

  /// Sends `form`, which has a code or a refresh token, to the provider's token endpoint as Tarn's client. Returns the
  /// ID token as `access_token`, with its `expires_in` and any `refresh_token`. Throws Unauthenticated if it is
  /// refused.
  [[nodiscard]] Json Redeem(const std::string& issuer_url, const std::string& form);

 private:
  struct Issuer {
    IssuerSettings settings;
    std::mutex mutex;
    std::map<std::string, std::string> keys;  ///< PEM, by key id.
    int64_t tried_ms = 0;
    int64_t fetched_ms = 0;
    std::string failure;
    Json discovery;  ///< Null until someone first signs in.
  };

  [[nodiscard]] std::string KeyOf(Issuer& issuer, const std::string& key_id);
  [[nodiscard]] Json Fetch(const std::string& address);
  [[nodiscard]] Json Discovery(Issuer& issuer);
  [[nodiscard]] std::map<std::string, std::string> FetchKeys(const std::string& url);

  std::deque<Issuer> issuers_;
  HttpClient http_;
  Clock& clock_;
};

}  // namespace tarn
