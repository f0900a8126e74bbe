#include "tarn/catalog/db/database_catalog.h"

#include <algorithm>
#include <set>

#include "tarn/base/format.h"
#include "tarn/base/overloaded.h"
#include "tarn/base/text.h"
#include "tarn/base/threads/parallel.h"
#include "tarn/catalog/db/database_reader.h"
#include "tarn/catalog/db/rule_rows.h"
#include "tarn/catalog/db/table_policy.h"
#include "tarn/catalog/definer_views.h"
#include "tarn/catalog/encryption/table_keys.h"
#include "tarn/catalog/history_writer.h"
#include "tarn/catalog/maintenance_log.h"
#include "tarn/catalog/materialized_views.h"
#include "tarn/catalog/unused_schemas.h"
#include "tarn/format/metadata/metadata_json.h"
#include "tarn/format/metadata/retention.h"
#include "tarn/format/properties.h"

namespace tarn {
namespace {

using rows::Version;

/// Runs `work` and ignores its errors. It is for work after a commit, which has succeeded whatever happens here.
void IfPossible(const std::function<void()>& work) noexcept {
  try {
    work();
  } catch (const std::exception&) {
    return;
  }
}

/// Rejects metadata that Tarn could not parse again, and so could not repair. Routine commits skip this costly check.
void CheckReadsBack(const TableMetadata& table, const TableUpdates& updates) {
  const auto is_routine = [](const TableUpdate& update) {
    return std::holds_alternative<AddSnapshot>(update) || std::holds_alternative<SetRef>(update) ||
           std::holds_alternative<SetProperties>(update);
  };
  if (std::ranges::all_of(updates, is_routine)) return;
  try {
    std::ignore = ParseTableMetadata(SerializeTableMetadata(table));
  } catch (const Error& error) {
    throw Error(ErrorKind::kInvalidInput, "the commit would leave it unreadable: {}", error.what());
  }
}

/// Other engines set an encrypted table's property and nothing else, so the catalog sees to its keys.
TableUpdates KeyUpdates(const TableMetadata* base, const TableUpdates& updates, const Environment& environment) {
  static const TableMetadata kNone;
  const TableKeys keys(base != nullptr ? *base : kNone, environment);
  const auto is_key = [](const TableUpdate& update) { return std::holds_alternative<AddEncryptionKey>(update); };
  TableUpdates following = keys.Follow(updates);
  return following.empty() && std::ranges::none_of(updates, is_key) ? keys.Renew() : following;
}

}  // namespace

std::unique_ptr<CatalogReader> DatabaseCatalog::Read() {
  auto database = pool_->TakeForReading();
  const std::vector<Mount> mounts = ReadMounts(*database);
  return mounts_.Read(mounts, ReadDatabase(std::move(database), files_, options_.location_policy.has_value()));
}

std::vector<std::string> DatabaseCatalog::MountNames() {
  return pool_->TakeForReading()->Column("SELECT name FROM mounts ORDER BY name");
}

std::shared_ptr<MaintenanceLog> DatabaseCatalog::MaintenanceLogOf(const TableName& table, const std::string& uuid) {
  if (IsMounted(*pool_->TakeForReading(), table.space)) return nullptr;
  const rows::Entry entry = rows::Require(*pool_->TakeForReading(), Relation::kTable, table);
  if (entry.uuid != uuid) throw Error(ErrorKind::kConflict, "another commit dropped or renamed {}", table.ToString());
  return MaintenanceLogOf(entry.id);
}

std::shared_ptr<MaintenanceLog> DatabaseCatalog::MaintenanceLogOf(const std::string& id) {
  return OpenDatabaseMaintenanceLog(*pool_, writes_, environment_.clock, id, [this, id] { return DeleteRefusal(id); });
}

/// See FileOwnership::DeleteRefusal.
std::string DatabaseCatalog::DeleteRefusal(const std::string& id) {
  const std::vector<Location> folders = rows::Folders(*pool_->Take(), id, /*own=*/true);
  for (const Location& folder : folders) {
    if (std::string delete_refusal = ownership_.DeleteRefusal(folder); !delete_refusal.empty()) return delete_refusal;
  }
  return "";
}

size_t DatabaseCatalog::TakeOverFiles() {
  const auto folders = pool_->Take()->Column("SELECT location FROM locations WHERE adopted = 0");
  ParallelFor(folders.size(), kRemoteCalls, [&](size_t i) { ownership_.Take(Location(folders[i])); });
  return folders.size();
}

Location DatabaseCatalog::ChooseLocation(const TableName& table, std::span<const Location> reserved) {
  if (auto mounted = mounts_.ChooseLocation(table)) return std::move(*mounted);
  const auto database = pool_->TakeForReading();
  Location parent = options_.warehouse / FolderName(rows::Key(table.space));
  while (!database->Run("SELECT 1 FROM locations WHERE location = $1", parent.uri()).empty())
    parent = Location(parent.uri() + "_");
  Location plain = parent / FolderName(table.name);
  // A server's clients may write under a location long before they commit it, so each gets a unique folder.
  bool taken = options_.location_policy || std::ranges::contains(reserved, plain) ||
               !rows::OverlappingTables(*database, plain).empty();
  if (!taken) environment_.store.List(plain, [&](const Location&) { return !(taken = true); });
  return taken ? Location(Format("{}-{:016x}", plain.uri(), environment_.random.Next())) : plain;
}

DatabaseCatalog::Versions DatabaseCatalog::Apply(std::span<const CatalogChange> changes,
                                                 const std::function<void(Database&)>& before,
                                                 const std::function<void(Database&, const Versions&)>& after) {
  // A failed compare-and-swap is retried here, since the requirements may still hold.
  Versions versions;
  std::vector<std::string> purged;
  for (Retry retry = environment_.StartRetry({.attempts = 10});;) {
    PendingFiles pending(environment_.store);
    versions = WriteVersions(changes, pending);
    try {
      writes_.Run([&](Database& database) {
        if (before) before(database);
        purged = rows::ApplyChanges(database, changes, versions, Now());
        if (after) after(database, versions);
      });
      pending.Keep();
      break;
    } catch (const rows::LostSwap&) {
      if (!retry.Again()) throw;
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::kCommitUnknown) pending.Keep();
      throw;
    }
  }
  for (const Version& version : versions) {
    if (version.registered) continue;
    if (version.new_folder && !version.adopts_folder) IfPossible([&] { ownership_.Mark(*version.new_folder); });
    IfPossible([&] { DeleteOldMetadata(version); });
    if (!version.table) continue;
    if (options_.location_policy) files_.Forget(version.base_file);
    const std::scoped_lock lock(hints_mutex_);
    stale_hints_[version.id] = version.table->location;
  }
  if (!options_.location_policy) WriteHints();
  for (const std::string& id : purged) IfPossible([&] { Purge(id); });
  return versions;
}

DatabaseCatalog::Versions DatabaseCatalog::WriteVersions(std::span<const CatalogChange> changes,
                                                         PendingFiles& pending) {
  Versions versions;
  std::set<TableName> changed;
  for (const CatalogChange& item : changes) {
    std::visit(Overloaded{[&](const ChangeTable& change) {
                            if (!change.change.creates_table() && !changed.insert(change.table).second)
                              throw Error(ErrorKind::kInvalidInput, "one commit has two changes to table {}; join them",
                                          change.table.ToString());
                            versions.push_back(Write(change, pending));
                          },
                          [&](const PutView& change) { versions.push_back(Write(change, pending)); },
                          [&](const RegisterTable& change) { versions.push_back(Adopt(change)); },
                          [&](const DropTable& change) {
                            const auto entry = change.purge ? rows::Find(*pool_->Take(), change.table) : std::nullopt;
                            if (const std::string delete_refusal = entry ? DeleteRefusal(entry->id) : "";
                                !delete_refusal.empty())
                              throw Error(ErrorKind::kInvalidInput, "cannot purge table {}: {}",
                                          change.table.ToString(), delete_refusal);
                          },
                          [](const auto&) {}},
               item);
  }
  AwaitFiles(changes);
  pending.Wait();
  return versions;
}

/// Records and checks a new folder. Returns the folders to which the location policy confines the version's paths.
std::vector<Location> DatabaseCatalog::Admit(Version& version, const std::string& location,
                                             const std::string& old_location) {
  if (version.id.empty()) version.id = environment_.random.Uuid();
  const auto database = pool_->Take();
  std::vector<Location> folders =
      options_.location_policy ? rows::Folders(*database, version.id) : std::vector<Location>();
  if (location.empty() || location != old_location) {
    if (options_.location_policy) options_.location_policy->CheckUnderRoot(location);
    version.new_folder = folders.emplace_back(location);
    if (version.new_folder->Contains(options_.warehouse))
      throw Error(ErrorKind::kInvalidInput, "the folder of {} holds the warehouse; use another warehouse",
                  version.name.ToString());
    version.adopts_folder = version.registered || !options_.warehouse.Contains(*version.new_folder);
    rows::CheckFolder(*database, version, Now());
  } else if (options_.location_policy) {
    // The location was read from a metadata file, which someone may have edited.
    LocationPolicy::CheckInside(location, folders);
  }
  return folders;
}

void DatabaseCatalog::CheckNewTable(const TableName& name, const TableMetadata& table) {
  CheckName(name.name);
  rows::RequireNamespace(*pool_->Take(), name.space);
  rows::RequireFreeName(*pool_->Take(), Relation::kTable, name);
  Version version{.name = name, .uuid = table.uuid};
  const std::vector<Location> folders = Admit(version, table.location, "");
  if (options_.location_policy) LocationPolicy::CheckProperties(table.properties, folders);
}

Version DatabaseCatalog::Write(const ChangeTable& change, PendingFiles& pending) {
  Version version{.name = change.table};
  const auto context = [&] { return "table " + change.table.ToString(); };
  if (!change.change.creates_table()) {
    rows::Entry entry = rows::Require(*pool_->Take(), Relation::kTable, change.table);
    version.id = std::move(entry.id);
    version.base_file = std::move(entry.metadata_file);
    version.base_table = WithContext(context, [&] { return files_.Read(version.base_file); });
  }
  const TableMetadata* base = version.base_table.get();
  try {
    CheckRequirements(base, change.change.requirements);
  } catch (const Error& error) {
    throw Error(error.kind(), "{} in {}", error.what(), context());
  }
  const HistoryReader reader(environment_.store, [&](const std::string& path) {
    if (options_.location_policy) LocationPolicy::CheckInside(path, rows::Folders(*pool_->Take(), version.id));
    return Location(path);
  });
  // The history is written under the table's location, so a server must check that location first.
  if (options_.location_policy && base != nullptr && base->properties.contains(property::kHistory))
    LocationPolicy::CheckInside(base->location, rows::Folders(*pool_->Take(), version.id));
  HistoryWriter history(environment_, reader, pending);
  TableMetadata table = WithContext(context, [&] {
    const TableUpdates keys = KeyUpdates(base, change.change.updates, environment_);
    if (keys.empty()) return history.Apply(base, version.base_file, change.change.updates);
    TableUpdates updates = change.change.updates;
    updates.append_range(keys);
    return history.Apply(base, version.base_file, updates);
  });
  version.uuid = table.uuid;
  const std::vector<Location> folders = Admit(version, table.location, base != nullptr ? base->location : "");
  if (options_.location_policy) LocationPolicy::CheckUpdates(change.change.updates, folders);
  for (const std::string& adopted : change.adopted_folders) {
    if (options_.location_policy) options_.location_policy->CheckUnderRoot(adopted);
  }
  const Properties policy =
      rows::ApplyInheritedRetention(*pool_->Take(), change.table.space, base == nullptr, table.properties);
  WithContext(context, [&] {
    if (base != nullptr)
      DropUnusedSchemas(table, *base, [&] { return rows::SchemasOfRules(*pool_->Take(), version.id); });
    CheckOnlyRefreshWrites(base, table, change.change.updates);
    if (base == nullptr && !table.is_encrypted() && policy.contains(property::kMasterKey))
      throw Error(ErrorKind::kInvalidInput, "its schema is encrypted, so it needs the property '{}'",
                  property::kMasterKey);
    if (options_.location_policy) TableKeys(table, environment_).CheckAddedKeys(base);
    if (options_.location_policy) CheckReadsBack(table, change.change.updates);
    history.Finish(table, policy);
    version.table = std::make_shared<const TableMetadata>(std::move(table));
    version.file = files_.Write(version.table, version.base_file, pending);
  });
  return version;
}

Version DatabaseCatalog::Write(const PutView& change, PendingFiles& pending) {
  Version version{
      .name = change.view, .kind = Relation::kView, .base_file = change.base_file, .uuid = change.metadata->uuid};
  std::string old_location;
  bool is_unchanged = false;
  version.redefines_view = true;
  // The same commit may rename the view, so it is found by its file.
  if (!change.base_file.empty()) {
    const auto ids =
        pool_->Take()->Column("SELECT id FROM tables WHERE metadata_file = $1 AND is_view = 1", change.base_file);
    if (ids.empty()) throw Error(ErrorKind::kConflict, "another commit changed view {}", change.view.ToString());
    version.id = ids[0];
    const ViewPtr base = files_.ReadView(change.base_file);
    old_location = base->location;
    is_unchanged = SerializeViewMetadata(*base) == SerializeViewMetadata(*change.metadata);
    version.redefines_view = DefinitionDigest(base->version()) != DefinitionDigest(change.metadata->version());
  }
  const std::vector<Location> folders = Admit(version, change.metadata->location, old_location);
  if (options_.location_policy) LocationPolicy::CheckProperties(change.metadata->properties, folders);
  // Tools such as dbt replace every view in each run.
  version.file = is_unchanged ? change.base_file : files_.WriteView(*change.metadata, change.base_file, pending);
  return version;
}

Version DatabaseCatalog::Adopt(const RegisterTable& change) {
  Version version{.name = change.table, .kind = change.kind, .file = change.metadata_file, .registered = true};
  if (options_.location_policy) options_.location_policy->CheckUnderRoot(change.metadata_file);
  if (const auto old = change.overwrite ? rows::Find(*pool_->Take(), change.table) : std::nullopt;
      old && old->kind == change.kind) {
    version.id = old->id;
    version.base_file = old->metadata_file;
  }
  const auto admit = [&](const auto& metadata) {
    version.uuid = metadata.uuid;
    const std::vector<Location> folders = Admit(version, metadata.location, "");
    if (!options_.location_policy) return;
    LocationPolicy::CheckInside(change.metadata_file, folders);
    LocationPolicy::CheckProperties(metadata.properties, folders);
  };
  try {
    if (options_.location_policy && !change.metadata_file.ends_with(".json") &&
        !change.metadata_file.ends_with(".json.gz"))
      throw Error(ErrorKind::kInvalidInput, "{} is not a metadata file", change.metadata_file);
    if (change.kind == Relation::kView)
      admit(*files_.ReadView(change.metadata_file));
    else
      admit(*(version.table = files_.Read(change.metadata_file)));
  } catch (const Error& error) {
    throw Error(error.kind() == ErrorKind::kCorrupt ? ErrorKind::kInvalidInput : error.kind(), "{}", error.what());
  }
  return version;
}

void DatabaseCatalog::DeleteOldMetadata(const Version& version) {
  std::vector<Location> files;
  if (version.base_table) files = MetadataFilesToDelete(*version.base_table, *version.table);
  if (version.kind == Relation::kView && version.file != version.base_file) files = files_.OldViewFiles(version.file);
  if (files.empty()) return;
  const std::vector<Location> folders = rows::Folders(*pool_->Take(), version.id, /*own=*/true);
  std::erase_if(files, [&](const Location& file) {
    return std::ranges::none_of(folders, [&](const Location& folder) { return folder.Contains(file); });
  });
  if (!files.empty() && DeleteRefusal(version.id).empty()) environment_.store.Delete(files);
}

void DatabaseCatalog::WriteHints() {
  std::unique_lock lock(hints_mutex_);
  const auto stale = std::exchange(stale_hints_, {});
  lock.unlock();
  for (const auto& hint : stale) IfPossible([&] { WriteHint(hint.first, hint.second); });
}

// Whoever writes the hint last sees the newest version afterwards, so racing commits leave it current.
void DatabaseCatalog::WriteHint(const std::string& id, const std::string& location) {
  constexpr int kMaxWrites = 10;
  std::string hinted;
  for (int i = 0; i < kMaxWrites; ++i) {
    const auto current = pool_->Take()->Column(
        "SELECT metadata_file FROM tables WHERE id = $1 UNION ALL SELECT metadata_file FROM dropped_tables WHERE id = "
        "$1 AND purging = 0",
        id);
    if (current.empty() || current[0] == hinted) return;
    files_.WriteHint(location, hinted = current[0]);
  }
}

std::vector<DatabaseCatalog::Dropped> DatabaseCatalog::Purgeable() {
  std::vector<Dropped> found;
  for (const Database::Row& row : pool_->TakeForReading()->Run(
           "SELECT id, namespace, name, metadata_file, purging, is_view FROM dropped_tables WHERE (purging = 1 OR "
           "dropped_at_ms <= $1) AND id IN (SELECT owner FROM locations WHERE adopted = 0) ORDER BY namespace, name",
           Now().now_ms - Now().undrop_ms))
    found.push_back({row[0], {rows::FromKey(row[1]), row[2]}, row[3], row[4] == "1", row[5] == "1"});
  return found;
}

void DatabaseCatalog::PurgeDropped(const std::string& id) {
  bool is_dropped = false;
  writes_.Run([&](Database& database) {
    is_dropped = !database.Run("UPDATE dropped_tables SET purging = 1 WHERE id = $1 RETURNING 1", id).empty();
  });
  if (is_dropped) Purge(id);
}

// A table stays among the dropped ones until its files are all gone.
void DatabaseCatalog::Purge(const std::string& id) {
  const std::vector<Location> folders = rows::Folders(*pool_->Take(), id, /*own=*/true);
  const std::vector<Location> all = rows::Folders(*pool_->Take(), id);
  for (const Location& folder : folders) {
    const auto is_adopted_part = [&](const Location& other) {
      return folder.Contains(other) && !std::ranges::contains(folders, other);
    };
    if (std::ranges::any_of(all, is_adopted_part) || !ownership_.DeleteRefusal(folder).empty()) continue;
    environment_.store.DeleteAll(folder);
    environment_.store.DeleteEmptyFolders(folder);
  }
  writes_.Run([&](Database& database) { rows::Forget(database, id); });
}

}  // namespace tarn
