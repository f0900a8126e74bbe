#include "tarn/backup/back_up.h"

#include <algorithm>
#include <atomic>
#include <filesystem>
#include <mutex>
#include <ranges>
#include <sstream>

#include "tarn/base/text.h"
#include "tarn/base/threads/parallel.h"
#include "tarn/catalog/db/backup.h"
#include "tarn/catalog/db/lease.h"
#include "tarn/maintenance/reachability.h"

namespace tarn {
namespace {

constexpr int kMostMoments = 20;

/// A table, view or dropped table, as the catalog had it at one moment.
struct LakeEntry {
  std::string id;
  TableName name;
  std::string metadata_file;
  bool is_view = false;
};

struct LakeMoment {
  std::string rows;  ///< A backup of the catalog.
  std::vector<LakeEntry> entries;
  bool has_principals = false;
};

LakeMoment TakeMoment(DatabaseCatalog& catalog) {
  const auto database = catalog.database().TakeForReading();
  database->BeginRead();
  std::ostringstream text;
  BackUpWithoutMaintenance(*database, text);
  LakeMoment moment{.rows = std::move(text).str(),
                    .has_principals = !database->Run("SELECT 1 FROM principals LIMIT 1").empty()};
  for (const Database::Row& row : database->Run(
           "SELECT id, namespace, name, metadata_file, is_view FROM tables UNION ALL SELECT id, namespace, name, "
           "metadata_file, is_view FROM dropped_tables WHERE purging = 0 AND dropped_at_ms > $1",
           catalog.Now().now_ms - catalog.Now().undrop_ms))
    moment.entries.push_back({row[0], {rows::FromKey(row[1]), row[2]}, row[3], row[4] == "1"});
  return moment;
}

class LakeBackup {
 public:
  LakeBackup(ClientContext& context, DatabaseCatalog& catalog, const BackupFolder& folder, BackupRecord previous,
             bool is_full)
      : context_(context),
        catalog_(catalog),
        folder_(folder),
        previous_(std::move(previous)),
        caches_{.environment = {.store = catalog.environment().store}},
        threads_(folder.root().is_local() && catalog.warehouse().is_local() ? 2 * catalog.environment().threads : 8) {
    record_.taken_ms = std::max(catalog.Now().now_ms, previous_.taken_ms + 1);
    record_.id = BackupFolder::IdAt(record_.taken_ms);
    record_.restore = Join(catalog.database().Take()->Column("SELECT id FROM restores"), "");
    if (!is_full && record_.restore == previous_.restore) record_.tables = previous_.tables;
  }

  /// Brings the record up to `moment`. Returns false if a file was missing, and a later moment may not need it.
  bool Reach(const LakeMoment& moment) {
    std::vector<std::pair<const LakeEntry*, BackedUpTable*>> changed;
    for (const LakeEntry& entry : moment.entries) {
      BackedUpTable& table = record_.tables[entry.id];
      const auto failure = failures_.find(entry.id);
      if (table.metadata_file == entry.metadata_file)
        table.fault.clear();
      else if (failure == failures_.end() ||
               (failure->second.metadata_file != entry.metadata_file && failure->second.times < 2))
        changed.emplace_back(&entry, &table);
    }
    if (!changed.empty() && !std::exchange(has_started_, true)) folder_.MarkStarted(record_.id);
    bool is_whole = true;
    ParallelFor(changed.size(), threads_, [&](size_t i) {
      const auto [entry, table] = changed[i];
      try {
        Update(*entry, moment.has_principals, *table);
      } catch (const Error& error) {
        if (error.kind() == ErrorKind::kIo || error.kind() == ErrorKind::kCancelled)
          throw Error(error.kind(), "table {}: {}", entry->name.ToString(), error.what());
        const std::scoped_lock lock(mutex_);
        Failure& failure = failures_[entry->id];
        failure = {entry->metadata_file, error.what(), failure.cause == error.what() ? failure.times + 1 : 1};
        is_whole = false;
      }
    });
    return is_whole;
  }

  BackupResult Finish(const LakeMoment& moment) && {
    BackupResult result{{record_.id, record_.taken_ms, {}, record_.restore}, copied_files_, copied_bytes_};
    for (const LakeEntry& entry : moment.entries) {
      BackedUpTable table = std::move(record_.tables.extract(entry.id).mapped());
      // The last good version of a damaged table must outlast the retention.
      if (table.metadata_file != entry.metadata_file) {
        folder_.Drop(table.list, "", record_.id);
        table = previous_.tables[entry.id];
        table.fault = failures_[entry.id].cause;
        result.faults.push_back(Format("{} cannot be read, so the backup has {} of it: {}", entry.name.ToString(),
                                       table.list.empty() ? "nothing" : "an earlier version", table.fault));
      }
      result.record.tables[entry.id] = std::move(table);
    }
    for (const BackedUpTable& gone : std::views::values(record_.tables)) folder_.Drop(gone.list, "", record_.id);
    return result;
  }

 private:
  struct Failure {
    std::string metadata_file;
    std::string cause;
    int times = 0;  ///< In a row, with the same cause.
  };

  /// The files of one version of a table.
  struct Needs {
    std::vector<Location> files;
    std::function<bool(const Location&)> is_history;  ///< Whether only snapshots in its history need a file.
  };

  Needs NeedsOf(const LakeEntry& entry, bool confines) {
    if (entry.is_view) return {{Location(entry.metadata_file)}, [](const Location&) { return false; }};
    // The catalog's cache would hide damage to the file.
    TableMetadata metadata = *MetadataFiles(catalog_.environment()).Read(entry.metadata_file);
    metadata.metadata_log.clear();
    Table table(caches_, entry.name.ToString(), std::make_shared<const TableMetadata>(std::move(metadata)));
    // Otherwise a writer could name another's file in a manifest, and have a restore hand it over.
    if (confines) table = table.ConfinedTo(rows::ReadableFolders(*catalog_.database().Take(), entry.id));
    WholeTable whole(table);
    Needs needs;
    for (const std::string& uri : std::views::keys(FindReachableFiles(whole, entry.metadata_file)))
      needs.files.push_back(table.Resolve(uri));
    whole.whole = table;
    needs.is_history = [whole, file = entry.metadata_file, listed = ReachableFiles()](const Location& missing) mutable {
      if (listed.empty()) listed = FindReachableFiles(whole, file);
      return !listed.contains(missing.uri());
    };
    return needs;
  }

  /// If it throws, `table` lists what has been copied so far, under no metadata file.
  void Update(const LakeEntry& entry, bool confines, BackedUpTable& table) {
    const Needs needs = NeedsOf(entry, confines);
    const FileList known = folder_.ReadList(table.list);
    FileList files;
    std::vector<const Location*> missing;
    for (const Location& file : needs.files) {
      if (const auto found = known.find(file.uri()); found != known.end())
        files.insert(*found);
      else
        missing.push_back(&file);
    }
    std::mutex mutex;
    std::optional<std::string> lost;
    constexpr size_t kFilesPerThread = 8;
    ParallelFor(missing.size(), std::min(threads_, missing.size() / kFilesPerThread), [&](size_t i) {
      CheckInterrupt(context_);
      std::optional<StoredFile> stored;
      try {
        stored = folder_.Store(NewName(missing[i]->name()), *catalog_.environment().store.Open(*missing[i]));
        ++copied_files_;
        copied_bytes_ += static_cast<int64_t>(stored->bytes);
      } catch (const Error& error) {
        if (error.kind() != ErrorKind::kNotFound) throw;
      }
      const std::scoped_lock lock(mutex);
      // Another engine's clean-up cannot see the history, and may have deleted its files.
      if (stored || needs.is_history(*missing[i]))
        files[missing[i]->uri()] = stored.value_or(StoredFile());
      else
        lost = std::min(lost.value_or(missing[i]->uri()), missing[i]->uri());
    });
    BackedUpTable next{lost ? "" : entry.metadata_file, NewName("list.gz"), std::ssize(files)};
    for (const StoredFile& file : std::views::values(files)) next.bytes += static_cast<int64_t>(file.bytes);
    folder_.WriteList(next.list, files);
    folder_.Drop(std::exchange(table, next).list, next.list, record_.id);
    if (lost) throw Error(ErrorKind::kNotFound, "{} is missing; see tarn check", *lost);
  }

  std::string NewName(std::string_view original) {
    constexpr size_t kMostNameBytes = 24;
    return Format(
        "{}/{}-{}", record_.id, next_number_++,
        FolderName(std::string(original.substr(original.size() - std::min(original.size(), kMostNameBytes)))));
  }

  ClientContext& context_;
  DatabaseCatalog& catalog_;
  const BackupFolder& folder_;
  BackupRecord previous_;
  BackupRecord record_;
  TableCaches caches_;
  size_t threads_;
  bool has_started_ = false;
  std::atomic<int64_t> next_number_ = 0;
  std::atomic<int64_t> copied_files_ = 0;
  std::atomic<int64_t> copied_bytes_ = 0;
  std::mutex mutex_;
  std::map<std::string, Failure> failures_;  ///< By table id.
};

/// Finishes what a killed run left undone.
void Tidy(const BackupFolder& folder, const BackupFolder::Ids& ids) {
  for (const std::string& id : ids.incomplete) {
    if (ids.complete.empty() || id > ids.complete.back())
      folder.Abandon(id);
    else if (id < ids.complete.front())
      folder.Prune(id, folder.ReadRecord(ids.complete.front()));
  }
}

}  // namespace

void RequireApart(const BackupFolder& folder, const Location& warehouse) {
  const auto real = [](const Location& it) {
    return it.is_local() ? Location(std::filesystem::weakly_canonical(it.path()).native()) : it;
  };
  if (real(folder.root()).Contains(real(warehouse)) || real(warehouse).Contains(real(folder.root())))
    throw Error(ErrorKind::kInvalidInput, "{} and the warehouse {} overlap; keep backups elsewhere",
                folder.root().uri(), warehouse.uri());
}

BackupResult BackUpLake(ClientContext& context, DatabaseCatalog& catalog, const BackupFolder& folder,
                        const BackupOptions& options) {
  RequireApart(folder, catalog.warehouse());
  // After a disaster, a scheduled backup of nothing would in time prune all the good ones.
  if (catalog.database().TakeForReading()->Run("SELECT 1 FROM tables LIMIT 1").empty())
    throw Error(ErrorKind::kInvalidInput, "the catalog has no tables; check --warehouse and --catalog");
  const auto lease = Lease::TryTake(catalog, "backup " + folder.root().uri());
  if (!lease) throw Error(ErrorKind::kConflict, "another backup to it is running; wait for that to end");
  folder.Claim(catalog.database().Identity());
  BackupFolder::Ids ids = folder.List();
  Tidy(folder, ids);

  LakeBackup backup(context, catalog, folder,
                    ids.complete.empty() ? BackupRecord() : folder.ReadRecord(ids.complete.back()), options.is_full);
  LakeMoment moment;
  for (int attempt = 0; attempt < kMostMoments; ++attempt) {
    moment = TakeMoment(catalog);
    if (backup.Reach(moment)) break;
  }
  BackupResult result = std::move(backup).Finish(moment);
  if (!lease->is_held())
    throw Error(ErrorKind::kConflict, "it stalled, and another backup may have taken over; run it again");
  folder.Complete(result.record, moment.rows);

  ids.complete.push_back(result.record.id);
  const std::string oldest_kept =
      BackupFolder::IdAt(std::max<int64_t>(result.record.taken_ms - options.keep.count(), 0));
  for (size_t i = 0; ids.complete[i] < oldest_kept && lease->is_held(); ++i, ++result.pruned)
    folder.Prune(ids.complete[i], folder.ReadRecord(ids.complete[i + 1]));
  return result;
}

}  // namespace tarn
