#include "tarn/interop/copy/relocation.h"

#include <filesystem>
#include <mutex>
#include <set>

#include "tarn/base/compression.h"
#include "tarn/base/format.h"
#include "tarn/interop/copy/copy_target.h"
#include "tarn/interop/copy/path_rewrite.h"
#include "tarn/table/history.h"

namespace tarn {
namespace {

namespace fs = std::filesystem;

constexpr const char* kEntries =
    "SELECT id, namespace, name, uuid, metadata_file, is_view, location FROM locations JOIN (SELECT id, namespace, "
    "name, uuid, metadata_file, is_view FROM tables UNION ALL SELECT id, namespace, name, uuid, metadata_file, is_view "
    "FROM "
    "dropped_tables) AS entries ON id = owner";

/// A table or view, with one of its folders.
struct Entry {
  explicit Entry(const Database::Row& row)
      : id(row[0]),
        name{rows::FromKey(row[1]), row[2]},
        uuid(row[3]),
        file(row[4]),
        is_view(row[5] == "1"),
        folder(row[6]) {}

  std::string id;
  TableName name;
  std::string uuid;
  std::string file;
  bool is_view;
  Location folder;
};

bool IsDamage(const Error& error) {
  return error.kind() == ErrorKind::kNotFound || error.kind() == ErrorKind::kCorrupt;
}

/// The files are in their new place already. One that is written anew gets a new name, so that nothing is overwritten.
class MovedFiles final : public RewriteTarget {
 public:
  MovedFiles(ObjectStore& store, Location former, Location root)
      : store_(store), former_(std::move(former)), root_(std::move(root)) {}

  [[nodiscard]] std::string PathFor(const std::string& path) const override {
    const Location file(path);
    return former_.Contains(file) ? root_.uri() + file.uri().substr(former_.uri().size()) : path;
  }

  [[nodiscard]] std::string RewrittenPathFor(const std::string& path) const override {
    constexpr std::string_view kMark = "-moved-";
    if (!former_.Contains(Location(path))) return path;
    const Location old(PathFor(path));
    const size_t mark = old.name().find(kMark);
    const std::string_view name = old.name().substr(mark == std::string_view::npos ? 0 : mark + kMark.size());
    const std::scoped_lock lock(mutex_);
    replaced_.insert(old.uri());
    return (old.Parent() / Format("{:08x}{}{}", Crc32(root_.uri() + old.uri()), kMark, name)).uri();
  }

  [[nodiscard]] std::optional<int64_t> SizeOf(const std::string& new_path) const override {
    const Location file(new_path);
    return store_.Exists(file) ? std::optional(static_cast<int64_t>(store_.Open(file)->size())) : std::nullopt;
  }

  void Copy(const std::string& /*path*/, int64_t /*size*/) override {}

  void Put(const std::string& new_path, std::string_view bytes) override {
    if (!SizeOf(new_path)) store_.PutIfAbsent(Location(new_path), bytes);
  }

  /// The files that have been written anew, as they were.
  [[nodiscard]] const std::set<std::string>& replaced() const { return replaced_; }

  /// The entry's current metadata file here; empty if its folder is not here. A copy of a warehouse that was being
  /// written to may lack the version that its catalog has, and then the last one that it has stands in.
  [[nodiscard]] std::optional<std::string> MetadataFileOf(const Entry& entry) const {
    const Location folder(PathFor(entry.folder.uri()));
    if (!former_.Contains(Location(entry.file))) return std::nullopt;
    if (store_.Exists(Location(PathFor(entry.file)))) return PathFor(entry.file);
    try {
      std::string latest = FindMetadataFile(store_, folder).uri();
      const bool is_same = !entry.is_view && !store_.Exists(folder / kCopyMarker) &&
                           MetadataFiles({.store = store_}).Read(latest)->uuid == entry.uuid;
      return is_same ? std::optional(std::move(latest)) : std::nullopt;
    } catch (const Error&) {
      return std::nullopt;
    }
  }

 private:
  ObjectStore& store_;
  Location former_;
  Location root_;
  mutable std::mutex mutex_;
  mutable std::set<std::string> replaced_;
};

class Relocation {
 public:
  Relocation(ClientContext& context, DatabaseCatalog& catalog, TableCaches& caches, const Location& former, Entry entry)
      : context_(context),
        catalog_(catalog),
        caches_(caches),
        former_(former),
        entry_(std::move(entry)),
        files_(caches.environment.store, former, catalog.warehouse()),
        pending_(caches.environment.store),
        file_(files_.MetadataFileOf(entry_).value_or(files_.PathFor(entry_.file))) {}

  /// Returns the first damage that it met, if any.
  std::string Run() && {
    Tolerate([&] { entry_.is_view ? WriteView() : WriteTable(); });
    pending_.Wait();
    pending_.Keep();
    catalog_.writes().Run([&](Database& database) { Record(database); });
    if (!location_.empty()) catalog_.files().WriteHint(location_, file_);
    return std::move(damage_);
  }

 private:
  /// A damaged table must leave the former place too. It is as damaged here, and can be repaired or dropped.
  bool Tolerate(const std::function<void()>& work) {
    try {
      work();
      return true;
    } catch (const Error& error) {
      if (!IsDamage(error)) throw;
      if (damage_.empty()) damage_ = error.what();
      return false;
    }
  }

  void MovePaths(Properties& properties) const {
    for (auto& [key, value] : properties) {
      if (key.starts_with("write.") && key.ends_with(".path")) value = files_.PathFor(value);
    }
  }

  void WriteView() {
    ViewMetadata view = *catalog_.files().ReadView(file_);
    view.location = files_.PathFor(view.location);
    MovePaths(view.properties);
    file_ = catalog_.files().WriteView(view, file_, pending_);
  }

  void WriteTable() {
    TableMetadata metadata = *catalog_.files().Read(file_);
    const Location location(files_.PathFor(metadata.location));
    superseded_ = {file_};
    for (const MetadataLogEntry& older : metadata.metadata_log) superseded_.push_back(files_.PathFor(older.file));
    // With the former warehouse for its location, each of its paths resolves to the same one under the new.
    metadata.location = former_.uri();
    Table table = Table(caches_, entry_.name.ToString(), std::make_shared<const TableMetadata>(std::move(metadata)))
                      .MovedTo(catalog_.warehouse());
    Tolerate([&] {
      for (const std::string& path : HistoryFiles(table)) superseded_.push_back(files_.PathFor(path));
      table = WithHistory(table);
    });
    std::vector<const Snapshot*> snapshots;
    for (const Snapshot& snapshot : table.metadata().snapshots) snapshots.push_back(&snapshot);
    if (!Tolerate([&] { RewriteSnapshots(context_, table, snapshots, files_); })) {
      for (const Snapshot* snapshot : snapshots)
        Tolerate([&] { RewriteSnapshots(context_, table, {snapshot}, files_); });
    }
    TableMetadata moved = RewriteMetadata(table, location, files_);
    MovePaths(moved.properties);
    file_ = catalog_.files().Write(std::make_shared<const TableMetadata>(std::move(moved)), file_, pending_);
    location_ = location.uri();
    superseded_.append_range(files_.replaced());
  }

  void Record(Database& database) const {
    for (const char* table : {"tables", "dropped_tables"})
      database.Run(Format("UPDATE {} SET metadata_file = $2 WHERE id = $1", table), entry_.id, file_);
    for (const auto& [table, owner, column] : {std::array{"locations", "owner", "location"},
                                               {"adoptions", "table_id", "location"},
                                               {"deletions", "table_id", "file"}}) {
      database.Run(Format("UPDATE {0} SET {2} = $3 || substr({2}, length($2) + 1) WHERE {1} = $1 AND substr({2}, 1, "
                          "length($2)) = $2",
                          table, owner, column),
                   entry_.id, former_.uri() + '/', catalog_.warehouse().uri() + '/');
    }
    if (!damage_.empty()) return;
    for (const std::string& file : superseded_)
      database.Run("INSERT INTO deletions VALUES ($1, $2, $3) ON CONFLICT DO NOTHING", entry_.id, file,
                   caches_.environment.clock.NowMs());
  }

  ClientContext& context_;
  DatabaseCatalog& catalog_;
  TableCaches& caches_;
  const Location& former_;
  Entry entry_;
  MovedFiles files_;
  PendingFiles pending_;
  std::string file_;
  std::string location_;
  std::vector<std::string> superseded_;
  std::string damage_;
};

}  // namespace

// In these queries, `0` is the character after `/`.

std::optional<Location> FormerPlace(DatabaseCatalog& catalog, ObjectStore& store) {
  const Location& root = catalog.warehouse();
  std::set<std::string> aliases;
  for (const Database::Row& row : catalog.database().TakeForReading()->Run(
           Format("{} WHERE adopted = 0 AND ((location > 'file:///' AND location < $1) OR (location >= $2 AND location "
                  "< 'file://0'))",
                  kEntries),
           root.uri() + '/', root.uri() + '0')) {
    const Entry entry(row);
    Location former = entry.folder.Parent().Parent();
    std::error_code is_gone;
    if (aliases.contains(former.uri()) || fs::equivalent(former.path(), root.path(), is_gone))
      aliases.insert(former.uri());
    else if (MovedFiles(store, former, root).MetadataFileOf(entry))
      return former;
  }
  return std::nullopt;
}

void Relocate(ClientContext& context, DatabaseCatalog& catalog, TableCaches& caches, const Location& former,
              const std::function<void(const std::string&)>& on_warning) {
  std::set<std::string> done;
  const auto found = catalog.database().Take()->Run(Format("{} WHERE location >= $1 AND location < $2", kEntries),
                                                    former.uri() + '/', former.uri() + '0');
  for (const Database::Row& row : found) {
    const Entry entry(row);
    // A warehouse may have been copied to a folder of its own.
    const bool is_here = former.Contains(catalog.warehouse()) && catalog.warehouse().Contains(entry.folder);
    if (is_here || !done.insert(entry.id).second) continue;
    const std::string damage = WithContext([&] { return "table " + entry.name.ToString(); },
                                           [&] { return Relocation(context, catalog, caches, former, entry).Run(); });
    if (!damage.empty())
      on_warning(Format("table {} is damaged, so see tarn check: {}", entry.name.ToString(), damage));
  }
}

}  // namespace tarn
