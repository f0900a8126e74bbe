#include "tarn/sql/materialized/restriction.h"

#include <duckdb/planner/binder.hpp>
#include <duckdb/planner/operator/logical_comparison_join.hpp>

namespace tarn::materialized {
namespace {

void AddSemiJoin(duckdb::Binder& binder, Plan& plan, const Keys& keys) {
  auto join = duckdb::make_uniq<duckdb::LogicalComparisonJoin>(duckdb::JoinType::SEMI);
  join->children.push_back(std::move(plan));
  join->children.push_back(ScanOf(keys.rows, binder.GenerateTableIndex()));
  const duckdb::vector<BoundPtr> columns = OutputsOf(*join->children[1]);
  for (const auto& [value, column] : keys.keys) {
    duckdb::JoinCondition& condition = join->conditions.emplace_back();
    condition.left = value->Copy();
    condition.right = columns[column]->Copy();
    condition.comparison = keys.rows->needs_null_safe_match(column) ? duckdb::ExpressionType::COMPARE_NOT_DISTINCT_FROM
                                                                    : duckdb::ExpressionType::COMPARE_EQUAL;
  }
  plan = std::move(join);
}

/// Those of `keys` that can be put in terms of `to`, each of which equals its counterpart in `from`.
Keys Translated(const Keys& keys, const Expressions& from, const Expressions& to) {
  Keys translated{keys.rows};
  for (const auto& [value, column] : keys.keys) {
    if (BoundPtr other = InTermsOf(*value, from, to))
      translated.keys.push_back({std::shared_ptr<const Expression>(other.release()), column});
  }
  return translated;
}

Keys KeysWithin(const Keys& keys, Operator& plan) {
  const duckdb::vector<BoundPtr> columns = OutputsOf(plan);
  return Translated(keys, PointersTo(columns), PointersTo(columns));
}

void PassDown(duckdb::Binder& binder, Plan& plan, const Keys& keys);

void PassThroughJoin(duckdb::Binder& binder, Operator& join, const Keys& keys) {
  using enum duckdb::JoinType;
  const auto type = join.type == duckdb::LogicalOperatorType::LOGICAL_CROSS_PRODUCT
                        ? INNER
                        : join.Cast<duckdb::LogicalJoin>().join_type;
  if (type == OUTER || type == RIGHT) return;
  const auto [left_values, right_values] = EqualitiesOf(join);
  Keys left = KeysWithin(keys, *join.children[0]);
  Keys right{keys.rows};
  if (type == INNER && join.type != duckdb::LogicalOperatorType::LOGICAL_DELIM_JOIN)
    right = KeysWithin(keys, *join.children[1]);
  const Keys from_right = Translated(right, right_values, left_values);
  // A mark says whether the right side has a NULL, or any row at all.
  if (type != MARK) right.keys.append_range(Translated(left, left_values, right_values).keys);
  left.keys.append_range(from_right.keys);
  PassDown(binder, join.children[0], left);
  PassDown(binder, join.children[1], right);
}

void PassDown(duckdb::Binder& binder, Plan& plan, const Keys& keys) {
  using enum duckdb::LogicalOperatorType;
  if (keys.keys.empty()) return;
  switch (plan->type) {
    case LOGICAL_GET: return AddSemiJoin(binder, plan, keys);
    case LOGICAL_FILTER:
    case LOGICAL_ORDER_BY:
    case LOGICAL_UNNEST: return PassDown(binder, plan->children[0], KeysWithin(keys, *plan->children[0]));
    case LOGICAL_PROJECTION:
      return PassDown(binder, plan->children[0],
                      Translated(keys, PointersTo(OutputsOf(*plan)), PointersTo(plan->expressions)));
    case LOGICAL_AGGREGATE_AND_GROUP_BY:
    case LOGICAL_WINDOW:
    case LOGICAL_DISTINCT: {
      const Partitioning parts = PartitioningOf(*plan);
      return PassDown(binder, plan->children[0], Translated(keys, PointersTo(parts.outputs), PointersTo(parts.inputs)));
    }
    case LOGICAL_UNION:
    case LOGICAL_EXCEPT:
    case LOGICAL_INTERSECT:
      for (Plan& child : plan->children)
        PassDown(binder, child, Translated(keys, PointersTo(OutputsOf(*plan)), PointersTo(OutputsOf(*child))));
      return;
    case LOGICAL_CROSS_PRODUCT:
    case LOGICAL_COMPARISON_JOIN:
    case LOGICAL_ANY_JOIN:
    case LOGICAL_DELIM_JOIN: return PassThroughJoin(binder, *plan, keys);
    default: return;
  }
}

}  // namespace

void Restrict(duckdb::Binder& binder, Plan& plan, const Keys& keys) {
  PassDown(binder, plan, keys);
  AddSemiJoin(binder, plan, keys);
}

}  // namespace tarn::materialized
