#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tarn/base/properties.h"
#include "tarn/format/schema.h"

namespace tarn {

struct ViewText {
  std::string dialect;
  std::string sql;

  bool operator==(const ViewText&) const = default;
};

/// The name of the table that holds a materialized view's rows.
struct StorageTable {
  std::vector<std::string> space;
  std::string name;
};

/// One definition of a view.
struct ViewVersion {
  int32_t id = 0;
  int64_t timestamp_ms = 0;
  SchemaId schema_id{};
  Properties summary;
  std::vector<ViewText> texts;  ///< The same query in one or more dialects.
  std::optional<std::string> default_catalog;
  std::vector<std::string> default_namespace;
  std::optional<StorageTable> storage_table;  ///< Set if the view is materialized.
};

struct ViewMetadata {
  std::string uuid;
  std::string location;
  int32_t current_version_id = 0;
  std::vector<ViewVersion> versions;
  std::vector<Schema> schemas;
  std::vector<std::pair<int64_t, int32_t>> version_log;  ///< When each version became current.
  Properties properties;

  // These throw Error (kCorrupt) if the view lacks what it refers to.
  [[nodiscard]] const ViewVersion& version() const;
  [[nodiscard]] const Schema& schema() const;
};

using ViewPtr = std::shared_ptr<const ViewMetadata>;

/// Throws Error: kCorrupt if `file` breaks the specification, kUnsupported if it is of a later version.
[[nodiscard]] ViewMetadata ParseViewMetadata(std::string_view file);
[[nodiscard]] std::string SerializeViewMetadata(const ViewMetadata& view);

}  // namespace tarn
