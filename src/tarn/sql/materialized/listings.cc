#include "tarn/sql/materialized/listings.h"

#include <ranges>

#include "tarn/base/text.h"
#include "tarn/catalog/materialized_views.h"
#include "tarn/maintenance/check/freshness.h"
#include "tarn/sql/catalog/read_point.h"
#include "tarn/sql/maintenance_context.h"

namespace tarn::materialized {
namespace {

Value TextOrNull(std::string_view text) { return text.empty() ? Value() : Value(std::string(text)); }

ValueRow ListingRow(const Freshness& view) {
  const char* state = view.stale_since_ms ? "stale" : "fresh";
  duckdb::vector<Value> inputs;
  for (const TableName& input : view.inputs) inputs.emplace_back(input.ToString());
  return {Join(view.name.space, "."),
          view.name.name,
          view.error.empty() ? state : "failed",
          TextOrNull(view.target_lag),
          view.refreshed_ms.transform(FromEpochMs).value_or(Value()),
          view.stale_since_ms.transform(FromEpochMs).value_or(Value()),
          Value::LIST(LogicalType::VARCHAR, std::move(inputs)),
          TextOrNull(view.error)};
}

}  // namespace

duckdb::TableFunction ListingFunction() {
  duckdb::TableFunction function = ValueRowsFunction("materialized_views");
  function.bind = [](ClientContext&, auto&, auto& types, auto& names) -> duckdb::unique_ptr<duckdb::FunctionData> {
    auto rows = duckdb::make_uniq<ValueRows>();
    rows->columns = {{"schema", LogicalType::VARCHAR},
                     {"name", LogicalType::VARCHAR},
                     {"state", LogicalType::VARCHAR},
                     {"target_lag", LogicalType::VARCHAR},
                     {"refreshed_at", LogicalType::TIMESTAMP_TZ},
                     {"stale_since", LogicalType::TIMESTAMP_TZ},
                     {"inputs", LogicalType::LIST(LogicalType::VARCHAR)},
                     {"error", LogicalType::VARCHAR}};
    rows->Describe(types, names);
    rows->start = [](ClientContext& context) {
      const MaintenanceContext& lake = MaintenanceContextOf(context);
      return OneBatch({std::from_range, FreshnessOfAll(lake.catalog, lake.caches) | std::views::transform(ListingRow)});
    };
    return rows;
  };
  return function;
}

ValueRows RefreshRows(const MetadataSubject& subject) {
  ValueRows rows;
  rows.columns = {{"committed_at", LogicalType::TIMESTAMP_TZ},
                  {"snapshot_id", LogicalType::BIGINT},
                  {"method", LogicalType::VARCHAR},
                  {"reason", LogicalType::VARCHAR},
                  {"input_rows", LogicalType::BIGINT},
                  {"deleted_rows", LogicalType::BIGINT},
                  {"added_rows", LogicalType::BIGINT},
                  {"duration_ms", LogicalType::BIGINT},
                  {"sources", LogicalType::MAP(LogicalType::VARCHAR, LogicalType::BIGINT)}};
  rows.start = [table = subject.table](ClientContext&) {
    std::vector<ValueRow> all;
    for (const Snapshot& snapshot : table.metadata().snapshots) {
      if (snapshot.Summary(kRefreshMethodKey).empty()) continue;
      ValueRow& row = all.emplace_back(ValueRow{FromEpochMs(snapshot.timestamp_ms), Value::BIGINT(Raw(snapshot.id)),
                                                TextOrNull(snapshot.Summary(kRefreshMethodKey)),
                                                TextOrNull(snapshot.Summary(kRefreshReasonKey))});
      for (const char* key : {kRefreshInputRowsKey, kRefreshDeletedRowsKey, kRefreshAddedRowsKey, kRefreshDurationKey})
        row.push_back(TextOrNull(snapshot.Summary(key)));
      duckdb::vector<Value> names;
      duckdb::vector<Value> snapshots;
      for (const SourceState& source : RefreshState::Parse(snapshot.Summary(kRefreshStateKey)).sources) {
        if (source.kind != Relation::kTable || source.is_off_main) continue;
        names.emplace_back(source.name.ToString());
        snapshots.push_back(source.snapshot ? Value::BIGINT(Raw(*source.snapshot)) : Value());
      }
      row.push_back(Value::MAP(LogicalType::VARCHAR, LogicalType::BIGINT, std::move(names), std::move(snapshots)));
    }
    return OneBatch(std::move(all));
  };
  return rows;
}

}  // namespace tarn::materialized
