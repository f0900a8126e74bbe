#include "tarn/app/settings.h"

#include <sched.h>

#include <iostream>
#include <print>

#include "tarn/app/spark_runner.h"
#include "tarn/base/error.h"
#include "tarn/base/text.h"
#include "tarn/catalog/db/database_catalog.h"
#include "tarn/catalog/metastore/metastore.h"
#include "tarn/catalog/rest/rest_catalog.h"
#include "tarn/net/host.h"
#include "tarn/storage/disk_cache.h"

namespace tarn {
namespace {

std::unique_ptr<Catalog> OpenCatalog(const Settings& settings, const Environment& environment) {
  if (IsRestUri(settings.catalog)) return OpenRestCatalog(settings.Rest(), environment);
  if (settings.catalog.starts_with(GlueOptions::kScheme)) {
    GlueOptions glue = GlueOptions::Parse(settings.catalog);
    glue.warehouse = settings.warehouse;
    return OpenGlue(std::move(glue), environment);
  }
  const std::string warehouse = settings.WarehouseOrDefault();
  return std::make_unique<DatabaseCatalog>(
      OpenDatabase(DatabaseUri(settings.catalog, warehouse)),
      DatabaseCatalogOptions{Location(warehouse), std::chrono::days(settings.undrop_days)}, environment);
}

MaintenanceHooks HooksFor(const Settings& settings, const Environment& environment) {
  MaintenanceHooks hooks{.on_warning = [](const std::string& text) { std::println(stderr, "warning: {}", text); }};
  // Tarn need not stop Spark, since Ctrl-C reaches the Spark process directly.
  if (!settings.spark_command.empty() && IsRestUri(settings.catalog))
    hooks.spark = SparkRunner(settings.spark_command, settings.Rest(), environment, [] { return false; });
  return hooks;
}

}  // namespace

size_t Settings::ThreadCount() const {
  if (threads > 0) return threads;
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

size_t Settings::MemoryBytes() const {
  if (!memory_limit.empty()) return ParseMemoryLimit(memory_limit);
  return AvailableMemoryBytes();
}

RestOptions Settings::Rest() const {
  RestOptions options = rest;
  options.uri = catalog;
  options.warehouse = warehouse;
  options.uses_login = true;
  return options;
}

Output Settings::Stdout() const { return {.stream = std::cout, .format = format}; }

std::string DatabaseUri(const std::string& catalog, const std::string& warehouse) {
  const Location folder(warehouse);
  CheckScheme(folder);
  if (catalog.starts_with(GlueOptions::kScheme))
    throw Error(ErrorKind::kUnsupported,
                "this command needs a catalog database of Tarn's own; mount Glue in one with CREATE CATALOG");
  if (!catalog.empty()) return catalog;
  if (!folder.is_local())
    throw Error(ErrorKind::kInvalidInput, "the warehouse {} cannot hold the catalog; add --catalog sqlite:FILE",
                folder.uri());
  return "sqlite:" + (folder / "catalog.db").path();
}

Instance::Instance(const Settings& settings)
    : use_(settings.catalog, settings.WarehouseOrDefault(), settings.ThreadCount()),
      cache_budget_(settings.MemoryBytes()),
      store_(memory::kObjectStore.Of(settings.MemoryBytes())),
      environment_{.store = store_, .threads = settings.ThreadCount(), .author = LocalUser()},
      catalog_(OpenCatalog(settings, environment_)),
      statements_(StatementSinkOf(*catalog_, std::chrono::days(settings.statement_days)), environment_.clock),
      engine_(*catalog_, environment_, settings.memory_limit, settings.index_folder, HooksFor(settings, environment_)),
      session_(engine_.LogTo(statements_)) {
  if (const uint64_t bytes = ParseDiskCacheLimit(settings.disk_cache); bytes > 0)
    engine_.UseDiskCache(std::make_shared<DiskCache>(bytes));
}

}  // namespace tarn
