#include "tarn/engine/small_files.h"

#include <bit>
#include <map>
#include <ranges>

#include "tarn/engine/staged_write.h"
#include "tarn/engine/table_mutation.h"
#include "tarn/table/scan_planner.h"

namespace tarn {
namespace {

constexpr uint64_t kTinyBytes = 64 << 10;
constexpr int64_t kSmallBytes = 32 << 20;
/// Files within this factor of each other are merged once there are this many.
constexpr size_t kFanout = 8;

}  // namespace

bool MergeSmallFiles(ClientContext& context, StagedTable& staged) {
  const TableMetadata& table = staged.table().metadata();
  const auto source = std::make_shared<ScanSource>(staged.table(), table.Head(), table.current_schema_id);
  const int64_t small_bytes =
      std::min(kSmallBytes, property::kTargetFileBytes.Get(table.properties) / static_cast<int64_t>(kFanout));
  std::map<std::pair<std::string, int>, std::vector<ScanTask>> tiers;
  for (ScanTask& task : PlanScan(source->table, source->snapshot, {}).tasks) {
    const ContentFile& file = task.data.file();
    const int tier = (std::bit_width(file.size_bytes / kTinyBytes) + 2) / std::countr_zero(kFanout);
    if (file.size_bytes < small_bytes)
      tiers[{PartitionKey(file.spec_id, file.partition), tier}].push_back(std::move(task));
  }
  std::erase_if(tiers, [](const auto& tier) { return tier.second.size() < kFanout; });
  if (tiers.empty()) return false;

  TableMutation mutation(context, source, &property::kDelete);
  for (const ScanTask& task : std::views::values(tiers) | std::views::join) {
    Positions all;
    all.addRange(0, task.data.file().record_count);
    mutation.deleted().Add(source->files.IndexOf(task), all);
  }
  mutation.ReadRows(mutation.deleted(), [&](DataChunk& rows) { mutation.Append(0, rows); });
  FileChanges changes = mutation.Finish();
  changes.reads.no_new_rows.reset();
  changes.summary["operation"] = "replace";
  StageWrite(context, staged, std::move(changes), {});
  return true;
}

}  // namespace tarn
