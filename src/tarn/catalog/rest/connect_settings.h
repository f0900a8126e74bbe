#pragma once

#include <span>
#include <string>
#include <vector>

#include "tarn/catalog/rest/rest_options.h"
#include "tarn/format/metadata/table_metadata.h"
#include "tarn/storage/environment.h"

namespace tarn {

/// A Tarn catalog's setting for the schemes of its object stores, separated by commas.
inline constexpr const char* kStoresKey = "tarn.stores";

// The keys of a catalog's configuration that say where its server runs SQL for drivers.
inline constexpr const char* kPostgresUrlKey = "tarn.postgres-url";
inline constexpr const char* kFlightUrlKey = "tarn.flight-url";

/// What another engine needs to know to reach a catalog.
struct CatalogAddress {
  std::string uri;
  std::string name;
  Properties storage;               ///< Iceberg's properties for the region and the endpoints.
  std::vector<std::string> stores;  ///< The schemes of its object stores.
  std::string secret_kind;          ///< `token` or `credential`, if the catalog wants one.
  std::string secret;               ///< A placeholder, unless the user asks for it to be shown.
  std::string oauth_url;
  bool vends = false;
  std::string postgres;  ///< `HOST:PORT` for PostgreSQL's clients; empty if they are not served.
  std::string flight;    ///< The same for Flight SQL's.
};

/// Builds the address by fetching the catalog's configuration.
[[nodiscard]] CatalogAddress AddressOf(const RestOptions& options, const Environment& environment, bool shows_secret);
/// Builds the address from a configuration that the caller already has.
[[nodiscard]] CatalogAddress AddressOf(const RestOptions& options, Properties config, bool shows_secret);

/// The features of tables that some engine lacks.
enum class Feature : uint8_t { kVersion3, kSortOrder, kEqualityDeletes };

/// A feature that an engine lacks, and what that means for its users.
struct Gap {
  Feature feature;
  std::string_view consequence;
};

/// An engine that can use a REST catalog.
struct Engine {
  std::string_view name;
  std::string_view comment;  ///< The characters that start a comment in the engine's settings.
  std::string_view use;      ///< Tells the user where to put the settings.
  std::string (*settings)(const CatalogAddress&);
  std::vector<Gap> gaps;
};

[[nodiscard]] std::span<const Engine> Engines();

/// The clients that send SQL to the server. Their `settings` throw Error if the server does not speak their protocol.
[[nodiscard]] std::span<const Engine> SqlClients();

/// A line for each of the table's features that the engine cannot read or write.
[[nodiscard]] std::vector<std::string> Gaps(const Engine& engine, const TableMetadata& table,
                                            bool has_equality_deletes);

}  // namespace tarn
