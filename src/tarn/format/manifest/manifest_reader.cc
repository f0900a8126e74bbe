#include "tarn/format/manifest/manifest_reader.h"

#include <algorithm>
#include <unordered_map>

#include "tarn/avro/container.h"
#include "tarn/base/error.h"
#include "tarn/base/text.h"

namespace tarn {
namespace {

using avro::Decoder;
using AvroKind = avro::Kind;

[[noreturn]] void Mistyped(const avro::Schema& field) {
  throw Error(ErrorKind::kCorrupt, "its field '{}' has the wrong Avro type", field.name);
}

/// A field's non-null value, about to be read. Each accessor checks its type and consumes it.
struct FieldValue {
  Decoder& in;
  const avro::Schema& field;
  const avro::Schema& type;

  void Expect(AvroKind kind, AvroKind or_kind) const {
    if (type.kind != kind && type.kind != or_kind) Mistyped(field);
  }
  [[nodiscard]] int64_t Long() const {
    Expect(AvroKind::kInt, AvroKind::kLong);
    return in.Long();
  }
  [[nodiscard]] int32_t Int() const { return static_cast<int32_t>(Long()); }
  [[nodiscard]] bool Boolean() const {
    Expect(AvroKind::kBoolean, AvroKind::kBoolean);
    return in.Boolean();
  }
  [[nodiscard]] std::string_view Bytes() const {
    if (type.kind == AvroKind::kFixed) return in.Fixed(type.size);
    Expect(AvroKind::kBytes, AvroKind::kString);
    return in.Bytes();
  }
  template <typename Enum>
  [[nodiscard]] Enum OneOf(Enum last) const {
    const auto code = static_cast<uint64_t>(Long());
    if (code > std::to_underlying(last))
      throw Error(ErrorKind::kUnsupported, "its field '{}' has the unknown value {}", field.name, code);
    return static_cast<Enum>(code);
  }
  void Skip() const { in.Skip(type); }

  /// Calls `read` with each non-null field of a record.
  template <typename Read>
  void Fields(const Read& read) const {
    Expect(AvroKind::kRecord, AvroKind::kRecord);
    for (const avro::Schema& child : type.children) {
      if (const avro::Schema* value = in.Resolve(child)) read(FieldValue{in, child, *value});
    }
  }

  template <typename Read>
  void Items(const Read& read) const {
    Expect(AvroKind::kArray, AvroKind::kArray);
    in.Items([&] {
      if (const avro::Schema* item = in.Resolve(type.children[0])) read(FieldValue{in, field, *item});
    });
  }
};

Literal ReadPartitionValue(const FieldValue& value, const Type& type) {
  switch (value.type.kind) {
    case AvroKind::kBoolean:
    case AvroKind::kInt:
    case AvroKind::kLong:
    case AvroKind::kFloat:
    case AvroKind::kDouble: break;
    default: {
      const std::string_view bytes = value.Bytes();
      if (type.kind != TypeKind::kUuid || bytes.size() == 16) return FromBytes(type, bytes);
      std::string digits(bytes);
      std::erase(digits, '-');
      return FromBytes(type, FromHex(digits).value_or(""));
    }
  }
  if (type.kind == TypeKind::kBoolean) return value.Boolean();
  if (type.is_floating()) {
    value.Expect(AvroKind::kFloat, AvroKind::kDouble);
    return value.type.kind == AvroKind::kFloat ? value.in.Floating<float>() : value.in.Floating<double>();
  }
  if (type.kind >= TypeKind::kString) Mistyped(value.field);
  return value.Long();
}

FileFormat FormatNamed(std::string_view name) {
  for (const FileFormat format : {FileFormat::kParquet, FileFormat::kAvro, FileFormat::kOrc, FileFormat::kPuffin}) {
    if (EqualsIgnoringCase(name, ToString(format))) return format;
  }
  throw Error(ErrorKind::kUnsupported, "the file format '{}' is not supported", name);
}

class EntryReader {
 public:
  EntryReader(const ManifestFile& manifest, const TableMetadata& table, const MetricsSelection& selection)
      : manifest_(manifest),
        spec_(table.spec(manifest.spec_id)),
        partition_type_(table.PartitionType(spec_)),
        selection_(selection),
        next_row_id_(manifest.first_row_id) {}

  void Read(const FieldValue& record, ManifestEntry& entry) {
    std::optional<int64_t> sequence_number;
    entry.snapshot_id = manifest_.added_snapshot_id;
    entry.file_sequence_number.reset();
    Reset(entry.file);
    record.Fields([&](const FieldValue& value) {
      switch (value.field.field_id) {
        case 0: entry.status = value.OneOf(EntryStatus::kDeleted); break;
        case 1: entry.snapshot_id = SnapshotId{value.Long()}; break;
        case 2: value.Fields([&](const FieldValue& member) { ReadFileField(member, entry.file); }); break;
        case 3: sequence_number = value.Long(); break;
        case 4: entry.file_sequence_number = value.Long(); break;
        default: value.Skip();
      }
    });
    // Version 1 has no sequence numbers, in a committed manifest or in one still unassigned.
    const bool inherits = entry.status == EntryStatus::kAdded || manifest_.sequence_number <= 0;
    if (entry.file.path.empty() || entry.file.record_count < 0)
      throw Error(ErrorKind::kCorrupt, "an entry has no file path or no record count");
    if (!sequence_number && !inherits && entry.is_live()) {
      throw Error(ErrorKind::kCorrupt, "the entry for {} has no sequence number", entry.file.path);
    }
    entry.sequence_number = sequence_number.value_or(manifest_.sequence_number);
    if (inherits && !entry.file_sequence_number) entry.file_sequence_number = manifest_.sequence_number;
    if (next_row_id_ && !entry.file.first_row_id && entry.is_live() && !manifest_.holds_deletes) {
      entry.file.first_row_id = next_row_id_;
      if (__builtin_add_overflow(*next_row_id_, entry.file.record_count, &*next_row_id_))
        throw Error(ErrorKind::kCorrupt, "its row ids overflow");
    }
  }

 private:
  void Reset(ContentFile& file) const {
    file.content = FileContent::kData;
    file.path.clear();
    file.key_metadata.clear();
    file.spec_id = manifest_.spec_id;
    file.partition.assign(partition_type_.size(), Literal());
    file.record_count = -1;
    file.metrics.clear();
    file.split_offsets.clear();
    file.equality_ids.clear();
    file.sort_order_id.reset();
    file.referenced_data_file.reset();
    file.first_row_id = file.content_offset = file.content_bytes = std::nullopt;
  }

  void ReadFileField(const FieldValue& value, ContentFile& file) {
    switch (value.field.field_id) {
      case 134: file.content = value.OneOf(FileContent::kEqualityDeletes); break;
      case 100: file.path = value.Bytes(); break;
      case 101: file.format = FormatNamed(value.Bytes()); break;
      case 102: ReadPartition(value, file.partition); break;
      case 103: file.record_count = value.Long(); break;
      case 104: file.size_bytes = value.Long(); break;
      case 108: ReadMetric(value, file, &ColumnMetrics::bytes); break;
      case 109: ReadMetric(value, file, &ColumnMetrics::values); break;
      case 110: ReadMetric(value, file, &ColumnMetrics::nulls); break;
      case 137: ReadMetric(value, file, &ColumnMetrics::nans); break;
      case 125: ReadMetric(value, file, &ColumnMetrics::lower); break;
      case 128: ReadMetric(value, file, &ColumnMetrics::upper); break;
      case 131: file.key_metadata = value.Bytes(); break;
      case 132: value.Items([&](const FieldValue& item) { file.split_offsets.push_back(item.Long()); }); break;
      case 135: value.Items([&](const FieldValue& item) { file.equality_ids.push_back(FieldId{item.Int()}); }); break;
      case 140: file.sort_order_id = value.Long(); break;
      case 142: file.first_row_id = value.Long(); break;
      case 143: file.referenced_data_file = value.Bytes(); break;
      case 144: file.content_offset = value.Long(); break;
      case 145: file.content_bytes = value.Long(); break;
      default: value.Skip();
    }
  }

  void ReadPartition(const FieldValue& record, PartitionTuple& tuple) const {
    record.Fields([&](const FieldValue& value) {
      const auto field = std::ranges::find(partition_type_, FieldId{value.field.field_id}, &Field::id);
      const auto index = static_cast<size_t>(field - partition_type_.begin());
      if (index == tuple.size() || spec_.fields[index].transform.kind == Transform::Kind::kVoid) {
        value.Skip();
      } else if (spec_.fields[index].transform.kind == Transform::Kind::kUnknown) {
        // The type is unknown too, but the encoded bytes still tell partitions apart.
        Decoder start = value.in;
        value.Skip();
        tuple[index] = ToHex(start.Fixed(start.remaining() - value.in.remaining()));
      } else {
        tuple[index] = ReadPartitionValue(value, field->type);
      }
    });
  }

  /// Reads one map from column id to metric. Most of a manifest's bytes pass through this loop.
  template <typename T>
  void ReadMetric(const FieldValue& map, ContentFile& file, std::optional<T> ColumnMetrics::* metric) {
    constexpr bool kIsBound = std::is_same_v<T, std::string>;
    map.Expect(AvroKind::kArray, AvroKind::kArray);
    const std::vector<avro::Schema>& pair = map.type.children[0].children;
    if (map.type.children[0].kind != AvroKind::kRecord || pair.size() != 2 || pair[0].kind != AvroKind::kInt ||
        pair[1].kind != (kIsBound ? AvroKind::kBytes : AvroKind::kLong)) {
      Mistyped(map.field);
    }
    Decoder& in = map.in;
    in.Items([&] {
      const FieldId id{static_cast<int32_t>(in.Long())};
      const auto value = [&] {
        if constexpr (kIsBound)
          return in.Bytes();
        else
          return in.Long();
      }();
      if (!selection_ || std::ranges::contains(*selection_, id)) Slot(file.metrics, id).*metric = value;
    });
  }

  ColumnMetrics& Slot(std::vector<ColumnMetrics>& metrics, FieldId id) {
    size_t& slot = slots_[id];
    if (slot >= metrics.size() || metrics[slot].id != id) {
      slot = metrics.size();
      metrics.push_back({.id = id});
    }
    return metrics[slot];
  }

  const ManifestFile& manifest_;
  const PartitionSpec& spec_;
  std::vector<Field> partition_type_;
  const MetricsSelection& selection_;
  std::optional<int64_t> next_row_id_;
  std::unordered_map<FieldId, size_t> slots_;  ///< Where each column was last put in a file's metrics.
};

PartitionSummary ReadSummary(const FieldValue& record) {
  PartitionSummary summary;
  record.Fields([&](const FieldValue& value) {
    switch (value.field.field_id) {
      case 509: summary.contains_null = value.Boolean(); break;
      case 518: summary.contains_nan = value.Boolean(); break;
      case 510: summary.lower = value.Bytes(); break;
      case 511: summary.upper = value.Bytes(); break;
      default: value.Skip();
    }
  });
  return summary;
}

void ReadManifestField(const FieldValue& value, ManifestFile& manifest) {
  switch (value.field.field_id) {
    case 500: manifest.path = value.Bytes(); break;
    case 501: manifest.length = value.Long(); break;
    case 502: manifest.spec_id = SpecId{value.Int()}; break;
    case 517: manifest.holds_deletes = value.Long() != 0; break;
    case 515: manifest.sequence_number = value.Long(); break;
    case 516: manifest.min_sequence_number = value.Long(); break;
    case 503: manifest.added_snapshot_id = SnapshotId{value.Long()}; break;
    case 504: manifest.added.files = value.Long(); break;
    case 505: manifest.existing.files = value.Long(); break;
    case 506: manifest.deleted.files = value.Long(); break;
    case 512: manifest.added.rows = value.Long(); break;
    case 513: manifest.existing.rows = value.Long(); break;
    case 514: manifest.deleted.rows = value.Long(); break;
    case 519: manifest.key_metadata = value.Bytes(); break;
    case 520: manifest.first_row_id = value.Long(); break;
    case 507: value.Items([&](const FieldValue& item) { manifest.partitions.push_back(ReadSummary(item)); }); break;
    default: value.Skip();
  }
}

}  // namespace

std::vector<ManifestFile> DecodeManifestList(std::string_view file) {
  constexpr int64_t kMaxManifests = 1'000'000;
  avro::ContainerReader reader(file, kMaxManifests);
  std::vector<ManifestFile> manifests;
  while (Decoder* in = reader.Next()) {
    ManifestFile& manifest = manifests.emplace_back();
    FieldValue{*in, reader.schema(), reader.schema()}.Fields(
        [&](const FieldValue& value) { ReadManifestField(value, manifest); });
    if (manifest.path.empty()) throw Error(ErrorKind::kCorrupt, "an entry has no manifest path");
  }
  return manifests;
}

ManifestFile DescribeManifest(std::string path, std::string_view file, SnapshotId snapshot) {
  avro::Header header = avro::ContainerReader(file).header();
  return {.path = std::move(path),
          .length = std::ssize(file),
          .spec_id = SpecId{ParseNumber<int32_t>(header["partition-spec-id"]).value_or(0)},
          .added_snapshot_id = snapshot};
}

void DecodeManifest(std::string_view file, const ManifestFile& manifest, const TableMetadata& table,
                    const MetricsSelection& selection, const std::function<void(ManifestEntry&)>& visit) {
  constexpr int64_t kMaxEntries = 5'000'000;
  avro::ContainerReader reader(file, kMaxEntries);
  EntryReader entries(manifest, table, selection);
  ManifestEntry entry;
  int64_t live = 0;
  while (Decoder* in = reader.Next()) {
    entries.Read({*in, reader.schema(), reader.schema()}, entry);
    live += entry.is_live() ? 1 : 0;
    visit(entry);
  }
  // A file cut between two blocks is still valid Avro.
  const int64_t listed = manifest.added.files.value_or(0) + manifest.existing.files.value_or(0);
  if (live < listed && std::ssize(file) < manifest.length) {
    throw Error(ErrorKind::kCorrupt, "it is cut short: it has {} of its {} files", live, listed);
  }
}

}  // namespace tarn
