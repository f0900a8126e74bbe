#include "tarn/sql/materialized/plan_changes.h"

#include <algorithm>
#include <duckdb/optimizer/deliminator.hpp>
#include <duckdb/optimizer/filter_pushdown.hpp>
#include <duckdb/optimizer/optimizer.hpp>
#include <duckdb/planner/logical_operator_deep_copy.hpp>
#include <duckdb/planner/operator/logical_cteref.hpp>
#include <duckdb/planner/operator/logical_empty_result.hpp>
#include <duckdb/planner/operator/logical_join.hpp>
#include <duckdb/planner/operator/logical_materialized_cte.hpp>
#include <duckdb/planner/operator/logical_projection.hpp>
#include <duckdb/planner/operator/logical_set_operation.hpp>
#include <ranges>

#include "tarn/base/format.h"

namespace tarn::materialized {
namespace {

Plan Projected(Plan plan, duckdb::vector<BoundPtr> values, idx_t table_index) {
  auto projection = duckdb::make_uniq<duckdb::LogicalProjection>(table_index, std::move(values));
  projection->children.push_back(std::move(plan));
  return projection;
}

/// Puts a copy of each WITH's query wherever it is used, since each use may need its own edits.
void WriteOutCtes(duckdb::Binder& binder, Plan& plan, int& copies_left) {
  for (Plan& child : plan->children) WriteOutCtes(binder, child, copies_left);
  if (plan->type != duckdb::LogicalOperatorType::LOGICAL_MATERIALIZED_CTE) return;
  const std::function<void(Plan&)> replace = [&](Plan& part) {
    for (Plan& child : part->children) replace(child);
    if (part->type != duckdb::LogicalOperatorType::LOGICAL_CTE_REF) return;
    const auto& use = part->Cast<duckdb::LogicalCTERef>();
    if (use.cte_index != plan->Cast<duckdb::LogicalMaterializedCTE>().table_index) return;
    if (--copies_left < 0) throw NeedsFullRefresh("it uses the queries of its WITH too many times");
    Plan copy = duckdb::LogicalOperatorDeepCopy(binder, nullptr).DeepCopy(plan->children[0]);
    duckdb::vector<BoundPtr> columns = OutputsOf(*copy);
    part = Projected(std::move(copy), std::move(columns), use.table_index);
  };
  replace(plan->children[1]);
  plan = std::move(plan->children[1]);
}

duckdb::JoinType JoinTypeOf(Operator& join) {
  return join.type == duckdb::LogicalOperatorType::LOGICAL_CROSS_PRODUCT ? duckdb::JoinType::INNER
                                                                         : join.Cast<duckdb::LogicalJoin>().join_type;
}

/// Whether each of the join's rows comes from one row of its left side, whatever the others are.
bool FollowsLeft(Operator& join) {
  return JoinTypeOf(join) != duckdb::JoinType::OUTER && JoinTypeOf(join) != duckdb::JoinType::RIGHT;
}

}  // namespace

PlanChanges::PlanChanges(ViewQuery& query, InputChanges& inputs)
    : query_(query), inputs_(inputs), root_(query.plan()->Copy(query.context())) {
  int copies_left = 200;
  WriteOutCtes(query.binder(), root_, copies_left);
  // Filters stay out of the scans, which terms replace. A copy of the plan has its scans' functions as they were.
  ForEachOperator(*root_, [](Operator& each) {
    if (each.type != duckdb::LogicalOperatorType::LOGICAL_GET) return;
    duckdb::TableFunction& function = each.Cast<duckdb::LogicalGet>().function;
    function.filter_pushdown = false;
    function.pushdown_complex_filter = nullptr;
  });
  duckdb::Optimizer optimizer(query.binder(), query.context());
  duckdb::FilterPushdown pushdown(optimizer);
  duckdb::unordered_set<idx_t> used_above;
  pushdown.CheckMarkToSemi(*root_, used_above);
  root_ = pushdown.Rewrite(std::move(root_));
  // This makes a plain join of each correlated subquery that it can.
  root_ = duckdb::Deliminator().Optimize(std::move(root_));
}

Change PlanChanges::Of(Operator& plan) {
  using enum duckdb::LogicalOperatorType;
  if (const auto rows = inputs_.Read(plan)) {
    Change change;
    if (rows->added->size() > 0) change.terms.push_back({.replaced = {{&plan, rows->added}}});
    if (rows->removed->size() > 0) change.terms.push_back({.adds = false, .replaced = {{&plan, rows->removed}}});
    return change;
  }
  // Such a subquery cannot be run apart from its join.
  if (plan.type == LOGICAL_DELIM_JOIN) {
    ForEachOperator(*plan.children[1], [&](Operator& each) {
      if (inputs_.Read(each)) throw NeedsFullRefresh("a table in a correlated subquery has changed");
    });
  }
  std::vector<Change> inputs;
  for (const Plan& child : plan.children) inputs.push_back(Of(*child));
  if (std::ranges::all_of(inputs, &Change::empty)) return {};
  switch (plan.type) {
    case LOGICAL_FILTER:
    case LOGICAL_ORDER_BY:
    case LOGICAL_UNNEST: return inputs[0];
    case LOGICAL_PROJECTION:
      if (!inputs[0].keys) return inputs[0];
      if (auto change =
              Touched({{*plan.children[0], inputs[0], PointersTo(plan.expressions)}}, PointersTo(OutputsOf(plan))))
        return *change;
      return {AsTerms(*plan.children[0], inputs[0])};
    case LOGICAL_AGGREGATE_AND_GROUP_BY:
    case LOGICAL_WINDOW:
    case LOGICAL_DISTINCT: return OfGroups(plan, inputs[0]);
    case LOGICAL_UNION:
    case LOGICAL_EXCEPT:
    case LOGICAL_INTERSECT: return OfSetOperation(plan, inputs);
    case LOGICAL_DELIM_JOIN:
    case LOGICAL_CROSS_PRODUCT:
    case LOGICAL_COMPARISON_JOIN:
    case LOGICAL_ANY_JOIN: return OfJoin(plan, inputs[0], inputs[1]);
    default:
      throw NeedsFullRefresh(Format("its {} depends on all of the rows", duckdb::LogicalOperatorToString(plan.type)));
  }
}

std::vector<Term> PlanChanges::AsTerms(Operator& plan, Change change) {
  if (!change.keys) return std::move(change.terms);
  RequireRepeatable(plan);
  return {{.restricted = {{&plan, *change.keys}}},
          {.adds = false, .rewound = {&plan}, .restricted = {{&plan, *change.keys}}}};
}

Change PlanChanges::OfGroups(Operator& plan, Change input) {
  const Partitioning parts = PartitioningOf(plan);
  if (parts.inputs.empty())
    throw NeedsFullRefresh(plan.type == duckdb::LogicalOperatorType::LOGICAL_WINDOW
                               ? "its window functions have no PARTITION BY in common"
                               : "it has an aggregate over all of the rows, as with ROLLUP or with no GROUP BY");
  return TouchedAtAnyCost({{*plan.children[0], std::move(input), PointersTo(parts.inputs)}}, PointersTo(parts.outputs));
}

Change PlanChanges::OfSetOperation(Operator& plan, std::vector<Change> inputs) {
  std::vector<duckdb::vector<BoundPtr>> columns;
  std::vector<Side> sides;
  for (const auto& [child, input] : std::views::zip(plan.children, inputs)) {
    if (input.empty()) RequireRepeatable(*child);
    sides.push_back({*child, input, PointersTo(columns.emplace_back(OutputsOf(*child)))});
  }
  const duckdb::vector<BoundPtr> outputs = OutputsOf(plan);
  if (plan.type != duckdb::LogicalOperatorType::LOGICAL_UNION || !plan.Cast<duckdb::LogicalSetOperation>().setop_all)
    return TouchedAtAnyCost(std::move(sides), PointersTo(outputs));
  if (std::ranges::any_of(inputs, [](const Change& input) { return input.keys.has_value(); })) {
    if (auto change = Touched(sides, PointersTo(outputs))) return *change;
  }
  Change sum;
  for (const Side& side : sides) {
    for (Term& term : AsTerms(side.plan, side.change)) {
      for (const Plan& other : plan.children) {
        if (other.get() != &side.plan) term.emptied.insert(other.get());
      }
      sum.terms.push_back(std::move(term));
    }
  }
  return sum;
}

Change PlanChanges::OfJoin(Operator& join, Change left, Change right) {
  using enum duckdb::JoinType;
  Operator& left_plan = *join.children[0];
  Operator& right_plan = *join.children[1];
  if (left.empty()) RequireRepeatable(left_plan);
  if (right.empty()) RequireRepeatable(right_plan);
  if (right.empty() && FollowsLeft(join)) return left;
  if (left.empty() && JoinTypeOf(join) == INNER) return right;
  if (JoinTypeOf(join) == MARK || JoinTypeOf(join) == SINGLE)
    throw NeedsFullRefresh("a table has changed in a subquery whose NULLs bear on every row, as under NOT IN");

  const auto [left_values, right_values] = EqualitiesOf(join);
  if ((left.keys || right.keys) && FollowsLeft(join)) {
    if (auto change = Touched({{left_plan, left, left_values}, {right_plan, right, right_values}}, left_values)) {
      if (!change->keys || JoinTypeOf(join) != INNER) return *change;
      // The query may go on to use either side's name for a key.
      std::vector<Keys::Key>& keys = change->keys->keys;
      for (const Keys::Key& key : std::vector(keys)) {
        if (BoundPtr other = InTermsOf(*key.value, left_values, right_values))
          keys.push_back({std::shared_ptr<const Expression>(other.release()), key.column});
      }
      return *change;
    }
  }
  Change sum{AsTerms(left_plan, std::move(left))};
  if (JoinTypeOf(join) != INNER) return OfOuterJoin(join, std::move(sum.terms), AsTerms(right_plan, std::move(right)));
  for (Term& term : AsTerms(right_plan, std::move(right)))
    sum.terms.emplace_back(std::move(term)).rewound.insert(&left_plan);
  return sum;
}

// A change to one side may take away or bring back the other's rows that have no match, so the rows with the same keys
// are joined both as they are and as they were.
Change PlanChanges::OfOuterJoin(Operator& join, std::vector<Term> left, std::vector<Term> right) {
  Operator& left_plan = *join.children[0];
  Operator& right_plan = *join.children[1];
  const auto [left_values, right_values] = EqualitiesOf(join);
  if (left_values.empty()) throw NeedsFullRefresh("it has an outer join with no condition of equality");
  Change sum;
  if (FollowsLeft(join)) sum.terms = std::exchange(left, {});
  const std::optional<Keys> keys =
      TouchedAtAnyCost({{left_plan, {left}, left_values}, {right_plan, {std::move(right)}, right_values}}, left_values)
          .keys;
  if (!keys) return sum;
  Keys right_keys = *keys;
  for (Keys::Key& key : right_keys.keys) key.value.reset(right_values.at(key.column)->Copy().release());
  Term after{.restricted = {{&left_plan, *keys}, {&right_plan, right_keys}}};
  sum.terms.push_back({.adds = false, .rewound = {&join}, .restricted = after.restricted});
  if (FollowsLeft(join)) after.rewound.insert(&left_plan);
  sum.terms.push_back(std::move(after));
  return sum;
}

std::optional<Change> PlanChanges::Touched(const std::vector<Side>& sides, const Expressions& outputs) {
  // A side's changed rows are read from its terms, or else from the rows of its keys.
  std::vector<std::vector<Plan>> sources;
  std::vector<duckdb::vector<BoundPtr>> values;
  std::vector<bool> is_known(outputs.size(), true);
  for (const auto& [plan, change, wanted] : sides) {
    std::vector<Plan>& source = sources.emplace_back();
    duckdb::vector<BoundPtr>& found = values.emplace_back();
    for (const Term& term : change.terms) source.push_back(Build(plan, term));
    const Keys known = change.keys.value_or(Keys());
    if (!known.rows) {
      for (const Expression* value : wanted) found.push_back(value->Copy());
      continue;
    }
    const auto columns = OutputsOf(*source.emplace_back(ScanOf(known.rows, query_.binder().GenerateTableIndex())));
    Expressions from;
    Expressions to;
    for (const auto& [value, column] : known.keys) {
      from.push_back(value.get());
      to.push_back(columns[column].get());
    }
    for (size_t i = 0; i < wanted.size(); ++i) {
      if (!found.emplace_back(InTermsOf(*wanted[i], from, to))) is_known[i] = false;
    }
  }

  Keys keys;
  duckdb::vector<LogicalType> types;
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (!is_known[i]) continue;
    keys.keys.push_back({std::shared_ptr<const Expression>(outputs[i]->Copy().release()), types.size()});
    types.push_back(outputs[i]->return_type);
  }
  if (types.empty()) return std::nullopt;
  const auto all = std::make_shared<KeptRows>(query_.context(), types);
  for (const auto& [source, found] : std::views::zip(sources, values)) {
    for (Plan& rows : source) {
      duckdb::vector<BoundPtr> known;
      for (size_t i = 0; i < outputs.size(); ++i) {
        if (is_known[i]) known.push_back(found[i]->Copy());
      }
      query_.Append(Projected(std::move(rows), std::move(known), query_.binder().GenerateTableIndex()), *all);
    }
  }
  if (all->size() == 0) return Change();
  keys.rows = query_.Keep("SELECT DISTINCT * FROM " + query_.Sql(all));
  return Change{.keys = std::move(keys)};
}

Change PlanChanges::TouchedAtAnyCost(std::vector<Side> sides, const Expressions& outputs) {
  if (auto change = Touched(sides, outputs)) return *change;
  for (Side& side : sides) side.change = {AsTerms(side.plan, std::move(side.change))};
  if (auto change = Touched(sides, outputs)) return *change;
  throw NeedsFullRefresh("the groups that have changed cannot be told");
}

RowChanges PlanChanges::Evaluate(const std::vector<Term>& terms) {
  root_->ResolveOperatorTypes();
  RowChanges rows{std::make_shared<KeptRows>(query_.context(), root_->types),
                  std::make_shared<KeptRows>(query_.context(), root_->types)};
  for (const Term& term : terms) query_.Append(Build(*root_, term), term.adds ? *rows.added : *rows.removed);
  return rows;
}

Plan PlanChanges::Build(Operator& plan, const Term& term) const {
  Plan copy = plan.Copy(query_.context());
  Edit(plan, copy, term, /*is_rewound=*/false);
  return copy;
}

void PlanChanges::Edit(Operator& original, Plan& copy, const Term& term, bool is_rewound) const {
  is_rewound |= term.rewound.contains(&original);
  if (term.emptied.contains(&original)) {
    copy = duckdb::make_uniq<duckdb::LogicalEmptyResult>(std::move(copy));
    return;
  }
  if (const auto rows = term.replaced.find(&original); rows != term.replaced.end())
    copy = ScanOf(rows->second, original.Cast<duckdb::LogicalGet>().table_index);
  else if (is_rewound)
    inputs_.Rewind(*copy);
  for (const auto& [child, its_copy] : std::views::zip(original.children, copy->children))
    Edit(*child, its_copy, term, is_rewound);
  if (const auto keys = term.restricted.find(&original); keys != term.restricted.end())
    Restrict(query_.binder(), copy, keys->second);
}

}  // namespace tarn::materialized
