#include "tarn/parquet/parquet_writer.h"

#include <arrow/buffer.h>
#include <arrow/io/memory.h>
#include <parquet/encryption/encryption.h>
#include <parquet/metadata.h>
#include <parquet/properties.h>
#include <parquet/statistics.h>

#include "tarn/format/manifest/key_metadata.h"

namespace tarn {
namespace {

using parquet::Encoding;

constexpr size_t kFooterBytesPerChunk = 100;
constexpr size_t kWriteBytes = 256 << 10;

/// The longest string bound in a footer. It fits the path that a position delete file refers to.
constexpr size_t kFooterBoundLength = 512;

/// A bound in Parquet's plain encoding, which differs from Iceberg's only for decimals.
std::string PlainBound(const Leaf& leaf, const Literal& value) {
  const auto* unscaled = std::get_if<Int128>(&value);
  if (unscaled == nullptr) return ToBytes(leaf.type, value);
  if (leaf.storage == Storage::kFixedBytes) return ToBigEndian(*unscaled, FixedWidth(leaf.type));
  return ToBytes({.kind = leaf.storage == Storage::kInt32 ? TypeKind::kInt : TypeKind::kLong},
                 static_cast<int64_t>(*unscaled));
}

parquet::EncodedStatistics FooterStatistics(const Leaf& leaf, const EncodedColumn& column) {
  const LeafStatistics& exact = column.statistics;
  parquet::EncodedStatistics statistics;
  statistics.set_null_count(exact.nulls);
  if (column.dictionary_entries) statistics.set_distinct_count(*column.dictionary_entries);
  // Readers that take NaN for the highest number would skip its row group by bounds that leave it out.
  if (IsNull(exact.lowest) || exact.nans > 0 || leaf.type.kind == TypeKind::kUuid) return statistics;
  if (leaf.type.is_spatial() || leaf.id == kNoFieldId) return statistics;
  Literal lower = CutLowerBound(leaf.type, exact.lowest, kFooterBoundLength);
  Literal upper = CutUpperBound(leaf.type, exact.highest, kFooterBoundLength);
  if (IsNull(upper)) return statistics;
  // Parquet asks that a bound of zero cover both signs.
  if (lower == Literal(0.0)) lower = -0.0;
  if (upper == Literal(0.0)) upper = 0.0;
  statistics.set_min(PlainBound(leaf, lower)).set_max(PlainBound(leaf, upper));
  statistics.is_min_value_exact = lower == exact.lowest;
  statistics.is_max_value_exact = upper == exact.highest;
  return statistics;
}

ColumnMetrics ManifestMetrics(const Leaf& leaf, const LeafStatistics& statistics, int64_t bytes) {
  ColumnMetrics metrics{.id = leaf.id, .bytes = bytes};
  if (!leaf.metrics.counts) return metrics;
  metrics.values = statistics.slots;
  metrics.nulls = statistics.nulls;
  if (leaf.type.is_floating()) metrics.nans = statistics.nans;
  if (leaf.metrics.bound_length == 0 || IsNull(statistics.lowest)) return metrics;
  metrics.lower = ToBytes(leaf.type, CutLowerBound(leaf.type, statistics.lowest, leaf.metrics.bound_length));
  const Literal upper = CutUpperBound(leaf.type, statistics.highest, leaf.metrics.bound_length);
  if (!IsNull(upper)) metrics.upper = ToBytes(leaf.type, upper);
  return metrics;
}

}  // namespace

ParquetWriter::ParquetWriter(const FileLayout& layout, const Location& location, PendingFiles& pending,
                             const FileKey& key)
    : layout_(layout),
      pending_(pending),
      output_(pending.Create(location)),
      file_{.path = location.uri(), .key_metadata = EncodeKeyMetadata(key)},
      statistics_(layout.leaves.size()),
      column_bytes_(layout.leaves.size()) {
  std::shared_ptr<parquet::WriterProperties> properties = layout.parquet_properties;
  if (!key.empty()) {
    const auto encryption = parquet::FileEncryptionProperties::Builder(arrow::util::SecureString(std::string(key.key)))
                                .aad_prefix(key.aad_prefix)
                                ->disable_aad_prefix_storage()
                                ->build();
    properties = parquet::WriterProperties::Builder(*properties).encryption(encryption)->build();
    cipher_ = {key.key, encryption->file_aad()};
  }
  footer_ = parquet::FileMetaDataBuilder::Make(layout.parquet_schema.get(), std::move(properties));
  Write(cipher_ ? kEncryptedParquetMagic : kParquetMagic);
}

ParquetWriter::~ParquetWriter() = default;

size_t ParquetWriter::size() const {
  return file_.size_bytes + ((file_.split_offsets.size() + 1) * layout_.leaves.size() * kFooterBytesPerChunk);
}

void ParquetWriter::Write(std::string_view bytes) {
  file_.size_bytes += std::ssize(bytes);
  if (unwritten_.size() + bytes.size() < kWriteBytes) {
    unwritten_ += bytes;
    return;
  }
  output_->Write(unwritten_);
  unwritten_.clear();
  output_->Write(bytes);
}

int64_t ParquetWriter::WritePages(const EncodedColumn& column, PagePlace place) {
  int64_t data_start = file_.size_bytes;
  std::string modules;
  for (size_t start = 0; const size_t end : column.page_ends) {
    const std::string_view page = std::string_view(column.pages).substr(start, end - start);
    modules.clear();
    if (cipher_) cipher_->EncryptPage(page, place, modules);
    Write(cipher_ ? modules : page);
    if (place.page++ == PagePlace::kDictionary) data_start = file_.size_bytes;
    start = end;
  }
  return data_start;
}

void ParquetWriter::Append(const EncodedRowGroup& group) {
  const auto ordinal = static_cast<int16_t>(file_.split_offsets.size());
  parquet::RowGroupMetaDataBuilder& row_group = *footer_->AppendRowGroup();
  file_.split_offsets.push_back(file_.size_bytes);
  file_.record_count += static_cast<int64_t>(group.rows);
  int64_t uncompressed_bytes = 0;
  for (size_t i = 0; i < group.columns.size(); ++i) {
    const EncodedColumn& column = group.columns[i];
    const bool has_dictionary = column.dictionary_entries.has_value();
    std::map<Encoding::type, int32_t> dictionary_pages;
    if (has_dictionary) dictionary_pages[Encoding::PLAIN] = 1;
    parquet::ColumnChunkMetaDataBuilder& chunk = *row_group.NextColumnChunk();
    chunk.SetStatistics(FooterStatistics(layout_.leaves[i], column));
    const int64_t start = file_.size_bytes;
    const int64_t data_start =
        WritePages(column, {ordinal, static_cast<int>(i), has_dictionary ? PagePlace::kDictionary : 0});
    chunk.Finish(column.statistics.slots, has_dictionary ? start : 0, -1, data_start, file_.size_bytes - start,
                 column.uncompressed_bytes, has_dictionary, false, dictionary_pages,
                 {{has_dictionary ? Encoding::RLE_DICTIONARY : Encoding::PLAIN, column.data_pages}});
    statistics_[i].Add(column.statistics);
    column_bytes_[i] += file_.size_bytes - start;
    uncompressed_bytes += column.uncompressed_bytes;
  }
  row_group.set_num_rows(static_cast<int64_t>(group.rows));
  row_group.Finish(uncompressed_bytes, cipher_ ? ordinal : int16_t{-1});
}

std::string ParquetWriter::EncodeFooter() {
  std::string footer = footer_->Finish()->SerializeToString();
  if (cipher_) {
    const auto algorithm = parquet::CreateOutputStream();
    footer_->GetCryptoMetaData()->WriteTo(algorithm.get());
    footer = (*algorithm->Finish())->ToString() + cipher_->EncryptFooter(footer);
  }
  const auto length = static_cast<uint32_t>(footer.size());
  footer.append(reinterpret_cast<const char*>(&length), sizeof length);
  return footer.append(cipher_ ? kEncryptedParquetMagic : kParquetMagic);
}

ContentFile ParquetWriter::Finish() {
  Write(EncodeFooter());
  output_->Write(unwritten_);
  pending_.Close(*output_);
  for (size_t i = 0; i < layout_.leaves.size(); ++i) {
    if (layout_.leaves[i].id != kNoFieldId)
      file_.metrics.push_back(ManifestMetrics(layout_.leaves[i], statistics_[i], column_bytes_[i]));
  }
  return std::move(file_);
}

}  // namespace tarn
