#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tarn/base/properties.h"
#include "tarn/format/ids.h"
#include "tarn/format/partition_spec.h"
#include "tarn/format/schema.h"

namespace tarn {

inline constexpr int kDefaultFormatVersion = 2;
inline constexpr int kMaxFormatVersion = 3;
inline constexpr std::string_view kMainBranch = "main";

/// A snapshot's summary. Copies share one map, because each version of a table repeats all the earlier snapshots.
class SharedSummary {
 public:
  SharedSummary() = default;
  explicit SharedSummary(Properties entries);

  [[nodiscard]] const Properties& operator*() const;
  [[nodiscard]] const Properties* operator->() const { return &**this; }

  /// The entries as a JSON object, made on first use.
  [[nodiscard]] const std::string& json() const;

 private:
  struct Shared;
  [[nodiscard]] Shared& shared() const;

  std::shared_ptr<Shared> shared_;
};

/// An entry of a table's `encryption-keys`. The master key wraps each key encryption key, and one of those wraps the
/// key of each manifest list.
struct EncryptedKey {
  /// The property that says when a key encryption key was made, in milliseconds. No other key has it.
  static constexpr std::string_view kTimestamp = "KEY_TIMESTAMP";

  std::string id;
  std::string encrypted_metadata;
  std::string encrypted_by_id;
  Properties properties;

  [[nodiscard]] bool is_key_encryption_key() const { return properties.contains(kTimestamp); }
  bool operator==(const EncryptedKey&) const = default;
};

struct Snapshot {
  SnapshotId id{};
  std::optional<SnapshotId> parent_id;
  int64_t sequence_number = 0;
  int64_t timestamp_ms = 0;
  std::string manifest_list;
  std::vector<std::string> manifests;  ///< Version 1 may give these in place of a manifest list.
  SharedSummary summary;
  std::optional<SchemaId> schema_id;
  std::optional<int64_t> first_row_id;
  std::optional<int64_t> added_rows;  ///< How many row ids the snapshot used, which may exceed its new rows.
  /// The key of the manifest list, if that is encrypted. It is kept here, so that it expires or moves to the history
  /// with its snapshot. It has only its id if the table lacks it.
  std::shared_ptr<const EncryptedKey> key;

  /// Empty if the summary has no such entry.
  [[nodiscard]] std::string_view Summary(std::string_view key) const;

  /// The rows in its data files, deleted or not, if the summary says.
  [[nodiscard]] std::optional<int64_t> TotalRecords() const;

  /// `append`, `replace`, `overwrite` or `delete`; empty if not recorded.
  [[nodiscard]] std::string_view operation() const { return Summary("operation"); }
};

/// A branch or a tag.
struct SnapshotRef {
  SnapshotId snapshot_id{};
  bool is_tag = false;
  std::optional<int64_t> min_snapshots_to_keep;
  std::optional<int64_t> max_snapshot_age_ms;
  std::optional<int64_t> max_ref_age_ms;
};

struct SnapshotLogEntry {
  int64_t timestamp_ms = 0;
  SnapshotId snapshot_id{};
};

struct MetadataLogEntry {
  int64_t timestamp_ms = 0;
  std::string file;
};

/// A file of statistics of one snapshot.
struct StatisticsFile {
  SnapshotId snapshot_id{};
  std::string path;
  std::string json;                            ///< The whole record.
  std::map<FieldId, int64_t> distinct_counts;  ///< What its theta sketches estimate.
};

/// The contents of one metadata file: an immutable version of a table. ApplyUpdates makes the next version.
struct TableMetadata {
  int format_version = kDefaultFormatVersion;
  std::string uuid;
  std::string location;
  int64_t last_sequence_number = 0;
  int64_t last_updated_ms = 0;
  int64_t next_row_id = 0;
  FieldId last_column_id{0};
  FieldId last_partition_id = kNoPartitionFields;
  std::vector<Schema> schemas;
  SchemaId current_schema_id{};
  std::vector<PartitionSpec> specs;
  SpecId default_spec_id{};
  std::vector<SortOrder> sort_orders;
  SortOrderId default_sort_order_id = kUnsorted;
  Properties properties;
  std::vector<Snapshot> snapshots;
  std::map<std::string, SnapshotRef, std::less<>> refs;
  std::vector<SnapshotLogEntry> snapshot_log;
  std::vector<MetadataLogEntry> metadata_log;

  std::vector<StatisticsFile> statistics;
  std::vector<StatisticsFile> partition_statistics;
  std::vector<EncryptedKey> encryption_keys;  ///< Those that belong to no snapshot.

  // These throw Error (kNotFound) for an id that the table does not have.
  [[nodiscard]] const Schema& schema(SchemaId id) const;
  [[nodiscard]] const PartitionSpec& spec(SpecId id) const;
  [[nodiscard]] const SortOrder& sort_order(SortOrderId id) const;
  [[nodiscard]] const Snapshot& snapshot(SnapshotId id) const;

  [[nodiscard]] const Schema& schema() const { return schema(current_schema_id); }
  [[nodiscard]] const PartitionSpec& spec() const { return spec(default_spec_id); }
  [[nodiscard]] const SortOrder& sort_order() const { return sort_order(default_sort_order_id); }

  /// The snapshot that a branch or tag points at; empty if there is no such ref.
  [[nodiscard]] std::optional<SnapshotId> Head(std::string_view ref = kMainBranch) const;

  /// The parent that the next snapshot of `branch` will have. A branch that does not exist yet starts from main.
  [[nodiscard]] std::optional<SnapshotId> ParentFor(std::string_view branch) const {
    return Head(refs.contains(branch) ? branch : kMainBranch);
  }

  /// The statistics of the newest listed snapshot that has any; null if none does.
  [[nodiscard]] const StatisticsFile* LatestStatistics() const;

  [[nodiscard]] bool has_row_lineage() const { return format_version >= 3; }

  /// The property `encryption.key-id`. Empty if the table is not encrypted.
  [[nodiscard]] std::string master_key_id() const;
  [[nodiscard]] bool is_encrypted() const { return !master_key_id().empty(); }

  /// The latest schema that contains the column `id`; null if none does.
  [[nodiscard]] const Schema* SchemaWith(FieldId id) const;

  /// The latest form of a column, even a dropped one; null if no schema has it.
  [[nodiscard]] const Field* FindColumn(FieldId id) const;

  /// One optional field for each field of `spec`, in its transform's result type.
  [[nodiscard]] std::vector<Field> PartitionType(const PartitionSpec& spec) const;
};

using MetadataPtr = std::shared_ptr<const TableMetadata>;

/// Returns `head` and then its ancestors, newest first, ending before the first expired one.
[[nodiscard]] std::vector<const Snapshot*> Ancestry(const TableMetadata& table, std::optional<SnapshotId> head);

/// Whether `ancestor` is `head` or comes before it.
[[nodiscard]] bool IsAncestor(const TableMetadata& table, SnapshotId ancestor, std::optional<SnapshotId> head);

/// The snapshot that was current at that moment, by the snapshot log; empty if none was.
[[nodiscard]] std::optional<SnapshotId> SnapshotAsOf(const TableMetadata& table, int64_t timestamp_ms);

}  // namespace tarn
