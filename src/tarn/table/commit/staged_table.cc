#include "tarn/table/commit/staged_table.h"

#include <algorithm>

#include "tarn/base/error.h"
#include "tarn/catalog/history_files.h"
#include "tarn/format/properties.h"
#include "tarn/table/history.h"
#include "tarn/table/table_rules.h"

namespace tarn {
namespace {

/// A new constraint was checked against the rows that were there, so its commit must notice any that came since.
bool AddsConstraint(const TableMetadata& before, const TableMetadata& after) {
  const auto has_new = [&](std::string_view prefix) {
    return !std::ranges::includes(WithPrefix(before.properties, prefix), WithPrefix(after.properties, prefix));
  };
  return has_new(property::kCheck) || has_new(property::kAssertion) ||
         (before.current_schema_id != after.current_schema_id &&
          (before.schema().identifier_field_ids != after.schema().identifier_field_ids ||
           !NewlyRequired(before.schema(), after.schema()).empty()));
}

}  // namespace

StagedTable::StagedTable(TableCaches& caches, const LoadedTable& loaded)
    : first_name_(loaded.name),
      metadata_file_(loaded.metadata_file),
      rules_(loaded.rules),
      row_refusals_(loaded.row_refusals),
      start_(loaded.metadata),
      base_(start_),
      current_(caches, loaded.name.ToString(), start_) {
  if (loaded.confined_to) current_ = current_.ConfinedTo(*loaded.confined_to);
}

StagedTable::StagedTable(TableCaches& caches, const TableName& name, TableUpdates creation)
    : first_name_(name),
      current_(caches, name.ToString(), std::make_shared<const TableMetadata>()),
      updates_(std::move(creation)) {
  updates_.append_range(current_.keys().Follow(updates_));
  current_ = current_.With(
      std::make_shared<const TableMetadata>(ApplyUpdates(nullptr, "", updates_, caches.environment.clock.NowMs())));
}

void StagedTable::RequireNoRules() const {
  if (!rules_.empty())
    throw Error(ErrorKind::kForbidden,
                "a row filter or mask holds for you on table {}, so you may only query its rows; an owner can lift it "
                "with DROP RULE",
                current_.name());
}

void StagedTable::Apply(Operation& operation) {
  // Iceberg Java makes an encrypted table with no key, and leaves that to its first writer.
  if (current_.metadata().encryption_keys.empty() && current_.metadata().is_encrypted()) Take(current_.keys().Renew());
  TableUpdates updates = operation.Prepare(current_);
  updates.append_range(current_.keys().Follow(updates));
  // A ref may come to point at a snapshot in the history, which the catalog then lists again.
  const bool adds =
      std::ranges::any_of(updates, [](const auto& it) { return std::holds_alternative<AddSnapshot>(it); });
  for (const TableUpdate& update : updates) {
    const auto* set = std::get_if<SetRef>(&update);
    if (adds || set == nullptr || is_new() || Lists(current_.metadata(), set->ref.snapshot_id)) continue;
    current_ = WithSnapshot(current_, set->ref.snapshot_id);
    const Snapshot& recalled = current_.metadata().snapshot(set->ref.snapshot_id);
    for (MetadataPtr* committed : {&start_, &base_}) {
      auto widened = std::make_shared<TableMetadata>(**committed);
      if (!Lists(*widened, recalled.id)) widened->snapshots.insert(widened->snapshots.begin(), recalled);
      *committed = std::move(widened);
    }
  }
  Take(updates);
}

void StagedTable::Take(const TableUpdates& updates) {
  current_ = current_.With(std::make_shared<const TableMetadata>(
      ApplyUpdates(&current_.metadata(), "", updates, current_.environment().clock.NowMs())));
  updates_.append_range(updates);
}

void StagedTable::Stage(std::unique_ptr<Operation> operation) {
  // A compaction may still have to remap concurrent deletes when it commits, which a later operation would not see.
  const auto is_compaction = [](const TableUpdate& update) {
    const auto* add = std::get_if<AddSnapshot>(&update);
    return add != nullptr && add->snapshot.operation() == "replace";
  };
  if (!updates_.empty() && is_compaction(updates_.front()))
    throw Error(ErrorKind::kInvalidInput,
                "cannot change table {}: this transaction has compacted it; commit that first", current_.name());
  WithContext([&] { return "cannot change table " + current_.name(); }, [&] { Apply(*operation); });
  operations_.push_back(std::move(operation));
}

void StagedTable::Rebase(const MetadataPtr& latest) {
  if (latest->uuid != start_->uuid)
    throw Error(ErrorKind::kConflict, "another commit gave its name to a different table");
  const Table start = current_.With(start_);
  current_ = current_.With(latest);
  // The snapshots to validate against may have moved to the history meanwhile.
  const auto history_of = [](const TableMetadata& table) {
    return HistoryPointer::Of(table).value_or(HistoryPointer()).index;
  };
  if (history_of(*latest) != history_of(*start_))
    current_ = WithHistory(current_, {.moved_since_ms = start_->last_updated_ms});
  for (const auto& operation : operations_) operation->Validate(start, current_);
  base_ = latest;
  if (&current_.metadata() != latest.get()) base_ = std::make_shared<const TableMetadata>(current_.metadata());
  updates_.clear();
  for (const auto& operation : operations_) Apply(*operation);
}

int64_t StagedTable::earliest_commit_ms() const { return base_ ? base_->last_updated_ms + 1 : 0; }

ChangeTable StagedTable::Change(int64_t commit_ms) const {
  TableUpdates updates = updates_;
  for (TableUpdate& update : updates) {
    if (auto* add = std::get_if<AddSnapshot>(&update)) add->snapshot.timestamp_ms = commit_ms;
  }
  if (const std::string_view author = current_.environment().author; !author.empty()) SetAuthor(updates, author);
  TableChange change = GuardUpdates(base_.get(), std::move(updates));
  if (base_ && AddsConstraint(*base_, current_.metadata())) {
    change.requirements.emplace_back(RefIsAt{std::string(kMainBranch), base_->Head()});
    for (const auto& [name, ref] : base_->refs) {
      if (!ref.is_tag && name != kMainBranch) change.requirements.emplace_back(RefIsAt{name, ref.snapshot_id});
    }
  }
  return {first_name_, std::move(change), [this] { ForEachFiles(&PendingFiles::Wait); }, adopted_folders_};
}

std::optional<SnapshotId> StagedTable::first_snapshot_id() const {
  for (const TableUpdate& update : updates_) {
    if (const auto* add = std::get_if<AddSnapshot>(&update)) return add->snapshot.id;
  }
  return std::nullopt;
}

void StagedTable::KeepFiles() { ForEachFiles(&PendingFiles::Keep); }

void StagedTable::ForEachFiles(void (PendingFiles::*action)()) const {
  for (const auto& operation : operations_) std::ranges::for_each(operation->Files(), action);
}

}  // namespace tarn
