#pragma once

#include <memory>

#include "tarn/storage/delegation.h"
#include "tarn/storage/store_client.h"

namespace tarn {

/// Google Cloud Storage. If `delegation` is given, the client uses it in place of the process's own credential.
[[nodiscard]] std::shared_ptr<const StoreClient> OpenGcs(std::shared_ptr<Delegation> delegation, Clock& clock,
                                                         Random& random);

}  // namespace tarn
