#pragma once

#include <string>
#include <unordered_map>

#include "tarn/table/table.h"

namespace tarn {

enum class FileRole : uint8_t {
  kData,
  kPositionDeletes,
  kEqualityDeletes,
  kManifest,
  kManifestList,
  kStatistics,
  kOther
};

struct ReachedFile {
  FileRole role = FileRole::kOther;
  int64_t bytes = 0;  ///< 0 if unknown.
};

/// By the canonical form of each path.
using ReachedFiles = std::unordered_map<std::string, ReachedFile>;

/// Every physical file that this version of a table needs, which is in `metadata_file`. Throws if a manifest cannot be
/// read, and then nothing is known to be unneeded.
[[nodiscard]] ReachedFiles Reach(const Table& table, const std::string& metadata_file);

/// The distinct manifests of all its snapshots.
[[nodiscard]] std::vector<ManifestFile> AllManifests(const Table& table);

}  // namespace tarn
