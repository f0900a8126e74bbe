#include "tarn/engine/readers/parquet_footers.h"

#include <duckdb/storage/buffer_manager.hpp>
#include <duckdb/storage/object_cache.hpp>
#include <thrift_tools.hpp>

#include "tarn/base/error.h"
#include "tarn/base/lru_cache.h"
#include "tarn/engine/duckdb/memory.h"
#include "tarn/engine/duckdb/store_file_system.h"
#include "tarn/engine/readers/encrypted_footer.h"
#include "tarn/format/manifest/key_metadata.h"

namespace tarn {
namespace {

struct ParsedFooter {
  duckdb::shared_ptr<duckdb::ParquetFileMetadataCache> parsed;
  DeclaredTypes declared;
  std::shared_ptr<const DecryptedFooter> decrypted;  ///< Null for a clear file.
};

/// A stream of commits leaves small files behind that nothing reads again, so their number is bounded too.
constexpr size_t kMostFooters = 8192;

class FooterCache final : public duckdb::ObjectCacheEntry {
 public:
  explicit FooterCache(size_t capacity_bytes) : footers(capacity_bytes), least_bytes(capacity_bytes / kMostFooters) {}

  static std::string ObjectType() { return "tarn_footers"; }
  std::string GetObjectType() override { return ObjectType(); }
  [[nodiscard]] duckdb::optional_idx GetEstimatedCacheMemory() const override { return {}; }

  LruCache<ParsedFooter> footers;
  size_t least_bytes;  ///< What any footer counts for.
};

/// Tarn parses the footer itself, so that it can edit it before DuckDB's reader sees it.
std::shared_ptr<const ParsedFooter> ReadFooter(ClientContext& context, const Location& file, InputFile& input,
                                               std::shared_ptr<const DecryptedFooter> decrypted = nullptr) {
  struct {
    uint32_t footer_bytes = 0;
    std::array<char, 4> magic{};
  } tail;
  if (input.size() > sizeof tail)
    input.ReadAt(input.size() - sizeof tail, {reinterpret_cast<char*>(&tail), sizeof tail});
  const std::string_view magic(tail.magic);
  if (magic == kEncryptedParquetMagic)
    throw Error(ErrorKind::kUnsupported, "it is an encrypted Parquet file, which only its own table can read");
  if (magic != kParquetMagic || tail.footer_bytes > input.size() - sizeof tail)
    throw Error(ErrorKind::kCorrupt, "it is not a Parquet file, or it is cut short");

  auto files = duckdb::CachingFileSystem::Get(context);
  const auto handle = files.OpenFile(StoreFile(file, input), duckdb::FileFlags::FILE_FLAGS_READ);
  const auto transport = std::make_shared<duckdb::ThriftFileTransport>(*handle, false);
  transport->SetLocation(input.size() - sizeof tail - tail.footer_bytes);
  transport->Prefetch(transport->GetLocation(), tail.footer_bytes);
  duckdb_apache::thrift::protocol::TCompactProtocolT<duckdb::ThriftFileTransport> protocol(transport);
  auto metadata = duckdb::make_uniq<duckdb_parquet::FileMetaData>();
  metadata->read(&protocol);
  DeclaredTypes declared = RemoveAnnotations(*metadata);
  return std::make_shared<const ParsedFooter>(
      duckdb::make_shared_ptr<duckdb::ParquetFileMetadataCache>(std::move(metadata), *handle, nullptr,
                                                                duckdb::make_uniq<duckdb_parquet::FileCryptoMetaData>(),
                                                                tail.footer_bytes),
      std::move(declared), std::move(decrypted));
}

ParquetFile OpenWithFooter(ClientContext& context, const Location& file, std::unique_ptr<InputFile> input,
                           const std::shared_ptr<const ParsedFooter>& footer) {
  duckdb::ParquetOptions options;
  options.can_have_nan = true;
  auto reader = std::make_unique<duckdb::ParquetReader>(context, StoreFile(file, *input), options, footer->parsed);
  return {std::move(input), std::move(reader), {footer, &footer->declared}, !file.is_local()};
}

}  // namespace

std::string CacheKey(const Location& file, const InputFile& input) { return file.uri() + " " + input.version(); }

ParquetFile OpenParquet(ClientContext& context, const Table& table, const ContentFile& file) {
  const auto cache = duckdb::ObjectCache::GetObjectCache(context).GetOrCreate<FooterCache>(
      FooterCache::ObjectType(), MemoryFor(context, memory::kParquetFooters));
  std::unique_ptr<InputFile> input = table.Open(file.path);
  const Location location = table.Resolve(file.path);
  const std::string key = CacheKey(location, *input) + file.key_metadata;
  auto footer = cache->footers.Find(key);
  std::shared_ptr<const DecryptedFooter> decrypted;
  if (!file.key_metadata.empty()) {
    decrypted = footer ? footer->decrypted : DecryptFooter(*input, DecodeKeyMetadata(file.key_metadata));
    input = DecryptParquet(std::move(input), decrypted);
  }
  if (!footer) {
    footer = ReadFooter(context, location, *input, decrypted);
    const duckdb_parquet::FileMetaData& metadata = *footer->parsed->metadata;
    const size_t chunks = metadata.schema.size() * (metadata.row_groups.size() + 1);
    const size_t bytes =
        (footer->parsed->footer_size * (decrypted ? 2 : 1)) + (chunks * sizeof(duckdb_parquet::ColumnChunk));
    cache->footers.Insert(key, footer, std::max(bytes, cache->least_bytes));
  }
  return OpenWithFooter(context, location, std::move(input), footer);
}

ParquetFile OpenParquet(ClientContext& context, const Location& file, std::unique_ptr<InputFile> input) {
  const auto footer = ReadFooter(context, file, *input);
  return OpenWithFooter(context, file, std::move(input), footer);
}

}  // namespace tarn
