#include "tarn/sql/materialized/group_totals.h"

#include <duckdb/planner/operator/logical_aggregate.hpp>
#include <set>

#include "tarn/base/format.h"
#include "tarn/base/text.h"

namespace tarn::materialized {

std::optional<GroupTotals::Role> GroupTotals::RoleOf(const duckdb::BoundAggregateExpression& call) {
  const std::string& name = call.function.name;
  if (name == "min" && call.children.size() == 1) return Role::kLeast;
  if (name == "max" && call.children.size() == 1) return Role::kGreatest;
  if (call.IsDistinct()) return std::nullopt;
  if (name == "count_star" && !call.filter) return Role::kCountOfRows;
  if (name == "count_star" || name == "count") return Role::kCount;
  // A sum of floating-point numbers would drift.
  if (name == "sum" && !call.return_type.IsFloating()) return Role::kSum;
  return std::nullopt;
}

std::optional<GroupTotals> GroupTotals::Of(Operator& plan) {
  using enum duckdb::LogicalOperatorType;
  if (plan.type != LOGICAL_PROJECTION) return std::nullopt;
  // The topmost projection only casts each column to the type that stores it.
  Operator* below = plan.children[0].get();
  duckdb::vector<BoundPtr> columns = OutputsOf(*below);
  for (; below->type == LOGICAL_PROJECTION || below->type == LOGICAL_ORDER_BY; below = below->children[0].get()) {
    if (below->type == LOGICAL_ORDER_BY) continue;
    const duckdb::vector<BoundPtr> outputs = OutputsOf(*below);
    for (BoundPtr& column : columns) {
      if (BoundPtr other = InTermsOf(*column, PointersTo(outputs), PointersTo(below->expressions)))
        column = std::move(other);
      else
        column = duckdb::make_uniq<duckdb::BoundConstantExpression>(Value(column->return_type));
    }
  }
  if (below->type != LOGICAL_AGGREGATE_AND_GROUP_BY) return std::nullopt;
  const auto& aggregate = below->Cast<duckdb::LogicalAggregate>();
  if (aggregate.grouping_sets.size() > 1) return std::nullopt;

  GroupTotals totals;
  totals.input_ = below->children[0].get();
  plan.ResolveOperatorTypes();
  totals.types_ = plan.types;
  duckdb::vector<BoundPtr> groups = OutputsOf(*below);
  groups.resize(aggregate.groups.size());
  std::set<idx_t> shown_groups;
  for (const BoundPtr& column : columns) {
    const auto* reference = dynamic_cast<const duckdb::BoundColumnRefExpression*>(column.get());
    std::optional<Role> role;
    if (reference != nullptr && reference->binding.table_index == aggregate.aggregate_index)
      role = RoleOf(aggregate.expressions[reference->binding.column_index]->Cast<duckdb::BoundAggregateExpression>());
    else if (column->IsScalar() ? !groups.empty()
                                : InTermsOf(*column, PointersTo(groups), PointersTo(groups)) != nullptr)
      role = Role::kKey;
    if (!role) return std::nullopt;
    if (role == Role::kKey) totals.keys_.push_back(totals.roles_.size());
    if (role == Role::kKey && reference != nullptr) shown_groups.insert(reference->binding.column_index);
    totals.roles_.push_back(*role);
  }
  return shown_groups.size() == groups.size() ? std::optional(totals) : std::nullopt;
}

std::string GroupTotals::ChangesSql(const std::string& added, const std::string& removed) const {
  std::vector<std::string> columns;
  for (const char* side : {"adds", "NOT adds"}) {
    for (size_t i = 0; i < roles_.size(); ++i) {
      const char* function = roles_[i] == Role::kLeast ? "min" : "sum";
      if (roles_[i] == Role::kGreatest) function = "max";
      columns.push_back(roles_[i] == Role::kKey ? Format("c{}", i) : Format("{}(c{}) FILTER ({})", function, i, side));
    }
  }
  return Format(
      "SELECT {}, bool_or(NOT adds) FROM (SELECT *, true AS adds FROM {} UNION ALL SELECT *, false FROM {}) GROUP BY "
      "ALL",
      Join(columns, ", "), added, removed);
}

std::string GroupTotals::MergeSql(const std::string& changes, const std::string& stored) const {
  const size_t count = roles_.size();
  std::vector<std::string> columns;
  std::string is_same_group = "true";
  std::string is_gone = "false";
  std::string has_rows = keys_.empty() ? "true" : Format("NOT d.c{}", 2 * count);
  std::string is_known = "true";
  for (size_t i = 0; i < count; ++i) {
    const std::string old = Format("v.c{}", i);
    const std::string added = Format("d.c{}", i);
    const std::string removed = Format("d.c{}", count + i);
    std::string value = Format("(coalesce({}, 0) + coalesce({}, 0) - coalesce({}, 0))", old, added, removed);
    switch (roles_[i]) {
      case Role::kKey:
        is_same_group += Format(" AND {} IS NOT DISTINCT FROM {}", old, added);
        columns.push_back(added);
        continue;
      case Role::kCountOfRows:
        if (!keys_.empty()) is_gone = value + " = 0";
        [[fallthrough]];
      case Role::kCount: has_rows += Format(" OR {} > 0", value); break;
      case Role::kSum:
        has_rows += Format(" OR {} <> 0", value);
        is_known += Format(" AND ({} IS NULL OR {} <> 0)", removed, value);
        value = Format("CASE WHEN coalesce({}, {}) IS NOT NULL THEN {} END", old, added, value);
        break;
      case Role::kLeast:
      case Role::kGreatest:
        value = Format("{}({}, {})", roles_[i] == Role::kLeast ? "least" : "greatest", old, added);
        has_rows += Format(" OR {} IS NOT NULL", value);
        is_known += Format(" AND ({0} IS NULL OR {0} {1} {2})", removed, roles_[i] == Role::kLeast ? ">" : "<", old);
        break;
    }
    columns.push_back(roles_[i] < Role::kLeast ? Format("CAST({} AS {})", value, types_[i].ToString()) : value);
  }
  return Format("SELECT {}, CASE WHEN {} THEN {} WHEN ({}) AND {} THEN {} ELSE {} END FROM {} d LEFT JOIN {} v ON {}",
                Join(columns, ", "), is_gone, std::to_underlying(Outcome::kGone), has_rows, is_known,
                std::to_underlying(Outcome::kKnown), std::to_underlying(Outcome::kUnknown), changes, stored,
                is_same_group);
}

}  // namespace tarn::materialized
