#pragma once

#include <string>

#include "tarn/base/lru_cache.h"
#include "tarn/format/metadata/table_metadata.h"
#include "tarn/format/metadata/view_metadata.h"
#include "tarn/storage/environment.h"
#include "tarn/storage/pending_files.h"

namespace tarn {

/// Reads and writes the metadata files of tables. They never change, so recent ones are cached. Thread-safe.
class MetadataFiles {
 public:
  explicit MetadataFiles(const Environment& environment) : environment_(environment) {}

  [[nodiscard]] MetadataPtr Read(const std::string& file);

  /// Durably writes the version that follows `previous_file`, which is empty for a new table. Returns its path.
  [[nodiscard]] std::string Write(const MetadataPtr& table, const std::string& previous_file, PendingFiles& pending);

  /// Drops a version that has been superseded from the cache.
  void Forget(const std::string& file) { cache_.Erase(file); }

  [[nodiscard]] ViewPtr ReadView(const std::string& file);
  [[nodiscard]] std::string WriteView(const ViewMetadata& view, const std::string& previous_file,
                                      PendingFiles& pending);

  /// A view has no log of its metadata files, so its folder is listed, though only at each hundredth version. Returns
  /// the view's files that came more than a hundred versions before `file`.
  [[nodiscard]] std::vector<Location> OldViewFiles(const std::string& file);

  /// Names `file` in its table's version-hint.text, so that readers with no catalog find it.
  void WriteHint(const std::string& location, const std::string& file);

 private:
  static constexpr size_t kCacheBytes = 32 << 20;

  Environment environment_;
  LruCache<TableMetadata> cache_{kCacheBytes};
};

/// The metadata files that a commit from `base` to `next` drops from the log, if the table asks for those to be
/// deleted.
[[nodiscard]] std::vector<Location> MetadataFilesToDelete(const TableMetadata& base, const TableMetadata& next);

/// The number in `00012-uuid.metadata.json` or `v12.metadata.json`; -1 if there is none.
[[nodiscard]] int64_t MetadataVersion(std::string_view name);

/// Returns `path` if it is a metadata file, or else the current metadata file of the table in the folder `path`. The
/// current file is the one that version-hint.text names or, with no hint, the highest version. If `version` is given,
/// it is used in place of the hint.
[[nodiscard]] Location FindMetadataFile(ObjectStore& store, const Location& path, std::string version = "");

/// Turns `name` into a folder name that is safe in any path or URL.
[[nodiscard]] std::string FolderName(std::string name);

}  // namespace tarn
