#include "tarn/catalog/definer_views.h"

#include "tarn/base/digest.h"
#include "tarn/catalog/rest_json.h"

namespace tarn {
namespace {

constexpr const char* kDefinerReadsKey = "tarn.definer-reads";
constexpr int kDefinerReadsVersion = 1;

}  // namespace

void SetDefinerReads(ViewVersion& version, const ViewReads& reads) { SetReads(version, kDefinerReadsKey, reads); }

std::optional<ViewReads> DefinerReads(const ViewVersion& version) { return ReadsIn(version, kDefinerReadsKey); }

void SetReads(ViewVersion& version, const char* key, const ViewReads& reads) {
  Json record = {{"version", kDefinerReadsVersion}};
  for (const auto& [name, kind] : reads)
    record[kind == Relation::kView ? "views" : "tables"].push_back(rest::ToJson(name));
  version.summary[key] = record.dump();
}

std::optional<ViewReads> ReadsIn(const ViewVersion& version, const char* key) {
  const auto found = version.summary.find(key);
  if (found == version.summary.end()) return std::nullopt;
  return ReadJson(found->second, [](const Json& record) {
    if (record.at("version") != kDefinerReadsVersion)
      throw Error(ErrorKind::kUnsupported, "a newer Tarn made it; upgrade Tarn");
    ViewReads reads;
    ForEachItem(record, "tables", [&](const Json& name) { reads[rest::NameFromJson(name)] = Relation::kTable; });
    ForEachItem(record, "views", [&](const Json& name) { reads[rest::NameFromJson(name)] = Relation::kView; });
    return reads;
  });
}

std::string DefinitionDigest(const ViewVersion& version) {
  Json parts = Json::array({version.summary, version.default_namespace, version.default_catalog.value_or("")});
  for (const ViewText& text : version.texts) parts.push_back(Json::array({text.dialect, text.sql}));
  if (const auto& table = version.storage_table) parts.push_back(Json::array({table->space, table->name}));
  return Sha256(parts.dump());
}

std::string ViewStepsToText(std::span<const LoadedView> views) {
  Json steps = Json::array();
  for (const LoadedView& view : views)
    steps.emplace_back(rest::ToJson(view.name))["digest"] = DefinitionDigest(view.metadata->version());
  return steps.dump();
}

std::vector<ViewStep> ParseViewSteps(const std::string& text) {
  std::vector<ViewStep> steps;
  for (const Json& step : Json::parse(text)) steps.push_back({rest::NameFromJson(step), step.at("digest")});
  if (steps.empty() || steps.size() > kMaxViewSteps)
    throw Error(ErrorKind::kInvalidInput, "views with their owners' rights nest at most {} deep", kMaxViewSteps);
  return steps;
}

}  // namespace tarn
