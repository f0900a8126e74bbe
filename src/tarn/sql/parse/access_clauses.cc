#include "tarn/sql/parse/access_clauses.h"

#include "tarn/base/error.h"
#include "tarn/base/text.h"
#include "tarn/sql/catalog/lake_catalog.h"

namespace tarn {

PrincipalKind TakePrincipalKind(Tokens& tokens) {
  return tokens.Accept("ROLE") ? PrincipalKind::kGroup : FromWord<PrincipalKind>(kPrincipalWords, tokens.Next().value);
}

Subject TakeSubject(Tokens& tokens, std::optional<PrincipalKind> usual) {
  Subject subject{usual};
  const bool has_kind = tokens.Peek(1).is_name() || tokens.Peek(1).kind == Token::Kind::kString;
  if (has_kind && tokens.Peek().IsAny({"USER", "SERVICE", "GROUP", "ROLE"}) && !tokens.Peek(1).IsAny({"TO", "FROM"}) &&
      !(usual && tokens.Peek(1).IsAny({"ADD", "DROP", "REMOVE", "ENABLE", "DISABLE", "SET"}))) {
    subject.kind = TakePrincipalKind(tokens);
    if (subject.kind == PrincipalKind::kService && tokens.Peek(1).is_name()) tokens.Accept("PRINCIPAL");
  }
  subject.name = tokens.Peek().kind == Token::Kind::kString ? tokens.TakeString() : tokens.TakeName();
  if (tokens.Peek().IsAny({"@", ".", "-"}))
    tokens.Fail("the name in double quotes, since it has other characters than letters, digits and _");
  return subject;
}

Securable TakeSecurable(Tokens& tokens, const std::string& current_schema) {
  const auto names = [&](std::string_view word) { return tokens.Peek(1).is_name() && tokens.Accept(word); };
  if (!tokens.Peek(1).Is(".") && tokens.Accept("CATALOG")) {
    if (!tokens.Peek().is_name() || tokens.Peek().IsAny({"TO", "FROM", "FOR"}) || tokens.Accept(kLakeName)) return {};
    return {ObjectKind::kSchema, {tokens.TakeName()}};
  }
  Securable object{ObjectKind::kTable};
  if (names("SCHEMA") || names("NAMESPACE"))
    object.kind = ObjectKind::kSchema;
  else if (names("VIEW"))
    object.kind = ObjectKind::kView;
  else if (!tokens.Accept("MATERIALIZED VIEW"))
    names("TABLE");
  std::vector<std::string> parts = tokens.TakeDottedName();
  if (parts.size() > 1 && EqualsIgnoringCase(parts[0], kLakeName)) parts.erase(parts.begin());
  if (object.is_relation()) {
    object.name = parts.back();
    parts.pop_back();
  }
  object.space = {parts.empty() ? current_schema : Join(parts, ".")};
  return object;
}

}  // namespace tarn
