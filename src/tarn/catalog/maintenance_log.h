#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tarn/base/clock.h"
#include "tarn/base/enum_names.h"
#include "tarn/base/json.h"
#include "tarn/storage/object_store.h"

namespace tarn {

/// A file that is scheduled for deletion at `due_ms`. It is kept if its table needs it again by then.
struct Deletion {
  std::string file;
  int64_t due_ms = 0;
};

/// The kinds of maintenance work.
enum class Service : uint8_t {
  kPlan,  ///< Deciding what to do. Only a failure of this is recorded.
  kCompact,
  kRewriteDeletes,
  kRewriteManifests,
  kExpire,
  kClean,   ///< Looking for orphan files.
  kDelete,  ///< Deleting the files that are due.
  kForget,
  kRepair,
  kPublish,
  kPurge,  ///< Deleting a dropped table's folder.
  kStatistics,
  kRefresh,  ///< Of a materialized view. Only a failure is recorded, and the first success after one.
};

constexpr auto NamesOf(Service /*value*/) {
  return std::to_array<std::string_view>({"plan", "compact", "rewrite-deletes", "rewrite-manifests", "expire", "clean",
                                          "delete", "forget", "repair", "publish", "purge", "statistics", "refresh"});
}

/// How a run of a service ended.
enum class RunOutcome : uint8_t {
  kNone,  ///< It found nothing to do, and is not recorded.
  kDone,
  kFailed,
  kYielded,    ///< It gave way to another commit.
  kHandedOff,  ///< Spark is doing the work.
  kPlanned,    ///< A dry run would do it.
};

constexpr auto NamesOf(RunOutcome /*value*/) {
  return std::to_array<std::string_view>({"", "done", "failed", "yielded", "handed-off", "planned"});
}

/// One run of a service on one table.
struct ServiceRun {
  Service service = Service::kPlan;
  int64_t started_ms = 0;
  int64_t ended_ms = 0;
  RunOutcome outcome = RunOutcome::kNone;
  int64_t files = 0;
  int64_t bytes = 0;
  std::string detail;
};

/// Asks for a table's lease, which keeps other processes' automatic maintenance away from the table. The lease only
/// avoids duplicate work: commits are safe without it.
struct LeaseRequest {
  std::string holder;
  int64_t ms = 0;       ///< How long to hold the lease; 0 releases it.
  bool forces = false;  ///< Takes the lease even if someone else holds it.
};

/// A change to a table's maintenance log.
struct MaintenanceUpdate {
  std::vector<Deletion> scheduled;  ///< A file that is already scheduled keeps the later of the two times.
  /// Files to take off the deletion schedule.
  std::vector<std::string> unscheduled;
  std::optional<ServiceRun> run;  ///< Replaces any recorded run with the same service and start time.
  std::optional<LeaseRequest> lease;
};

/// The contents of a table's maintenance log.
struct MaintenanceState {
  std::vector<std::string> own_folders;
  std::vector<std::string> adopted_folders;
  std::vector<Deletion> deletions;  ///< Soonest first.
  std::vector<ServiceRun> runs;     ///< Oldest first.

  std::string
      delete_refusal;  ///< If another catalog owns the files, a message that says so. `own_folders` is then empty.

  /// Whether maintenance is ever allowed to delete `file`.
  [[nodiscard]] bool Owns(const Location& file) const;
};

/// A catalog's record of one table's maintenance: its scheduled deletions, recent runs and lease.
class MaintenanceLog {
 public:
  static constexpr int kRunsPerService = 50;

  virtual ~MaintenanceLog() = default;

  enum class Extent : uint8_t {
    kSummary,  ///< The state may have only the soonest deletion and each service's last run.
    kWhole
  };

  [[nodiscard]] virtual MaintenanceState Read(Extent extent) = 0;

  /// Returns false, having changed nothing, if `change` asks for a lease that someone else holds.
  virtual bool Apply(const MaintenanceUpdate& change) = 0;
};

class DatabasePool;
class GroupCommit;

/// Opens a log in the catalog's database. `objection` returns the reason why this catalog may not delete the table's
/// files, or an empty string if it may.
[[nodiscard]] std::shared_ptr<MaintenanceLog> OpenDatabaseMaintenanceLog(DatabasePool& pool, GroupCommit& writes,
                                                                         Clock& clock, std::string table_id,
                                                                         std::function<std::string()> delete_refusal);

/// Opens a log that is a file in the table's folder, for catalogs that keep none. It grants every lease, and concurrent
/// changes may be lost, which at worst leaves orphan files.
[[nodiscard]] std::shared_ptr<MaintenanceLog> OpenFileMaintenanceLog(ObjectStore& store, const Location& folder,
                                                                     std::vector<std::string> adopted_folders);

[[nodiscard]] std::string ToJsonText(const MaintenanceState& state);
[[nodiscard]] MaintenanceState ParseMaintenanceState(std::string_view text);
[[nodiscard]] Json ToJson(const MaintenanceUpdate& change);
[[nodiscard]] MaintenanceUpdate ParseMaintenanceUpdate(std::string_view json);

}  // namespace tarn
