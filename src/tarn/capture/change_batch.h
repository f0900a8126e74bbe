#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <unordered_map>
#include <vector>

#include "tarn/base/crypto/scratch_file.h"
#include "tarn/capture/position.h"
#include "tarn/capture/source_table.h"

namespace tarn {

/// One value of a row, in the text form that the source gives it in a query's result.
struct SourceCell {
  enum class Kind : uint8_t { kText, kNull, kUnchanged };

  std::string_view text;
  Kind kind = Kind::kText;
};

/// The columns that the log gives a table's rows at one time.
struct RowLayout {
  struct Column {
    std::string name;
    std::optional<int64_t> id;  ///< Empty if the log has only the name. It may be one that the table does not have.
    bool identifies = true;     ///< Whether a deletion has its value.
  };

  std::vector<Column> columns;
};

/// A logged change of one table. An update is an insertion, which a deletion precedes if it may change the key.
struct LoggedChange {
  enum class Kind : uint8_t {
    kInsert,
    kDelete,
    kMove,  ///< An insertion whose unchanged values are those of the row that the previous change deletes.
    kTruncate
  };

  Kind kind = Kind::kInsert;
  size_t layout = 0;    ///< An index into the table's layouts.
  int64_t time_us = 0;  ///< When its transaction committed.
  std::span<const SourceCell> cells;
};

/// The changes of one table in a ChangeBatch.
class TableChanges {
 public:
  // A transaction is wanted unless it is in `copied`, or is not in `only`.
  Position copied;
  std::optional<Position> only;

  size_t parts = 0;
  std::string unlogged_change;  ///< See SourceTable.
  std::string problem;          ///< See SourceTable.

  [[nodiscard]] const std::vector<std::shared_ptr<const RowLayout>>& layouts() const { return layouts_; }
  [[nodiscard]] bool empty() const { return count_ == 0; }
  [[nodiscard]] size_t count() const { return count_; }
  [[nodiscard]] size_t deletions() const { return deletions_; }

 private:
  friend class ChangeBatch;

  std::vector<std::shared_ptr<const RowLayout>> layouts_;
  size_t layout_ = 0;                                ///< The one last used.
  std::vector<std::pair<int64_t, size_t>> spilled_;  ///< The offset and length of each block in the batch's file.
  std::string held_;                                 ///< The changes after those.
  size_t count_ = 0;
  size_t deletions_ = 0;
};

/// The transactions that have been read from a source's log and not yet committed to the lake. What does not fit in
/// memory goes to a temporary file. For one thread, except that several may call ForEach.
class ChangeBatch {
 public:
  ChangeBatch(Position position, int64_t time_us, size_t memory_bytes)
      : position_(std::move(position)), time_us_(time_us), memory_bytes_(memory_bytes) {}

  /// Collects the changes of `table` from now on, or goes on doing so under its new definition.
  TableChanges& Collect(const SourceTable& table);
  /// Drops the changes of a table, and collects no more.
  void Forget(const std::string& table_id);
  /// Null if the table's changes are not collected.
  [[nodiscard]] const TableChanges* Of(const std::string& table_id) const;

  /// Visits the changes in order.
  void ForEach(const TableChanges& table, const std::function<void(const LoggedChange&)>& visit) const;
  /// Drops all changes, once they are committed.
  void Clear();

  // The reader of a log calls these.

  /// Starts a transaction. Each gets a later time than the one before, whatever the source's clock says.
  void Begin(std::string_view origin, uint64_t number, int64_t time_us);
  /// The table that has this part; null if it does not want the current transaction.
  [[nodiscard]] TableChanges* Wanting(const std::string& part_id);
  void Add(TableChanges& table, LoggedChange::Kind kind, const std::shared_ptr<const RowLayout>& layout,
           std::span<const SourceCell> cells);
  void Truncate(TableChanges& table) { Add(table, LoggedChange::Kind::kTruncate, nullptr, {}); }
  /// Ends the transaction, if there is one, and adds to the position.
  void Advance(std::string_view origin, Position::Range range);

  [[nodiscard]] bool in_transaction() const { return in_transaction_; }
  [[nodiscard]] const Position& position() const { return position_; }
  /// That of the last transaction, or 0 if there has never been one.
  [[nodiscard]] int64_t time_us() const { return time_us_; }
  void AdvanceTime(int64_t time_us) { time_us_ = std::max(time_us_ + 1, time_us); }
  [[nodiscard]] size_t count() const { return count_; }
  [[nodiscard]] bool is_full() const { return file_->size() + held_bytes_ > memory_bytes_ / 2; }

 private:
  void Spill(TableChanges& table);

  Position position_;
  int64_t time_us_;
  size_t memory_bytes_;
  std::map<std::string, TableChanges> tables_;
  std::unordered_map<std::string, TableChanges*> parts_;
  bool in_transaction_ = false;
  std::string origin_;
  uint64_t number_ = 0;
  size_t count_ = 0;
  size_t held_bytes_ = 0;
  std::unique_ptr<ScratchFile> file_ = std::make_unique<ScratchFile>();
};

}  // namespace tarn
