#include "tarn/engine/changed_rows.h"

#include <algorithm>
#include <deque>

#include "tarn/engine/file_scan.h"
#include "tarn/engine/scan_queue.h"
#include "tarn/engine/type_mapping.h"

namespace tarn {
namespace {

struct Binding final : duckdb::TableFunctionData {
  std::shared_ptr<const ChangedRows> plan;
  bool mixed = false;

  [[nodiscard]] bool SupportStatementCache() const override { return false; }
};

bool IsMixed(const ChangedSnapshot& snapshot) {
  return std::ranges::any_of(snapshot.files, [](const ChangedFile& file) { return file.before.has_value(); }) &&
         std::ranges::any_of(snapshot.files, [](const ChangedFile& file) { return !file.before; });
}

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

class Pass final : public duckdb::GlobalTableFunctionState {
 public:
  /// The rows that one file gained or lost in one snapshot.
  struct Item {
    size_t snapshot = 0;
    size_t file = 0;
    int8_t sign = 1;
    ScanTask task;
    std::shared_ptr<std::array<std::unique_ptr<Side>, 2>> sides;
  };

  Pass(ClientContext& context, const Binding& binding, const duckdb::TableFunctionInitInput& input)
      : plan(*binding.plan),
        column_ids(input.column_ids),
        request(context, plan.table, Columns()),
        items(Items(context, binding.mixed)),
        queue(request, std::vector(std::from_range, items | std::views::transform(&Item::task)),
              [this](size_t i) { return Open(items[i]); }) {}

  [[nodiscard]] idx_t MaxThreads() const override { return MAX_THREADS; }

  const ChangedRows& plan;
  std::vector<duckdb::column_t> column_ids;
  ScanRequest request;
  std::vector<Item> items;
  ScanQueue queue;

 private:
  /// Those that the snapshot gives are read as spec ids, and then replaced.
  [[nodiscard]] std::vector<ScanColumn> Columns() const {
    std::vector<ScanColumn> columns;
    columns.reserve(column_ids.size());
    for (const duckdb::column_t id : column_ids)
      columns.push_back(id < plan.fields.size() ? ScanColumn{plan.fields[id]}
                                                : ScanColumn{.index = duckdb::ColumnIndex(kSpecIdColumn)});
    return WithInputs(std::move(columns), plan.screen.get());
  }

  [[nodiscard]] std::vector<Item> Items(ClientContext& context, bool mixed) const {
    std::vector<Item> all;
    for (size_t i = 0; i < plan.snapshots.size(); ++i) {
      const ChangedSnapshot& snapshot = plan.snapshots[i];
      if (IsMixed(snapshot) != mixed) continue;
      const auto sides = std::make_shared<std::array<std::unique_ptr<Side>, 2>>();
      (*sides)[0] = std::make_unique<Side>(context, plan.table, snapshot, &ChangedFile::before);
      (*sides)[1] = std::make_unique<Side>(context, plan.table, snapshot, &ChangedFile::after);
      for (size_t file = 0; file < snapshot.files.size(); ++file) {
        const auto& [before, after] = snapshot.files[file];
        if (before) all.push_back({i, file, -1, {before->data}, sides});
        if (after && (!before || !before->deletes.empty() || !before->equality_deletes.empty()))
          all.push_back({i, file, 1, {after->data}, sides});
      }
    }
    return all;
  }

  /// A snapshot's deletes are let go once all its files are open.
  std::shared_ptr<const FileScan> Open(Item& item) const {
    const auto sides = std::move(item.sides);
    const Positions only =
        (*sides)[item.sign > 0 ? 1 : 0]->Live(item.file) - (*sides)[item.sign > 0 ? 0 : 1]->Live(item.file);
    return std::make_shared<const FileScan>(request, item.task, 0, RowChoice{.only = &only});
  }
};

struct Reader final : duckdb::LocalTableFunctionState {
  ScanQueue::Place place;
  std::unique_ptr<RowCursor> cursor;
  DataChunk rows;
};

void Scan(ClientContext& context, duckdb::TableFunctionInput& input, DataChunk& output) {
  auto& pass = input.global_state->Cast<Pass>();
  auto& reader = input.local_state->Cast<Reader>();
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
    reader.cursor = Screened(reader.place.scan->Open(reader.place.part), pass.request, pass.plan.screen.get());
    reader.rows.Reset();
  } while (reader.rows.size() == 0);

  const Pass::Item& item = pass.items[reader.place.file];
  const std::array extra = {Value::TINYINT(item.sign), Value::INTEGER(static_cast<int32_t>(item.snapshot)),
                            Value::BIGINT(Raw(pass.plan.snapshots[item.snapshot].id))};
  for (size_t i = 0; i < pass.column_ids.size(); ++i) {
    const size_t past_fields = pass.column_ids[i] - pass.plan.fields.size();
    if (pass.column_ids[i] < pass.plan.fields.size())
      output.data[i].Reference(reader.rows.data[i]);
    else
      output.data[i].Reference(past_fields < extra.size() ? extra.at(past_fields) : Value(output.data[i].GetType()));
  }
  output.SetCardinality(reader.rows);
}

}  // namespace

duckdb::TableFunction ChangedRowsFunction() {
  duckdb::TableFunction function("tarn_changed_rows", {LogicalType::BIGINT, LogicalType::BOOLEAN},
                                 [](ClientContext& context, duckdb::TableFunctionInput& input, DataChunk& output) {
                                   BehindScreen(input.bind_data->Cast<Binding>().plan->screen.get(),
                                                [&] { Scan(context, input, output); });
                                 });
  function.projection_pushdown = true;
  function.bind = [](ClientContext& context, duckdb::TableFunctionBindInput& input, duckdb::vector<LogicalType>& types,
                     duckdb::vector<std::string>& names) -> duckdb::unique_ptr<duckdb::FunctionData> {
    const auto number = input.inputs[0].GetValue<size_t>();
    if (number >= PendingChanges::Of(context).plans.size())
      throw duckdb::BinderException("tarn_changed_rows cannot be called; use table_changes");
    auto binding = duckdb::make_uniq<Binding>();
    binding->plan = PendingChanges::Of(context).plans[number];
    binding->mixed = input.inputs[1].GetValue<bool>();
    types = ToDuckTypes(binding->plan->fields);
    names = SqlNames(binding->plan->fields);
    types.insert(types.end(), {LogicalType::TINYINT, LogicalType::INTEGER, LogicalType::BIGINT});
    names.insert(names.end(), {"_sign", "_change_ordinal", "_commit_snapshot_id"});
    return binding;
  };
  function.init_global =
      [](ClientContext& context,
         duckdb::TableFunctionInitInput& input) -> duckdb::unique_ptr<duckdb::GlobalTableFunctionState> {
    const auto& binding = input.bind_data->Cast<Binding>();
    return BehindScreen(binding.plan->screen.get(), [&] { return duckdb::make_uniq<Pass>(context, binding, input); });
  };
  function.init_local = [](auto&, auto&, auto*) -> duckdb::unique_ptr<duckdb::LocalTableFunctionState> {
    return duckdb::make_uniq<Reader>();
  };
  return function;
}

}  // namespace tarn
