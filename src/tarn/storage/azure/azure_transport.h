#pragma once

#include <azure/core/http/transport.hpp>
#include <memory>

namespace tarn {

/// Sends the calls of Azure's SDK with HttpClient. The SDK's own transport takes an extra round trip for each upload,
/// and after a broken connection it repeats one with no body, and then waits.
[[nodiscard]] std::shared_ptr<Azure::Core::Http::HttpTransport> AzureTransport();

}  // namespace tarn
