#pragma once

#include <atomic>
#include <memory>
#include <string>
#include <vector>

#include "tarn/access/audit.h"
#include "tarn/access/identity/authenticator.h"
#include "tarn/access/statements/statement_log.h"
#include "tarn/access/vending/vendor.h"
#include "tarn/catalog/db/database_catalog.h"
#include "tarn/server/commit_queue.h"
#include "tarn/storage/routing_store.h"
#include "tarn/table/table.h"

namespace tarn {

/// An administrator's settings for one of a server's catalogs.
struct CatalogSettings {
  std::string name;
  std::string warehouse;
  std::string database;            ///< See OpenDatabase.
  std::vector<std::string> roots;  ///< Places besides the warehouse where clients may put or register tables.
  S3Settings s3;
  std::chrono::milliseconds undrop_time = kDefaultUndropTime;
  VendingSettings vending;  ///< Credentials are vended only if the server has authentication.
  std::chrono::milliseconds statement_time = kDefaultStatementTime;
};

struct ServerPlan;
class SqlSessions;
class SqlWorkers;

/// Where a server runs SQL for drivers. Each is a URL with no path, and is empty if that protocol is off.
struct SqlAddresses {
  std::string flight;
  std::string postgres;
};

/// The part of a load-table reply that gives the caller access to the table's files: credentials or signing settings.
struct StorageAccess {
  std::string members = R"("config":{})";  ///< JSON members to splice into the reply's object.
  std::string tag;                         ///< Part of the ETag. It changes whenever `members` does.
  int64_t renew_ms = INT64_MAX;
};

struct LoadResponse {
  std::string metadata_file;
  std::shared_ptr<const std::string> body;
};

/// What a server with authentication keeps for a catalog.
struct AuthState {
  AuthState(DatabaseCatalog& catalog, OidcVerifier& oidc, const VendingSettings& vending, RemoteStore& store,
            const Environment& environment)
      : authenticator(catalog, oidc, environment),
        audit(catalog.writes(), environment.clock),
        vendor(vending, store, environment.clock) {}
  Authenticator authenticator;
  AuditBuffer audit;
  Vendor vendor;
  LruCache<StorageAccess> accesses{size_t{16} << 20};
};

/// One catalog, and what a server keeps in memory for it.
struct ServedCatalog {
  /// With no `oidc`, the catalog is served without authentication.
  ServedCatalog(const CatalogSettings& given, size_t threads, Clock& clock, OidcVerifier* oidc);

  /// Returns the default settings that the catalog gives every client.
  [[nodiscard]] Properties ClientDefaults();

  /// The same with the addresses at which the server runs SQL.
  [[nodiscard]] Properties ClientDefaultsWithSql();

  /// Stores records of statements, whether the server or one of its clients ran them.
  Cancellations StoreStatements(std::span<const StatementRecord> records);

  CatalogSettings settings;
  LocationPolicy location_policy;
  RoutingStore store;
  TableCaches caches;
  DatabaseCatalog catalog;
  std::unique_ptr<AuthState> auth;
  Vendor signer;  ///< Lets SQL workers into storage when vending to other engines is off.
  StatementLog statements;
  SqlWorkers* workers = nullptr;
  SqlSessions* sessions = nullptr;
  std::atomic<std::shared_ptr<const SqlAddresses>> sql_addresses{std::make_shared<const SqlAddresses>()};
  CommitQueue queue;
  LruCache<LoadResponse> responses{size_t{12} << 20};  ///< Each table's latest load response, for each variant.
  LruCache<ServerPlan> plans{size_t{64} << 20};
};

}  // namespace tarn
