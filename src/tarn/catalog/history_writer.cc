#include "tarn/catalog/history_writer.h"

#include <algorithm>
#include <ranges>

#include "tarn/base/format.h"
#include "tarn/format/metadata/followers.h"
#include "tarn/format/metadata/retention.h"
#include "tarn/format/metadata/snapshot_state.h"
#include "tarn/format/properties.h"

namespace tarn {
namespace {

/// By default, a metadata file lists every snapshot until its snapshots and logs reach about this size.
constexpr size_t kListedBytes = 240'000;
constexpr size_t kPartSnapshots = 100;
constexpr size_t kMostPartSnapshots = 500;

size_t EstimateListedBytes(const TableMetadata& table) {
  constexpr size_t kSnapshotBytes = 290;
  constexpr size_t kLogEntryBytes = 50;
  constexpr size_t kKeyBytes = 230;
  size_t bytes = table.is_encrypted() ? table.snapshots.size() * kKeyBytes : 0;
  for (const Snapshot& snapshot : table.snapshots)
    bytes += kSnapshotBytes + snapshot.manifest_list.size() + snapshot.summary.json().size();
  for (const MetadataLogEntry& entry : table.metadata_log) bytes += kLogEntryBytes + entry.file.size();
  return bytes;
}

/// What a commit does to snapshots.
struct Intent {
  explicit Intent(std::span<const TableUpdate> updates) {
    for (const TableUpdate& update : updates) {
      if (const auto* add = std::get_if<AddSnapshot>(&update)) added.insert(add->snapshot.id);
      if (const auto* set = std::get_if<SetRef>(&update)) targets.insert(set->ref.snapshot_id);
      if (const auto* remove = std::get_if<RemoveSnapshots>(&update)) removed.insert_range(remove->ids);
      if (const auto* set = std::get_if<SetProperties>(&update))
        knows_history |= set->properties.contains(property::kHistory);
    }
  }

  std::set<SnapshotId> added;
  std::set<SnapshotId> targets;
  std::set<SnapshotId> removed;
  bool knows_history = false;
};

}  // namespace

HistoryIndex& HistoryWriter::Index() {
  if (!index_) index_ = base_ != nullptr ? reader_.Index(*base_) : HistoryIndex();
  return *index_;
}

TableMetadata HistoryWriter::Apply(const TableMetadata* base, const std::string& base_file,
                                   std::span<const TableUpdate> updates) {
  base_ = base;
  Intent intent(updates);
  added_ = std::ssize(intent.added);
  expires_ = !intent.removed.empty();
  const int64_t now_ms = environment_.clock.NowMs();
  if (base == nullptr || !base->properties.contains(property::kHistory))
    return ApplyUpdates(base, base_file, updates, now_ms);

  // When another engine expires the oldest snapshot that it can see, it deletes the files of all earlier snapshots too,
  // so the whole history is dropped.
  const auto line = Ancestry(*base, expires_ && !intent.knows_history ? base->Head() : std::nullopt);
  if (!line.empty() && intent.removed.contains(line.back()->id)) index_.emplace();

  for (const SnapshotId id : intent.added) intent.targets.erase(id);
  for (const Snapshot& snapshot : base->snapshots) {
    intent.targets.erase(snapshot.id);
    intent.removed.erase(snapshot.id);
  }
  std::optional<TableMetadata> widened;
  if (!intent.targets.empty()) {
    widened = *base;
    widened->snapshots.insert_range(widened->snapshots.begin(), Take(std::move(intent.targets), /*expires=*/false));
  }
  TableMetadata table = ApplyUpdates(widened ? &*widened : base, base_file, updates, now_ms);
  if (!intent.removed.empty()) Take(std::move(intent.removed), /*expires=*/true);
  return table;
}

/// Removes the snapshots `ids` from the history and returns them. The parts that held them are rewritten.
std::vector<Snapshot> HistoryWriter::Take(std::set<SnapshotId> ids, bool expires) {
  std::vector<Snapshot> taken;
  for (HistoryIndex::Entry& entry : Index().parts) {
    if (taken.size() == ids.size()) break;
    HistoryPart part = reader_.Part(entry.path, ids.size() == 1 ? std::optional(*ids.begin()) : std::nullopt);
    std::vector<Snapshot> found = TakeSnapshots(part.snapshots, ids);
    if (found.empty()) continue;
    taken.append_range(found);
    const auto is_gone = [&](const SnapshotLogEntry& logged) { return expires && ids.contains(logged.snapshot_id); };
    part.log.erase(part.log.begin(), std::ranges::find_if(std::views::reverse(part.log), is_gone).base());
    Store(base_->location, part, entry);
  }
  return taken;
}

std::string HistoryWriter::Put(const std::string& location, std::string_view suffix, std::string_view bytes) {
  // Other engines' removal of orphan files spares a folder whose name starts with an underscore.
  const Location file = Location(location) / Format("_history/{}{}", environment_.random.Uuid(), suffix);
  pending_.Put(file, bytes);
  return file.uri();
}

void HistoryWriter::Store(const std::string& location, const HistoryPart& part, HistoryIndex::Entry& entry) {
  entry.path = part.snapshots.empty() && part.log.empty() ? "" : Put(location, ".json.gz", part.Encode());
  entry.snapshots = std::ssize(part.snapshots);
  entry.oldest_ms = INT64_MAX;
  for (const Snapshot& snapshot : part.snapshots) entry.oldest_ms = std::min(entry.oldest_ms, snapshot.timestamp_ms);
  entry.log_from_ms = part.log.empty() ? entry.log_until_ms : part.log.front().timestamp_ms;
}

/// Returns the snapshots that may move to the history, oldest first.
std::vector<SnapshotId> HistoryWriter::Movable(const TableMetadata& table, int64_t newest_kept) const {
  std::set<SnapshotId> kept;
  for (const SnapshotRef& ref : std::views::values(table.refs)) kept.insert(ref.snapshot_id);
  if (!table.snapshot_log.empty()) kept.insert(table.snapshot_log.back().snapshot_id);
  for (const auto* files : {&table.statistics, &table.partition_statistics}) {
    if (!files->empty()) kept.insert(files->back().snapshot_id);
  }
  for (const FlinkCheckpoint& checkpoint : FlinkCheckpoints(table, table.last_updated_ms))
    kept.insert_range(checkpoint.path);
  std::vector<SnapshotId> ids;
  const int64_t older = std::ssize(table.snapshots) - std::max(newest_kept, added_);
  for (const Snapshot& snapshot : table.snapshots | std::views::take(std::max<int64_t>(older, 0))) {
    if (!kept.contains(snapshot.id)) ids.push_back(snapshot.id);
  }
  return ids;
}

void HistoryWriter::Move(TableMetadata& table, std::span<const SnapshotId> ids) {
  const std::set<SnapshotId> moved(std::from_range, ids);
  const auto is_moved = [&](const auto& item) { return moved.contains(item.snapshot_id); };
  std::erase_if(table.statistics, is_moved);
  std::erase_if(table.partition_statistics, is_moved);
  auto& log = table.snapshot_log;
  const auto rest = std::ranges::find_if(std::views::reverse(log), is_moved).base();
  const HistoryPart part{TakeSnapshots(table.snapshots, moved), {log.begin(), rest}};
  log.erase(log.begin(), rest);
  HistoryIndex::Entry entry{.moved_ms = table.last_updated_ms,
                            .log_until_ms = log.empty() ? 0 : log.front().timestamp_ms};
  Store(table.location, part, entry);
  Index().parts.push_back(std::move(entry));
}

void HistoryWriter::Finish(TableMetadata& table, const Properties& policy) {
  const std::string key(property::kHistory);
  table.properties.erase(key);
  if (base_ != nullptr && base_->properties.contains(key)) table.properties[key] = base_->properties.at(key);

  const int64_t listed = property::kListedSnapshots.Get(policy);
  size_t batch = std::min<size_t>(listed, kPartSnapshots);
  // Iceberg Java treats every snapshot missing after its expiry commit as expired, so such a commit moves none.
  if (!expires_ && table.snapshots.size() > static_cast<size_t>(listed)) {
    if (EstimateListedBytes(table) > kListedBytes)
      batch = std::min(batch, kPartSnapshots / 4);
    else if (!table.properties.contains(key) && !policy.contains(property::kListedSnapshots.key))
      batch = SIZE_MAX;
    const auto ids = table.snapshots.size() - listed >= batch ? Movable(table, listed) : std::vector<SnapshotId>();
    for (size_t first = 0; ids.size() >= batch && first < ids.size(); first += kMostPartSnapshots)
      Move(table, std::span(ids).subspan(first, std::min(kMostPartSnapshots, ids.size() - first)));
  }
  if (!index_) return;

  HistoryIndex& index = Index();
  const auto logged = index.Logged(table);
  const int64_t log_from_ms = logged.empty() ? INT64_MAX : logged.front().log_from_ms;
  std::erase_if(index.parts, [&](const HistoryIndex::Entry& entry) {
    return entry.path.empty() || (entry.snapshots == 0 && entry.log_until_ms <= log_from_ms);
  });
  table.properties.erase(key);
  if (index.parts.empty()) return;
  HistoryPointer pointer{Put(table.location, ".index.json.gz", index.Encode()), 0, INT64_MAX};
  for (const HistoryIndex::Entry& entry : index.parts) {
    pointer.snapshots += entry.snapshots;
    pointer.oldest_ms = std::min(pointer.oldest_ms, entry.oldest_ms);
  }
  table.properties[key] = pointer.ToJson();
}

}  // namespace tarn
