#pragma once

#include "tarn/engine/duckdb/duckdb.h"

namespace tarn {

/// Call it after a statement has run. Throws if a file that the statement wrote to an object store could not be
/// finished.
void CheckExports(ClientContext& context);

}  // namespace tarn
