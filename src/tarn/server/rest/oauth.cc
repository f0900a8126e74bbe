#include "tarn/server/rest/oauth.h"

#include "tarn/base/base64.h"
#include "tarn/base/text.h"
#include "tarn/server/rest/router.h"

namespace tarn {
namespace {

Reply Refusal(int status, const char* error, const char* description) {
  return {status, Json{{"error", error}, {"error_description", description}}.dump()};
}

}  // namespace

std::string Credential(const HttpRequest& request, std::string_view scheme) {
  const std::string_view header = request.Header("authorization");
  const std::string_view word = header.substr(0, header.find(' '));
  return std::string(EqualsIgnoringCase(word, scheme) ? Trim(header.substr(word.size())) : "");
}

Reply IssueSession(const HttpRequest& request, std::deque<ServedCatalog>& catalogs) {
  constexpr size_t kMaxFormBytes = 64 << 10;
  if (!catalogs.front().auth)
    return Refusal(400, "invalid_request",
                   "this server has no authentication; give no credential, or start it with --auth");
  if (request.body.size() > kMaxFormBytes)
    return Refusal(400, "invalid_request", "the form is over the limit of 64 KiB");
  Parameters form = ParseForm(request.body);
  if (form["grant_type"] == "authorization_code" || form["grant_type"] == "refresh_token") {
    std::string passed = "grant_type=" + form["grant_type"];
    for (const char* key : {"code", "code_verifier", "redirect_uri", "refresh_token"}) {
      if (form.contains(key)) passed += Format("&{}={}", key, UrlEncode(form[key]));
    }
    return Reply::Of(catalogs.front().auth->authenticator.oidc().Redeem(form["issuer"], passed));
  }
  const bool exchanges = form["grant_type"] == "urn:ietf:params:oauth:grant-type:token-exchange";
  if (!exchanges && form["grant_type"] != "client_credentials")
    return Refusal(400, "unsupported_grant_type", "use client_credentials");

  std::optional<std::string> client = form["client_id"];
  std::string secret = form["client_secret"];
  if (const std::string basic = FromBase64(Credential(request, "Basic")).value_or(""); !basic.empty()) {
    const size_t colon = basic.rfind(':');
    client = UrlDecode(basic.substr(0, colon == std::string::npos ? 0 : colon));
    secret = basic.substr(colon + 1);
  } else if (exchanges && secret.empty()) {
    client.reset();
    secret = form["subject_token"];
  }
  for (ServedCatalog& served : catalogs) {
    const auto session = served.auth->authenticator.StartSession(client, secret);
    if (!session) continue;
    served.auth->audit.Add({session->principal, request.peer, "sign-in"});
    return Reply::Of({{"access_token", session->token},
                      {"token_type", "bearer"},
                      {"expires_in", session->seconds},
                      {"issued_token_type", "urn:ietf:params:oauth:token-type:access_token"}});
  }
  catalogs.front().auth->audit.Add({.address = request.peer, .action = "sign-in", .outcome = AuditOutcome::kDenied});
  return Refusal(401, "invalid_client", "the credential is unknown, expired or revoked");
}

}  // namespace tarn
