#include "tarn/sql/materialized/plan_facts.h"

#include <algorithm>
#include <duckdb/planner/expression_iterator.hpp>
#include <duckdb/planner/logical_operator_visitor.hpp>
#include <duckdb/planner/operator/logical_aggregate.hpp>
#include <duckdb/planner/operator/logical_comparison_join.hpp>
#include <duckdb/planner/operator/logical_distinct.hpp>
#include <ranges>

#include "tarn/base/format.h"
#include "tarn/base/text.h"

namespace tarn::materialized {
namespace {

using duckdb::ExpressionClass;
using duckdb::ExpressionIterator;
using duckdb::ExpressionType;
using Kind = duckdb::LogicalOperatorType;

[[noreturn]] void NotRepeatable(std::string_view what) {
  throw NeedsFullRefresh(
      Format("{} may give other rows each time, and the query goes on to combine them with others", what));
}

bool IsRepeatable(const std::string& aggregate, const duckdb::vector<BoundPtr>& arguments) {
  if (aggregate == "sum" || aggregate == "avg" || aggregate == "mean") return !arguments[0]->return_type.IsFloating();
  constexpr auto kOthers =
      std::to_array<std::string_view>({"count", "count_star", "count_if", "min", "max", "bool_and", "bool_or",
                                       "bit_and", "bit_or", "bit_xor", "median", "quantile_cont", "quantile_disc"});
  return std::ranges::contains(kOthers, aggregate);
}

bool IsRepeatable(const duckdb::BoundWindowExpression& window) {
  using enum duckdb::WindowBoundary;
  const auto counts_rows = [](duckdb::WindowBoundary edge) {
    return edge == CURRENT_ROW_ROWS || edge == EXPR_PRECEDING_ROWS || edge == EXPR_FOLLOWING_ROWS;
  };
  if (window.aggregate)
    return IsRepeatable(window.aggregate->name, window.children) && !counts_rows(window.start) &&
           !counts_rows(window.end);
  return window.arg_orders.empty() &&
         std::ranges::contains(std::array{ExpressionType::WINDOW_RANK, ExpressionType::WINDOW_RANK_DENSE,
                                          ExpressionType::WINDOW_PERCENT_RANK, ExpressionType::WINDOW_CUME_DIST},
                               window.GetExpressionType());
}

/// DuckDB plans a scalar subquery as its first row, with an error if there is a second.
bool IsScalarSubquery(Operator& plan) {
  return plan.type == Kind::LOGICAL_PROJECTION && plan.children[0]->type == Kind::LOGICAL_AGGREGATE_AND_GROUP_BY &&
         plan.expressions.size() == 1 && plan.expressions[0]->ToString().contains("More than one row returned");
}

}  // namespace

void ForEachOperator(Operator& plan, const std::function<void(Operator&)>& visit) {
  visit(plan);
  for (const Plan& child : plan.children) ForEachOperator(*child, visit);
}

duckdb::vector<BoundPtr> OutputsOf(Operator& plan) {
  plan.ResolveOperatorTypes();
  duckdb::vector<BoundPtr> columns;
  for (const duckdb::ColumnBinding& binding : plan.GetColumnBindings())
    columns.push_back(duckdb::make_uniq<duckdb::BoundColumnRefExpression>(plan.types.at(columns.size()), binding));
  return columns;
}

Expressions PointersTo(const duckdb::vector<BoundPtr>& expressions) {
  Expressions pointers;
  for (const BoundPtr& expression : expressions) pointers.push_back(expression.get());
  return pointers;
}

BoundPtr InTermsOf(const Expression& value, const Expressions& from, const Expressions& to) {
  bool uses_them = false;
  bool uses_others = false;
  const std::function<void(BoundPtr&)> replace = [&](BoundPtr& part) {
    const auto found = std::ranges::find_if(from, [&](const Expression* known) { return known->Equals(*part); });
    if (found == from.end()) {
      uses_others |= part->GetExpressionClass() == ExpressionClass::BOUND_COLUMN_REF;
      return ExpressionIterator::EnumerateChildren(*part, replace);
    }
    part = to[found - from.begin()]->Copy();
    uses_them |= !part->IsScalar();
  };
  BoundPtr result = value.Copy();
  replace(result);
  return uses_them && !uses_others ? std::move(result) : nullptr;
}

Partitioning PartitioningOf(Operator& plan) {
  Partitioning partitioning;
  const auto add = [&](const Expression& input, const Expression& output) {
    if (input.IsScalar()) return;
    partitioning.inputs.push_back(input.Copy());
    partitioning.outputs.push_back(output.Copy());
  };
  if (plan.type == Kind::LOGICAL_AGGREGATE_AND_GROUP_BY) {
    const auto& aggregate = plan.Cast<duckdb::LogicalAggregate>();
    const duckdb::vector<BoundPtr> outputs = OutputsOf(plan);
    for (size_t i = 0; i < aggregate.groups.size(); ++i) {
      if (std::ranges::all_of(aggregate.grouping_sets, [&](const duckdb::GroupingSet& set) { return set.contains(i); }))
        add(*aggregate.groups[i], *outputs[i]);
    }
  } else if (plan.type == Kind::LOGICAL_DISTINCT) {
    for (const BoundPtr& target : plan.Cast<duckdb::LogicalDistinct>().distinct_targets) add(*target, *target);
  } else {
    for (const BoundPtr& value : plan.expressions[0]->Cast<duckdb::BoundWindowExpression>().partitions) {
      const auto has_it = [&](const BoundPtr& window) {
        return std::ranges::any_of(window->Cast<duckdb::BoundWindowExpression>().partitions,
                                   [&](const BoundPtr& other) { return other->Equals(*value); });
      };
      if (std::ranges::all_of(plan.expressions, has_it)) add(*value, *value);
    }
  }
  return partitioning;
}

Equalities EqualitiesOf(Operator& join) {
  Equalities equalities;
  if (join.type != Kind::LOGICAL_COMPARISON_JOIN) return equalities;
  for (const duckdb::JoinCondition& condition : join.Cast<duckdb::LogicalComparisonJoin>().conditions) {
    if (condition.comparison != ExpressionType::COMPARE_EQUAL &&
        condition.comparison != ExpressionType::COMPARE_NOT_DISTINCT_FROM)
      continue;
    equalities.left.push_back(condition.left.get());
    equalities.right.push_back(condition.right.get());
  }
  return equalities;
}

std::string VolatileFunctionIn(Operator& plan) {
  std::string name;
  const std::function<void(const Expression&)> look = [&](const Expression& part) {
    ExpressionIterator::EnumerateChildren(part, look);
    if (!name.empty() || part.GetExpressionClass() != ExpressionClass::BOUND_FUNCTION) return;
    // DuckDB marks error() as volatile only to keep it from being called early.
    const std::string& called = part.Cast<duckdb::BoundFunctionExpression>().function.name;
    const bool calls_error = !part.IsConsistent() && part.ToString().contains("error");
    const auto own = part.Cast<duckdb::BoundFunctionExpression>().function.GetStability();
    if (called != "error" && (own != duckdb::FunctionStability::CONSISTENT || (part.IsVolatile() && !calls_error)))
      name = called;
  };
  ForEachOperator(plan, [&](Operator& each) {
    duckdb::LogicalOperatorVisitor::EnumerateExpressions(each, [&](BoundPtr* expression) { look(**expression); });
  });
  return name;
}

void RequireRepeatable(Operator& plan) {
  if (IsScalarSubquery(plan)) return RequireRepeatable(*plan.children[0]->children[0]);
  switch (plan.type) {
    case Kind::LOGICAL_AGGREGATE_AND_GROUP_BY:
      for (const BoundPtr& expression : plan.expressions) {
        const auto& call = expression->Cast<duckdb::BoundAggregateExpression>();
        if (!IsRepeatable(call.function.name, call.children)) NotRepeatable(call.function.name + "()");
      }
      break;
    case Kind::LOGICAL_WINDOW:
      for (const BoundPtr& expression : plan.expressions) {
        if (!IsRepeatable(expression->Cast<duckdb::BoundWindowExpression>()))
          NotRepeatable("a window function that depends on the order of rows");
      }
      break;
    case Kind::LOGICAL_DISTINCT:
      if (const Expressions targets = PointersTo(plan.Cast<duckdb::LogicalDistinct>().distinct_targets);
          std::ranges::any_of(OutputsOf(plan),
                              [&](const BoundPtr& column) { return !InTermsOf(*column, targets, targets); }))
        NotRepeatable("DISTINCT ON");
      break;
    case Kind::LOGICAL_GET:
    case Kind::LOGICAL_CHUNK_GET:
    case Kind::LOGICAL_DELIM_GET:
    case Kind::LOGICAL_EXPRESSION_GET:
    case Kind::LOGICAL_DUMMY_SCAN:
    case Kind::LOGICAL_EMPTY_RESULT:
    case Kind::LOGICAL_PROJECTION:
    case Kind::LOGICAL_FILTER:
    case Kind::LOGICAL_ORDER_BY:
    case Kind::LOGICAL_UNNEST:
    case Kind::LOGICAL_CROSS_PRODUCT:
    case Kind::LOGICAL_COMPARISON_JOIN:
    case Kind::LOGICAL_ANY_JOIN:
    case Kind::LOGICAL_DELIM_JOIN:
    case Kind::LOGICAL_UNION:
    case Kind::LOGICAL_EXCEPT:
    case Kind::LOGICAL_INTERSECT: break;
    default: NotRepeatable(duckdb::LogicalOperatorToString(plan.type));
  }
  for (const Plan& child : plan.children) RequireRepeatable(*child);
}

}  // namespace tarn::materialized
