#include <sys/resource.h>

#include <CLI/CLI.hpp>
#include <csignal>
#include <list>
#include <print>
#include <ranges>

#include "tarn/access/model.h"
#include "tarn/base/text.h"
#include "tarn/cli/background_maintenance.h"
#include "tarn/cli/background_refresh.h"
#include "tarn/cli/commands/commands.h"
#include "tarn/cli/lake_metrics.h"
#include "tarn/cli/served_ingests.h"
#include "tarn/cli/toml_file.h"
#include "tarn/flight/flight_endpoint.h"
#include "tarn/pgwire/postgres_endpoint.h"
#include "tarn/server/server.h"
#include "tarn/server/workers/sandbox.h"

namespace tarn {
namespace {

/// Where to serve one of the protocols for SQL.
struct SqlPort {
  const char* option;
  uint16_t usual_port;
  std::string given;                   ///< The option's value.
  std::optional<HttpOptions> address;  ///< Empty if the protocol is off.
};

struct ServeArguments {
  std::string listen = "127.0.0.1:8181";
  SqlPort flight{"--flight-listen", 8182};
  // Taking 5432 would stop a PostgreSQL on the same machine from starting, and would get its clients' statements.
  SqlPort postgres{"--postgres-listen", 8183};
  std::vector<std::string> roots;
  std::string catalogs_file;
  std::string issuers_file;
  IssuerSettings issuer;
  VendingSettings vending;
  ServerOptions options;
  MaintenanceSettings maintenance;
  bool has_maintenance = true;
  bool is_behind_tls_proxy = false;
};

void SetAddress(const std::string& option, const std::string& text, HttpOptions& http) {
  const size_t colon = text.rfind(':');
  const auto port = colon == std::string::npos ? std::nullopt : ParseNumber<uint16_t>(text.substr(colon + 1));
  if (!port) throw CLI::ValidationError(option + " takes HOST:PORT, as in 127.0.0.1:8181");
  http.port = *port;
  http.host = text.substr(0, colon);
  std::erase_if(http.host, [](char c) { return c == '[' || c == ']'; });
}

void ChooseAddress(SqlPort& port, const HttpOptions& http) {
  if (EqualsIgnoringCase(port.given, "off")) return;
  HttpOptions& address = port.address.emplace(http);
  address.host = "127.0.0.1";
  address.port = http.port == 0 ? 0 : port.usual_port;
  if (!port.given.empty()) SetAddress(port.option, port.given, address);
}

/// If the usual port is taken and nobody asked for it, any free one is used.
template <typename Endpoint>
std::unique_ptr<Endpoint> Listen(Server& server, const SqlPort& port) {
  if (!port.address) return nullptr;
  for (HttpOptions address = *port.address;; address.port = 0) {
    try {
      return std::make_unique<Endpoint>(server, address);
    } catch (const Error& error) {
      if (!port.given.empty() || address.port == 0)
        throw Error(error.kind(), "cannot listen on {}:{}: {}; choose another address with {}", address.host,
                    address.port, error.what(), port.option);
      std::println(stderr, "warning: port {} is taken, so another is used; choose one with {}", address.port,
                   port.option);
    }
  }
}

CatalogSettings ReadCatalog(std::string name, const toml::node& node, const Settings& settings,
                            VendingSettings vending) {
  const toml::table& section = Section(node, {"warehouse", "catalog", "storage-roots", "s3-endpoint", "s3-region",
                                              "aws-profile", "vending", "role-arn", "sts-endpoint"});
  if (section.contains("vending"))
    vending.mode = FromWord<VendingSettings::Mode>(VendingSettings::kModeWords, TextIn(section, "vending"));
  if (section.contains("role-arn")) vending.role = TextIn(section, "role-arn");
  if (section.contains("sts-endpoint")) vending.sts_endpoint = TextIn(section, "sts-endpoint");
  CatalogSettings catalog{
      std::move(name),
      TextIn(section, "warehouse"),
      TextIn(section, "catalog"),
      TextsIn(section, "storage-roots"),
      {TextIn(section, "s3-endpoint"), TextIn(section, "s3-region"), TextIn(section, "aws-profile")},
      std::chrono::days(settings.undrop_days),
      std::move(vending)};
  if (catalog.warehouse.empty()) throw Error(ErrorKind::kInvalidInput, "it has no warehouse");
  catalog.database = DatabaseUri(catalog.database, catalog.warehouse);
  return catalog;
}

/// Returns the catalogs in the order in which the file lists them.
std::vector<CatalogSettings> ReadCatalogs(const std::string& file, const Settings& settings,
                                          const VendingSettings& vending) {
  std::map<size_t, CatalogSettings> by_line;
  for (const auto& [key, node] : ReadToml(file)) {
    const std::string name(key.str());
    by_line[key.source().begin.line] =
        WithContext([&] { return "catalog " + name; }, [&] { return ReadCatalog(name, node, settings, vending); });
  }
  if (by_line.empty()) throw Error(ErrorKind::kInvalidInput, "it has no catalog; start each with [NAME]");
  return {std::from_range, std::views::values(by_line)};
}

std::vector<IssuerSettings> ReadIssuers(const std::string& file) {
  std::vector<IssuerSettings> issuers;
  const toml::table whole = ReadToml(file);
  for (const toml::node& node : ListIn(Section(whole, {"issuers"}), "issuers")) {
    const toml::table& section =
        Section(node, {"url", "audiences", "user-claim", "groups-claim", "prefix", "client", "client-secret"});
    issuers.push_back({TextIn(section, "url"), TextsIn(section, "audiences"), TextIn(section, "user-claim"),
                       section.contains("groups-claim") ? TextIn(section, "groups-claim") : "groups",
                       TextIn(section, "prefix"), TextIn(section, "client"), TextIn(section, "client-secret")});
  }
  return issuers;
}

void AddAuthOptions(CLI::App& command, ServeArguments& arguments) {
  ServerOptions& options = arguments.options;
  command.option_defaults()->group("Access control");
  CLI::Option* auth =
      command.add_flag("--auth", options.authenticates,
                       "Require a token, and enforce grants. The first start prints an administrator's");
  const auto add = [&](const char* name, auto& value, const char* kind, const char* help) {
    return command.add_option(name, value, help)->option_text(kind)->needs(auth);
  };
  command
      .add_flag("--behind-tls-proxy", arguments.is_behind_tls_proxy,
                "A proxy adds TLS, so listen beyond loopback with no certificate")
      ->needs(auth);
  CLI::Option* issuer = add("--oidc-issuer", arguments.issuer.url, "URL", "Also take this provider's tokens");
  add("--oidc-audience", arguments.issuer.audiences, "NAME", "An audience of those; repeatable")
      ->allow_extra_args(false)
      ->needs(issuer);
  add("--oidc-client", arguments.issuer.client, "ID",
      "Its client with which people sign in to the console and tarn login")
      ->needs(issuer);
  add("--oidc-user-claim", arguments.issuer.user_claim, "CLAIM",
      "Names the user (default: preferred_username, or else sub)")
      ->needs(issuer);
  add("--oidc-groups-claim", arguments.issuer.groups_claim, "CLAIM", "Lists the user's groups (default: groups)")
      ->needs(issuer);
  add("--oidc-issuers", arguments.issuers_file, "FILE", "Take the tokens of the providers that this TOML file names")
      ->check(CLI::ExistingFile);
  command
      .add_option_function<int>(
          "--audit-days", [&options](int days) { options.audit_time = std::chrono::days(days); },
          "How long the audit log is kept (default: 90)")
      ->check(CLI::Range(0, 36'500))
      ->option_text("N")
      ->needs(auth);
  AddVendingOptions(command, arguments.vending);
  for (const char* name : {"--vending", "--role-arn", "--sts-endpoint", "--key-seconds"})
    command.get_option(name)->needs(auth);
}

void AddMaintenanceOptions(CLI::App& command, ServeArguments& arguments) {
  MaintenanceSettings& maintenance = arguments.maintenance;
  command.option_defaults()->group("Upkeep");
  command.add_flag("!--no-upkeep", arguments.has_maintenance,
                   "Leave compaction and cleaning to another replica, or to tarn maintain");
  command
      .add_option_function<std::string>(
          "--upkeep-delay",
          [&maintenance](const std::string& text) { maintenance.delay = ParseDuration("--upkeep-delay", text); },
          "How long after a commit a table is looked at (default: 10s)")
      ->option_text("TIME");
  command.add_option("--upkeep-threads", maintenance.threads, "Threads for it (default: half of --threads)")
      ->check(CLI::Range(1, 1024))
      ->option_text("N");
  command.add_option("--upkeep-memory", maintenance.memory_limit, "It spills to disk past this (default: 1GB)")
      ->check(MemoryLimitFault)
      ->option_text("SIZE");
}

void AddSqlOptions(CLI::App& command, ServeArguments& arguments) {
  WorkerOptions& workers = arguments.options.workers;
  command.option_defaults()->group("SQL for the console and BI tools");
  command
      .add_option(arguments.postgres.option, arguments.postgres.given,
                  "Serve PostgreSQL's protocol here, or off (default: 127.0.0.1:8183)")
      ->option_text("HOST:PORT");
  command
      .add_option(arguments.flight.option, arguments.flight.given,
                  "Serve Arrow Flight SQL here, or off (default: 127.0.0.1:8182)")
      ->option_text("HOST:PORT");
  command
      .add_option_function<std::string>(
          "--sql-memory", [&workers](const std::string& text) { workers.memory_bytes = ParseMemoryLimit(text); },
          "One principal's statements spill to disk past this (default: 2GiB, or less under a small --memory-limit)")
      ->check(MemoryLimitFault)
      ->option_text("SIZE");
  command
      .add_option_function<std::string>(
          "--sql-timeout",
          [&workers](const std::string& text) {
            workers.time_limit = std::chrono::ceil<std::chrono::seconds>(ParseDuration("--sql-timeout", text));
            if (workers.time_limit.count() == 0 || workers.time_limit > std::chrono::days(7))
              throw CLI::ValidationError("--sql-timeout is from 1s to 7d");
          },
          "Cancel a statement that takes longer (default: 10m)")
      ->option_text("TIME");
}

void CheckExposure(const ServeArguments& arguments, const HttpOptions& http) {
  const std::string host = http.host.contains(':') ? '[' + http.host + ']' : http.host;
  if (IsLoopback(host)) return;
  if (!arguments.options.authenticates)
    throw Error(ErrorKind::kInvalidInput,
                "cannot listen on {}: without --auth the server takes only a loopback address, such as 127.0.0.1",
                http.host);
  if (http.certificate_file.empty() && !arguments.is_behind_tls_proxy)
    throw Error(ErrorKind::kInvalidInput,
                "cannot listen on {}: tokens and storage keys would cross the network in the clear; add --tls-cert and "
                "--tls-key, or --behind-tls-proxy if a proxy adds TLS",
                host);
}

void Serve(const Settings& settings, const ServeArguments& arguments) {
  for (const auto& address :
       {std::optional(arguments.options.http), arguments.flight.address, arguments.postgres.address}) {
    if (address) CheckExposure(arguments, *address);
  }
  ServerOptions options = arguments.options;
  if (!arguments.issuers_file.empty())
    options.issuers =
        WithContext([&] { return arguments.issuers_file; }, [&] { return ReadIssuers(arguments.issuers_file); });
  if (!arguments.issuer.url.empty()) options.issuers.push_back(arguments.issuer);
  options.ca_file = settings.rest.ca_file;
  options.http.threads = settings.ThreadCount();
  options.workers.program = "/proc/self/exe";
  options.workers.threads = settings.ThreadCount();
  options.workers.DivideMemory(settings.MemoryBytes());
  options.workers.disk_cache_bytes = ParseDiskCacheLimit(settings.disk_cache);
  if (!settings.index_folder.empty()) options.workers.index_folder = std::filesystem::absolute(settings.index_folder);
  if (arguments.catalogs_file.empty()) {
    options.catalogs = {{.name = "lake",
                         .warehouse = settings.WarehouseOrDefault(),
                         .database = DatabaseUri(settings.catalog, settings.WarehouseOrDefault()),
                         .roots = arguments.roots,
                         .undrop_time = std::chrono::days(settings.undrop_days),
                         .vending = arguments.vending}};
  } else {
    options.catalogs = WithContext([&] { return arguments.catalogs_file; },
                                   [&] { return ReadCatalogs(arguments.catalogs_file, settings, arguments.vending); });
  }
  const std::vector<NamedIngest> named_ingests = ReadNamedIngests(settings);
  std::list<WarehouseLock> uses;
  for (CatalogSettings& catalog : options.catalogs) {
    catalog.statement_time = std::chrono::days(settings.statement_days);
    // A catalog that is yet to be made could not be locked.
    if (catalog.database.starts_with("sqlite:")) std::ignore = OpenDatabase(catalog.database)->Take();
    uses.emplace_back(catalog.database, catalog.warehouse, settings.ThreadCount());
  }
  if (rlimit files{}; getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
  }
  sigset_t signals;
  sigemptyset(&signals);
  for (const int number : {SIGINT, SIGTERM}) sigaddset(&signals, number);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  std::signal(SIGPIPE, SIG_IGN);
  const CacheBudget cache_budget(settings.MemoryBytes());
  Server server(options);
  LakeMetrics metrics(server);
  const ServedIngests ingests(server, settings, named_ingests);
  const auto flight = Listen<FlightEndpoint>(server, arguments.flight);
  const auto postgres = Listen<PostgresEndpoint>(server, arguments.postgres);
  for (ServedCatalog& served : server.catalogs())
    served.sql_addresses =
        std::make_shared<const SqlAddresses>(flight ? flight->url() : "", postgres ? postgres->url() : "");
  if (const std::string shortfall = SandboxShortfall(); !shortfall.empty())
    std::println(stderr, "warning: {}", shortfall);
  for (const auto& [catalog, token] : server.MakeFirstAdministrators())
    std::println("The administrator's token for {}, shown only this once: {}", catalog, token);
  if (postgres)
    std::println("PostgreSQL clients connect to {}/{}{}", postgres->url(), options.catalogs.front().name,
                 options.authenticates ? " with a token as the password" : "");
  if (flight) std::println("Flight SQL is at {}", flight->url());
  std::println("Serving {} at {}", JoinEach(options.catalogs, ", ", &CatalogSettings::name), server.url());
  std::fflush(stdout);
  std::optional<BackgroundMaintenance> maintenance;
  std::optional<BackgroundRefresh> refresh;
  if (arguments.has_maintenance) {
    maintenance.emplace(server, settings, arguments.maintenance);
    refresh.emplace(server, arguments.maintenance.delay);
  }
  int received = 0;
  sigwait(&signals, &received);
}

}  // namespace

void AddVendingOptions(CLI::App& command, VendingSettings& vending) {
  command
      .add_option_function<std::string>(
          "--vending",
          [&vending](const std::string& word) {
            vending.mode = FromWord<VendingSettings::Mode>(VendingSettings::kModeWords, word);
          },
          "Give engines temporary credentials, sign their requests to S3, or neither (default: sts)")
      ->transform(CLI::IsMember({"sts", "sign", "off"}, CLI::ignore_case))
      ->option_text("sts|sign|off");
  command.add_option("--role-arn", vending.role, "The role that the credentials assume, which AWS needs")
      ->option_text("ARN");
  command
      .add_option("--sts-endpoint", vending.sts_endpoint,
                  "Where to get them (default: the cloud's token service, or the S3 endpoint)")
      ->option_text("URL");
  command
      .add_option_function<int>(
          "--key-seconds", [&vending](int seconds) { vending.key_life = std::chrono::seconds(seconds); },
          "How long they last (default: 3600)")
      ->check(CLI::Range(900, 43'200))
      ->option_text("N");
}

void AddServeCommand(CLI::App& app, Action& action) {
  const auto arguments = std::make_shared<ServeArguments>();
  HttpOptions& http = arguments->options.http;
  CLI::App& command = *app.add_subcommand(
      "serve", "Serve the catalog over Iceberg's REST protocol, with a web console at the same address.");
  command
      .add_option("--listen", arguments->listen,
                  "Only loopback, unless with --auth; port 0 takes any free one (default: 127.0.0.1:8181)")
      ->option_text("HOST:PORT");
  CLI::Option* roots = command
                           .add_option("--storage-root", arguments->roots,
                                       "Where else than the warehouse clients may put tables; repeatable")
                           ->option_text("PATH")
                           ->allow_extra_args(false);
  command.add_option("--catalogs", arguments->catalogs_file, "Serve the catalogs that this TOML file names")
      ->check(CLI::ExistingFile)
      ->option_text("FILE")
      ->excludes(roots);
  CLI::Option* certificate =
      command.add_option("--tls-cert", http.certificate_file, "Serve HTTPS with this PEM certificate chain")
          ->option_text("FILE");
  certificate->needs(command.add_option("--tls-key", http.key_file, "The certificate's PEM key")
                         ->option_text("FILE")
                         ->needs(certificate));
  command.add_option("--max-connections", http.max_connections, "Refuse more (default: 8192)")
      ->check(CLI::Range(1, 1'000'000))
      ->option_text("N");
  command
      .add_option_function<int>(
          "--timeout", [&http](int seconds) { http.timeout = std::chrono::seconds(seconds); },
          "Close a connection that is idle or slow for this long (default: 60)")
      ->check(CLI::Range(1, 86'400))
      ->option_text("SECONDS");
  command.add_flag("--quiet", arguments->options.quiet, "Log only the server's own faults");
  AddSqlOptions(command, *arguments);
  AddMaintenanceOptions(command, *arguments);
  AddAuthOptions(command, *arguments);
  command.footer(
      "Example:\n  tarn serve --warehouse s3://lake/tables --catalog postgresql://db/tarn\n  tarn connect spark");
  command.callback([arguments, &action] {
    SetAddress("--listen", arguments->listen, arguments->options.http);
    ChooseAddress(arguments->flight, arguments->options.http);
    ChooseAddress(arguments->postgres, arguments->options.http);
    action = [arguments](const Settings& settings) { Serve(settings, *arguments); };
  });
}

}  // namespace tarn
