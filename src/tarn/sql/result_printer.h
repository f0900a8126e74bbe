#pragma once

#include <vector>

#include "tarn/engine/duckdb.h"
#include "tarn/sql/session.h"

namespace tarn {

/// Prints all of `result`. CSV and JSON go out as the rows arrive.
void PrintResult(ClientContext& context, duckdb::QueryResult& result, const Output& output);

/// Reads until the end, or until `wants_more` is false of a row that it has read.
[[nodiscard]] std::vector<TextRow> ReadAsText(ClientContext& context, duckdb::QueryResult& result,
                                              const std::function<bool(const TextRow&)>& wants_more = {});

}  // namespace tarn
