#include "tarn/table/delete_index.h"

#include <algorithm>
#include <ranges>

#include "tarn/base/error.h"

namespace tarn {
namespace {

bool Applies(const ManifestEntry& deletes, const ManifestEntry& data) {
  if (data.sequence_number > deletes.sequence_number) return false;
  const ColumnMetrics* paths = deletes.file.MetricsOf(kDeleteFilePathId);
  return paths == nullptr ||
         !((paths->lower && data.file.path < *paths->lower) || (paths->upper && data.file.path > *paths->upper));
}

}  // namespace

DeleteIndex::DeleteIndex(const TableMetadata& table, const std::vector<ListedFile>& delete_files) {
  for (const ListedFile& listed : delete_files) {
    const ContentFile& file = listed.file();
    if (file.content != FileContent::kEqualityDeletes) {
      const std::string* target = file.SingleTarget();
      (target != nullptr ? by_data_file_[*target] : by_partition_[PartitionKey(file.spec_id, file.partition)])
          .push_back(listed);
      continue;
    }
    if (file.equality_ids.empty())
      throw Error(ErrorKind::kCorrupt, "equality delete file {} names no columns", file.path);
    const std::string partition =
        table.spec(file.spec_id).is_unpartitioned() ? "" : PartitionKey(file.spec_id, file.partition);
    std::vector<FieldId> columns = file.equality_ids;
    std::ranges::sort(columns);
    std::shared_ptr<EqualityDeletes>& set = equality_[partition][columns];
    if (!set)
      set = std::make_shared<EqualityDeletes>(
          Format("{} {}", columns | std::views::transform([](FieldId id) { return Raw(id); }), partition), columns);
    set->files.push_back(listed);
    set->newest_sequence_number = std::max(set->newest_sequence_number, listed.entry->sequence_number);
  }
}

ScanTask DeleteIndex::TaskFor(const ListedFile& data) const {
  ScanTask task{.data = data};
  const auto take_positions = [&](const Groups& groups, const std::string& key) {
    const auto group = groups.find(key);
    if (group == groups.end()) return;
    std::ranges::copy_if(group->second, std::back_inserter(task.deletes),
                         [&](const ListedFile& candidate) { return Applies(*candidate.entry, *data.entry); });
  };
  const auto take_equality = [&](const std::string& key) {
    const auto sets = equality_.find(key);
    if (sets == equality_.end()) return;
    for (const auto& [columns, set] : sets->second) {
      if (set->newest_sequence_number > data.entry->sequence_number) task.equality_deletes.push_back(set);
    }
  };
  take_positions(by_data_file_, data.file().path);
  if (!by_partition_.empty() || !equality_.empty()) {
    const std::string partition = PartitionKey(data.file().spec_id, data.file().partition);
    take_positions(by_partition_, partition);
    take_equality(partition);
    take_equality("");
  }
  // A deletion vector has absorbed all the position deletes of its file.
  const auto is_vector = [](const ListedFile& listed) { return listed.file().is_deletion_vector(); };
  const auto vectors = std::ranges::count_if(task.deletes, is_vector);
  if (vectors > 1)
    throw Error(ErrorKind::kCorrupt, "{} has {} deletion vectors, and may have only one", data.file().path, vectors);
  if (vectors == 1) std::erase_if(task.deletes, std::not_fn(is_vector));
  return task;
}

}  // namespace tarn
