#include "tarn/engine/parquet_footers.h"

#include <duckdb/storage/buffer_manager.hpp>
#include <duckdb/storage/object_cache.hpp>

#include "tarn/base/lru_cache.h"
#include "tarn/engine/store_file_system.h"
#include "tarn/engine/variant_vectors.h"

namespace tarn {
namespace {

using Footer = duckdb::shared_ptr<duckdb::ParquetFileMetadataCache>;

/// The cache may take this fraction of the memory limit.
constexpr size_t kMemoryShare = 16;
/// A stream of commits leaves small files behind that nothing reads again, so their number is bounded too.
constexpr size_t kMostFooters = 8192;

class FooterCache final : public duckdb::ObjectCacheEntry {
 public:
  explicit FooterCache(size_t capacity_bytes) : footers(capacity_bytes), least_bytes(capacity_bytes / kMostFooters) {}

  static std::string ObjectType() { return "tarn_footers"; }
  std::string GetObjectType() override { return ObjectType(); }
  [[nodiscard]] duckdb::optional_idx GetEstimatedCacheMemory() const override { return {}; }

  LruCache<Footer> footers;
  size_t least_bytes;  ///< What any footer counts for.
};

/// Takes away the annotations under which DuckDB's reader would change values: it cuts nanoseconds with a zone, and
/// turns the binary and decimal values of variants into others. Returns whether there were any.
bool ShowAsStored(duckdb::ParquetFileMetadataCache& footer) {
  bool changed = std::exchange(footer.geo_metadata, nullptr) != nullptr;
  // Nothing else has seen this footer yet.
  for (auto& element : const_cast<duckdb_parquet::FileMetaData&>(*footer.metadata).schema) {
    auto& type = element.logicalType;
    if (type.__isset.VARIANT || type.__isset.GEOMETRY || type.__isset.GEOGRAPHY) {
      element.__isset.logicalType = false;
      changed = true;
    } else if (type.__isset.TIMESTAMP && type.TIMESTAMP.unit.__isset.NANOS) {
      if (type.TIMESTAMP.isAdjustedToUTC && element.name == "typed_value" && !element.__isset.field_id)
        element.name = kZonedTypedValue;
      changed |= std::exchange(type.TIMESTAMP.isAdjustedToUTC, false);
    }
  }
  return changed;
}

}  // namespace

ParquetFile OpenParquet(ClientContext& context, const Table& table, const ContentFile& file) {
  const auto cache = duckdb::ObjectCache::GetObjectCache(context).GetOrCreate<FooterCache>(
      FooterCache::ObjectType(), duckdb::BufferManager::GetBufferManager(context).GetMaxMemory() / kMemoryShare);
  std::unique_ptr<InputFile> input = table.Open(file.path);
  const duckdb::OpenFileInfo info = StoreFile(table.Resolve(file.path), *input);
  const std::string& path = info.path;
  const auto cached = cache->footers.Find(path);
  duckdb::ParquetOptions options;
  options.can_have_nan = true;
  auto reader = std::make_unique<duckdb::ParquetReader>(context, info, options, cached ? *cached : nullptr);
  if (!cached) {
    if (ShowAsStored(*reader->metadata))
      reader = std::make_unique<duckdb::ParquetReader>(context, info, options, reader->metadata);
    const size_t chunks = reader->GetFileMetadata()->schema.size() * (reader->NumRowGroups() + 1);
    const size_t bytes = reader->metadata->footer_size + (chunks * sizeof(duckdb_parquet::ColumnChunk));
    cache->footers.Insert(path, std::make_shared<const Footer>(reader->metadata), std::max(bytes, cache->least_bytes));
  }
  return {std::move(input), std::move(reader)};
}

}  // namespace tarn
