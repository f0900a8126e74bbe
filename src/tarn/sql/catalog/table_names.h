#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tarn/engine/duckdb/duckdb.h"
#include "tarn/sql/catalog/lake_table.h"
#include "tarn/table/commit/transaction.h"

namespace tarn {

class LakeSchema;

/// The name of a table or view in Tarn's catalog. Nothing need exist under that name yet.
struct LakeName {
  LakeSchema& schema;
  TableName name;
  bool is_view = false;

  /// Returns the open transaction, after marking it as one that writes.
  [[nodiscard]] Transaction& Change(ClientContext& context) const;

  /// Throws Error (kInvalidInput) if a statement that starts with `verb` took a table for a view, or the reverse.
  void CheckKind(bool says_view, std::string_view verb) const;
};

/// Whether `table` is a materialized view whose definition the caller can see. It does not load the table.
[[nodiscard]] bool HasDefinition(const LakeName& table);

/// Splits `catalog.schema.table` into its parts. Leading parts may be left out, and any part may be quoted.
[[nodiscard]] std::vector<std::string> ParseDottedName(const std::string& text);

/// Joins the parts into a dotted SQL name, quoted so that they may contain any character.
[[nodiscard]] std::string QuoteDottedName(const std::vector<std::string>& parts);

/// The table or view that a query would find under this name; null if there is none. Needs an open transaction.
[[nodiscard]] duckdb::CatalogEntry* FindRelation(ClientContext& context, const std::vector<std::string>& name);

/// Like FindRelation, but returns the name in Tarn's catalog, or nothing if the relation is in another database. Throws
/// if there is no such table or view.
[[nodiscard]] std::optional<LakeName> FindInLake(ClientContext& context, const std::vector<std::string>& name);

/// The name that CREATE would give a new table; empty if it would be in another database. Throws if there is no such
/// schema.
[[nodiscard]] std::optional<LakeName> PlaceInLake(ClientContext& context, const std::vector<std::string>& name);

/// Whether `name` is not itself a table, but a Tarn table's name plus one more part, as in `shop.orders.files`.
[[nodiscard]] bool ExtendsLakeTable(ClientContext& context, const std::vector<std::string>& name);

/// Throws unless `name` is a table in Tarn's catalog.
[[nodiscard]] LakeTable& FindLakeTable(ClientContext& context, const std::vector<std::string>& name);

}  // namespace tarn
