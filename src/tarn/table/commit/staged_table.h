#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "tarn/catalog/catalog.h"
#include "tarn/table/commit/operation.h"

namespace tarn {

/// A table inside a transaction: its committed version, and the operations not yet committed on top.
class StagedTable {
 public:
  StagedTable(TableCaches& caches, const LoadedTable& loaded);

  /// A table that `creation` builds from nothing.
  StagedTable(TableCaches& caches, const TableName& name, TableUpdates creation);

  /// The table as the transaction sees it.
  [[nodiscard]] const Table& table() const { return current_; }

  /// The table's name before any rename in the transaction.
  [[nodiscard]] const TableName& first_name() const { return first_name_; }
  /// The metadata file that the table was loaded from; empty for a new table.
  [[nodiscard]] const std::string& metadata_file() const { return metadata_file_; }

  [[nodiscard]] const std::vector<RowRule>& rules() const { return rules_; }

  [[nodiscard]] const RowRefusals& row_refusals() const { return row_refusals_; }

  /// The version that the transaction first read; null for a new table.
  [[nodiscard]] const MetadataPtr& start() const { return start_; }
  /// The committed version that the operations now apply to.
  [[nodiscard]] const MetadataPtr& base() const { return base_; }
  [[nodiscard]] bool is_new() const { return !start_; }
  [[nodiscard]] bool is_changed() const { return !updates_.empty(); }

  /// Applies `operation` to table(). If it throws, nothing has changed.
  void Stage(std::unique_ptr<Operation> operation);

  /// See ChangeTable::adopted_folders.
  void Adopt(const Location& folder) { adopted_folders_.push_back(folder.uri()); }

  /// Validates the operations against what was committed since start(), and prepares them again on top of `latest`.
  void Rebase(const MetadataPtr& latest);

  /// The earliest timestamp that the commit may have, which is just after the last update of base().
  [[nodiscard]] int64_t earliest_commit_ms() const;

  /// The change to submit to the catalog. New snapshots get the timestamp `commit_ms`, since nobody sees them sooner.
  [[nodiscard]] ChangeTable Change(int64_t commit_ms) const;

  /// The first snapshot that the commit adds, if any. Finding it in the table proves that the commit succeeded.
  [[nodiscard]] std::optional<SnapshotId> first_snapshot_id() const;

  /// Keeps the operations' files from being deleted, once the commit has or may have succeeded.
  void KeepFiles();

  /// Throws Error (kForbidden) if a row filter or mask applies to the caller, who may then only query the rows.
  void RequireNoRules() const;

 private:
  void Apply(Operation& operation);
  void Take(const TableUpdates& updates);
  void ForEachFiles(void (PendingFiles::*action)()) const;

  TableName first_name_;
  std::string metadata_file_;
  std::vector<RowRule> rules_;
  RowRefusals row_refusals_;
  MetadataPtr start_;  ///< What the transaction first read.
  MetadataPtr base_;   ///< What `updates_` apply to.
  Table current_;
  std::vector<std::unique_ptr<Operation>> operations_;
  TableUpdates updates_;
  std::vector<std::string> adopted_folders_;
};

}  // namespace tarn
