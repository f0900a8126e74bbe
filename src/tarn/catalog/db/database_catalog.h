#pragma once

#include <chrono>
#include <map>
#include <memory>
#include <mutex>
#include <optional>

#include "tarn/catalog/catalog.h"
#include "tarn/catalog/db/catalog_rows.h"
#include "tarn/catalog/db/file_ownership.h"
#include "tarn/catalog/db/group_commit.h"
#include "tarn/catalog/db/location_policy.h"
#include "tarn/catalog/metadata_files.h"
#include "tarn/catalog/mount/mounts.h"

namespace tarn {

inline constexpr std::chrono::days kDefaultUndropTime{7};

struct DatabaseCatalogOptions {
  Location warehouse;  ///< New tables go under it.
  std::chrono::milliseconds undrop_time = kDefaultUndropTime;
  /// Set only in a server. Commits then do not write version hints themselves; the server calls WriteHints().
  std::optional<LocationPolicy> location_policy;
};

/// A catalog in a SQL database, which any number of processes may share.
class DatabaseCatalog final : public Catalog {
 public:
  using Versions = std::vector<rows::Version>;

  DatabaseCatalog(std::unique_ptr<DatabasePool> database, DatabaseCatalogOptions options,
                  const Environment& environment)
      : pool_(std::move(database)),
        options_(std::move(options)),
        environment_(environment),
        files_(environment),
        ownership_(*pool_, environment.store, options_.warehouse),
        writes_(*pool_),
        mounts_(*pool_, environment, options_.location_policy.has_value()) {}

  std::unique_ptr<CatalogReader> Read() override;
  Location ChooseLocation(const TableName& table, std::span<const Location> reserved) override;
  MetadataPtr StageTable(const TableName& table, const TableMetadata& draft) override {
    return mounts_.StageTable(table, draft);
  }
  void Commit(std::span<const CatalogChange> changes) override {
    if (!mounts_.Commit(changes)) Apply(changes);
  }
  std::vector<std::string> MountNames() override;
  std::shared_ptr<MaintenanceLog> MaintenanceLogOf(const TableName& table, const std::string& uuid) override;
  /// Finds the log by the id of the table's row in the database, which works for a dropped table too.
  [[nodiscard]] std::shared_ptr<MaintenanceLog> MaintenanceLogOf(const std::string& id);

  /// Commits, and returns the new version of each table and view that was written or registered.
  /// `before` and `after` run in the same database transaction, and may throw to undo it.
  Versions Apply(std::span<const CatalogChange> changes, const std::function<void(Database&)>& before = nullptr,
                 const std::function<void(Database&, const Versions&)>& after = nullptr);

  /// Throws the errors that creating this table would throw about its name and paths. Touches no storage.
  void CheckNewTable(const TableName& name, const TableMetadata& table);

  /// Rewrites version-hint.text for the tables that have had commits since the last call.
  void WriteHints();

  /// Makes this the only catalog that may delete its tables' files (see FileOwnership). Returns the number of folders.
  size_t TakeOverFiles();

  struct Dropped {
    std::string id;
    TableName name;
    std::string metadata_file;
    bool is_half_purged = false;
    bool is_view = false;
  };

  /// Returns the dropped tables and views that own a folder and can no longer be undropped.
  [[nodiscard]] std::vector<Dropped> Purgeable();
  void PurgeDropped(const std::string& id);

  [[nodiscard]] const Location& warehouse() const { return options_.warehouse; }
  [[nodiscard]] const Environment& environment() const { return environment_; }
  [[nodiscard]] const FileOwnership& ownership() const { return ownership_; }
  [[nodiscard]] rows::CommitTime Now() const { return {environment_.clock.NowMs(), options_.undrop_time.count()}; }
  [[nodiscard]] DatabasePool& database() { return *pool_; }
  [[nodiscard]] GroupCommit& writes() { return writes_; }
  [[nodiscard]] Mounts& mounts() { return mounts_; }
  [[nodiscard]] MetadataFiles& files() { return files_; }

 private:
  [[nodiscard]] Versions WriteVersions(std::span<const CatalogChange> changes, PendingFiles& pending);
  [[nodiscard]] rows::Version Write(const ChangeTable& change, PendingFiles& pending);
  [[nodiscard]] rows::Version Write(const PutView& change, PendingFiles& pending);
  [[nodiscard]] rows::Version Adopt(const RegisterTable& change);
  std::vector<Location> Admit(rows::Version& version, const std::string& location, const std::string& old_location);
  [[nodiscard]] std::string DeleteRefusal(const std::string& id);
  void DeleteOldMetadata(const rows::Version& version);
  void WriteHint(const std::string& id, const std::string& location);
  void Purge(const std::string& id);

  std::unique_ptr<DatabasePool> pool_;
  DatabaseCatalogOptions options_;
  Environment environment_;
  MetadataFiles files_;
  FileOwnership ownership_;
  GroupCommit writes_;
  Mounts mounts_;
  std::mutex hints_mutex_;
  std::map<std::string, std::string> stale_hints_;  ///< The locations of tables with an outdated hint, by table id.
};

}  // namespace tarn
