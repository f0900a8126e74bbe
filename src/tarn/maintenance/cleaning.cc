#include "tarn/maintenance/cleaning.h"

#include <algorithm>
#include <ranges>
#include <unordered_set>

#include "tarn/base/format.h"
#include "tarn/base/text.h"
#include "tarn/catalog/db/database_catalog.h"
#include "tarn/format/metadata/retention.h"
#include "tarn/format/properties.h"
#include "tarn/maintenance/publishing.h"

namespace tarn {
namespace {

constexpr size_t kFilesPerChange = 2000;

/// As in Iceberg, names that start with `_` or `.` are other tools'. `_state` and `_history` are Tarn's.
bool IsHidden(std::string_view relative) {
  if (relative.starts_with("_state/") || relative.starts_with("_history/")) relative.remove_prefix(1);
  return relative.ends_with("version-hint.text") ||
         std::ranges::any_of(Split(relative, '/'),
                             [](const std::string& level) { return level.starts_with('_') || level.starts_with('.'); });
}

/// Notices a file that the table names under another scheme, host or mount point than its folder has.
class Aliases {
 public:
  Aliases(const ReachableFiles& reached, const MaintenanceState& log) {
    for (const std::string& uri : std::views::keys(reached)) {
      const Location file(uri);
      if (!log.Owns(file)) elsewhere_.emplace(file.name(), uri);
    }
    for (const std::string& folder : log.adopted_folders)
      std::erase_if(elsewhere_, [&, adopted = Location(folder)](const auto& entry) {
        return adopted.Contains(Location(entry.second));
      });
  }

  void Check(const Location& folder, const Location& file) const {
    const std::string tail = Format("/{}{}", folder.name(), file.uri().substr(folder.uri().size()));
    for (auto [same, end] = elsewhere_.equal_range(std::string(file.name())); same != end; ++same) {
      if (same->second.ends_with(tail))
        throw Error(ErrorKind::kInvalidInput,
                    "{} may be the file that it calls {}, so nothing is deleted; rewrite such files with tarn compact "
                    "--all, and expire the old snapshots",
                    file.uri(), same->second);
    }
  }

 private:
  std::unordered_multimap<std::string, std::string> elsewhere_;
};

bool IsMetadataOrHistory(const Deletion& deletion) {
  return deletion.file.ends_with(".metadata.json") ||
         (deletion.file.ends_with(".json.gz") && deletion.file.contains("/_history/"));
}

/// Whether only expiry can have scheduled the pending deletions, so that Depth::kRoots is enough. A failed erasure, or
/// an orphan file search that a very slow write outlasted, may have scheduled the files of any snapshot.
bool AreAllFromExpiry(const MaintainedTable& maintained, const MaintenanceState& log) {
  const int64_t wait_ms = std::max(property::kGraceMs.Get(maintained.policy()), kLeastOrphanAgeMs);
  return std::ranges::none_of(log.runs, [&](const ServiceRun& run) {
    const bool condemns = run.service == Service::kForget ||
                          (run.service == Service::kClean && (run.files > 0 || run.outcome != RunOutcome::kDone));
    return condemns && log.deletions.front().due_ms - wait_ms <= run.ended_ms;
  });
}

ReachableFiles Needed(const MaintainedTable& maintained, const Table& table, Depth depth) {
  ReachableFiles files = FindReachableFiles(WholeTable(table), maintained.metadata_file(), depth);
  for (const std::string& uri : PublishedFiles(maintained)) files.try_emplace(uri);
  return files;
}

}  // namespace

void ScheduleDeletion(MaintainedTable& maintained, std::vector<std::string> files, int64_t due_ms) {
  std::ranges::sort(files);
  for (const auto& part : files | std::views::chunk(kFilesPerChange)) {
    MaintenanceUpdate change;
    for (std::string& file : part) change.scheduled.push_back({std::move(file), due_ms});
    maintained.log().Apply(change);
  }
}

std::vector<std::string> DeleteDueFiles(MaintainedTable& maintained, int64_t now_ms, bool dry_run, Depth depth) {
  std::vector<std::string> deleted;
  maintained.Run(Service::kDelete, [&](ServiceRun& run) {
    MaintenanceState log = maintained.log().Read(MaintenanceLog::Extent::kWhole);
    std::erase_if(log.deletions, [&](const Deletion& deletion) { return deletion.due_ms > now_ms; });
    if (log.deletions.empty()) return;
    if (!log.delete_refusal.empty()) throw Error(ErrorKind::kInvalidInput, "{}", log.delete_refusal);
    const Table table = maintained.Reload();
    maintained.RequireGarbageCollection();
    if (!AreAllFromExpiry(maintained, log)) depth = Depth::kAll;
    const ReachableFiles reached = std::ranges::all_of(log.deletions, IsMetadataOrHistory)
                                       ? FindReachableMetadata(table, maintained.metadata_file())
                                       : Needed(maintained, table, depth);
    const Aliases aliases(reached, log);
    for (const auto& part : log.deletions | std::views::chunk(kFilesPerChange)) {
      MaintenanceUpdate change;
      std::vector<Location> files;
      for (const Deletion& deletion : part) {
        change.unscheduled.push_back(deletion.file);
        if (deletion.file.empty()) continue;
        const Location file(deletion.file);
        if (!log.Owns(file) || reached.contains(file.uri()) || std::ranges::contains(log.own_folders, file.uri()))
          continue;
        for (const Location folder :
             log.own_folders | std::views::transform([](const std::string& uri) { return Location(uri); })) {
          if (folder.Contains(file)) aliases.Check(folder, file);
        }
        deleted.push_back(files.emplace_back(file).uri());
      }
      if (dry_run) continue;
      maintained.store().Delete(files);
      maintained.log().Apply(change);
      run.files += std::ssize(files);
    }
  });
  return deleted;
}

std::vector<StoredObject> UnneededFiles(MaintainedTable& maintained) {
  maintained.RequireGarbageCollection();
  const MaintenanceState log = maintained.log().Read(MaintenanceLog::Extent::kSummary);
  // The listing comes first, so that whatever was committed before it ended is seen to be needed.
  std::vector<std::pair<Location, std::vector<StoredObject>>> listings;
  for (const std::string& uri : log.own_folders) {
    const Location folder(uri);
    std::vector<StoredObject>& files = listings.emplace_back(folder, std::vector<StoredObject>()).second;
    maintained.store().List(folder, [&](const StoredObject& file) {
      if (!IsHidden(std::string_view(file.uri()).substr(folder.uri().size() + 1)) && log.Owns(file))
        files.push_back(file);
      return true;
    });
  }
  const Table table = maintained.Reload();
  const ReachableFiles reached = Needed(maintained, table, Depth::kAll);
  const Aliases aliases(reached, log);
  std::vector<StoredObject> unneeded;
  for (auto& [folder, files] : listings) {
    for (StoredObject& file : files) {
      if (reached.contains(file.uri())) continue;
      aliases.Check(folder, file);
      unneeded.push_back(std::move(file));
    }
  }
  std::ranges::sort(unneeded, {}, &StoredObject::uri);
  return unneeded;
}

std::vector<StoredObject> ScheduleOrphanDeletion(MaintainedTable& maintained, std::optional<int64_t> older_than_ms,
                                                 const std::optional<Location>& under, bool dry_run) {
  constexpr int64_t kSlackMs = 60'000;  // For `now() - INTERVAL 1 DAY`, and a clock that differs a little.
  const int64_t now_ms = maintained.NowMs();
  if (older_than_ms > now_ms - kLeastOrphanAgeMs + kSlackMs)
    throw Error(ErrorKind::kInvalidInput,
                "table {}: a file under 24 hours old may belong to a write that is under way; give an earlier time",
                maintained.name().ToString());
  std::vector<StoredObject> orphans;
  maintained.Run(Service::kClean, [&](ServiceRun& run) {
    std::unordered_set<std::string> scheduled;
    for (Deletion& deletion : maintained.log().Read(MaintenanceLog::Extent::kWhole).deletions)
      scheduled.insert(std::move(deletion.file));
    orphans = UnneededFiles(maintained);
    std::erase_if(orphans, [&](const StoredObject& file) {
      return file.modified_ms >= older_than_ms.value_or(now_ms - kUsualOrphanAgeMs) || scheduled.contains(file.uri()) ||
             (under && !under->Contains(file));
    });
    if (dry_run) return;
    ScheduleDeletion(maintained, {std::from_range, orphans | std::views::transform(&StoredObject::uri)},
                     now_ms + property::kGraceMs.Get(maintained.policy()));
    run.outcome = RunOutcome::kDone;
    run.files = std::ssize(orphans);
    for (const StoredObject& file : orphans) run.bytes += file.size_bytes;
  });
  return orphans;
}

std::vector<TableName> PurgeDroppedTables(DatabaseCatalog& catalog, bool by_policy, bool dry_run,
                                          const std::function<bool()>& is_stopping) {
  std::vector<TableName> purged;
  for (const DatabaseCatalog::Dropped& dropped : catalog.Purgeable()) {
    if (!dropped.is_half_purged) {
      Properties properties;
      try {
        properties = dropped.is_view ? catalog.files().ReadView(dropped.metadata_file)->properties
                                     : catalog.files().Read(dropped.metadata_file)->properties;
      } catch (const Error& error) {
        if (error.kind() != ErrorKind::kNotFound && error.kind() != ErrorKind::kCorrupt) throw;
      }
      // A view has no history to keep, so it counts as having a retention.
      if (dropped.is_view) properties.emplace(property::kInheritsRetention, "true");
      if (property::kCollectGarbage.Is(properties, "false") ||
          (by_policy &&
           !CleansAutomatically(PolicyOf(catalog, dropped.name.space, properties), property::kPurgeDropped)))
        continue;
    }
    if (!dry_run) catalog.PurgeDropped(dropped.id);
    purged.push_back(dropped.name);
    if (is_stopping && is_stopping()) break;
  }
  return purged;
}

}  // namespace tarn
