#include "tarn/access/identity/oidc.h"

#define JWT_DISABLE_PICOJSON
#include <jwt-cpp/traits/nlohmann-json/defaults.h>

#include <algorithm>

#include "tarn/base/format.h"
#include "tarn/base/json.h"
#include "tarn/base/text.h"
#include "tarn/net/http_client.h"

namespace tarn {
namespace {

/// Keys are fetched again this often, so that a withdrawn one stops working, and sooner when a token names a new one.
constexpr int64_t kKeyLifeMs = 10 * 60'000;
constexpr int64_t kShortestFetchGapMs = 2000;
/// How long cached keys stay in use while the issuer cannot be reached.
constexpr int64_t kLongestKeyLifeMs = 24 * 3'600'000;
/// Allows for an issuer whose clock is ahead.
constexpr size_t kLeewaySeconds = 30;

using Token = jwt::decoded_jwt<jwt::traits::nlohmann_json>;

/// These are asked for where the provider offers them. Without the last, some give no refresh token.
constexpr auto kWantedScopes = std::to_array<std::string_view>({"profile", "email", "groups", "offline_access"});

std::string DiscoveryUrl(const std::string& issuer) {
  return issuer + (issuer.ends_with('/') ? "" : "/") + ".well-known/openid-configuration";
}

void CheckSecure(const std::string& url) {
  if (url.starts_with("https://")) return;
  const std::vector<std::string> parts = Split(url, '/');
  if (parts.size() < 3 || parts[0] != "http:" || !IsLoopback(parts[2]))
    throw Error(ErrorKind::kInvalidInput, "the OIDC address {} is neither HTTPS nor on loopback", url);
}

/// Only algorithms with a public key are taken, so the key cannot serve as a shared secret.
void CheckSignature(const Token& token, const IssuerSettings& issuer, const std::string& key, int64_t now_ms) {
  struct Now {
    int64_t ms;
    [[nodiscard]] jwt::date now() const { return jwt::date(std::chrono::milliseconds(ms)); }
  };
  auto verifier = jwt::verify<Now, jwt::traits::nlohmann_json>({now_ms});
  verifier.with_issuer(issuer.url).leeway(kLeewaySeconds);
  const std::string name = token.get_algorithm();
  namespace algorithm = jwt::algorithm;
  if (name == "RS256") verifier.allow_algorithm(algorithm::rs256(key));
  if (name == "RS384") verifier.allow_algorithm(algorithm::rs384(key));
  if (name == "RS512") verifier.allow_algorithm(algorithm::rs512(key));
  if (name == "PS256") verifier.allow_algorithm(algorithm::ps256(key));
  if (name == "ES256") verifier.allow_algorithm(algorithm::es256(key));
  if (name == "ES384") verifier.allow_algorithm(algorithm::es384(key));
  verifier.verify(token);
}

Claims ClaimsOf(const Json& payload, const IssuerSettings& issuer) {
  const Json& audience = payload.at("aud");
  if (std::ranges::none_of(
          audience, [&](const Json& one) { return std::ranges::contains(issuer.audiences, one.get<std::string>()); }))
    throw Unauthenticated("the token is for another audience");
  const std::string subject = payload.at("sub");
  const std::string usual_claim = payload.contains("preferred_username") ? "preferred_username" : "sub";
  const std::string& user_claim = issuer.user_claim.empty() ? usual_claim : issuer.user_claim;
  if (!payload.contains(user_claim))
    throw Unauthenticated(
        Format("the token has no claim {:?} to name its user; have the provider add it, or give the server another "
               "--oidc-user-claim",
               user_claim));
  Claims claims{.issuer = issuer.url,
                .subject = subject,
                .object_id = payload.value("oid", ""),
                .user = issuer.prefix + payload.at(user_claim).get<std::string>(),
                .is_named_by_subject = issuer.user_claim == "sub" || issuer.user_claim == "oid",
                .hides_groups = payload.contains("hasgroups") ||
                                payload.value("_claim_names", Json::object()).contains(issuer.groups_claim),
                .expires_ms = int64_t{payload.at("exp").get<uint32_t>()} * 1000};
  ForEachItem(payload, issuer.groups_claim, [&](const Json& item) {
    // Keycloak gives a group's path.
    const std::string group = item;
    claims.groups.push_back(issuer.prefix + group.substr(group.starts_with('/') ? 1 : 0));
  });
  return claims;
}

}  // namespace

OidcVerifier::OidcVerifier(const std::vector<IssuerSettings>& issuers, const std::string& ca_file, Clock& clock)
    : http_(ca_file), clock_(clock) {
  for (const IssuerSettings& settings : issuers) {
    CheckSecure(settings.url);
    if (settings.audiences.empty() && settings.client.empty())
      throw Error(ErrorKind::kInvalidInput,
                  "the OIDC issuer {} has no audience; give the one that its tokens for Tarn have, or a client",
                  settings.url);
    Issuer& issuer = issuers_.emplace_back(settings);
    // An ID token is meant for the client that asked for it.
    if (!settings.client.empty()) issuer.settings.audiences.push_back(settings.client);
  }
}

Json OidcVerifier::Fetch(const std::string& address) {
  CheckSecure(address);
  const HttpClient::Reply reply = http_.Send({.method = "GET", .url = address, .timeout_seconds = 10});
  if (reply.status != 200) throw Error(ErrorKind::kIo, "{} answered with HTTP status {}", address, reply.status);
  return ParseJson(reply.body);
}

Json OidcVerifier::Discovery(Issuer& issuer) {
  if (const std::scoped_lock lock(issuer.mutex); !issuer.discovery.is_null()) return issuer.discovery;
  // Anyone may ask for this, so it must not hold up the checking of tokens.
  const Json fetched = Fetch(DiscoveryUrl(issuer.settings.url));
  const std::scoped_lock lock(issuer.mutex);
  return issuer.discovery = fetched;
}

Json OidcVerifier::SignInAddresses() {
  Json all = Json::array();
  for (Issuer& issuer : issuers_) {
    if (issuer.settings.client.empty()) continue;
    const Json discovery = Discovery(issuer);
    const std::string url = discovery.at("authorization_endpoint");
    CheckSecure(url);
    std::string scope = "openid";
    ForEachItem(discovery, "scopes_supported", [&](const Json& offered) {
      if (std::ranges::contains(kWantedScopes, offered.get<std::string>())) scope += ' ' + offered.get<std::string>();
    });
    all.push_back(
        {{"issuer", issuer.settings.url},
         {"url", Format("{}{}response_type=code&code_challenge_method=S256&client_id={}&scope={}", url,
                        url.contains('?') ? '&' : '?', UrlEncode(issuer.settings.client), UrlEncode(scope))}});
  }
  return all;
}

Json OidcVerifier::Redeem(const std::string& issuer_url, const std::string& form) {
  const auto issuer = std::ranges::find(issuers_, issuer_url, [](const Issuer& each) { return each.settings.url; });
  if (issuer == issuers_.end() || issuer->settings.client.empty())
    throw Unauthenticated("nobody signs in with that provider here; the server needs its --oidc-client");
  const std::string url = Discovery(*issuer).at("token_endpoint");
  CheckSecure(url);
  std::string body = Format("{}&client_id={}", form, UrlEncode(issuer->settings.client));
  if (!issuer->settings.client_secret.empty()) body += "&client_secret=" + UrlEncode(issuer->settings.client_secret);
  const Json reply =
      Json::parse(http_.Send({.method = "POST", .url = url, .body = body, .timeout_seconds = 10}).body, nullptr, false);
  if (!reply.is_object()) throw Error(ErrorKind::kIo, "{} did not answer with JSON", url);
  if (!reply.contains("id_token"))
    throw Unauthenticated(
        Format("{} gave no ID token ({}); sign in again", issuer_url, reply.value("error", "no cause")));
  Json tokens = {{"access_token", reply["id_token"]},
                 {"token_type", "bearer"},
                 {"expires_in", (Verify(reply["id_token"]).expires_ms - clock_.NowMs()) / 1000}};
  if (reply.contains("refresh_token")) tokens["refresh_token"] = reply["refresh_token"];
  return tokens;
}

std::map<std::string, std::string> OidcVerifier::FetchKeys(const std::string& url) {
  std::map<std::string, std::string> keys;
  ForEachItem(Fetch(Fetch(DiscoveryUrl(url)).at("jwks_uri")), "keys", [&](const Json& key) {
    const auto text = [&](const char* member) { return key.value(member, ""); };
    std::error_code unusable;
    const std::string pem =
        text("kty") == "RSA"
            ? jwt::helper::create_public_key_from_rsa_components(text("n"), text("e"), unusable)
            : jwt::helper::create_public_key_from_ec_components(text("crv"), text("x"), text("y"), unusable);
    if (!unusable && key.value("use", "sig") == "sig") keys[text("kid")] = pem;
  });
  return keys;
}

std::string OidcVerifier::KeyOf(Issuer& issuer, const std::string& key_id) {
  const std::scoped_lock lock(issuer.mutex);
  const int64_t now_ms = clock_.NowMs();
  const bool known = issuer.keys.contains(key_id);
  if (now_ms - issuer.tried_ms >= (known ? kKeyLifeMs : kShortestFetchGapMs)) {
    try {
      issuer.keys = FetchKeys(issuer.settings.url);
      issuer.fetched_ms = now_ms;
      issuer.failure.clear();
    } catch (const std::exception& error) {
      issuer.failure = error.what();
      if (now_ms - issuer.fetched_ms > kLongestKeyLifeMs) issuer.keys.clear();
    }
    issuer.tried_ms = clock_.NowMs();
  }
  if (const auto key = issuer.keys.find(key_id); key != issuer.keys.end()) return key->second;
  if (!issuer.failure.empty())
    throw Error(ErrorKind::kIo, "cannot fetch the keys of {}: {}", issuer.settings.url, issuer.failure);
  throw Unauthenticated("the token is signed with a key that its issuer does not publish");
}

Claims OidcVerifier::Verify(const std::string& token) {
  try {
    // Our parser comes first, since it has limits.
    const auto part = [parts = Split(token, '.')](size_t i) {
      return ParseJson(
          jwt::base::decode<jwt::alphabet::base64url>(jwt::base::pad<jwt::alphabet::base64url>(parts.at(i))));
    };
    const std::string key_id = part(0).value("kid", "");
    const Json payload = part(1);
    const auto issuer =
        std::ranges::find(issuers_, payload.value("iss", ""), [](const Issuer& known) { return known.settings.url; });
    if (issuer == issuers_.end()) throw Unauthenticated("the token is from an issuer that this server does not know");
    CheckSignature(Token(token), issuer->settings, KeyOf(*issuer, key_id), clock_.NowMs());
    Claims claims = ClaimsOf(payload, issuer->settings);
    if (claims.expires_ms <= clock_.NowMs()) throw Unauthenticated("the token has expired");
    return claims;
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kCorrupt) throw;
  } catch (const std::system_error& error) {
    throw Unauthenticated(Format("the token does not hold: {}", error.what()));
  } catch (const std::exception&) {
    // The parser's message may quote the token.
    throw Unauthenticated("the token is malformed, or lacks one of the claims sub, aud and exp");
  }
  throw Unauthenticated("the token is malformed");
}

}  // namespace tarn
