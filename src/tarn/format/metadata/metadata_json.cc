#include "tarn/format/metadata/metadata_json.h"

#include <algorithm>

#include "tarn/base/base64.h"
#include "tarn/base/compression.h"
#include "tarn/base/text.h"
#include "tarn/format/iceberg_json.h"
#include "tarn/format/manifest/theta_sketch.h"
#include "tarn/format/metadata/encryption_rules.h"

namespace tarn {
namespace {

/// Some writers spell the 64 bits of an id as an unsigned number.
SnapshotId IdOf(const Json& json) {
  return json.is_number_unsigned() ? SnapshotId{static_cast<int64_t>(json.get<uint64_t>())} : json.get<SnapshotId>();
}

std::optional<SnapshotId> SnapshotIdMember(const Json& object, std::string_view key) {
  const Json* member = FindMember(object, key);
  const auto id = member != nullptr ? std::optional(IdOf(*member)) : std::nullopt;
  return id == SnapshotId{-1} ? std::nullopt : id;
}

}  // namespace

SnapshotRef RefFromJson(const Json& json) {
  return {.snapshot_id = IdOf(json.at("snapshot-id")),
          .is_tag = json.at("type") == "tag",
          .min_snapshots_to_keep = OptionalMember<int64_t>(json, "min-snapshots-to-keep"),
          .max_snapshot_age_ms = OptionalMember<int64_t>(json, "max-snapshot-age-ms"),
          .max_ref_age_ms = OptionalMember<int64_t>(json, "max-ref-age-ms")};
}

Json ToJson(const SnapshotRef& ref) {
  Json json = {{"snapshot-id", ref.snapshot_id}, {"type", ref.is_tag ? "tag" : "branch"}};
  SetIfPresent(json, "min-snapshots-to-keep", ref.min_snapshots_to_keep);
  SetIfPresent(json, "max-snapshot-age-ms", ref.max_snapshot_age_ms);
  SetIfPresent(json, "max-ref-age-ms", ref.max_ref_age_ms);
  return json;
}

StatisticsFile StatisticsFromJson(const Json& json) {
  StatisticsFile file{IdOf(json.at("snapshot-id")), json.at("statistics-path"), json.dump()};
  ForEachItem(json, "blob-metadata", [&](const Json& blob) {
    const auto count = ParseNumber<int64_t>(PropertiesFromJson(blob, "properties")["ndv"]);
    const Json* fields = FindMember(blob, "fields");
    if (count && fields != nullptr && fields->size() == 1 && blob.value("type", "") == kThetaSketchBlob)
      file.distinct_counts[fields->front().get<FieldId>()] = *count;
  });
  return file;
}

EncryptedKey KeyFromJson(const Json& json) {
  auto bytes = FromBase64(json.at("encrypted-key-metadata").get<std::string>());
  if (!bytes) throw Error(ErrorKind::kInvalidInput, "an encryption key is not in Base64");
  return {json.at("key-id"), *std::move(bytes), OptionalMember<std::string>(json, "encrypted-by-id").value_or(""),
          PropertiesFromJson(json, "properties")};
}

Json ToJson(const EncryptedKey& key) {
  Json json = {{"key-id", key.id}, {"encrypted-key-metadata", ToBase64(key.encrypted_metadata)}};
  if (!key.encrypted_by_id.empty()) json["encrypted-by-id"] = key.encrypted_by_id;
  if (!key.properties.empty()) json["properties"] = key.properties;
  return json;
}

Snapshot SnapshotFromJson(const Json& json) {
  Snapshot snapshot{.id = IdOf(json.at("snapshot-id")),
                    .parent_id = SnapshotIdMember(json, "parent-snapshot-id"),
                    .sequence_number = OptionalMember<int64_t>(json, "sequence-number").value_or(0),
                    .timestamp_ms = json.at("timestamp-ms"),
                    .manifest_list = OptionalMember<std::string>(json, "manifest-list").value_or(""),
                    .summary = SharedSummary(PropertiesFromJson(json, "summary")),
                    .schema_id = OptionalMember<SchemaId>(json, "schema-id"),
                    .first_row_id = OptionalMember<int64_t>(json, "first-row-id"),
                    .added_rows = OptionalMember<int64_t>(json, "added-rows")};
  if (snapshot.manifest_list.empty()) json.at("manifests").get_to(snapshot.manifests);
  if (const Json* id = FindMember(json, "key-id"))
    snapshot.key = std::make_shared<const EncryptedKey>(id->get<std::string>());
  return snapshot;
}

namespace {

// Each commit writes every listed snapshot and log entry again. Building those as a tree of JSON values would be most
// of its work, so they are written straight as text.

void AppendString(std::string& text, const std::string& value) {
  if (std::ranges::all_of(value, [](unsigned char c) { return c >= ' ' && c < 0x80 && c != '"' && c != '\\'; }))
    text.append("\"").append(value).append("\"");
  else
    text += Json(value).dump();
}

/// Adds a member to the text of an object that has others and is not yet closed.
template <typename Number>
void AppendNumber(std::string& text, std::string_view key, const std::optional<Number>& value) {
  if (value) text.append(",\"").append(key).append("\":") += std::to_string(static_cast<int64_t>(*value));
}

template <typename Item>
void AppendArray(std::string& text, std::string_view key, const std::vector<Item>& items,
                 const std::function<void(const Item&)>& append) {
  text.append(",\"").append(key).append("\":[");
  for (const Item& item : items) {
    if (&item != items.data()) text += ',';
    append(item);
  }
  text += ']';
}

void AppendSnapshot(std::string& text, const Snapshot& snapshot, std::optional<int64_t> sequence_number) {
  text.append(R"({"snapshot-id":)") += std::to_string(Raw(snapshot.id));
  AppendNumber(text, "timestamp-ms", std::optional(snapshot.timestamp_ms));
  AppendNumber(text, "parent-snapshot-id", snapshot.parent_id);
  AppendNumber(text, "sequence-number", sequence_number);
  AppendNumber(text, "schema-id", snapshot.schema_id);
  AppendNumber(text, "first-row-id", snapshot.first_row_id);
  AppendNumber(text, "added-rows", snapshot.added_rows);
  if (snapshot.manifest_list.empty())
    text.append(R"(,"manifests":)") += Json(snapshot.manifests).dump();
  else
    AppendString(text.append(R"(,"manifest-list":)"), snapshot.manifest_list);
  if (snapshot.key) AppendString(text.append(R"(,"key-id":)"), snapshot.key->id);
  if (!snapshot.summary->empty()) text.append(R"(,"summary":)") += snapshot.summary.json();
  text += '}';
}

}  // namespace

Json ToJson(const Snapshot& snapshot) {
  std::string text;
  AppendSnapshot(text, snapshot, std::nullopt);
  return Json::parse(text);
}

namespace {

void ReadLayout(const Json& json, TableMetadata& table) {
  ForEachItem(json, "schemas", [&](const Json& item) { table.schemas.push_back(SchemaFromJson(item)); });
  if (table.schemas.empty()) table.schemas.push_back(SchemaFromJson(json.at("schema")));
  table.current_schema_id = json.value("current-schema-id", table.schemas.back().id);

  ForEachItem(json, "partition-specs", [&](const Json& item) { table.specs.push_back(SpecFromJson(item)); });
  if (table.specs.empty()) table.specs.push_back(SpecFromJson({{"fields", json.at("partition-spec")}}));
  table.default_spec_id = json.value("default-spec-id", table.specs.back().id);
  table.last_partition_id = OptionalMember<FieldId>(json, "last-partition-id").value_or(kNoPartitionFields);
  for (const PartitionSpec& spec : table.specs) {
    for (const PartitionField& field : spec.fields)
      table.last_partition_id = std::max(table.last_partition_id, field.id);
  }

  ForEachItem(json, "sort-orders", [&](const Json& item) { table.sort_orders.push_back(SortOrderFromJson(item)); });
  table.default_sort_order_id = json.value("default-sort-order-id", kUnsorted);
  if (table.default_sort_order_id == kUnsorted &&
      !std::ranges::contains(table.sort_orders, kUnsorted, &SortOrder::id)) {
    table.sort_orders.emplace_back();
  }
}

void ReadHistory(const Json& json, TableMetadata& table) {
  ForEachItem(json, "snapshots", [&](const Json& item) { table.snapshots.push_back(SnapshotFromJson(item)); });
  ForEachItem(json, "snapshot-log", [&](const Json& item) {
    table.snapshot_log.push_back({item.at("timestamp-ms"), IdOf(item.at("snapshot-id"))});
  });
  ForEachItem(json, "metadata-log", [&](const Json& item) {
    table.metadata_log.push_back({item.at("timestamp-ms"), item.at("metadata-file")});
  });
  if (const Json* refs = FindMember(json, "refs")) {
    for (const auto& [name, ref] : refs->items()) table.refs[name] = RefFromJson(ref);
  }
  if (const auto current = SnapshotIdMember(json, "current-snapshot-id")) {
    const auto main = table.refs.try_emplace(std::string(kMainBranch), SnapshotRef{.snapshot_id = *current}).first;
    if (main->second.snapshot_id != *current) {
      throw Error(ErrorKind::kCorrupt, "its current snapshot {} is not the head of branch main", *current);
    }
  }
}

void CheckReferences(const TableMetadata& table) {
  try {
    std::ignore = table.schema();
    std::ignore = table.spec();
    std::ignore = table.sort_order();
    for (const auto& [name, ref] : table.refs) std::ignore = table.snapshot(ref.snapshot_id);
  } catch (const Error& error) {
    throw Error(ErrorKind::kCorrupt, "it refers to something that it lacks: {}", error.what());
  }
}

}  // namespace

TableMetadata TableFromJson(const Json& json) {
  TableMetadata table{.format_version = json.at("format-version")};
  if (table.format_version < 1 || table.format_version > kMaxFormatVersion) {
    throw Error(ErrorKind::kUnsupported, "Iceberg format version {} is not supported; Tarn reads versions 1 to {}",
                table.format_version, kMaxFormatVersion);
  }
  table.uuid = OptionalMember<std::string>(json, "table-uuid").value_or("");
  table.location = json.at("location");
  table.last_sequence_number = OptionalMember<int64_t>(json, "last-sequence-number").value_or(0);
  table.last_updated_ms = json.at("last-updated-ms");
  table.next_row_id = OptionalMember<int64_t>(json, "next-row-id").value_or(0);
  table.last_column_id = json.at("last-column-id");
  table.properties = PropertiesFromJson(json, "properties");
  ReadLayout(json, table);
  ReadHistory(json, table);
  ForEachItem(json, "encryption-keys", [&](const Json& item) { table.encryption_keys.push_back(KeyFromJson(item)); });
  GiveKeysToSnapshots(table);
  ForEachItem(json, "statistics", [&](const Json& item) { table.statistics.push_back(StatisticsFromJson(item)); });
  ForEachItem(json, "partition-statistics",
              [&](const Json& item) { table.partition_statistics.push_back(StatisticsFromJson(item)); });
  CheckReferences(table);
  return table;
}

namespace {

void WriteRefs(const TableMetadata& table, Json& json) {
  // Old readers need -1 for no snapshot, and version 3 does not allow it.
  json["current-snapshot-id"] =
      table.Head() || table.format_version < 3 ? Json(table.Head().value_or(SnapshotId{-1})) : Json();
  Json& refs = json["refs"] = Json::object();
  for (const auto& [name, ref] : table.refs) refs[name] = ToJson(ref);
}

}  // namespace

TableMetadata ParseTableMetadata(std::string_view file) {
  std::string expanded;
  if (file.starts_with("\x1f\x8b")) {
    Decompress(Compression::kGzip, file, kMaxMetadataBytes, expanded);
    file = expanded;
  }
  return ReadJson(file, TableFromJson);
}

std::string SerializeTableMetadata(const TableMetadata& table) {
  Json json = {{"format-version", table.format_version},
               {"table-uuid", table.uuid},
               {"location", table.location},
               {"last-updated-ms", table.last_updated_ms},
               {"last-column-id", table.last_column_id},
               {"last-partition-id", table.last_partition_id},
               {"schemas", ArrayOf(table.schemas, ToJson)},
               {"current-schema-id", table.current_schema_id},
               {"partition-specs", ArrayOf(table.specs, ToJson)},
               {"default-spec-id", table.default_spec_id},
               {"sort-orders", ArrayOf(table.sort_orders, ToJson)},
               {"default-sort-order-id", table.default_sort_order_id},
               {"properties", table.properties}};
  if (table.format_version == 1) {
    json["schema"] = ToJson(table.schema());
    json["partition-spec"] = ToJson(table.spec())["fields"];
  } else {
    json["last-sequence-number"] = table.last_sequence_number;
  }
  if (table.has_row_lineage()) json["next-row-id"] = table.next_row_id;
  WriteRefs(table, json);
  std::string text = json.dump();
  text.pop_back();
  text.reserve(text.size() + (table.snapshots.size() << 10));
  AppendArray<Snapshot>(text, "snapshots", table.snapshots, [&](const Snapshot& snapshot) {
    AppendSnapshot(text, snapshot, table.format_version > 1 ? std::optional(snapshot.sequence_number) : std::nullopt);
  });
  AppendArray<SnapshotLogEntry>(text, "snapshot-log", table.snapshot_log, [&](const SnapshotLogEntry& entry) {
    text.append(R"({"snapshot-id":)") += std::to_string(Raw(entry.snapshot_id));
    text.append(R"(,"timestamp-ms":)").append(std::to_string(entry.timestamp_ms)) += '}';
  });
  AppendArray<MetadataLogEntry>(text, "metadata-log", table.metadata_log, [&](const MetadataLogEntry& entry) {
    AppendString(text.append(R"({"metadata-file":)"), entry.file);
    text.append(R"(,"timestamp-ms":)").append(std::to_string(entry.timestamp_ms)) += '}';
  });
  const auto append_record = [&](const StatisticsFile& file) { text += file.json; };
  if (!table.statistics.empty()) AppendArray<StatisticsFile>(text, "statistics", table.statistics, append_record);
  if (!table.partition_statistics.empty())
    AppendArray<StatisticsFile>(text, "partition-statistics", table.partition_statistics, append_record);
  Json keys = ArrayOf(table.encryption_keys, ToJson);
  for (const Snapshot& snapshot : table.snapshots) {
    if (snapshot.key && !snapshot.key->encrypted_metadata.empty()) keys.push_back(ToJson(*snapshot.key));
  }
  if (!keys.empty()) text.append(R"(,"encryption-keys":)") += keys.dump();
  text += '}';
  return text;
}

}  // namespace tarn
