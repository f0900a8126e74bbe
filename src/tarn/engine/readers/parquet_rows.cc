#include "tarn/engine/readers/parquet_rows.h"

#include <ranges>

#include "tarn/base/error.h"
#include "tarn/base/scratch.h"
#include "tarn/engine/readers/parquet_prefetch.h"
#include "tarn/parquet/parquet_recoding.h"

namespace tarn {
namespace {

FileColumn ParquetColumn(const duckdb::MultiFileColumnDefinition& stored, const duckdb::ParquetColumnSchema& schema,
                         const DeclaredTypes& declared) {
  FileColumn column{.name = stored.name, .type = stored.type};
  if (!stored.identifier.IsNull()) column.id = FieldId{stored.GetIdentifierFieldId()};
  // A repeated column gives a list and its element, which have one place in the schema.
  if (const auto type = declared.find(schema.schema_index.GetIndex());
      type != declared.end() && stored.type.id() != LogicalTypeId::LIST)
    column.declared = type->second;
  if (!stored.type.IsNested()) return column;
  const bool is_map = stored.type.id() == LogicalTypeId::MAP;
  for (const auto& [child, child_schema] : std::views::zip(is_map ? stored.children[0].children : stored.children,
                                                           is_map ? schema.children[0].children : schema.children))
    column.children.push_back(ParquetColumn(child, child_schema, declared));
  return column;
}

/// DuckDB's reader lacks the older of the two LZ4 codecs, which Spark writes, and splits only floats into byte streams.
bool NeedsArrow(const duckdb_parquet::ColumnChunk& chunk) {
  namespace thrift = duckdb_parquet;
  const thrift::ColumnMetaData& about = chunk.meta_data;
  return about.codec == thrift::CompressionCodec::LZ4 ||
         (about.type != thrift::Type::FLOAT && about.type != thrift::Type::DOUBLE &&
          std::ranges::contains(about.encodings, thrift::Encoding::BYTE_STREAM_SPLIT));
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

class DirectRows : public RowSource {
 public:
  DirectRows(ClientContext& context, ParquetFile file)
      : context_(context), file_(std::move(file)), reader_(file_.reader.get()) {}

  [[nodiscard]] std::vector<FileColumn> Columns() const override {
    std::vector<FileColumn> columns;
    for (const auto& [stored, schema] : std::views::zip(reader_->columns, reader_->root_schema->children))
      columns.push_back(ParquetColumn(stored, schema, *file_.declared));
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
      if (request.deleted->NextMaybeLive(std::exchange(first, end)) < end &&
          request.row_group.value_or(number) == number)
        groups_.push_back(number);
      ++number;
    }
    if (file_.is_remote) prefetch_.emplace(file_, groups_.size() == reader_->NumRowGroups());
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

 protected:
  ClientContext& context_;
  ParquetFile file_;

 private:
  duckdb::ParquetReader* reader_;
  std::vector<size_t> groups_;  ///< The row groups that may have a live row.
  std::optional<ParquetPrefetch> prefetch_;
  std::shared_ptr<const DeletedRows> drop_after_decoding_;
};

/// Has Arrow copy the wanted columns of each row group to a plain temporary file, and reads that.
class RecodedRows final : public DirectRows {
 public:
  using DirectRows::DirectRows;

  void Prepare(ReadRequest request) override { request_ = std::move(request); }
  [[nodiscard]] bool takes_filters() const override { return false; }
  [[nodiscard]] size_t parts() const override { return file_.reader->NumRowGroups(); }
  std::unique_ptr<RowCursor> Open(size_t part) override { return std::make_unique<Cursor>(*this, part); }

 private:
  class Cursor final : public RowCursor {
   public:
    Cursor(const RecodedRows& source, size_t row_group) : request_(source.request_) {
      for (const auto& earlier : source.file_.reader->GetFileMetadata()->row_groups | std::views::take(row_group))
        position_ += earlier.num_rows;
      std::vector<size_t> columns;
      ReadRequest all{.positions = request_.positions, .deleted = std::make_shared<const DeletedRows>(Positions())};
      for (const ReadRequest::Column& column : request_.columns) {
        all.columns.push_back({duckdb::ColumnIndex(columns.size())});
        columns.push_back(column.index.GetPrimaryIndex());
      }
      copy_ = std::make_unique<DirectRows>(
          source.context_, OpenParquet(source.context_, Location(ScratchRoot().native()) / "recoded.parquet",
                                       RecodeRowGroup(source.file_.input, row_group, columns)));
      copy_->Prepare(std::move(all));
      if (copy_->parts() > 0) rows_ = copy_->Open(0);
    }

    bool Next(DataChunk& chunk) override {
      if (!rows_ || !rows_->Next(chunk)) return false;
      if (request_.positions) chunk.data.back().Flatten(chunk.size());
      const idx_t count = chunk.size();
      request_.Complete(chunk, std::exchange(position_, position_ + static_cast<int64_t>(count)), count);
      return true;
    }

   private:
    const ReadRequest& request_;
    int64_t position_ = 0;
    std::unique_ptr<RowSource> copy_;
    std::unique_ptr<RowCursor> rows_;
  };

  ReadRequest request_;
};

}  // namespace

std::unique_ptr<RowSource> ParquetRows(ClientContext& context, ParquetFile file) {
  if (std::ranges::any_of(file.reader->GetFileMetadata()->row_groups,
                          [](const auto& group) { return std::ranges::any_of(group.columns, NeedsArrow); }))
    return std::make_unique<RecodedRows>(context, std::move(file));
  return std::make_unique<DirectRows>(context, std::move(file));
}

}  // namespace tarn
