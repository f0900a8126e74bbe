// UNDROP and RESTORE TABLE.

#include "tarn/base/text.h"
#include "tarn/catalog/materialized_views.h"
#include "tarn/sql/catalog/lake_catalog.h"
#include "tarn/sql/catalog/lake_schema.h"
#include "tarn/sql/statements/statements.h"

namespace tarn {

std::string UndropStatement(ClientContext& context, Tokens& tokens) {
  tokens.Expect("UNDROP");
  const bool is_materialized = tokens.IsAt("MATERIALIZED VIEW") && tokens.Accept("MATERIALIZED");
  if (!tokens.Peek().IsAny({"TABLE", "VIEW", "SCHEMA", "NAMESPACE"}))
    tokens.Fail("TABLE, VIEW, MATERIALIZED VIEW or SCHEMA");
  const Token kind = tokens.Next();
  std::vector<std::string> name = tokens.TakeDottedName();
  tokens.ExpectEnd();
  const bool is_schema = kind.IsAny({"SCHEMA", "NAMESPACE"});
  const auto place =
      PlaceInLake(context, is_schema ? std::vector<std::string>{kLakeName, kDefaultNamespace, "any"} : name);
  if (!place) throw Error(ErrorKind::kInvalidInput, "the name {} is outside the lake", Join(name, "."));
  if (is_schema && name.size() > 1 && EqualsIgnoringCase(name[0], kLakeName)) name.erase(name.begin());
  if (is_materialized) place->Change(context).UndropTable(DefinitionOf(place->name), Relation::kView);
  if (is_schema)
    place->Change(context).UndropNamespace(Split(Join(name, "."), '.'));
  else
    place->Change(context).UndropTable(place->name,
                                       kind.Is("VIEW") && !is_materialized ? Relation::kView : Relation::kTable);
  return "";
}

std::string RestoreStatement(ClientContext& /*context*/, Tokens& tokens) {
  tokens.Expect("RESTORE");
  tokens.Accept("TABLE");
  const std::string table = SqlString(QuoteDottedName(tokens.TakeDottedName()));
  tokens.Accept("TO");
  if (!tokens.Peek().IsAny({"TIMESTAMP", "VERSION"})) tokens.Fail("TO TIMESTAMP or TO VERSION");
  const bool by_time = tokens.Next().Is("TIMESTAMP");
  tokens.Accept("AS OF");
  if (tokens.AtEnd()) tokens.Fail(by_time ? "a time" : "a snapshot id, a branch or a tag");
  // As a TIMESTAMP, a literal would lose the zone that it names.
  if (by_time && tokens.Peek(1).kind == Token::Kind::kString) tokens.Accept("TIMESTAMP");
  const std::string value = Format("({}\n)", tokens.Rest());
  if (by_time) return Format("CALL rollback_to_timestamp({}, {})", table, value);
  return Format(
      "CALL set_current_snapshot({0}, TRY_CAST({1} AS BIGINT), CASE WHEN TRY_CAST({1} AS BIGINT) IS NULL THEN "
      "{1}::VARCHAR END)",
      table, value);
}

}  // namespace tarn
