#include "tarn/server/rest/rest_service.h"

#include <algorithm>

#include "tarn/access/view_rights.h"
#include "tarn/base/format.h"
#include "tarn/base/text.h"
#include "tarn/server/console/console_files.h"
#include "tarn/server/rest/idempotency.h"
#include "tarn/server/rest/oauth.h"
#include "tarn/server/rest/responses.h"
#include "tarn/server/rest/scim_error.h"

namespace tarn {
namespace {

constexpr auto kServerRoutes =
    std::to_array<std::string_view>({"GET /v1/config", "GET /health", "GET /ready", "GET /metrics", "GET /routes",
                                     "POST /v1/oauth/tokens", "GET /v1/oauth/providers"});

bool IsScim(const Router::Match& match) { return match.route != nullptr && match.route->endpoint.contains("/scim/"); }

/// Returns the error reply for the exception being handled.
rest::ErrorReply CurrentError() {
  try {
    throw;
  } catch (const Unauthenticated& error) {
    return {401, "NotAuthorizedException", error.what()};
  } catch (const Error& error) {
    return rest::ErrorReply::Of(error);
  } catch (const Json::exception& error) {
    return {400, "IllegalArgumentException", Format("the request is malformed: {}", error.what())};
  } catch (const std::exception& error) {
    return {500, "ServiceFailureException", error.what()};
  }
}

/// Runs the route, unless an idempotency record has its reply. A refusal is saved too, so that a retry cannot succeed.
Reply AnswerOnce(const Route& route, const RequestContext& context) {
  const auto answer = [&] {
    context.Check(route.rule);
    return route.answer(context);
  };
  if (!HasIdempotencyKey(context.request())) return answer();
  if (auto kept = FindIdempotentReply(*context.catalog().database().Take(), context)) return *kept;
  Reply reply;
  try {
    reply = answer();
  } catch (const std::exception&) {
    const rest::ErrorReply error = CurrentError();
    if (error.status >= 500) throw;
    reply = Reply::Of(error);
  }
  if (reply.status < 400) return reply;
  context.catalog().writes().Run([&](Database& database) {
    if (!SaveIdempotentReply(database, context, reply)) reply = FindIdempotentReply(database, context).value_or(reply);
  });
  return reply;
}

Reply NoSuchCatalog() {
  return Reply::Of(rest::ErrorReply{404, "NoSuchWarehouseException", "this server has no catalog of that name"});
}

/// A web page can make a browser call loopback, under the page's own host name too.
void RefuseForeign(const HttpRequest& request) {
  const std::string_view host = request.Header("host");
  const std::string_view origin = request.Header("origin");
  if ((host.empty() || IsLoopback(host)) &&
      (origin.empty() || origin == Format("http://{}", host) || origin == Format("https://{}", host)))
    return;
  throw Error(
      ErrorKind::kForbidden,
      "the Host or Origin header is not this server's; use a loopback address, or start the server with --auth");
}

/// Returns null if `cached_only` and the caller is not cached.
std::shared_ptr<const Caller> Identify(const HttpRequest& request, ServedCatalog& served, bool cached_only) {
  if (!served.auth) return {std::shared_ptr<void>(), &Caller::Unchecked()};
  return served.auth->authenticator.Identify(Credential(request, "Bearer"), cached_only);
}

AuditOutcome OutcomeOf(int status) {
  if (status == 401 || status == 403) return AuditOutcome::kDenied;
  return status < 400 ? AuditOutcome::kAllowed : AuditOutcome::kFailed;
}

}  // namespace

std::optional<HttpResponse> RestService::Handle(const HttpRequest& request, bool at_once) {
  if (at_once && request.method != "GET" && request.method != "HEAD") return std::nullopt;
  std::optional<HttpResponse> response;
  std::string fault;
  Router::Match match = router_.Find(request);
  ServedCatalog* const served = CatalogOf(match);
  AuditEvent event{.address = request.peer};
  try {
    if (!catalogs_.front().auth) RefuseForeign(request);
    response =
        served != nullptr ? Dispatch(request, match, *served, at_once, event) : PlainResponse(request, NoSuchCatalog());
  } catch (const std::exception& exception) {
    const rest::ErrorReply error = CurrentError();
    if (error.status >= 500) fault = error.message;
    if (error.status == 401 || error.status == 403) event.detail = error.message;
    if (const auto* denied = dynamic_cast<const Denied*>(&exception); denied != nullptr && event.object.empty())
      event.object = denied->object();
    response = PlainResponse(request, IsScim(match) ? ScimError(error) : Reply::Of(error));
    if (error.status == 401) response->headers.emplace_back("WWW-Authenticate", "Bearer");
  }
  if (!response) return response;
  if (IsScim(match) && response->body) response->headers.at(0).second = "application/scim+json";
  if (served != nullptr && served->auth && !event.action.empty()) {
    event.outcome = OutcomeOf(response->status);
    served->auth->audit.Add(std::move(event));
  }
  std::string_view route = match.route != nullptr ? match.route->endpoint : "other";
  if (match.route == nullptr) {
    if (const auto* known = std::ranges::find(kServerRoutes, request.method + ' ' + match.path);
        known != kServerRoutes.end())
      route = *known;
  }
  monitor_.Record(request, route, fault, *response);
  return response;
}

ServedCatalog* RestService::CatalogOf(const Router::Match& match) {
  const auto wanted = match.parameters.find(match.route != nullptr ? "{prefix}" : "warehouse");
  // With one catalog there is nothing to choose, and clients send all sorts of names.
  if (wanted == match.parameters.end() || (match.route == nullptr && (wanted->second.empty() || catalogs_.size() == 1)))
    return &catalogs_.front();
  const auto found = std::ranges::find_if(catalogs_, [&](const ServedCatalog& served) {
    return served.settings.name == wanted->second || served.settings.warehouse == wanted->second;
  });
  return found != catalogs_.end() ? &*found : nullptr;
}

std::optional<HttpResponse> RestService::Dispatch(const HttpRequest& request, Router::Match& match,
                                                  ServedCatalog& served, bool at_once, AuditEvent& event) {
  if (match.route == nullptr && (request.method == "GET" || request.method == "HEAD")) {
    if (auto file = ConsoleFile(match.path)) return file;
  }
  if (match.route == nullptr)
    return at_once && match.path != "/health" ? std::nullopt
                                              : std::optional(AnswerServerRoute(request, match, served, event));
  if (at_once && !(match.route->quick && served.catalog.database().is_local())) return std::nullopt;
  // A namespace of several levels may be in a mounted catalog, which may be slow.
  if (const auto space = match.parameters.find("{namespace}");
      at_once && space != match.parameters.end() && space->second.contains(kLevelSeparator))
    return std::nullopt;
  event.action = match.route->action;
  std::shared_ptr<const Caller> caller = Identify(request, served, at_once);
  if (!caller) return std::nullopt;
  if (const auto views = match.parameters.find(kThroughViewsParameter); views != match.parameters.end()) {
    if (at_once) return std::nullopt;
    const RequestContext asked(request, match.parameters, served, *caller);
    if (!request.is_from_worker || match.route->rule != RequiredAccess::kSelect || !asked.names_relation())
      throw Error(ErrorKind::kForbidden, "a view has its owner's rights only in Tarn's console and over Flight SQL");
    caller = std::make_shared<const Caller>(
        CallerThroughViews(served.catalog, *caller, ParseViewSteps(views->second), asked.kind(), asked.name()));
  }
  const RequestContext context(request, std::move(match.parameters), served, *caller);
  if (served.auth) (event = context.Event()).action = match.route->action;
  Reply reply = AnswerOnce(*match.route, context);
  if (context.is_audited()) event.action.clear();
  return Respond(context, std::move(reply), at_once);
}

HttpResponse RestService::AnswerServerRoute(const HttpRequest& request, const Router::Match& match,
                                            ServedCatalog& served, AuditEvent& event) {
  const auto* const known = std::ranges::find(kServerRoutes, match.path,
                                              [](std::string_view route) { return route.substr(route.find(' ') + 1); });
  const std::string allowed(known != kServerRoutes.end() ? known->substr(0, known->find(' ')) : match.allowed);
  if (allowed.empty())
    return PlainResponse(
        request, Reply::Of(rest::ErrorReply{404, "NotFoundException", "there is no such route; /routes lists them"}));
  if (known == kServerRoutes.end() || request.method != allowed) {
    HttpResponse response = PlainResponse(
        request, Reply::Of(rest::ErrorReply{405, "BadRequestException", "this route does not take that method"}));
    response.headers.emplace_back("Allow", allowed);
    return response;
  }
  if (match.path == "/v1/oauth/tokens") return PlainResponse(request, IssueSession(request, catalogs_));
  if (match.path == "/v1/oauth/providers")
    return PlainResponse(request,
                         Reply::Of(served.auth ? served.auth->authenticator.oidc().SignInAddresses() : Json::array()));
  if (match.path == "/ready") {
    for (ServedCatalog& each : catalogs_) std::ignore = each.catalog.Read();
  }
  if (match.path == "/ready" || match.path == "/health") return PlainResponse(request, Reply::Of({{"status", "ok"}}));

  event.action = match.path == "/v1/config" ? "connect" : "inspect-server";
  const std::shared_ptr<const Caller> caller = Identify(request, served, /*cached_only=*/false);
  event.principal = caller->self().name;
  if (match.path == "/v1/config") return PlainResponse(request, Config(served, *caller));
  if (match.path == "/metrics")
    return PlainResponse(request, {.body = monitor_.Metrics(served, *caller)}, "text/plain; version=0.0.4");
  std::vector<std::string_view> routes = router_.Endpoints();
  routes.append_range(kServerRoutes);
  return PlainResponse(request, Reply::Of(Json(routes)));
}

Reply RestService::Config(ServedCatalog& served, const Caller& caller) const {
  Properties defaults = served.ClientDefaultsWithSql();
  if (served.auth) defaults[rest::kCallerKey] = caller.self().subject().ToSql();
  if (const auto mounts = caller.VisibleMounts(*served.catalog.database().Take()); !mounts.empty())
    defaults[rest::kMountsKey] = JoinEach(mounts, ",", &Mount::name);
  // PyIceberg fails on a method that it does not know, such as SCIM's PATCH.
  std::vector<std::string_view> endpoints = router_.Endpoints();
  std::erase_if(endpoints, [](std::string_view endpoint) { return endpoint.contains("/scim/"); });
  return Reply::Of({{"defaults", defaults},
                    {"overrides", {{"prefix", served.settings.name}}},
                    {"endpoints", endpoints},
                    {"idempotency-key-lifetime", Format("PT{}M", kKeyLifetime.count())}});
}

HttpResponse RestService::Refuse(int status, const std::string& cause) {
  const HttpRequest unread{.arrival = std::chrono::steady_clock::now()};
  HttpResponse response =
      PlainResponse(unread, Reply::Of(rest::ErrorReply{
                                status, status >= 500 ? "ServiceUnavailableException" : "BadRequestException", cause}));
  monitor_.Record(unread, "other", cause, response);
  return response;
}

}  // namespace tarn
