#pragma once

#include <memory>
#include <optional>
#include <string>

#include "tarn/catalog/rest/rest_catalog.h"
#include "tarn/server/server.h"
#include "tarn/storage/user_folders.h"
#include "tests/support/warehouse.h"

namespace tarn::test {

/// An empty warehouse and catalog of the kinds that these variables choose.
///
///   TARN_TEST_WAREHOUSE   A URI in an object store, in place of a local folder.
///   TARN_TEST_DATABASE    A `postgresql://` URI, in place of SQLite.
///   TARN_TEST_REST        If set, the catalog is reached through a server.
class Backend {
 public:
  Backend() : warehouse_(Variable("TARN_TEST_WAREHOUSE")), database_(Variable("TARN_TEST_DATABASE")) {
    database_ = database_.empty() ? "sqlite:" + warehouse_.catalog_file().path()
                                  : std::format("{}?schema=t{:x}", database_, SystemRandom().Next());
    if (Variable("TARN_TEST_REST").empty()) return;
    server_.emplace(
        ServerOptions{.catalogs = {{.name = "lake", .warehouse = warehouse_.root().uri(), .database = database_}},
                      .quiet = true},
        warehouse_.environment().clock);
  }

  [[nodiscard]] Warehouse& warehouse() { return warehouse_; }
  [[nodiscard]] bool is_rest() const { return server_.has_value(); }

  [[nodiscard]] std::unique_ptr<Catalog> OpenCatalog() {
    if (server_) return OpenRestCatalog({.uri = server_->url()}, warehouse_.environment());
    return std::make_unique<DatabaseCatalog>(OpenDatabase(database_), DatabaseCatalogOptions{warehouse_.root()},
                                             warehouse_.environment());
  }

 private:
  Warehouse warehouse_;
  std::string database_;
  std::optional<Server> server_;
};

}  // namespace tarn::test
