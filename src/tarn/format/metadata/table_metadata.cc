#include "tarn/format/metadata/table_metadata.h"

#include <algorithm>
#include <mutex>
#include <ranges>
#include <unordered_map>

#include "tarn/base/error.h"
#include "tarn/base/json.h"
#include "tarn/base/text.h"
#include "tarn/format/properties.h"

namespace tarn {
namespace {

template <typename T, Id Key>
const T& Require(const std::vector<T>& items, Key id, std::string_view what) {
  for (const T& item : items | std::views::reverse) {
    if (item.id == id) return item;
  }
  throw Error(ErrorKind::kNotFound, "there is no {} {}", what, id);
}

}  // namespace

struct SharedSummary::Shared {
  Properties entries;
  std::once_flag spelt;
  std::string json;
};

SharedSummary::SharedSummary(Properties entries) : shared_(std::make_shared<Shared>(std::move(entries))) {}

SharedSummary::Shared& SharedSummary::shared() const {
  static Shared none;
  return shared_ ? *shared_ : none;
}

const Properties& SharedSummary::operator*() const { return shared().entries; }

const std::string& SharedSummary::json() const {
  Shared& state = shared();
  std::call_once(state.spelt, [&] { state.json = Json(state.entries).dump(); });
  return state.json;
}

std::string_view Snapshot::Summary(std::string_view key) const {
  const auto found = summary->find(key);
  return found == summary->end() ? std::string_view() : found->second;
}

const Schema& TableMetadata::schema(SchemaId id) const { return Require(schemas, id, "schema"); }
const PartitionSpec& TableMetadata::spec(SpecId id) const { return Require(specs, id, "partition spec"); }
const SortOrder& TableMetadata::sort_order(SortOrderId id) const { return Require(sort_orders, id, "sort order"); }

const Snapshot& TableMetadata::snapshot(SnapshotId id) const {
  // Whoever walks a long history asks for one snapshot after another, so the search spreads from the last one found.
  thread_local size_t last = 0;
  const size_t start = std::min(last, snapshots.size());
  for (size_t distance = 0; distance < snapshots.size(); ++distance) {
    for (const size_t i : {start + distance, start - distance - 1}) {
      if (i < snapshots.size() && snapshots[i].id == id) return snapshots[last = i];
    }
  }
  throw Error(ErrorKind::kNotFound, "there is no snapshot {}", id);
}

std::optional<SnapshotId> TableMetadata::Head(std::string_view ref) const {
  const auto found = refs.find(ref);
  return found == refs.end() ? std::nullopt : std::optional(found->second.snapshot_id);
}

std::optional<int64_t> Snapshot::TotalRecords() const { return ParseNumber<int64_t>(Summary("total-records")); }

const StatisticsFile* TableMetadata::LatestStatistics() const {
  if (statistics.empty()) return nullptr;
  for (const Snapshot& each : std::views::reverse(snapshots)) {
    if (const auto found = std::ranges::find(statistics, each.id, &StatisticsFile::snapshot_id);
        found != statistics.end())
      return &*found;
  }
  return nullptr;
}

std::string TableMetadata::master_key_id() const {
  const auto found = properties.find(property::kMasterKey);
  return found == properties.end() ? "" : found->second;
}

const Schema* TableMetadata::SchemaWith(FieldId id) const {
  if (schema().Find(id) != nullptr) return &schema();
  for (const Schema& older : schemas | std::views::reverse) {
    if (older.Find(id) != nullptr) return &older;
  }
  return nullptr;
}

const Field* TableMetadata::FindColumn(FieldId id) const {
  const Schema* holder = SchemaWith(id);
  return holder != nullptr ? holder->Find(id) : nullptr;
}

std::vector<Field> TableMetadata::PartitionType(const PartitionSpec& spec) const {
  std::vector<Field> fields;
  for (const PartitionField& field : spec.fields) {
    const Field* source = FindColumn(field.source_id);
    const Type type = source != nullptr && !source->type.is_nested() ? source->type : Type{.kind = TypeKind::kString};
    fields.push_back({.id = field.id, .name = field.name, .type = field.transform.ResultType(type)});
  }
  return fields;
}

std::vector<const Snapshot*> Ancestry(const TableMetadata& table, std::optional<SnapshotId> head) {
  std::unordered_map<SnapshotId, const Snapshot*> unvisited;
  for (const Snapshot& snapshot : table.snapshots) unvisited.emplace(snapshot.id, &snapshot);
  std::vector<const Snapshot*> chain;
  while (head) {
    const auto visited = unvisited.extract(*head);
    if (visited.empty()) break;
    chain.push_back(visited.mapped());
    head = chain.back()->parent_id;
  }
  return chain;
}

bool IsAncestor(const TableMetadata& table, SnapshotId ancestor, std::optional<SnapshotId> head) {
  return std::ranges::contains(Ancestry(table, head), ancestor, &Snapshot::id);
}

std::optional<SnapshotId> SnapshotAsOf(const TableMetadata& table, int64_t timestamp_ms) {
  for (const SnapshotLogEntry& entry : table.snapshot_log | std::views::reverse) {
    if (entry.timestamp_ms <= timestamp_ms) return entry.snapshot_id;
  }
  return std::nullopt;
}

}  // namespace tarn
