#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "tarn/engine/row_keys.h"
#include "tarn/engine/staged_write.h"

namespace tarn {

/// What an ingest commits beside its rows.
struct SourceProgress {
  Properties offsets;
  std::vector<KeyEntry> marks;
};

struct UpsertCounts {
  int64_t written = 0;
  int64_t deleted = 0;
  int64_t late = 0;        ///< Records older than their key's row or deletion.
  int64_t duplicates = 0;  ///< Extra rows, from other engines, that had a record's key.
};

/// Applies records to a table in the order given, by its key and merge rules; with no key, it appends them.
/// The outcome does not depend on how they are cut into batches. Each memory-full is staged as one snapshot. For one
/// thread.
class Upsert {
 public:
  /// See RowMerger for `given`, which has a flag for each of the schema's columns. With `partial`, it merges as if the
  /// table's rules said so.
  Upsert(ClientContext& context, StagedTable& staged, Destination destination, std::vector<bool> given,
         bool partial = false);

  /// `records` have the StoredForm of the schema's columns. `deletes` is empty, or says of each whether it deletes its
  /// key.
  void Append(DataChunk& records, std::span<const uint8_t> deletes = {});

  UpsertCounts Finish(SourceProgress progress = {});

  /// See WriteTerms.
  bool is_repeated = false;

  /// If set, sees each row that is written.
  std::function<void(DataChunk&)> on_write;

 private:
  class Batch;

  void Flush(SourceProgress progress);

  ClientContext& context_;
  StagedTable& staged_;
  Destination destination_;
  std::vector<bool> given_;
  std::optional<KeyRules> rules_;
  std::vector<Field> fields_;
  size_t most_bytes_;
  UpsertCounts counts_;

  // The records that are held.
  std::unique_ptr<DataChunk> rows_;
  std::vector<uint8_t> deletes_;
  size_t bytes_ = 0;
};

}  // namespace tarn
