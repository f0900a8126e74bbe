#include "tarn/parquet/position_deletes.h"

#include <array>

#include "tarn/base/error.h"
#include "tarn/format/manifest/key_metadata.h"
#include "tarn/format/properties.h"
#include "tarn/parquet/parquet_writer.h"
#include "tarn/storage/encryption/gcm_stream.h"

namespace tarn {
namespace {

constexpr int64_t kBatchRows = 4096;

}  // namespace

void VectorWriter::Add(const ContentFile& data_file, Positions positions) {
  const auto count = static_cast<int64_t>(positions.cardinality());
  const std::string blob = EncodeDeletionVector(std::move(positions));
  const std::scoped_lock lock(mutex_);
  if (!output_) {
    const Location file = table_.NewFile("data", "-deletes.puffin");
    path_ = file.uri();
    key_ = table_.keys().NewFileKey();
    output_ = EncryptStream(pending_.Create(file), key_);
    output_->Write(kPuffinMagic);
    size_ = std::ssize(kPuffinMagic);
  }
  output_->Write(blob);
  vectors_.push_back({.content = FileContent::kPositionDeletes,
                      .format = FileFormat::kPuffin,
                      .path = path_,
                      .spec_id = data_file.spec_id,
                      .partition = data_file.partition,
                      .record_count = count,
                      .referenced_data_file = data_file.path,
                      .content_offset = size_,
                      .content_bytes = std::ssize(blob)});
  size_ += std::ssize(blob);
}

std::vector<ContentFile> VectorWriter::Finish() {
  if (!output_) return {};
  const std::string footer = EncodePuffinFooter(vectors_);
  output_->Write(footer);
  pending_.Close(*output_);
  for (ContentFile& vector : vectors_) {
    vector.size_bytes = StreamSize(size_ + std::ssize(footer), key_);
    vector.key_metadata = EncodeKeyMetadata(key_, vector.size_bytes);
  }
  return std::move(vectors_);
}

ContentFile WritePositionDeletes(const Table& table, const Location& file,
                                 const std::map<std::string, Positions>& deleted, PendingFiles& pending) {
  constexpr size_t kBufferBytes = 8 << 20;
  // Readers tell which data file this is for from its equal, uncut path bounds.
  const Properties properties = {
      {"write.metadata.metrics.default", "full"},
      {std::string(property::kCompressionCodec.key), property::kCompressionCodec.Get(table.metadata().properties)}};
  const FileLayout layout(PositionDeleteFields(), properties);
  ParquetWriter writer(layout, file, pending);
  RowGroupBuffer buffer(layout, kBufferBytes);
  for (const auto& [path, positions] : deleted) {
    const std::vector<std::string_view> paths(std::min<size_t>(kBatchRows, positions.cardinality()), path);
    std::vector<uint64_t> batch;
    for (auto next = positions.begin(); next != positions.end();) {
      for (batch.clear(); next != positions.end() && batch.size() < paths.size(); ++next) batch.push_back(*next);
      const std::array columns = {ColumnView{.values = paths.data()}, ColumnView{.values = batch.data()}};
      for (size_t row = 0; row < batch.size();) {
        if (buffer.full()) writer.Append(buffer.Encode());
        row = buffer.Append(columns, row, batch.size());
      }
    }
  }
  writer.Append(buffer.Encode());
  ContentFile written = writer.Finish();
  written.content = FileContent::kPositionDeletes;
  return written;
}

ContentFile WritePositionDeletes(const Table& table, const ContentFile& data_file, const Positions& positions,
                                 PendingFiles& pending) {
  ContentFile file =
      WritePositionDeletes(table, table.NewFile("data", "-deletes.parquet"), {{data_file.path, positions}}, pending);
  file.spec_id = data_file.spec_id;
  file.partition = data_file.partition;
  file.referenced_data_file = data_file.path;
  table.RememberDeletes(file, positions);
  return file;
}

std::vector<ContentFile> WriteDeletes(const Table& table, const std::vector<ContentFile>& data_files,
                                      std::map<std::string, Positions> deleted, PendingFiles& pending) {
  VectorWriter vectors(table, pending);
  std::vector<ContentFile> files;
  for (const ContentFile& data_file : data_files) {
    auto rows = deleted.extract(data_file.path);
    if (!rows || rows.mapped().isEmpty()) continue;
    if (table.metadata().format_version >= 3)
      vectors.Add(data_file, std::move(rows.mapped()));
    else
      files.push_back(WritePositionDeletes(table, data_file, rows.mapped(), pending));
  }
  files.append_range(vectors.Finish());
  return files;
}

}  // namespace tarn
