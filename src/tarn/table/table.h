#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "tarn/base/lru_cache.h"
#include "tarn/catalog/encryption/table_keys.h"
#include "tarn/format/manifest/manifest.h"
#include "tarn/format/manifest/manifest_reader.h"
#include "tarn/format/manifest/puffin.h"
#include "tarn/format/metadata/table_metadata.h"
#include "tarn/storage/environment.h"

namespace tarn {

using ManifestList = std::shared_ptr<const std::vector<ManifestFile>>;
using ManifestEntries = std::shared_ptr<const std::vector<ManifestEntry>>;

class DiskCache;
struct CachedTable;

/// A table's few most recently read manifest lists, with their paths. Older lists are seldom read after a commit.
using RecentLists = std::vector<std::pair<std::string, ManifestList>>;

/// What all the tables of a process share: the Environment, and caches of their immutable files.
struct TableCaches {
  Environment environment;
  LruCache<RecentLists> manifest_lists{size_t{8} << 20};  ///< By the table's location.
  LruCache<std::vector<ManifestEntry>> manifests{size_t{48} << 20};
  LruCache<Positions> deleted_rows{size_t{16} << 20};
  bool keeps_large_plans = false;   ///< Caches even the manifests of large scans. A server plans those repeatedly.
  std::shared_ptr<DiskCache> disk;  ///< May be null.
};

/// A live file, with the manifest in which it was found.
struct ListedFile {
  EntryPtr entry;
  std::shared_ptr<const ManifestFile> manifest;

  [[nodiscard]] const ContentFile& file() const { return entry->file; }
};

/// One version of a table, with access to its files. Immutable, and cheap to copy.
class Table {
 public:
  /// `name` is for messages.
  Table(TableCaches& caches, std::string name, MetadataPtr metadata)
      : caches_(&caches), name_(std::move(name)), metadata_(std::move(metadata)) {}

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] const TableMetadata& metadata() const { return *metadata_; }
  [[nodiscard]] const Environment& environment() const { return caches_->environment; }

  [[nodiscard]] bool keeps_large_plans() const { return caches_->keeps_large_plans; }

  /// Another version of the same table.
  [[nodiscard]] Table With(MetadataPtr metadata) const;

  /// The same table, with its recorded paths resolved under `folder` instead of its recorded location.
  [[nodiscard]] Table MovedTo(const Location& folder) const;

  /// The same table, with every path outside `folders` refused as Error (kForbidden).
  [[nodiscard]] Table ConfinedTo(std::vector<Location> folders) const;

  /// The same table, for one whose files may be written over, as Hive's are. The store is asked for each afresh.
  [[nodiscard]] Table WithMutableFiles() const;

  /// The same table, with remote files read through the disk cache. That is for queries: a check, a copy or a
  /// compaction must see what the store really has.
  [[nodiscard]] Table WithDiskCache() const;
  [[nodiscard]] CachedTable name_in_disk_cache() const;
  /// For a reader that has found one of the table's files damaged. See DiskCache::Drop.
  void DropCachedFiles() const;

  /// Where to find a file whose path the table records.
  [[nodiscard]] Location Resolve(const std::string& path) const;

  /// Opens a file whose path the table records.
  [[nodiscard]] std::unique_ptr<InputFile> Open(const std::string& path) const;

  /// Opens a file that is encrypted as a whole if it has a key, as all but Parquet files are.
  [[nodiscard]] std::unique_ptr<InputFile> OpenStream(const std::string& path, FileKey key) const;
  [[nodiscard]] std::unique_ptr<InputFile> OpenStream(const ContentFile& file) const;

  /// The result must not outlive this object.
  [[nodiscard]] TableKeys keys() const { return {*metadata_, environment()}; }
  /// The key of one of the table's files that no manifest lists. It is empty if the table is not encrypted.
  [[nodiscard]] FileKey KeyOfOwnFile(const std::string& path) const;

  [[nodiscard]] bool is_remote() const { return !Resolve(metadata_->location).is_local(); }
  /// How many of its metadata files to read at once.
  [[nodiscard]] size_t readers() const { return std::max(environment().threads, is_remote() ? kRemoteCalls / 2 : 1); }

  /// A fresh name in the table's `data` or `metadata` folder.
  [[nodiscard]] Location NewFile(std::string_view folder, std::string_view suffix) const;

  /// The manifest list of `snapshot`; an empty list if there is no snapshot.
  [[nodiscard]] ManifestList Manifests(std::optional<SnapshotId> snapshot) const;

  /// All the entries of `manifest`, including deleted ones. The result is cached.
  [[nodiscard]] ManifestEntries Entries(const ManifestFile& manifest,
                                        const MetricsSelection& selection = std::nullopt) const;

  /// Visits the same entries one by one, without caching or holding them. See DecodeManifest.
  void StreamEntries(const ManifestFile& manifest, const MetricsSelection& selection,
                     const std::function<void(ManifestEntry&)>& visit) const;

  /// The cached positions of a delete file that targets one data file; null unless it was recently read or written.
  [[nodiscard]] std::shared_ptr<const Positions> KnownDeletes(const ContentFile& deletes) const;
  void RememberDeletes(const ContentFile& deletes, Positions positions) const;

 private:
  void ReadFile(const std::string& path, const FileKey& key, const std::function<void(std::string_view)>& decode) const;

  TableCaches* caches_;
  std::string name_;
  MetadataPtr metadata_;
  std::optional<Location> moved_to_;
  std::optional<std::vector<Location>> confined_to_;
  bool has_mutable_files_ = false;
  bool uses_disk_cache_ = false;
};

}  // namespace tarn
