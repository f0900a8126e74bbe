#include "tarn/engine/staged_write.h"

#include <algorithm>
#include <ranges>
#include <set>

#include "tarn/base/error.h"
#include "tarn/engine/row_follower.h"
#include "tarn/engine/row_keys.h"
#include "tarn/engine/table_index.h"
#include "tarn/table/changelog.h"
#include "tarn/table/scan_planner.h"

namespace tarn {
namespace {

using Paths = std::set<std::string, std::less<>>;

Paths DataPaths(const std::vector<ListedFile>& files) {
  Paths paths;
  for (const ListedFile& listed : files) {
    if (listed.file().content == FileContent::kData) paths.insert(listed.file().path);
  }
  return paths;
}

/// A key that two rows of `fresh` have, or one of those and a live row of `others`. No row of `fresh` is deleted.
std::optional<std::string> RepeatedKey(ClientContext& context, const Table& table, const KeyRules& rules,
                                       std::span<const ScanTask> fresh, std::span<const ScanTask> others,
                                       bool others_are_the_rest) {
  EqualityDeleteCache equality_deletes;
  TableIndex added(context, table, rules, fresh, equality_deletes, false);
  TableIndex rest(context, table, rules, others, equality_deletes, others_are_the_rest);
  std::optional<std::string> key;
  added.keys().ForAll([&](std::span<const KeyHash> hashes, std::span<const KeyIndex::Match> rows) {
    CheckInterrupt(context);
    if (key) return;
    if (const auto twice = std::ranges::adjacent_find(rows, {}, &KeyIndex::Match::hash); twice != rows.end())
      key = added.KeyOf(*twice);
    else if (const auto found = rest.FindLive(hashes); !found.empty())
      key = rest.KeyOf(found[0]);
  });
  return key;
}

class GuardedWrite final : public Operation {
 public:
  GuardedWrite(ClientContext& context, const Environment& environment, FileChanges changes, WriteTerms terms,
               std::unique_ptr<RowFollower> follower)
      : context_(context),
        branch_(changes.destination.branch),
        is_audited_(!changes.destination.audit_id.empty()),
        terms_(std::move(terms)),
        written_(std::move(changes.written)),
        follower_(std::move(follower)),
        write_(environment, std::move(changes)) {}

  void set_added(std::vector<ScanTask> added) { added_ = std::move(added); }

  TableUpdates Prepare(const Table& base) override {
    if (followed_ || (follower_ && follower_->HasLostTrack(base))) {
      std::ranges::for_each(write_.Files(), &PendingFiles::Discard);
      followed_.emplace(base.environment(), follower_->Follow(base));
    }
    TableUpdates updates = (followed_ ? *followed_ : write_).Prepare(base);
    if (terms_.state && !is_audited_)
      updates.emplace_back(SetProperties{{{TableState::PropertyFor(branch_), terms_.state->ToJson()}}});
    return updates;
  }

  void Validate(const Table& start, const Table& latest) const override {
    if (!SameRules(start.metadata(), latest.metadata()))
      throw Error(ErrorKind::kConflict, "another commit changed the table's key, merge rules or constraints");
    const auto before = start.metadata().ParentFor(branch_);
    const auto after = latest.metadata().ParentFor(branch_);
    const bool same_rows = HaveSameRows(latest.metadata(), before, after);
    if (terms_.stands_alone && !same_rows) throw Error(ErrorKind::kConflict, "another commit changed the table's rows");
    write_.Validate(start, latest);
    const auto rules = KeyRules::Of(latest.metadata());
    if (added_.empty() || same_rows || !rules) return;
    // A file that another commit rewrote may still hold a row that this one deletes, but that is a conflict already.
    const Paths arrived = DataPaths(CompareSnapshots(latest, before, after).added);
    std::vector<ScanTask> others = arrived.empty() ? std::vector<ScanTask>() : PlanScan(latest, after, {}).tasks;
    std::erase_if(others, [&](const ScanTask& task) { return !arrived.contains(task.data.file().path); });
    if (const auto key = others.empty() ? std::nullopt : RepeatedKey(context_, latest, *rules, added_, others, false))
      throw Error(ErrorKind::kConflict, "another commit added the key {}", *key);
  }

  std::vector<PendingFiles*> Files() override {
    std::vector<PendingFiles*> files = (followed_ ? *followed_ : write_).Files();
    if (written_) files.push_back(written_.get());
    return files;
  }

 private:
  ClientContext& context_;
  std::string branch_;
  bool is_audited_;
  WriteTerms terms_;
  std::unique_ptr<PendingFiles> written_;
  std::unique_ptr<RowFollower> follower_;
  WriteSnapshot write_;
  std::optional<WriteSnapshot> followed_;
  std::vector<ScanTask> added_;
};

/// Returns the new data files.
std::vector<ScanTask> CheckKeys(ClientContext& context, const Table& table, std::optional<SnapshotId> before,
                                std::optional<SnapshotId> after) {
  const auto rules = KeyRules::Of(table.metadata());
  const Paths added = rules ? DataPaths(CompareSnapshots(table, before, after).added) : Paths();
  if (!rules || added.empty()) return {};
  std::vector<ScanTask> fresh;
  std::vector<ScanTask> others;
  for (ScanTask& task : PlanScan(table, after, {}).tasks)
    (added.contains(task.data.file().path) ? fresh : others).push_back(std::move(task));
  if (const auto key = RepeatedKey(context, table, *rules, fresh, others, true))
    throw Error(
        ErrorKind::kInvalidInput,
        "duplicate key in table {}: more than one row would have {}; use INSERT OR REPLACE or tarn ingest to upsert",
        table.name(), *key);
  return fresh;
}

}  // namespace

void CheckNewKeys(ClientContext& context, const Table& table, std::optional<SnapshotId> before,
                  std::optional<SnapshotId> after) {
  CheckKeys(context, table, before, after);
}

void StageWrite(ClientContext& context, StagedTable& staged, FileChanges changes, WriteTerms terms) {
  const auto before = staged.table().metadata().ParentFor(changes.destination.branch);
  const bool checks_keys = terms.checks_keys;
  if (terms.state) changes.summary[std::string(TableState::kKey)] = terms.state->ToJson();
  // A statement on its own is run again, which reads less.
  changes.reads.follows_rows = !context.transaction.IsAutoCommit() && !terms.is_repeated;
  auto follower = changes.reads.follows_rows && !(changes.removed.empty() && changes.referenced.empty())
                      ? std::make_unique<RowFollower>(context, staged.table(), changes)
                      : nullptr;
  auto owned = std::make_unique<GuardedWrite>(context, staged.table().environment(), std::move(changes),
                                              std::move(terms), std::move(follower));
  GuardedWrite& write = *owned;
  staged.Stage(std::move(owned));
  if (checks_keys)
    write.set_added(CheckKeys(context, staged.table(), before, staged.table().metadata().snapshots.back().id));
}

}  // namespace tarn
