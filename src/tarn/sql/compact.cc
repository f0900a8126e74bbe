#include "tarn/sql/compact.h"

#include <algorithm>
#include <ranges>
#include <set>

#include "tarn/base/error.h"
#include "tarn/base/text.h"
#include "tarn/engine/compaction.h"
#include "tarn/sql/condition.h"
#include "tarn/sql/lake_table.h"
#include "tarn/sql/table_clauses.h"
#include "tarn/sql/table_names.h"

namespace tarn {
namespace {

using Paths = std::set<std::string>;

size_t CurveColumn(const Schema& schema, Tokens& tokens) {
  const std::string name = Join(tokens.TakeDottedName(), ".");
  const Field* column = FindField(schema.fields, name);
  if (column == nullptr || !column->type.is_ordered())
    throw Error(ErrorKind::kInvalidInput,
                "zorder and hilbert take top-level columns whose values have an order, and {} is not one", name);
  return column - schema.fields.data();
}

RowOrder OrderFor(const TableMetadata& table, const CompactRequest& request) {
  const std::string strategy = Lower(request.strategy);
  if (!strategy.empty() && strategy != "binpack" && strategy != "sort")
    throw Error(ErrorKind::kInvalidInput, "there is no strategy {:?}; use binpack or sort", request.strategy);
  if (request.sort_order.empty()) {
    if (strategy == "sort" && table.sort_order().fields.empty())
      throw Error(ErrorKind::kInvalidInput, "it has no sort order; give one as sort_order");
    return {};
  }
  if (strategy == "binpack")
    throw Error(ErrorKind::kInvalidInput, "binpack takes no sort_order; use the strategy sort");
  RowOrder order;
  Tokens tokens(request.sort_order);
  if (tokens.IsAt("zorder (") || tokens.IsAt("hilbert (")) {
    order.curve = tokens.Next().Is("zorder") ? Curve::kZOrder : Curve::kHilbert;
    tokens.List([&] { order.curve_columns.push_back(CurveColumn(table.schema(), tokens)); });
    if (order.curve_columns.empty() || order.curve_columns.size() > SpaceCurve::kMaxColumns)
      throw Error(ErrorKind::kInvalidInput, "zorder and hilbert take from 1 to {} columns", SpaceCurve::kMaxColumns);
  } else {
    std::vector<ColumnTransform> fields;
    tokens.Items([&] { fields.push_back(ParseSortField(tokens)); });
    order.sort = BindSortOrder(table.schema(), fields);
  }
  tokens.ExpectEnd();
  return order;
}

/// A request, bound to the table as one transaction sees it.
class Job {
 public:
  Job(ClientContext& context, const CompactRequest& request)
      : context_(context),
        staged_(FindLakeTable(context, ParseDottedName(request.table)).staged()),
        table_(staged_.table()),
        options_(Guarded([&] { return CompactionOptions(request.options, table_.metadata().properties); })),
        order_(Guarded([&] { return OrderFor(table_.metadata(), request); })),
        filter_(Guarded([&] {
          return request.where.empty() ? Predicate()
                                       : BindCondition(context, table_.metadata().schema(), request.where);
        })) {}

  [[nodiscard]] std::vector<FileGroup> Plan(const Paths* only = nullptr) const {
    const auto head = table_.metadata().Head();
    Paths matching;
    if (only == nullptr) {
      for (const ScanTask& task : PlanScan(table_, head, filter_).tasks) matching.insert(task.data.file().path);
      only = &matching;
    }
    // Whole files are copied, so they need the deletes of rows that the filter leaves out too.
    std::vector<ScanTask> tasks = PlanScan(table_, head, {}).tasks;
    std::erase_if(tasks, [&](const ScanTask& task) { return !only->contains(task.data.file().path); });
    return PlanCompaction(table_.metadata(), std::move(tasks), options_);
  }

  [[nodiscard]] std::shared_ptr<const CompactionCounts> Stage(const Paths* only = nullptr) const {
    return Guarded([&] { return StageCompaction(context_, staged_, Plan(only), order_, options_.target_bytes); });
  }

 private:
  template <typename Work>
  std::invoke_result_t<Work> Guarded(const Work& work) const {
    return WithContext([&] { return "cannot compact table " + table_.name(); }, work);
  }

  ClientContext& context_;
  StagedTable& staged_;
  Table table_;
  CompactionOptions options_;
  RowOrder order_;
  Predicate filter_;
};

void Add(CompactResult& total, const CompactionCounts& part) {
  total.rewritten_files += part.rewritten_files;
  total.added_files += part.added_files;
  total.rewritten_bytes += part.rewritten_bytes;
  total.removed_delete_files += part.removed_delete_files;
}

/// Each part has whole groups.
std::vector<Paths> PlanParts(Session& session, const CompactRequest& request, int64_t part_bytes) {
  std::vector<Paths> parts;
  session.InTransaction([&](ClientContext& context) {
    for (int64_t bytes = 0; const FileGroup& group : Job(context, request).Plan()) {
      if (parts.empty() || bytes >= part_bytes) {
        parts.emplace_back();
        bytes = 0;
      }
      for (const ScanTask& task : group) parts.back().insert(task.data.file().path);
      bytes += BytesOf(group);
    }
  });
  return parts;
}

}  // namespace

CompactResult StageCompact(ClientContext& context, const CompactRequest& request) {
  CompactResult result;
  Add(result, *Job(context, request).Stage());
  return result;
}

CompactResult PreviewCompact(Session& session, const CompactRequest& request) {
  CompactResult result;
  session.InTransaction([&](ClientContext& context) {
    for (const FileGroup& group : Job(context, request).Plan())
      Add(result, {.rewritten_files = std::ssize(group), .rewritten_bytes = BytesOf(group)});
  });
  return result;
}

CompactResult Compact(Session& session, const CompactRequest& request, int64_t part_bytes,
                      const std::function<void(const CompactResult&)>& on_commit) {
  CompactResult total;
  for (const Paths& part : PlanParts(session, request, part_bytes)) {
    std::shared_ptr<const CompactionCounts> counts;
    try {
      session.Transact([&] {
        session.InTransaction([&](ClientContext& context) { counts = Job(context, request).Stage(&part); });
        return true;
      });
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kConflict) throw;
      counts = std::make_shared<CompactionCounts>();
    }
    Add(total, *counts);
    total.abandoned_files += std::ssize(part) - counts->rewritten_files;
    if (counts->rewritten_files > 0) on_commit(total);
  }
  return total;
}

}  // namespace tarn
