#pragma once

#include "tarn/engine/duckdb/duckdb.h"

namespace tarn {

/// Returns the next rows of `result`, or null at its end. Throws the query's error. Use it in place of `Fetch`, which
/// may report a streaming query that failed on another thread as interrupted. If the query is part of the statement of
/// another connection, `outer`, it stops when that is cancelled.
[[nodiscard]] duckdb::unique_ptr<DataChunk> NextChunk(duckdb::QueryResult& result,
                                                      const ClientContext* outer = nullptr);

/// Runs a query, which is part of the statement of the connection `outer`, until its result can be read.
[[nodiscard]] duckdb::unique_ptr<duckdb::QueryResult> AwaitResult(duckdb::PendingQueryResult& pending,
                                                                  const ClientContext& outer);

}  // namespace tarn
