#include "tarn/sql/procedures.h"

#include <duckdb/planner/binder.hpp>

#include "tarn/base/error.h"
#include "tarn/base/text.h"
#include "tarn/catalog/metadata_files.h"
#include "tarn/engine/staged_write.h"
#include "tarn/sql/compact.h"
#include "tarn/sql/file_columns.h"
#include "tarn/sql/lake_catalog.h"
#include "tarn/sql/lake_schema.h"
#include "tarn/sql/lake_table.h"
#include "tarn/sql/table_names.h"
#include "tarn/sql/value_rows.h"
#include "tarn/table/cherry_pick.h"
#include "tarn/table/edit_metadata.h"
#include "tarn/table/refs.h"
#include "tarn/table/rollback.h"

namespace tarn {
namespace {

/// A procedure's arguments in the order of its parameters. Those left out are NULL.
using Arguments = std::vector<Value>;

struct Procedure final : duckdb::TableFunctionInfo {
  using Body = ValueRow (*)(ClientContext&, const Arguments&);

  Procedure(std::vector<std::string> names, size_t required_count, const std::vector<std::string>& result_names,
            Body run)
      : parameters(std::move(names)), required(required_count), body(run) {
    for (const std::string& name : result_names)
      results.emplace_back(name,
                           name == "branch_updated" || name == "table" ? LogicalType::VARCHAR : LogicalType::BIGINT);
  }

  std::vector<std::string> parameters;
  size_t required;
  duckdb::child_list_t<LogicalType> results;
  Body body;
};

duckdb::unique_ptr<duckdb::FunctionData> Bind(ClientContext& context, duckdb::TableFunctionBindInput& input,
                                              duckdb::vector<LogicalType>& types, duckdb::vector<std::string>& names) {
  const auto& procedure = input.info->Cast<Procedure>();
  const std::string usage =
      std::format("call it as system.{}({})", input.table_function.name, Join(procedure.parameters, ", "));
  if (input.inputs.size() > procedure.parameters.size()) throw duckdb::BinderException("too many arguments; %s", usage);
  Arguments arguments = input.inputs;
  arguments.resize(procedure.parameters.size());
  for (size_t i = 0; i < arguments.size(); ++i) {
    if (const auto named = input.named_parameters.find(procedure.parameters[i]); named != input.named_parameters.end())
      arguments[i] = named->second;
    if (i < procedure.required && arguments[i].IsNull())
      throw duckdb::BinderException("%s is missing or NULL; %s", procedure.parameters[i], usage);
  }
  input.binder->GetStatementProperties().RegisterDBModify(duckdb::Catalog::GetCatalog(context, kLakeName), context,
                                                          duckdb::DatabaseModificationType::ALTER_TABLE);
  input.binder->SetAlwaysRequireRebind();

  auto rows = duckdb::make_uniq<ValueRows>();
  rows->columns = procedure.results;
  rows->start = [body = procedure.body, arguments](ClientContext& client) {
    return OneBatch({body(client, arguments)});
  };
  rows->Describe(types, names);
  return rows;
}

/// The table that the first argument names.
StagedTable& TableOf(ClientContext& context, const Arguments& arguments) {
  return FindLakeTable(context, ParseDottedName(arguments[0].ToString())).staged();
}

/// Applies `edit` to the table. Gives the head of main before and after.
ValueRow MoveMain(ClientContext& context, const Arguments& arguments,
                  std::function<TableUpdates(const TableMetadata&)> edit) {
  StagedTable& staged = TableOf(context, arguments);
  const auto before = staged.table().metadata().Head();
  staged.Stage(EditMetadata(std::move(edit)));
  return {OrNull(before), OrNull(staged.table().metadata().Head())};
}

SnapshotId ToSnapshotId(const Value& value) {
  const auto id = ParseNumber<int64_t>(value.ToString());
  if (!id) throw duckdb::InvalidInputException("%s is not a snapshot id; see the table's $snapshots", value.ToString());
  return SnapshotId{*id};
}

ValueRow CallRollBackToSnapshot(ClientContext& context, const Arguments& arguments) {
  return MoveMain(context, arguments, [id = ToSnapshotId(arguments[1])](const TableMetadata& table) {
    return RollBackToSnapshot(table, id);
  });
}

ValueRow CallRollBackToTimestamp(ClientContext& context, const Arguments& arguments) {
  return MoveMain(context, arguments, [ms = ToEpochMs(context, arguments[1])](const TableMetadata& table) {
    return RollBackToTime(table, ms);
  });
}

ValueRow CallSetCurrentSnapshot(ClientContext& context, const Arguments& arguments) {
  if (arguments[1].IsNull() == arguments[2].IsNull())
    throw duckdb::InvalidInputException("give either snapshot_id or ref");
  return MoveMain(context, arguments, [arguments](const TableMetadata& table) {
    const auto id = arguments[1].IsNull() ? table.Head(arguments[2].ToString()) : ToSnapshotId(arguments[1]);
    if (!id) throw duckdb::InvalidInputException("the table has no branch or tag %s", arguments[2].ToString());
    return SetCurrentSnapshot(table, *id);
  });
}

ValueRow CallFastForward(ClientContext& context, const Arguments& arguments) {
  StagedTable& staged = TableOf(context, arguments);
  const std::string branch = arguments[1].ToString();
  const auto before = staged.table().metadata().Head(branch);
  staged.Stage(EditMetadata([branch, source = arguments[2].ToString()](const TableMetadata& table) {
    return FastForward(table, branch, source);
  }));
  return {branch, OrNull(before), OrNull(staged.table().metadata().Head(branch))};
}

ValueRow Pick(ClientContext& context, StagedTable& staged, SnapshotId snapshot) {
  const auto before = staged.table().metadata().Head();
  staged.Stage(WithContext([&] { return "cannot change table " + staged.table().name(); },
                           [&] { return CherryPick(staged.table(), snapshot); }));
  CheckNewKeys(context, staged.table(), before, staged.table().metadata().Head());
  return {Raw(snapshot), OrNull(staged.table().metadata().Head())};
}

ValueRow CallCherryPick(ClientContext& context, const Arguments& arguments) {
  return Pick(context, TableOf(context, arguments), ToSnapshotId(arguments[1]));
}

ValueRow CallPublishChanges(ClientContext& context, const Arguments& arguments) {
  StagedTable& staged = TableOf(context, arguments);
  return Pick(context, staged, StagedSnapshot(staged.table().metadata(), arguments[1].ToString()));
}

LakeName PlaceOf(ClientContext& context, const Arguments& arguments) {
  const auto place = PlaceInLake(context, ParseDottedName(arguments[0].ToString()));
  if (!place) throw Error(ErrorKind::kInvalidInput, "the name {} is outside the lake", arguments[0].ToString());
  return *place;
}

ValueRow CallUndropTable(ClientContext& context, const Arguments& arguments) {
  const LakeName place = PlaceOf(context, arguments);
  place.Change(context).UndropTable(place.name);
  return {place.name.ToString()};
}

ValueRow CallRegisterTable(ClientContext& context, const Arguments& arguments) {
  const LakeName place = PlaceOf(context, arguments);
  Transaction& changes = place.Change(context);
  const Location file = FindMetadataFile(changes.services().environment.store, Location(arguments[1].ToString()));
  const TableMetadata& table = changes.RegisterTable(place.name, file).metadata();
  const auto head = table.Head();
  const auto total = [&](std::string_view key) {
    return head ? OrNull(ParseNumber<int64_t>(table.snapshot(*head).Summary(key))) : Value();
  };
  return {OrNull(head), total("total-records"), total("total-data-files")};
}

/// From a MAP, or a row of keys and values in turn.
Properties ToOptions(const Value& value) {
  if (value.IsNull()) return {};
  ValueRow items;
  if (value.type().id() == duckdb::LogicalTypeId::MAP) {
    for (const Value& entry : duckdb::MapValue::GetChildren(value))
      items.append_range(duckdb::StructValue::GetChildren(entry));
  } else {
    const bool is_row =
        value.type().id() == duckdb::LogicalTypeId::STRUCT && duckdb::StructType::IsUnnamed(value.type());
    if (is_row) items = duckdb::StructValue::GetChildren(value);
    if (!is_row || items.size() % 2 != 0)
      throw duckdb::InvalidInputException("give options as map('key', 'value', ...)");
  }
  Properties options;
  for (size_t i = 0; i < items.size(); i += 2) options[items[i].ToString()] = items[i + 1].ToString();
  return options;
}

ValueRow CallRewriteDataFiles(ClientContext& context, const Arguments& arguments) {
  const auto text = [&](size_t i) { return arguments[i].IsNull() ? "" : arguments[i].ToString(); };
  const CompactResult done = StageCompact(context, {text(0), text(1), text(2), ToOptions(arguments[3]), text(4)});
  return {done.rewritten_files, done.added_files, done.rewritten_bytes, done.abandoned_files,
          done.removed_delete_files};
}

}  // namespace

void RegisterProcedures(duckdb::ExtensionLoader& loader) {
  const auto add = [&](const std::string& name, const Procedure& procedure) {
    duckdb::TableFunction function = ValueRowsFunction(name);
    function.bind = Bind;
    function.varargs = LogicalType::ANY;
    for (const std::string& parameter : procedure.parameters) function.named_parameters[parameter] = LogicalType::ANY;
    function.function_info = duckdb::make_shared_ptr<Procedure>(procedure);
    loader.RegisterFunction(function);
  };
  const std::vector<std::string> moved = {"previous_snapshot_id", "current_snapshot_id"};
  add("rollback_to_snapshot", {{"table", "snapshot_id"}, 2, moved, CallRollBackToSnapshot});
  add("rollback_to_timestamp", {{"table", "timestamp"}, 2, moved, CallRollBackToTimestamp});
  add("set_current_snapshot", {{"table", "snapshot_id", "ref"}, 1, moved, CallSetCurrentSnapshot});
  const std::vector<std::string> picked = {"source_snapshot_id", "current_snapshot_id"};
  add("cherrypick_snapshot", {{"table", "snapshot_id"}, 2, picked, CallCherryPick});
  add("publish_changes", {{"table", "wap_id"}, 2, picked, CallPublishChanges});
  add("fast_forward",
      {{"table", "branch", "to"}, 3, {"branch_updated", "previous_ref", "updated_ref"}, CallFastForward});
  add("rewrite_data_files", {{"table", "strategy", "sort_order", "options", "where"},
                             1,
                             {"rewritten_data_files_count", "added_data_files_count", "rewritten_bytes_count",
                              "failed_data_files_count", "removed_delete_files_count"},
                             CallRewriteDataFiles});
  add("undrop_table", {{"table"}, 1, {"table"}, CallUndropTable});
  add("register_table", {{"table", "metadata_file"},
                         2,
                         {"current_snapshot_id", "total_records_count", "total_data_files_count"},
                         CallRegisterTable});
}

}  // namespace tarn
