#include "tarn/format/manifest/manifest_writer.h"

#include <algorithm>
#include <ranges>

#include "tarn/base/format.h"
#include "tarn/format/iceberg_json.h"

namespace tarn {
namespace {

using avro::Encoder;

/// Version 1 requires this field, and nothing reads it.
constexpr int64_t kLegacyBlockBytes = 64 << 20;

Json Required(int id, std::string_view name, Json type) {
  return {{"field-id", id}, {"name", name}, {"type", std::move(type)}};
}

Json Optional(int id, std::string_view name, Json type) {
  Json field = Required(id, name, Json::array({"null", std::move(type)}));
  field["default"] = nullptr;
  return field;
}

Json Record(const std::string& name, std::vector<Json> fields) {
  return {{"type", "record"}, {"name", name}, {"fields", std::move(fields)}};
}

Json List(int element_id, Json items) {
  return {{"type", "array"}, {"element-id", element_id}, {"items", std::move(items)}};
}

Json MetricMap(int id, std::string_view name, int key_id, const char* value_type) {
  const Json pair = Record(Format("k{}_v{}", key_id, key_id + 1),
                           {Required(key_id, "key", "int"), Required(key_id + 1, "value", value_type)});
  return Optional(id, name, {{"type", "array"}, {"logicalType", "map"}, {"items", pair}});
}

Json AvroType(const Field& field) {
  const Type& type = field.type;
  const auto fixed = [&](int32_t size) {
    return Json{{"type", "fixed"}, {"name", Format("fixed_{}", field.id)}, {"size", size}};
  };
  const auto with = [](Json json, const Json& more) {
    json.update(more);
    return json;
  };
  switch (type.kind) {
    case TypeKind::kDate: return {{"type", "int"}, {"logicalType", "date"}};
    case TypeKind::kTime: return {{"type", "long"}, {"logicalType", "time-micros"}};
    case TypeKind::kTimestamp:
    case TypeKind::kTimestampTz:
      return {{"type", "long"},
              {"logicalType", "timestamp-micros"},
              {"adjust-to-utc", type.kind == TypeKind::kTimestampTz}};
    case TypeKind::kTimestampNs:
    case TypeKind::kTimestampTzNs:
      return {{"type", "long"},
              {"logicalType", "timestamp-nanos"},
              {"adjust-to-utc", type.kind == TypeKind::kTimestampTzNs}};
    case TypeKind::kUuid: return with(fixed(16), {{"logicalType", "uuid"}});
    case TypeKind::kFixed: return fixed(type.size);
    case TypeKind::kDecimal:
      return with(fixed(DecimalBytes(type.size)),
                  {{"logicalType", "decimal"}, {"precision", type.size}, {"scale", type.scale}});
    case TypeKind::kBinary: return "bytes";
    default: return type.is_ordered() ? ToString(type) : "bytes";  // Only void takes the others, and gives NULL.
  }
}

Json PartitionRecord(const std::vector<Field>& partition_type) {
  std::vector<Json> fields;
  for (const Field& field : partition_type) {
    const std::string name = avro::LegalName(field.name);
    fields.push_back(Optional(Raw(field.id), name, AvroType(field)));
    if (name != field.name) fields.back()["iceberg-field-name"] = field.name;
  }
  return Record("r102", std::move(fields));
}

std::string EntrySchema(int version, const std::vector<Field>& partition_type) {
  std::vector<Json> file;
  if (version > 1) file.push_back(Required(134, "content", "int"));
  file.append_range(std::array{Required(100, "file_path", "string"), Required(101, "file_format", "string"),
                               Required(102, "partition", PartitionRecord(partition_type)),
                               Required(103, "record_count", "long"), Required(104, "file_size_in_bytes", "long")});
  if (version == 1) file.push_back(Required(105, "block_size_in_bytes", "long"));
  file.append_range(
      std::array{MetricMap(108, "column_sizes", 117, "long"), MetricMap(109, "value_counts", 119, "long"),
                 MetricMap(110, "null_value_counts", 121, "long"), MetricMap(137, "nan_value_counts", 138, "long"),
                 MetricMap(125, "lower_bounds", 126, "bytes"), MetricMap(128, "upper_bounds", 129, "bytes"),
                 Optional(131, "key_metadata", "bytes"), Optional(132, "split_offsets", List(133, "long"))});
  if (version > 1) file.push_back(Optional(135, "equality_ids", List(136, "int")));
  file.push_back(Optional(140, "sort_order_id", "int"));
  if (version > 1) file.push_back(Optional(143, "referenced_data_file", "string"));
  if (version > 2)
    file.append_range(std::array{Optional(142, "first_row_id", "long"), Optional(144, "content_offset", "long"),
                                 Optional(145, "content_size_in_bytes", "long")});

  std::vector<Json> entry = {Required(0, "status", "int"),
                             (version == 1 ? Required : Optional)(1, "snapshot_id", "long")};
  if (version > 1)
    entry.append_range(std::array{Optional(3, "sequence_number", "long"), Optional(4, "file_sequence_number", "long")});
  entry.push_back(Required(2, "data_file", Record("r2", std::move(file))));
  return Record("manifest_entry", std::move(entry)).dump();
}

std::string ListSchema(int version) {
  std::vector<Json> fields = {Required(500, "manifest_path", "string"), Required(501, "manifest_length", "long"),
                              Required(502, "partition_spec_id", "int")};
  if (version > 1) {
    fields.append_range(std::array{Required(517, "content", "int"), Required(515, "sequence_number", "long"),
                                   Required(516, "min_sequence_number", "long")});
  }
  const auto count = version == 1 ? Optional : Required;
  const Json summary =
      Record("r508", {Required(509, "contains_null", "boolean"), Optional(518, "contains_nan", "boolean"),
                      Optional(510, "lower_bound", "bytes"), Optional(511, "upper_bound", "bytes")});
  fields.append_range(std::array{Required(503, "added_snapshot_id", "long"), count(504, "added_files_count", "int"),
                                 count(505, "existing_files_count", "int"), count(506, "deleted_files_count", "int"),
                                 count(512, "added_rows_count", "long"), count(513, "existing_rows_count", "long"),
                                 count(514, "deleted_rows_count", "long"),
                                 Optional(507, "partitions", List(508, summary)),
                                 Optional(519, "key_metadata", "bytes")});
  if (version > 2) fields.push_back(Optional(520, "first_row_id", "long"));
  return Record("manifest_file", std::move(fields)).dump();
}

avro::Header ManifestHeader(const TableMetadata& table, SpecId spec_id, bool holds_deletes) {
  const PartitionSpec& spec = table.spec(spec_id);
  // Readers bind the spec to this schema, so it must have the source columns, even ones since dropped.
  const auto has_sources = [&](const Schema& schema) {
    return std::ranges::all_of(spec.fields,
                               [&](const PartitionField& field) { return schema.Find(field.source_id) != nullptr; });
  };
  const auto older = std::ranges::find_last_if(table.schemas, has_sources);
  const Schema& schema = has_sources(table.schema()) || older.empty() ? table.schema() : older.front();
  return {{"schema", ToJson(schema).dump()},
          {"schema-id", Format("{}", schema.id)},
          {"partition-spec", ToJson(spec)["fields"].dump()},
          {"partition-spec-id", Format("{}", spec.id)},
          {"format-version", std::to_string(table.format_version)},
          {"content", holds_deletes ? "deletes" : "data"}};
}

template <typename T>
void WriteMetric(const ContentFile& file, std::optional<T> ColumnMetrics::* metric, Encoder& out) {
  auto known =
      file.metrics | std::views::filter([&](const ColumnMetrics& column) { return (column.*metric).has_value(); });
  out.Present(/*present=*/true);
  out.Items(known, [&](const ColumnMetrics& column) {
    out.Long(Raw(column.id));
    if constexpr (std::is_same_v<T, std::string>)
      out.Bytes(*(column.*metric));
    else
      out.Long(*(column.*metric));
  });
}

void WriteValue(const Type& type, const Literal& value, Encoder& out) {
  if (const auto* number = std::get_if<int64_t>(&value)) {
    out.Long(*number);
  } else if (const auto* unscaled = std::get_if<Int128>(&value)) {
    out.Fixed(ToBigEndian(*unscaled, DecimalBytes(type.size)));
  } else if (type.kind == TypeKind::kString || type.kind == TypeKind::kBinary) {
    out.Bytes(std::get<std::string>(value));
  } else {
    out.Fixed(ToBytes(type, value));
  }
}

void WriteManifestFile(int version, const ManifestFile& manifest, int64_t sequence_number, Encoder& out) {
  out.Bytes(manifest.path);
  out.Long(manifest.length);
  out.Long(Raw(manifest.spec_id));
  if (version > 1) {
    out.Long(manifest.holds_deletes ? 1 : 0);
    for (const int64_t number : {manifest.sequence_number, manifest.min_sequence_number}) {
      out.Long(number == kUnassignedSequence ? sequence_number : number);
    }
  }
  out.Long(Raw(manifest.added_snapshot_id));
  for (const auto& count : {manifest.added.files, manifest.existing.files, manifest.deleted.files, manifest.added.rows,
                            manifest.existing.rows, manifest.deleted.rows}) {
    if (version > 1 && !count)
      throw Error(ErrorKind::kCorrupt, "manifest {} has no counts of its files", manifest.path);
    if (version == 1) out.Present(count.has_value());
    if (count) out.Long(*count);
  }
  out.Present(/*present=*/true);
  out.Items(manifest.partitions, [&](const PartitionSummary& summary) {
    out.Boolean(summary.contains_null);
    if (out.Present(summary.contains_nan.has_value())) out.Boolean(summary.contains_nan == true);
    out.OptionalBytes(summary.lower);
    out.OptionalBytes(summary.upper);
  });
  if (out.Present(!manifest.key_metadata.empty())) out.Bytes(manifest.key_metadata);
  if (version > 2) out.OptionalLong(manifest.first_row_id);
}

}  // namespace

ManifestWriter::ManifestWriter(const TableMetadata& table, SpecId spec, bool holds_deletes, SnapshotId snapshot)
    : version_(table.format_version),
      partition_type_(table.PartitionType(table.spec(spec))),
      container_(EntrySchema(version_, partition_type_), ManifestHeader(table, spec, holds_deletes)),
      manifest_{.spec_id = spec,
                .holds_deletes = holds_deletes,
                .sequence_number = kUnassignedSequence,
                .min_sequence_number = kUnassignedSequence,
                .added_snapshot_id = snapshot,
                .added = {0, 0},
                .existing = {0, 0},
                .deleted = {0, 0}},
      ranges_(partition_type_.size()) {
  for (const PartitionField& field : table.spec(spec).fields) {
    if (field.transform.kind == Transform::Kind::kUnknown) {
      throw Error(ErrorKind::kUnsupported, "cannot change files partitioned by the unknown transform '{}'",
                  field.transform.ToString());
    }
    manifest_.partitions.push_back({.contains_nan = false});
  }
}

void ManifestWriter::NoteSequenceNumber(int64_t number) {
  int64_t& lowest = manifest_.min_sequence_number;
  if (lowest == kUnassignedSequence || number < lowest) lowest = number;
}

void ManifestWriter::AddNew(const ContentFile& file, int64_t sequence_number) {
  const bool inherits = sequence_number == kUnassignedSequence;
  if (!inherits) NoteSequenceNumber(sequence_number);
  Encoder& out = container_.Add();
  out.Long(std::to_underlying(EntryStatus::kAdded));
  if (version_ > 1) out.Present(/*present=*/true);
  out.Long(Raw(manifest_.added_snapshot_id));
  if (version_ > 1) {
    out.OptionalLong(inherits ? std::nullopt : std::optional(sequence_number));
    out.Present(/*present=*/false);
  }
  Write(file, out, manifest_.added, std::nullopt);
}

void ManifestWriter::Carry(const ManifestEntry& entry, EntryStatus status) {
  Write(entry, status, status == EntryStatus::kExisting ? entry.snapshot_id : manifest_.added_snapshot_id);
}

void ManifestWriter::Write(const ManifestEntry& entry, EntryStatus status, SnapshotId snapshot) {
  const bool live = status != EntryStatus::kDeleted;
  Encoder& out = container_.Add();
  out.Long(std::to_underlying(status));
  if (version_ > 1) out.Present(/*present=*/true);
  out.Long(Raw(snapshot));
  if (version_ > 1) {
    out.OptionalLong(entry.sequence_number);
    out.OptionalLong(entry.file_sequence_number);
  }
  if (live) NoteSequenceNumber(entry.sequence_number);
  Write(entry.file, out,
        status == EntryStatus::kAdded ? manifest_.added
        : live                        ? manifest_.existing
                                      : manifest_.deleted,
        entry.file.first_row_id);
}

void ManifestWriter::Write(const ContentFile& file, Encoder& out, ManifestFile::Count& count,
                           std::optional<int64_t> first_row_id) {
  count = {count.files.value_or(0) + 1, count.rows.value_or(0) + file.record_count};
  if (version_ > 1) out.Long(std::to_underlying(file.content));
  out.Bytes(file.path);
  out.Bytes(ToString(file.format));
  WritePartition(file.partition, out);
  out.Long(file.record_count);
  out.Long(file.size_bytes);
  if (version_ == 1) out.Long(kLegacyBlockBytes);
  for (const auto metric :
       {&ColumnMetrics::bytes, &ColumnMetrics::values, &ColumnMetrics::nulls, &ColumnMetrics::nans}) {
    WriteMetric(file, metric, out);
  }
  WriteMetric(file, &ColumnMetrics::lower, out);
  WriteMetric(file, &ColumnMetrics::upper, out);
  if (out.Present(!file.key_metadata.empty())) out.Bytes(file.key_metadata);
  if (out.Present(!file.split_offsets.empty()))
    out.Items(file.split_offsets, [&](int64_t offset) { out.Long(offset); });
  if (version_ > 1 && out.Present(!file.equality_ids.empty()))
    out.Items(file.equality_ids, [&](FieldId id) { out.Long(Raw(id)); });
  out.OptionalLong(file.sort_order_id);
  if (version_ > 1) out.OptionalBytes(file.referenced_data_file);
  if (version_ < 3) return;
  for (const auto& number : {first_row_id, file.content_offset, file.content_bytes}) out.OptionalLong(number);
}

void ManifestWriter::WritePartition(const PartitionTuple& tuple, Encoder& out) {
  for (size_t i = 0; i < partition_type_.size(); ++i) {
    const Literal& value = tuple.at(i);
    if (out.Present(!IsNull(value))) WriteValue(partition_type_[i].type, value, out);
    if (IsNull(value)) {
      manifest_.partitions[i].contains_null = true;
    } else if (IsNan(value)) {
      manifest_.partitions[i].contains_nan = true;
    } else {
      if (IsNull(ranges_[i].lower) || Precedes(value, ranges_[i].lower)) ranges_[i].lower = value;
      if (Precedes(ranges_[i].upper, value)) ranges_[i].upper = value;
    }
  }
}

std::pair<ManifestFile, std::string> ManifestWriter::Finish(std::string path) {
  for (size_t i = 0; i < ranges_.size(); ++i) {
    if (IsNull(ranges_[i].lower)) continue;
    manifest_.partitions[i].lower = ToBytes(partition_type_[i].type, ranges_[i].lower);
    manifest_.partitions[i].upper = ToBytes(partition_type_[i].type, ranges_[i].upper);
  }
  std::string bytes = container_.Finish();
  manifest_.path = std::move(path);
  manifest_.length = std::ssize(bytes);
  return {std::move(manifest_), std::move(bytes)};
}

std::string EncodeManifestList(int format_version, const Snapshot& snapshot, std::span<const ManifestFile> manifests) {
  avro::Header header = {{"snapshot-id", Format("{}", snapshot.id)},
                         {"parent-snapshot-id", snapshot.parent_id ? Format("{}", *snapshot.parent_id) : "null"},
                         {"format-version", std::to_string(format_version)}};
  if (format_version > 1) header["sequence-number"] = std::to_string(snapshot.sequence_number);
  if (snapshot.first_row_id) header["first-row-id"] = std::to_string(*snapshot.first_row_id);
  avro::ContainerWriter container(ListSchema(format_version), std::move(header));
  for (const ManifestFile& manifest : manifests)
    WriteManifestFile(format_version, manifest, snapshot.sequence_number, container.Add());
  return container.Finish();
}

}  // namespace tarn
