#pragma once

#include <google/cloud/options.h>

namespace tarn {

/// The options of every client of Google's SDK, which say what certificates to trust.
[[nodiscard]] google::cloud::Options GcsOptions();

}  // namespace tarn
