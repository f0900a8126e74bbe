#include "tarn/format/metadata/view_metadata.h"

#include <algorithm>

#include "tarn/base/text.h"
#include "tarn/format/iceberg_json.h"

namespace tarn {
namespace {

constexpr int kViewFormatVersion = 1;
}  // namespace

ViewVersion ViewVersionFromJson(const Json& json) {
  ViewVersion version{.id = json.at("version-id"),
                      .timestamp_ms = json.at("timestamp-ms"),
                      .schema_id = json.at("schema-id"),
                      .summary = PropertiesFromJson(json, "summary"),
                      .default_catalog = OptionalMember<std::string>(json, "default-catalog")};
  json.at("default-namespace").get_to(version.default_namespace);
  if (const Json* table = FindMember(json, "storage-table"))
    version.storage_table = {table->at("namespace"), table->at("name")};
  for (const Json& text : json.at("representations")) {
    if (text.at("type") == "sql") version.texts.push_back({text.at("dialect"), text.at("sql")});
  }
  return version;
}

Json ToJson(const ViewVersion& version) {
  Json json = {{"version-id", version.id},
               {"timestamp-ms", version.timestamp_ms},
               {"schema-id", version.schema_id},
               {"summary", version.summary},
               {"default-namespace", version.default_namespace}};
  SetIfPresent(json, "default-catalog", version.default_catalog);
  if (const auto& table = version.storage_table)
    json["storage-table"] = {{"namespace", table->space}, {"name", table->name}};
  json["representations"] = ArrayOf<ViewText>(version.texts, [](const ViewText& text) {
    return Json{{"type", "sql"}, {"dialect", text.dialect}, {"sql", text.sql}};
  });
  return json;
}

ViewMetadata ViewFromJson(const Json& json) {
  if (const int version = json.at("format-version"); version != kViewFormatVersion) {
    throw Error(ErrorKind::kUnsupported, "view format version {} is not supported", version);
  }
  ViewMetadata view{.uuid = json.at("view-uuid"),
                    .location = json.at("location"),
                    .current_version_id = json.at("current-version-id"),
                    .properties = PropertiesFromJson(json, "properties")};
  ForEachItem(json, "versions", [&](const Json& item) { view.versions.push_back(ViewVersionFromJson(item)); });
  ForEachItem(json, "schemas", [&](const Json& item) { view.schemas.push_back(SchemaFromJson(item)); });
  ForEachItem(json, "version-log",
              [&](const Json& item) { view.version_log.emplace_back(item.at("timestamp-ms"), item.at("version-id")); });
  std::ignore = view.schema();
  return view;
}

const ViewVersion& ViewMetadata::version() const {
  const auto found = std::ranges::find(versions, current_version_id, &ViewVersion::id);
  if (found == versions.end() || found->texts.empty())
    throw Error(ErrorKind::kCorrupt, "it has no SQL for its version {}", current_version_id);
  return *found;
}

const Schema& ViewMetadata::schema() const {
  const auto found = std::ranges::find(schemas, version().schema_id, &Schema::id);
  if (found == schemas.end()) throw Error(ErrorKind::kCorrupt, "it has no schema {}", version().schema_id);
  return *found;
}

ViewMetadata ParseViewMetadata(std::string_view file) { return ReadJson(file, ViewFromJson); }

std::string SerializeViewMetadata(const ViewMetadata& view) {
  Json log = Json::array();
  for (const auto& [moment, id] : view.version_log) log.push_back({{"timestamp-ms", moment}, {"version-id", id}});
  return Json{{"format-version", kViewFormatVersion},
              {"view-uuid", view.uuid},
              {"location", view.location},
              {"current-version-id", view.current_version_id},
              {"versions", ArrayOf(view.versions, ToJson)},
              {"schemas", ArrayOf(view.schemas, ToJson)},
              {"version-log", std::move(log)},
              {"properties", view.properties}}
      .dump();
}

}  // namespace tarn
