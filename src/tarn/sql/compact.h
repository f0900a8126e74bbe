#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "tarn/format/properties.h"
#include "tarn/sql/session.h"

namespace tarn {

/// The arguments of Iceberg's `rewrite_data_files`.
struct CompactRequest {
  std::string table;
  std::string strategy;    ///< `binpack` or `sort`. If empty, it follows from `sort_order`.
  std::string sort_order;  ///< Sort fields, or `zorder(…)` or `hilbert(…)` of columns.
  Properties options;
  std::string where;
};

struct CompactResult {
  int64_t rewritten_files = 0;
  int64_t added_files = 0;
  int64_t rewritten_bytes = 0;
  int64_t abandoned_files = 0;
  int64_t removed_delete_files = 0;
};

/// Stages the whole compaction in the open transaction.
CompactResult StageCompact(duckdb::ClientContext& context, const CompactRequest& request);

/// The files and bytes that Compact would rewrite.
[[nodiscard]] CompactResult PreviewCompact(Session& session, const CompactRequest& request);

/// Commits after each `part_bytes` or so of input, and then calls `on_commit` with the totals. A part whose files
/// another commit has replaced is abandoned, and the rest go on.
CompactResult Compact(Session& session, const CompactRequest& request, int64_t part_bytes,
                      const std::function<void(const CompactResult&)>& on_commit);

}  // namespace tarn
