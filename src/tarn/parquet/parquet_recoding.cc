#include "tarn/parquet/parquet_recoding.h"

#include <arrow/io/interfaces.h>
#include <parquet/column_reader.h>
#include <parquet/column_writer.h>
#include <parquet/file_reader.h>
#include <parquet/file_writer.h>

#include "tarn/parquet/arrow_input_internal.h"
#include "tarn/storage/scratch_copy.h"

namespace tarn {
namespace {

class ScratchSink final : public arrow::io::OutputStream {
 public:
  explicit ScratchSink(ScratchCopy& file) : file_(file) {}

  using OutputStream::Write;
  arrow::Status Write(const void* bytes, int64_t count) override {
    file_.Append({static_cast<const char*>(bytes), static_cast<size_t>(count)});
    return {};
  }
  [[nodiscard]] arrow::Result<int64_t> Tell() const override { return static_cast<int64_t>(file_.size()); }
  arrow::Status Close() override { return {}; }
  [[nodiscard]] bool closed() const override { return false; }

 private:
  ScratchCopy& file_;
};

template <typename PhysicalType>
void CopyValues(parquet::ColumnReader& from, parquet::ColumnWriter& to) {
  constexpr int64_t kBatch = 4096;
  auto& reader = static_cast<parquet::TypedColumnReader<PhysicalType>&>(from);
  std::vector<int16_t> definitions(kBatch);
  std::vector<int16_t> repetitions(kBatch);
  const auto values = std::make_unique<std::array<typename PhysicalType::c_type, kBatch>>();
  while (reader.HasNext()) {
    int64_t present = 0;
    const int64_t levels = reader.ReadBatch(kBatch, definitions.data(), repetitions.data(), values->data(), &present);
    static_cast<parquet::TypedColumnWriter<PhysicalType>&>(to).WriteBatch(levels, definitions.data(),
                                                                          repetitions.data(), values->data());
  }
}

void CopyColumn(parquet::ColumnReader& from, parquet::ColumnWriter& to) {
  switch (from.type()) {
    case parquet::Type::BOOLEAN: return CopyValues<parquet::BooleanType>(from, to);
    case parquet::Type::INT32: return CopyValues<parquet::Int32Type>(from, to);
    case parquet::Type::INT64: return CopyValues<parquet::Int64Type>(from, to);
    case parquet::Type::INT96: return CopyValues<parquet::Int96Type>(from, to);
    case parquet::Type::FLOAT: return CopyValues<parquet::FloatType>(from, to);
    case parquet::Type::DOUBLE: return CopyValues<parquet::DoubleType>(from, to);
    case parquet::Type::BYTE_ARRAY: return CopyValues<parquet::ByteArrayType>(from, to);
    default: return CopyValues<parquet::FLBAType>(from, to);
  }
}

}  // namespace

std::unique_ptr<InputFile> RecodeRowGroup(std::shared_ptr<InputFile> input, size_t row_group,
                                          std::span<const size_t> columns) {
  const auto file = parquet::ParquetFileReader::Open(AsArrowFile(std::move(input)));
  const parquet::SchemaDescriptor& schema = *file->metadata()->schema();
  parquet::schema::NodeVector fields;
  const auto group = file->RowGroup(static_cast<int>(row_group));
  std::vector<int> leaf_numbers;
  for (const size_t column : columns) {
    fields.push_back(schema.group_node()->field(static_cast<int>(column)));
    for (int leaf = 0; leaf < schema.num_columns(); ++leaf) {
      if (schema.GetColumnRoot(leaf) == fields.back().get()) leaf_numbers.push_back(leaf);
    }
  }
  auto copy = std::make_unique<ScratchCopy>();
  const auto writer = parquet::ParquetFileWriter::Open(
      std::make_shared<ScratchSink>(*copy),
      std::static_pointer_cast<parquet::schema::GroupNode>(
          parquet::schema::GroupNode::Make("schema", parquet::Repetition::REQUIRED, fields)),
      parquet::WriterProperties::Builder().disable_dictionary()->disable_statistics()->build());
  parquet::RowGroupWriter* written = writer->AppendRowGroup();
  for (const int leaf : leaf_numbers) CopyColumn(*group->Column(leaf), *written->NextColumn());
  writer->Close();
  return copy;
}

}  // namespace tarn
