#include "tarn/sql/catalog/definer_scan.h"

#include "tarn/base/text.h"
#include "tarn/engine/duckdb/errors.h"
#include "tarn/engine/duckdb/results.h"
#include "tarn/engine/duckdb/usage.h"
#include "tarn/engine/types/type_mapping.h"
#include "tarn/sql/catalog/lake_catalog.h"
#include "tarn/sql/catalog/table_names.h"
#include "tarn/sql/confinement.h"
#include "tarn/sql/metadata_tables/value_rows.h"
#include "tarn/sql/parse/tokens.h"

namespace tarn {
namespace {

/// The views that a connection's query is the inside of, outermost first.
std::vector<LoadedView>& EnclosingViews(ClientContext& context) {
  return StateOf<std::vector<LoadedView>>(context, "tarn_enclosing_views");
}

struct DefinerBinding final : duckdb::TableFunctionData {
  [[nodiscard]] duckdb::unique_ptr<duckdb::FunctionData> Copy() const override {
    return duckdb::make_uniq<DefinerBinding>(*this);
  }
  [[nodiscard]] bool SupportStatementCache() const override { return false; }

  Catalog* catalog = nullptr;
  TableCaches* caches = nullptr;
  std::vector<LoadedView> views;
  duckdb::vector<std::string> names;
  duckdb::vector<LogicalType> types;
  std::vector<std::string> conditions = {"true"};
  duckdb::vector<Value> constants;
};

class DefinerQuery final : public duckdb::GlobalTableFunctionState {
 public:
  DefinerQuery(ClientContext& context, const DefinerBinding& binding, const duckdb::vector<duckdb::column_t>& columns)
      : binding_(binding), inner_(*context.db) {
    const TableName& view = binding.views.back().name;
    const auto value = [&](duckdb::column_t column) {
      return column < binding.names.size() ? SqlIdentifier(binding.names[column]) : "NULL";
    };
    sql_ = Format("SELECT {} FROM {} WHERE {}", JoinEach(columns, ", ", value),
                  QuoteDottedName({kLakeName, Join(view.space, "."), view.name}), Join(binding.conditions, " AND "));
    EnclosingViews(*inner_.context) = binding.views;
    LakeTransaction::Borrowed(*inner_.context) =
        std::make_shared<Transaction>(*binding.catalog, *binding.caches, binding.catalog->ReadThrough(binding.views));
    DefineCurrentUser(inner_, binding.catalog->caller());
    if (Value zone; context.TryGetCurrentSetting("TimeZone", zone))
      inner_.Query("SET TimeZone = " + SqlString(zone.ToString()));
  }
  DefinerQuery(const DefinerQuery&) = delete;
  DefinerQuery& operator=(const DefinerQuery&) = delete;
  // NOLINTNEXTLINE(bugprone-exception-escape): its pointer is never null
  ~DefinerQuery() override { inner_.Interrupt(); }

  void Read(ClientContext& context, DataChunk& output) {
    const auto pending = result_ ? nullptr : Plan();
    duckdb::unique_ptr<DataChunk> chunk;
    try {
      if (pending) result_ = AwaitResult(*pending, context);
      chunk = NextChunk(*result_, &context);
    } catch (const std::exception& error) {
      CheckInterrupt(context);
      throw Error(ToError(error, "").kind(),
                  "view {} failed; the cause may quote a value that it hides, so only someone who may read its tables "
                  "can see it, by running its query",
                  binding_.views.back().name.ToString());
    }
    UsageCounters::Of(context).bytes += UsageCounters::Of(*inner_.context).bytes.exchange(0);
    for (idx_t i = 0; chunk && i < output.ColumnCount(); ++i)
      duckdb::VectorOperations::Cast(context, chunk->data[i], output.data[i], chunk->size());
    output.SetCardinality(chunk ? chunk->size() : 0);
  }

 private:
  duckdb::unique_ptr<duckdb::PendingQueryResult> Plan() {
    duckdb::vector<Value> constants = binding_.constants;
    auto pending = inner_.PendingQuery(sql_, constants, duckdb::QueryResultOutputType::ALLOW_STREAMING);
    if (pending->HasError()) pending->ThrowError();
    return pending;
  }

  const DefinerBinding& binding_;
  duckdb::Connection inner_;
  std::string sql_;
  duckdb::unique_ptr<duckdb::QueryResult> result_;
};

duckdb::unique_ptr<duckdb::FunctionData> BindDefinerScan(ClientContext& context, duckdb::TableFunctionBindInput& input,
                                                         duckdb::vector<LogicalType>& types,
                                                         duckdb::vector<std::string>& names) {
  const auto view = FindInLake(context, {kLakeName, input.inputs[0].ToString(), input.inputs[1].ToString()});
  if (!view) throw duckdb::BinderException("there is no such view");
  Transaction& changes = view->schema.changes();
  auto binding = duckdb::make_uniq<DefinerBinding>();
  binding->catalog = &changes.catalog();
  binding->caches = &changes.caches();
  binding->views = EnclosingViews(context);
  const ViewPtr& metadata = binding->views.emplace_back(view->name, "", changes.OpenView(view->name)).metadata;
  if (!DefinerReads(metadata->version()) || binding->views.size() > kMaxViewSteps)
    throw duckdb::BinderException("view %s lacks SECURITY DEFINER, or is nested in too many views that have it",
                                  view->name.ToString());
  binding->names = names = SqlNames(metadata->schema().fields);
  binding->types = types = ToDuckTypes(metadata->schema().fields);
  return binding;
}

/// Passes each comparison of a column with a constant into the view's query as well, so that it can skip files. Such a
/// comparison cannot fail, and so tells nothing of the rows that it sees.
void PassComparisons(ClientContext& /*context*/, duckdb::LogicalGet& get, duckdb::FunctionData* data,
                     duckdb::vector<duckdb::unique_ptr<duckdb::Expression>>& filters) {
  auto& binding = data->Cast<DefinerBinding>();
  const auto pass = [&](const duckdb::Expression& left, duckdb::ExpressionType test, const duckdb::Expression& right) {
    if (left.GetExpressionClass() != duckdb::ExpressionClass::BOUND_COLUMN_REF ||
        right.GetExpressionClass() != duckdb::ExpressionClass::BOUND_CONSTANT || left.return_type.IsNested())
      return;
    const idx_t column =
        get.GetColumnIds()[left.Cast<duckdb::BoundColumnRefExpression>().binding.column_index].GetPrimaryIndex();
    if (column >= binding.names.size() || binding.types[column] != right.return_type) return;
    binding.constants.push_back(right.Cast<duckdb::BoundConstantExpression>().value);
    binding.conditions.push_back(Format("{} {} ${}", SqlIdentifier(binding.names[column]),
                                        duckdb::ExpressionTypeToOperator(test), binding.constants.size()));
  };
  for (const auto& filter : filters) {
    if (const auto* test = dynamic_cast<duckdb::BoundComparisonExpression*>(filter.get()))
      pass(*test->left, test->GetExpressionType(), *test->right);
    if (const auto* range = dynamic_cast<duckdb::BoundBetweenExpression*>(filter.get())) {
      pass(*range->input, duckdb::ExpressionType::COMPARE_GREATERTHANOREQUALTO, *range->lower);
      pass(*range->input, duckdb::ExpressionType::COMPARE_LESSTHANOREQUALTO, *range->upper);
    }
  }
}

}  // namespace

std::string DefinerScanSql(ClientContext& context, LakeSchema& schema, const TableName& view) {
  const std::vector<LoadedView>& enclosing = EnclosingViews(context);
  if (!IsConfined(context) || schema.changes().catalog().caller().empty() ||
      (!enclosing.empty() && enclosing.back().name == view))
    return "";
  return Format("FROM system.main.tarn_definer_scan({}, {})", SqlString(schema.name), SqlString(view.name));
}

duckdb::TableFunction DefinerScanFunction() {
  duckdb::TableFunction function(
      "tarn_definer_scan", {LogicalType::VARCHAR, LogicalType::VARCHAR},
      [](ClientContext& context, duckdb::TableFunctionInput& input, DataChunk& output) {
        input.global_state->Cast<DefinerQuery>().Read(context, output);
      },
      BindDefinerScan);
  function.init_global =
      [](ClientContext& context,
         duckdb::TableFunctionInitInput& input) -> duckdb::unique_ptr<duckdb::GlobalTableFunctionState> {
    return duckdb::make_uniq<DefinerQuery>(context, input.bind_data->Cast<DefinerBinding>(), input.column_ids);
  };
  function.projection_pushdown = true;
  function.pushdown_complex_filter = PassComparisons;
  const duckdb::TableFunction unserialisable = ValueRowsFunction("");
  function.serialize = unserialisable.serialize;
  function.deserialize = unserialisable.deserialize;
  return function;
}

// DuckDB's own say `duckdb`.
void DefineCurrentUser(duckdb::Connection& connection, const std::string& caller) {
  if (caller.empty()) return;
  for (const char* name : {"current_user", "session_user", "user"})
    connection.Query(Format(R"(CREATE TEMP MACRO "{}"() AS {})", name, SqlString(Tokens(caller).Peek(1).value)));
}

}  // namespace tarn
