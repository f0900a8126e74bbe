#include "tarn/engine/rewrite/inspection.h"

#include <algorithm>
#include <ranges>
#include <set>

#include "tarn/engine/keys/table_index.h"
#include "tarn/engine/scan/file_scan.h"
#include "tarn/engine/types/type_mapping.h"
#include "tarn/table/scan_planner.h"

namespace tarn {
namespace {

/// Whether one of `values`, other than NULL and NaN, is below `bound` or, if `is_upper`, above it.
bool AnyBeyond(Vector& values, idx_t count, const Type& type, const Literal& bound, bool is_upper) {
  if (IsNull(bound)) return false;
  Vector limit(ToValue(type, bound));
  SelectionVector beyond(count);
  const idx_t found = duckdb::VectorOperations::LessThan(is_upper ? limit : values, is_upper ? values : limit, nullptr,
                                                         count, &beyond, nullptr);
  for (idx_t i = 0; i < found; ++i) {
    if (!IsNan(ToLiteral(type, values.GetValue(beyond.get_index(i))))) return true;
  }
  return false;
}

bool Breaks(Vector& values, idx_t count, const Type& type, const ValueRange& range) {
  values.Flatten(count);
  const idx_t present = FlatVector::Validity(values).CountValid(count);
  return (!range.may_have_null && present < count) || (!range.may_have_value && !range.may_have_nan && present > 0) ||
         AnyBeyond(values, count, type, range.lower, /*is_upper=*/false) ||
         AnyBeyond(values, count, type, range.upper, /*is_upper=*/true);
}

}  // namespace

int64_t StoredRowCount(ClientContext& context, const Table& table, const ContentFile& file) try {
  return OpenAnyRows(context, table, file)->rows();
} catch (const Error&) {
  throw;
} catch (const std::exception& error) {
  if (duckdb::ErrorData(error).Type() == duckdb::ExceptionType::OUT_OF_MEMORY) throw;
  throw Error(ErrorKind::kCorrupt, "{}", MessageOf(error));
}

std::vector<FieldId> MisdescribedColumns(ClientContext& context, const Table& table, const ListedFile& data) {
  const ContentFile& file = data.file();
  const std::vector<Field> fields(std::from_range,
                                  table.metadata().schema().fields | std::views::transform(StoredForm));
  const ScanRequest request(context, table, ScanColumn::Of(fields));
  const ScanTask task{data};
  std::set<FieldId> wrong;
  FileScan(request, task).ForEachChunk([&](DataChunk& rows) {
    CheckInterrupt(context);
    for (const auto& [field, values] : std::views::zip(fields, rows.data)) {
      if (field.type.is_ordered() &&
          Breaks(values, rows.size(), field.type, ColumnRange(file, {}, field.id, field.type)))
        wrong.insert(field.id);
    }
  });
  return {std::from_range, wrong};
}

void ReadDeletes(ClientContext& context, const Table& table, const ListedFile& deletes) {
  if (deletes.file().content == FileContent::kPositionDeletes)
    return ForEachDeletedRow(context, table, deletes, [](std::string_view, int64_t) {});
  std::vector<Field> keys;
  for (const FieldId id : deletes.file().equality_ids) keys.push_back(KeyField(table, id));
  const ScanRequest request(context, table, ScanColumn::Of(keys));
  const ScanTask task{deletes};
  FileScan(request, task).ForEachChunk([](DataChunk&) {});
}

std::vector<std::filesystem::path> DamagedIndexFiles(ClientContext& context, const Table& table) {
  std::vector<std::filesystem::path> damaged;
  std::error_code no_folder;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(IndexFolder(context, table), no_folder)) {
    if (entry.path().extension() != ".run") continue;
    try {
      MergeRuns(std::array{std::make_shared<const KeyRun>(entry.path(), table.keys().Secret())},
                [](size_t, const KeyEntry&) {});
    } catch (const DamagedRun&) {
      damaged.push_back(entry.path());
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kNotFound) throw;
    }
  }
  return damaged;
}

std::string AnyDuplicateKey(ClientContext& context, const Table& table) {
  const auto rules = KeyRules::Of(table.metadata());
  if (!rules) return "";
  const std::vector<ScanTask> tasks = PlanScan(table, table.metadata().Head(), {}).tasks;
  EqualityDeleteCache equality_deletes;
  TableIndex all(context, table, *rules, tasks, equality_deletes, /*is_whole_table=*/false);
  TableIndex finder(context, table, *rules, tasks, equality_deletes, /*is_whole_table=*/false);
  std::string key;
  all.keys().ForAll([&](std::span<const KeyHash> hashes, std::span<const KeyIndex::Match> rows) {
    CheckInterrupt(context);
    std::vector<KeyHash> repeated;
    for (const auto& same :
         rows | std::views::chunk_by([](const auto& a, const auto& b) { return a.hash == b.hash; })) {
      if (same.size() > 1) repeated.push_back(hashes[same.front().hash]);
    }
    if (!key.empty() || repeated.empty()) return;
    const std::vector<KeyIndex::Match> live = finder.FindLive(repeated);
    if (const auto twice = std::ranges::adjacent_find(live, {}, &KeyIndex::Match::hash); twice != live.end())
      key = finder.KeyOf(*twice);
  });
  return key;
}

void VerifyTombstones(ClientContext& context, const Table& table, const StateFile& file) {
  TombstonesOf(context, table).Verify(file);
}

}  // namespace tarn
