#pragma once

#include "tarn/base/json.h"

namespace tarn {

struct PartitionSpec;
struct Schema;
struct EncryptedKey;
struct Snapshot;
struct SnapshotRef;
struct SortOrder;
struct StatisticsFile;
struct TableMetadata;
struct ViewMetadata;
struct ViewVersion;

[[nodiscard]] Json ToJson(const Schema& schema);
[[nodiscard]] Json ToJson(const PartitionSpec& spec);
[[nodiscard]] Json ToJson(const SortOrder& order);
[[nodiscard]] Json ToJson(const Snapshot& snapshot);  ///< Omits the sequence number, which version 1 lacks.
[[nodiscard]] Json ToJson(const SnapshotRef& ref);
[[nodiscard]] Json ToJson(const ViewVersion& version);

[[nodiscard]] EncryptedKey KeyFromJson(const Json& json);
[[nodiscard]] Json ToJson(const EncryptedKey& key);

[[nodiscard]] Snapshot SnapshotFromJson(const Json& json);
[[nodiscard]] SnapshotRef RefFromJson(const Json& json);
[[nodiscard]] StatisticsFile StatisticsFromJson(const Json& json);
[[nodiscard]] TableMetadata TableFromJson(const Json& json);
[[nodiscard]] ViewVersion ViewVersionFromJson(const Json& json);
[[nodiscard]] ViewMetadata ViewFromJson(const Json& json);
[[nodiscard]] Schema SchemaFromJson(const Json& json);
[[nodiscard]] PartitionSpec SpecFromJson(const Json& json);
[[nodiscard]] SortOrder SortOrderFromJson(const Json& json);

}  // namespace tarn
