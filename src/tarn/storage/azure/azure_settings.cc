#include "tarn/storage/azure/azure_settings.h"

#include <algorithm>
#include <array>

#include "tarn/base/error.h"
#include "tarn/base/properties.h"
#include "tarn/base/text.h"
#include "tarn/storage/user_folders.h"

namespace tarn {

AzureSettings AzureSettings::FromVariables() {
  Properties given;
  for (const std::string& part : Split(Variable("AZURE_STORAGE_CONNECTION_STRING"), ';')) {
    if (const size_t mark = part.find('='); mark != std::string::npos)
      given[Lower(Trim(part.substr(0, mark)))] = Trim(part.substr(mark + 1));
  }
  // Azure's command line and Python's libraries spell some of the variables differently.
  const auto find = [&](const char* name, std::initializer_list<const char*> variables) {
    for (const char* variable : variables) {
      if (given[name].empty()) given[name] = Variable(variable);
    }
    return given[name];
  };
  AzureSettings settings{Lower(find("accountname", {"AZURE_STORAGE_ACCOUNT", "AZURE_STORAGE_ACCOUNT_NAME"})),
                         find("accountkey", {"AZURE_STORAGE_KEY", "AZURE_STORAGE_ACCOUNT_KEY"}),
                         find("sharedaccesssignature", {"AZURE_STORAGE_SAS_TOKEN"}),
                         find("blobendpoint", {"AZURE_STORAGE_SERVICE_ENDPOINT"})};
  if (!given["endpointsuffix"].empty()) settings.suffix = given["endpointsuffix"];
  while (settings.endpoint.ends_with('/')) settings.endpoint.pop_back();
  // A connection string with a SAS names its account only in its endpoint, where an emulator has it as the path.
  if (const std::vector<std::string> levels = Split(settings.endpoint, '/');
      settings.account.empty() && levels.size() > 2)
    settings.account = AzureAccountOf(levels.back());
  return settings;
}

std::string AzureSettings::EndpointOf(const std::string& host) const {
  const std::string name = AzureAccountOf(host);
  if (name == account && !endpoint.empty()) return endpoint;
  const bool is_plain = name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-") == std::string::npos;
  for (const std::string& cloud :
       std::to_array<std::string>({suffix, "core.windows.net", "core.usgovcloudapi.net", "core.chinacloudapi.cn"})) {
    if (is_plain && host == Format("{}.dfs.{}", name, cloud)) return Format("https://{}.blob.{}", name, cloud);
  }
  throw Error(ErrorKind::kUnsupported,
              "{:?} is not a storage account in Azure; write ACCOUNT.dfs.core.windows.net, or give its BlobEndpoint in "
              "AZURE_STORAGE_CONNECTION_STRING",
              host);
}

}  // namespace tarn
