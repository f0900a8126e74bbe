#include "tarn/access/vending/token_vendor.h"

#include <algorithm>

#include "tarn/base/json.h"
#include "tarn/base/text.h"
#include "tarn/storage/azure/azure_client.h"
#include "tarn/storage/azure/azure_settings.h"

namespace tarn {
namespace {

/// Gives one token for every file.
class FixedToken final : public Delegation {
 public:
  explicit FixedToken(StoreToken token) : token_(std::move(token)) {}

  S3Settings settings() override { return {}; }
  AwsKeys CurrentKeys() override { return {}; }
  std::map<std::string, std::string> Sign(const S3Request& /*request*/) override { return {}; }
  StoreToken TokenFor(const Location& /*file*/) override { return token_; }
  std::string WriteRefusal() override { return ""; }

 private:
  StoreToken token_;
};

/// A Credential Access Boundary for the scope's folders in Google Cloud Storage. A condition is in CEL, which quotes a
/// string as JSON does.
std::string AccessBoundary(const StorageScope& scope) {
  constexpr size_t kMaxRules = 10;
  Json rules = Json::array();
  for (const StorageScope::CloudFolder& folder : scope.cloud_folders) {
    if (folder.scheme() != kGcsScheme) continue;
    const std::string bucket = "projects/_/buckets/" + folder.bucket();
    const std::string prefix = folder.key().empty() ? "" : folder.key() + '/';
    const std::string inside =
        Format("resource.name.startsWith({})", Json(Format("{}/objects/{}", bucket, prefix)).dump());
    const auto allow = [&](std::string_view role, const std::string& condition) {
      rules.push_back({{"availableResource", "//storage.googleapis.com/" + bucket},
                       {"availablePermissions", Json::array({Format("inRole:roles/storage.{}", role)})},
                       {"availabilityCondition", {{"expression", condition}}}});
    };
    allow("objectViewer",
          Format(R"({} || api.getAttribute("storage.googleapis.com/objectListPrefix", "").startsWith({}))", inside,
                 Json(prefix).dump()));
    if (scope.MayWrite(folder)) allow("objectUser", inside);
  }
  if (rules.size() > kMaxRules)
    throw Error(ErrorKind::kUnsupported,
                "the catalog cannot vend a token, since the table has more folders than one can name; copy it to one");
  return Json{{"accessBoundary", {{"accessBoundaryRules", std::move(rules)}}}}.dump();
}

}  // namespace

StoreToken TokenVendor::SignInAzure(const Location& path, bool is_folder, bool may_write) {
  std::unique_lock lock(mutex_);
  const AzureAccount& account = azure_.try_emplace(path.host(), path.host()).first->second;
  lock.unlock();
  const int64_t now_ms = clock_.NowMs();
  return account.Sign({path, is_folder, may_write, now_ms, now_ms + std::chrono::milliseconds(life_).count()});
}

// Only an account with a hierarchical namespace has such a SAS. Few roles may ask whether it has one, so a SAS is
// tried.
bool TokenVendor::HoldsToFolder(const Location& folder) {
  const auto sas = std::make_shared<FixedToken>(SignInAzure(folder, /*is_folder=*/true, /*may_write=*/false));
  const auto client = OpenAzure(folder.host(), sas, clock_, SystemRandom());
  const auto reaches = [&](const Location& missing) {
    try {
      std::ignore = client->GetTail(missing, 1);
    } catch (const StoreError& error) {
      if (error.status() == 400 || error.status() == 403) return false;
      if (error.kind() != ErrorKind::kNotFound) throw;
    }
    return true;
  };
  return reaches(folder / "_probe") && !reaches(Location(folder.uri() + "_probe"));
}

std::string TokenVendor::Refusal(const Location& folder) {
  constexpr int64_t kRefusalLifeMs = 5 * 60'000;
  if (folder.scheme() != kAzureScheme) return "";
  if (folder.key().empty()) return "the catalog vends no SAS for a whole container";
  std::unique_lock lock(mutex_);
  Verdict verdict = verdicts_[folder.host()];
  lock.unlock();
  if (!verdict.limits && clock_.NowMs() >= verdict.until_ms) {
    verdict = {HoldsToFolder(folder), clock_.NowMs() + kRefusalLifeMs};
    lock.lock();
    verdicts_[folder.host()] = verdict;
  }
  if (verdict.limits) return "";
  return Format(
      "the catalog vends no SAS, since the account {} cannot limit one to a folder; use an account with a hierarchical "
      "namespace, or give the engine its own credential",
      AzureAccountOf(folder.host()));
}

StoreToken TokenVendor::Downscope(const std::string& boundary) {
  std::unique_lock lock(mutex_);
  const GcsAccount account = google_ ? *google_ : google_.emplace();
  lock.unlock();
  StoreToken token = account.CurrentToken();
  if (token.token.empty()) return token;
  if (sts_endpoint_.empty() && !token.endpoint.empty())
    throw Error(ErrorKind::kIo,
                "the catalog cannot vend a token for an emulator; give it --sts-endpoint, or --vending off");
  const std::string kind = UrlEncode("urn:ietf:params:oauth:token-type:access_token");
  const HttpClient::Request request{
      .method = "POST",
      .url = (sts_endpoint_.empty() ? "https://sts.googleapis.com" : sts_endpoint_) + "/v1/token",
      .headers = {{"content-type", "application/x-www-form-urlencoded"}},
      .body = Format("grant_type={0}&subject_token_type={1}&requested_token_type={1}&subject_token={2}&options={3}",
                     UrlEncode("urn:ietf:params:oauth:grant-type:token-exchange"), kind, UrlEncode(token.token),
                     UrlEncode(boundary)),
      .timeout_seconds = 20};
  for (Retry retry(
           {.attempts = 4, .first_wait = std::chrono::milliseconds(100), .longest_wait = std::chrono::seconds(1)},
           clock_, SystemRandom());
       ;) {
    HttpClient::Reply reply;
    try {
      reply = http_.Send(request);
    } catch (const Error& error) {
      reply.body = Json{{"error_description", error.what()}}.dump();
    }
    const Json body = Json::parse(reply.body, nullptr, false);
    const auto text = [&](const char* key) { return body.is_object() ? body.value(key, "") : ""; };
    // The new token expires with the one that it was made from.
    token.token = text("access_token");
    if (reply.status == 200 && !token.token.empty()) return token;
    if ((reply.status != 0 && reply.status != 429 && reply.status < 500) || !retry.Again())
      throw Error(ErrorKind::kIo, "the catalog cannot vend a token: Google's token service answered {}: {}",
                  reply.status, text("error_description"));
  }
}

std::shared_ptr<const TokenVendor::Vended> TokenVendor::Token(const StorageScope& scope,
                                                              const StorageScope::CloudFolder& folder) {
  if (const std::string refusal = Refusal(folder); !refusal.empty())
    throw Error(ErrorKind::kUnsupported, "{}", refusal);
  const bool is_azure = folder.scheme() == kAzureScheme;
  const std::string limit = is_azure ? Format("{:d}{}", scope.MayWrite(folder), folder.uri()) : AccessBoundary(scope);
  const int64_t now_ms = clock_.NowMs();
  if (auto known = vended_.Find(limit); known && now_ms < known->renew_ms) return known;
  StoreToken token = is_azure ? SignInAzure(folder, /*is_folder=*/true, scope.MayWrite(folder)) : Downscope(limit);
  const int64_t renew_ms = now_ms + ((token.expires_ms - now_ms) / 2);
  auto made = std::make_shared<const Vended>(std::move(token), renew_ms);
  vended_.Insert(limit, made, limit.size() + made->token.size());
  return made;
}

StoreToken TokenVendor::SignFile(const StorageScope& scope, const Location& file) {
  const auto folder = std::ranges::find_if(scope.cloud_folders, [&](const Location& it) { return it.Contains(file); });
  // Azure takes a backslash for a slash.
  if (file.scheme() != kAzureScheme || folder == scope.cloud_folders.end() || file.uri().contains('\\'))
    throw Error(ErrorKind::kForbidden, "{} is outside the table's folders", file.uri());
  if (file == *folder)
    throw Error(ErrorKind::kUnsupported,
                "the server's SQL cannot list {}, since the account cannot limit a SAS to a folder; run this with tarn "
                "sql, and a credential of your own",
                file.uri());
  return SignInAzure(file, /*is_folder=*/false, scope.MayWrite(*folder));
}

}  // namespace tarn
