#pragma once

#include "tarn/engine/duckdb/duckdb.h"

namespace tarn {

/// Encrypts the files to which DuckDB spills, since any of them may hold rows of an encrypted table.
///
/// DuckDB's own setting for this needs an extension. It also encrypts a block where it lies in memory, so a write that
/// fails leaves wrong bytes in a block that another query may be using.
void EncryptSpills(duckdb::DatabaseInstance& database);

}  // namespace tarn
