#include "tarn/sql/metadata_tables/metadata_tables.h"

#include <map>
#include <set>

#include "tarn/base/text.h"
#include "tarn/format/properties.h"
#include "tarn/sql/catalog/lake_table.h"
#include "tarn/sql/materialized/listings.h"
#include "tarn/sql/metadata_tables/file_columns.h"
#include "tarn/sql/metadata_tables/file_tables.h"
#include "tarn/sql/metadata_tables/maintenance_tables.h"
#include "tarn/sql/metadata_tables/value_rows.h"
#include "tarn/table/history.h"

namespace tarn {
namespace {

/// A table whose rows all come from the metadata.
ValueRows Simple(const MetadataSubject& subject, duckdb::child_list_t<LogicalType> columns,
                 std::function<void(const TableMetadata&, std::vector<ValueRow>&)> fill) {
  ValueRows rows;
  rows.columns = std::move(columns);
  rows.start = [table = subject.table, fill = std::move(fill)](ClientContext&) {
    std::vector<ValueRow> all;
    fill(table.metadata(), all);
    return OneBatch(std::move(all));
  };
  return rows;
}

ValueRows SnapshotRows(const MetadataSubject& subject) {
  return Simple(subject,
                {{"committed_at", LogicalType::TIMESTAMP_TZ},
                 {"snapshot_id", LogicalType::BIGINT},
                 {"parent_id", LogicalType::BIGINT},
                 {"operation", LogicalType::VARCHAR},
                 {"manifest_list", LogicalType::VARCHAR},
                 {"summary", LogicalType::MAP(LogicalType::VARCHAR, LogicalType::VARCHAR)}},
                [](const TableMetadata& metadata, std::vector<ValueRow>& rows) {
                  for (const Snapshot& snapshot : metadata.snapshots) {
                    duckdb::vector<Value> keys;
                    duckdb::vector<Value> values;
                    for (const auto& [key, value] : *snapshot.summary) {
                      if (key == "operation") continue;
                      keys.emplace_back(key);
                      values.emplace_back(value);
                    }
                    rows.push_back({FromEpochMs(snapshot.timestamp_ms), Raw(snapshot.id), OrNull(snapshot.parent_id),
                                    std::string(snapshot.operation()), snapshot.manifest_list,
                                    Value::MAP(LogicalType::VARCHAR, LogicalType::VARCHAR, keys, values)});
                  }
                });
}

ValueRows HistoryRows(const MetadataSubject& subject) {
  return Simple(
      subject,
      {{"made_current_at", LogicalType::TIMESTAMP_TZ},
       {"snapshot_id", LogicalType::BIGINT},
       {"parent_id", LogicalType::BIGINT},
       {"is_current_ancestor", LogicalType::BOOLEAN}},
      [](const TableMetadata& metadata, std::vector<ValueRow>& rows) {
        std::map<SnapshotId, std::optional<SnapshotId>> parents;
        for (const Snapshot& snapshot : metadata.snapshots) parents[snapshot.id] = snapshot.parent_id;
        std::set<SnapshotId> ancestors;
        for (const Snapshot* snapshot : Ancestry(metadata, metadata.Head())) ancestors.insert(snapshot->id);
        for (const auto& [moment, id] : metadata.snapshot_log)
          rows.push_back({FromEpochMs(moment), Raw(id), OrNull(parents[id]), Value::BOOLEAN(ancestors.contains(id))});
      });
}

ValueRows PropertyRows(const MetadataSubject& subject) {
  return Simple(subject, {{"key", LogicalType::VARCHAR}, {"value", LogicalType::VARCHAR}},
                [](const TableMetadata& metadata, std::vector<ValueRow>& rows) {
                  for (const auto& [key, value] : ShownProperties(metadata)) rows.push_back({key, value});
                });
}

ValueRows RefRows(const MetadataSubject& subject) {
  return Simple(
      subject,
      {{"name", LogicalType::VARCHAR},
       {"type", LogicalType::VARCHAR},
       {"snapshot_id", LogicalType::BIGINT},
       {"max_reference_age_in_ms", LogicalType::BIGINT},
       {"min_snapshots_to_keep", LogicalType::INTEGER},
       {"max_snapshot_age_in_ms", LogicalType::BIGINT}},
      [](const TableMetadata& metadata, std::vector<ValueRow>& rows) {
        for (const auto& [name, ref] : metadata.refs) {
          rows.push_back({name, ref.is_tag ? "TAG" : "BRANCH", Raw(ref.snapshot_id), OrNull(ref.max_ref_age_ms),
                          OrNull(ref.min_snapshots_to_keep), OrNull(ref.max_snapshot_age_ms)});
        }
      });
}

ValueRows MetadataLogRows(const MetadataSubject& subject) {
  return Simple(
      subject,
      {{"timestamp", LogicalType::TIMESTAMP_TZ},
       {"file", LogicalType::VARCHAR},
       {"latest_snapshot_id", LogicalType::BIGINT},
       {"latest_schema_id", LogicalType::INTEGER},
       {"latest_sequence_number", LogicalType::BIGINT}},
      [current = subject.metadata_file](const TableMetadata& metadata, std::vector<ValueRow>& rows) {
        std::vector<MetadataLogEntry> log = metadata.metadata_log;
        if (!current.empty()) log.push_back({metadata.last_updated_ms, current});
        for (const auto& [moment, file] : log) {
          ValueRow& row = rows.emplace_back(ValueRow{FromEpochMs(moment), file});
          const auto snapshot = std::ranges::find(metadata.snapshots, SnapshotAsOf(metadata, moment), &Snapshot::id);
          if (snapshot == metadata.snapshots.end())
            row.resize(row.size() + 3);
          else
            row.insert(row.end(), {Raw(snapshot->id), OrNull(snapshot->schema_id), snapshot->sequence_number});
        }
      });
}

const std::map<std::string, std::function<ValueRows(const MetadataSubject&)>>& Kinds() {
  using enum Snapshots;
  using enum Content;
  static const std::map<std::string, std::function<ValueRows(const MetadataSubject&)>> kKinds = {
      {"snapshots", SnapshotRows},
      {"history", HistoryRows},
      {"properties", PropertyRows},
      {"refs", RefRows},
      {"metadata_log_entries", MetadataLogRows},
      {"health", HealthRows},
      {"maintenance_runs", RunRows},
      {"pending_deletions", DeletionRows},
      {"refreshes", materialized::RefreshRows},
      {"partitions", PartitionRows},
      {"position_deletes", PositionDeleteRows},
      {"files", std::bind_back(FileRows, kOne, kBoth)},
      {"all_files", std::bind_back(FileRows, kAll, kBoth)},
      {"data_files", std::bind_back(FileRows, kOne, kData)},
      {"all_data_files", std::bind_back(FileRows, kAll, kData)},
      {"delete_files", std::bind_back(FileRows, kOne, kDeletes)},
      {"all_delete_files", std::bind_back(FileRows, kAll, kDeletes)},
      {"entries", std::bind_back(EntryRows, kOne)},
      {"all_entries", std::bind_back(EntryRows, kAll)},
      {"manifests", std::bind_back(ManifestRows, kOne)},
      {"all_manifests", std::bind_back(ManifestRows, kAll)}};
  return kKinds;
}

class MetadataTableEntry final : public ExternalTable {
 public:
  MetadataTableEntry(duckdb::SchemaCatalogEntry& parent, duckdb::CreateTableInfo& info, ValueRows rows)
      : ExternalTable(parent, info), rows_(std::move(rows)) {}

  using TableCatalogEntry::GetScanFunction;
  duckdb::TableFunction GetScanFunction(ClientContext& /*context*/,
                                        duckdb::unique_ptr<duckdb::FunctionData>& binding) override {
    binding = rows_.Copy();
    return ValueRowsFunction("tarn_metadata");
  }

  [[nodiscard]] duckdb::virtual_column_map_t GetVirtualColumns() const override { return {}; }

 private:
  ValueRows rows_;
};

}  // namespace

Properties ShownProperties(const TableMetadata& table) {
  Properties properties = table.properties;
  properties[std::string(property::kFormatVersion)] = std::to_string(table.format_version);
  properties["location"] = table.location;
  return properties;
}

bool IsMetadataKind(const std::string& kind) { return Kinds().contains(Lower(kind)); }

std::unique_ptr<duckdb::CatalogEntry> MetadataTable(duckdb::SchemaCatalogEntry& parent, const std::string& name,
                                                    const std::string& kind, const MetadataSubject& subject) {
  if (!IsMetadataKind(kind)) {
    throw duckdb::CatalogException("table %s has no metadata table $%s; it has $%s", subject.table.name(), kind,
                                   JoinEach(std::views::keys(Kinds()), ", $", std::identity()));
  }
  const std::string lower = Lower(kind);
  const bool spans_history = lower == "snapshots" || lower == "history" || lower == "partitions" ||
                             lower == "refreshes" || lower.starts_with("all_");
  MetadataSubject widened = subject;
  widened.table = spans_history
                      ? WithHistory(subject.table, {.has_counts = lower == "snapshots" || lower == "refreshes"})
                      : WithSnapshot(subject.table, subject.snapshot);
  ValueRows rows = Kinds().at(lower)(widened);
  duckdb::CreateTableInfo info(parent, name);
  for (const auto& [column, type] : rows.columns) info.columns.AddColumn({column, type});
  return std::make_unique<MetadataTableEntry>(parent, info, std::move(rows));
}

}  // namespace tarn
