#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "tarn/format/manifest/puffin.h"
#include "tarn/storage/pending_files.h"
#include "tarn/table/scan_planner.h"

namespace tarn {

/// Writes the deletion vectors of one commit into one Puffin file. Thread-safe. Its arguments must outlive it.
class VectorWriter {
 public:
  VectorWriter(const Table& table, PendingFiles& pending) : table_(table), pending_(pending) {}

  void Add(const ContentFile& data_file, Positions positions);

  /// Makes the file durable, and describes each vector for a manifest.
  [[nodiscard]] std::vector<ContentFile> Finish();

 private:
  const Table& table_;
  PendingFiles& pending_;
  std::mutex mutex_;
  std::unique_ptr<OutputFile> output_;
  FileKey key_;
  std::string path_;
  int64_t size_ = 0;
  std::vector<ContentFile> vectors_;
};

/// Writes deletion vectors or position delete files, as the table's format version requires, for those of `data_files`
/// whose path is in `deleted`.
[[nodiscard]] std::vector<ContentFile> WriteDeletes(const Table& table, const std::vector<ContentFile>& data_files,
                                                    std::map<std::string, Positions> deleted, PendingFiles& pending);

/// Writes one position delete file that may cover several data files, by path. The result has no partition set.
[[nodiscard]] ContentFile WritePositionDeletes(const Table& table, const Location& file,
                                               const std::map<std::string, Positions>& deleted, PendingFiles& pending);

/// Writes a delete file for `positions` of `data_file` alone, under that file's own spec and partition.
[[nodiscard]] ContentFile WritePositionDeletes(const Table& table, const ContentFile& data_file,
                                               const Positions& positions, PendingFiles& pending);

}  // namespace tarn
