#pragma once

#include "tarn/engine/duckdb/context.h"
#include "tarn/engine/duckdb/duckdb.h"
#include "tarn/storage/object_store.h"

namespace tarn {

/// Lets DuckDB read through `store`, which must outlive the database. A table's file is opened by the path that
/// StoreFile returns, and any other file in an object store by its URI or a glob.
void MountStore(duckdb::DatabaseInstance& database, ObjectStore& store);

/// Describes `input` as a file that DuckDB can open, under the name of `file`. `input` must outlive DuckDB's handles.
[[nodiscard]] duckdb::OpenFileInfo StoreFile(const Location& file, InputFile& input);

}  // namespace tarn
