#pragma once

#include <memory>
#include <vector>

#include "tarn/base/crypto/aes.h"
#include "tarn/format/manifest/manifest.h"
#include "tarn/parquet/modular_encryption.h"
#include "tarn/parquet/row_group_buffer.h"
#include "tarn/storage/pending_files.h"

namespace parquet {
class FileMetaDataBuilder;
}

namespace tarn {

/// Strings encoded row groups together into one Parquet file. Destroying it unfinished discards the file.
class ParquetWriter {
 public:
  /// `layout` must outlive the writer. The file is encrypted unless `key` is empty.
  ParquetWriter(const FileLayout& layout, const Location& location, PendingFiles& pending, const FileKey& key = {});
  ParquetWriter(const ParquetWriter&) = delete;
  ParquetWriter& operator=(const ParquetWriter&) = delete;
  ~ParquetWriter();

  /// About how large the file would be if it ended now.
  [[nodiscard]] size_t size() const;

  /// Whether the file has as many row groups as an encrypted one can.
  [[nodiscard]] bool is_full() const { return std::ssize(file_.split_offsets) >= kMaxParquetOrdinal; }

  void Append(const EncodedRowGroup& group);

  /// Makes the file durable, and describes it for a manifest. The caller sets the content type and the partition.
  [[nodiscard]] ContentFile Finish();

 private:
  void Write(std::string_view bytes);
  /// Returns the offset of the chunk's first data page.
  int64_t WritePages(const EncodedColumn& column, PagePlace place);
  [[nodiscard]] std::string EncodeFooter();

  const FileLayout& layout_;
  PendingFiles& pending_;
  std::unique_ptr<OutputFile> output_;
  std::string unwritten_;
  std::unique_ptr<parquet::FileMetaDataBuilder> footer_;
  std::optional<ParquetCipher> cipher_;
  ContentFile file_;
  std::vector<LeafStatistics> statistics_;
  std::vector<int64_t> column_bytes_;
};

}  // namespace tarn
