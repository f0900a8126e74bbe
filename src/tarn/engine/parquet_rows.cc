// Parquet files, decoded by DuckDB's reader.

#include "tarn/base/error.h"
#include "tarn/engine/parquet_footers.h"
#include "tarn/engine/parquet_prefetch.h"
#include "tarn/engine/row_source.h"

namespace tarn {
namespace {

FileColumn ToFileColumn(const duckdb::MultiFileColumnDefinition& stored) {
  FileColumn column{.name = stored.name, .type = stored.type};
  if (!stored.identifier.IsNull()) column.id = FieldId{stored.GetIdentifierFieldId()};
  if (!stored.type.IsNested()) return column;
  const auto& children = stored.type.id() == LogicalTypeId::MAP ? stored.children[0].children : stored.children;
  for (const auto& child : children) column.children.push_back(ToFileColumn(child));
  return column;
}

class DeleteFilter final : public duckdb::DeleteFilter {
 public:
  explicit DeleteFilter(std::shared_ptr<const DeletedRows> deleted) : deleted_(std::move(deleted)) {}

  idx_t Filter(duckdb::row_t first, idx_t count, SelectionVector& live) override {
    return deleted_->SelectLive(first, count, live);
  }

 private:
  std::shared_ptr<const DeletedRows> deleted_;
};

class ParquetCursor final : public RowCursor {
 public:
  ParquetCursor(ClientContext& context, duckdb::ParquetReader& reader, size_t row_group, const DeletedRows* deleted,
                InputFile::Lease bytes)
      : context_(context), reader_(reader), deleted_(deleted), bytes_(std::move(bytes)) {
    reader.InitializeScan(context, state_, {row_group});
  }

  bool Next(DataChunk& chunk) override {
    if (reader_.Scan(context_, state_, chunk).GetResultType() == duckdb::AsyncResultType::FINISHED) return false;
    if (deleted_ != nullptr) {
      SelectionVector live;
      const idx_t kept =
          deleted_->SelectLive(state_.group_offset + state_.offset_in_group - chunk.size(), chunk.size(), live);
      if (kept < chunk.size()) chunk.Slice(live, kept);
    }
    return true;
  }

 private:
  ClientContext& context_;
  duckdb::ParquetReader& reader_;
  const DeletedRows* deleted_;
  InputFile::Lease bytes_;
  duckdb::ParquetReaderScanState state_{};
};

class ParquetRows final : public RowSource {
 public:
  ParquetRows(ClientContext& context, ParquetFile file, bool is_remote)
      : context_(context), file_(std::move(file)), reader_(file_.reader.get()), is_remote_(is_remote) {}

  [[nodiscard]] std::vector<FileColumn> Columns() const override {
    std::vector<FileColumn> columns;
    for (const auto& stored : reader_->columns) columns.push_back(ToFileColumn(stored));
    return columns;
  }

  [[nodiscard]] int64_t rows() const override { return static_cast<int64_t>(reader_->NumRows()); }

  void Prepare(ReadRequest request) override {
    if (request.positions) {
      request.columns.push_back({duckdb::ColumnIndex(reader_->columns.size()), request.position_filter});
      reader_->columns.emplace_back("_pos", LogicalType::BIGINT);
      reader_->AddVirtualColumn(duckdb::MultiFileReader::COLUMN_IDENTIFIER_FILE_ROW_NUMBER);
    }
    for (const auto& [index, filter] : request.columns) {
      if (filter != nullptr) {
        if (!reader_->filters) reader_->filters = duckdb::make_uniq<duckdb::TableFilterSet>();
        reader_->filters->filters[reader_->column_ids.size()] = filter->Copy();
      }
      reader_->column_ids.emplace_back(index.GetPrimaryIndex());
      reader_->column_indexes.push_back(index);
    }
    uint64_t first = 0;
    for (size_t number = 0; const auto& group : reader_->GetFileMetadata()->row_groups) {
      const uint64_t end = first + group.num_rows;
      if (request.deleted->NextMaybeLive(std::exchange(first, end)) < end) groups_.push_back(number);
      ++number;
    }
    if (is_remote_) prefetch_.emplace(file_, groups_.size() == reader_->NumRowGroups());
    if (request.deleted->empty()) return;
    // With no filter, decoding every row and then dropping a few is quicker than decoding around them.
    if (reader_->filters || request.deleted->is_inverse())
      reader_->deletion_filter = duckdb::make_uniq<DeleteFilter>(request.deleted);
    else
      drop_after_decoding_ = request.deleted;
  }

  [[nodiscard]] bool takes_filters() const override { return true; }
  [[nodiscard]] size_t parts() const override { return groups_.size(); }

  std::unique_ptr<RowCursor> Open(size_t part) override {
    return std::make_unique<ParquetCursor>(context_, *reader_, groups_[part], drop_after_decoding_.get(),
                                           prefetch_ ? prefetch_->Take(groups_[part]) : nullptr);
  }

 private:
  ClientContext& context_;
  ParquetFile file_;
  duckdb::ParquetReader* reader_;
  bool is_remote_;
  std::vector<size_t> groups_;  ///< The row groups that may have a live row.
  std::optional<ParquetPrefetch> prefetch_;
  std::shared_ptr<const DeletedRows> drop_after_decoding_;
};

}  // namespace

std::unique_ptr<RowSource> OpenParquetRows(ClientContext& context, const Table& table, const ContentFile& file) {
  return std::make_unique<ParquetRows>(context, OpenParquet(context, table, file),
                                       !table.Resolve(file.path).is_local());
}

}  // namespace tarn
