#include "tarn/server/server.h"

#include <thread>

#include "tarn/access/identity/tokens.h"
#include "tarn/base/threads/pause.h"
#include "tarn/server/rest/idempotency.h"
#include "tarn/server/rest/rest_service.h"
#include "tarn/server/workers/sql_sessions.h"

namespace tarn {
namespace {

constexpr std::chrono::milliseconds kChorePeriod{200};
constexpr int kPeriodsPerExpiry = 3000;

/// Catalogs do not see each other's tables, so only separate storage keeps those apart.
void CheckApart(const ServedCatalog& a, const ServedCatalog& b) {
  const auto refuse = [&](std::string_view what) {
    throw Error(ErrorKind::kInvalidInput, "catalogs {} and {} share {}; give each its own", a.settings.name,
                b.settings.name, what);
  };
  if (a.settings.name == b.settings.name) refuse("a name");
  if (a.settings.database == b.settings.database) refuse("a database");
  for (const Location& one : a.location_policy.roots()) {
    for (const Location& other : b.location_policy.roots()) {
      if ((one.Contains(other) || other.Contains(one)) &&
          (one.scheme() != kS3Scheme || a.settings.s3.endpoint == b.settings.s3.endpoint))
        refuse("storage at " + one.uri());
    }
  }
}

std::deque<ServedCatalog> OpenCatalogs(const ServerOptions& options, Clock& clock, OidcVerifier& oidc,
                                       SqlWorkers& workers, SqlSessions& sessions) {
  std::deque<ServedCatalog> catalogs;
  for (const CatalogSettings& settings : options.catalogs) {
    WithContext(
        [&] { return "catalog " + settings.name; },
        [&] { catalogs.emplace_back(settings, options.http.threads, clock, options.authenticates ? &oidc : nullptr); });
    catalogs.back().workers = &workers;
    catalogs.back().sessions = &sessions;
    for (size_t i = 0; i + 1 < catalogs.size(); ++i) CheckApart(catalogs[i], catalogs.back());
  }
  return catalogs;
}

HttpOptions HttpOptionsOf(const ServerOptions& options) {
  HttpOptions http = options.http;
  http.loopback_only = !options.authenticates;
  return http;
}

}  // namespace

class Server::Parts {
 public:
  Parts(const ServerOptions& options, Clock& clock)
      : monitor_(options.quiet),
        audit_time_(options.audit_time),
        oidc_(options.issuers, options.ca_file, clock),
        catalogs_(OpenCatalogs(options, clock, oidc_, workers_, sessions_)),
        service_(catalogs_, monitor_),
        workers_(options.workers, service_),
        chores_([this](const std::stop_token& stop) { DoChores(stop); }),
        http_(HttpOptionsOf(options), service_) {}
  Parts(const Parts&) = delete;
  Parts& operator=(const Parts&) = delete;
  ~Parts() { workers_.Stop(); }

  [[nodiscard]] SqlWorkers& workers() { return workers_; }

  [[nodiscard]] std::deque<ServedCatalog>& catalogs() { return catalogs_; }

  [[nodiscard]] Monitor& monitor() { return monitor_; }
  [[nodiscard]] std::string url() const { return http_.url(); }

 private:
  void Expire(ServedCatalog& served) {
    const int64_t now_ms = served.caches.environment.clock.NowMs();
    ExpireIdempotencyKeys(served.catalog, now_ms);
    served.StoreStatements({});
    if (!served.auth) return;
    served.catalog.writes().Run([&](Database& database) {
      tokens::ForgetExpiredSessions(database, now_ms);
      ExpireAudit(database, now_ms - audit_time_.count());
    });
  }

  /// Runs the periodic chores. The last round runs after the last request has finished.
  void DoChores(const std::stop_token& stop) {
    bool goes_on = true;
    for (int64_t round = 1; goes_on; ++round) {
      goes_on = Pause(stop, kChorePeriod);
      for (ServedCatalog& served : catalogs_) {
        try {
          served.catalog.WriteHints();
          if (served.auth) served.auth->audit.Flush();
          if (round % kPeriodsPerExpiry == 1) Expire(served);
        } catch (const std::exception& error) {
          monitor_.LogFault(error.what());
        }
      }
      workers_.Supervise();
      if (round % kPeriodsPerExpiry == 1) sessions_.Expire();
      monitor_.Flush();
    }
  }

  Monitor monitor_;
  std::chrono::milliseconds audit_time_;
  OidcVerifier oidc_;
  std::deque<ServedCatalog> catalogs_;
  RestService service_;
  SqlWorkers workers_;
  SqlSessions sessions_;
  std::jthread chores_;
  HttpServer http_;
};

Server::Server(const ServerOptions& options, Clock& clock) : parts_(std::make_unique<Parts>(options, clock)) {}

Server::~Server() = default;

std::string Server::url() const { return parts_->url(); }

std::deque<ServedCatalog>& Server::catalogs() { return parts_->catalogs(); }

SqlWorkers& Server::workers() { return parts_->workers(); }

Monitor& Server::monitor() { return parts_->monitor(); }

std::map<std::string, std::string> Server::MakeFirstAdministrators() {
  std::map<std::string, std::string> made;
  for (ServedCatalog& served : parts_->catalogs()) {
    if (!served.auth) continue;
    if (auto token = served.auth->authenticator.MakeFirstAdministrator())
      made[served.settings.name] = std::move(*token);
  }
  return made;
}

}  // namespace tarn
