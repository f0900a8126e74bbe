#pragma once

#include <memory>
#include <string>

#include "tarn/storage/delegation.h"
#include "tarn/storage/store_client.h"

namespace tarn {

/// The storage account at `host`, through its Blob service, which accounts with a hierarchical namespace have too. If
/// `delegation` is given, the client uses it in place of the process's own credential.
[[nodiscard]] std::shared_ptr<const StoreClient> OpenAzure(const std::string& host,
                                                           std::shared_ptr<Delegation> delegation, Clock& clock,
                                                           Random& random);

}  // namespace tarn
