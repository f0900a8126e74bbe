#include "tarn/server/served_catalog.h"

#include <algorithm>

#include "tarn/access/statements/statement_rows.h"
#include "tarn/base/error.h"
#include "tarn/base/text.h"
#include "tarn/catalog/rest/connect_settings.h"
#include "tarn/catalog/rest/token_properties.h"
#include "tarn/catalog/rest_json.h"
#include "tarn/storage/azure/azure_settings.h"

namespace tarn {
namespace {

constexpr size_t kStorageMemoryBytes = 32 << 20;
constexpr size_t kPlanningMemoryBytes = 256 << 20;

LocationPolicy LocationPolicyFor(const CatalogSettings& settings) {
  // A request may leave out its catalog's name, so none may look like the start of a route.
  const bool plain = !settings.name.empty() && std::ranges::all_of(settings.name, [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '_' || c == '-';
  });
  if (!plain || std::ranges::contains(std::array{"config", "oauth", "namespaces", "tables", "views", "transactions",
                                                 "tarn", "access", "scim"},
                                      settings.name))
    throw Error(ErrorKind::kInvalidInput,
                "{:?} cannot name a catalog; use letters, digits, - and _, and no word of the REST protocol",
                settings.name);
  constexpr std::string_view kSqlite = "sqlite:";
  std::vector<Location> database;
  if (settings.database.starts_with(kSqlite)) {
    for (const char* suffix : {"", "-wal", "-shm", "-journal"})
      database.emplace_back(settings.database.substr(kSqlite.size()) + suffix);
  }
  LocationPolicy location_policy(Location(settings.warehouse), {settings.roots.begin(), settings.roots.end()},
                                 database);
  std::ranges::for_each(location_policy.roots(), CheckScheme);
  return location_policy;
}

}  // namespace

ServedCatalog::ServedCatalog(const CatalogSettings& given, size_t threads, Clock& clock, OidcVerifier* oidc)
    : settings(given),
      location_policy(LocationPolicyFor(given)),
      store(kStorageMemoryBytes, given.s3),
      caches{.environment = {.store = store, .clock = clock, .threads = threads},
             .manifests = LruCache<std::vector<ManifestEntry>>(kPlanningMemoryBytes),
             .keeps_large_plans = true},
      catalog(OpenDatabase(given.database), {Location(given.warehouse), given.undrop_time, location_policy},
              caches.environment),
      signer({.mode = VendingSettings::Mode::kSigning, .sts_endpoint = given.vending.sts_endpoint}, store.remote(),
             clock),
      statements([this](std::span<const StatementRecord> records) { return StoreStatements(records); }, clock) {
  std::ignore = catalog.database().Take();
  if (oidc != nullptr)
    auth = std::make_unique<AuthState>(catalog, *oidc, given.vending, store.remote(), caches.environment);
}

Properties ServedCatalog::ClientDefaultsWithSql() {
  Properties defaults = ClientDefaults();
  const auto addresses = sql_addresses.load();
  if (!addresses->postgres.empty()) defaults[kPostgresUrlKey] = addresses->postgres;
  if (!addresses->flight.empty()) defaults[kFlightUrlKey] = addresses->flight;
  return defaults;
}

Cancellations ServedCatalog::StoreStatements(std::span<const StatementRecord> records) {
  Cancellations cancelled;
  catalog.writes().Run([&](Database& database) {
    cancelled = WriteStatements(database, records, catalog.Now().now_ms, settings.statement_time);
  });
  return cancelled;
}

Properties ServedCatalog::ClientDefaults() {
  Properties defaults;
  if (std::ranges::contains(location_policy.roots(), kS3Scheme, &Location::scheme)) {
    const S3Settings s3 = store.remote().ResolvedSettings();
    defaults = {{"client.region", s3.region}, {"s3.region", s3.region}};
    if (!s3.endpoint.empty()) defaults.insert({{"s3.endpoint", s3.endpoint}, {"s3.path-style-access", "true"}});
  }
  std::set<std::string> stores;
  for (const Location& root : location_policy.roots()) {
    if (!root.is_local()) stores.emplace(root.scheme());
    if (root.scheme() == kGcsScheme) defaults.merge(TokenProperties(root, {.endpoint = GcsEndpoint()}));
    if (const AzureSettings azure = AzureSettings::FromVariables();
        root.scheme() == kAzureScheme && AzureAccountOf(root.host()) == azure.account)
      defaults.merge(TokenProperties(root, {.endpoint = azure.endpoint}));
  }
  if (!stores.empty()) defaults[kStoresKey] = Join(std::vector(std::from_range, stores), ",");
  if (auth) defaults[rest::kVendingKey] = VendingSettings::kModeWords.at(std::to_underlying(auth->vendor.mode()));
  return defaults;
}

}  // namespace tarn
