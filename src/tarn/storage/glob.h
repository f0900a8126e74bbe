#pragma once

#include <vector>

#include "tarn/storage/object_store.h"

namespace tarn {

/// The files that match `pattern`, sorted. `*`, `?` and `[...]` match within a name, and `**` any number of folders.
[[nodiscard]] std::vector<Location> MatchGlob(ObjectStore& store, const Location& pattern);

/// A glob that matches only `path`.
[[nodiscard]] std::string EscapeGlob(const std::string& path);

}  // namespace tarn
