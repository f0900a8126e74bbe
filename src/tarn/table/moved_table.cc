#include "tarn/table/moved_table.h"

#include "tarn/base/error.h"

namespace tarn {
namespace {

bool IsMoved(ObjectStore& store, const TableMetadata& table, const Location& file) {
  if (Location(table.location).Contains(file)) return false;
  if (table.snapshots.empty() || table.snapshots.back().manifest_list.empty())
    return !table.properties.contains("write.metadata.path");
  const Location list(table.snapshots.back().manifest_list);
  const Location beside = file.Parent() / list.name();
  return beside != list && store.Exists(beside);
}

}  // namespace

void CheckNotMoved(ObjectStore& store, const TableMetadata& table, const Location& file) {
  if (IsMoved(store, table, file))
    throw Error(ErrorKind::kInvalidInput,
                "cannot register {}: the table records its files as being under {}; copy its rows with "
                "CREATE TABLE ... AS FROM iceberg_scan(..., allow_moved_paths => true)",
                file.uri(), table.location);
}

}  // namespace tarn
