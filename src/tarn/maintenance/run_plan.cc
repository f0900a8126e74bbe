#include "tarn/maintenance/run_plan.h"

#include <algorithm>
#include <ranges>

#include "tarn/base/format.h"
#include "tarn/base/text.h"
#include "tarn/format/properties.h"
#include "tarn/maintenance/checkpoints.h"
#include "tarn/maintenance/cleaning.h"
#include "tarn/maintenance/expiry.h"
#include "tarn/maintenance/publishing.h"
#include "tarn/maintenance/rewrites.h"
#include "tarn/maintenance/statistics.h"

namespace tarn {
namespace {

constexpr int64_t kPartBytes = int64_t{2} << 30;

int64_t BytesOf(const std::vector<FileGroup>& groups) {
  return std::ranges::fold_left(groups, int64_t{0},
                                [](int64_t sum, const FileGroup& group) { return sum + BytesOf(group); });
}

void Compact(MaintainedTable& maintained, MaintenancePlan& plan) {
  const Properties& policy = maintained.policy();
  const auto cluster_by = policy.find(property::kClusterBy);
  const std::string order = cluster_by == policy.end() ? "" : cluster_by->second;
  // Spark chooses its own files, has no Hilbert curve, and does not encrypt.
  if (maintained.maintenance().hooks.spark && BytesOf(plan.groups) >= property::kSparkBytes.Get(policy) &&
      !maintained.table().metadata().is_encrypted() && plan.branch == kMainBranch && !plan.avoids_partitions &&
      !Lower(order).starts_with("hilbert")) {
    const double share = std::min(static_cast<double>(property::kDeletedPercent.Get(policy)) / 100, 1.0);
    CompactOnSpark(maintained,
                   {maintained.name(),
                    order,
                    {{"partial-progress.enabled", "true"}, {"delete-ratio-threshold", Format("{}", share)}}});
    return;
  }
  std::optional<std::pair<std::optional<SnapshotId>, BusyPartitions>> busy;
  bool holds_lease = true;
  const auto should_skip = [&](const Table& latest, const FileGroup& group) {
    if (!busy || busy->first != latest.metadata().Head(plan.branch)) {
      busy.emplace(latest.metadata().Head(plan.branch),
                   BusyPartitions(latest, policy, maintained.NowMs(), plan.branch));
      holds_lease = maintained.TryLease();
    }
    return !holds_lease || std::ranges::any_of(group, [&](const ScanTask& task) { return busy->second.Holds(task); });
  };
  CompactGroups(maintained, {std::move(plan.groups), order,
                             property::kTargetFileBytes.Get(maintained.table().metadata().properties), kPartBytes,
                             should_skip, nullptr, plan.branch});
}

}  // namespace

bool RunMaintenance(MaintainedTable& maintained, MaintenancePlan plan) {
  if (plan.empty()) return true;
  if (!maintained.TryLease()) return false;
  const auto step = [&](bool wanted, const std::function<void()>& service) {
    try {
      if (wanted) service();
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::kCancelled) throw;
    }
  };
  const std::string main(kMainBranch);
  step(!plan.groups.empty(), [&] { Compact(maintained, plan); });
  step(plan.rewrites_deletes, [&] { RewriteDeletes(maintained, main); });
  step(plan.rewrites_manifests, [&] { RewriteManifests(maintained, main); });
  step(plan.statistics_bytes.has_value(), [&] { RefreshStatistics(maintained); });
  for (const std::string& format : PublishedFormats(maintained.table().metadata()))
    step(true, [&] { Publish(maintained, format); });
  step(plan.repeats_checkpoints, [&] { RepeatCheckpoints(maintained); });
  step(plan.expires, [&] { Expire(maintained, {.most = plan.most_expired}, /*dry_run=*/false); });
  step(plan.finds_orphans, [&] { ScheduleOrphanDeletion(maintained, std::nullopt, std::nullopt, /*dry_run=*/false); });
  step(plan.deletes_due_files || plan.expires || plan.finds_orphans,
       [&] { DeleteDueFiles(maintained, maintained.NowMs(), /*dry_run=*/false); });
  return true;
}

std::vector<ServiceRun> PreviewMaintenance(MaintainedTable& maintained, const MaintenancePlan& plan) {
  std::vector<ServiceRun> runs;
  const auto add = [&](Service service, int64_t files, int64_t bytes = 0) {
    runs.push_back({.service = service, .outcome = RunOutcome::kPlanned, .files = files, .bytes = bytes});
  };
  if (!plan.groups.empty())
    add(Service::kCompact, std::ranges::distance(plan.groups | std::views::join), BytesOf(plan.groups));
  if (plan.rewrites_deletes) add(Service::kRewriteDeletes, 0);
  if (plan.rewrites_manifests)
    add(Service::kRewriteManifests, std::ssize(*maintained.table().Manifests(maintained.table().metadata().Head())));
  if (plan.statistics_bytes) add(Service::kStatistics, 0, *plan.statistics_bytes);
  if (!plan.publishes.empty()) add(Service::kPublish, 0);
  if (plan.expires) {
    const ExpiryResult expired = Expire(maintained, {}, /*dry_run=*/true);
    add(Service::kExpire, std::ranges::fold_left(std::views::values(expired.files), int64_t{0}, std::plus()),
        expired.bytes);
  }
  if (plan.finds_orphans)
    add(Service::kClean, std::ssize(ScheduleOrphanDeletion(maintained, std::nullopt, std::nullopt, /*dry_run=*/true)));
  if (plan.deletes_due_files)
    add(Service::kDelete, std::ssize(DeleteDueFiles(maintained, maintained.NowMs(), /*dry_run=*/true)));
  return runs;
}

}  // namespace tarn
