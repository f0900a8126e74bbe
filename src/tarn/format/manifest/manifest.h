#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tarn/format/ids.h"
#include "tarn/format/partition_spec.h"

namespace tarn {

/// What a manifest records about one column of one file. Whatever is empty is unknown.
struct ColumnMetrics {
  FieldId id{};
  std::optional<int64_t> bytes;
  std::optional<int64_t> values;  ///< Counts nulls and NaNs too.
  std::optional<int64_t> nulls;
  std::optional<int64_t> nans;
  std::optional<std::string> lower;
  std::optional<std::string> upper;

  bool operator==(const ColumnMetrics&) const = default;
};

enum class FileContent : uint8_t { kData, kPositionDeletes, kEqualityDeletes };
enum class FileFormat : uint8_t { kParquet, kAvro, kOrc, kPuffin };

[[nodiscard]] std::string_view ToString(FileFormat format);

/// A data file or a delete file.
struct ContentFile {
  FileContent content = FileContent::kData;
  FileFormat format = FileFormat::kParquet;
  std::string path;
  SpecId spec_id{};
  PartitionTuple partition;
  int64_t record_count = 0;
  int64_t size_bytes = 0;
  std::vector<ColumnMetrics> metrics;
  std::vector<int64_t> split_offsets;
  std::vector<FieldId> equality_ids;
  std::optional<int64_t> sort_order_id;
  std::optional<std::string> referenced_data_file;
  std::optional<int64_t> first_row_id;
  std::string key_metadata;  ///< A secret: the file's key. Empty if it is not encrypted.

  // Where a deletion vector lies in its file.
  std::optional<int64_t> content_offset;
  std::optional<int64_t> content_bytes;

  [[nodiscard]] bool is_deletion_vector() const { return format == FileFormat::kPuffin; }

  /// Identifies the file among its table's live files. The path is not enough, since deletion vectors may share one.
  [[nodiscard]] std::string Key() const;

  /// Null if the file has no metrics for `column`.
  [[nodiscard]] const ColumnMetrics* MetricsOf(FieldId column) const;

  /// The one data file that these position deletes refer to; null if there may be several.
  [[nodiscard]] const std::string* SingleTarget() const;

  bool operator==(const ContentFile&) const = default;
};

enum class EntryStatus : uint8_t { kExisting, kAdded, kDeleted };

/// A manifest's record of a file, with what it inherits from the manifest filled in.
struct ManifestEntry {
  EntryStatus status = EntryStatus::kAdded;
  SnapshotId snapshot_id{};
  int64_t sequence_number = 0;  ///< The data sequence number, which decides which deletes apply to the rows.
  std::optional<int64_t> file_sequence_number;
  ContentFile file;

  [[nodiscard]] bool is_live() const { return status != EntryStatus::kDeleted; }
};

using EntryPtr = std::shared_ptr<const ManifestEntry>;

/// The range of one partition field over a manifest.
struct PartitionSummary {
  bool contains_null = false;
  std::optional<bool> contains_nan;
  std::optional<std::string> lower;
  std::optional<std::string> upper;
};

/// A placeholder for the sequence number of a new snapshot, until its manifest list is written.
inline constexpr int64_t kUnassignedSequence = -1;

/// A manifest list's record of a manifest.
struct ManifestFile {
  struct Count {
    std::optional<int64_t> files;
    std::optional<int64_t> rows;
  };

  std::string path;
  int64_t length = 0;
  SpecId spec_id{};
  bool holds_deletes = false;
  int64_t sequence_number = 0;
  int64_t min_sequence_number = 0;
  SnapshotId added_snapshot_id{};
  Count added;
  Count existing;
  Count deleted;
  std::vector<PartitionSummary> partitions;  ///< Empty if unknown.
  std::optional<int64_t> first_row_id;
  std::string key_metadata;  ///< See ContentFile.

  [[nodiscard]] bool may_have_live_files() const { return added.files != 0 || existing.files != 0; }
};

}  // namespace tarn
