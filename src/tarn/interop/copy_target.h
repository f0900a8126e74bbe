#pragma once

#include <atomic>
#include <mutex>
#include <unordered_map>

#include "tarn/table/table.h"

namespace tarn {

struct CopyCounts {
  int64_t files = 0;
  int64_t bytes = 0;
};

/// The folder that a table is copied to, with what earlier runs left in it. It reads back all that it writes.
/// Thread-safe.
class CopyTarget {
 public:
  /// Throws Error (kInvalidInput) unless the folder is empty, or holds an unchanged copy of the same table.
  CopyTarget(const Table& source, Location folder);

  [[nodiscard]] const Location& folder() const { return folder_; }
  [[nodiscard]] CopyCounts counts() const { return {files_, bytes_}; }

  /// Where the copy has the file that the source has at `path`.
  [[nodiscard]] std::string PathFor(const std::string& path) const;
  /// Empty if the file is not there.
  [[nodiscard]] std::optional<int64_t> SizeOf(const std::string& new_path) const;

  /// Copies a file as it is. `size` is what the table says of it, or else negative.
  void Copy(const std::string& path, int64_t size);
  /// Writes a file whole or not at all, unless it is there.
  void Put(const std::string& new_path, std::string_view bytes);
  /// Makes `metadata` the copy's current version, and returns its file. `source_file` is the source's.
  std::string Publish(const TableMetadata& metadata, const std::string& source_file);

 private:
  void Note(const Location& file, int64_t size);

  const Table& source_;
  ObjectStore& store_;
  Location root_;
  Location folder_;
  int64_t finished_ms_ = 0;  ///< When the last run that finished did so.
  mutable std::mutex mutex_;
  std::unordered_map<std::string, StoredObject> present_;
  std::atomic<int64_t> files_ = 0;
  std::atomic<int64_t> bytes_ = 0;
};

}  // namespace tarn
