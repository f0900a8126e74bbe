#include "tarn/maintenance/check/status.h"

#include <algorithm>
#include <ranges>

#include "tarn/maintenance/check/health.h"
#include "tarn/maintenance/reachability.h"
#include "tarn/table/commit/transaction.h"
#include "tarn/table/history.h"

namespace tarn {
namespace {

TableStatus Measure(const MaintainedTable& maintained) {
  const Table& table = maintained.table();
  const auto head = table.metadata().Head();
  const WholeTable whole(table);
  TableStatus status{maintained.name(), maintained.metadata_file()};
  std::set<std::string> current;
  const ManifestList manifests = table.Manifests(head);
  for (const ManifestFile& manifest : *manifests) {
    current.insert(Location(manifest.path).uri());
    table.StreamEntries(manifest, std::vector<FieldId>(), [&](const ManifestEntry& entry) {
      if (entry.is_live()) current.insert(Location(entry.file.path).uri());
    });
  }
  for (const auto& [uri, file] : FindReachableFiles(whole, "")) {
    status.bytes += file.bytes;
    if (!current.contains(uri))
      status.history_bytes += file.bytes;
    else if (file.role == FileRole::kData)
      ++status.data_files;
  }
  status.snapshots = std::ssize(whole.whole.metadata().snapshots);
  for (const Snapshot* snapshot : Ancestry(whole.whole.metadata(), head)) {
    status.last_write_ms = snapshot->timestamp_ms;
    if (snapshot->operation() == "replace") continue;
    status.last_author = snapshot->Summary(kAuthorKey);
    break;
  }
  for (const HealthScore& aspect :
       ScoreHealth(table, head, ClusteredColumns(maintained.maintenance(), table.metadata(), maintained.policy())))
    status.health = std::min(status.health, aspect.score.value_or(100));
  return status;
}

std::string MaintenanceProblem(const MaintainedTable& maintained) {
  const std::vector<ServiceRun> runs = maintained.log().Read(MaintenanceLog::Extent::kSummary).runs;
  if (runs.empty() || runs.back().outcome != RunOutcome::kFailed) return "";
  if (runs.back().service == Service::kRefresh) return "its refresh failed: " + runs.back().detail;
  return Format("upkeep failed to {}: {}", EnumName(runs.back().service), runs.back().detail);
}

}  // namespace

std::vector<TableName> AllTables(const MaintenanceContext& maintenance) {
  Transaction reader(maintenance.catalog, maintenance.caches);
  std::vector<TableName> names;
  for (const Namespace& space : reader.ListNamespaces()) {
    for (std::string& name : reader.ListTables(space)) names.push_back({space, std::move(name)});
  }
  return names;
}

std::vector<TableStatus> LakeStatus(const MaintenanceContext& maintenance, std::span<const TableStatus> earlier) {
  std::map<std::string_view, const TableStatus*> known;
  for (const TableStatus& status : earlier) known[status.metadata_file] = &status;
  std::vector<TableStatus> all;
  for (const TableName& name : AllTables(maintenance)) {
    CheckInterrupt(maintenance.context);
    TableStatus& status = all.emplace_back(name);
    try {
      const MaintainedTable maintained(maintenance, name);
      // Its sizes would tell of the hidden rows, and an error might quote them.
      if (maintained.is_restricted()) continue;
      const auto same = known.find(maintained.metadata_file());
      status = same != known.end() ? *same->second : Measure(maintained);
      status.name = name;
      status.problem = MaintenanceProblem(maintained);
    } catch (const Error& error) {
      status.problem = error.what();
    }
  }
  return all;
}

}  // namespace tarn
