#pragma once

#include <optional>
#include <vector>

#include "tarn/table/scan_task.h"

namespace tarn {

/// The files that are live in one snapshot and not in another.
struct FileDifference {
  std::vector<ListedFile> added;
  std::vector<ListedFile> removed;
};

/// Reads only the manifests that the two do not share. It does not rest on entries' status, which writers record
/// differently.
[[nodiscard]] FileDifference CompareSnapshots(const Table& table, std::optional<SnapshotId> before,
                                              std::optional<SnapshotId> after);

/// A data file whose live rows may differ across a snapshot. It lacks a side on which it is not in the table.
struct ChangedFile {
  std::optional<ScanTask> before;
  std::optional<ScanTask> after;
};

struct ChangedSnapshot {
  SnapshotId id{};
  std::vector<ChangedFile> files;
};

/// What each snapshot after `from`, up to `to`, did to the rows, oldest first. Compactions are left out. With no
/// `from`, the oldest ancestor that remains counts as adding all its rows. Throws Error (kInvalidInput) unless `from`
/// leads to `to`.
[[nodiscard]] std::vector<ChangedSnapshot> PlanChangelog(const Table& table, std::optional<SnapshotId> from,
                                                         std::optional<SnapshotId> to);

/// How the rows of `to` differ from those of `from`, which need not lead to it, as if one snapshot had done it all.
[[nodiscard]] std::vector<ChangedSnapshot> PlanNetChanges(const Table& table, std::optional<SnapshotId> from,
                                                          std::optional<SnapshotId> to);

}  // namespace tarn
