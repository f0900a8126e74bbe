#include "tarn/maintenance/expiry.h"

#include <algorithm>
#include <ranges>

#include "tarn/base/format.h"
#include "tarn/index/table_state.h"
#include "tarn/maintenance/cleaning.h"
#include "tarn/maintenance/publishing.h"
#include "tarn/table/edit_metadata.h"

namespace tarn {
namespace {

/// Flink recovers from the newest snapshot of each of its jobs' sinks.
void KeepFlinkCheckpoints(const TableMetadata& table, int64_t now_ms, std::set<SnapshotId>& expired) {
  constexpr int64_t kResumeMs = property::kHourMs * 24 * 7;
  for (const auto& [name, ref] : table.refs) {
    std::set<std::pair<std::string_view, std::string_view>> seen;
    std::vector<SnapshotId> path;  // Flink walks to it from the head.
    for (const Snapshot* snapshot : Ancestry(table, ref.is_tag ? std::nullopt : std::optional(ref.snapshot_id))) {
      path.push_back(snapshot->id);
      if (snapshot->Summary("flink.max-committed-checkpoint-id").empty() ||
          !seen.emplace(snapshot->Summary("flink.job-id"), snapshot->Summary("flink.operator-id")).second)
        continue;
      expired.erase(snapshot->id);
      if (snapshot->timestamp_ms > now_ms - kResumeMs)
        std::ranges::for_each(path, [&](SnapshotId id) { expired.erase(id); });
    }
  }
}

}  // namespace

ExpiryPlan PlanExpiry(const TableMetadata& table, const Properties& policy, const ExpiryRequest& request,
                      int64_t now_ms) {
  if (request.retain_last && *request.retain_last < 1)
    throw Error(ErrorKind::kInvalidInput, "retain_last must be at least 1");
  ExpiryPlan plan;
  if (request.snapshots.empty() || request.older_than_ms) {
    const int64_t cutoff_ms = request.older_than_ms.value_or(now_ms - property::kSnapshotAgeMs.Get(policy));
    std::set<SnapshotId> kept;
    std::set<SnapshotId> referenced;
    for (const auto& [name, ref] : table.refs) {
      const int64_t age_ms = now_ms - table.snapshot(ref.snapshot_id).timestamp_ms;
      if (name != kMainBranch && age_ms > ref.max_ref_age_ms.value_or(property::kRefAgeMs.Get(policy))) {
        plan.refs.push_back(name);
        continue;
      }
      kept.insert(ref.snapshot_id);
      if (ref.is_tag) continue;
      const int64_t own_cutoff_ms = ref.max_snapshot_age_ms ? now_ms - *ref.max_snapshot_age_ms : cutoff_ms;
      int64_t wanted =
          ref.min_snapshots_to_keep.value_or(request.retain_last.value_or(property::kSnapshotsToKeep.Get(policy)));
      for (bool keeps = true; const Snapshot* snapshot : Ancestry(table, ref.snapshot_id)) {
        referenced.insert(snapshot->id);
        keeps &= wanted-- > 0 || snapshot->timestamp_ms >= own_cutoff_ms;
        if (keeps) kept.insert(snapshot->id);
      }
    }
    for (const Snapshot& snapshot : table.snapshots) {
      if (!kept.contains(snapshot.id) && (referenced.contains(snapshot.id) || snapshot.timestamp_ms < cutoff_ms))
        plan.snapshots.insert(snapshot.id);
    }
    KeepFlinkCheckpoints(table, now_ms, plan.snapshots);
  }
  for (const SnapshotId id : request.snapshots) {
    for (const auto& [name, ref] : table.refs) {
      if (ref.snapshot_id == id && !std::ranges::contains(plan.refs, name))
        throw Error(ErrorKind::kInvalidInput, "snapshot {} cannot expire: {} points at it; drop or move that first", id,
                    name);
    }
    plan.snapshots.insert(table.snapshot(id).id);
  }
  return plan;
}

TableUpdates ExpiryUpdates(const TableMetadata& table, const ExpiryPlan& plan) {
  TableUpdates updates;
  for (const std::string& name : plan.refs) updates.emplace_back(RemoveRef{name});
  if (!plan.snapshots.empty()) updates.emplace_back(RemoveSnapshots{{std::from_range, plan.snapshots}});
  for (const auto& [name, ref] : table.refs) {
    if (ref.is_tag || std::ranges::contains(plan.refs, name)) continue;
    // After a rollback or a branching, the copy is not the branch's state.
    const TableState state = TableState::Of(table, name);
    const auto copy = table.properties.find(TableState::PropertyFor(name));
    if (state == (copy == table.properties.end() ? TableState() : TableState::Parse(copy->second))) continue;
    updates.emplace_back(SetProperties{{{TableState::PropertyFor(name), state.ToJson()}}});
    updates.emplace_back(SetRef{name, ref});  // So that the commit holds only if the branch has not moved.
  }
  return updates;
}

ExpiryResult Expire(Site& site, const ExpiryRequest& request, bool dry_run) {
  ExpiryResult result;
  site.Run("expire", [&](ServiceRun& run) {
    site.RequireGarbageCollection();
    const Table before = site.Reload();
    const int64_t now_ms = site.NowMs();
    ExpiryPlan plan = PlanExpiry(before.metadata(), site.policy(), request, now_ms);
    if (plan.empty()) return;
    Table after = before.With(std::make_shared<const TableMetadata>(
        ApplyUpdates(&before.metadata(), "", ExpiryUpdates(before.metadata(), plan), now_ms)));
    if (!dry_run) {
      site.Change([&](StagedTable& staged) {
        staged.Stage(EditMetadata([&](const TableMetadata& table) {
          return ExpiryUpdates(table, plan = PlanExpiry(table, site.policy(), request, now_ms));
        }));
      });
      after = site.Reload();
    }
    result.snapshots = std::ssize(plan.snapshots);

    ReachedFiles unneeded = Reach(before, "");
    for (const auto& [uri, file] : Reach(after, site.metadata_file())) unneeded.erase(uri);
    const LedgerState ledger = site.ledger().Read(false);
    std::erase_if(unneeded, [&](const auto& entry) { return !ledger.Owns(Location(entry.first)); });
    for (const auto& [uri, file] : unneeded) {
      ++result.files[file.role];
      result.bytes += file.bytes;
    }
    if (dry_run) return;
    const int64_t due_ms = now_ms + property::kGraceMs.Get(site.policy());
    Condemn(site, {std::from_range, std::views::keys(unneeded)}, due_ms);
    Condemn(site, TrimPublished(site, false), due_ms);
    run = {run.service,
           run.started_ms,
           0,
           "done",
           std::ssize(unneeded),
           result.bytes,
           Format("{} snapshots", result.snapshots)};
  });
  return result;
}

}  // namespace tarn
