#include "tarn/sql/materialized/view_query.h"

#include <duckdb/main/client_config.hpp>
#include <duckdb/main/settings.hpp>
#include <duckdb/parser/statement/logical_plan_statement.hpp>
#include <duckdb/planner/operator/logical_projection.hpp>
#include <ranges>

#include "tarn/base/digest.h"
#include "tarn/base/text.h"
#include "tarn/base/threads/parallel.h"
#include "tarn/catalog/definer_views.h"
#include "tarn/engine/duckdb/results.h"
#include "tarn/engine/duckdb/usage.h"
#include "tarn/engine/query/scan_binding.h"
#include "tarn/engine/types/type_mapping.h"
#include "tarn/format/iceberg_json.h"
#include "tarn/sql/catalog/lake_catalog.h"
#include "tarn/sql/catalog/lake_transaction.h"
#include "tarn/sql/catalog/table_names.h"
#include "tarn/sql/parse/tokens.h"
#include "tarn/table/history.h"

namespace tarn::materialized {
namespace {

[[noreturn]] void RefuseToRead(std::string_view what) {
  throw Error(ErrorKind::kUnsupported,
              "a materialized view reads only Iceberg tables and plain views, and this one reads {}; load that into a "
              "table first",
              what);
}

}  // namespace

ViewQuery::ViewQuery(ClientContext& outer, const std::shared_ptr<Transaction>& changes, const TableName& name)
    : outer_(outer), changes_(*changes), name_(name), connection_(*outer.db), planner_(context()) {
  const auto stored_name = changes->ResolveView(DefinitionOf(name));
  const ViewPtr view = stored_name ? changes->OpenView(*stored_name) : nullptr;
  const std::optional<StorageTable> storage = view ? view->version().storage_table : std::nullopt;
  if (!storage || TableName{storage->space, storage->name} != name)
    throw Error(ErrorKind::kNotFound,
                "its query, the view {}, is gone, or you lack SELECT on it; CREATE OR REPLACE MATERIALIZED VIEW states "
                "it again",
                DefinitionOf(name).ToString());
  LakeTransaction::Borrowed(context()) = changes;
  Bind(view->version());
  state_.view_version_id = view->current_version_id;
  AddViews(view->version());
  if (const std::string function = VolatileFunctionIn(*plan()); volatility_.empty() && !function.empty())
    volatility_ = Format("it calls {}(), which is volatile", function);
  ForEachOperator(*plan(), [&](Operator& each) {
    if (each.type == duckdb::LogicalOperatorType::LOGICAL_SAMPLE) volatility_ = "it takes a sample";
    if (each.type == duckdb::LogicalOperatorType::LOGICAL_GET) AddInput(each.Cast<duckdb::LogicalGet>());
  });
  CastTo(changes->Open(name).table().metadata().schema());
}

void ViewQuery::Bind(const ViewVersion& definition) {
  // With DuckDB's 1 MB, the threads that compute a result mostly wait for the one that reads it.
  duckdb::ClientConfig& config = duckdb::ClientConfig::GetConfig(context());
  config.streaming_buffer_size = 16 << 20;
  // To keep the order of rows, DuckDB would read an input's changes on one thread.
  config.user_settings.SetUserSetting(duckdb::PreserveInsertionOrderSetting::SettingIndex, Value::BOOLEAN(false));
  const auto zone = definition.summary.find(kTimeZoneKey);
  const auto ready = connection_.Query(
      Format("SET TimeZone = {}; BEGIN", SqlString(zone == definition.summary.end() ? "UTC" : zone->second)));
  if (ready->HasError()) ready->ThrowError();
  auto statements = connection_.ExtractStatements(
      "FROM " + QuoteDottedName({kLakeName, Join(name_.space, "."), DefinitionOf(name_).name}));
  context().RunFunctionInTransaction([&] { planner_.CreatePlan(std::move(statements[0])); });
}

void ViewQuery::AddViews(const ViewVersion& definition) {
  const ViewReads stated = ReadsIn(definition, kStatedReadsKey).value_or(ViewReads());
  state_.meaning = duckdb::DuckDB::LibraryVersion();
  CheckText(definition);
  for (const auto& [name, kind] : StatementOptions::Of(context()).found) {
    if (name == DefinitionOf(name_)) continue;
    if (!stated.contains(name))
      throw Error(ErrorKind::kForbidden,
                  "it did not read {} when it was made; state it again with CREATE OR REPLACE MATERIALIZED VIEW",
                  name.ToString());
    if (kind != Relation::kView) continue;
    const ViewPtr view = changes_.OpenView(name);
    if (DefinerReads(view->version())) RefuseToRead(name.ToString() + ", which has SECURITY DEFINER");
    CheckText(view->version());
    state_.sources.push_back({.kind = kind, .name = name, .uuid = view->uuid, .version = view->current_version_id});
  }
}

// DuckDB has already worked out some calls in binding them, such as those in the arguments of a table function.
void ViewQuery::CheckText(const ViewVersion& version) {
  state_.meaning += Json(version.summary).dump();
  for (const ViewText& text : version.texts) {
    state_.meaning += SqlString(text.sql);
    for (Tokens tokens(text.sql); !tokens.AtEnd();) {
      const Token& word = tokens.Next();
      const bool is_call = tokens.Peek().Is("(") && word.is_name();
      const std::string name = Lower(word.value);
      if (word.IsAny({"current_user", "session_user", "current_role"}) || (is_call && name == "user"))
        throw Error(ErrorKind::kUnsupported, "its rows are the same for every reader, so it cannot use {}", name);
      constexpr auto kClocks = std::to_array<std::string_view>(
          {"now", "today", "ago", "age", "random", "get_current_time", "get_current_timestamp", "transaction_timestamp",
           "current_localtime", "current_localtimestamp"});
      if (word.IsAny({"current_date", "current_time", "current_timestamp", "localtime", "localtimestamp"}) ||
          (is_call && std::ranges::contains(kClocks, name)))
        volatility_ = Format("it calls {}(), which is volatile", name);
    }
  }
}

void ViewQuery::AddInput(duckdb::LogicalGet& scan) {
  constexpr auto kGenerators =
      std::to_array<std::string_view>({"range", "generate_series", "unnest", "repeat", "json_each", "json_tree"});
  if (std::ranges::contains(kGenerators, scan.function.name)) return;
  const auto* table = dynamic_cast<const LakeTable*>(scan.GetTable().get());
  if (table == nullptr) RefuseToRead(scan.GetTable() ? scan.GetTable()->name : scan.function.name + "()");
  if (table->source()->row_policy)
    throw Error(ErrorKind::kForbidden,
                "a row filter or mask holds for you on table {}, so you may not store its rows for others",
                table->source()->table.name());
  if (!std::ranges::contains(inputs_, table->source(), &Input::source))
    inputs_.push_back({table->staged(), table->source(), !table->is_main()});
  if (!table->is_main())
    volatility_ = Format("it reads a branch or a past snapshot of {}", table->source()->table.name());

  // A scan that needs no column is given the first, so that its changes have one too.
  std::erase_if(scan.GetMutableColumnIds(), [](const duckdb::ColumnIndex& column) { return column.IsEmptyColumn(); });
  if (scan.GetColumnIds().empty()) scan.AddColumnId(0);
  Schema read;
  for (const duckdb::ColumnIndex& column : scan.GetColumnIds()) {
    if (column.IsVirtualColumn())
      volatility_ = Format("it reads the column {}, which a compaction may change", scan.GetColumnName(column));
    else
      read.fields.emplace_back(table->source()->schema.fields.at(column.GetPrimaryIndex())).doc.clear();
  }
  state_.meaning += table->source()->table.metadata().uuid + ToJson(read).dump();
  Point(scan, *std::ranges::find(inputs_, table->source(), &Input::source));
}

// The new binding has no catalog entry, since that lives only until the connection's next query.
void ViewQuery::Point(duckdb::LogicalGet& scan, const Input& input) const {
  scan.bind_data = duckdb::make_uniq<ScanBinding>(context(), input.source, nullptr);
}

void ViewQuery::CastTo(const Schema& stored) {
  duckdb::vector<BoundPtr> columns = OutputsOf(*plan());
  for (const auto& [column, field] : std::views::zip(columns, stored.fields)) {
    const LogicalType wanted = ToDuckType(field.type);
    if (const LogicalType found = ToDuckType(ToIcebergField(field.name, column->return_type).type); found != wanted)
      throw Error(ErrorKind::kInvalidInput,
                  "its column {} is {}, and its query now gives {}; state it again with CREATE OR REPLACE MATERIALIZED "
                  "VIEW",
                  field.name, wanted.ToString(), found.ToString());
    column = duckdb::BoundCastExpression::AddCastToType(context(), std::move(column), wanted);
  }
  if (columns.size() != stored.fields.size()) RefuseWriteToMaterialized();
  auto casts = duckdb::make_uniq<duckdb::LogicalProjection>(binder().GenerateTableIndex(), std::move(columns));
  casts->children.push_back(std::move(plan()));
  plan() = std::move(casts);
}

const Input* ViewQuery::InputOf(Operator& scan) const {
  if (scan.type != duckdb::LogicalOperatorType::LOGICAL_GET) return nullptr;
  const auto* binding = dynamic_cast<const ScanBinding*>(scan.Cast<duckdb::LogicalGet>().bind_data.get());
  const auto found = std::ranges::find(inputs_, binding == nullptr ? nullptr : &binding->source(),
                                       [](const Input& input) { return input.source.get(); });
  return found == inputs_.end() ? nullptr : &*found;
}

void ViewQuery::ReadAt(const std::string& uuid, std::optional<SnapshotId> snapshot) {
  for (Input& input : inputs_) {
    const std::shared_ptr<ScanSource> now = input.source;
    if (input.is_off_main || now->table.metadata().uuid != uuid || now->snapshot == snapshot) continue;
    std::vector<Operator*> scans;
    ForEachOperator(*plan(), [&](Operator& each) {
      if (InputOf(each) == &input) scans.push_back(&each);
    });
    const Table table = WithSnapshot(now->table, snapshot);
    if (snapshot && !Lists(table.metadata(), *snapshot))
      throw Error(ErrorKind::kInvalidInput,
                  "it reads both {} and a materialized view of a snapshot of it that has expired; refresh that first",
                  table.name());
    input.source = std::make_shared<ScanSource>(table, snapshot, now->schema.id);
    for (Operator* scan : scans) Point(scan->Cast<duckdb::LogicalGet>(), input);
  }
}

RefreshState ViewQuery::State() const {
  RefreshState state = state_;
  state.meaning = Sha256(state.meaning).substr(0, 32);
  state.is_volatile = !volatility_.empty();
  for (const auto& [staged, source, is_off_main] : inputs_) {
    state.sources.push_back({.name = staged.first_name(),
                             .uuid = source->table.metadata().uuid,
                             .snapshot = source->snapshot,
                             .version = Raw(source->schema.id),
                             .is_off_main = is_off_main});
  }
  return state;
}

duckdb::unique_ptr<duckdb::QueryResult> ViewQuery::Start(duckdb::unique_ptr<duckdb::SQLStatement> statement) {
  UsageCounters::Of(outer_).bytes += UsageCounters::Of(context()).bytes.exchange(0);
  return AwaitResult(*connection_.PendingQuery(std::move(statement), duckdb::QueryResultOutputType::ALLOW_STREAMING),
                     outer_);
}

void ViewQuery::Stream(Plan plan, size_t threads, const std::function<void(size_t, DataChunk&)>& visit) {
  plan->ResolveOperatorTypes();
  const auto result = Start(duckdb::make_uniq<duckdb::LogicalPlanStatement>(std::move(plan)));
  std::mutex mutex;
  bool has_ended = false;
  ParallelFor(threads, threads, [&](size_t thread) {
    for (std::unique_lock lock(mutex); !has_ended; lock.lock()) {
      has_ended = true;  // It stays so if the query fails.
      const auto chunk = NextChunk(*result, &outer_);
      if (!chunk) break;
      has_ended = false;
      lock.unlock();
      visit(thread, *chunk);
    }
  });
}

void ViewQuery::Append(Plan plan, KeptRows& rows) {
  Stream(std::move(plan), 1, [&](size_t, DataChunk& chunk) { rows.Append(chunk); });
}

Rows ViewQuery::Keep(const std::string& sql) {
  const auto result = Start(std::move(connection_.ExtractStatements(sql).at(0)));
  auto rows = std::make_shared<KeptRows>(context(), result->types);
  while (const auto chunk = NextChunk(*result, &outer_)) rows->Append(*chunk);
  return rows;
}

}  // namespace tarn::materialized
