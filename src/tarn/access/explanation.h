#pragma once

#include <optional>

#include "tarn/access/caller.h"
#include "tarn/access/vending/vendor.h"

namespace tarn {

/// Lists, for each privilege, the groups and grant that give it to `who` on `object`, or else the missing GRANT. For a
/// table in an object store, it also tests the storage access that `vendor` would give `who`. Only an owner of the
/// object may ask about another principal.
[[nodiscard]] Listing Explain(DatabasePool::Connection database, const Caller& caller,
                              const std::optional<Subject>& who, const Securable& object, Vendor* vendor);

}  // namespace tarn
