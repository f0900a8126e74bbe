#pragma once

#include <string>

#include "tarn/base/properties.h"
#include "tarn/storage/delegation.h"

// The properties in which a REST catalog gives a StoreToken. They are Iceberg Java's, since the protocol names none.

namespace tarn {

/// Without a token, the result has only the endpoint, if that is not the cloud's own.
[[nodiscard]] Properties TokenProperties(const Location& folder, const StoreToken& token);
[[nodiscard]] StoreToken TokenIn(const Properties& config, const Location& folder);

/// The name of the property that says where to renew the credential for `folder`.
[[nodiscard]] std::string RefreshProperty(const Location& folder);

}  // namespace tarn
