#include "tarn/sql/statements/statements.h"

#include <map>

#include "tarn/base/error.h"
#include "tarn/base/text.h"
#include "tarn/sql/statement_options.h"

namespace tarn {
namespace {

/// `SET spark.wap.branch = audit-branch`, whose value needs no quotes, and RESET.
std::string SetStatement(ClientContext& context, Tokens& tokens) {
  static const std::map<std::string, std::string SparkSettings::*> kSettings = {
      {"spark.sql.sources.partitionoverwritemode", &SparkSettings::overwrite_mode},
      {"spark.wap.branch", &SparkSettings::audit_branch},
      {"spark.wap.id", &SparkSettings::audit_id}};
  const bool sets = tokens.Next().Is("SET");
  const std::string name = Join(tokens.TakeDottedName(), ".");
  const auto setting = kSettings.find(Lower(name));
  if (setting == kSettings.end()) {
    throw Error(ErrorKind::kUnsupported,
                "there is no setting {}; of Spark's, Tarn has spark.wap.branch, spark.wap.id and "
                "spark.sql.sources.partitionOverwriteMode",
                name);
  }
  std::string value;
  if (sets) {
    tokens.Expect("=");
    if (tokens.AtEnd()) tokens.Fail("a value");
    const size_t first = tokens.position();
    while (!tokens.AtEnd()) tokens.Next();
    value = tokens.position() == first + 1 ? tokens.Peek(-1).value : tokens.TextSince(first);
  }
  tokens.ExpectEnd();
  if (!value.empty() && setting->second == &SparkSettings::overwrite_mode) {
    value = Lower(value);
    if (value != "static" && value != "dynamic")
      throw Error(ErrorKind::kInvalidInput, "{} cannot be '{}'; use static or dynamic", name, value);
  }
  SparkSettings::Of(context).*setting->second = value;
  return "";
}

}  // namespace

StatementHandler* FindHandler(Tokens& tokens) {
  static constexpr auto kHandlers = std::to_array<std::pair<std::string_view, StatementHandler*>>({
      {"CREATE TABLE", CreateTableStatement},
      {"CREATE OR REPLACE TABLE", CreateTableStatement},
      {"REPLACE TABLE", CreateTableStatement},
      {"DROP TABLE", DropTableStatement},
      {"INSERT INTO", InsertStatement},
      {"INSERT OVERWRITE", InsertStatement},
      {"ALTER TABLE", AlterStatement},
      {"ALTER VIEW", AlterStatement},
      {"ALTER SCHEMA", AlterSchemaStatement},
      {"ALTER NAMESPACE", AlterSchemaStatement},
      {"COMMENT ON", CommentStatement},
      {"CREATE VIEW", CreateViewStatement},
      {"CREATE OR REPLACE VIEW", CreateViewStatement},
      {"CREATE MATERIALIZED VIEW", CreateMaterializedStatement},
      {"CREATE OR REPLACE MATERIALIZED VIEW", CreateMaterializedStatement},
      {"ALTER MATERIALIZED VIEW", ChangeMaterializedStatement},
      {"DROP MATERIALIZED VIEW", ChangeMaterializedStatement},
      {"REFRESH", RefreshStatement},
      {"EXPLAIN REFRESH", RefreshStatement},
      {"SHOW MATERIALIZED VIEWS", ShowMaterializedStatement},
      {"SHOW VIEWS", ShowViewsStatement},
      {"SHOW TBLPROPERTIES", ShowPropertiesStatement},
      {"SHOW CREATE", ShowCreateStatement},
      {"DESCRIBE EXTENDED", DescribeStatement},
      {"DESCRIBE FORMATTED", DescribeStatement},
      {"DESCRIBE TABLE EXTENDED", DescribeStatement},
      {"SHOW TABLES", ShowTablesStatement},
      {"CREATE CATALOG", CreateCatalogStatement},
      {"DROP CATALOG", DropCatalogStatement},
      {"SHOW CATALOGS", ShowCatalogsStatement},
      {"CREATE USER", PrincipalStatement},
      {"CREATE SERVICE", PrincipalStatement},
      {"CREATE GROUP", PrincipalStatement},
      {"ALTER USER", PrincipalStatement},
      {"ALTER SERVICE", PrincipalStatement},
      {"ALTER GROUP", PrincipalStatement},
      {"DROP USER", PrincipalStatement},
      {"DROP SERVICE", PrincipalStatement},
      {"DROP GROUP", PrincipalStatement},
      {"CREATE ROLE", PrincipalStatement},
      {"ALTER ROLE", PrincipalStatement},
      {"DROP ROLE", PrincipalStatement},
      {"SHOW ROLES", ShowAccessStatement},
      {"SHOW DROPPED", ShowAccessStatement},
      {"CANCEL", CancelRunningStatement},
      {"UNDROP", UndropStatement},
      {"RESTORE", RestoreStatement},
      {"GRANT", GrantStatement},
      {"REVOKE", GrantStatement},
      {"CREATE ROW FILTER", CreateRuleStatement},
      {"CREATE OR REPLACE ROW FILTER", CreateRuleStatement},
      {"CREATE MASK", CreateRuleStatement},
      {"CREATE OR REPLACE MASK", CreateRuleStatement},
      {"DROP RULE", DropRuleStatement},
      {"DROP ROW FILTER", DropRuleStatement},
      {"DROP MASK", DropRuleStatement},
      {"SHOW RULES", ShowAccessStatement},
      {"SHOW GRANTS", ShowAccessStatement},
      {"SHOW USERS", ShowAccessStatement},
      {"SHOW SERVICES", ShowAccessStatement},
      {"SHOW GROUPS", ShowAccessStatement},
      {"SHOW MEMBERS", ShowAccessStatement},
      {"SHOW TOKENS", ShowAccessStatement},
      {"SET spark .", SetStatement},
      {"RESET spark .", SetStatement},
  });
  const auto found = std::ranges::find_if(kHandlers, [&](const auto& entry) { return tokens.IsAt(entry.first); });
  return found == kHandlers.end() ? nullptr : found->second;
}

}  // namespace tarn
