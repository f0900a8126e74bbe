#include "tarn/engine/scan/position_delete_reader.h"

#include <limits>
#include <utility>

#include "tarn/base/error.h"
#include "tarn/engine/duckdb/duckdb.h"
#include "tarn/engine/scan/file_scan.h"

namespace tarn {
namespace {

Positions ReadVector(const Table& table, const ContentFile& vector) {
  return WithContext(
      [&] { return Format("table {}: cannot read the deletion vector in {}", table.name(), vector.path); },
      [&] {
        const auto file = table.OpenStream(vector);
        const auto offset = static_cast<uint64_t>(vector.content_offset.value_or(-1));
        const auto size = static_cast<uint64_t>(vector.content_bytes.value_or(-1));
        if (offset > file->size() || size > file->size() - offset)
          throw Error(ErrorKind::kCorrupt, "its manifest places it outside the file");
        std::string blob(size, '\0');
        file->ReadAt(offset, blob);
        Positions positions = DecodeDeletionVector(blob);
        if (std::cmp_not_equal(positions.cardinality(), vector.record_count)) {
          throw Error(ErrorKind::kCorrupt, "it has {} positions, but its manifest says {}", positions.cardinality(),
                      vector.record_count);
        }
        return positions;
      });
}

}  // namespace

void ForEachDeletedRow(ClientContext& context, const Table& table, const ListedFile& deletes,
                       const std::function<void(std::string_view path, int64_t position)>& visit) {
  if (deletes.file().is_deletion_vector()) {
    const std::string path = deletes.file().referenced_data_file.value_or("");
    for (const uint64_t position : ReadVector(table, deletes.file())) visit(path, static_cast<int64_t>(position));
    return;
  }
  ScanRequest request(context, table, ScanColumn::Of(PositionDeleteFields()));
  request.name_mapping = NameMapping{{kDeleteFilePathId, {"file_path"}}, {kDeletePositionId, {"pos"}}};
  const ScanTask task{.data = deletes};
  FileScan(request, task).ForEachChunk([&](DataChunk& rows) {
    rows.Flatten();
    if (!FlatVector::Validity(rows.data[0]).CheckAllValid(rows.size()) ||
        !FlatVector::Validity(rows.data[1]).CheckAllValid(rows.size())) {
      throw Error(ErrorKind::kCorrupt, "table {}: delete file {} lacks a path or a position", table.name(),
                  deletes.file().path);
    }
    const auto* paths = FlatVector::GetData<duckdb::string_t>(rows.data[0]);
    const auto* positions = FlatVector::GetData<int64_t>(rows.data[1]);
    for (idx_t row = 0; row < rows.size(); ++row) visit(BytesOf(paths[row]), positions[row]);
  });
}

PositionDeleteReader::ByDataFile PositionDeleteReader::Read(const ListedFile& deletes) const {
  ByDataFile result;
  auto current = result.end();
  ForEachDeletedRow(context_, table_, deletes, [&](std::string_view path, int64_t position) {
    if (current == result.end() || current->first != path) current = result.try_emplace(std::string(path)).first;
    current->second.add(static_cast<uint64_t>(position));
  });
  return result;
}

Positions PositionDeleteReader::ReadOwn(const ListedFile& deletes) const {
  if (const auto known = table_.KnownDeletes(deletes.file())) return *known;
  Positions positions = std::move(Read(deletes)[*deletes.file().SingleTarget()]);
  table_.RememberDeletes(deletes.file(), positions);
  return positions;
}

const PositionDeleteReader::ByDataFile& PositionDeleteReader::ReadShared(const ListedFile& deletes) {
  std::unique_lock all(mutex_);
  Shared& shared = shared_[deletes.file().path];
  all.unlock();
  const std::scoped_lock one(shared.mutex);
  if (!shared.positions) shared.positions = Read(deletes);
  return *shared.positions;
}

Positions PositionDeleteReader::DeletedRows(const ScanTask& task) {
  Positions deleted;

  for (const ListedFile& listed : task.deletes) {
    if (listed.file().is_deletion_vector()) {
      deleted = ReadVector(table_, listed.file());
    } else if (listed.file().SingleTarget() != nullptr) {
      deleted |= ReadOwn(listed);
    } else {
      const ByDataFile& shared = ReadShared(listed);
      if (const auto found = shared.find(task.data.file().path); found != shared.end()) deleted |= found->second;
    }
  }
  // Positions past the end delete nothing, and must not be counted.
  deleted.removeRangeClosed(static_cast<uint64_t>(task.data.file().record_count), std::numeric_limits<uint64_t>::max());
  return deleted;
}

}  // namespace tarn
