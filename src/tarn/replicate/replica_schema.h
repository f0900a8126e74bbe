#pragma once

#include <functional>
#include <list>
#include <string>
#include <vector>

#include "tarn/engine/duckdb/duckdb.h"
#include "tarn/replicate/replica.h"
#include "tarn/sql/session.h"
#include "tarn/table/commit/transaction.h"

// What a replication keeps in the lake. docs/architecture.md lists it.

namespace tarn {

/// The table that holds a replication's own state, and has a row for each table of the source.
inline constexpr const char* kReplicationTable = "_replication";
inline constexpr std::string_view kHistorySuffix = "__history";
inline constexpr const char* kCopyTag = "tarn-copy";

struct ReplicationState {
  std::string name;  ///< See SourceSettings.
  std::string address;
  std::string database;
  std::string server;
  Selection selection;
  Position position;
  int64_t time_us = 0;                           ///< See ChangeBatch.
  int64_t commit = 0;                            ///< A number that grows with each commit.
  std::map<std::string, int64_t> table_commits;  ///< See Replica::commit.
  std::string rows_digest;                       ///< Of the rows of kReplicationTable.
};

/// A row of kReplicationTable: the lake's table, the source's, a ReplicaState and its reason.
using StatusRow = std::array<std::string, 4>;

/// The schema that a replication writes to, as the session's open transaction sees it.
class ReplicaSchema {
 public:
  /// Throws unless the schema exists.
  ReplicaSchema(Session& session, std::vector<std::string> name);

  [[nodiscard]] Session& session() const { return session_; }
  [[nodiscard]] ClientContext& context() const { return *context_; }
  [[nodiscard]] TableName NameOf(const std::string& table) const { return {space_, table}; }
  [[nodiscard]] std::string SqlNameOf(const std::string& table) const;

  /// The transaction, once it has been marked as one that writes.
  [[nodiscard]] Transaction& Change() const;
  /// Null if there is no such table.
  [[nodiscard]] StagedTable* Find(const std::string& table) const;

  [[nodiscard]] std::optional<ReplicationState> ReadState() const;
  /// The tables that the replication has made, each in the state that it can go on from.
  [[nodiscard]] std::list<Replica> ReadReplicas(const ReplicationState& state) const;

  /// Replaces the state, which must be that of the commit `last_commit`, and sets its digest.
  void StageState(ReplicationState& state, int64_t last_commit, const std::vector<StatusRow>& rows) const;

  /// Makes a temporary table of `rows`, with the columns `c0`, `c1` and so on, and returns its name.
  std::string HoldRows(duckdb::ColumnDataCollection& rows) const;

 private:
  Session& session_;
  std::vector<std::string> name_;
  ClientContext* context_ = nullptr;
  Transaction* transaction_ = nullptr;
  Namespace space_;
};

[[nodiscard]] std::string DigestOf(const std::vector<StatusRow>& rows);

/// The entries for a table's state that say which commit of the replication its rows are from.
[[nodiscard]] Properties CommitOffsets(const ReplicationState& state);

/// Why `table` is not as the replication left it. Empty if it is.
[[nodiscard]] std::string ChangeByOthers(const StagedTable* table, const Replica& replica);

/// Stages a table's record of its definition, and drops that of a copy.
void StageDefinition(StagedTable& table, const std::string& name, const ReplicaDefinition& definition);
/// The updates that record a copy which was begun after the replication's commit `commit`.
[[nodiscard]] TableUpdates RecordCopy(const Table& table, const Replica& replica,
                                      const std::optional<CopyProgress>& copy, int64_t commit);
/// Stages the removal of an unfinished copy, if there is one.
void DiscardCopy(StagedTable& table);

void StageUpdates(StagedTable& table, TableUpdates updates);
/// Stages `schema` as the table's, unless it already is.
void StageSchema(StagedTable& table, const Schema& schema);

/// Whether an error concerns only the table that met it, and will not pass by itself.
[[nodiscard]] bool StopsTable(const Error& error);

}  // namespace tarn
