#pragma once

#include <string>

#include "tarn/engine/duckdb.h"
#include "tarn/format/predicate.h"
#include "tarn/format/schema.h"

namespace tarn {

/// What files' metadata can tell of a SQL condition on a table's columns. Throws Error (kInvalidInput) unless `sql` is
/// one such condition.
[[nodiscard]] Predicate BindCondition(ClientContext& context, const Schema& schema, const std::string& sql);

}  // namespace tarn
