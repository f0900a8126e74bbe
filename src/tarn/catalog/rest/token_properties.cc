#include "tarn/catalog/rest/token_properties.h"

#include "tarn/base/text.h"
#include "tarn/storage/azure/azure_settings.h"

namespace tarn {
namespace {

struct TokenNames {
  std::string token;
  std::string expiry;
  std::string endpoint;
};

/// Releases of Iceberg Java differ in whether they name an account in Azure by its host or by its name alone.
std::vector<TokenNames> NamesFor(const Location& folder) {
  if (folder.scheme() == kGcsScheme) return {{"gcs.oauth2.token", "gcs.oauth2.token-expires-at", "gcs.service.host"}};
  const std::string host = folder.host();
  const std::string account = AzureAccountOf(host);
  std::vector<TokenNames> names;
  for (const std::string& name :
       {host, account + ".blob" + host.substr(std::min(host.size(), account.size() + 4)), account})
    names.push_back(
        {"adls.sas-token." + name, "adls.sas-token-expires-at-ms." + name, "adls.connection-string." + name});
  return names;
}

}  // namespace

Properties TokenProperties(const Location& folder, const StoreToken& token) {
  Properties config;
  for (const TokenNames& names : NamesFor(folder)) {
    if (!token.token.empty())
      config.insert({{names.token, token.token}, {names.expiry, std::to_string(token.expires_ms)}});
    if (!token.endpoint.empty()) config[names.endpoint] = token.endpoint;
  }
  return config;
}

StoreToken TokenIn(const Properties& config, const Location& folder) {
  const auto value = [&](const std::string& key) { return config.contains(key) ? config.at(key) : ""; };
  StoreToken token;
  for (const TokenNames& names : NamesFor(folder)) {
    if (token.endpoint.empty()) token.endpoint = value(names.endpoint);
    if (!token.token.empty()) continue;
    token.token = value(names.token);
    token.expires_ms = ParseNumber<int64_t>(value(names.expiry)).value_or(INT64_MAX);
  }
  if (token.token.empty() && folder.scheme() == kAzureScheme) token.token = value("adls.sas-token");
  return token;
}

std::string RefreshProperty(const Location& folder) {
  if (folder.scheme() == kAzureScheme) return "adls.refresh-credentials-endpoint";
  return folder.scheme() == kGcsScheme ? "gcs.oauth2.refresh-credentials-endpoint"
                                       : "client.refresh-credentials-endpoint";
}

}  // namespace tarn
