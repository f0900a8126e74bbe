#pragma once

#include <optional>
#include <string>

#include "tarn/engine/duckdb/context.h"
#include "tarn/table/table.h"

namespace tarn {

/// The destination of a table's files when the table is copied or relocated. Thread-safe.
class RewriteTarget {
 public:
  virtual ~RewriteTarget() = default;

  /// The new path of the table's file at `path`.
  [[nodiscard]] virtual std::string PathFor(const std::string& path) const = 0;
  /// The new path of a file that contains paths, such as a manifest, and must therefore be rewritten.
  [[nodiscard]] virtual std::string RewrittenPathFor(const std::string& path) const { return PathFor(path); }
  /// Empty if the file is not there.
  [[nodiscard]] virtual std::optional<int64_t> SizeOf(const std::string& new_path) const = 0;

  /// Ensures that the destination has an exact copy of a file. `size` is from the table's metadata, or else negative.
  virtual void Copy(const std::string& path, int64_t size) = 0;
  /// Writes a file atomically, unless it already exists.
  virtual void Put(const std::string& new_path, std::string_view bytes) = 0;
};

/// Copies the files of `snapshots` to `target`, rewriting the paths inside them.
///
/// A manifest is written after its files, and a manifest list after its manifests. So any that exists at the
/// destination is complete, and a later call can skip it. An encrypted file is rewritten under the key that it had.
void RewriteSnapshots(ClientContext& context, const Table& table, std::vector<const Snapshot*> snapshots,
                      RewriteTarget& target);

/// Returns `source`, which must list its whole history, at `location`, with the paths of `target` and no metadata log.
[[nodiscard]] TableMetadata RewriteMetadata(const Table& source, const Location& location, RewriteTarget& target);

}  // namespace tarn
