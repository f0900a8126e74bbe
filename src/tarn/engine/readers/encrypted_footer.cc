#include "tarn/engine/readers/encrypted_footer.h"

#include <algorithm>
#include <ranges>
#include <thrift_tools.hpp>

#include "tarn/base/error.h"
#include "tarn/storage/encryption/gcm_stream.h"

namespace tarn {
namespace {

/// Lets Thrift read from the front of a string, and append to it.
class TextTransport final : public duckdb_apache::thrift::transport::TVirtualTransport<TextTransport> {
 public:
  using Protocol = duckdb_apache::thrift::protocol::TCompactProtocolT<TextTransport>;

  // NOLINTBEGIN(readability-identifier-naming, bugprone-derived-method-shadowing-base-method)
  uint32_t read(uint8_t* buffer, uint32_t count) {
    if (count > text.size() - offset) FailToDecrypt("it");
    offset += text.copy(reinterpret_cast<char*>(buffer), count, offset);
    return count;
  }
  void write(const uint8_t* buffer, uint32_t count) { text.append(reinterpret_cast<const char*>(buffer), count); }
  // NOLINTEND(readability-identifier-naming, bugprone-derived-method-shadowing-base-method)

  std::string text;
  size_t offset = 0;
};

/// Fills `object` from the front of `bytes`, and returns the rest.
std::string ParseThrift(std::string bytes, duckdb_apache::thrift::TBase& object) {
  const auto transport = std::make_shared<TextTransport>();
  const auto limit = static_cast<int32_t>(bytes.size());
  transport->text = std::move(bytes);
  TextTransport::Protocol protocol(transport, limit, limit);
  try {
    object.read(&protocol);
  } catch (const std::exception&) {
    FailToDecrypt("it");
  }
  return transport->text.substr(transport->offset);
}

/// Notes where a column chunk is, and removes from its description all that is about encryption or is left encrypted.
DecryptedFooter::Chunk TakeChunk(duckdb_parquet::ColumnChunk& chunk, int row_group, int column) {
  if (!chunk.__isset.crypto_metadata || !chunk.crypto_metadata.__isset.ENCRYPTION_WITH_FOOTER_KEY)
    throw Error(ErrorKind::kUnsupported, "its columns are not all encrypted under its one key, as Iceberg's are");
  duckdb_parquet::ColumnMetaData& about = chunk.meta_data;
  chunk.__isset.crypto_metadata = chunk.__isset.offset_index_offset = chunk.__isset.column_index_offset = false;
  about.__isset.bloom_filter_offset = about.__isset.bloom_filter_length = false;
  const bool has_dictionary = about.dictionary_page_offset > 0;
  const uint64_t begin = has_dictionary ? about.dictionary_page_offset : about.data_page_offset;
  return {{begin, begin + about.total_compressed_size},
          {row_group, column, has_dictionary ? PagePlace::kDictionary : 0}};
}

}  // namespace

std::shared_ptr<const DecryptedFooter> DecryptFooter(InputFile& input, const FileKey& key) {
  struct {
    uint32_t footer_bytes = 0;
    std::array<char, 4> magic{};
  } end;
  if (input.size() > sizeof end) input.ReadAt(input.size() - sizeof end, {reinterpret_cast<char*>(&end), sizeof end});
  if (std::string_view(end.magic) != kEncryptedParquetMagic || end.footer_bytes > input.size() - sizeof end)
    FailToDecrypt("it");
  const auto footer = std::make_shared<DecryptedFooter>();
  footer->offset = input.size() - sizeof end - end.footer_bytes;
  std::string stored(end.footer_bytes, '\0');
  input.ReadAt(footer->offset, stored);

  duckdb_parquet::FileCryptoMetaData crypto;
  const std::string module = ParseThrift(std::move(stored), crypto);
  if (crypto.encryption_algorithm.__isset.AES_GCM_CTR_V1)
    throw Error(ErrorKind::kUnsupported, "it is encrypted with AES_GCM_CTR_V1, and Tarn reads only AES_GCM_V1");
  const duckdb_parquet::AesGcmV1& algorithm = crypto.encryption_algorithm.AES_GCM_V1;
  if (!algorithm.supply_aad_prefix && algorithm.aad_prefix != key.aad_prefix) FailToDecrypt("it");
  footer->cipher = {key.key, key.aad_prefix + algorithm.aad_file_unique};
  duckdb_parquet::FileMetaData metadata;
  std::ignore = ParseThrift(footer->cipher.DecryptFooter(module), metadata);
  for (int index = 0; duckdb_parquet::RowGroup& group : metadata.row_groups) {
    const int ordinal = group.__isset.ordinal ? group.ordinal : index;
    for (int column = 0; duckdb_parquet::ColumnChunk& chunk : group.columns)
      footer->chunks.push_back(TakeChunk(chunk, ordinal, column++));
    ++index;
  }
  std::ranges::sort(footer->chunks, {}, [](const DecryptedFooter::Chunk& chunk) { return chunk.range.end; });

  const auto clear = std::make_shared<TextTransport>();
  TextTransport::Protocol protocol(clear);
  metadata.write(&protocol);
  const auto length = static_cast<uint32_t>(clear->text.size());
  footer->tail = std::move(clear->text.append(reinterpret_cast<const char*>(&length), sizeof length) += kParquetMagic);
  return footer;
}

}  // namespace tarn
