#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "tarn/records/text_options.h"
#include "tarn/sql/session.h"

namespace tarn {

/// The options of `tarn load`.
struct LoadRequest {
  std::string table;
  std::vector<std::string> files;  ///< Paths, folders, globs or URLs; `-` is standard input.
  std::string type;                ///< As TypeOf gives it. If empty, each file's extension tells.
  TextOptions text;
  bool evolve = false;  ///< Adds the columns that the files have and the table lacks.

  // These are for `tarn load` alone.
  bool replaces = false;              ///< The files take the place of the table's rows.
  std::string replace_where;          ///< Or only of those that meet this condition, which every new row must meet too.
  std::string file_column;            ///< A column for the name of each row's file.
  bool upserts = false;               ///< Their rows replace those with the same keys.
  std::optional<bool> creates;        ///< If set, the load fails unless the table is new, or unless it exists.
  std::shared_ptr<InputFile> upload;  ///< If set, the contents of the one file in `files`.
  bool dry_run = false;               ///< Only works out the columns.

  // For a new table. The first two are lists as in PARTITIONED BY and SORTED BY.
  std::string partition_by;
  std::string sort_by;
  std::vector<std::string> properties;  ///< Each is `key=value`.

  /// The table and the files, for the statement log.
  [[nodiscard]] std::string Describe() const;
};

struct LoadResult {
  int64_t rows = 0;
  int64_t files = 0;
  bool created = false;
  std::vector<std::pair<std::string, std::string>> columns;  ///< The name and SQL type of each that is loaded.
  std::vector<std::string> notes;
};

/// Appends the files to the table in one commit, matching columns by name, and creates the table and its schema if
/// needed. If a value does not fit its column, nothing is committed, and the error names the file, line and column.
LoadResult Load(Session& session, const LoadRequest& request);

}  // namespace tarn
