#include "tarn/format/metadata/table_update.h"

#include <algorithm>
#include <ranges>
#include <set>

#include "tarn/base/error.h"
#include "tarn/base/text.h"
#include "tarn/format/metadata/encryption_rules.h"
#include "tarn/format/metadata/retention.h"
#include "tarn/format/metadata/snapshot_state.h"
#include "tarn/format/properties.h"

namespace tarn {
namespace {

/// Adds `item` under a new id of at least `first_id`, unless an equal one exists. Returns the id that it has.
template <typename T, Id Key, typename Equal>
Key Intern(std::vector<T>& items, T item, Key first_id, const Equal& equal) {
  item.id = first_id;
  for (const T& existing : items) {
    if (existing.fields == item.fields && equal(existing)) return existing.id;
    item.id = std::max(item.id, Next(existing.id));
  }
  items.push_back(std::move(item));
  return items.back().id;
}

template <Id Key>
Key Choose(Key id, std::optional<Key> last_added) {
  if (id != Key{kLastAdded}) return id;
  if (!last_added) throw Error(ErrorKind::kInvalidInput, "an update refers to id -1, but nothing was added before it");
  return *last_added;
}

template <typename T, Id Key>
void Remove(std::vector<T>& items, const std::vector<Key>& ids, Key current, std::string_view what) {
  const std::set<Key> removed(std::from_range, ids);
  if (removed.contains(current))
    throw Error(ErrorKind::kInvalidInput, "cannot remove {} {}: it is the current one", what, current);
  std::erase_if(items, [&](const T& item) { return removed.contains(item.id); });
}

class Applier {
 public:
  Applier(const TableMetadata* base, int64_t now_ms)
      : table_(base != nullptr ? *base : TableMetadata()),
        is_new_(base == nullptr),
        now_ms_(std::max(now_ms, table_.last_updated_ms)) {}

  void operator()(const AssignUuid& update) {
    if (!table_.uuid.empty() && table_.uuid != update.uuid)
      throw Error(ErrorKind::kInvalidInput, "a table's uuid cannot change");
    table_.uuid = update.uuid;
  }

  void operator()(const UpgradeFormatVersion& update) {
    if (update.version < 1 || update.version > kMaxFormatVersion) {
      throw Error(ErrorKind::kUnsupported, "format version {} is not supported; use 1 to {}", update.version,
                  kMaxFormatVersion);
    }
    if (update.version < table_.format_version && !(is_new_ && table_.snapshots.empty())) {
      throw Error(ErrorKind::kInvalidInput, "the format version cannot go back from {} to {}", table_.format_version,
                  update.version);
    }
    table_.format_version = update.version;
  }

  void operator()(const SetLocation& update) { table_.location = update.location; }

  void operator()(const AddSchema& update) {
    CheckSchema(update.schema);
    table_.last_column_id =
        std::max({table_.last_column_id, update.schema.HighestFieldId(), update.last_column_id.value_or(FieldId{})});
    added_schema_ = Intern(table_.schemas, update.schema, SchemaId{0}, [&](const Schema& other) {
      return other.identifier_field_ids == update.schema.identifier_field_ids;
    });
  }

  void operator()(const SetCurrentSchema& update) {
    table_.current_schema_id = table_.schema(Choose(update.id, added_schema_)).id;
    layout_changed_ = true;
  }

  void operator()(const AddSpec& update) {
    for (const PartitionField& field : update.spec.fields)
      table_.last_partition_id = std::max(table_.last_partition_id, field.id);
    added_spec_ = Intern(table_.specs, update.spec, SpecId{0}, [](const auto&) { return true; });
  }

  void operator()(const SetDefaultSpec& update) {
    table_.default_spec_id = table_.spec(Choose(update.id, added_spec_)).id;
    layout_changed_ = true;
  }

  void operator()(const AddSortOrder& update) {
    added_order_ = Intern(table_.sort_orders, update.order, Next(kUnsorted), [](const auto&) { return true; });
    if (update.order.fields.empty() && table_.sort_orders.back().id == added_order_) {
      added_order_ = table_.sort_orders.back().id = kUnsorted;
    }
  }

  void operator()(const SetDefaultSortOrder& update) {
    table_.default_sort_order_id = table_.sort_order(Choose(update.id, added_order_)).id;
    layout_changed_ = true;
  }

  void operator()(const AddSnapshot& update) {
    const Snapshot& snapshot = update.snapshot;
    if (std::ranges::contains(table_.snapshots, snapshot.id, &Snapshot::id)) {
      throw Error(ErrorKind::kInvalidInput, "snapshot {} already exists", snapshot.id);
    }
    // When Iceberg Java replaces a table, its retries keep the first attempt's sequence number. That is harmless,
    // since no older file remains to be ordered against it.
    const bool replaces = main_removed_ && !snapshot.parent_id;
    if (table_.format_version > 1 && snapshot.sequence_number <= table_.last_sequence_number && !replaces) {
      throw Error(ErrorKind::kStale, "another commit took sequence number {}", snapshot.sequence_number);
    }
    if (table_.has_row_lineage()) {
      if (!snapshot.first_row_id || !snapshot.added_rows)
        throw Error(ErrorKind::kStale, "snapshot {} has no row ids, which format version 3 needs", snapshot.id);
      if (*snapshot.first_row_id < table_.next_row_id)
        throw Error(ErrorKind::kStale, "another commit took row id {}", *snapshot.first_row_id);
      if (*snapshot.added_rows < 0 ||
          __builtin_add_overflow(*snapshot.first_row_id, *snapshot.added_rows, &table_.next_row_id))
        throw Error(ErrorKind::kInvalidInput, "snapshot {} cannot have added {} rows", snapshot.id,
                    *snapshot.added_rows);
    }
    table_.last_sequence_number = std::max(table_.last_sequence_number, snapshot.sequence_number);
    table_.snapshots.push_back(snapshot);
    added_snapshots_.insert(snapshot.id);
    now_ms_ = std::max(now_ms_, snapshot.timestamp_ms);
  }

  void operator()(const SetRef& update) {
    std::ignore = table_.snapshot(update.ref.snapshot_id);
    if (update.name == kMainBranch && update.ref.is_tag) throw Error(ErrorKind::kInvalidInput, "main must be a branch");
    table_.refs[update.name] = update.ref;
  }

  void operator()(const RemoveRef& update) {
    table_.refs.erase(update.name);
    main_removed_ |= update.name == kMainBranch;
  }

  void operator()(const RemoveSnapshots& update) {
    const std::set<SnapshotId> ids(std::from_range, update.ids);
    const auto is_removed = [&](const auto& item) { return ids.contains(item.snapshot_id); };
    TakeSnapshots(table_.snapshots, ids);
    removed_snapshots_.insert_range(ids);
    std::erase_if(table_.statistics, is_removed);
    std::erase_if(table_.partition_statistics, is_removed);
    // With a gap in the log, time travel would give the wrong snapshot.
    auto& log = table_.snapshot_log;
    log.erase(log.begin(), std::ranges::find_if(std::views::reverse(log), is_removed).base());
  }

  void operator()(const RemoveSchemas& update) {
    Remove(table_.schemas, update.ids, table_.current_schema_id, "schema");
  }
  void operator()(const RemoveSpecs& update) {
    Remove(table_.specs, update.ids, table_.default_spec_id, "partition spec");
  }

  void operator()(const SetStatistics& update) {
    (*this)(RemoveStatistics{update.of_partitions, update.file.snapshot_id});
    (update.of_partitions ? table_.partition_statistics : table_.statistics).push_back(update.file);
  }

  void operator()(const RemoveStatistics& update) {
    std::erase_if(update.of_partitions ? table_.partition_statistics : table_.statistics,
                  [&](const StatisticsFile& file) { return file.snapshot_id == update.snapshot; });
  }

  void operator()(const SetProperties& update) {
    if (update.properties.contains(property::kSnapshotAgeMs.key)) StopInheritingRetention();
    for (const auto& [key, value] : update.properties) {
      const bool is_forever = key == property::kSnapshotAgeMs.key && EqualsIgnoringCase(Trim(value), kForever);
      table_.properties[key] = is_forever ? std::to_string(INT64_MAX) : value;
    }
    erases_log_ |= update.properties.contains(property::kLastErasure);
  }

  void operator()(const RemoveProperties& update) {
    for (const std::string& key : update.keys) table_.properties.erase(key);
    if (std::ranges::contains(update.keys, property::kSnapshotAgeMs.key)) StopInheritingRetention();
  }

  void operator()(const AddEncryptionKey& update) {
    if (!std::ranges::contains(table_.encryption_keys, update.key.id, &EncryptedKey::id))
      table_.encryption_keys.push_back(update.key);
  }

  void operator()(const RemoveEncryptionKey& update) {
    std::erase_if(table_.encryption_keys, [&](const EncryptedKey& key) { return key.id == update.id; });
  }

  TableMetadata Finish(const TableMetadata* base, const std::string& base_file) && {
    if (is_new_ && (table_.uuid.empty() || table_.location.empty()))
      throw Error(ErrorKind::kInvalidInput, "a new table needs a uuid and a location");
    // No requirement can say that nobody has made a new tag.
    for (const auto& [name, ref] : table_.refs) {
      if (removed_snapshots_.contains(ref.snapshot_id))
        throw Error(ErrorKind::kStale, "cannot remove snapshot {}: {} points at it", ref.snapshot_id, name);
    }
    GiveKeysToSnapshots(table_);
    CheckEncryption(base, table_, added_snapshots_);
    // Some clients leave out that a new table is unpartitioned or unsorted.
    if (table_.specs.empty()) table_.specs.emplace_back();
    if (table_.sort_orders.empty()) table_.sort_orders.emplace_back();
    if (is_new_ || layout_changed_ || table_.format_version != base->format_version) {
      CheckSchemaVersion(table_.schema(), table_.format_version, is_new_ ? nullptr : &base->schema());
    }
    if (is_new_ || layout_changed_) {
      CheckSpec(table_.spec(), table_.schema());
      CheckSortOrder(table_.sort_order(), table_.schema());
    }
    // Only where main ends up is logged: no reader ever saw the snapshots in between.
    if (const auto head = table_.Head(); head && (base == nullptr || head != base->Head())) {
      int64_t moment = added_snapshots_.contains(*head) ? table_.snapshot(*head).timestamp_ms : now_ms_;
      if (!table_.snapshot_log.empty()) moment = std::max(moment, table_.snapshot_log.back().timestamp_ms);
      table_.snapshot_log.push_back({moment, *head});
    }
    if (base != nullptr && !base_file.empty()) {
      auto& log = table_.metadata_log;
      log.push_back({base->last_updated_ms, base_file});
      // As in Iceberg Java, the previous version is always kept.
      log.erase(log.begin(), log.end() - std::clamp<int64_t>(property::kPreviousVersions.Get(table_.properties), 1,
                                                             std::ssize(log)));
    }
    if (base != nullptr) DropStaleStates(*base);
    // After a change of master key, the earlier files would still open the table to the old one.
    if (erases_log_ || (base != nullptr && base->is_encrypted() && base->master_key_id() != table_.master_key_id()))
      table_.metadata_log.clear();
    table_.last_updated_ms = now_ms_;
    return std::move(table_);
  }

 private:
  void StopInheritingRetention() { table_.properties.erase(std::string(property::kInheritsRetention)); }

  /// Removes the property that copies a branch's state, if the branch is dropped or rolled back to before any state.
  void DropStaleStates(const TableMetadata& base) {
    for (const auto& [name, ref] : base.refs) {
      const auto head = table_.Head(name);
      if (head == ref.snapshot_id || (head && added_snapshots_.contains(*head))) continue;
      if (!head || (HasState(base, ref.snapshot_id) && !HasState(table_, head)))
        table_.properties.erase(name == kMainBranch ? std::string(kStateKey) : Format("{}.{}", kStateKey, name));
    }
  }

  TableMetadata table_;
  bool is_new_;
  int64_t now_ms_;
  bool layout_changed_ = false;
  bool main_removed_ = false;
  std::optional<SchemaId> added_schema_;
  std::optional<SpecId> added_spec_;
  std::optional<SortOrderId> added_order_;
  std::set<SnapshotId> added_snapshots_;
  std::set<SnapshotId> removed_snapshots_;
  bool erases_log_ = false;
};

}  // namespace

TableMetadata ApplyUpdates(const TableMetadata* base, const std::string& base_file,
                           std::span<const TableUpdate> updates, int64_t now_ms) {
  Applier applier(base, now_ms);
  for (const TableUpdate& update : updates) std::visit(applier, update);
  return std::move(applier).Finish(base, base_file);
}

SetRef MoveBranch(const TableMetadata& table, std::string_view branch, SnapshotId snapshot) {
  const auto existing = table.refs.find(branch);
  SnapshotRef ref = existing != table.refs.end() ? existing->second : SnapshotRef();
  if (ref.is_tag) throw Error(ErrorKind::kInvalidInput, "'{}' is a tag, which cannot change; use a branch", branch);
  ref.snapshot_id = snapshot;
  return {std::string(branch), ref};
}

}  // namespace tarn
