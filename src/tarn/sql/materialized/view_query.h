#pragma once

#include <duckdb/planner/planner.hpp>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "tarn/catalog/materialized_views.h"
#include "tarn/engine/scan/scan_source.h"
#include "tarn/sql/materialized/plan_facts.h"
#include "tarn/table/commit/transaction.h"

namespace tarn::materialized {

// The summary entries of a definition's version.
inline constexpr const char* kTimeZoneKey = "tarn.time-zone";
/// What the query read when it was stated. Its owner's rights reach nothing else, whatever becomes of the views in it.
inline constexpr const char* kStatedReadsKey = "tarn.stated-reads";

/// One table that a query reads, at one snapshot.
struct Input {
  StagedTable& staged;
  std::shared_ptr<ScanSource> source;
  bool is_off_main = false;
};

/// A materialized view's query, bound on a connection of its own, which no setting or temporary object of the caller's
/// reaches. That connection also runs each step of a refresh. After one of them has failed, it can run no other.
class ViewQuery {
 public:
  /// `changes` is the transaction that it reads in. Throws Error if the query no longer fits its inputs or its table.
  ViewQuery(ClientContext& outer, const std::shared_ptr<Transaction>& changes, const TableName& name);

  [[nodiscard]] ClientContext& context() const { return *connection_.context; }
  [[nodiscard]] duckdb::Binder& binder() const { return *planner_.binder; }
  [[nodiscard]] const TableName& name() const { return name_; }
  /// Its columns have the types of the storage table's.
  [[nodiscard]] Plan& plan() { return planner_.plan; }
  [[nodiscard]] const std::vector<Input>& inputs() const { return inputs_; }
  /// Null unless `scan` reads one of the inputs.
  [[nodiscard]] const Input* InputOf(Operator& scan) const;

  /// Has it read the main branch of the table with this uuid at an earlier snapshot.
  void ReadAt(const std::string& uuid, std::optional<SnapshotId> snapshot);

  /// Why the result may change while its inputs' main branches do not; empty if it cannot.
  [[nodiscard]] const std::string& volatility() const { return volatility_; }
  /// All of the state but its time and its indirect sources.
  [[nodiscard]] RefreshState State() const;

  /// Runs `plan`, and passes its rows to `visit` on up to `threads` threads, each with its number.
  void Stream(Plan plan, size_t threads, const std::function<void(size_t, DataChunk&)>& visit);
  /// Adds the rows of `plan` to `rows`.
  void Append(Plan plan, KeptRows& rows);
  [[nodiscard]] Rows Keep(const std::string& sql);
  [[nodiscard]] std::string Sql(const Rows& rows) const { return ScanSql(context(), rows); }

 private:
  void Bind(const ViewVersion& definition);
  void AddInput(duckdb::LogicalGet& scan);
  void AddViews(const ViewVersion& definition);
  void CheckText(const ViewVersion& version);
  void CastTo(const Schema& stored);
  void Point(duckdb::LogicalGet& scan, const Input& input) const;
  [[nodiscard]] duckdb::unique_ptr<duckdb::QueryResult> Start(duckdb::unique_ptr<duckdb::SQLStatement> statement);

  ClientContext& outer_;
  Transaction& changes_;
  TableName name_;
  duckdb::Connection connection_;
  duckdb::Planner planner_;
  std::vector<Input> inputs_;
  RefreshState state_;  ///< Its sources are only the views.
  std::string volatility_;
};

}  // namespace tarn::materialized
