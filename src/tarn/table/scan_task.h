#pragma once

#include <algorithm>
#include <memory>
#include <string>
#include <vector>

#include "tarn/table/table.h"

namespace tarn {

/// The equality delete files that have the same key columns and reach the same data files: those of one partition,
/// or all. A row is deleted if its key is in one that is newer than the row.
struct EqualityDeletes {
  std::string scope;  ///< Tells it from the other sets of its snapshot.
  std::vector<FieldId> columns;
  std::vector<ListedFile> files;
  int64_t newest_sequence_number = 0;
};

/// A data file to read, and the deletes to apply to it.
struct ScanTask {
  ListedFile data;
  std::vector<ListedFile> deletes;  ///< Position delete files, or one deletion vector.
  std::vector<std::shared_ptr<const EqualityDeletes>> equality_deletes;

  [[nodiscard]] bool HasSamePositionDeletes(const ScanTask& other) const {
    const auto key = [](const ListedFile& listed) { return listed.file().Key(); };
    return std::ranges::is_permutation(deletes, other.deletes, {}, key, key);
  }

  /// Those that the manifests show, from delete files that reach this data file alone.
  [[nodiscard]] int64_t KnownDeletedRows() const {
    int64_t rows = 0;
    for (const ListedFile& listed : deletes)
      rows += listed.file().SingleTarget() != nullptr ? listed.file().record_count : 0;
    return rows;
  }

  /// The delete files that reach this data file alone, and so are moot without it.
  void CollectOwnDeletes(std::vector<ListedFile>& files) const {
    for (const ListedFile& listed : deletes) {
      if (listed.file().SingleTarget() != nullptr) files.push_back(listed);
    }
  }
};

}  // namespace tarn
