#include "tarn/maintenance/reachability.h"

#include <algorithm>
#include <mutex>
#include <ranges>
#include <unordered_set>

#include "tarn/base/parallel.h"
#include "tarn/index/table_state.h"
#include "tarn/table/table_rules.h"

namespace tarn {

std::vector<ManifestFile> AllManifests(const Table& table) {
  const std::vector<Snapshot>& snapshots = table.metadata().snapshots;
  std::vector<ManifestFile> manifests;
  std::unordered_set<std::string> seen;
  std::mutex mutex;
  ParallelFor(snapshots.size(), table.readers(), [&](size_t i) {
    const ManifestList list = table.Manifests(snapshots[i].id);
    const std::scoped_lock lock(mutex);
    std::ranges::copy_if(*list, std::back_inserter(manifests),
                         [&](const ManifestFile& manifest) { return seen.insert(manifest.path).second; });
  });
  return manifests;
}

ReachedFiles Reach(const Table& table, const std::string& metadata_file) {
  const TableMetadata& metadata = table.metadata();
  ReachedFiles files;
  std::mutex mutex;
  const auto add = [&](const std::string& path, ReachedFile file = {}) {
    if (path.empty()) return;
    const Location location(path);
    const std::scoped_lock lock(mutex);
    files.try_emplace(location.uri(), file);
  };
  const auto add_state = [&](std::string_view json) {
    if (json.empty()) return;
    for (const TableState::MarkFile& marks : TableState::Parse(json).marks) add(marks.path);
  };

  add(metadata_file);
  for (const MetadataLogEntry& older : metadata.metadata_log) add(older.file);
  for (const auto* list : {&metadata.statistics, &metadata.partition_statistics}) {
    for (const StatisticsFile& statistics : *list) add(statistics.path, {FileRole::kStatistics});
  }
  for (const auto& [branch, json] : WithPrefix(metadata.properties, TableState::kKey)) add_state(json);
  for (const Snapshot& snapshot : metadata.snapshots) {
    add(snapshot.manifest_list, {FileRole::kManifestList});
    add_state(snapshot.Summary(TableState::kKey));
  }
  const std::vector<ManifestFile> manifests = AllManifests(table);
  ParallelFor(manifests.size(), table.readers(), [&](size_t i) {
    add(manifests[i].path, {FileRole::kManifest, manifests[i].length});
    table.StreamEntries(manifests[i], std::vector<FieldId>(), [&](const ManifestEntry& entry) {
      if (entry.is_live()) add(entry.file.path, {static_cast<FileRole>(entry.file.content), entry.file.size_bytes});
    });
  });
  return files;
}

}  // namespace tarn
