#include <algorithm>
#include <filesystem>
#include <ranges>

#include "tarn/catalog/materialized_views.h"
#include "tarn/index/table_state.h"
#include "tarn/maintenance/check/check.h"
#include "tarn/maintenance/expiry.h"
#include "tarn/table/commit/write_snapshot.h"
#include "tarn/table/operations/edit_metadata.h"
#include "tarn/table/scan_planner.h"

namespace tarn {
namespace {

using Fix = Fault::Fix;

FileChanges Corrections(const Table& table, std::span<const Fault> faults) {
  std::map<std::string, ContentFile> corrected;
  for (const Fault& fault : faults) {
    if (fault.corrected) corrected[fault.corrected->Key()] = *fault.corrected;
  }
  int64_t rows = 0;
  for (const ScanTask& task : PlanScan(table, table.metadata().Head(), {}).tasks) {
    const auto found = corrected.find(task.data.file().path);
    rows += (found == corrected.end() ? task.data.file() : found->second).record_count;
  }
  // The total holds only if nothing is added meanwhile.
  return {.summary = {{"operation", "replace"}, {"total-records", std::to_string(rows)}},
          .reads = {.no_new_rows = Predicate()},
          .relist = [corrected = std::move(corrected)](ContentFile& file) {
            if (const auto found = corrected.find(file.Key()); found != corrected.end()) file = found->second;
          }};
}

void DropStateFiles(StagedTable& staged, std::span<const Fault> faults) {
  TableState state = TableState::Of(staged.table().metadata(), kMainBranch);
  std::erase_if(state.files,
                [&](const StateFile& file) { return std::ranges::contains(faults, file.path, &Fault::file); });
  const Properties entry = {{std::string(TableState::kKey), state.ToJson()}};
  staged.Stage(EditMetadata([entry](const TableMetadata&) { return TableUpdates{SetProperties{entry}}; }));
  // A concurrent write would have advanced the offsets in the state, so it must conflict.
  FileChanges changes{.summary = entry, .reads = {.no_new_rows = Predicate()}};
  changes.summary["operation"] = "append";
  staged.Stage(std::make_unique<WriteSnapshot>(staged.table().environment(), std::move(changes)));
}

/// `faults` all have the same fix.
void Apply(StagedTable& staged, std::span<const Fault> faults) {
  const Table table = staged.table();
  FileChanges changes;
  ExpiryPlan expiry;
  for (const Fault& fault : faults) {
    changes.removed.append_range(fault.removed);
    expiry.snapshots.insert_range(fault.snapshots);
  }
  switch (faults[0].fix) {
    case Fix::kNone: return;
    case Fix::kDropIndexFile:
      for (const Fault& fault : faults) std::filesystem::remove(fault.file);
      return;
    case Fix::kExpire:
      return staged.Stage(
          EditMetadata([expiry](const TableMetadata& latest) { return ExpiryUpdates(latest, expiry); }));
    case Fix::kRollBack:
      return staged.Stage(EditWithHistory([id = faults[0].snapshots[0]](const TableMetadata& latest) {
        return TableUpdates{MoveBranch(latest, kMainBranch, id)};
      }));
    case Fix::kRelist: changes = Corrections(table, faults); break;
    case Fix::kDropDeletes: changes.summary["operation"] = "replace"; break;
    case Fix::kDropState: return DropStateFiles(staged, faults);
    case Fix::kDropData: changes.summary[kCauseKey] = "repair"; break;
  }
  staged.Stage(std::make_unique<WriteSnapshot>(table.environment(), std::move(changes)));
}

}  // namespace

// One kind of fix at a time, since each changes what the next check finds.
std::vector<Fault> RepairTable(MaintainedTable& maintained, bool accepts_loss) {
  constexpr int kMaxRounds = 10;
  std::vector<Fault> seen;
  maintained.Run(Service::kRepair, [&](ServiceRun& run) {
    for (int round = 0;; ++round) {
      std::vector<Fault> faults = CheckTable(maintained);
      // A rollback goes first, as it makes other fixes needless. Expiry goes last, as a rollback needs snapshots.
      const auto rank = [&](const Fault& fault) {
        if (fault.fix == Fix::kNone || (fault.loses_something() && !accepts_loss)) return 0;
        return fault.fix == Fix::kRollBack ? 3 : fault.fix == Fix::kExpire ? 1 : 2;
      };
      const auto first = std::ranges::max_element(faults, {}, rank);
      if (first == faults.end() || rank(*first) == 0 || round == kMaxRounds) return seen.append_range(faults);
      std::erase_if(faults, [fix = first->fix](const Fault& fault) { return fault.fix != fix; });
      maintained.Change([&](StagedTable& staged) { Apply(staged, faults); });
      for (Fault& fault : faults) seen.emplace_back(std::move(fault)).is_repaired = true;
      run.files = std::ssize(seen);
    }
  });
  return seen;
}

}  // namespace tarn
