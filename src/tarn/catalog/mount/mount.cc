#include "tarn/catalog/mount/mount.h"

#include <algorithm>

#include "tarn/base/json.h"
#include "tarn/base/text.h"
#include "tarn/catalog/db/database_catalog.h"
#include "tarn/catalog/metastore/metastore.h"
#include "tarn/catalog/mount/mounts.h"
#include "tarn/catalog/mount/secrets.h"
#include "tarn/catalog/rest/rest_catalog.h"
#include "tarn/catalog/rest/rest_session.h"
#include "tarn/catalog/rest_json.h"

namespace tarn {
namespace {

std::vector<std::string> OptionsOf(const std::string& type) {
  if (type == "rest")
    return {"uri", "warehouse", "token", "credential", "oauth_url", "oauth_scope", "sigv4", "ca_file", "timeout"};
  if (type == "glue") return {"region", "catalog_id", "uri", "profile", "warehouse", "timeout"};
  if (type == "hive") return {"uri", "timeout"};
  throw Error(ErrorKind::kInvalidInput, "a catalog's TYPE is rest, glue or hive");
}

long TimeoutOf(const Properties& options) {
  const auto given = options.find("timeout");
  const long seconds = given == options.end() ? 30 : ParseNumber<int16_t>(given->second).value_or(0);
  if (seconds < 1) throw Error(ErrorKind::kInvalidInput, "a catalog's timeout is a whole number of seconds");
  return seconds;
}

/// Returns the mount's options, with each secret replaced by `convert(secret, purpose)`. The purpose holds the other
/// options, so that a secret cannot be sent elsewhere by editing the catalog's database.
template <typename Convert>
Properties ConvertSecrets(const Mount& mount, const Convert& convert) {
  Properties open = mount.options;
  Properties secrets;
  for (const char* key : {"token", "credential"}) secrets.insert(open.extract(key));
  for (auto& [key, value] : secrets) value = convert(value, Json::array({mount.type, key, open}).dump());
  open.merge(secrets);
  return open;
}

RestSession& ServerOf(Catalog& catalog) {
  RestSession* session = SessionOf(catalog);
  if (session == nullptr || !session->Offers(rest::kMountsEndpoint))
    throw Error(ErrorKind::kUnsupported,
                "only Tarn's own catalogs mount others; leave out --catalog, or name one of those");
  return *session;
}

}  // namespace

void Mount::Check() const {
  const std::vector<std::string> known = OptionsOf(type);
  for (const auto& [key, value] : options) {
    if (!std::ranges::contains(known, key))
      throw Error(ErrorKind::kInvalidInput, "the options of a {} catalog are {}", type, Join(known, ", "));
    if (key.starts_with("uri") || key.ends_with("url")) {
      if (value.find_first_of("@?") != std::string::npos ||
          (type == "hive" ? !value.starts_with(kThriftScheme) : !IsRestUri(value)))
        throw Error(ErrorKind::kInvalidInput, "its {} must be {}://HOST[:PORT], with no user or query", key,
                    type == "hive" ? "thrift" : "http(s)");
    }
  }
  if (!options.contains(known[0]))
    throw Error(ErrorKind::kInvalidInput, "a {} catalog needs the option {}", type, known[0]);
  TimeoutOf(options);
}

std::unique_ptr<Catalog> Mount::Open(const Environment& environment) const {
  Check();
  Properties all = is_encrypted ? ConvertSecrets(*this, DecryptSecret) : options;
  const long timeout = TimeoutOf(options);
  if (type == "hive") return OpenHiveMetastore(all["uri"], timeout, environment);
  if (type == "glue")
    return OpenGlue({all["region"], all["catalog_id"], all["uri"], all["profile"], all["warehouse"], timeout},
                    environment);
  all.try_emplace("oauth_scope", RestOptions().oauth_scope);
  return OpenRestCatalog({all["uri"], all["warehouse"], all["token"], all["credential"], all["oauth_url"],
                          all["oauth_scope"], all["sigv4"], all["ca_file"], /*uses_login=*/false, timeout},
                         environment);
}

Mount Mount::Encrypted() const {
  return {.name = name, .type = type, .options = ConvertSecrets(*this, EncryptSecret), .is_encrypted = true};
}

Mount Mount::Shown() const {
  return {name, type, ConvertSecrets(*this, [](const std::string&, const std::string&) { return "(hidden)"; })};
}

std::vector<Mount> ListMounts(Catalog& catalog) {
  std::vector<Mount> mounts;
  if (auto* embedded = dynamic_cast<DatabaseCatalog*>(&catalog)) {
    for (const Mount& mount : ReadMounts(*embedded->database().TakeForReading())) mounts.push_back(mount.Shown());
    return mounts;
  }
  RestSession& server = ServerOf(catalog);
  ReadJson(server.Get("tarn/catalogs").body, [&](const Json& json) {
    for (const Json& mount : json.at("catalogs"))
      mounts.push_back({mount.at("name"), mount.at("type"), PropertiesFromJson(mount, "options")});
  });
  server.SetMounts({std::from_range, mounts | std::views::transform(&Mount::name)});
  return mounts;
}

void AddMount(Catalog& catalog, const Mount& mount) {
  if (auto* embedded = dynamic_cast<DatabaseCatalog*>(&catalog))
    return embedded->writes().Run([&](Database& database) { InsertMount(database, mount); });
  ServerOf(catalog).Post("tarn/catalogs", {{"name", mount.name}, {"type", mount.type}, {"options", mount.options}});
  std::ignore = ListMounts(catalog);
}

void RemoveMount(Catalog& catalog, const std::string& name) {
  if (auto* embedded = dynamic_cast<DatabaseCatalog*>(&catalog))
    return embedded->writes().Run([&](Database& database) { DeleteMount(database, name); });
  ServerOf(catalog).Delete("tarn/catalogs/" + UrlEncode(name));
  std::ignore = ListMounts(catalog);
}

}  // namespace tarn
