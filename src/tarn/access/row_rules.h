#pragma once

#include <optional>

#include "tarn/access/caller.h"

// A catalog's record of row filters and masks, which only a table's owners change and see.

namespace tarn {

/// Creates or drops a rule, and gives `change` the stored spellings of its names.
void ChangeRule(Database& database, const Caller& caller, AccessChange& change);

[[nodiscard]] Listing ListRules(Database& database, const Caller& caller, const std::optional<Securable>& table);

}  // namespace tarn
