#include "tarn/sql/key_join.h"

#include <duckdb/execution/operator/filter/physical_filter.hpp>
#include <duckdb/execution/operator/join/physical_hash_join.hpp>
#include <duckdb/execution/operator/projection/physical_projection.hpp>
#include <duckdb/execution/operator/scan/physical_table_scan.hpp>
#include <duckdb/execution/physical_plan_generator.hpp>
#include <duckdb/planner/expression/bound_reference_expression.hpp>
#include <map>

#include "tarn/engine/key_lookup.h"
#include "tarn/engine/scan_binding.h"

namespace tarn {
namespace {

using duckdb::PhysicalOperator;
using Kind = duckdb::PhysicalOperatorType;

/// Passes on the rows that a hash join builds from, noting their keys.
class KeyCollector final : public PhysicalOperator {
 public:
  KeyCollector(duckdb::PhysicalPlan& plan, PhysicalOperator& rows,
               duckdb::vector<duckdb::unique_ptr<duckdb::Expression>> parts, std::shared_ptr<WantedKeys> wanted)
      : PhysicalOperator(plan, Kind::EXTENSION, rows.types, rows.estimated_cardinality),
        parts_(std::move(parts)),
        wanted_(std::move(wanted)) {
    children.push_back(rows);
  }

  [[nodiscard]] std::string GetName() const override { return "TARN_COLLECT_KEYS"; }
  [[nodiscard]] bool ParallelOperator() const override { return true; }

  duckdb::OperatorResultType Execute(duckdb::ExecutionContext& context, DataChunk& input, DataChunk& output,
                                     duckdb::GlobalOperatorState& /*shared*/,
                                     duckdb::OperatorState& /*own*/) const override {
    duckdb::vector<LogicalType> part_types;
    for (const auto& part : parts_) part_types.push_back(part->return_type);
    DataChunk keys;
    keys.Initialize(context.client, part_types);
    duckdb::ExpressionExecutor executor(context.client, parts_);
    executor.Execute(input, keys);
    wanted_->Add(keys);
    output.Reference(input);
    return duckdb::OperatorResultType::NEED_MORE_INPUT;
  }

 private:
  duckdb::vector<duckdb::unique_ptr<duckdb::Expression>> parts_;
  std::shared_ptr<WantedKeys> wanted_;
};

/// The scan under any filters and projections.
duckdb::PhysicalTableScan* ScanUnder(PhysicalOperator& rows) {
  if (rows.type == Kind::FILTER || rows.type == Kind::PROJECTION) return ScanUnder(rows.children[0]);
  return rows.type == Kind::TABLE_SCAN ? &rows.Cast<duckdb::PhysicalTableScan>() : nullptr;
}

/// The column of ScanUnder(rows) that `expression` gives unchanged, if any.
std::optional<idx_t> ColumnOf(const duckdb::Expression& expression, PhysicalOperator& rows) {
  if (expression.GetExpressionClass() != duckdb::ExpressionClass::BOUND_REF) return std::nullopt;
  const idx_t place = expression.Cast<duckdb::BoundReferenceExpression>().index;
  if (rows.type == Kind::FILTER) return ColumnOf(expression, rows.children[0]);
  if (rows.type == Kind::PROJECTION)
    return ColumnOf(*rows.Cast<duckdb::PhysicalProjection>().select_list[place], rows.children[0]);
  const auto& scan = rows.Cast<duckdb::PhysicalTableScan>();
  return scan.column_ids[scan.projection_ids.empty() ? place : scan.projection_ids[place]].GetPrimaryIndex();
}

void Connect(duckdb::PhysicalPlanGenerator& planner, duckdb::PhysicalHashJoin& join, const ScanSource& source,
             const KeyRules& rules) {
  using enum duckdb::JoinType;
  duckdb::PhysicalTableScan* scan = ScanUnder(join.children[0]);
  auto* binding = scan != nullptr ? dynamic_cast<ScanBinding*>(scan->bind_data.get()) : nullptr;
  if (binding == nullptr || &binding->source() != &source ||
      !std::ranges::contains(std::array{INNER, RIGHT, SEMI, RIGHT_SEMI, RIGHT_ANTI}, join.join_type))
    return;
  std::map<FieldId, const duckdb::Expression*> equal_to;
  for (const duckdb::JoinCondition& condition : join.conditions) {
    const auto column = ColumnOf(*condition.left, join.children[0]);
    if (column && *column < source.schema.fields.size() &&
        condition.comparison == duckdb::ExpressionType::COMPARE_EQUAL && !condition.right->IsVolatile())
      equal_to[source.schema.fields[*column].id] = condition.right.get();
  }
  duckdb::vector<duckdb::unique_ptr<duckdb::Expression>> parts;
  for (const FieldId id : rules.key) {
    if (!equal_to.contains(id)) return;
    parts.push_back(equal_to[id]->Copy());
  }
  constexpr size_t kMostKeys = 500'000;
  const auto wanted = std::make_shared<WantedKeys>(rules, source.schema, kMostKeys);
  join.children[1] = planner.Make<KeyCollector>(join.children[1].get(), std::move(parts), wanted);
  binding->WantOnly(wanted);
}

}  // namespace

void LookUpJoinedKeys(duckdb::PhysicalPlanGenerator& planner, PhysicalOperator& rows, const LakeTable& table) {
  const auto rules = UsableRules(*table.source());
  if (!rules) return;
  if (rows.type == Kind::HASH_JOIN) Connect(planner, rows.Cast<duckdb::PhysicalHashJoin>(), *table.source(), *rules);
  // A join further down may be run more than once.
  else if (rows.type == Kind::FILTER || rows.type == Kind::PROJECTION)
    LookUpJoinedKeys(planner, rows.children[0], table);
}

}  // namespace tarn
