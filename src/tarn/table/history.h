#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tarn/table/table.h"

namespace tarn {

// A table's metadata lists only its newer snapshots. These functions give the same version of the table, listing more
// of them, from its history. They read nothing if it has none.

struct HistoryScope {
  int64_t moved_since_ms = 0;  ///< Leaves out what had left the metadata file before this.
  bool has_counts = true;      ///< Without their counts of files and rows, summaries take far less memory.
};

[[nodiscard]] Table WithHistory(const Table& table, const HistoryScope& scope = {});

/// It lists `snapshot`, unless that has expired or never was.
[[nodiscard]] Table WithSnapshot(const Table& table, std::optional<SnapshotId> snapshot);

/// SnapshotAsOf() finds in it what it would find in the whole history.
[[nodiscard]] Table WithMoment(const Table& table, int64_t timestamp_ms);

/// It lists `ancestor` and every snapshot after it, unless that has expired.
[[nodiscard]] Table WithSnapshotsSince(const Table& table, std::optional<SnapshotId> ancestor);

[[nodiscard]] bool Lists(const TableMetadata& table, SnapshotId snapshot);

/// The paths of the history's index and parts.
[[nodiscard]] std::vector<std::string> HistoryFiles(const Table& table);

}  // namespace tarn
