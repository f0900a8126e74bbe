#include "tarn/sql/materialized/storage_writer.h"

#include "tarn/engine/conflicts/staged_write.h"
#include "tarn/engine/scan/scan_statistics.h"
#include "tarn/engine/types/type_mapping.h"
#include "tarn/table/operations/no_other_rows.h"
#include "tarn/table/operations/overwrite.h"

namespace tarn::materialized {

StorageWriter::StorageWriter(ClientContext& context, StagedTable& staged)
    : context_(context),
      staged_(staged),
      source_(std::make_shared<ScanSource>(staged.table(), staged.table().metadata().Head(),
                                           staged.table().metadata().current_schema_id)),
      mutation_(context, source_, &property::kMerge),
      written_types_(ToDuckTypes(WrittenFields(staged.table().metadata(), /*rewrites_rows=*/true))) {}

// The rows lack the columns of row lineage, which they inherit.
void StorageWriter::Add(size_t thread, DataChunk& rows) {
  DataChunk written;
  written.InitializeEmpty(written_types_);
  for (idx_t i = 0; i < written.ColumnCount(); ++i) {
    if (i >= rows.ColumnCount()) {
      written.data[i].Reference(Value(written_types_[i]));
    } else if (rows.data[i].GetType() == written_types_[i]) {
      written.data[i].Reference(rows.data[i]);
    } else {
      Vector cast(written_types_[i]);
      duckdb::VectorOperations::Cast(context_, rows.data[i], cast, rows.size());
      written.data[i].Reference(cast);
    }
  }
  written.SetCardinality(rows);
  added_rows_ += static_cast<int64_t>(rows.size());
  mutation_.Append(thread, written);
}

void StorageWriter::Apply(const RowEdits& edits) {
  for (const Rows& added : edits.added) {
    for (DataChunk& rows : added->rows().Chunks()) Add(0, rows);
  }
  if (!edits.deleted) return;
  std::map<std::string, Positions, std::less<>> by_file;
  for (DataChunk& places : edits.deleted->rows().Chunks()) {
    for (idx_t row = 0; row < places.size(); ++row) {
      const std::string_view file = BytesOf(FlatVector::GetData<duckdb::string_t>(places.data[0])[row]);
      auto known = by_file.find(file);
      if (known == by_file.end()) known = by_file.try_emplace(std::string(file)).first;
      known->second.add(static_cast<uint64_t>(FlatVector::GetData<int64_t>(places.data[1])[row]));
    }
  }
  const auto tasks = TasksByPath(source_->table, source_->snapshot);
  for (const auto& [file, positions] : by_file)
    mutation_.deleted().Add(source_->files.IndexOf(tasks.at(file)), positions);
  deleted_rows_ = static_cast<int64_t>(edits.deleted->size());
}

void StorageWriter::ReplaceAll(ViewQuery& query) {
  replaces_all_ = true;
  deleted_rows_ = static_cast<int64_t>(EstimateRows(PlanScan(source_->table, source_->snapshot, {}).tasks));
  query.Stream(std::move(query.plan()), source_->table.environment().threads,
               [this](size_t thread, DataChunk& rows) { Add(thread, rows); });
}

void StorageWriter::Stage(const std::function<Properties()>& summary) {
  FileChanges changes = mutation_.Finish();
  if (replaces_all_) RemoveMatchingFiles(source_->table, source_->snapshot, {}, changes);
  changes.summary = summary();
  if (!staged_.is_new()) staged_.Stage(NoOtherRows("another commit changed its rows"));
  StageWrite(context_, staged_, std::move(changes), {.caller_retries = true});
}

}  // namespace tarn::materialized
