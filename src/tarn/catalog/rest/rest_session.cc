#include "tarn/catalog/rest/rest_session.h"

#include "tarn/base/format.h"
#include "tarn/base/text.h"
#include "tarn/catalog/rest/login.h"
#include "tarn/storage/s3/aws_account.h"

namespace tarn {
namespace {

constexpr RetryPolicy kRequestRetries{
    .attempts = 6, .first_wait = std::chrono::milliseconds(50), .longest_wait = std::chrono::seconds(2)};

}  // namespace

RestSession::RestSession(RestOptions options, const Environment& environment)
    : options_(std::move(options)),
      environment_(environment),
      http_(options_.ca_file),
      client_id_(environment.random.Uuid()) {
  std::string& uri = options_.uri;
  // Error messages quote the URI, so it must hold no secret.
  if (uri.find_first_of("@?#") != std::string::npos)
    throw Error(ErrorKind::kInvalidInput,
                "a REST catalog's URI takes no user or query; use --token, --credential or --warehouse");
  while (uri.ends_with('/')) uri.pop_back();
  if (!options_.sigv4_service.empty()) account_ = std::make_unique<AwsAccount>();
  options_.uses_login &= options_.token.empty() && options_.credential.empty() && !account_;
  base_url_ = uri + "/v1/";
  WithContext([&] { return "cannot use the catalog " + uri; },
              [&] {
                const auto reply =
                    Get("config" + (options_.warehouse.empty() ? "" : "?warehouse=" + UrlEncode(options_.warehouse)));
                ReadJson(reply.body, [&](const Json& json) {
                  config_ = PropertiesFromJson(json, "overrides");
                  config_.merge(PropertiesFromJson(json, "defaults"));
                  ForEachItem(json, "endpoints",
                              [&](const Json& endpoint) { endpoints_.insert(endpoint.get<std::string>()); });
                });
              });
  if (const auto prefix = config_.find("prefix"); prefix != config_.end() && !prefix->second.empty())
    base_url_ += prefix->second + '/';
  if (const auto separator = config_.find("namespace-separator"); separator != config_.end())
    separator_ = separator->second;
  if (const auto mounts = config_.find(rest::kMountsKey); mounts != config_.end()) mounts_ = Split(mounts->second, ',');
}

RestSession::~RestSession() = default;

std::vector<std::string> RestSession::mounts() const {
  const std::scoped_lock lock(mounts_mutex_);
  return mounts_;
}

void RestSession::SetMounts(std::vector<std::string> names) {
  const std::scoped_lock lock(mounts_mutex_);
  mounts_ = std::move(names);
}

bool RestSession::IsMounted(const Namespace& space) const {
  return !space.empty() && std::ranges::contains(mounts(), Lower(space[0]));
}

std::string RestSession::Key(const Namespace& space) const { return JoinEach(space, separator_, UrlEncode); }

std::string RestSession::Path(Relation kind, const Namespace& space) const {
  return Path(space) + (kind == Relation::kView ? "/views" : "/tables");
}

std::string RestSession::Path(Relation kind, const TableName& name) const {
  return Path(kind, name.space) + '/' + UrlEncode(name.name);
}

std::string RestSession::Token(bool renew) {
  const std::scoped_lock lock(token_mutex_);
  if (options_.uses_login && (renew || environment_.clock.NowMs() >= token_expires_ms_)) {
    const auto saved = Login(options_.uri, http_, environment_.clock).Current(renew ? options_.token : "");
    if (saved) options_.token = saved->secret;
    token_expires_ms_ = saved ? saved->good_until_ms : INT64_MAX;
  }
  if (options_.credential.empty() || (!renew && environment_.clock.NowMs() < token_expires_ms_)) return options_.token;
  const size_t colon = options_.credential.find(':');
  if (colon == std::string::npos) throw Error(ErrorKind::kInvalidInput, "--credential takes ID:SECRET");
  HttpClient::Reply reply;
  try {
    reply =
        http_.Send({.method = "POST",
                    .url = options_.oauth_url.empty() ? options_.uri + "/v1/oauth/tokens" : options_.oauth_url,
                    .body = Format("grant_type=client_credentials&client_id={}&client_secret={}&scope={}",
                                   UrlEncode(options_.credential.substr(0, colon)),
                                   UrlEncode(options_.credential.substr(colon + 1)), UrlEncode(options_.oauth_scope))});
  } catch (const Error& error) {
    // Whatever became of this request, the one that needs the token has not been sent.
    throw Error(ErrorKind::kIo, "no reply from the OAuth2 server: {}", error.what());
  }
  // The reply stays out of messages, since it may repeat the secret.
  const Json json = Json::parse(reply.body, nullptr, false);
  const Json* token = FindMember(json, "access_token");
  if (reply.status != 200 || token == nullptr || !token->is_string()) {
    throw Error(ErrorKind::kForbidden,
                "the OAuth2 server gave no token (HTTP status {}); check --credential, --oauth-url and --oauth-scope",
                reply.status);
  }
  const Json* seconds = FindMember(json, "expires_in");
  constexpr int64_t kUsedMsOfEachSecond = 900;
  token_expires_ms_ = seconds != nullptr && seconds->is_number_integer()
                          ? environment_.clock.NowMs() + (seconds->get<int32_t>() * kUsedMsOfEachSecond)
                          : INT64_MAX;
  return options_.token = token->get<std::string>();
}

// A request that is refused as unauthenticated or too frequent has had no effect, so it can go again.
HttpClient::Reply RestSession::Call(HttpClient::Request request) {
  request.headers["content-type"] = "application/json";
  request.headers[rest::kClientHeader] = client_id_;
  if (options_.timeout_seconds > 0) request.timeout_seconds = options_.timeout_seconds;
  if (asks_for_access_) request.headers[rest::kDelegationHeader] = "vended-credentials,remote-signing";
  bool renew = false;
  for (Retry retry = environment_.StartRetry(kRequestRetries);;) {
    if (account_) {
      const AwsKeys keys = account_->CurrentKeys();
      request.sigv4_scope = keys.region + ':' + options_.sigv4_service;
      request.sigv4_keys = keys.id + ':' + keys.secret;
      if (!keys.token.empty()) request.headers["x-amz-security-token"] = keys.token;
    } else if (const std::string token = Token(renew); !token.empty()) {
      request.headers["authorization"] = "Bearer " + token;
    }
    HttpClient::Reply reply =
        WithContext([&] { return "no reply from " + options_.uri; }, [&] { return http_.Send(request); });
    if (reply.status < 300 || reply.status == 304) return reply;
    if ((reply.status == 401 || reply.status == 419) && (!options_.credential.empty() || options_.uses_login) &&
        !std::exchange(renew, true))
      continue;
    // Polaris refuses to load a table for a client that asks for access that it cannot give.
    if (reply.status == 400 && !Offers(rest::kCommitEndpoint) &&
        (reply.body.contains("Credential vending") || reply.body.contains("Access-Delegation")) &&
        request.headers.erase(rest::kDelegationHeader) > 0) {
      asks_for_access_ = false;
      continue;
    }
    if (reply.status != 429 || !retry.Again()) rest::ErrorReply::Parse(reply.status, reply.body).Throw();
  }
}

HttpClient::Reply RestSession::Get(const std::string& path, const std::string& etag) {
  HttpClient::Request request{.method = "GET", .url = IsRestUri(path) ? path : base_url_ + path};
  if (!etag.empty()) request.headers["if-none-match"] = etag;
  return Fetch(request);
}

std::string RestSession::Ask(const std::string& path, const Json& body) {
  return Fetch({.method = "POST", .url = IsRestUri(path) ? path : base_url_ + path, .body = body.dump()}).body;
}

std::string RestSession::UrlOf(const std::string& endpoint, std::string base) const {
  if (base.empty()) base = options_.uri;
  while (base.ends_with('/')) base.pop_back();
  std::string url =
      IsRestUri(endpoint) ? endpoint : Format("{}{}{}", base, endpoint.starts_with('/') ? "" : "/", endpoint);
  const auto origin = [](const std::string& text) { return text.substr(0, text.find('/', text.find("//") + 2)); };
  if (origin(url) != origin(options_.uri) && !url.starts_with("https://"))
    throw Error(ErrorKind::kUnsupported,
                "the catalog gives access to storage at {}, which is neither its own address nor HTTPS", origin(url));
  return url;
}

HttpClient::Reply RestSession::Fetch(const HttpClient::Request& request) {
  RetryPolicy policy = kRequestRetries;
  if (options_.timeout_seconds > 0) policy.timeout = std::chrono::seconds(options_.timeout_seconds);
  for (Retry retry = environment_.StartRetry(policy);;) {
    try {
      return Call(request);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kIo && error.kind() != ErrorKind::kCommitUnknown) throw;
      if (!retry.Again()) throw Error(ErrorKind::kIo, "{}", error.what());
    }
  }
}

std::string RestSession::Post(const std::string& path, const Json& body) {
  return Call({.method = "POST", .url = base_url_ + path, .body = body.dump()}).body;
}

void RestSession::Delete(const std::string& path) { Call({.method = "DELETE", .url = base_url_ + path}); }

}  // namespace tarn
