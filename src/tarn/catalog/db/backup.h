#pragma once

#include <iosfwd>

#include "tarn/catalog/db/database.h"
#include "tarn/storage/object_store.h"

namespace tarn {

// A backup is lines of JSON: a header with the schema's version, a line for each row, and a last line with their
// count. It can be restored into either kind of database. The functions return that count.

/// Writes a backup of one consistent state of the catalog. Other processes may keep committing.
size_t BackUp(DatabasePool& catalog, std::ostream& out);

/// The same, from the read transaction that is open on `database`, and without maintenance's deletions and runs.
size_t BackUpWithoutMaintenance(Database& database, std::ostream& out);

/// Throws Error (kNotEmpty) unless a whole backup can be restored into this catalog.
void RequireEmptyCatalog(Database& database);

/// A backup cannot tell which of its tokens have been revoked since it was taken.
enum class RestoredTokens : uint8_t { kNone, kAll };

/// Restores all of a backup or none. Throws Error if it is damaged, or if the catalog has tables.
size_t Restore(DatabasePool& catalog, std::istream& in, RestoredTokens tokens = RestoredTokens::kNone);

/// For use after a restore: points each table or view whose recorded metadata file has since been deleted at its latest
/// metadata file. Returns their names.
std::vector<std::string> RepointToLatestMetadata(DatabasePool& catalog, ObjectStore& store);

}  // namespace tarn
