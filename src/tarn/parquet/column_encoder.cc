#include "tarn/parquet/column_encoder.h"

#include <arrow/buffer.h>
#include <arrow/io/memory.h>
#include <parquet/column_page.h>
#include <parquet/column_writer.h>
#include <parquet/properties.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "tarn/parquet/dictionary.h"
#include "tarn/parquet/hybrid_encoding.h"

namespace tarn {
namespace {

using parquet::Encoding;

/// A dictionary must stand for each entry this many times on average, or compressed plain values are as small.
constexpr size_t kMinUsesPerEntry = 3;

std::shared_ptr<arrow::Buffer> Borrow(std::span<const char> bytes) {
  return std::make_shared<arrow::Buffer>(std::string_view(bytes));
}

/// Compresses the pages of one chunk into memory. Parquet's library writes their headers.
class ChunkWriter {
 public:
  ChunkWriter(const FileLayout& layout, const Leaf& leaf, const LeafBuffer& buffer, EncodedColumn& result)
      : layout_(layout),
        leaf_(leaf),
        buffer_(buffer),
        result_(result),
        codec_(layout.parquet_properties->default_column_properties().compression()),
        sink_(parquet::CreateOutputStream()),
        pager_(parquet::PageWriter::Open(sink_, codec_, nullptr, -1, -1, arrow::default_memory_pool(), false, nullptr,
                                         nullptr, false, nullptr, nullptr,
                                         arrow::util::CodecOptions(layout.compression_level))) {}

  void WriteDictionary(std::span<const char> plain, size_t entries) {
    result_.uncompressed_bytes +=
        pager_->WriteDictionaryPage({Borrow(plain), static_cast<int32_t>(entries), Encoding::PLAIN});
    result_.page_ends.push_back(*sink_->Tell());
    result_.dictionary_entries = entries;
  }

  /// Writes all data pages. `append_values(first, count, out)` encodes some values, which take `bytes` in all.
  template <typename AppendValues>
  void WriteData(Encoding::type encoding, size_t bytes, const AppendValues& append_values) {
    const size_t pages = (bytes / layout_.page_bytes) + 1;
    const size_t slots_per_page = (buffer_.slots + pages - 1) / pages;
    const auto repetitions = buffer_.repetitions.span();
    const auto compressed = parquet::AllocateBuffer();
    RawArray<char> page;
    for (size_t begin = 0, first_value = 0; begin < buffer_.slots;) {
      size_t end = std::min(begin + slots_per_page, buffer_.slots);
      while (end < repetitions.size() && repetitions[end] != 0) ++end;  // A page holds whole rows.
      size_t count = end - begin;
      page.Truncate(0);
      if (leaf_.max_repetition > 0) AppendLevels(repetitions.subspan(begin, count), leaf_.max_repetition, page);
      if (leaf_.max_definition > 0) {
        const auto definitions = buffer_.definitions.span().subspan(begin, count);
        AppendLevels(definitions, leaf_.max_definition, page);
        count = pages == 1 ? buffer_.value_count : std::ranges::count(definitions, leaf_.max_definition);
      }
      append_values(first_value, count, page);

      std::shared_ptr<arrow::Buffer> body = Borrow(page.span());
      if (pager_->has_compressor()) {
        Compress(*body, *compressed);
        body = compressed;
      }
      result_.uncompressed_bytes +=
          pager_->WriteDataPage(parquet::DataPageV1(body, static_cast<int32_t>(end - begin), encoding, Encoding::RLE,
                                                    Encoding::RLE, static_cast<int64_t>(page.size())));
      result_.page_ends.push_back(*sink_->Tell());
      ++result_.data_pages;
      first_value += count;
      begin = end;
    }
    result_.pages = (*sink_->Finish())->ToString();
  }

 private:
  void Compress(const arrow::Buffer& page, arrow::ResizableBuffer& out) {
    pager_->Compress(page, &out);
    // Entropy coding that saves little still costs every reader its time. A negative level of zstd leaves it out.
    constexpr double kWorthwhileRatio = 0.85;
    if (layout_.compression_level != 1 || codec_ != arrow::Compression::ZSTD ||
        static_cast<double>(out.size()) < kWorthwhileRatio * static_cast<double>(page.size()))
      return;
    static const auto kQuick = *arrow::util::Codec::Create(arrow::Compression::ZSTD, -1);
    PARQUET_THROW_NOT_OK(out.Resize(kQuick->MaxCompressedLen(page.size(), page.data()), false));
    PARQUET_THROW_NOT_OK(
        out.Resize(*kQuick->Compress(page.size(), page.data(), out.size(), out.mutable_data()), false));
  }

  static void AppendLevels(std::span<const uint8_t> levels, uint8_t highest, RawArray<char>& page) {
    RawArray<char> encoded;
    AppendHybrid(levels, std::bit_width(highest), encoded);
    const auto length = static_cast<uint32_t>(encoded.size());
    std::memcpy(page.Extend(sizeof length), &length, sizeof length);
    page.Append(encoded.span());
  }

  const FileLayout& layout_;
  const Leaf& leaf_;
  const LeafBuffer& buffer_;
  EncodedColumn& result_;
  arrow::Compression::type codec_;
  std::shared_ptr<arrow::io::BufferOutputStream> sink_;
  std::unique_ptr<parquet::PageWriter> pager_;
};

/// Sets the bounds from `values`, whose bits are those of the leaf's own storage.
template <typename T, typename Less = std::less<>>
void SetBounds(const Leaf& leaf, std::span<const T> values, LeafStatistics& statistics, Less less = {}) {
  if (values.empty()) return;
  std::array bounds = {values[0], values[0]};
  for (const T& value : values) {
    bounds[0] = std::min(bounds[0], value, less);
    bounds[1] = std::max(bounds[1], value, less);
  }
  const ColumnView view{.values = bounds.data()};
  statistics.lowest = view.LiteralAt(leaf.type, 0);
  statistics.highest = view.LiteralAt(leaf.type, 1);
}

template <typename Float>
void SetFloatStatistics(const Leaf& leaf, std::span<const Float> values, LeafStatistics& statistics) {
  const auto is_nan = [](Float value) { return std::isnan(value); };
  statistics.nans = std::ranges::count_if(values, is_nan);
  std::vector<Float> numbers;
  if (statistics.nans > 0) {
    std::ranges::remove_copy_if(values, std::back_inserter(numbers), is_nan);
    values = numbers;
  }
  SetBounds(leaf, values, statistics,
            [](Float a, Float b) { return a < b || (a == b && std::signbit(a) && !std::signbit(b)); });
}

/// `distinct` has each of the buffer's values at least once.
template <typename T>
void SetChunkStatistics(const Leaf& leaf, const LeafBuffer& buffer, std::span<const T> distinct,
                        LeafStatistics& statistics) {
  if (leaf.storage == Storage::kFloat) {
    SetFloatStatistics(leaf, buffer.ValuesAs<float>(), statistics);
  } else if (leaf.storage == Storage::kDouble) {
    SetFloatStatistics(leaf, buffer.ValuesAs<double>(), statistics);
  } else if constexpr (!std::is_same_v<T, std::string_view>) {
    SetBounds(leaf, distinct, statistics);
  } else if (leaf.type.kind == TypeKind::kDecimal) {
    SetBounds(leaf, distinct, statistics, [](T a, T b) { return FromBigEndian(a) < FromBigEndian(b); });
  } else {
    SetBounds(leaf, distinct, statistics);
  }
}

/// The plain encoding of values that lie side by side in a LeafBuffer.
template <typename T>
std::span<const char> PlainBytes(const Leaf& leaf, std::span<const T> values) {
  if constexpr (std::is_same_v<T, std::string_view>) {
    if (values.empty()) return {};
    return {values.front().begin() - (leaf.storage == Storage::kBytes ? sizeof(uint32_t) : 0), values.back().end()};
  } else {
    return {reinterpret_cast<const char*>(values.data()), values.size_bytes()};
  }
}

template <typename T>
void EncodeValues(const FileLayout& layout, const Leaf& leaf, const LeafBuffer& buffer, std::span<const T> values,
                  EncodedColumn& result) {
  ChunkWriter writer(layout, leaf, buffer, result);
  const size_t value_bytes = (buffer.values.size() / std::max<size_t>(values.size(), 1)) + 1;
  const size_t max_entries = std::min(values.size() / kMinUsesPerEntry, layout.dictionary_bytes / value_bytes);
  std::vector<T> entries;
  RawArray<uint32_t> codes;
  if (!BuildDictionary(values, max_entries, entries, codes.Extend(values.size()))) {
    SetChunkStatistics(leaf, buffer, values, result.statistics);
    writer.WriteData(Encoding::PLAIN, buffer.values.size(), [&](size_t first, size_t count, RawArray<char>& page) {
      page.Append(PlainBytes(leaf, values.subspan(first, count)));
    });
    return;
  }
  SetChunkStatistics<T>(leaf, buffer, entries, result.statistics);
  RawArray<char> plain;
  for (const T& entry : entries) plain.Append(PlainBytes<T>(leaf, {&entry, 1}));
  writer.WriteDictionary(plain.span(), entries.size());
  const int bit_width = std::max(1, std::bit_width(entries.size() - 1));
  writer.WriteData(Encoding::RLE_DICTIONARY, values.size() * bit_width / 8,
                   [&](size_t first, size_t count, RawArray<char>& page) {
                     *page.Extend(1) = static_cast<char>(bit_width);
                     AppendHybrid(codes.span().subspan(first, count), bit_width, page);
                   });
}

std::vector<std::string_view> SplitValues(const Leaf& leaf, const LeafBuffer& buffer) {
  std::vector<std::string_view> values(buffer.value_count);
  const char* next = buffer.values.span().data();
  auto length = static_cast<uint32_t>(FixedWidth(leaf.type));
  for (std::string_view& value : values) {
    if (leaf.storage == Storage::kBytes) {
      std::memcpy(&length, next, sizeof length);
      next += sizeof length;
    }
    value = {next, length};
    next += length;
  }
  return values;
}

}  // namespace

void LeafStatistics::Add(const LeafStatistics& other) {
  slots += other.slots;
  nulls += other.nulls;
  nans += other.nans;
  if (IsNull(other.lowest)) return;
  if (IsNull(lowest) || Precedes(other.lowest, lowest)) lowest = other.lowest;
  if (Precedes(highest, other.highest)) highest = other.highest;
}

EncodedColumn EncodeColumn(const FileLayout& layout, const Leaf& leaf, const LeafBuffer& buffer) {
  EncodedColumn result{.statistics = {.slots = static_cast<int64_t>(buffer.slots),
                                      .nulls = static_cast<int64_t>(buffer.slots - buffer.value_count)}};
  switch (leaf.storage) {
    case Storage::kBoolean:
      SetBounds(leaf, buffer.ValuesAs<uint8_t>(), result.statistics);
      ChunkWriter(layout, leaf, buffer, result)
          .WriteData(Encoding::PLAIN, buffer.value_count / 8, [&](size_t first, size_t count, RawArray<char>& page) {
            AppendBitPacked(buffer.ValuesAs<uint8_t>().subspan(first, count), 1, page);
          });
      break;
    // Floats are told apart by their bits, which keeps -0.0 and NaN as they are.
    case Storage::kInt32:
    case Storage::kFloat: EncodeValues(layout, leaf, buffer, buffer.ValuesAs<int32_t>(), result); break;
    case Storage::kInt64:
    case Storage::kDouble: EncodeValues(layout, leaf, buffer, buffer.ValuesAs<int64_t>(), result); break;
    case Storage::kBytes:
    case Storage::kFixedBytes:
      EncodeValues<std::string_view>(layout, leaf, buffer, SplitValues(leaf, buffer), result);
      break;
  }
  return result;
}

}  // namespace tarn
