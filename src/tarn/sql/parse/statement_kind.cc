#include "tarn/sql/parse/statement_kind.h"

#include "tarn/base/text.h"

namespace tarn {
namespace {

/// The word after CREATE, ALTER or DROP, and after any OR REPLACE.
const Token& ObjectWord(const Tokens& tokens) { return tokens.Peek(tokens.Peek(1).Is("OR") ? 3 : 1); }

}  // namespace

bool ChangesLake(const Tokens& tokens) {
  if (tokens.Peek().IsAny({"WITH", "EXPLAIN"})) {
    for (Tokens rest = tokens; !rest.AtEnd(); rest.SkipGroup()) {
      if (rest.Peek().IsAny({"INSERT", "UPDATE", "DELETE", "MERGE", "CREATE"})) return true;
    }
  }
  if (tokens.Peek().Is("CREATE")) return !ObjectWord(tokens).IsAny({"TEMP", "TEMPORARY", "LOCAL"});
  return tokens.Peek().IsAny({"INSERT", "UPDATE", "DELETE", "MERGE", "TRUNCATE", "REPLACE", "ALTER", "DROP", "COMMENT",
                              "UNDROP", "RESTORE", "EXECUTE", "CALL", "GRANT", "REVOKE", "REFRESH"});
}

bool CommitsItself(const Tokens& tokens) {
  return tokens.Peek().IsAny({"CALL", "GRANT", "REVOKE", "CANCEL"}) ||
         (tokens.Peek().IsAny({"CREATE", "ALTER", "DROP"}) &&
          ObjectWord(tokens).IsAny({"USER", "SERVICE", "GROUP", "ROLE", "ROW", "MASK", "RULE", "CATALOG"}));
}

bool RewritesColumn(std::string_view statement) {
  if (statement.size() > (1 << 20) || !Lower(statement).contains("using")) return false;
  Tokens tokens(statement);
  if (!tokens.Accept("ALTER TABLE")) return false;
  while (!tokens.AtEnd() && !tokens.Peek().Is("USING")) tokens.SkipGroup();
  return !tokens.AtEnd();
}

}  // namespace tarn
