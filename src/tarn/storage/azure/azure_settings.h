#pragma once

#include <string>

namespace tarn {

/// What the environment variables of Azure's own tools say about storage. Any member but `suffix` may be empty.
struct AzureSettings {
  std::string account;  ///< The one account that the key, the SAS and the endpoint are for.
  std::string key;
  std::string sas;
  std::string endpoint;
  std::string suffix = "core.windows.net";

  [[nodiscard]] static AzureSettings FromVariables();

  /// The address of the Blob service for `host`, which is as Location::host gives it. Throws Error (kUnsupported)
  /// unless it is in one of Azure's clouds, since a credential will be sent to it.
  [[nodiscard]] std::string EndpointOf(const std::string& host) const;
};

/// The name of the storage account at `host`.
[[nodiscard]] inline std::string AzureAccountOf(const std::string& host) { return host.substr(0, host.find('.')); }

}  // namespace tarn
