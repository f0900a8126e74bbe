#pragma once

#include "tarn/base/json.h"
#include "tarn/catalog/hive_table.h"

namespace tarn {

// A HiveTable in the JSON of Glue's API, which Tarn's server also uses.

/// Less its partitions.
[[nodiscard]] HiveTable HiveTableFromJson(const Json& json);
[[nodiscard]] Json ToJson(const HiveTable& table);

[[nodiscard]] HivePartition HivePartitionFromJson(const Json& json);
[[nodiscard]] Json ToJson(const HivePartition& partition);

}  // namespace tarn
