#include "tarn/engine/duckdb/errors.h"

#include "tarn/base/text.h"
#include "tarn/engine/duckdb/diagnosis.h"
#include "tarn/engine/duckdb/duckdb.h"
#include "tarn/net/postgres_protocol.h"

namespace tarn {
namespace {

/// The extension that DuckDB's message advises installing; empty if it gives no such advice.
std::string AdvisedExtension(const std::string& message) {
  for (const std::string_view lead : {"using \"INSTALL ", "running:\nINSTALL "}) {
    if (const size_t at = message.find(lead); at != std::string::npos) {
      const std::string rest = message.substr(at + lead.size());
      return rest.substr(0, rest.find_first_of("; \n\""));
    }
  }
  return "";
}

}  // namespace

Error ToError(const std::exception& exception, std::string_view memory_option) {
  using enum duckdb::ExceptionType;
  const duckdb::ErrorData error(exception);
  const std::string message = MessageOf(exception);
  if (const std::string extension = AdvisedExtension(message); !extension.empty())
    return {ErrorKind::kUnsupported,
            "this needs DuckDB's extension {}, and Tarn loads none; export the rows to Parquet, CSV or JSON on disk "
            "or in S3, Azure or Google Cloud Storage",
            extension};
  switch (error.Type()) {
    case INTERRUPT: return {ErrorKind::kCancelled, "cancelled"};
    case NOT_IMPLEMENTED: return {ErrorKind::kUnsupported, "{}", message};
    case IO: return {ErrorKind::kIo, "{}", message};
    case OUT_OF_MEMORY:
      return {ErrorKind::kIo, "out of memory: {}; raise {} or lower --threads", message.substr(0, message.find('\n')),
              memory_option};
    default:
      // DuckDB's binder appends the line of SQL that it was at.
      return {Error::KindOfRecent(error.RawMessage().substr(0, error.RawMessage().rfind("\n\nLINE "))), "{}", message};
  }
}

Diagnosis Diagnose(const std::exception& exception) {
  using enum duckdb::ExceptionType;
  // Words that a message has, in this order, and its SQLSTATE. The first match counts.
  // clang-format off
  static constexpr auto kByWords = std::to_array<std::array<std::string_view, 3>>({
      {"duplicate key in table", "", "23505"}, {"violates primary key", "", "23505"}, {"violates unique", "", "23505"},
      {"is NOT NULL, and a row", "", "23502"}, {"NOT NULL constraint failed", "", "23502"},
      {"these rows break", "", "23514"}, {"CHECK constraint failed", "", "23514"},
      {"syntax error", "", "42601"}, {"division by zero", "", "22012"},
      {"Table with name", "does not exist", "42P01"}, {"View with name", "does not exist", "42P01"},
      {"Referenced table", "not found", "42P01"}, {"relation ", "does not exist", "42P01"},
      {"Referenced column", "not found", "42703"}, {"does not have a column", "", "42703"}, {"has no column", "", "42703"},
      {"Function with name", "does not exist", "42883"}, {"No function matches", "", "42883"},
      {"Type with name", "does not exist", "42704"}, {"chema ", "does not exist", "3F000"},
      {"able ", "already exists", "42P07"}, {"iew ", "already exists", "42P07"}, {"chema ", "already exists", "42P06"},
      {"Ambiguous reference", "", "42702"}, {"must appear in the GROUP BY", "", "42803"},
      {"More than one row returned", "", "21000"}, {"out of range", "", "22003"}, {"run it outside BEGIN", "", "25001"},
      {"call it outside BEGIN", "", "25001"}, {"field value", "", "22007"}, {"field format", "", "22007"}});
  static constexpr auto kByType = std::to_array<std::pair<duckdb::ExceptionType, std::string_view>>({
      {PARSER, "42601"}, {SYNTAX, "42601"}, {CONVERSION, "22P02"}, {OUT_OF_RANGE, "22003"}, {CONSTRAINT, "23000"},
      {OUT_OF_MEMORY, "53200"}, {PERMISSION, "42501"}, {BINDER, "42000"}, {CATALOG, "42704"}, {INTERNAL, "XX000"}});
  // clang-format on
  const duckdb::ErrorData error(exception);
  const std::string_view message = std::string_view(error.RawMessage()).substr(0, error.RawMessage().find('\n'));
  Diagnosis diagnosis;
  if (const auto found = error.ExtraInfo().find("position"); found != error.ExtraInfo().end())
    diagnosis.position = ParseNumber<size_t>(found->second);
  const auto* const by_words = std::ranges::find_if(kByWords, [&](const auto& entry) {
    const size_t at = message.find(entry[0]);
    return at != std::string_view::npos && message.substr(at).contains(entry[1]);
  });
  const auto* const by_type = std::ranges::find(kByType, error.Type(), [](const auto& entry) { return entry.first; });
  if (by_type != kByType.end()) diagnosis.sql_state = by_type->second;
  if (by_words != kByWords.end()) diagnosis.sql_state = (*by_words)[2];
  return diagnosis;
}

std::string Diagnosis::StateOf(const Error& error) const {
  using enum ErrorKind;
  const bool kind_says_more =
      sql_state.empty() ||
      std::ranges::contains(std::array{kForbidden, kCancelled, kConflict, kCommitUnknown, kUnsupported}, error.kind());
  return kind_says_more ? postgres::SqlStateOf(error) : std::string(sql_state);
}

std::string WithoutSqlLine(std::string message) {
  const size_t start = message.rfind("\n\nLINE ");
  const size_t mark = message.rfind('^');
  if (start != std::string::npos && mark != std::string::npos && mark > start) message.erase(start, mark + 1 - start);
  return message;
}

bool IsMissingTable(const std::string& message) {
  return message.contains("Table with name") && message.contains("does not exist");
}

// The message reads: Table with name "shop.orders" does not exist because schema "shop" does not exist.
std::optional<std::pair<std::string, std::string>> TableInMissingSchema(const std::string& message) {
  const std::vector<std::string> quoted = Split(message, '"');
  if (!message.contains("because schema") || quoted.size() <= 3) return std::nullopt;
  return std::pair(quoted[3], quoted[1].substr(std::min(quoted[3].size() + 1, quoted[1].size())));
}

}  // namespace tarn
