#include "tarn/catalog/rest/rest_delegation.h"

#include <algorithm>

#include "tarn/base/base64.h"
#include "tarn/base/json.h"
#include "tarn/base/text.h"
#include "tarn/catalog/rest/token_properties.h"
#include "tarn/catalog/rest_json.h"
#include "tarn/format/iceberg_json.h"
#include "tarn/storage/delegation.h"

namespace tarn {
namespace {

constexpr int64_t kRenewEarlyMs = 5 * 60'000;

/// Returns the reply's `config`, overridden by the storage credential whose prefix is the longest match of `location`.
Properties ConfigOf(const Json& reply, const std::string& location) {
  const Json* best = nullptr;
  size_t longest = 0;
  const std::string scheme(Location(location).scheme());
  ForEachItem(reply, "storage-credentials", [&](const Json& credential) {
    const std::string prefix = credential.at("prefix");
    const size_t length = (location + '/').starts_with(prefix) ? prefix.size() + 1 : 1;
    // A prefix may be as short as `s3`, and may spell its scheme in another way than the location does.
    if (Location(prefix.substr(0, prefix.find(':')) + "://").scheme() != scheme || length <= longest) return;
    best = &credential;
    longest = length;
  });
  Properties config = best != nullptr ? PropertiesFromJson(*best, "config") : Properties();
  config.merge(PropertiesFromJson(reply, "config"));
  return config;
}

std::string First(const Properties& config, std::initializer_list<std::string_view> keys) {
  for (const std::string_view key : keys) {
    if (const auto found = config.find(key); found != config.end()) return found->second;
  }
  return "";
}

bool HasToken(const Location& folder) { return folder.scheme() == kAzureScheme || folder.scheme() == kGcsScheme; }

/// A SQL worker can reach no master key, so its server unwraps the keys of each table that it lets it load.
void RememberKeys(const Properties& config, KeyService& keys) {
  if (!config.contains(rest::kKeysKey)) return;
  for (const Json& item : ParseJson(config.at(rest::kKeysKey))) {
    const EncryptedKey stored = KeyFromJson(item);
    keys.Remember(stored.encrypted_by_id, stored.encrypted_metadata, FromBase64(item.value("key", "")).value_or(""),
                  item.value("refusal", ""));
  }
}

bool Signs(const Properties& config) {
  return EqualsIgnoringCase(First(config, {"s3.remote-signing-enabled"}), "true");
}

}  // namespace

class RestDelegations::ForTable final : public Delegation {
 public:
  ForTable(RestSession& session, Clock& clock, LruCache<StoreToken>& file_tokens, std::string location)
      : session_(session), clock_(clock), file_tokens_(file_tokens), location_(std::move(location)) {}

  void Update(Properties config, std::string path) {
    const std::scoped_lock lock(mutex_);
    path_ = std::move(path);
    config_ = std::move(config);
    TakeKeys(config_);
  }

  S3Settings settings() override {
    const std::scoped_lock lock(mutex_);
    return {.endpoint = First(config_, {"s3.endpoint"}), .region = First(config_, {"s3.region", "client.region"})};
  }

  AwsKeys CurrentKeys() override {
    const std::scoped_lock lock(mutex_);
    if (Signs(config_)) return {};
    RenewIfDue();
    return keys_;
  }

  StoreToken TokenFor(const Location& file) override {
    std::unique_lock lock(mutex_);
    const std::string signer = First(config_, {rest::kFileSignerKey});
    if (signer.empty()) {
      RenewIfDue();
      return token_;
    }
    // A token from before a grant of MODIFY would not write.
    const std::string key = file.uri() + First(config_, {rest::kWriteRefusalKey});
    lock.unlock();
    if (const auto known = file_tokens_.Find(key); known && clock_.NowMs() < known->expires_ms - kRenewEarlyMs)
      return *known;
    const StoreToken token =
        ReadJson(session_.Ask(session_.UrlOf(signer), {{"location", file.uri()}}),
                 [&](const Json& json) { return TokenIn(PropertiesFromJson(json, "config"), file); });
    file_tokens_.Insert(key, std::make_shared<const StoreToken>(token), key.size() + token.token.size());
    return token;
  }

  std::map<std::string, std::string> Sign(const S3Request& request) override {
    Json body = {
        {"method", request.method}, {"uri", request.url}, {"region", settings().region}, {"headers", Json::object()}};
    for (const auto& [name, value] : request.headers) body["headers"][name].push_back(value);
    if (!request.body.empty()) body["body"] = request.body;
    std::unique_lock lock(mutex_);
    const std::string endpoint = First(config_, {"signer.endpoint", "s3.signer.endpoint"});
    const std::string signer = First(config_, {"signer.uri", "s3.signer.uri"});
    const std::string path = endpoint.empty() && signer.empty()
                                 ? path_ + "/sign"
                                 : session_.UrlOf(endpoint.empty() ? "v1/aws/s3/sign" : endpoint, signer);
    lock.unlock();
    return ReadJson(session_.Ask(path, body), [](const Json& json) {
      std::map<std::string, std::string> headers;
      for (const auto& item : json.at("headers").items())
        headers[Lower(item.key())] = Join(item.value().get<std::vector<std::string>>(), ",");
      return headers;
    });
  }

  std::string WriteRefusal() override {
    const std::scoped_lock lock(mutex_);
    return First(config_, {rest::kWriteRefusalKey});
  }

 private:
  void RenewIfDue() {
    if (clock_.NowMs() < renew_ms_) return;
    try {
      const std::string endpoint = First(config_, {RefreshProperty(Location(location_))});
      const std::string body = session_.Get(endpoint.empty() ? path_ : session_.UrlOf(endpoint)).body;
      TakeKeys(ReadJson(body, [&](const Json& json) { return ConfigOf(json, location_); }));
    } catch (const Error& error) {
      // The old keys are still valid, so they are kept while the catalog is briefly down.
      if (error.kind() != ErrorKind::kIo || clock_.NowMs() >= expires_ms())
        throw Error(error.kind() == ErrorKind::kForbidden ? error.kind() : ErrorKind::kIo,
                    "cannot renew the credential for {}: {}", location_, error.what());
      PlanRenewal();
    }
  }

  [[nodiscard]] int64_t expires_ms() const {
    return HasToken(Location(location_)) ? token_.expires_ms : keys_.expires_ms;
  }

  void TakeKeys(const Properties& config) {
    keys_ = {.id = First(config, {"s3.access-key-id"}),
             .secret = First(config, {"s3.secret-access-key"}),
             .token = First(config, {"s3.session-token"}),
             .expires_ms = ParseNumber<int64_t>(First(config, {"s3.session-token-expires-at-ms"})).value_or(INT64_MAX)};
    if (const Location folder(location_); HasToken(folder)) {
      token_ = TokenIn(config, folder);
      token_.endpoint = TokenIn(config_, folder).endpoint;
    }
    PlanRenewal();
  }

  void PlanRenewal() { renew_ms_ = expires_ms() - std::min(kRenewEarlyMs, (expires_ms() - clock_.NowMs()) / 2); }

  RestSession& session_;
  Clock& clock_;
  LruCache<StoreToken>& file_tokens_;
  std::string location_;
  std::mutex mutex_;
  std::string path_;
  Properties config_;
  AwsKeys keys_;
  StoreToken token_;
  int64_t renew_ms_ = 0;
};

RestDelegations::~RestDelegations() {
  for (const auto& [folder, delegation] : by_folder_) environment_.store.Delegate(Location(folder), nullptr);
}

void RestDelegations::Accept(const Json& reply, const std::string& path, const std::string& location) {
  const Properties config = ConfigOf(reply, location);
  const bool lets_worker_in = config.contains(rest::kRulesKey) && !First(config, {rest::kFoldersKey}).empty();
  if (lets_worker_in) RememberKeys(config, environment_.keys);
  const std::string listed = First(config, {rest::kFoldersKey});
  std::vector<std::string> folders = listed.empty() ? std::vector{location} : Split(listed, '\n');
  if (const Json* table = FindMember(reply, "metadata"); table != nullptr && listed.empty()) {
    for (Properties properties = PropertiesFromJson(*table, "properties");
         const char* key : {"write.data.path", "write.metadata.path"}) {
      if (!properties[key].empty()) folders.push_back(properties[key]);
    }
  }
  const std::scoped_lock lock(mutex_);
  for (const std::string& folder : folders) {
    Properties own = ConfigOf(reply, folder);
    const bool is_vended = HasToken(Location(folder)) ? !TokenIn(own, Location(folder)).token.empty()
                                                      : own.contains("s3.access-key-id") || Signs(own);
    if (!is_vended && !lets_worker_in) continue;
    own.insert_range(session_.config());
    std::shared_ptr<ForTable>& delegation = by_folder_[Location(folder).uri()];
    if (!delegation) delegation = std::make_shared<ForTable>(session_, environment_.clock, file_tokens_, folder);
    delegation->Update(std::move(own), path);
    environment_.store.Delegate(Location(folder), delegation);
  }
}

}  // namespace tarn
