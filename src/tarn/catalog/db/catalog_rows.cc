#include "tarn/catalog/db/catalog_rows.h"

#include <algorithm>

#include "tarn/base/format.h"
#include "tarn/base/json.h"
#include "tarn/base/text.h"
#include "tarn/catalog/db/rule_rows.h"
#include "tarn/catalog/db/table_policy.h"

namespace tarn::rows {
namespace {

std::string_view Capitalised(Relation kind) { return kind == Relation::kView ? "View" : "Table"; }

// Runs `select` on the rows whose location is inside `folder` or contains it.
std::vector<std::string> Overlapping(Database& database, const std::string& select, const Location& folder) {
  const std::string& uri = folder.uri();
  // `0` is the character after `/`.
  std::vector<std::string> found =
      database.Column(select + " WHERE location >= $1 AND location < $2", uri + '/', uri + '0');
  const size_t first_level = folder.scheme().size() + std::string_view("://").size();
  for (size_t end = uri.size(); end > first_level; end = uri.rfind('/', end - 1))
    found.append_range(database.Column(select + " WHERE location = $1", uri.substr(0, end)));
  return found;
}

bool IsReplaced(const TableMetadata& before, const TableMetadata& after) {
  const auto head = after.Head();
  return !head ? before.Head().has_value() : head != before.Head() && !after.snapshot(*head).parent_id;
}

class Writer {
 public:
  Writer(Database& database, std::span<const Version> versions, const CommitTime& moment)
      : database_(database), next_version_(versions.begin()), moment_(moment) {}

  [[nodiscard]] std::vector<std::string> purged() && { return std::move(purged_); }

  // Missing parents are made too, as clients expect.
  void operator()(const CreateNamespace& change) {
    CheckNamespace(change.space);
    for (Namespace parent; const std::string& level : change.space) {
      const std::string parent_key = Key(parent);
      parent.push_back(level);
      const bool is_last = parent.size() == change.space.size();
      const auto added =
          database_.Run("INSERT INTO namespaces VALUES ($1, $2, $3) ON CONFLICT DO NOTHING RETURNING 1", Key(parent),
                        parent_key, Json(is_last ? change.properties : Properties()).dump());
      if (is_last && added.empty())
        throw Error(ErrorKind::kAlreadyExists, "Namespace already exists: {}", Join(change.space, "."));
    }
  }

  void operator()(const ChangeNamespace& change) {
    Properties properties = RequireNamespace(database_, change.space);
    for (const std::string& key : change.removals) properties.erase(key);
    for (const auto& [key, value] : change.updates) properties[key] = value;
    database_.Run("UPDATE namespaces SET properties = $1 WHERE name = $2", Json(properties).dump(), Key(change.space));
    // The tables under the namespace inherit its policy, so they become due for maintenance. The range ends at a space,
    // which is the character after kLevelSeparator.
    database_.Run(
        "UPDATE upkeep SET due_ms = $1 WHERE table_id IN (SELECT id FROM tables WHERE namespace >= $2 AND namespace < "
        "$3)",
        moment_.now_ms, Key(change.space), Key(change.space) + ' ');
  }

  void operator()(const DropNamespace& change) {
    const Properties properties = RequireNamespace(database_, change.space);
    const auto held = database_.Column(
        "SELECT name FROM tables WHERE namespace = $1 UNION ALL SELECT name FROM namespaces WHERE parent = $1 LIMIT 1",
        Key(change.space));
    if (!held.empty())
      throw Error(ErrorKind::kNotEmpty, "Namespace {} is not empty: it holds {}", Join(change.space, "."),
                  FromKey(held[0]).back());
    database_.Run("DELETE FROM namespaces WHERE name = $1", Key(change.space));
    ForgetExpiredDrops();
    const std::string id = Format("~{}{}", moment_.now_ms, GrantKey(change.space));
    ForgetNamespace(id);
    database_.Run("INSERT INTO dropped_namespaces VALUES ($1, $2, $3, $4)", id, Key(change.space),
                  Json(properties).dump(), moment_.now_ms);
    MoveGrants(GrantKey(change.space), id);
  }

  void operator()(const UndropNamespace& change) {
    const auto dropped = database_.Run(
        "SELECT id, name, properties, dropped_at_ms FROM dropped_namespaces WHERE lower(name) = lower($1) AND "
        "dropped_at_ms > $2 ORDER BY dropped_at_ms DESC LIMIT 1",
        Key(change.space), moment_.now_ms - moment_.undrop_ms);
    if (dropped.empty())
      throw NoSuchName(std::nullopt,
                       Format("no dropped schema {} can be brought back; SHOW DROPPED lists those that can",
                              Join(change.space, ".")));
    const Namespace space = FromKey(dropped[0][1]);
    if (space.size() > 1) RequireNamespace(database_, {space.begin(), space.end() - 1});
    if (ResolveNamespace(database_, space))
      throw Error(ErrorKind::kAlreadyExists, "schema {} exists; drop it first, or bring back its tables one by one",
                  Join(space, "."));
    (*this)(CreateNamespace{space, ParseJson(dropped[0][2]).get<Properties>()});
    MoveGrants(dropped[0][0], GrantKey(space));
    ForgetNamespace(dropped[0][0]);
    for (const Database::Row& row :
         database_.Run(Format("{} AND dropped_at_ms = $2", kDroppedInNamespace), dropped[0][1], dropped[0][3]))
      Undrop(space, row);
  }

  void operator()(const ChangeTable& change) {
    const Version& version = *next_version_;
    const std::string id = version.id;
    if (!Put()) throw LostSwap(change.table);
    if (version.base_table && version.table->last_column_id > version.base_table->last_column_id &&
        IsReplaced(*version.base_table, *version.table))
      SuspendMasks(database_, id);
    for (const std::string& uri : change.adopted_folders) {
      const Location folder(uri);
      if (!OverlappingTables(database_, folder).empty())
        throw Error(ErrorKind::kInvalidInput,
                    "table {} cannot adopt {}: a table of this catalog is in or around that folder, and its cleaning "
                    "would delete the files; move them elsewhere",
                    change.table.ToString(), uri);
      database_.Run("INSERT INTO adoptions VALUES ($1, $2) ON CONFLICT DO NOTHING", id, folder.uri());
    }
  }

  void operator()(const RegisterTable& change) {
    database_.Run("DELETE FROM definers WHERE view_id = $1", next_version_->id);
    if (!Put()) throw LostSwap(change.table);
  }

  void operator()(const PutView& change) {
    if (next_version_->redefines_view)
      database_.Run("INSERT INTO definers VALUES ($1, '') ON CONFLICT (view_id) DO UPDATE SET principal_id = ''",
                    next_version_->id);
    if (!Put()) ViewChanged(change.view);
  }

  void operator()(const DropTable& change) {
    const Entry entry = RequireSame(Relation::kTable, change.table, change.uuid);
    if (change.purge && Folders(database_, entry.id, /*own=*/true).empty()) {
      throw Error(ErrorKind::kInvalidInput,
                  "cannot purge table {}: it was registered or placed outside the warehouse, so others may use its "
                  "files; drop it without PURGE",
                  change.table.ToString());
    }
    if (change.purge) purged_.push_back(entry.id);
    LeaveRulesAt(database_, change.table, entry.id);
    Drop(change.table, entry, change.purge);
  }

  void operator()(const UndropTable& change) {
    const auto dropped = database_.Run(
        Format("{} AND lower(name) = lower($2) AND is_view = $3 AND dropped_at_ms > $4 ORDER BY name = $2 DESC, "
               "dropped_at_ms DESC LIMIT 1",
               kDroppedInNamespace),
        Key(change.table.space), change.table.name, change.kind == Relation::kView, moment_.now_ms - moment_.undrop_ms);
    if (dropped.empty())
      throw NoSuchName(change.kind, change.table, " among the dropped tables and views that can be brought back");
    Undrop(change.table.space, dropped[0]);
  }

  void operator()(const RenameTable& change) {
    const Entry entry = RequireSame(change.kind, change.table, change.uuid);
    CheckName(change.new_name.name);
    RequireNamespace(database_, change.new_name.space);
    if (const auto other = Find(database_, change.new_name)) {
      throw Error(ErrorKind::kAlreadyExists, "Cannot rename {} to {}. {} already exists", change.table.ToString(),
                  change.new_name.ToString(), Capitalised(other->kind));
    }
    database_.Run("UPDATE tables SET namespace = $1, name = $2 WHERE id = $3", Key(change.new_name.space),
                  change.new_name.name, entry.id);
    if (change.kind == Relation::kView) return;
    LeaveRulesAt(database_, change.table, entry.id);
    TakeRulesAt(database_, change.new_name, entry.id);
  }

  void operator()(const DropView& change) {
    const Entry entry = Require(database_, Relation::kView, change.view);
    if (!change.base_file.empty() && entry.metadata_file != change.base_file) ViewChanged(change.view);
    ForgetExpiredDrops();
    Drop(change.view, entry, /*purge=*/false);
  }

 private:
  static constexpr const char* kDroppedInNamespace =
      "SELECT id, uuid, metadata_file, is_view, name FROM dropped_tables WHERE namespace = $1 AND purging = 0";

  void Drop(const TableName& name, const Entry& entry, bool purge) {
    database_.Run("INSERT INTO dropped_tables VALUES ($1, $2, $3, $4, $5, $6, $7, $8)", entry.id, Key(name.space),
                  name.name, entry.uuid, entry.metadata_file, moment_.now_ms, purge, entry.kind == Relation::kView);
    database_.Run("DELETE FROM tables WHERE id = $1", entry.id);
  }

  /// `row` is one of kDroppedInNamespace.
  void Undrop(const Namespace& space, const Database::Row& row) {
    Insert({space, row[4]}, {row[0], row[1], row[2], row[3] == "1" ? Relation::kView : Relation::kTable});
    database_.Run("DELETE FROM dropped_tables WHERE id = $1", row[0]);
    if (row[3] != "1") MarkDue(row[0]);
  }

  void MoveGrants(const std::string& from, const std::string& to) {
    if (!database_.Run("UPDATE grants SET object = $2 WHERE object = $1 RETURNING 1", from, to).empty())
      NoteAccessChange(database_);
  }

  void ForgetNamespace(const std::string& id) {
    database_.Run("DELETE FROM dropped_namespaces WHERE id = $1", id);
    database_.Run("DELETE FROM grants WHERE object = $1", id);
  }

  /// Namespaces, and views with no folder of their own, have no files for maintenance to purge, so each drop clears
  /// away the old ones.
  void ForgetExpiredDrops() {
    const int64_t before_ms = moment_.now_ms - moment_.undrop_ms;
    for (const std::string& id :
         database_.Column("SELECT id FROM dropped_tables WHERE is_view = 1 AND dropped_at_ms <= $1 AND NOT EXISTS "
                          "(SELECT 1 FROM locations WHERE owner = id AND adopted = 0)",
                          before_ms))
      Forget(database_, id);
    for (const std::string& id :
         database_.Column("SELECT id FROM dropped_namespaces WHERE dropped_at_ms <= $1", before_ms))
      ForgetNamespace(id);
  }

  [[noreturn]] static void ViewChanged(const TableName& view) {
    throw Error(ErrorKind::kConflict, "another commit changed view {}", view.ToString());
  }

  /// Makes the next version current. Returns false if the version that it was based on is no longer current.
  bool Put() {
    Version version = *next_version_++;
    if (version.base_file.empty()) {
      Insert(version.name, {version.id, version.uuid, version.file, version.kind});
    } else {
      const auto ids = database_.Column(
          "UPDATE tables SET metadata_file = $1, uuid = $2 WHERE namespace = $3 AND name = $4 AND metadata_file = $5 "
          "RETURNING id",
          version.file, version.uuid, Key(version.name.space), version.name.name, version.base_file);
      if (ids.empty()) return false;
      version.id = ids[0];
    }
    if (version.kind == Relation::kTable) MarkDue(version.id);
    if (version.table && version.table->is_encrypted() && !(version.base_table && version.base_table->is_encrypted()))
      database_.Run("INSERT INTO encrypted_tables VALUES ($1) ON CONFLICT DO NOTHING", version.id);
    ScheduleSupersededFiles(database_, version, moment_.now_ms);
    if (!version.new_folder) return true;
    for (const std::string& dropped : CheckFolder(database_, version, moment_)) {
      if (version.registered &&
          !database_.Run("SELECT 1 FROM dropped_tables WHERE id = $1 AND uuid = $2", dropped, version.uuid).empty()) {
        database_.Run("UPDATE locations SET owner = $1 WHERE owner = $2", version.id, dropped);
        database_.Run("UPDATE adoptions SET table_id = $1 WHERE table_id = $2", version.id, dropped);
      }
      Forget(database_, dropped);
    }
    const auto holds_it = [&](const Location& folder) { return folder.Contains(*version.new_folder); };
    if (std::ranges::none_of(Folders(database_, version.id), holds_it))
      database_.Run("INSERT INTO locations VALUES ($1, $2, $3)", version.new_folder->uri(), version.id,
                    version.adopts_folder);
    return true;
  }

  void MarkDue(const std::string& id) {
    database_.Run(
        "INSERT INTO upkeep VALUES ($1, $2, '', 0) ON CONFLICT (table_id) DO UPDATE SET due_ms = excluded.due_ms WHERE "
        "upkeep.due_ms > excluded.due_ms",
        id, moment_.now_ms);
  }

  void Insert(const TableName& name, const Entry& entry) {
    CheckName(name.name);
    RequireNamespace(database_, name.space);
    RequireFreeName(database_, entry.kind, name);
    database_.Run("INSERT INTO tables VALUES ($1, $2, $3, $4, $5, $6)", entry.id, Key(name.space), name.name,
                  entry.uuid, entry.metadata_file, entry.kind == Relation::kView);
    if (entry.kind == Relation::kTable) TakeRulesAt(database_, name, entry.id);
  }

  Entry RequireSame(Relation kind, const TableName& name, const std::string& uuid) {
    Entry entry = Require(database_, kind, name);
    if (!uuid.empty() && entry.uuid != uuid)
      throw Error(ErrorKind::kConflict, "another commit dropped or renamed {}", name.ToString());
    return entry;
  }

  Database& database_;
  std::span<const Version>::iterator next_version_;
  CommitTime moment_;
  std::vector<std::string> purged_;
};

}  // namespace

std::string Key(const Namespace& space) { return Join(space, {&kLevelSeparator, 1}); }

Namespace FromKey(std::string_view key) { return key.empty() ? Namespace() : Split(key, kLevelSeparator); }

std::string GrantKey(std::span<const std::string> levels) { return '/' + Join(levels, {&kLevelSeparator, 1}); }

void NoteAccessChange(Database& database) { database.Run("UPDATE access_version SET version = version + 1"); }

// A database's lower() may or may not go beyond ASCII.
std::optional<Namespace> ResolveNamespace(Database& database, const Namespace& space) {
  const std::string key = Key(space);
  return ChooseSpelling(database.Column("SELECT name FROM namespaces WHERE lower(name) IN ($1, lower($1))", Lower(key)),
                        key)
      .transform(FromKey);
}

std::optional<TableName> Resolve(Database& database, Relation kind, const TableName& name) {
  const auto names = database.Column(
      "SELECT name FROM tables WHERE namespace = $1 AND lower(name) IN ($2, lower($2)) AND is_view = $3",
      Key(name.space), Lower(name.name), kind == Relation::kView);
  return ChooseSpelling(names, name.name).transform([&](const std::string& stored) {
    return TableName{name.space, stored};
  });
}

std::optional<Entry> Find(Database& database, const TableName& name) {
  auto found = database.Run("SELECT id, uuid, metadata_file, is_view FROM tables WHERE namespace = $1 AND name = $2",
                            Key(name.space), name.name);
  if (found.empty()) return std::nullopt;
  Database::Row& row = found[0];
  return Entry{std::move(row[0]), std::move(row[1]), std::move(row[2]),
               row[3] == "1" ? Relation::kView : Relation::kTable};
}

Entry Require(Database& database, Relation kind, const TableName& name) {
  std::optional<Entry> entry = Find(database, name);
  if (!entry || entry->kind != kind) throw NoSuchName(kind, name);
  return std::move(*entry);
}

Properties RequireNamespace(Database& database, const Namespace& space) {
  const auto found = database.Column("SELECT properties FROM namespaces WHERE name = $1", Key(space));
  if (found.empty()) throw NoSuchName(space);
  return ReadJson(found[0], [](const Json& json) { return json.get<Properties>(); });
}

void RequireFreeName(Database& database, Relation kind, const TableName& name) {
  if (const auto other = Find(database, name)) {
    throw Error(ErrorKind::kAlreadyExists, "{}{} already exists: {}", Capitalised(other->kind),
                other->kind == kind ? "" : " with same name", name.ToString());
  }
}

std::vector<Location> Folders(Database& database, const std::string& id, bool own) {
  std::vector<Location> folders;
  for (const std::string& uri :
       database.Column("SELECT location FROM locations WHERE owner = $1 AND adopted <= $2", id, !own))
    folders.emplace_back(uri);
  return folders;
}

std::vector<Location> AdoptedFolders(Database& database, const std::string& id) {
  std::vector<Location> folders;
  for (const std::string& uri : database.Column("SELECT location FROM adoptions WHERE table_id = $1", id))
    folders.emplace_back(uri);
  return folders;
}

std::vector<Location> ReadableFolders(Database& database, const std::string& id) {
  std::vector<Location> folders = Folders(database, id);
  folders.append_range(AdoptedFolders(database, id));
  return folders;
}

std::vector<std::string> OverlappingTables(Database& database, const Location& folder) {
  return Overlapping(database, "SELECT DISTINCT owner FROM locations", folder);
}

void Forget(Database& database, const std::string& id) {
  database.Run("DELETE FROM dropped_tables WHERE id = $1", id);
  database.Run("DELETE FROM locations WHERE owner = $1", id);
  database.Run("DELETE FROM grants WHERE object = $1", id);
  database.Run("DELETE FROM rules WHERE table_id = $1", id);
  database.Run("DELETE FROM definers WHERE view_id = $1", id);
  database.Run("DELETE FROM encrypted_tables WHERE table_id = $1", id);
  database.Run("DELETE FROM upkeep WHERE table_id = $1", id);
  database.Run("DELETE FROM deletions WHERE table_id = $1", id);
  database.Run("DELETE FROM runs WHERE table_id = $1", id);
  database.Run("DELETE FROM adoptions WHERE table_id = $1", id);
}

std::vector<std::string> CheckFolder(Database& database, const Version& version, const CommitTime& moment) {
  if (!version.new_folder) return {};
  if (const auto adopted = Overlapping(database, "SELECT location FROM adoptions", *version.new_folder);
      !adopted.empty() && !version.adopts_folder)
    throw Error(ErrorKind::kInvalidInput,
                "cannot put {} at {}: a table has adopted the files of {}; use another name or warehouse",
                version.name.ToString(), version.new_folder->uri(), adopted[0]);
  std::vector<std::string> others = OverlappingTables(database, *version.new_folder);
  std::erase(others, version.id);
  for (const std::string& other : others) {
    const auto dropped = database.Run(
        "SELECT 1 FROM dropped_tables WHERE id = $1 AND purging = 0 AND ((namespace = $2 AND name = $3) OR (uuid = $4 "
        "AND $5 = '1') OR dropped_at_ms <= $6 OR is_view = 1)",
        other, Key(version.name.space), version.name.name, version.uuid, version.registered,
        moment.now_ms - moment.undrop_ms);
    if (!dropped.empty()) continue;
    if (const auto entry = Find(database, version.name); entry && entry->id != version.id)
      RequireFreeName(database, version.kind, version.name);
    throw Error(ErrorKind::kConflict,
                "cannot put {} at {}: another table, perhaps a dropped one, is in or around that folder",
                version.name.ToString(), version.new_folder->uri());
  }
  return others;
}

std::vector<std::string> ApplyChanges(Database& database, std::span<const CatalogChange> changes,
                                      std::span<const Version> versions, const CommitTime& moment) {
  Writer writer(database, versions, moment);
  for (const CatalogChange& change : changes) std::visit(writer, change);
  return std::move(writer).purged();
}

}  // namespace tarn::rows
