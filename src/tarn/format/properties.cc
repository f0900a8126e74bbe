#include "tarn/format/properties.h"

#include <algorithm>
#include <array>
#include <limits>

#include "tarn/base/error.h"
#include "tarn/base/text.h"
#include "tarn/format/metadata/retention.h"

namespace tarn {
namespace {

constexpr std::string_view kDefaultMetrics = "write.metadata.metrics.default";
using property::kColumnMetrics;

[[noreturn]] void Refuse(const Properties::value_type& entry, std::string_view expected) {
  throw Error(ErrorKind::kInvalidInput, "table property '{}' cannot be '{}'; use {}", entry.first, entry.second,
              expected);
}

MetricsMode ParseMetricsMode(const Properties::value_type& entry) {
  const std::string mode = Lower(Trim(entry.second));
  if (mode == "none" || mode == "counts") return {.counts = mode == "counts", .bound_length = 0};
  if (mode == "full") return {.bound_length = std::numeric_limits<size_t>::max()};
  constexpr std::string_view kTruncate = "truncate(";
  if (mode.starts_with(kTruncate) && mode.ends_with(')')) {
    const auto length = ParseNumber<size_t>(mode.substr(kTruncate.size(), mode.size() - kTruncate.size() - 1));
    if (length && *length > 0) return {.bound_length = *length};
  }
  Refuse(entry, "none, counts, truncate(N) or full");
}

}  // namespace

int64_t NumberProperty::Get(const Properties& properties) const {
  const auto found = properties.find(key);
  if (found == properties.end()) return fallback;
  if (key == property::kSnapshotAgeMs.key && EqualsIgnoringCase(Trim(found->second), kForever)) return INT64_MAX;
  const auto value = ParseNumber<int64_t>(Trim(found->second));
  if (!value || *value < minimum) Refuse(*found, Format("a whole number of at least {}", minimum));
  return *value;
}

std::string ChoiceProperty::Get(const Properties& properties) const {
  const std::vector<std::string> allowed = Split(choices, '|');
  const auto found = properties.find(key);
  if (found == properties.end()) return allowed.front();
  std::string value = Lower(Trim(found->second));
  if (!std::ranges::contains(allowed, value)) Refuse(*found, "one of " + Join(allowed, ", "));
  return value;
}

MetricsMode MetricsModeFor(const Properties& properties, const std::string& column, int64_t ordinal) {
  auto found = properties.find(std::string(kColumnMetrics) + column);
  if (found == properties.end()) found = properties.find(kDefaultMetrics);
  if (found != properties.end()) return ParseMetricsMode(*found);
  return ordinal < property::kMetricsColumns.Get(properties) ? MetricsMode{}
                                                             : MetricsMode{.counts = false, .bound_length = 0};
}

void CheckProperties(const Properties& properties) {
  using namespace property;
  for (const NumberProperty& number :
       {kTargetFileBytes,  kRowGroupBytes,    kRowGroupRows,  kPageBytes,       kDictionaryBytes, kCompressionLevel,
        kMetricsColumns,   kPreviousVersions, kCommitRetries, kCommitMinWaitMs, kCommitMaxWaitMs, kCommitTimeoutMs,
        kManifestsToMerge, kManifestBytes,    kSnapshotAgeMs, kSnapshotsToKeep, kRefAgeMs,        kDeletedPercent,
        kQuietMs,          kGraceMs,          kSparkBytes,    kListedSnapshots}) {
    std::ignore = number.Get(properties);
  }
  for (const ChoiceProperty& choice :
       {kCompressionCodec, kMetadataCodec, kDeleteOldMetadata, kMergeManifests, kWriteAuditPublish, kCollectGarbage,
        kPublish, kRebaseAppends, kAutoCompact, kAutoStatistics, kRemoveOrphans, kPurgeDropped, kDelete.mode,
        kDelete.isolation, kUpdate.mode, kUpdate.isolation, kMerge.mode, kMerge.isolation, kDataKeyBytes}) {
    std::ignore = choice.Get(properties);
  }
  for (const auto& entry : properties) {
    const auto& [key, value] = entry;
    if (key == kDefaultMetrics || key.starts_with(kColumnMetrics)) ParseMetricsMode(entry);
    if (key == "write.format.default" && !EqualsIgnoringCase(value, "parquet"))
      Refuse(entry, "parquet, which is what Tarn writes");
    if (key == "location" || key == "write.data.path" || key == "write.metadata.path") {
      throw Error(ErrorKind::kUnsupported,
                  "table property '{}' is not supported: the catalog chooses where a table's files go", key);
    }
    if (key.starts_with("tarn.maintenance.") &&
        !std::ranges::contains(
            std::array{kAutoCompact.key, kAutoStatistics.key, kClusterBy, kDeletedPercent.key, kQuietMs.key,
                       kGraceMs.key, kSparkBytes.key, kRemoveOrphans.key, kPurgeDropped.key, kListedSnapshots.key},
            key))
      throw Error(ErrorKind::kInvalidInput,
                  "there is no property '{}'; docs/reference/maintenance.md lists those of upkeep", key);
    if (key == kMasterKey && Trim(value).empty()) Refuse(entry, "the name of a master key");
    if (Lower(key).starts_with("encryption.") && key != kMasterKey && key != kDataKeyBytes.key)
      throw Error(ErrorKind::kUnsupported, "there is no property '{}'; '{}' encrypts a table", key, kMasterKey);
  }
}

}  // namespace tarn
