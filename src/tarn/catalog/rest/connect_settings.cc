#include "tarn/catalog/rest/connect_settings.h"

#include <ranges>

#include "tarn/base/format.h"
#include "tarn/base/json.h"
#include "tarn/base/text.h"
#include "tarn/catalog/rest/rest_catalog.h"
#include "tarn/catalog/rest_json.h"
#include "tarn/net/http_client.h"

namespace tarn {
namespace {

std::string Stored(const CatalogAddress& catalog, std::string_view key) {
  const auto found = catalog.storage.find(key);
  return found == catalog.storage.end() ? "" : found->second;
}

/// The properties that Iceberg's own libraries take.
Properties Common(const CatalogAddress& catalog) {
  Properties properties = catalog.storage;
  properties.insert({{"uri", catalog.uri}, {"warehouse", catalog.name}});
  if (!catalog.secret_kind.empty()) properties[catalog.secret_kind] = catalog.secret;
  if (catalog.secret_kind == "credential") properties["oauth2-server-uri"] = catalog.oauth_url;
  return properties;
}

std::string Spark(const CatalogAddress& catalog) {
  const std::string key = "spark.sql.catalog." + catalog.name;
  std::string text = Format(
      "spark.sql.extensions=org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions\n{0}=org.apache.iceberg."
      "spark.SparkCatalog\n{0}.type=rest\n{0}.cache-enabled=false\n",
      key);
  for (const auto& [name, value] : Common(catalog)) text += Format("{}.{}={}\n", key, name, value);
  return text;
}

std::string Flink(const CatalogAddress& catalog) {
  std::string text = Format(
      "CREATE CATALOG `{}` WITH (\n  'type' = 'iceberg',\n  'catalog-type' = 'rest',\n  'cache-enabled' = 'false'",
      catalog.name);
  for (const auto& [name, value] : Common(catalog)) text += Format(",\n  {} = {}", SqlString(name), SqlString(value));
  return text + "\n);\n";
}

std::string Trino(const CatalogAddress& catalog) {
  std::string text = Format(
      "connector.name=iceberg\niceberg.catalog.type=rest\niceberg.rest-catalog.uri={}\niceberg.rest-catalog.warehouse={"
      "}\n",
      catalog.uri, catalog.name);
  if (!catalog.secret_kind.empty())
    text += Format("iceberg.rest-catalog.security=OAUTH2\niceberg.rest-catalog.oauth2.{}={}\n", catalog.secret_kind,
                   catalog.secret);
  if (catalog.storage.contains("s3.region")) text += "fs.native-s3.enabled=true\n";
  if (std::ranges::contains(catalog.stores, kAzureScheme)) text += "fs.native-azure.enabled=true\n";
  if (std::ranges::contains(catalog.stores, kGcsScheme)) text += "fs.native-gcs.enabled=true\n";
  for (const auto& [name, value] : catalog.storage) {
    if (name.starts_with("s3.")) text += Format("{}={}\n", name, value);
  }
  return text;
}

std::string DuckDb(const CatalogAddress& catalog) {
  std::string text;
  if (const std::string endpoint = Stored(catalog, "s3.endpoint"); !endpoint.empty()) {
    text = Format("SET s3_endpoint = {};\nSET s3_use_ssl = {};\nSET s3_url_style = 'path';\n",
                  SqlString(endpoint.substr(endpoint.find("//") + 2)), endpoint.starts_with("https"));
  }
  if (const std::string region = Stored(catalog, "s3.region"); !region.empty())
    text += Format("SET s3_region = {};\n", SqlString(region));
  std::string options = "AUTHORIZATION_TYPE 'none'";
  if (catalog.secret_kind == "token") options = "TOKEN " + SqlString(catalog.secret);
  if (const size_t colon = catalog.secret.find(':'); catalog.secret_kind == "credential")
    options = Format("CLIENT_ID {}, CLIENT_SECRET {}, OAUTH2_SERVER_URI {}", SqlString(catalog.secret.substr(0, colon)),
                     SqlString(catalog.secret.substr(colon + 1)), SqlString(catalog.oauth_url));
  if (!catalog.vends) options += ", ACCESS_DELEGATION_MODE 'none'";
  return text + Format("ATTACH {} AS {} (TYPE iceberg, ENDPOINT {}, {});\n", SqlString(catalog.name),
                       SqlIdentifier(catalog.name), SqlString(catalog.uri), options);
}

std::string PyIceberg(const CatalogAddress& catalog) {
  std::string text = Format("catalog:\n  {}:\n    type: rest\n", SqlString(catalog.name));
  for (const auto& [name, value] : Common(catalog)) text += Format("    {}: {}\n", name, SqlString(value));
  return text;
}

std::string Snowflake(const CatalogAddress& catalog) {
  return Format(
      "CREATE CATALOG INTEGRATION {}\n  CATALOG_SOURCE = ICEBERG_REST\n  TABLE_FORMAT = ICEBERG\n  REST_CONFIG = "
      "(CATALOG_URI = {} CATALOG_NAME = {})\n"
      "  REST_AUTHENTICATION = (TYPE = BEARER BEARER_TOKEN = {})\n  ENABLED = TRUE;\n",
      SqlIdentifier(catalog.name), SqlString(catalog.uri), SqlString(catalog.name),
      SqlString(catalog.secret_kind == "token" ? catalog.secret : "TOKEN"));
}

/// The values go into files of several syntaxes, some with no way to quote.
/// The `HOST:PORT` at which a client that reaches the catalog at `uri` reaches an endpoint that listens on `listened`.
std::string ReachedAt(const std::string& listened, const std::string& uri) {
  const auto authority_of = [](const std::string& url) { return Split(url + "//", '/').at(2); };
  const auto host_of = [](const std::string& at) { return at.ends_with(']') ? at : at.substr(0, at.rfind(':')); };
  if (listened.empty()) return "";
  const std::string own = authority_of(listened);
  const bool is_on_every_address = host_of(own) == "0.0.0.0" || host_of(own) == "[::]";
  return is_on_every_address ? host_of(authority_of(uri)) + own.substr(own.rfind(':')) : own;
}

std::string Served(const std::string& address, std::string_view option) {
  if (address.empty())
    throw Error(ErrorKind::kNotFound, "the server does not speak that protocol; start tarn serve with {}", option);
  return address;
}

std::string Postgres(const CatalogAddress& catalog) {
  const bool is_client = catalog.secret_kind == "credential";
  const std::string user = is_client ? catalog.secret.substr(0, catalog.secret.find(':')) : "tarn";
  const std::string password = is_client ? catalog.secret.substr(catalog.secret.find(':') + 1) : catalog.secret;
  return Format("postgresql://{}{}@{}/{}{}\n", UrlEncode(user), password.empty() ? "" : ':' + UrlEncode(password),
                Served(catalog.postgres, "--postgres-listen"), UrlEncode(catalog.name),
                catalog.uri.starts_with("https:") ? "?sslmode=verify-full" : "");
}

std::string Jdbc(const CatalogAddress& catalog) {
  const size_t colon = catalog.secret_kind == "credential" ? catalog.secret.find(':') : std::string::npos;
  return Format("jdbc:postgresql://{}/{}?user={}{}{}\n", Served(catalog.postgres, "--postgres-listen"),
                UrlEncode(catalog.name),
                colon == std::string::npos ? "tarn" : UrlEncode(catalog.secret.substr(0, colon)),
                catalog.secret.empty() ? "" : "&password=" + UrlEncode(catalog.secret.substr(colon + 1)),
                catalog.uri.starts_with("https:") ? "&sslmode=verify-full" : "");
}

std::string Adbc(const CatalogAddress& catalog) {
  Json options = {{"adbc.flight.sql.rpc.call_header.warehouse", catalog.name}};
  if (const size_t colon = catalog.secret.find(':'); catalog.secret_kind == "credential")
    options.update({{"username", catalog.secret.substr(0, colon)}, {"password", catalog.secret.substr(colon + 1)}});
  else if (!catalog.secret.empty())
    options["adbc.flight.sql.authorization_header"] = "Bearer " + catalog.secret;
  const Json url = Format("{}://{}", catalog.uri.starts_with("https:") ? "grpc+tls" : "grpc",
                          Served(catalog.flight, "--flight-listen"));
  return Format(
      "from adbc_driver_flightsql import dbapi\n\noptions = {}\nconnection = dbapi.connect({}, options, "
      "autocommit=True)\n",
      options.dump(4), url.dump());
}

bool IsPlain(const std::string& value) {
  return std::ranges::none_of(value, [](unsigned char c) { return c <= ' ' || c == '\\' || c == '`' || c == '$'; });
}

void CheckPlain(const std::string& value) {
  if (!IsPlain(value))
    throw Error(ErrorKind::kUnsupported,
                "the catalog's setting {:?} has a character that engines' settings cannot hold", value);
}

}  // namespace

CatalogAddress AddressOf(const RestOptions& options, const Environment& environment, bool shows_secret) {
  return AddressOf(options, RestCatalogConfig(options, environment), shows_secret);
}

CatalogAddress AddressOf(const RestOptions& options, Properties config, bool shows_secret) {
  CatalogAddress address{options.uri, config["prefix"].empty() ? "lake" : config["prefix"]};
  for (const char* key : {"s3.endpoint", "s3.region", "s3.path-style-access", "client.region"})
    address.storage.insert(config.extract(key));
  address.storage.insert_range(config | std::views::filter([](const auto& entry) {
                                 return entry.first == "gcs.service.host" ||
                                        entry.first.starts_with("adls.connection-string.");
                               }));
  address.stores = Split(config[kStoresKey], ',');
  address.vends = config.contains(rest::kVendingKey) && config[rest::kVendingKey] != "off";
  if (!options.credential.empty()) {
    address.secret_kind = "credential";
    address.secret = shows_secret ? options.credential : "ID:SECRET";
    address.oauth_url = options.oauth_url.empty() ? options.uri + "/v1/oauth/tokens" : options.oauth_url;
  } else if (!options.token.empty()) {
    address.secret_kind = "token";
    address.secret = shows_secret ? options.token : "TOKEN";
  }
  if (!IsPlain(address.secret))
    throw Error(ErrorKind::kUnsupported, "the secret has a character that engines' settings cannot hold");
  CheckPlain(address.oauth_url);
  address.postgres = ReachedAt(config[kPostgresUrlKey], address.uri);
  address.flight = ReachedAt(config[kFlightUrlKey], address.uri);
  for (const std::string& each : {address.uri, address.postgres, address.flight}) CheckPlain(each);
  CheckPlain(address.name);
  std::ranges::for_each(std::views::values(address.storage), CheckPlain);
  return address;
}

std::span<const Engine> Engines() {
  using enum Feature;
  static const std::vector<Engine> kEngines = {
      {"spark",
       "#",
       "Add to spark-defaults.conf. Spark needs the jars iceberg-spark-runtime and your cloud's, such as "
       "iceberg-aws-bundle.",
       Spark,
       {}},
      {"flink",
       "--",
       "Run in Flink SQL. Flink needs iceberg-flink-runtime, Hadoop's client and your cloud's jar, such as "
       "iceberg-aws-bundle.",
       Flink,
       {{kSortOrder, "writes rows without sorting them"}}},
      {"trino",
       "#",
       "Save in Trino's etc/catalog folder, as a .properties file with the catalog's name.",
       Trino,
       {{kVersion3, "can neither read nor write it, as of release 434"}}},
      {"duckdb",
       "--",
       "Run in DuckDB, which needs its iceberg and httpfs extensions.",
       DuckDb,
       {{kVersion3, "may apply the wrong deletes, unless enable_external_file_cache is false"},
        {kSortOrder, "cannot insert into it"},
        {kEqualityDeletes, "reads it very slowly"}}},
      {"pyiceberg",
       "#",
       "Save as ~/.pyiceberg.yaml, and call load_catalog with the catalog's name.",
       PyIceberg,
       {{kVersion3, "reads it, but cannot write it"},
        {kSortOrder, "writes rows without sorting them"},
        {kEqualityDeletes, "cannot read it"}}},
      {"snowflake",
       "--",
       "Run in Snowflake, which must reach the catalog at a public HTTPS address. These settings are untested.",
       Snowflake,
       {{kEqualityDeletes, "cannot read it"}}},
  };
  return kEngines;
}

std::span<const Engine> SqlClients() {
  static const std::vector<Engine> kClients = {
      {"postgres", "#", "Give this URL to psql or a driver, or type its parts into a tool's form for PostgreSQL.",
       Postgres},
      {"jdbc", "#", "Give this URL to PostgreSQL's JDBC driver, as in DBeaver or Tableau.", Jdbc},
      {"adbc", "#", "Run in Python, with the package adbc-driver-flightsql. Rows come as Arrow, over Flight SQL.",
       Adbc}};
  return kClients;
}

std::vector<std::string> Gaps(const Engine& engine, const TableMetadata& table, bool has_equality_deletes) {
  if (table.is_encrypted())
    return {Format("The table is encrypted: {} can neither read nor write it through a REST catalog.", engine.name)};
  const std::array<std::pair<bool, std::string_view>, 3> features = {
      {{table.format_version >= 3, "is of format version 3"},
       {!table.sort_order().fields.empty(), "has a sort order"},
       {has_equality_deletes, "has equality deletes"}}};
  std::vector<std::string> lines;
  for (const Gap& gap : engine.gaps) {
    if (const auto& [present, description] = features.at(std::to_underlying(gap.feature)); present)
      lines.push_back(Format("The table {}: {} {}.", description, engine.name, gap.consequence));
  }
  return lines;
}

}  // namespace tarn
