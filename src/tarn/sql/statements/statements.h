#pragma once

#include <string>

#include "tarn/access/model.h"
#include "tarn/engine/duckdb/duckdb.h"
#include "tarn/sql/catalog/table_names.h"
#include "tarn/sql/parse/tokens.h"

namespace tarn {

/// Parses a statement that DuckDB cannot parse or carry out, and does Tarn's part of it in the open transaction.
/// Returns the SQL left for DuckDB to run: nothing, a translation, or the original if it does not concern Tarn's
/// catalog.
using StatementHandler = std::string(ClientContext& context, Tokens& tokens);

/// The handler for a statement that starts with these tokens; null if DuckDB needs no help.
[[nodiscard]] StatementHandler* FindHandler(Tokens& tokens);

StatementHandler CreateTableStatement;
StatementHandler DropTableStatement;
StatementHandler InsertStatement;
StatementHandler AlterStatement;
StatementHandler AlterSchemaStatement;
StatementHandler CommentStatement;
StatementHandler CreateViewStatement;
StatementHandler CreateMaterializedStatement;
StatementHandler ChangeMaterializedStatement;
StatementHandler RefreshStatement;
StatementHandler ShowMaterializedStatement;
StatementHandler ShowViewsStatement;
StatementHandler ShowPropertiesStatement;
StatementHandler ShowCreateStatement;
StatementHandler DescribeStatement;
StatementHandler ShowTablesStatement;
StatementHandler CreateCatalogStatement;
StatementHandler DropCatalogStatement;
StatementHandler ShowCatalogsStatement;
StatementHandler PrincipalStatement;
StatementHandler GrantStatement;
StatementHandler CreateRuleStatement;
StatementHandler DropRuleStatement;
StatementHandler ShowAccessStatement;
StatementHandler CancelRunningStatement;
StatementHandler UndropStatement;
StatementHandler RestoreStatement;

/// Makes `listing` the statement's answer, and returns the query that reads it through ShownFunction().
[[nodiscard]] std::string Show(ClientContext& context, Listing listing);
[[nodiscard]] duckdb::TableFunction ShownFunction();

/// Stages a change of a column's type with USING, from the word ALTER before the column's name on. Returns the INSERT
/// that must then write the rows anew in the same transaction.
[[nodiscard]] std::string StageColumnRewrite(ClientContext& context, Tokens& tokens, const LakeName& table);

// The actions of ALTER TABLE. Each function reads nothing and returns false if the next action is not one it handles.

[[nodiscard]] bool AlterColumns(ClientContext& context, Tokens& tokens, StagedTable& table);
[[nodiscard]] bool AlterRefs(Tokens& tokens, StagedTable& table);

/// See Session::BindRule.
void BindRule(ClientContext& context, AccessChange& change);

}  // namespace tarn
