// `tarn login` and `tarn logout`. The first is OAuth2's code flow with PKCE, for a program on the user's own machine.

#include <spawn.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <future>
#include <print>

#include "tarn/base/base64.h"
#include "tarn/base/digest.h"
#include "tarn/base/text.h"
#include "tarn/catalog/rest/login.h"
#include "tarn/catalog/rest/rest_session.h"
#include "tarn/cli/commands/commands.h"
#include "tarn/server/rest/router.h"

namespace tarn {
namespace {

/// Takes the request with which the provider sends the browser back.
class RedirectListener final : public HttpService {
 public:
  std::optional<HttpResponse> AnswerAtOnce(const HttpRequest& request) override { return Answer(request); }
  HttpResponse Answer(const HttpRequest& request) override {
    Parameters query = ParseForm(request.target.substr(request.target.find('?') + 1));
    if (query["state"] != state || has_arrived_.exchange(true)) return Refuse(400, "This is not the awaited sign-in.");
    arrival.set_value(std::move(query));
    return Refuse(200, "Close this page, and go back to the terminal.");
  }
  HttpResponse Refuse(int status, const std::string& cause) override {
    return {status, {{"Content-Type", "text/plain"}}, std::make_shared<const std::string>(cause)};
  }

  std::string state = SystemRandom().Uuid();
  std::promise<Parameters> arrival;

 private:
  std::atomic<bool> has_arrived_ = false;
};

void RequireServer(const Settings& settings) {
  if (!IsRestUri(settings.catalog))
    throw Error(ErrorKind::kInvalidInput, "name the server with --catalog https://HOST:PORT, or TARN_CATALOG");
}

Json ChooseProvider(HttpClient& http, const std::string& uri, const std::string& issuer) {
  const HttpClient::Reply reply = WithContext([&] { return "no reply from " + uri; },
                                              [&] { return http.Send({"GET", uri + "/v1/oauth/providers"}); });
  if (reply.status != 200) rest::ErrorReply::Parse(reply.status, reply.body).Throw();
  const Json all = ParseJson(reply.body);
  if (all.empty())
    throw Error(ErrorKind::kUnsupported,
                "{} has no provider to sign in with; use --token, or start it with --oidc-client", uri);
  for (const Json& provider : all) {
    if (issuer.empty() ? all.size() == 1 : provider.at("issuer") == issuer) return provider;
  }
  throw Error(ErrorKind::kInvalidInput, "give --issuer one of {}",
              JoinEach(all, ", ", [](const Json& provider) { return provider.at("issuer").get<std::string>(); }));
}

void OpenInBrowser(std::string url) {
  std::string program = "xdg-open";
  const std::array<char*, 3> arguments = {program.data(), url.data(), nullptr};
  pid_t process = 0;
  if (isatty(STDERR_FILENO) != 0) posix_spawnp(&process, program.c_str(), nullptr, nullptr, arguments.data(), environ);
}

void LogIn(const Settings& settings, const std::string& issuer) {
  constexpr std::chrono::minutes kPatience{10};
  RequireServer(settings);
  RoutingStore store;
  const Environment environment{.store = store};
  HttpClient http(settings.rest.ca_file);
  Login login(settings.catalog, http, environment.clock);
  const Json provider = ChooseProvider(http, login.uri(), issuer);
  if (!IsRestUri(provider.at("url").get<std::string>()))
    throw Error(ErrorKind::kInvalidInput, "{} gave an address to sign in at that is not a web page's", login.uri());

  RedirectListener listener;
  auto arrival = listener.arrival.get_future();
  const HttpServer server({}, listener);
  const std::string redirect = UrlEncode(server.url() + '/');
  const std::string verifier = SystemRandom().Uuid() + SystemRandom().Uuid();
  const std::string url = Format("{}&redirect_uri={}&state={}&code_challenge={}", provider.at("url").get<std::string>(),
                                 redirect, listener.state, ToBase64Url(FromHex(Sha256(verifier)).value_or("")));
  std::println(stderr, "Sign in at this address, in a browser on this machine:\n{}", url);
  OpenInBrowser(url);
  if (arrival.wait_for(kPatience) != std::future_status::ready)
    throw Error(ErrorKind::kCancelled, "nobody signed in within {}", kPatience);
  Parameters answer = arrival.get();
  if (!answer.contains("code"))
    throw Error(ErrorKind::kForbidden, "the provider refused: {:?}",
                answer["error"] + ' ' + answer["error_description"]);
  login.Redeem(provider.at("issuer"), Format("grant_type=authorization_code&code={}&code_verifier={}&redirect_uri={}",
                                             UrlEncode(answer["code"]), verifier, redirect));
  Properties config = RestSession(settings.Rest(), environment).config();
  std::println(stderr, "Commands for {} now run as {}.", login.uri(), config[rest::kCallerKey]);
}

void LogOut(const Settings& settings) {
  RequireServer(settings);
  RoutingStore store;
  HttpClient http("");
  const Login login(settings.catalog, http, Environment{.store = store}.clock);
  std::println(stderr, "You {} {}.",
               std::filesystem::remove(login.file()) ? "are signed out of" : "were not signed in to", login.uri());
}

}  // namespace

void AddLoginCommands(CLI::App& app, Action& action) {
  const auto issuer = std::make_shared<std::string>();
  CLI::App& login = *app.add_subcommand("login", "Sign in to a server with your company's identity provider.");
  login.add_option("--issuer", *issuer, "The provider, if the server has several")->option_text("URL");
  login.footer("Example:\n  tarn login --catalog https://lake.example.com:8181");
  login.callback([issuer, &action] { action = [issuer](const Settings& settings) { LogIn(settings, *issuer); }; });
  app.add_subcommand("logout", "Forget the sign-in to a server.")
      ->footer("Example:\n  tarn logout --catalog https://lake.example.com:8181")
      ->callback([&action] { action = LogOut; });
}

}  // namespace tarn
