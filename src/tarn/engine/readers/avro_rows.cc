// Avro data files, decoded row by row.

#include <algorithm>
#include <bit>
#include <cstring>

#include "tarn/avro/container.h"
#include "tarn/base/error.h"
#include "tarn/base/text.h"
#include "tarn/engine/readers/row_source.h"
#include "tarn/engine/types/type_mapping.h"

namespace tarn {
namespace {

using AvroKind = avro::Kind;

constexpr size_t kMaxHeaderBytes = 4 << 20;
constexpr size_t kPartBytes = 4 << 20;
constexpr size_t kSyncBytes = 16;

/// The one type that a value has when it is not null.
const avro::Schema& ValueSchema(const avro::Schema& schema) {
  if (schema.kind != AvroKind::kUnion) return schema;  // NOLINT(bugprone-return-const-ref-from-parameter)
  const auto nulls = std::ranges::count(schema.children, AvroKind::kNull, &avro::Schema::kind);
  if (std::ssize(schema.children) - nulls != 1)
    throw Error(ErrorKind::kUnsupported, "an Avro union of several types is not supported");
  return *std::ranges::find_if(schema.children,
                               [](const avro::Schema& branch) { return branch.kind != AvroKind::kNull; });
}

LogicalType LongType(const std::string& logical_type) {
  if (logical_type == "time-micros") return LogicalType::TIME;
  if (logical_type.ends_with("timestamp-millis")) return LogicalType::TIMESTAMP_MS;
  if (logical_type.ends_with("timestamp-micros")) return LogicalType::TIMESTAMP;
  return logical_type.ends_with("timestamp-nanos") ? LogicalType::TIMESTAMP_NS : LogicalType::BIGINT;
}

LogicalType AvroPrimitiveType(const avro::Schema& schema) {
  switch (schema.kind) {
    case AvroKind::kNull: return LogicalType::SQLNULL;
    case AvroKind::kBoolean: return LogicalType::BOOLEAN;
    case AvroKind::kInt: return schema.logical_type == "date" ? LogicalType::DATE : LogicalType::INTEGER;
    case AvroKind::kLong: return LongType(schema.logical_type);
    case AvroKind::kFloat: return LogicalType::FLOAT;
    case AvroKind::kDouble: return LogicalType::DOUBLE;
    case AvroKind::kString:
    case AvroKind::kEnum: return LogicalType::VARCHAR;
    default:
      if (schema.logical_type == "decimal")
        return ToDuckType(ParsePrimitiveType(Format("decimal({},{})", schema.precision, schema.scale)));
      return schema.logical_type == "uuid" && schema.size == sizeof(Int128) ? LogicalType::UUID : LogicalType::BLOB;
  }
}

std::optional<FieldId> IdOf(int32_t id) { return id == avro::kNoFieldId ? std::nullopt : std::optional(FieldId{id}); }

FileColumn AvroColumn(const avro::Schema& field) {
  const avro::Schema& schema = ValueSchema(field);
  FileColumn column{.name = field.name, .id = IdOf(field.field_id)};
  if (schema.kind == AvroKind::kMap)
    column.children.push_back({.id = IdOf(schema.key_id), .type = LogicalType::VARCHAR});
  for (const avro::Schema& child : schema.children) column.children.push_back(AvroColumn(child));
  // A map whose keys are not text is an array of pairs.
  const bool has_pairs = schema.kind == AvroKind::kArray && schema.logical_type == "map" &&
                         column.children[0].type.id() == LogicalTypeId::STRUCT &&
                         column.children[0].children.size() == 2;
  if (has_pairs) column.children = std::vector(std::move(column.children[0].children));
  if (has_pairs || schema.kind == AvroKind::kMap)
    column.Nest(LogicalTypeId::MAP);
  else if (schema.kind == AvroKind::kArray)
    column.Nest(LogicalTypeId::LIST);
  else if (schema.kind == AvroKind::kRecord)
    column.Nest(LogicalTypeId::STRUCT);
  else
    column.type = AvroPrimitiveType(schema);
  return column;
}

void StoreBytes(std::string_view bytes, Vector& vector, idx_t row) {
  const LogicalTypeId type = vector.GetType().id();
  if (type == LogicalTypeId::UUID) {
    StoreNumber(FlipUuid(FromBigEndian(bytes)), vector, row);
  } else if (type == LogicalTypeId::DECIMAL) {
    if (bytes.empty() || bytes.size() > sizeof(Int128))
      throw Error(ErrorKind::kCorrupt, "a decimal has {} bytes", bytes.size());
    StoreNumber(FromBigEndian(bytes), vector, row);
  } else {
    StoreText(bytes, vector, row);
  }
}

void DecodeAvro(avro::Decoder& in, const avro::Schema& field, Vector& vector, idx_t row);

void DecodeItems(avro::Decoder& in, const avro::Schema& schema, Vector& list, idx_t row) {
  const idx_t first = ListVector::GetListSize(list);
  idx_t next = first;
  in.Items([&] {
    ListVector::Reserve(list, next + 1);
    Vector& items = ListVector::GetEntry(list);
    if (schema.kind == AvroKind::kMap) StoreText(in.Bytes(), *StructVector::GetEntries(items)[0], next);
    DecodeAvro(in, schema.children[0], schema.kind == AvroKind::kMap ? *StructVector::GetEntries(items)[1] : items,
               next);
    ListVector::SetListSize(list, ++next);
  });
  FlatVector::GetData<duckdb::list_entry_t>(list)[row] = {first, next - first};
}

void DecodeAvro(avro::Decoder& in, const avro::Schema& field, Vector& vector, idx_t row) {
  const avro::Schema* schema = in.Resolve(field);
  if (schema == nullptr) {
    FlatVector::SetNull(vector, row, true);
    return;
  }
  switch (schema->kind) {
    case AvroKind::kBoolean: FlatVector::GetData<bool>(vector)[row] = in.Boolean(); break;
    case AvroKind::kInt:
    case AvroKind::kLong: StoreNumber(in.Long(), vector, row); break;
    case AvroKind::kFloat: FlatVector::GetData<float>(vector)[row] = in.Floating<float>(); break;
    case AvroKind::kDouble: FlatVector::GetData<double>(vector)[row] = in.Floating<double>(); break;
    case AvroKind::kFixed: StoreBytes(in.Fixed(schema->size), vector, row); break;
    case AvroKind::kEnum: StoreText(schema->symbols.at(in.Long()), vector, row); break;
    case AvroKind::kArray:
    case AvroKind::kMap: DecodeItems(in, *schema, vector, row); break;
    case AvroKind::kRecord:
      for (size_t i = 0; i < schema->children.size(); ++i)
        DecodeAvro(in, schema->children[i], *StructVector::GetEntries(vector)[i], row);
      break;
    default: StoreBytes(in.Bytes(), vector, row);
  }
}

class AvroRows final : public RowSource {
 public:
  explicit AvroRows(std::unique_ptr<InputFile> file) : file_(std::move(file)), header_(Read(0, kMaxHeaderBytes)) {
    const avro::ContainerReader reader(header_);
    if (reader.schema().kind != AvroKind::kRecord) throw Error(ErrorKind::kCorrupt, "its rows are not records");
    columns_ = AvroColumn(reader.schema()).children;
    header_.resize(header_.size() - reader.unread_bytes());
    // Each block starts with two numbers: its records and its bytes.
    constexpr size_t kTwoNumbers = 20;
    for (uint64_t offset = header_.size(); offset < file_->size();) {
      if (parts_.empty() || parts_.back().bytes >= kPartBytes) parts_.push_back({.offset = offset, .first_row = rows_});
      const std::string start = Read(offset, kTwoNumbers);
      avro::Decoder in(start);
      const auto records = static_cast<uint64_t>(in.Long());
      const auto bytes = static_cast<uint64_t>(in.Long());
      if (records > avro::kMaxBlockBytes || bytes > avro::kMaxBlockBytes)
        throw Error(ErrorKind::kCorrupt, "an Avro block is past the limit of {} bytes", avro::kMaxBlockBytes);
      rows_ += static_cast<int64_t>(records);
      offset += start.size() - in.remaining() + bytes + kSyncBytes;
      parts_.back().bytes = offset - parts_.back().offset;
    }
  }

  [[nodiscard]] std::vector<FileColumn> Columns() const override { return columns_; }
  [[nodiscard]] int64_t rows() const override { return rows_; }
  void Prepare(ReadRequest request) override { request_ = std::move(request); }
  [[nodiscard]] size_t parts() const override { return parts_.size(); }
  std::unique_ptr<RowCursor> Open(size_t part) override { return std::make_unique<Cursor>(*this, parts_[part]); }

 private:
  struct Part {
    uint64_t offset = 0;
    uint64_t bytes = 0;
    int64_t first_row = 0;
  };

  class Cursor final : public RowCursor {
   public:
    Cursor(const AvroRows& source, const Part& part)
        : request_(source.request_),
          bytes_(source.header_ + source.Read(part.offset, part.bytes)),
          reader_(bytes_),
          next_row_(part.first_row) {}

    bool Next(DataChunk& chunk) override {
      chunk.Reset();
      const std::vector<avro::Schema>& fields = reader_.schema().children;
      std::vector<Vector*> targets(fields.size());
      for (size_t i = 0; i < request_.columns.size(); ++i)
        targets[request_.columns[i].index.GetPrimaryIndex()] = &chunk.data[i];
      idx_t count = 0;
      for (; count < STANDARD_VECTOR_SIZE; ++count) {
        avro::Decoder* in = reader_.Next();
        if (in == nullptr) break;
        for (size_t i = 0; i < fields.size(); ++i) {
          if (targets[i] != nullptr)
            DecodeAvro(*in, fields[i], *targets[i], count);
          else
            in->Skip(fields[i]);
        }
      }
      request_.Complete(chunk, std::exchange(next_row_, next_row_ + count), count);
      return count > 0;
    }

   private:
    const ReadRequest& request_;
    std::string bytes_;
    avro::ContainerReader reader_;
    int64_t next_row_;
  };

  [[nodiscard]] std::string Read(uint64_t offset, uint64_t most) const {
    std::string bytes(std::min(most, file_->size() - offset), '\0');
    file_->ReadAt(offset, bytes);
    return bytes;
  }

  std::unique_ptr<InputFile> file_;
  std::string header_;
  std::vector<FileColumn> columns_;
  std::vector<Part> parts_;
  int64_t rows_ = 0;
  ReadRequest request_;
};

}  // namespace

std::unique_ptr<RowSource> OpenAvroRows(const Table& table, const ContentFile& file) {
  return std::make_unique<AvroRows>(table.OpenStream(file));
}

}  // namespace tarn
