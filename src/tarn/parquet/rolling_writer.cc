#include "tarn/parquet/rolling_writer.h"

namespace tarn {

void RollingWriter::Append(const EncodedRowGroup& group) {
  if (open_ && (open_->is_full() || open_->size() + group.bytes() > layout_.target_file_bytes)) Roll();
  if (!open_) {
    const Location file = table_.NewFile("data", layout_.name_suffix + ".parquet");
    open_path_ = file.uri();
    open_.emplace(layout_, file, pending_, table_.keys().NewFileKey());
  }
  open_->Append(group);
  if (layout_.trace) layout_.trace(open_path_, group.traced);
}

void RollingWriter::Roll() {
  if (!open_) return;
  ContentFile& file = files_.emplace_back(open_->Finish());
  open_.reset();
  file.spec_id = table_.metadata().default_spec_id;
  file.partition = partition_;
  file.sort_order_id = Raw(table_.metadata().default_sort_order_id);
}

std::vector<ContentFile> RollingWriter::Finish() {
  Roll();
  return std::move(files_);
}

}  // namespace tarn
