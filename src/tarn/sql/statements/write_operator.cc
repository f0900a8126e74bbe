#include "tarn/sql/statements/write_operator.h"

#include <duckdb/common/types/column/column_data_collection.hpp>
#include <set>

#include "tarn/base/error.h"
#include "tarn/base/text.h"
#include "tarn/catalog/materialized_views.h"
#include "tarn/engine/duckdb/casts.h"
#include "tarn/engine/keys/table_index.h"
#include "tarn/engine/types/type_mapping.h"
#include "tarn/engine/upsert/upsert.h"
#include "tarn/engine/write/table_mutation.h"
#include "tarn/format/properties.h"
#include "tarn/sql/catalog/lake_transaction.h"
#include "tarn/sql/statements/replaced_slice.h"
#include "tarn/table/operations/overwrite.h"

namespace tarn {
namespace {

using MergeAction = duckdb::MergeActionType;
using When = duckdb::MergeActionCondition;

/// Adds to `changes` the removal of the rows that an INSERT OVERWRITE replaces.
void Overwrite(ClientContext& context, const ScanSource& source, const ColumnValues& partition, FileChanges& changes) {
  if (SparkSettings::Of(context).overwrite_mode == "dynamic") {
    RemoveReplacedPartitions(source.table, source.snapshot, changes);
    return;
  }
  Predicate filter;
  for (const auto& [name, value] : partition) {
    const Field* column = FindField(source.schema.fields, name);
    if (column == nullptr) throw Error(ErrorKind::kConflict, "another commit took away column '{}'", name);
    filter.children.push_back(
        value.IsNull()
            ? Predicate::Test(Predicate::Op::kIsNull, *column)
            : Predicate::Test(Predicate::Op::kIn, *column,
                              {ToLiteral(column->type, CastValue(context, value, ToDuckType(column->type)))}));
  }
  RemoveMatchingFiles(source.table, source.snapshot, filter, changes);
}

/// The ordering values of `removed`, so that older records do not bring those rows back.
std::shared_ptr<EntrySet> TombstonesFor(ClientContext& context, const ScanSource& source, const KeyRules& rules,
                                        const TableMutation& mutation, const RowSet& removed) {
  const std::vector<Field> fields = RowKeys::FieldsFor(rules, source.schema);
  const RowKeys keys(rules, fields);
  const int64_t now_ms = source.table.environment().clock.NowMs();
  auto all = std::make_shared<EntrySet>(IndexThreadBytes(context));
  mutation.ReadRows(removed, fields, [&](DataChunk& rows) {
    std::vector<KeyEntry> marks;
    keys.Append(rows, 0, marks);
    for (KeyEntry& mark : marks) mark = TombstoneFor(rules, mark.hash(), mark.value, now_ms);
    all->Add(marks);
  });
  return all;
}

/// Spark's write-audit-publish settings redirect only the tables that allow it. A write to any other table would go
/// live, which the user cannot have meant.
LakeTable& UnlessItSkipsAudit(ClientContext& context, LakeTable& table) {
  const SparkSettings& settings = SparkSettings::Of(context);
  const Destination& destination = table.destination();
  const bool is_redirected = destination.branch != kMainBranch || !destination.audit_id.empty();
  const bool names_main = settings.audit_branch == kMainBranch || Lower(table.name).ends_with("$branch_main");
  if ((settings.audit_branch.empty() && settings.audit_id.empty()) || is_redirected || names_main ||
      table.staged().is_new())
    return table;
  throw Error(ErrorKind::kInvalidInput,
              "spark.wap.{} is set, and this would change main of table {}; RESET it, or give the table the property "
              "'{}' = true and change its rows without replacing it",
              settings.audit_id.empty() ? "branch" : "id", table.staged().table().name(),
              property::kWriteAuditPublish.key);
}

/// Returns the plan's table, unless the caller lacks INSERT, UPDATE or DELETE and the plan needs it.
LakeTable& OpenIfAllowed(const WritePlan& plan) {
  LakeTable& table = plan.open_table();
  if (IsMaterialized(table.staged().table().metadata()))
    WithContext([&] { return "cannot write to " + table.staged().table().name(); }, RefuseWriteToMaterialized);
  const auto has = [&](duckdb::MergeActionType action) {
    return std::ranges::contains(plan.clauses, action, &WriteClause::action);
  };
  const auto require = [](bool is_needed, const std::string& refusal) {
    if (is_needed && !refusal.empty()) throw Error(ErrorKind::kForbidden, "{}", refusal);
  };
  const RowRefusals& refusals = table.staged().row_refusals();
  require(has(duckdb::MergeActionType::MERGE_INSERT), refusals.insert);
  require(has(duckdb::MergeActionType::MERGE_UPDATE) || plan.upserts, refusals.update);
  require(has(duckdb::MergeActionType::MERGE_DELETE) || plan.overwrites || !plan.replaces.empty(), refusals.remove);
  return table;
}

/// An assertion may judge a commit's rows as a whole, so each statement must then have its own.
bool MayShareCommit(ClientContext& context, const WritePlan& plan, const LakeTable& table) {
  return plan.may_share_commit && StatementOptions::Of(context).may_share_commit &&
         table.destination().branch == kMainBranch && table.destination().audit_id.empty() &&
         WithPrefix(table.staged().table().metadata().properties, property::kAssertion).empty();
}

/// What the threads of one statement share.
class Statement final : public duckdb::GlobalSinkState {
 public:
  Statement(ClientContext& context, const WritePlan& plan, const duckdb::vector<LogicalType>& output_types)
      : table(UnlessItSkipsAudit(context, OpenIfAllowed(plan))),
        mutation(context, table.source(), plan.settings),
        returned(context, output_types, duckdb::ColumnDataAllocatorType::BUFFER_MANAGER_ALLOCATOR),
        rules(KeyRules::Of(table.source()->table.metadata())),
        holds_rows_(MayShareCommit(context, plan, table)) {
    if (!plan.replaces.empty()) slice.emplace(context, *table.source(), plan.replaces);
    if (!plan.upserts) return;
    upsert.emplace(context, table.staged(), table.destination(), *plan.upserts);
    upsert->caller_retries = StatementOptions::Of(context).caller_retries;
    if (plan.returning) upsert->on_write = [this, &context](DataChunk& rows) { Return(context, rows, "INSERT"); };
  }

  /// Writes `rows`, unless they are the first batch of an INSERT that may share its commit.
  void Append(ClientContext& context, size_t thread_number, DataChunk& rows) {
    std::unique_lock lock(mutex_);
    if (std::exchange(holds_rows_, false)) {
      held_ = std::make_unique<DataChunk>();
      held_->Initialize(context, rows.GetTypes(), rows.size());
      return rows.Copy(*held_);
    }
    const std::unique_ptr<DataChunk> first = std::move(held_);
    lock.unlock();
    if (first) mutation.Append(thread_number, *first);
    mutation.Append(thread_number, rows);
  }

  /// Returns whether all of the statement's rows went to the InsertQueue. If not, they have all been written.
  bool QueueHeldRows(ClientContext& context) {
    if (!held_) return false;
    SmallInsert insert{table.staged().first_name(), table.staged().start(), std::move(held_)};
    if (LakeTransaction::Of(context, table.catalog).Queue(insert)) return true;
    mutation.Append(0, *insert.rows);
    return false;
  }

  /// Drops the updated rows whose key an earlier one had, which only another engine can have let happen.
  void DropDuplicates(const KeyRules& key_rules, DataChunk& rows) {
    // Past this many keys, a duplicate is left for the check of the whole statement to report.
    constexpr size_t kMostKeys = 200'000;
    if (changed_rows > kMostKeys) return;
    std::vector<KeyEntry> keys;
    RowKeys(key_rules, WrittenFields(table.source()->table.metadata(), /*rewrites_rows=*/true)).Append(rows, 0, keys);
    SelectionVector first(rows.size());
    idx_t count = 0;
    const std::scoped_lock lock(mutex_);
    for (const KeyEntry& key : keys) {
      if (updated_keys_.insert(key.hash()).second) first.set_index(count++, key.row);
    }
    if (count < rows.size()) rows.Slice(first, count);
  }

  /// Adds rows to the result of RETURNING, which for a MERGE has a last column naming the action.
  void Return(ClientContext& context, DataChunk& rows, const char* action) {
    DataChunk result;
    result.Initialize(context, returned.Types());
    const size_t columns = table.source()->schema.fields.size();
    for (idx_t i = 0; i < columns; ++i)
      duckdb::VectorOperations::Cast(context, rows.data[i], result.data[i], rows.size());
    if (result.ColumnCount() > columns) result.data.back().Reference(Value(action));
    result.SetCardinality(rows);
    const std::scoped_lock lock(mutex_);
    returned.Append(result);
  }

  LakeTable& table;
  TableMutation mutation;
  RowSet matched;
  RowSet removed;  ///< For RETURNING and ordered keys: the rows deleted outright, as opposed to updated.
  duckdb::ColumnDataCollection returned;
  std::optional<KeyRules> rules;
  std::optional<Upsert> upsert;
  std::optional<ReplacedSlice> slice;
  std::atomic<idx_t> changed_rows = 0;
  std::atomic<size_t> next_thread_number = 0;

 private:
  std::mutex mutex_;
  std::set<KeyHash> updated_keys_;
  bool holds_rows_;
  std::unique_ptr<DataChunk> held_;
};

/// One thread's share of a statement: it sorts input rows into clauses and carries them out.
class Worker final : public duckdb::LocalSinkState {
 public:
  Worker(ClientContext& context, const WritePlan& plan, Statement& statement)
      : context_(context), plan_(plan), statement_(statement) {
    for (const WriteClause& clause : plan.clauses) {
      Evaluator& evaluator = evaluators_.emplace_back(context);
      duckdb::vector<LogicalType> types;
      for (const auto& value : clause.values) {
        evaluator.values.AddExpression(*value);
        types.push_back(value->return_type);
      }
      if (!types.empty()) evaluator.row.Initialize(context, types);
      if (clause.condition) evaluator.condition.AddExpression(*clause.condition);
      changes_matches_ |= plan.settings == &property::kMerge && clause.when == When::WHEN_MATCHED &&
                          (clause.action == MergeAction::MERGE_UPDATE || clause.action == MergeAction::MERGE_DELETE);
    }
  }

  void Consume(DataChunk& input) {
    if (plan_.settings != &property::kMerge) {
      Apply(0, input);
      return;
    }
    duckdb::UnifiedVectorFormat target;
    duckdb::UnifiedVectorFormat source;
    input.data[plan_.row_id[0]].ToUnifiedFormat(input.size(), target);
    input.data[plan_.source_marker.value_or(plan_.row_id[0])].ToUnifiedFormat(input.size(), source);
    const auto kind_of = [&](idx_t row) {
      if (!target.validity.RowIsValid(target.sel->get_index(row))) return When::WHEN_NOT_MATCHED_BY_TARGET;
      return source.validity.RowIsValid(source.sel->get_index(row)) ? When::WHEN_MATCHED
                                                                    : When::WHEN_NOT_MATCHED_BY_SOURCE;
    };
    for (const When when : {When::WHEN_MATCHED, When::WHEN_NOT_MATCHED_BY_TARGET, When::WHEN_NOT_MATCHED_BY_SOURCE}) {
      SelectionVector selected(input.size());
      idx_t count = 0;
      for (idx_t row = 0; row < input.size(); ++row) {
        if (kind_of(row) == when) selected.set_index(count++, row);
      }
      if (count > 0) Dispatch(when, *Slice(input, selected, count));
    }
  }

 private:
  struct Evaluator {
    explicit Evaluator(ClientContext& context) : condition(context), values(context) {}

    duckdb::ExpressionExecutor condition;
    duckdb::ExpressionExecutor values;
    DataChunk row;
  };

  static std::unique_ptr<DataChunk> Slice(DataChunk& chunk, const SelectionVector& selected, idx_t count) {
    auto slice = std::make_unique<DataChunk>();
    slice->InitializeEmpty(chunk.GetTypes());
    slice->Slice(chunk, selected, count);
    return slice;
  }

  idx_t AddTo(RowSet& set, DataChunk& rows, SelectionVector& added) const {
    return set.Add(rows.data[plan_.row_id[0]], rows.data[plan_.row_id[1]], rows.size(), added);
  }

  /// Gives each row to the first clause whose condition it meets.
  void Dispatch(When when, DataChunk& rows) {
    SelectionVector selected;
    if (when == When::WHEN_MATCHED && changes_matches_ && AddTo(statement_.matched, rows, selected) < rows.size()) {
      throw duckdb::ConstraintException(
          "MERGE matched a row of %s with more than one source row; remove the duplicates from the source",
          statement_.table.source()->table.name());
    }
    for (size_t i = 0; i < plan_.clauses.size() && rows.size() > 0; ++i) {
      if (plan_.clauses[i].when != when) continue;
      if (!plan_.clauses[i].condition) {
        Apply(i, rows);
        return;
      }
      selected.Initialize(rows.size());
      SelectionVector rest(rows.size());
      const idx_t count = evaluators_[i].condition.SelectExpression(rows, selected, rest, nullptr, rows.size());
      if (count == 0) continue;
      Apply(i, *Slice(rows, selected, count));
      rows.Slice(rest, rows.size() - count);
    }
  }

  void Apply(size_t index, DataChunk& rows) {
    const MergeAction action = plan_.clauses[index].action;
    if (action == MergeAction::MERGE_DO_NOTHING) return;
    if (action == MergeAction::MERGE_ERROR) {
      throw duckdb::ConstraintException("MERGE reached its ERROR clause: %s",
                                        plan_.clauses[index].values.empty()
                                            ? "a row met its condition"
                                            : Evaluate(index, rows).GetValue(0, 0).ToString());
    }
    if (action != MergeAction::MERGE_INSERT) {
      // A join can give a row to UPDATE ... FROM or DELETE ... USING more than once. The first time counts.
      SelectionVector fresh;
      const idx_t count = AddTo(statement_.mutation.deleted(), rows, fresh);
      if (count < rows.size()) rows.Slice(fresh, count);
      if (action == MergeAction::MERGE_DELETE && (plan_.returning || (statement_.rules && statement_.rules->order)))
        AddTo(statement_.removed, rows, fresh);
    }
    statement_.changed_rows += rows.size();
    if (action == MergeAction::MERGE_DELETE || rows.size() == 0) return;
    DataChunk& row = Evaluate(index, rows);
    if (statement_.slice) statement_.slice->Check(row);
    if (statement_.upsert) return statement_.upsert->Append(row);
    if (action == MergeAction::MERGE_UPDATE && plan_.merges_duplicates && statement_.rules)
      statement_.DropDuplicates(*statement_.rules, row);
    if (plan_.returning) statement_.Return(context_, row, action == MergeAction::MERGE_INSERT ? "INSERT" : "UPDATE");
    if (!thread_number_) thread_number_ = statement_.next_thread_number++;
    statement_.Append(context_, *thread_number_, row);
  }

  DataChunk& Evaluate(size_t index, DataChunk& rows) {
    Evaluator& evaluator = evaluators_[index];
    evaluator.row.Reset();
    evaluator.values.Execute(rows, evaluator.row);
    return evaluator.row;
  }

  ClientContext& context_;
  const WritePlan& plan_;
  Statement& statement_;
  std::deque<Evaluator> evaluators_;
  bool changes_matches_ = false;
  std::optional<size_t> thread_number_;
};

class WriteOperator final : public duckdb::PhysicalOperator {
 public:
  WriteOperator(duckdb::PhysicalPlan& physical_plan, WritePlan plan, duckdb::vector<LogicalType> output_types)
      : PhysicalOperator(physical_plan, duckdb::PhysicalOperatorType::EXTENSION, std::move(output_types), 1),
        plan_(std::move(plan)) {}

  [[nodiscard]] std::string GetName() const override { return "TARN_WRITE"; }
  [[nodiscard]] bool IsSink() const override { return true; }
  [[nodiscard]] bool IsSource() const override { return true; }
  [[nodiscard]] bool ParallelSink() const override { return !plan_.keep_order; }
  [[nodiscard]] bool SinkOrderDependent() const override { return true; }

  duckdb::unique_ptr<duckdb::GlobalSinkState> GetGlobalSinkState(ClientContext& context) const override {
    return duckdb::make_uniq<Statement>(context, plan_, types);
  }

  duckdb::unique_ptr<duckdb::LocalSinkState> GetLocalSinkState(duckdb::ExecutionContext& context) const override {
    return duckdb::make_uniq<Worker>(context.client, plan_, sink_state->Cast<Statement>());
  }

  duckdb::SinkResultType Sink(duckdb::ExecutionContext& /*context*/, DataChunk& chunk,
                              duckdb::OperatorSinkInput& input) const override {
    input.local_state.Cast<Worker>().Consume(chunk);
    return duckdb::SinkResultType::NEED_MORE_INPUT;
  }

  duckdb::SinkFinalizeType Finalize(duckdb::Pipeline& /*pipeline*/, duckdb::Event& /*event*/, ClientContext& context,
                                    duckdb::OperatorSinkFinalizeInput& input) const override {
    auto& statement = input.global_state.Cast<Statement>();
    if (statement.upsert) {
      statement.changed_rows = statement.upsert->Finish().written;
      return duckdb::SinkFinalizeType::READY;
    }
    if (statement.QueueHeldRows(context)) return duckdb::SinkFinalizeType::READY;
    if (plan_.returning)
      statement.mutation.ReadRows(statement.removed,
                                  [&](DataChunk& rows) { statement.Return(context, rows, "DELETE"); });
    const ScanSource& source = *statement.table.source();
    if (plan_.keys) statement.mutation.ReadsByKey();
    if (statement.slice) statement.slice->Delete(statement.mutation.deleted());
    FileChanges changes = statement.mutation.Finish();
    changes.destination = statement.table.destination();
    if (plan_.overwrites) {
      WithContext([&] { return "cannot overwrite table " + source.table.name(); },
                  [&] { Overwrite(context, source, *plan_.overwrites, changes); });
    }
    WriteOptions options;
    options.checks_keys = plan_.may_add_keys && statement.rules;
    options.keys = plan_.keys;
    options.caller_retries = StatementOptions::Of(context).caller_retries;
    if (statement.rules && statement.rules->order && !statement.removed.by_file().empty())
      options.state.tombstones =
          TombstonesFor(context, source, *statement.rules, statement.mutation, statement.removed);
    if (!changes.added.empty() || !changes.removed.empty())
      StageWrite(context, statement.table.staged(), std::move(changes), std::move(options));
    return duckdb::SinkFinalizeType::READY;
  }

  duckdb::unique_ptr<duckdb::GlobalSourceState> GetGlobalSourceState(ClientContext& /*context*/) const override {
    auto output = duckdb::make_uniq<Output>();
    sink_state->Cast<Statement>().returned.InitializeScan(output->scan);
    return output;
  }

  duckdb::SourceResultType GetDataInternal(duckdb::ExecutionContext& /*context*/, DataChunk& chunk,
                                           duckdb::OperatorSourceInput& input) const override {
    const auto& statement = sink_state->Cast<Statement>();
    if (!plan_.returning) {
      chunk.SetCardinality(1);
      chunk.SetValue(0, 0, Value::BIGINT(static_cast<int64_t>(statement.changed_rows)));
    } else if (statement.returned.Scan(input.global_state.Cast<Output>().scan, chunk)) {
      return duckdb::SourceResultType::HAVE_MORE_OUTPUT;
    }
    return duckdb::SourceResultType::FINISHED;
  }

 private:
  struct Output final : duckdb::GlobalSourceState {
    duckdb::ColumnDataScanState scan;
  };

  WritePlan plan_;
};

}  // namespace

duckdb::PhysicalOperator& MakeWriteOperator(duckdb::PhysicalPlanGenerator& planner, WritePlan plan,
                                            duckdb::vector<LogicalType> types, duckdb::PhysicalOperator& rows) {
  duckdb::PhysicalOperator& write = planner.Make<WriteOperator>(std::move(plan), std::move(types));
  write.children.push_back(rows);
  return write;
}

}  // namespace tarn
