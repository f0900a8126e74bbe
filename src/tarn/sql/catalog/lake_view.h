#pragma once

#include <memory>
#include <string>

#include "tarn/engine/duckdb/duckdb.h"
#include "tarn/table/commit/transaction.h"

namespace tarn {

class LakeSchema;
class Tokens;
struct LakeName;

/// The SQL dialect in which Tarn stores a view's query, and the only dialect that it can run.
inline constexpr std::string_view kViewDialect = "duckdb";

/// The catalog entry for an Iceberg view. A view that cannot be loaded or run can still be listed and dropped.
[[nodiscard]] std::unique_ptr<duckdb::CatalogEntry> ViewEntry(ClientContext& context, LakeSchema& parent,
                                                              const TableName& name);

/// Reads the names, and any comments, that may follow a view's name in brackets.
[[nodiscard]] std::vector<Field> TakeViewColumns(Tokens& tokens);

/// Gives `columns`, which has those that the user named, all that the query has. Returns the version to store.
[[nodiscard]] ViewVersion BindViewQuery(ClientContext& context, const LakeName& place, const std::string& sql,
                                        std::vector<Field>& columns);

}  // namespace tarn
