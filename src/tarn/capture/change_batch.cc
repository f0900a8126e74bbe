// A change is held as a ChangeHeader, and then for each cell a 32-bit number and its text. The number is the length of
// the text, or else minus the cell's kind.

#include "tarn/capture/change_batch.h"

#include <algorithm>
#include <cstring>
#include <ranges>

#include "tarn/net/message_reader.h"

namespace tarn {
namespace {

/// A block that is spilled is read back whole.
constexpr size_t kMostBlockBytes = 32 << 20;

struct ChangeHeader {
  int64_t time_us;
  uint32_t layout;
  uint16_t cells;
  LoggedChange::Kind kind;
};

template <typename T>
T TakeValue(MessageReader& bytes) {
  T value{};
  std::memcpy(&value, bytes.Take(sizeof value).begin(), sizeof value);
  return value;
}

void VisitBlock(std::string_view block, const std::function<void(const LoggedChange&)>& visit) {
  std::vector<SourceCell> cells;
  for (MessageReader bytes(block); !bytes.empty();) {
    const auto header = TakeValue<ChangeHeader>(bytes);
    cells.resize(header.cells);
    for (SourceCell& cell : cells) {
      const auto length = TakeValue<int32_t>(bytes);
      cell = length < 0 ? SourceCell{.kind = static_cast<SourceCell::Kind>(-length)} : SourceCell{bytes.Take(length)};
    }
    visit({header.kind, header.layout, header.time_us, cells});
  }
}

}  // namespace

TableChanges& ChangeBatch::Collect(const SourceTable& table) {
  TableChanges& changes = tables_[table.id];
  changes.parts = table.parts.size();
  for (const std::string& part : std::views::keys(table.parts)) parts_[part] = &changes;
  return changes;
}

void ChangeBatch::Forget(const std::string& table_id) {
  const auto table = tables_.find(table_id);
  if (table == tables_.end()) return;
  held_bytes_ -= table->second.held_.size();
  count_ -= table->second.count_;
  std::erase_if(parts_, [&](const auto& part) { return part.second == &table->second; });
  tables_.erase(table);
}

const TableChanges* ChangeBatch::Of(const std::string& table_id) const {
  const auto table = tables_.find(table_id);
  return table == tables_.end() ? nullptr : &table->second;
}

void ChangeBatch::ForEach(const TableChanges& table, const std::function<void(const LoggedChange&)>& visit) const {
  std::string block;
  for (const auto& [offset, length] : table.spilled_) {
    block.resize(length);
    file_->ReadAt(offset, block);
    VisitBlock(block, visit);
  }
  VisitBlock(table.held_, visit);
}

void ChangeBatch::Clear() {
  for (TableChanges& table : std::views::values(tables_)) {
    table.layouts_.clear();
    table.spilled_.clear();
    std::string().swap(table.held_);
    table.layout_ = table.count_ = table.deletions_ = 0;
  }
  count_ = held_bytes_ = 0;
  file_ = std::make_unique<ScratchFile>();
}

void ChangeBatch::Begin(std::string_view origin, uint64_t number, int64_t time_us) {
  in_transaction_ = true;
  origin_ = origin;
  number_ = number;
  AdvanceTime(time_us);
}

TableChanges* ChangeBatch::Wanting(const std::string& part_id) {
  const auto part = parts_.find(part_id);
  if (part == parts_.end()) return nullptr;
  TableChanges& table = *part->second;
  return table.copied.Contains(origin_, number_) || (table.only && !table.only->Contains(origin_, number_)) ? nullptr
                                                                                                            : &table;
}

void ChangeBatch::Add(TableChanges& table, LoggedChange::Kind kind, const std::shared_ptr<const RowLayout>& layout,
                      std::span<const SourceCell> cells) {
  auto& layouts = table.layouts_;
  if (layout && (layouts.empty() || layouts[table.layout_] != layout)) {
    table.layout_ = std::ranges::find(layouts, layout) - layouts.begin();
    if (table.layout_ == layouts.size()) layouts.push_back(layout);
  }
  const ChangeHeader header{time_us_, static_cast<uint32_t>(table.layout_), static_cast<uint16_t>(cells.size()), kind};
  size_t bytes = sizeof header;
  for (const SourceCell& cell : cells) bytes += sizeof(int32_t) + cell.text.size();
  const size_t start = table.held_.size();
  table.held_.resize_and_overwrite(start + bytes, [&](char* held, size_t) {
    char* next = std::copy_n(reinterpret_cast<const char*>(&header), sizeof header, held + start);
    for (const SourceCell& cell : cells) {
      const auto length = cell.kind == SourceCell::Kind::kText ? static_cast<int32_t>(cell.text.size())
                                                               : -static_cast<int32_t>(cell.kind);
      next = std::ranges::copy(cell.text, std::copy_n(reinterpret_cast<const char*>(&length), sizeof length, next)).out;
    }
    return start + bytes;
  });
  ++table.count_;
  ++count_;
  table.deletions_ += kind == LoggedChange::Kind::kDelete ? 1 : 0;
  held_bytes_ += bytes;
  if (table.held_.size() > kMostBlockBytes) Spill(table);
  if (held_bytes_ <= memory_bytes_) return;
  for (TableChanges& each : std::views::values(tables_)) Spill(each);
}

void ChangeBatch::Spill(TableChanges& table) {
  std::string block;
  block.swap(table.held_);
  if (block.empty()) return;
  table.spilled_.emplace_back(file_->size(), block.size());
  file_->Append(block);
  held_bytes_ -= block.size();
}

void ChangeBatch::Advance(std::string_view origin, Position::Range range) {
  in_transaction_ = false;
  position_.Add(origin, range);
}

}  // namespace tarn
