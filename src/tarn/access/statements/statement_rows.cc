#include "tarn/access/statements/statement_rows.h"

#include <ranges>

#include "tarn/base/text.h"

namespace tarn {
namespace {

constexpr int64_t kMostStatements = 200'000;
/// A running statement that its process has not mentioned for this long is lost.
constexpr int64_t kLostAfterMs = 30'000;

StatementRecord StoredStatement(const std::string& json, const std::string& seen_ms, int64_t now_ms) {
  StatementRecord record = ReadJson(json, StatementFromJson);
  if (record.outcome == StatementOutcome::kRunning && std::stoll(seen_ms) < now_ms - kLostAfterMs)
    record.outcome = StatementOutcome::kLost;
  return record;
}

bool HasWord(const std::string& text, const std::string& word) {
  const auto is_letter = [&](size_t at) {
    return at < text.size() && (std::isalnum(static_cast<unsigned char>(text[at])) != 0 || text[at] == '_');
  };
  for (size_t at = text.find(word); at != std::string::npos; at = text.find(word, at + 1)) {
    if (!is_letter(at - 1) && !is_letter(at + word.size())) return true;
  }
  return false;
}

std::string NumberOrNothing(std::optional<int64_t> number) { return number ? std::to_string(*number) : ""; }
std::string TimeOrNothing(int64_t ms) { return ms == 0 ? "" : std::to_string(ms); }

}  // namespace

Cancellations WriteStatements(Database& database, std::span<const StatementRecord> records, int64_t now_ms,
                              std::chrono::milliseconds keep) {
  Cancellations cancelled;
  int64_t number = std::stoll(database.Column("SELECT coalesce(max(number), 0) FROM statements").at(0));
  // Any statement might reach an encrypted table, as through a view. An ingest names its schema.
  const std::vector<std::string> encrypted = database.Column(
      "SELECT namespace FROM encrypted_tables JOIN tables ON id = table_id UNION SELECT namespace FROM "
      "encrypted_tables "
      "JOIN dropped_tables ON id = table_id UNION SELECT name FROM namespaces WHERE properties LIKE "
      "'%\"encryption.key-id\"%'");
  for (const StatementRecord& record : records) {
    const bool hides_values = std::ranges::any_of(encrypted, [&](const std::string& space) {
      return !record.ingest ||
             Lower(rows::Key(record.ingest->table.space)).contains(Lower(rows::FromKey(space).back()));
    });
    const bool is_running = record.outcome == StatementOutcome::kRunning;
    const auto by = database.Column(
        "INSERT INTO statements VALUES ($1, $2, $3, $4, $5, $6, $7, '', $8) ON CONFLICT (id) DO UPDATE SET "
        "is_running = excluded.is_running, seen_ms = excluded.seen_ms, keep_until_ms = excluded.keep_until_ms, record "
        "= "
        "excluded.record WHERE statements.principal_id = excluded.principal_id AND statements.is_running = 1 RETURNING "
        "cancelled_by",
        record.id, number + 1, record.principal_id, record.ingest ? record.ingest->name : "", is_running, now_ms,
        now_ms + keep.count() + (is_running ? kLostAfterMs : 0),
        ToJson(hides_values ? WithoutValues(record) : record).dump());
    ++number;
    if (is_running && !by.empty() && !by[0].empty()) cancelled[record.id] = by[0];
  }
  database.Run("DELETE FROM statements WHERE keep_until_ms <= $1", now_ms);
  database.Run("DELETE FROM statements WHERE number <= $1", number - kMostStatements);
  return cancelled;
}

void CancelStatement(Database& database, const Caller& caller, const std::string& id, int64_t now_ms) {
  if (!IsValidUtf8(id) || id.contains('\0') ||
      database
          .Run("UPDATE statements SET cancelled_by = $2 WHERE id = $1 AND is_running = 1 AND seen_ms >= $3 AND "
               "(principal_id = $4 OR $5 = '1') RETURNING 1",
               id, caller.self().id.empty() ? "an administrator" : caller.self().name, now_ms - kLostAfterMs,
               caller.self().id, caller.is_administrator())
          .empty())
    throw Error(ErrorKind::kNotFound,
                "no statement that you may cancel is running with that id; running_statements() lists them");
}

void EraseStatementsWith(Database& database, const std::string& word) {
  const std::string quoted = Json(Lower(word)).dump();
  for (const Database::Row& row :
       database.Run("SELECT id, record FROM statements WHERE length(replace(lower(record), $1, '')) < length(record)",
                    quoted.substr(1, quoted.size() - 2))) {
    StatementRecord record = ReadJson(row[1], StatementFromJson);
    if (!HasWord(Lower(record.text), Lower(word))) continue;
    if (!record.ingest) record.text = "(erased)";
    if (!record.error.empty()) record.error = "(erased)";
    database.Run("UPDATE statements SET record = $2 WHERE id = $1", row[0], ToJson(record).dump());
  }
}

Listing ListStatements(Database& database, const Caller& caller, StatementState state, int64_t after, int64_t now_ms) {
  Listing listing{{"number", "id", "principal", "client", "text", "started_at", "duration_ms", "rows", "bytes",
                   "memory_bytes", "outcome", "error"}};
  for (const Database::Row& row : database.Run(
           Format(
               "SELECT number, record, seen_ms FROM statements WHERE {} (is_running = 1 AND seen_ms >= $1) AND number "
               "> $2 AND (principal_id = $3 OR $4 = '1') ORDER BY number LIMIT $5",
               state == StatementState::kRunning ? "" : "NOT"),
           now_ms - kLostAfterMs, after, caller.self().id, caller.is_administrator(), kStatementPageRows)) {
    const StatementRecord it = StoredStatement(row[1], row[2], now_ms);
    listing.rows.push_back({row[0], it.id, it.principal, it.client, it.text, std::to_string(it.started_ms),
                            std::to_string(it.duration_ms), std::to_string(it.usage.rows),
                            std::to_string(it.usage.bytes), std::to_string(it.usage.memory_bytes), EnumName(it.outcome),
                            it.error});
  }
  return listing;
}

std::vector<IngestStatus> ReadIngests(Database& database, const Caller& caller, int64_t now_ms) {
  std::map<std::pair<std::string, std::string>, IngestStatus> ingests;  // By name and principal.
  for (const Database::Row& row :
       database.Run("SELECT record, seen_ms, principal_id FROM statements WHERE ingest > '' ORDER BY number")) {
    const StatementRecord run = StoredStatement(row[0], row[1], now_ms);
    if (!run.ingest) continue;
    IngestStatus& status = ingests[{run.ingest->name, row[2]}];
    const int64_t committed_ms = std::max(status.progress.committed_ms, run.ingest->committed_ms);
    status.run = run;
    status.run.principal_id = row[2];
    status.progress = *run.ingest;
    status.progress.committed_ms = committed_ms;
    // A replication that is waiting out a failure is still running.
    if (run.error.empty() || run.outcome == StatementOutcome::kCancelled) continue;
    status.last_error = run.error;
    status.last_error_ms = run.started_ms + run.duration_ms;
  }
  std::vector<IngestStatus> visible;
  for (IngestStatus& status : std::views::values(ingests)) {
    if (status.run.principal_id == caller.self().id || MayReadWhole(database, caller, status.progress.table))
      visible.push_back(std::move(status));
  }
  return visible;
}

bool MayReadWhole(Database& database, const Caller& caller, const TableName& table) {
  return caller.is_administrator() ||
         caller.Has(Privilege::kSelect, table.space, rows::Find(database, table).value_or(rows::Entry()).id);
}

Listing ListIngests(Database& database, const Caller& caller, int64_t now_ms) {
  Listing listing{{"name", "table", "state", "lag", "lag_unit", "last_commit_at", "last_error", "last_error_at", "rows",
                   "principal", "client", "statement_id", "rows_per_second", "retained_log_bytes", "stopped_tables",
                   "dead_letters"}};
  for (const auto& [run, progress, error, error_ms] : ReadIngests(database, caller, now_ms)) {
    listing.rows.push_back({progress.name, progress.table.ToString(), EnumName(run.outcome),
                            NumberOrNothing(progress.lag), progress.lag_unit, TimeOrNothing(progress.committed_ms),
                            error, TimeOrNothing(error_ms), std::to_string(run.usage.rows), run.principal, run.client,
                            run.id, NumberOrNothing(progress.rows_per_second), NumberOrNothing(progress.retained_bytes),
                            NumberOrNothing(progress.stopped_tables), progress.dead_letters});
  }
  return listing;
}

}  // namespace tarn
