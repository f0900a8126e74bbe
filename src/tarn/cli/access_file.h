#pragma once

#include <map>
#include <string>
#include <vector>

#include "tarn/access/model.h"

namespace tarn {

/// What a file for `tarn access apply` declares.
struct AccessFile {
  struct Table {
    Securable name;
    std::vector<std::string> columns;  ///< As in CREATE TABLE, as the next two are.
    std::string partitioned_by;
    std::string sorted_by;
    Properties properties;
  };

  std::vector<Subject> principals;
  std::map<std::string, std::vector<Subject>> members;  ///< Of the groups that list any kind of member.
  std::vector<std::string> schemas;
  std::vector<Table> tables;
  std::vector<AccessChange> grants;
};

/// Throws Error (kInvalidInput), naming the line.
[[nodiscard]] AccessFile ReadAccessFile(const std::string& path);

}  // namespace tarn
