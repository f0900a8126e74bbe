#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tarn/index/key_run.h"
#include "tarn/storage/pending_files.h"
#include "tarn/table/table.h"

namespace tarn {

/// What a branch must remember that its rows do not show.
///
/// A snapshot that changes it has all of it in its summary, so that it follows a rollback. A table property has a copy,
/// for when those snapshots have expired.
struct TableState {
  static constexpr std::string_view kKey = "tarn.state";

  /// A run in the table's storage. Its entries are marks: each gives a hash a value until the minute in its `row`.
  struct MarkFile {
    std::string path;
    uint64_t entries = 0;
    bool operator==(const MarkFile&) const = default;
  };

  Properties offsets;  ///< How far each source has been read.
  std::vector<MarkFile> marks;

  /// Throws Error (kUnsupported) if a newer Tarn wrote it.
  [[nodiscard]] static TableState Of(const TableMetadata& table, std::string_view branch);
  [[nodiscard]] static TableState Parse(std::string_view text);
  [[nodiscard]] static std::string PropertyFor(std::string_view branch);
  [[nodiscard]] std::string ToJson() const;
  bool operator==(const TableState&) const = default;
};

/// A mark that lasts until `until_ms`, or for ever.
[[nodiscard]] KeyEntry Mark(KeyHash hash, int64_t value, std::optional<int64_t> until_ms = std::nullopt);

/// Reads and adds to the marks of a TableState: the ordering values of deleted keys, and how far files have been
/// ingested.
class MarkStore {
 public:
  /// Their files are read through copies in the local `folder`.
  MarkStore(Table table, std::filesystem::path folder) : table_(std::move(table)), folder_(std::move(folder)) {}

  /// For each of `hashes`, which are sorted and distinct, the highest value of its marks; INT64_MIN if it has none.
  [[nodiscard]] std::vector<int64_t> Find(const TableState& state, std::span<const KeyHash> hashes) const;

  /// Writes a file of the marks in `added`, with those of the files that are not much larger, which it replaces.
  void Add(TableState& state, const RunPtr& added, PendingFiles& output) const;

  [[nodiscard]] const std::filesystem::path& folder() const { return folder_; }

 private:
  [[nodiscard]] std::filesystem::path CopyOf(const TableState::MarkFile& file) const;
  [[nodiscard]] RunPtr Open(const TableState::MarkFile& file) const;
  void Refetching(const std::function<void()>& work) const;

  Table table_;
  std::filesystem::path folder_;
};

}  // namespace tarn
