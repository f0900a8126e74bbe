#include "tarn/sql/table_source.h"

#include <thread>

#include "tarn/base/error.h"
#include "tarn/base/text.h"
#include "tarn/sql/lake_table.h"
#include "tarn/sql/table_names.h"

namespace tarn {
namespace {

using Clock = std::chrono::steady_clock;

/// How often to look for new snapshots.
constexpr std::chrono::milliseconds kPollPeriod{500};

/// The first batch has all the table's rows, and each later one the changes since.
class TableSource final : public Source {
 public:
  TableSource(Session& session, std::string name, const IngestRequest& request, const ReadBookmarks& bookmarks)
      : session_(session), name_(std::move(name)), until_end_(request.until_end) {
    Look();
    session_.InTransaction([&](ClientContext& context) {
      if (FindRelation(context, ParseDottedName(name_)) == FindRelation(context, ParseDottedName(request.load.table)))
        throw Error(ErrorKind::kInvalidInput, "table {} cannot follow itself; ingest into another table", name_);
    });
    position_ = bookmarks({bookmark_})[0];
  }

  Step Read(SourceBatch& batch, size_t /*most*/) override {
    if (Clock::now() < next_look_) {
      std::this_thread::sleep_for(kPatience);
      return Step::kMore;
    }
    next_look_ = Clock::now() + kPollPeriod;
    const auto head = Look();
    if (head && head != position_) {
      const std::string changes = Format("table_changes({}, {}, {})", Quote(name_, '\''), position_.value_or(0), *head);
      batch.query =
          position_
              ? Format(
                    "FROM {} WHERE _change_type <> 'UPDATE_BEFORE' ORDER BY _change_ordinal, _change_type <> 'DELETE'",
                    changes)
              : Format("FROM {} AT (VERSION => {})", QuoteDottedName(ParseDottedName(name_)), *head);
      batch.Advance(bookmark_, std::exchange(position_, head), *head);
    }
    return until_end_ ? Step::kEnd : Step::kCommit;
  }

  std::string Lag() override {
    Look();
    return Format("{} snapshots", behind_);
  }

 private:
  std::optional<int64_t> Look() {
    std::optional<int64_t> head;
    session_.InTransaction([&](ClientContext& context) {
      const ScanSource& source = *FindLakeTable(context, ParseDottedName(name_)).source();
      bookmark_ = {"table:" + source.table.metadata().uuid};
      head = source.snapshot.transform([](SnapshotId id) { return Raw(id); });
      const auto ancestry = Ancestry(source.table.metadata(), source.snapshot);
      behind_ = std::ranges::find(ancestry, SnapshotId{position_.value_or(-1)}, &Snapshot::id) - ancestry.begin();
    });
    return head;
  }

  Session& session_;
  std::string name_;
  bool until_end_;
  Bookmark bookmark_;
  std::optional<int64_t> position_;
  ptrdiff_t behind_ = 0;
  Clock::time_point next_look_;
};

}  // namespace

std::unique_ptr<Source> OpenTableSource(Session& session, std::string name, const IngestRequest& request,
                                        const ReadBookmarks& bookmarks, const IngestListener& /*listener*/) {
  return std::make_unique<TableSource>(session, std::move(name), request, bookmarks);
}

}  // namespace tarn
