#include "tarn/access/statements/statement_record.h"

#include <algorithm>

#include "tarn/base/text.h"

namespace tarn {
namespace {

constexpr size_t kMostLoggedCharacters = 8000;
constexpr std::string_view kHiddenText = "***";

/// Hides Tarn's tokens, and the password and query of each URL.
std::string WithoutCredentials(std::string text) {
  constexpr std::string_view kPrefix = "tarn_";
  constexpr size_t kLeastTokenDigits = 32;
  for (size_t at = text.find(kPrefix); at != std::string::npos; at = text.find(kPrefix, at)) {
    at += kPrefix.size();
    const size_t digits = std::min(text.find_first_not_of("0123456789abcdef", at), text.size()) - at;
    if (digits >= kLeastTokenDigits) text.replace(at, digits, kHiddenText);
  }
  for (size_t at = text.find("://"); at != std::string::npos; at = text.find("://", at)) {
    at += 3;
    const std::string url = text.substr(at, text.find_first_of("'\" \n", at) - at);
    if (const size_t query = url.find('?'); query != std::string::npos && url.find('=', query) != std::string::npos)
      text.replace(at + query + 1, url.size() - query - 1, kHiddenText);
    if (const size_t user = url.substr(0, url.find('?')).rfind('@'); user != std::string::npos && url.find(':') < user)
      text.replace(at, user, kHiddenText);
  }
  return text;
}

/// Hides each string. Where it is not sure to see a string's end, it hides all the rest.
std::string WithoutStrings(std::string_view text) {
  std::string kept;
  while (!text.empty()) {
    const size_t open = std::min({text.find_first_of("'\"$"), text.find("--"), text.find("/*"), text.size()});
    kept += text.substr(0, open);
    if (open == text.size()) break;
    const size_t close = text[open] == '\'' ? text.find('\'', open + 1) : std::string_view::npos;
    if (close == std::string_view::npos || text[close - 1] == '\\') return kept.append(kHiddenText);
    kept += SqlString(kHiddenText);
    text.remove_prefix(close + 1);
  }
  return kept;
}

/// Hides each string, number and comment, and keeps names. Where it is not sure to see one's end, it hides all the
/// rest.
std::string WithoutConstants(std::string_view text) {
  const auto is_word = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c >= 0x80; };
  const auto is_digit = [](std::string_view rest) { return !rest.empty() && rest[0] >= '0' && rest[0] <= '9'; };
  std::string kept;
  while (!text.empty()) {
    size_t length = std::ranges::find_if_not(text.substr(1), is_word) - text.begin();
    bool hides = is_digit(text);
    if (text[0] == '\'' || text[0] == '"') {
      length = text.find(text[0], 1) + 1;
      hides = text[0] == '\'';
      if (length == 0 || text[length - 2] == '\\') return kept.append(kHiddenText);
    } else if (text.starts_with("--")) {
      length = std::min(text.find('\n'), text.size());
      hides = true;
    } else if (text.starts_with("/*")) {
      length = text.find("*/", 2) + 2;
      hides = true;
      if (length == 1 || text.substr(2, length - 2).contains("/*")) return kept.append(kHiddenText);
    } else if (text[0] == '$' && text.substr(length).starts_with('$')) {
      return kept.append(kHiddenText);
    } else if (!is_word(text[0]) && text[0] != '$') {
      length = 1;
    }
    kept += hides ? kHiddenText : text.substr(0, length);
    text.remove_prefix(length);
  }
  return kept;
}

std::string Shortened(std::string_view text) {
  return std::string(IsValidUtf8(text) && !text.contains('\0') ? Utf8Prefix(text, kMostLoggedCharacters)
                                                               : "(not text)");
}

}  // namespace

bool MayHoldSecret(std::string_view statement) {
  const std::string lower = Lower(statement);
  const auto has = [&](std::string_view word) { return lower.contains(word); };
  return std::ranges::any_of(
             std::array{"secret", "password", "token", "credential", "access_key", "encryption", "attach", "forget"},
             has) ||
         (has("catalog") && has("type"));
}

std::string LoggedText(std::string_view statement) {
  std::string text = WithoutCredentials(Shortened(Trim(statement)));
  if (!MayHoldSecret(statement)) return text;
  // The options of CREATE SECRET need no quotes.
  const std::string lower = Lower(text);
  if (const size_t options = lower.find('(', lower.find(" secret"));
      options != std::string::npos && lower.contains("create"))
    text = text.substr(0, options + 1).append(kHiddenText) + ')';
  return WithoutStrings(text);
}

std::string LoggedError(std::string_view message) { return WithoutCredentials(Shortened(message)); }

StatementRecord WithoutValues(StatementRecord record) {
  if (!record.error.empty() && record.outcome != StatementOutcome::kCancelled)
    record.error = "(not kept, since it may quote a value of an encrypted table)";
  if (!record.ingest) record.text = WithoutConstants(record.text);
  return record;
}

Json ToJson(const StatementRecord& record) {
  Json json = {{"id", record.id},
               {"principal", record.principal},
               {"client", record.client},
               {"text", record.text},
               {"started-ms", record.started_ms},
               {"duration-ms", record.duration_ms},
               {"outcome", EnumName(record.outcome)},
               {"error", record.error},
               {"rows", record.usage.rows},
               {"bytes", record.usage.bytes},
               {"memory-bytes", record.usage.memory_bytes}};
  if (const auto& ingest = record.ingest) {
    json["ingest"] = {
        {"name", ingest->name},         {"namespace", ingest->table.space},     {"table", ingest->table.name},
        {"lag-unit", ingest->lag_unit}, {"committed-ms", ingest->committed_ms}, {"dead-letters", ingest->dead_letters}};
    SetIfPresent(json["ingest"], "lag", ingest->lag);
    SetIfPresent(json["ingest"], "rows-per-second", ingest->rows_per_second);
    SetIfPresent(json["ingest"], "retained-bytes", ingest->retained_bytes);
    SetIfPresent(json["ingest"], "stopped-tables", ingest->stopped_tables);
  }
  return json;
}

StatementRecord StatementFromJson(const Json& json) {
  const auto text = [](const Json& object, const char* key) { return Shortened(object.at(key).get<std::string>()); };
  StatementRecord record{
      .id = text(json, "id"),
      .principal = text(json, "principal"),
      .client = text(json, "client"),
      .text = text(json, "text"),
      .started_ms = json.at("started-ms"),
      .duration_ms = json.at("duration-ms"),
      .outcome = ParseEnum<StatementOutcome>(text(json, "outcome")).value_or(StatementOutcome::kLost),
      .error = text(json, "error"),
      .usage = {json.at("rows"), json.at("bytes"), json.at("memory-bytes")}};
  if (const Json* ingest = FindMember(json, "ingest")) {
    record.ingest = {text(*ingest, "name"),
                     {ingest->at("namespace"), text(*ingest, "table")},
                     OptionalMember<int64_t>(*ingest, "lag"),
                     text(*ingest, "lag-unit"),
                     ingest->at("committed-ms"),
                     OptionalMember<int64_t>(*ingest, "rows-per-second"),
                     OptionalMember<int64_t>(*ingest, "retained-bytes"),
                     OptionalMember<int64_t>(*ingest, "stopped-tables"),
                     ingest->contains("dead-letters") ? text(*ingest, "dead-letters") : ""};
  }
  return record;
}

}  // namespace tarn
