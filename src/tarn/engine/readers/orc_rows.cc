// ORC data files, decoded by Apache ORC's library.

#include <algorithm>
#include <list>
#include <orc/OrcFile.hh>

#include "tarn/base/error.h"
#include "tarn/base/text.h"
#include "tarn/engine/readers/row_source.h"
#include "tarn/engine/types/type_mapping.h"

namespace tarn {
namespace {

class OrcInput final : public orc::InputStream {
 public:
  OrcInput(std::unique_ptr<InputFile> file, std::string name) : file_(std::move(file)), name_(std::move(name)) {}

  [[nodiscard]] uint64_t getLength() const override { return file_->size(); }
  [[nodiscard]] uint64_t getNaturalReadSize() const override { return 1 << 20; }
  void read(void* buffer, uint64_t length, uint64_t offset) override {
    file_->ReadAt(offset, {static_cast<char*>(buffer), length});
  }
  [[nodiscard]] const std::string& getName() const override { return name_; }

 private:
  std::unique_ptr<InputFile> file_;
  std::string name_;
};

std::string Attribute(const orc::Type& type, const std::string& key) {
  return type.hasAttributeKey(key) ? type.getAttributeValue(key) : "";
}

LogicalType OrcPrimitiveType(const orc::Type& type) {
  switch (type.getKind()) {
    case orc::BOOLEAN: return LogicalType::BOOLEAN;
    case orc::BYTE:
    case orc::SHORT:
    case orc::INT: return LogicalType::INTEGER;
    case orc::LONG: return Attribute(type, "iceberg.long-type") == "TIME" ? LogicalType::TIME : LogicalType::BIGINT;
    case orc::FLOAT: return LogicalType::FLOAT;
    case orc::DOUBLE: return LogicalType::DOUBLE;
    case orc::STRING:
    case orc::VARCHAR:
    case orc::CHAR: return LogicalType::VARCHAR;
    case orc::BINARY: return Attribute(type, "iceberg.binary-type") == "UUID" ? LogicalType::UUID : LogicalType::BLOB;
    case orc::DATE: return LogicalType::DATE;
    case orc::TIMESTAMP:
    case orc::TIMESTAMP_INSTANT:
      return Attribute(type, "iceberg.timestamp-unit") == "NANOS" ? LogicalType::TIMESTAMP_NS : LogicalType::TIMESTAMP;
    case orc::DECIMAL:
      return ToDuckType(ParsePrimitiveType(Format("decimal({},{})", type.getPrecision(), type.getScale())));
    default: throw Error(ErrorKind::kUnsupported, "the ORC type {} is not supported", type.toString());
  }
}

FileColumn OrcColumn(std::string name, const orc::Type& type) {
  FileColumn column{.name = std::move(name)};
  if (const auto id = ParseNumber<int32_t>(Attribute(type, "iceberg.id"))) column.id = FieldId{*id};
  for (uint64_t i = 0; i < type.getSubtypeCount(); ++i)
    column.children.push_back(
        OrcColumn(type.getKind() == orc::STRUCT ? type.getFieldName(i) : "", *type.getSubtype(i)));
  switch (type.getKind()) {
    case orc::STRUCT: column.Nest(LogicalTypeId::STRUCT); break;
    case orc::LIST: column.Nest(LogicalTypeId::LIST); break;
    case orc::MAP: column.Nest(LogicalTypeId::MAP); break;
    default: column.type = OrcPrimitiveType(type);
  }
  return column;
}

void Copy(const orc::ColumnVectorBatch& batch, Vector& vector, idx_t count);

/// Fills in the offsets of a list or map, and returns its items.
template <typename Batch>
Vector& CopyOffsets(const Batch& batch, Vector& list, idx_t count) {
  for (idx_t row = 0; row < count; ++row) {
    FlatVector::GetData<duckdb::list_entry_t>(list)[row] = {
        static_cast<idx_t>(batch.offsets[row]), static_cast<idx_t>(batch.offsets[row + 1] - batch.offsets[row])};
  }
  const idx_t items = count == 0 ? 0 : batch.offsets[count];
  ListVector::Reserve(list, items);
  ListVector::SetListSize(list, items);
  return ListVector::GetEntry(list);
}

void CopyPrimitives(const orc::ColumnVectorBatch& batch, Vector& vector, idx_t count) {
  const LogicalTypeId type = vector.GetType().id();
  const auto each = [&](const auto& store) {
    for (idx_t row = 0; row < count; ++row) {
      if (!batch.hasNulls || batch.notNull[row] != 0) store(row);
    }
  };
  if (const auto* longs = dynamic_cast<const orc::LongVectorBatch*>(&batch)) {
    each([&](idx_t row) { StoreNumber(longs->data[row], vector, row); });
  } else if (const auto* doubles = dynamic_cast<const orc::DoubleVectorBatch*>(&batch)) {
    if (type == LogicalTypeId::FLOAT)
      std::copy_n(doubles->data.data(), count, FlatVector::GetData<float>(vector));
    else
      std::copy_n(doubles->data.data(), count, FlatVector::GetData<double>(vector));
  } else if (const auto* strings = dynamic_cast<const orc::StringVectorBatch*>(&batch)) {
    each([&](idx_t row) {
      const std::string_view bytes(strings->data[row], strings->length[row]);
      if (type != LogicalTypeId::UUID)
        StoreText(bytes, vector, row);
      else if (bytes.size() == sizeof(Int128))
        StoreNumber(FlipUuid(FromBigEndian(bytes)), vector, row);
      else
        throw Error(ErrorKind::kCorrupt, "a UUID has {} bytes", bytes.size());
    });
  } else if (const auto* moments = dynamic_cast<const orc::TimestampVectorBatch*>(&batch)) {
    constexpr int64_t kNanosPerSecond = 1'000'000'000;
    const int64_t unit = type == LogicalTypeId::TIMESTAMP_NS ? 1 : 1000;
    each([&](idx_t row) {
      StoreNumber((Int128{moments->data[row]} * (kNanosPerSecond / unit)) + (moments->nanoseconds[row] / unit), vector,
                  row);
    });
  } else if (const auto* narrow = dynamic_cast<const orc::Decimal64VectorBatch*>(&batch)) {
    each([&](idx_t row) { StoreNumber(narrow->values[row], vector, row); });
  } else {
    const auto& wide = dynamic_cast<const orc::Decimal128VectorBatch&>(batch);
    each([&](idx_t row) {
      StoreNumber(ToInt128({wide.values[row].getHighBits(), wide.values[row].getLowBits()}), vector, row);
    });
  }
}

void Copy(const orc::ColumnVectorBatch& batch, Vector& vector, idx_t count) {
  if (const auto* record = dynamic_cast<const orc::StructVectorBatch*>(&batch)) {
    for (size_t i = 0; i < record->fields.size(); ++i)
      Copy(*record->fields[i], *StructVector::GetEntries(vector)[i], count);
  } else if (const auto* list = dynamic_cast<const orc::ListVectorBatch*>(&batch)) {
    Vector& items = CopyOffsets(*list, vector, count);
    Copy(*list->elements, items, ListVector::GetListSize(vector));
  } else if (const auto* map = dynamic_cast<const orc::MapVectorBatch*>(&batch)) {
    const auto& pair = StructVector::GetEntries(CopyOffsets(*map, vector, count));
    Copy(*map->keys, *pair[0], ListVector::GetListSize(vector));
    Copy(*map->elements, *pair[1], ListVector::GetListSize(vector));
  } else {
    CopyPrimitives(batch, vector, count);
  }
  for (idx_t row = 0; batch.hasNulls && row < count; ++row) {
    if (batch.notNull[row] == 0) FlatVector::SetNull(vector, row, true);
  }
}

class OrcCursor final : public RowCursor {
 public:
  OrcCursor(const orc::Reader& reader, size_t stripe, const ReadRequest& request) : request_(request) {
    for (const auto& column : request.columns) included_.push_back(column.index.GetPrimaryIndex());
    included_.sort();
    const auto place = reader.getStripe(stripe);
    rows_ = reader.createRowReader(orc::RowReaderOptions().include(included_).range(place->getOffset(), 1));
    batch_ = rows_->createRowBatch(STANDARD_VECTOR_SIZE);
  }

  bool Next(DataChunk& chunk) override {
    chunk.Reset();
    if (!rows_->next(*batch_)) return false;
    auto field = dynamic_cast<orc::StructVectorBatch&>(*batch_).fields.begin();
    for (const uint64_t stored : included_) {
      const auto wanted = std::ranges::find(
          request_.columns, stored, [](const ReadRequest::Column& column) { return column.index.GetPrimaryIndex(); });
      Copy(**field++, chunk.data[wanted - request_.columns.begin()], batch_->numElements);
    }
    request_.Complete(chunk, static_cast<int64_t>(rows_->getRowNumber()), batch_->numElements);
    return true;
  }

 private:
  const ReadRequest& request_;
  std::list<uint64_t> included_;  ///< In the file's order, which a batch keeps.
  std::unique_ptr<orc::RowReader> rows_;
  std::unique_ptr<orc::ColumnVectorBatch> batch_;
};

class OrcRows final : public RowSource {
 public:
  explicit OrcRows(std::unique_ptr<OrcInput> file) : reader_(orc::createReader(std::move(file), {})) {}

  [[nodiscard]] std::vector<FileColumn> Columns() const override { return OrcColumn("", reader_->getType()).children; }
  [[nodiscard]] int64_t rows() const override { return static_cast<int64_t>(reader_->getNumberOfRows()); }
  void Prepare(ReadRequest request) override { request_ = std::move(request); }
  [[nodiscard]] size_t parts() const override { return reader_->getNumberOfStripes(); }
  std::unique_ptr<RowCursor> Open(size_t part) override {
    const std::scoped_lock lock(mutex_);
    return std::make_unique<OrcCursor>(*reader_, part, request_);
  }

 private:
  std::mutex mutex_;
  std::unique_ptr<orc::Reader> reader_;
  ReadRequest request_;
};

}  // namespace

std::unique_ptr<RowSource> OpenOrcRows(const Table& table, const ContentFile& file) {
  return std::make_unique<OrcRows>(std::make_unique<OrcInput>(table.OpenStream(file), file.path));
}

}  // namespace tarn
