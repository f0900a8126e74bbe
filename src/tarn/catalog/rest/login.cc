#include "tarn/catalog/rest/login.h"

#include <fcntl.h>
#include <sys/file.h>

#include "tarn/base/digest.h"
#include "tarn/base/format.h"
#include "tarn/base/json.h"
#include "tarn/catalog/rest_json.h"
#include "tarn/storage/local_files.h"
#include "tarn/storage/local_store.h"
#include "tarn/storage/user_folders.h"

namespace tarn {
namespace {

constexpr int kLoginVersion = 1;

}  // namespace

Login::Login(std::string uri, HttpClient& http, Clock& clock) : uri_(std::move(uri)), http_(http), clock_(clock) {
  while (uri_.ends_with('/')) uri_.pop_back();
  if (const std::filesystem::path folder = UserConfigFolder(); !folder.empty())
    file_ = folder / "logins" / Sha256(uri_).substr(0, 32);
}

void Login::Redeem(const std::string& issuer, const std::string& form, const std::string& last_refresh_token) {
  constexpr int64_t kUsedMsOfEachSecond = 900;
  if (file_.empty()) throw Error(ErrorKind::kInvalidInput, "there is no place to keep the sign-in; set HOME");
  HttpClient::Reply reply;
  try {
    reply = http_.Send(
        {.method = "POST", .url = uri_ + "/v1/oauth/tokens", .body = Format("{}&issuer={}", form, UrlEncode(issuer))});
  } catch (const Error& error) {
    throw Error(ErrorKind::kIo, "no reply from {}: {}", uri_, error.what());
  }
  if (reply.status != 200)
    throw Error(reply.status < 500 ? ErrorKind::kForbidden : ErrorKind::kIo, "{} (tarn login --catalog {})",
                rest::ErrorReply::Parse(reply.status, reply.body).message, uri_);
  const Json saved = ReadJson(reply.body, [&](const Json& tokens) {
    return Json{{"version", kLoginVersion},
                {"issuer", issuer},
                {"token", tokens.at("access_token")},
                {"good-until-ms", clock_.NowMs() + (tokens.at("expires_in").get<int32_t>() * kUsedMsOfEachSecond)},
                {"refresh-token", tokens.value("refresh_token", last_refresh_token)}};
  });
  std::filesystem::create_directories(file_.parent_path());
  std::filesystem::permissions(file_.parent_path(), std::filesystem::perms::owner_all);
  LocalStore().Replace(Location(file_.native()), saved.dump());
}

std::optional<Login::Token> Login::Current(const std::string& refused) {
  if (std::error_code unreadable; !std::filesystem::exists(file_, unreadable)) return std::nullopt;
  // A provider may take a refresh token only once, so processes renew one at a time.
  const Descriptor folder(open(file_.parent_path().c_str(), O_RDONLY | O_CLOEXEC), "");
  flock(folder.number(), LOCK_EX);
  const auto read = [&] {
    Json saved = Json::parse(LocalStore().Read(Location(file_.native()), 1 << 20), nullptr, false);
    if (!saved.is_object() || saved["version"] != kLoginVersion)
      throw Error(ErrorKind::kInvalidInput, "{} is damaged, or from a newer Tarn; run tarn login", file_.native());
    return saved;
  };
  Json saved = read();
  if (clock_.NowMs() >= saved.at("good-until-ms").get<int64_t>() || saved.at("token") == refused) {
    const std::string secret = saved.at("refresh-token");
    Redeem(saved.at("issuer"), "grant_type=refresh_token&refresh_token=" + UrlEncode(secret), secret);
    saved = read();
  }
  return Token{saved.at("token"), saved.at("good-until-ms")};
}

}  // namespace tarn
