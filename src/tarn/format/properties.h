#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "tarn/base/properties.h"

namespace tarn {

// Each Get() gives the default when the property is unset, and throws Error (kInvalidInput) when it is malformed.

struct NumberProperty {
  std::string_view key;
  int64_t fallback;
  int64_t minimum = 0;

  [[nodiscard]] int64_t Get(const Properties& properties) const;
};

struct ChoiceProperty {
  std::string_view key;
  std::string_view choices;  ///< Separated by `|`, with the default first.

  /// Returns the choice in lower case.
  [[nodiscard]] std::string Get(const Properties& properties) const;
  [[nodiscard]] bool Is(const Properties& properties, std::string_view choice) const {
    return Get(properties) == choice;
  }
};

/// How much a manifest records about a column.
struct MetricsMode {
  bool counts = true;
  size_t bound_length = 16;  ///< 0 for no bounds.
};

/// The table properties that Tarn obeys.
namespace property {

inline constexpr std::string_view kFormatVersion = "format-version";
inline constexpr std::string_view kComment = "comment";
inline constexpr std::string_view kColumnMetrics = "write.metadata.metrics.column.";  ///< A column's name follows.
inline constexpr std::string_view kNameMapping = "schema.name-mapping.default";

/// A new table inherits this one from its namespaces.
inline constexpr std::string_view kMasterKey = "encryption.key-id";
inline constexpr ChoiceProperty kDataKeyBytes{"encryption.data-key-length", "16|24|32"};

/// An erasure (see Forget) sets this property. That commit empties the metadata log, whose files the erasure deletes.
inline constexpr std::string_view kLastErasure = "tarn.last-erasure-ms";

inline constexpr NumberProperty kTargetFileBytes{"write.target-file-size-bytes", int64_t{512} << 20, 1};
inline constexpr NumberProperty kRowGroupBytes{"write.parquet.row-group-size-bytes", 128 << 20, 1};
inline constexpr NumberProperty kRowGroupRows{"tarn.parquet.row-group-rows", 122'880, 1};
inline constexpr NumberProperty kPageBytes{"write.parquet.page-size-bytes", 1 << 20, 1};
inline constexpr NumberProperty kDictionaryBytes{"write.parquet.dict-size-bytes", 2 << 20};
inline constexpr NumberProperty kCompressionLevel{"write.parquet.compression-level", 1, -7};
inline constexpr ChoiceProperty kCompressionCodec{"write.parquet.compression-codec",
                                                  "zstd|snappy|gzip|lz4|uncompressed"};
inline constexpr NumberProperty kMetricsColumns{"write.metadata.metrics.max-inferred-column-defaults", 100};
inline constexpr ChoiceProperty kMetadataCodec{"write.metadata.compression-codec", "none|gzip"};
inline constexpr NumberProperty kPreviousVersions{"write.metadata.previous-versions-max", 100, 0};

inline constexpr ChoiceProperty kDeleteOldMetadata{"write.metadata.delete-after-commit.enabled", "false|true"};
inline constexpr NumberProperty kCommitRetries{"commit.retry.num-retries", 200};
inline constexpr NumberProperty kCommitMinWaitMs{"commit.retry.min-wait-ms", 10};
inline constexpr NumberProperty kCommitMaxWaitMs{"commit.retry.max-wait-ms", 500};
inline constexpr NumberProperty kCommitTimeoutMs{"commit.retry.total-timeout-ms", 1'800'000};
inline constexpr ChoiceProperty kMergeManifests{"commit.manifest-merge.enabled", "true|false"};
inline constexpr NumberProperty kManifestsToMerge{"commit.manifest.min-count-to-merge", 100};
inline constexpr NumberProperty kManifestBytes{"commit.manifest.target-size-bytes", 8 << 20, 1};
/// A table inherits this one from its namespaces.
inline constexpr ChoiceProperty kRebaseAppends{"tarn.commit.rebase-appends", "false|true"};

inline constexpr ChoiceProperty kWriteAuditPublish{"write.wap.enabled", "false|true"};
inline constexpr ChoiceProperty kPublish{"tarn.publish", "none|delta|hudi|delta,hudi"};
inline constexpr ChoiceProperty kCollectGarbage{"gc.enabled", "true|false"};

// A table's maintenance policy. A table inherits these properties from its namespaces.
inline constexpr int64_t kHourMs = 3'600'000;
inline constexpr NumberProperty kSnapshotAgeMs{"history.expire.max-snapshot-age-ms", kHourMs * 24 * 5};
inline constexpr NumberProperty kSnapshotsToKeep{"history.expire.min-snapshots-to-keep", 1, 1};
inline constexpr NumberProperty kRefAgeMs{"history.expire.max-ref-age-ms", INT64_MAX};
inline constexpr ChoiceProperty kAutoCompact{"tarn.maintenance.compact", "true|false"};
inline constexpr ChoiceProperty kAutoStatistics{"tarn.maintenance.statistics", "true|false"};
inline constexpr std::string_view kClusterBy = "tarn.maintenance.cluster-by";
inline constexpr NumberProperty kDeletedPercent{"tarn.maintenance.deleted-percent", 10, 1};
inline constexpr NumberProperty kQuietMs{"tarn.maintenance.quiet-ms", kHourMs};
inline constexpr NumberProperty kGraceMs{"tarn.maintenance.grace-ms", 24 * kHourMs};
inline constexpr NumberProperty kSparkBytes{"tarn.maintenance.spark-bytes", INT64_MAX};

/// The settings of one of DELETE, UPDATE and MERGE.
struct RowChange {
  ChoiceProperty mode;
  ChoiceProperty isolation;
};

inline constexpr std::string_view kModes = "copy-on-write|merge-on-read";
inline constexpr std::string_view kIsolationLevels = "serializable|snapshot";
inline constexpr RowChange kDelete{{"write.delete.mode", kModes}, {"write.delete.isolation-level", kIsolationLevels}};
inline constexpr RowChange kUpdate{{"write.update.mode", kModes}, {"write.update.isolation-level", kIsolationLevels}};
inline constexpr RowChange kMerge{{"write.merge.mode", kModes}, {"write.merge.isolation-level", kIsolationLevels}};

}  // namespace property

/// The metrics mode of the primitive column with this dotted name. `ordinal` is its index in the table, from 0.
[[nodiscard]] MetricsMode MetricsModeFor(const Properties& properties, const std::string& column, int64_t ordinal);

/// Throws Error (kInvalidInput) if a property that Tarn obeys is malformed, or kUnsupported if it cannot be obeyed.
void CheckProperties(const Properties& properties);

}  // namespace tarn
