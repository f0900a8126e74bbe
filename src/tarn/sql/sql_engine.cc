#include "tarn/sql/sql_engine.h"

#include <algorithm>
#include <filesystem>
#include <new>

#include "tarn/base/error.h"
#include "tarn/base/scratch.h"
#include "tarn/engine/duckdb/spill_file_system.h"
#include "tarn/engine/duckdb/store_file_system.h"
#include "tarn/engine/keys/table_index.h"
#include "tarn/engine/query/scan_function.h"
#include "tarn/engine/types/iceberg_types.h"
#include "tarn/engine/types/type_mapping.h"
#include "tarn/sql/catalog/definer_scan.h"
#include "tarn/sql/catalog/lake_catalog.h"
#include "tarn/sql/confinement.h"
#include "tarn/sql/functions/activity.h"
#include "tarn/sql/functions/foreign_scan.h"
#include "tarn/sql/functions/iceberg_scan.h"
#include "tarn/sql/functions/procedures.h"
#include "tarn/sql/functions/table_changes.h"
#include "tarn/sql/inputs/given_rows.h"
#include "tarn/sql/inputs/one_time_reads.h"
#include "tarn/sql/inputs/parquet_inputs.h"
#include "tarn/sql/inputs/text_rows.h"
#include "tarn/sql/materialized/kept_rows.h"
#include "tarn/sql/materialized/listings.h"
#include "tarn/sql/postgres/dialect/functions.h"
#include "tarn/sql/statements/statements.h"
#include "tarn/storage/disk_cache.h"

namespace tarn {

namespace {

using duckdb::data_ptr_t;
using duckdb::PrivateAllocatorData;

data_ptr_t Allocate(PrivateAllocatorData* /*data*/, idx_t size) {
  return static_cast<data_ptr_t>(::operator new(size, std::nothrow));
}

void Free(PrivateAllocatorData* /*data*/, data_ptr_t bytes, idx_t /*size*/) { ::operator delete(bytes); }

data_ptr_t Resize(PrivateAllocatorData* data, data_ptr_t bytes, idx_t old_size, idx_t size) {
  data_ptr_t moved = Allocate(data, size);
  if (moved == nullptr) return nullptr;
  std::copy_n(bytes, std::min(old_size, size), moved);
  Free(data, bytes, old_size);
  return moved;
}

}  // namespace

size_t ParseMemoryLimit(const std::string& text) {
  constexpr idx_t kSmallest = 32'000'000;
  idx_t bytes = 0;
  if (!duckdb::StringUtil::TryParseFormattedBytes(text, bytes).empty() || bytes < kSmallest) {
    throw Error(ErrorKind::kInvalidInput, "'{}' is not a memory limit; give at least 32MB, as in 512MB or 4GiB", text);
  }
  return bytes;
}

uint64_t ParseDiskCacheLimit(const std::string& text) {
  idx_t bytes = text.empty() ? DiskCache::kUsualBytes : 0;
  if (!text.empty() && text != "0" && !duckdb::StringUtil::TryParseFormattedBytes(text, bytes).empty())
    throw Error(ErrorKind::kInvalidInput, "'{}' is not a size for the disk cache; give one such as 50GB, or 0", text);
  return bytes;
}

size_t AvailableMemoryBytes() {
  static const size_t kBytes = duckdb::DBConfig::GetSystemAvailableMemory(*duckdb::FileSystem::CreateLocal());
  return kBytes;
}

SqlEngine::SqlEngine(Catalog& catalog, const Environment& environment, const std::string& memory_limit,
                     const std::string& index_folder, MaintenanceHooks hooks)
    : catalog_(catalog), caches_{.environment = environment}, hooks_(std::move(hooks)) {
  duckdb::DBConfig config;
  // With one heap for DuckDB and Tarn, what either frees serves the other.
  config.allocator = duckdb::make_uniq<duckdb::Allocator>(Allocate, Free, Resize, nullptr);
  config.options.maximum_threads = environment.threads;
  if (!memory_limit.empty()) {
    const size_t limit = ParseMemoryLimit(memory_limit);
    config.options.maximum_memory = limit - memory::kCaches.Of(limit);
  }
  config.options.temporary_directory = ScratchRoot() / ("tarn-" + SystemRandom().Uuid());
  // The operating system already caches local files, and no extension is ever fetched.
  for (const char* option : {"enable_external_file_cache", "autoinstall_known_extensions", "autoload_known_extensions",
                             "allow_community_extensions"}) {
    config.SetOptionByName(option, Value::BOOLEAN(false));
  }
  database_ = std::make_unique<duckdb::DuckDB>(nullptr, &config);

  duckdb::DatabaseInstance& instance = *database_->instance;
  duckdb::DBConfig::GetConfig(instance).AddExtensionOption(
      kIndexFolderSetting, "Where the key indexes of tables are kept", LogicalType::VARCHAR, index_folder);
  duckdb::ExtensionLoader loader(instance, "tarn");
  loader.RegisterFunction(ScanFunction());
  loader.RegisterFunction(IcebergScanFunction(caches_));
  for (const duckdb::TableFunction& function : ForeignScanFunctions(caches_)) loader.RegisterFunction(function);
  loader.RegisterFunction(TextRowsFunction());
  loader.RegisterFunction(ParquetRowsFunction());
  loader.RegisterFunction(GivenRowsFunction());
  loader.RegisterFunction(RegisteredRowsFunction());
  loader.RegisterFunction(ShownFunction());
  loader.RegisterFunction(DefinerScanFunction());
  loader.RegisterFunction(materialized::KeptRowsFunction());
  loader.RegisterFunction(materialized::ListingFunction());
  RegisterActivityFunctions(loader);
  RegisterIcebergTypes(loader);
  RegisterProcedures(loader);
  postgres::RegisterFunctions(loader);
  RegisterKeyedQueries(loader);
  NoteOneTimeReads(instance);
  EncryptSpills(instance);
  MountStore(instance, environment.store);
  AttachLake(instance, catalog, caches_);
}

SqlEngine::~SqlEngine() = default;

void SqlEngine::Confine() { tarn::Confine(*database_->instance); }

}  // namespace tarn
