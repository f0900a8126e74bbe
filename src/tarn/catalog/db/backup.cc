#include "tarn/catalog/db/backup.h"

#include <istream>
#include <ostream>

#include "tarn/base/format.h"
#include "tarn/base/json.h"
#include "tarn/base/text.h"
#include "tarn/catalog/db/catalog_rows.h"
#include "tarn/catalog/db/database_schema.h"
#include "tarn/catalog/metadata_files.h"
#include "tarn/catalog/mount/mounts.h"

namespace tarn {
namespace {

/// Each database table comes after the tables that it refers to.
constexpr auto kTables = std::to_array<std::string_view>(
    {"namespaces", "tables", "dropped_tables", "locations", "principals", "members", "tokens", "grants", "audit",
     "adoptions", "mounts", "rules", "claimed_groups", "dropped_namespaces", "definers", "restores", "encrypted_tables",
     "deletions", "runs"});
/// How many at the end are maintenance's.
constexpr size_t kMaintenanceTables = 2;
constexpr const char* kVersionKey = "tarn-catalog-backup";

void Insert(Database& database, const Json& line, size_t version) {
  const std::string table = line.at("table");
  std::vector<std::string> values = line.at("row");
  if (table == "rules" && version < 5) values.emplace_back();
  if (table == "dropped_tables" && version < 5) values.emplace_back("0");
  if (!std::ranges::contains(kTables, table)) throw Error(ErrorKind::kCorrupt, "it has a row of an unknown kind");
  std::vector<std::string> parameters;
  for (size_t i = 1; i <= values.size(); ++i) parameters.push_back(Format("${}", i));
  database.Execute(Format("INSERT INTO {} VALUES ({})", table, Join(parameters, ", ")), values);
}

size_t WriteRows(Database& database, std::span<const std::string_view> tables, std::ostream& out) {
  out << Json{{kVersionKey, kMigrations.size()}} << '\n';
  size_t count = 0;
  for (const std::string_view table : tables) {
    for (const Database::Row& row : database.Run(Format("SELECT * FROM {}", table))) {
      out << R"({"row":)" << Json(row).dump() << R"(,"table":")" << table << "\"}\n";
      ++count;
    }
  }
  out << Json{{"rows", count}} << '\n';
  return count;
}

}  // namespace

size_t BackUp(DatabasePool& catalog, std::ostream& out) {
  const auto database = catalog.TakeForReading();
  database->BeginRead();
  return WriteRows(*database, kTables, out);
}

size_t BackUpWithoutMaintenance(Database& database, std::ostream& out) {
  return WriteRows(database, std::span(kTables).first(kTables.size() - kMaintenanceTables), out);
}

void RequireEmptyCatalog(Database& database) {
  if (!database
           .Run("SELECT 1 FROM locations UNION ALL SELECT 1 FROM namespaces WHERE name <> 'main' UNION ALL SELECT 1 "
                "FROM principals LIMIT 1")
           .empty())
    throw Error(ErrorKind::kNotEmpty, "the catalog is not empty; restore into a new one, named with --catalog");
}

size_t Restore(DatabasePool& catalog, std::istream& in, RestoredTokens tokens) {
  std::string line;
  std::getline(in, line);
  if (!line.contains(kVersionKey)) throw Error(ErrorKind::kCorrupt, "it is not a backup of a Tarn catalog");
  const auto version = ReadJson(line, [](const Json& header) { return header.at(kVersionKey).get<size_t>(); });
  if (version > kMigrations.size()) throw Error(ErrorKind::kUnsupported, "a newer Tarn made it; upgrade Tarn");
  const auto database = catalog.Take();
  database->BeginWrite();
  RequireEmptyCatalog(*database);
  database->Run("DELETE FROM dropped_namespaces");
  database->Run("DELETE FROM namespaces");
  database->Run("DELETE FROM audit");
  rows::NoteAccessChange(*database);
  for (size_t count = 0; std::getline(in, line); ++count) {
    const bool is_end = ReadJson(line, [&](const Json& json) {
      if (json.contains("rows") && json.at("rows") == count) return true;
      Insert(*database, json, version);
      return false;
    });
    if (!is_end) continue;
    database->Run("INSERT INTO upkeep SELECT id, 0, '', 0 FROM tables WHERE is_view = 0");
    if (version < kFirstVersionWithEncryptedSecrets) EncryptStoredSecrets(*database);
    if (tokens == RestoredTokens::kNone) database->Run("DELETE FROM tokens");
    database->Commit();
    return count;
  }
  throw Error(ErrorKind::kCorrupt, "it is cut short");
}

std::vector<std::string> RepointToLatestMetadata(DatabasePool& catalog, ObjectStore& store) {
  std::vector<std::string> names;
  const auto tables = catalog.Take()->Run("SELECT id, namespace, name, uuid, metadata_file, is_view FROM tables");
  for (const Database::Row& row : tables) {
    const Location file(row[4]);
    try {
      if (store.Exists(file)) continue;
      const std::string latest = FindMetadataFile(store, file.Parent().Parent()).uri();
      MetadataFiles files({.store = store});
      if ((row[5] == "1" ? files.ReadView(latest)->uuid : files.Read(latest)->uuid) != row[3]) continue;
      catalog.Take()->Run("UPDATE tables SET metadata_file = $2 WHERE id = $1", row[0], latest);
      names.push_back(TableName{rows::FromKey(row[1]), row[2]}.ToString());
    } catch (const Error&) {
      continue;  // The table's first use says what is missing.
    }
  }
  return names;
}

}  // namespace tarn
