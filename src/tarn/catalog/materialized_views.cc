#include "tarn/catalog/materialized_views.h"

#include <algorithm>
#include <map>

#include "tarn/base/json.h"
#include "tarn/base/text.h"

namespace tarn {
namespace {

constexpr int kRefreshStateVersion = 1;

std::vector<Field> WithoutComments(std::vector<Field> fields) {
  for (Field& field : fields) {
    field.doc.clear();
    field.type.fields = WithoutComments(std::move(field.type.fields));
  }
  return fields;
}

}  // namespace

std::optional<TableName> StorageTableOf(const TableName& view) {
  if (!view.name.ends_with(kDefinitionSuffix)) return std::nullopt;
  return TableName{view.space, view.name.substr(0, view.name.size() - kDefinitionSuffix.size())};
}

std::optional<int64_t> TargetLagMs(const TableMetadata& table) {
  static const std::map<std::string, int64_t> kUnits = {
      {"second", 1000}, {"minute", 60'000}, {"hour", 3'600'000}, {"day", 86'400'000}};
  const auto found = table.properties.find(kTargetLagKey);
  if (found == table.properties.end()) return std::nullopt;
  const std::string text = Lower(Trim(found->second));
  const size_t digits = std::min(text.find_first_not_of("0123456789"), text.size());
  std::string unit(Trim(std::string_view(text).substr(digits)));
  if (unit.ends_with('s')) unit.pop_back();
  const int32_t count = ParseNumber<int32_t>(text.substr(0, digits)).value_or(0);
  if (count <= 0 || !kUnits.contains(unit))
    throw Error(ErrorKind::kInvalidInput,
                "{} cannot be {:?}; give a whole number of seconds, minutes, hours or days, as in '5 minutes'",
                kTargetLagKey, found->second);
  return count * kUnits.at(unit);
}

std::optional<RefreshState> RefreshState::At(const TableMetadata& table, std::optional<SnapshotId> snapshot) {
  for (const Snapshot* each : Ancestry(table, snapshot)) {
    if (const std::string_view json = each->Summary(kRefreshStateKey); !json.empty()) return Parse(json);
    if (each->operation() != "replace") break;
  }
  return std::nullopt;
}

RefreshState RefreshState::Parse(std::string_view json) {
  return ReadJson(json, [](const Json& record) {
    if (record.value("tarn-version", kRefreshStateVersion) != kRefreshStateVersion)
      throw Error(ErrorKind::kUnsupported, "a newer Tarn refreshed it; upgrade Tarn");
    RefreshState state{.view_version_id = record.at("view-version-id"),
                       .started_ms = record.at("refresh-start-timestamp-ms"),
                       .meaning = record.value("tarn-meaning", ""),
                       .is_volatile = record.value("tarn-volatile", false)};
    for (const Json& source : record.at("source-states")) {
      const bool is_view = source.at("type") == "view";
      state.sources.push_back({is_view ? Relation::kView : Relation::kTable,
                               {source.at("namespace"), source.at("name")},
                               source.at("uuid"),
                               OptionalMember<SnapshotId>(source, "snapshot-id"),
                               source.value(is_view ? "version-id" : "tarn-schema-id", 0),
                               source.value("tarn-indirect", false),
                               source.value("tarn-off-main", false)});
    }
    return state;
  });
}

std::string RefreshState::ToJson() const {
  Json states = Json::array();
  for (const SourceState& source : sources) {
    const bool is_view = source.kind == Relation::kView;
    Json& state = states.emplace_back(Json{{"type", is_view ? "view" : "table"},
                                           {"namespace", source.name.space},
                                           {"name", source.name.name},
                                           {"uuid", source.uuid},
                                           {is_view ? "version-id" : "tarn-schema-id", source.version}});
    SetIfPresent(state, "snapshot-id", source.snapshot);
    if (source.is_indirect) state["tarn-indirect"] = true;
    if (source.is_off_main) state["tarn-off-main"] = true;
  }
  return Json{{"view-version-id", view_version_id},   {"refresh-start-timestamp-ms", started_ms},
              {"source-states", std::move(states)},   {"tarn-meaning", meaning},
              {"tarn-version", kRefreshStateVersion}, {"tarn-volatile", is_volatile}}
      .dump();
}

const SourceState* RefreshState::Find(const std::string& uuid) const {
  const auto found = std::ranges::find_if(sources, [&](const SourceState& source) {
    return source.kind == Relation::kTable && source.uuid == uuid && !source.is_off_main;
  });
  return found == sources.end() ? nullptr : &*found;
}

const Snapshot* RefreshIn(const TableUpdates& updates) {
  for (const TableUpdate& update : updates) {
    const auto* add = std::get_if<AddSnapshot>(&update);
    if (add != nullptr && add->snapshot.operation() != "replace" && !add->snapshot.Summary(kRefreshStateKey).empty())
      return &add->snapshot;
  }
  return nullptr;
}

void CheckOnlyRefreshWrites(const TableMetadata* base, const TableMetadata& next, const TableUpdates& updates) {
  if (!IsMaterialized(next)) return;
  std::ignore = TargetLagMs(next);
  if (base == nullptr || !IsMaterialized(*base)) return;
  const bool adds_other_rows = std::ranges::any_of(updates, [](const TableUpdate& update) {
    const auto* add = std::get_if<AddSnapshot>(&update);
    return add != nullptr && add->snapshot.operation() != "replace" &&
           add->snapshot.Summary(kRefreshStateKey).empty() && add->snapshot.Summary(kCauseKey).empty();
  });
  // Going back to an earlier snapshot may bring back its columns.
  const bool changes_columns =
      base->Head() == next.Head() && (WithoutComments(base->schema().fields) != WithoutComments(next.schema().fields) ||
                                      !next.schema().identifier_field_ids.empty());
  if (adds_other_rows || changes_columns || (base->Head() && !next.Head())) RefuseWriteToMaterialized();
}

void RefuseWriteToMaterialized() {
  throw Error(ErrorKind::kInvalidInput,
              "it is a materialized view, which only a refresh may write; change its inputs, or use CREATE OR REPLACE "
              "MATERIALIZED VIEW");
}

}  // namespace tarn
