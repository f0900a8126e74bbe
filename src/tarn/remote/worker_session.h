#pragma once

#include <chrono>

#include "tarn/base/channel.h"
#include "tarn/sql/lake.h"

namespace tarn {

/// Answers the requests on `channel` until it closes. Ends the process if a statement will not stop.
void ServeSession(const Channel& channel, Lake& lake, Catalog& catalog, std::chrono::seconds time_limit);

}  // namespace tarn
