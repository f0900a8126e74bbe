#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "tarn/base/enum_names.h"
#include "tarn/base/json.h"
#include "tarn/catalog/catalog.h"

namespace tarn {

enum class StatementOutcome : uint8_t {
  kRunning,
  kDone,
  kFailed,
  kCancelled,
  kLost,  ///< Its process ended without a word.
};

constexpr auto NamesOf(StatementOutcome /*value*/) {
  return std::to_array<std::string_view>({"running", "done", "failed", "cancelled", "lost"});
}

struct StatementUsage {
  int64_t rows = 0;          ///< Given to the client, or changed.
  int64_t bytes = 0;         ///< The size of the data files that it opened.
  int64_t memory_bytes = 0;  ///< The most that its process's SQL held while it ran.
};

/// How far a run of an ingest or a replication has got.
struct IngestProgress {
  std::string name;
  TableName table;
  std::optional<int64_t> lag;
  std::string lag_unit;
  int64_t committed_ms = 0;
  // Only a replication has these.
  std::optional<int64_t> rows_per_second;
  std::optional<int64_t> retained_bytes;  ///< Of the log that its source keeps.
  std::optional<int64_t> stopped_tables;
  std::string dead_letters;  ///< The table for an ingest's bad records, as its user spelt it.
};

/// What the statement log keeps of one statement, or of one run of an ingest.
struct StatementRecord {
  std::string id;
  std::string principal;
  std::string principal_id;  ///< Empty for an administrator who used no token.
  std::string client;        ///< Its network address, or else the host that it ran on.
  std::string text;
  int64_t started_ms = 0;
  int64_t duration_ms = 0;
  StatementOutcome outcome = StatementOutcome::kRunning;
  std::string error;
  StatementUsage usage;
  std::optional<IngestProgress> ingest;
};

[[nodiscard]] Json ToJson(const StatementRecord& record);
[[nodiscard]] StatementRecord StatementFromJson(const Json& json);

/// Whether a statement has a word that goes with a secret, so that an error which quotes it must not be kept.
[[nodiscard]] bool MayHoldSecret(std::string_view statement);

/// Returns a statement as the log may keep it: without secrets, and cut to a length.
[[nodiscard]] std::string LoggedText(std::string_view statement);
/// The same, for an error's message.
[[nodiscard]] std::string LoggedError(std::string_view message);

/// Returns `record` without its error or its statement's constants, which may be values of an encrypted table.
[[nodiscard]] StatementRecord WithoutValues(StatementRecord record);

}  // namespace tarn
