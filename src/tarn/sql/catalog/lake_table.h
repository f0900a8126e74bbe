#pragma once

#include <duckdb/storage/table_storage_info.hpp>
#include <exception>
#include <memory>

#include "tarn/engine/duckdb/duckdb.h"
#include "tarn/engine/scan/scan_source.h"
#include "tarn/sql/catalog/read_point.h"
#include "tarn/table/commit/staged_table.h"

namespace tarn {

/// The base class of catalog entries for tables that DuckDB does not store itself.
class ExternalTable : public duckdb::TableCatalogEntry {
 public:
  ExternalTable(duckdb::SchemaCatalogEntry& parent, duckdb::CreateTableInfo& info)
      : TableCatalogEntry(parent.catalog, parent, info) {}

  duckdb::unique_ptr<duckdb::BaseStatistics> GetStatistics(ClientContext& /*context*/,
                                                           duckdb::column_t /*column*/) override {
    return nullptr;
  }
  duckdb::TableStorageInfo GetStorageInfo(ClientContext& /*context*/) override { return {}; }
};

/// One version of an Iceberg table, as one transaction sees it.
class LakeTable final : public ExternalTable {
 public:
  [[nodiscard]] static std::unique_ptr<LakeTable> Make(duckdb::SchemaCatalogEntry& parent, const std::string& name,
                                                       StagedTable& staged, const ReadPoint& point,
                                                       std::shared_ptr<const RowPolicy> row_policy);

  LakeTable(duckdb::SchemaCatalogEntry& parent, duckdb::CreateTableInfo& info, StagedTable& staged,
            std::shared_ptr<ScanSource> source, std::optional<Destination> destination)
      : ExternalTable(parent, info),
        staged_(staged),
        source_(std::move(source)),
        destination_(std::move(destination)) {}

  /// Returns `entry` as a table that can be written. Throws if it is a metadata table, a view or a past snapshot.
  [[nodiscard]] static LakeTable& Writable(duckdb::CatalogEntry& entry);

  [[nodiscard]] StagedTable& staged() const { return staged_; }
  [[nodiscard]] const std::shared_ptr<ScanSource>& source() const { return source_; }

  /// Whether it is the head of the main branch.
  [[nodiscard]] bool is_main() const { return destination_ && destination_->branch == kMainBranch; }

  /// Where writes to this entry are committed. Throws if the entry is a past snapshot, which is read-only.
  [[nodiscard]] const Destination& destination() const;

  using TableCatalogEntry::GetScanFunction;
  duckdb::TableFunction GetScanFunction(ClientContext& context,
                                        duckdb::unique_ptr<duckdb::FunctionData>& binding) override;
  duckdb::TableStorageInfo GetStorageInfo(ClientContext& context) override;
  [[nodiscard]] duckdb::virtual_column_map_t GetVirtualColumns() const override;
  [[nodiscard]] duckdb::vector<duckdb::column_t> GetRowIdColumns() const override;

  /// Makes an UPDATE read every column, followed by the row id if there is one, because it writes whole rows.
  void BindUpdateConstraints(duckdb::Binder& binder, duckdb::LogicalGet& get, duckdb::LogicalProjection& projection,
                             duckdb::LogicalUpdate& update, ClientContext& context) override;

 private:
  StagedTable& staged_;
  std::shared_ptr<ScanSource> source_;
  std::optional<Destination> destination_;
};

/// An entry for a table that failed to load. It has no columns, and throws `failure` at any attempt to use it.
[[nodiscard]] std::unique_ptr<duckdb::CatalogEntry> DamagedTable(duckdb::SchemaCatalogEntry& parent,
                                                                 const std::string& name, std::exception_ptr failure);

}  // namespace tarn
