#pragma once

#include <map>
#include <string>
#include <unordered_set>
#include <vector>

#include "tarn/engine/context.h"
#include "tarn/format/puffin.h"
#include "tarn/table/scan_task.h"
#include "tarn/table/write_snapshot.h"

namespace tarn {

/// Makes a write again on a table in which a compaction has moved the rows that it deletes.
///
/// It knows a row by all its values, and its id if it has one. Rows that agree in all of those can stand for each
/// other, so it needs nothing from whichever engine compacted them.
class RowFollower {
 public:
  /// `changes` were made to `base`. Their files must outlive it.
  RowFollower(ClientContext& context, Table base, const FileChanges& changes);

  /// Whether `latest` has been compacted, so that the changes no longer fit it as they are.
  [[nodiscard]] bool HasLostTrack(const Table& latest) const;

  /// The same new data files, and new deletes. Throws Error (kConflict) if one of the rows is gone.
  [[nodiscard]] FileChanges Follow(const Table& latest) const;

 private:
  [[nodiscard]] FileChanges Relocate(ClientContext& context, const Table& latest) const;
  [[nodiscard]] std::map<std::string, Positions> DeletedPositions() const;

  ClientContext& context_;
  Table base_;
  Destination destination_;
  Properties summary_;
  std::vector<ContentFile> added_;
  std::vector<ScanTask> changed_;
  std::unordered_set<std::string> removed_;
  std::unordered_set<std::string> known_;  ///< Every data file of `base_`.
};

}  // namespace tarn
