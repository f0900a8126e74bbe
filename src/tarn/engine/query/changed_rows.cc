#include "tarn/engine/query/changed_rows.h"

#include <algorithm>
#include <mutex>
#include <ranges>
#include <set>

#include "tarn/engine/query/change_pairing.h"
#include "tarn/engine/scan/file_scan.h"
#include "tarn/engine/scan/scan_queue.h"
#include "tarn/engine/types/type_mapping.h"

namespace tarn {
namespace {

struct ChangesBinding final : duckdb::TableFunctionData {
  std::shared_ptr<const ChangedRows> plan;

  [[nodiscard]] bool SupportStatementCache() const override { return false; }
};

/// The deletes of the files on one side of a snapshot.
class Side {
 public:
  Side(ClientContext& context, const Table& table, const ChangedSnapshot& snapshot,
       std::optional<ScanTask> ChangedFile::* side)
      : request_(context, table, {{.index = duckdb::ColumnIndex(kPositionColumn)}}) {
    for (const ChangedFile& file : snapshot.files) tasks_.push_back((file.*side).value_or(ScanTask()));
    request_.ApplyEqualityDeletes(equality_deletes_, tasks_);
  }

  [[nodiscard]] Positions Live(size_t file) const {
    Positions all;
    if (!tasks_[file].data.entry) return all;
    all.addRange(0, tasks_[file].data.file().record_count);
    return LivePositions(request_, tasks_[file], std::move(all));
  }

 private:
  std::vector<ScanTask> tasks_;
  EqualityDeleteCache equality_deletes_;
  ScanRequest request_;
};

class ChangesPass final : public duckdb::GlobalTableFunctionState {
 public:
  /// The changes of one snapshot are worked out together, when the first of its files is opened.
  struct SnapshotChanges {
    size_t ordinal = 0;
    std::span<FileChange> changes;
    std::vector<size_t> files;  ///< For each change, its position among the snapshot's files.
    std::mutex mutex;
    bool has_rows = false;
  };

  ChangesPass(ClientContext& context, const ChangesBinding& binding, const duckdb::TableFunctionInitInput& input)
      : plan(*binding.plan),
        column_ids(input.column_ids),
        request(context, plan.table, Columns()),
        queue(request, ListChanges(), [this](size_t i) { return Open(i); }) {}

  [[nodiscard]] idx_t MaxThreads() const override { return MAX_THREADS; }

  const ChangedRows& plan;
  std::vector<duckdb::column_t> column_ids;
  ScanRequest request;
  std::vector<FileChange> changes;
  std::vector<std::shared_ptr<SnapshotChanges>> snapshots;  ///< Of each change.
  ScanQueue queue;

 private:
  /// Those that are no field are read as positions, and then replaced.
  [[nodiscard]] std::vector<ScanColumn> Columns() const {
    std::vector<ScanColumn> columns;
    columns.reserve(column_ids.size());
    for (const duckdb::column_t id : column_ids)
      columns.push_back(id < plan.fields.size() ? ScanColumn{plan.fields[id]}
                                                : ScanColumn{.index = duckdb::ColumnIndex(kPositionColumn)});
    return WithInputs(std::move(columns), plan.row_policy.get());
  }

  std::vector<ScanTask> ListChanges() {
    for (const auto& [ordinal, changed] : std::views::enumerate(plan.snapshots)) {
      const auto snapshot = std::make_shared<SnapshotChanges>(ordinal);
      const auto add = [&](size_t file, FileChange change) {
        changes.push_back(std::move(change));
        snapshots.push_back(snapshot);
        snapshot->files.push_back(file);
      };
      for (const auto& [file, sides] : std::views::enumerate(changed.files)) {
        const auto& [before, after] = sides;
        if (before) add(file, {.task = {before->data}, .adds = false});
        if (after && (!before || !before->deletes.empty() || !before->equality_deletes.empty()))
          add(file, {.task = {after->data}});
      }
    }
    for (size_t first = 0; first < changes.size(); first += snapshots[first]->files.size())
      snapshots[first]->changes = std::span(changes).subspan(first, snapshots[first]->files.size());
    return {std::from_range, changes | std::views::transform(&FileChange::task)};
  }

  void FindRows(const SnapshotChanges& snapshot) const {
    const Side before(request.context, plan.table, plan.snapshots[snapshot.ordinal], &ChangedFile::before);
    const Side after(request.context, plan.table, plan.snapshots[snapshot.ordinal], &ChangedFile::after);
    std::set<bool> kinds;
    for (const auto& [change, file] : std::views::zip(snapshot.changes, snapshot.files)) {
      change.rows = change.adds ? after.Live(file) - before.Live(file) : before.Live(file) - after.Live(file);
      if (!change.rows.isEmpty()) kinds.insert(change.adds);
    }
    if (kinds.size() > 1 && plan.pairs_rows)
      PairChanges(request.context, plan.table, plan.fields, plan.identity, plan.row_policy.get(), snapshot.changes);
  }

  std::shared_ptr<const FileScan> Open(size_t change) {
    SnapshotChanges& snapshot = *snapshots[change];
    if (const std::scoped_lock lock(snapshot.mutex); !snapshot.has_rows) {
      FindRows(snapshot);
      snapshot.has_rows = true;
    }
    const Positions only = std::exchange(changes[change].rows, {});
    return std::make_shared<const FileScan>(request, changes[change].task, 0, RowChoice{.only = &only});
  }
};

void LabelChanges(const FileChange& change, Vector& positions, idx_t count, Vector& labels) {
  const duckdb::string_t plain(change.adds ? "INSERT" : "DELETE");
  const duckdb::string_t updated(change.adds ? "UPDATE_AFTER" : "UPDATE_BEFORE");
  duckdb::UnaryExecutor::Execute<int64_t, duckdb::string_t>(positions, labels, count, [&](int64_t position) {
    return change.updated.contains(static_cast<uint64_t>(position)) ? updated : plain;
  });
}

struct ChangesReader final : duckdb::LocalTableFunctionState {
  ScanQueue::Place place;
  std::unique_ptr<RowCursor> cursor;
  DataChunk rows;
};

void ScanChanges(ClientContext& context, duckdb::TableFunctionInput& input, DataChunk& output) {
  auto& pass = input.global_state->Cast<ChangesPass>();
  auto& reader = input.local_state->Cast<ChangesReader>();
  if (reader.rows.ColumnCount() == 0) {
    duckdb::vector<LogicalType> types = pass.request.OutputTypes();
    types.resize(pass.column_ids.size());
    reader.rows.Initialize(context, types);
  }
  do {
    CheckInterrupt(context);
    if (reader.cursor && reader.cursor->Next(reader.rows)) continue;
    reader.cursor.reset();
    if (!pass.queue.Advance(reader.place)) return;
    reader.cursor =
        UnderRowPolicy(reader.place.scan->Open(reader.place.part), pass.request, pass.plan.row_policy.get());
    reader.rows.Reset();
  } while (reader.rows.size() == 0);

  const size_t ordinal = pass.snapshots[reader.place.file]->ordinal;
  const std::array extra = {Value(), Value::INTEGER(static_cast<int32_t>(ordinal)),
                            Value::BIGINT(Raw(pass.plan.snapshots[ordinal].id))};
  for (size_t i = 0; i < pass.column_ids.size(); ++i) {
    const size_t past_fields = pass.column_ids[i] - pass.plan.fields.size();
    if (pass.column_ids[i] < pass.plan.fields.size())
      output.data[i].Reference(reader.rows.data[i]);
    else if (past_fields == 0)
      LabelChanges(pass.changes[reader.place.file], reader.rows.data[i], reader.rows.size(), output.data[i]);
    else
      output.data[i].Reference(past_fields < extra.size() ? extra.at(past_fields) : Value(output.data[i].GetType()));
  }
  output.SetCardinality(reader.rows);
}

}  // namespace

duckdb::TableFunction ChangedRowsFunction() {
  duckdb::TableFunction function("tarn_changed_rows", {LogicalType::BIGINT},
                                 [](ClientContext& context, duckdb::TableFunctionInput& input, DataChunk& output) {
                                   WithRedactedErrors(input.bind_data->Cast<ChangesBinding>().plan->row_policy.get(),
                                                      [&] { ScanChanges(context, input, output); });
                                 });
  function.projection_pushdown = true;
  function.bind = [](ClientContext& context, duckdb::TableFunctionBindInput& input, duckdb::vector<LogicalType>& types,
                     duckdb::vector<std::string>& names) -> duckdb::unique_ptr<duckdb::FunctionData> {
    const auto number = input.inputs[0].GetValue<size_t>();
    if (number >= PendingChanges::Of(context).plans.size())
      throw duckdb::BinderException("tarn_changed_rows cannot be called; use table_changes");
    auto binding = duckdb::make_uniq<ChangesBinding>();
    binding->plan = PendingChanges::Of(context).plans[number];
    types = ToDuckTypes(binding->plan->fields);
    names = SqlNames(binding->plan->fields);
    types.insert(types.end(), {LogicalType::VARCHAR, LogicalType::INTEGER, LogicalType::BIGINT});
    names.insert(names.end(), {"_change_type", "_change_ordinal", "_commit_snapshot_id"});
    return binding;
  };
  function.init_global =
      [](ClientContext& context,
         duckdb::TableFunctionInitInput& input) -> duckdb::unique_ptr<duckdb::GlobalTableFunctionState> {
    const auto& binding = input.bind_data->Cast<ChangesBinding>();
    return WithRedactedErrors(binding.plan->row_policy.get(),
                              [&] { return duckdb::make_uniq<ChangesPass>(context, binding, input); });
  };
  function.init_local = [](auto&, auto&, auto*) -> duckdb::unique_ptr<duckdb::LocalTableFunctionState> {
    return duckdb::make_uniq<ChangesReader>();
  };
  return function;
}

}  // namespace tarn
