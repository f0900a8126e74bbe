#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "tarn/format/properties.h"
#include "tarn/maintenance/maintained_table.h"
#include "tarn/maintenance/reachability.h"

namespace tarn {

// Files are deleted in two steps. A file is first scheduled for deletion in the maintenance log. Once it is due,
// DeleteDueFiles looks at the table again, and deletes the file if nothing needs it.

class DatabaseCatalog;

/// An unreferenced file younger than this may belong to a write in progress, so it is never treated as an orphan.
inline constexpr int64_t kLeastOrphanAgeMs = 24 * property::kHourMs;
inline constexpr int64_t kUsualOrphanAgeMs = 3 * kLeastOrphanAgeMs;

void ScheduleDeletion(MaintainedTable& maintained, std::vector<std::string> files, int64_t due_ms);

/// Deletes the scheduled files that are due by `now_ms` and still unneeded, and returns them.
std::vector<std::string> DeleteDueFiles(MaintainedTable& maintained, int64_t now_ms, bool dry_run,
                                        Depth depth = Depth::kRoots);

/// The files of any age in the table's own folders that it does not need. Files with hidden names are left out.
[[nodiscard]] std::vector<StoredObject> UnneededFiles(MaintainedTable& maintained);

/// Schedules the deletion of the orphan files modified before `older_than_ms`, and returns those newly scheduled.
std::vector<StoredObject> ScheduleOrphanDeletion(MaintainedTable& maintained, std::optional<int64_t> older_than_ms,
                                                 const std::optional<Location>& under, bool dry_run);

/// Deletes the folders of dropped tables and views that can no longer be undropped, and returns their names. With
/// `by_policy`, a table is purged only if its policy asks for that or an earlier purge was interrupted. Returns early
/// if `is_stopping` is true after a table.
std::vector<TableName> PurgeDroppedTables(DatabaseCatalog& catalog, bool by_policy, bool dry_run,
                                          const std::function<bool()>& is_stopping = nullptr);

}  // namespace tarn
