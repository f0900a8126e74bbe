#pragma once

#include <map>
#include <optional>
#include <set>
#include <vector>

#include "tarn/sql/materialized/input_changes.h"
#include "tarn/sql/materialized/restriction.h"

// Works out how the rows of each operator of a plan have changed, from how the inputs have.
//
// Above filters, projections and joins, a change is a sum of terms. Each term is the plan itself with a few edits. For
// `a JOIN b`, one term has a's new rows in the place of a, and another has b's in the place of b and reads a as it was.
// DuckDB then optimises each term as it would any query.
//
// Above an aggregate, a window or a DISTINCT, all that is known is the keys of the groups that may have changed. If the
// view has those keys as columns, its rows with those keys are replaced. Otherwise the keys are turned back into two
// terms, which compute those groups as they are and as they were.

namespace tarn::materialized {

/// Rows that are added to an operator's result, or removed from it: those that it gives with these edits.
struct Term {
  bool adds = true;
  std::map<Operator*, Rows> replaced;  ///< Scans that give these rows instead.
  std::set<Operator*> rewound;         ///< Operators that read their inputs as the last refresh did.
  std::set<Operator*> emptied;
  std::map<Operator*, Keys> restricted;
};

/// How an operator's rows have changed. It has terms or keys, or neither if nothing has.
struct Change {
  std::vector<Term> terms;
  std::optional<Keys> keys;  ///< Only the rows that these pick may have changed.

  [[nodiscard]] bool empty() const { return terms.empty() && !keys; }
};

/// Its methods run queries, and throw NeedsFullRefresh.
class PlanChanges {
 public:
  PlanChanges(ViewQuery& query, InputChanges& inputs);

  /// The query's plan, with each WITH written out, and each join's conditions in the join.
  [[nodiscard]] Operator& root() const { return *root_; }

  [[nodiscard]] Change Of(Operator& plan);
  [[nodiscard]] static std::vector<Term> AsTerms(Operator& plan, Change change);

  /// Runs the whole plan for each of the terms.
  [[nodiscard]] RowChanges Evaluate(const std::vector<Term>& terms);

 private:
  /// A child of an operator, with some values in terms of its output.
  struct Side {
    Operator& plan;
    Change change;
    Expressions values;
  };

  [[nodiscard]] Change OfGroups(Operator& plan, Change input);
  [[nodiscard]] Change OfSetOperation(Operator& plan, std::vector<Change> inputs);
  [[nodiscard]] Change OfJoin(Operator& join, Change left, Change right);
  [[nodiscard]] Change OfOuterJoin(Operator& join, std::vector<Term> left, std::vector<Term> right);

  /// Collects the values that the changed rows of `sides` have, as keys under the names `outputs`. It leaves out any
  /// value that the keys of a side do not decide, and returns nothing if none is left.
  [[nodiscard]] std::optional<Change> Touched(const std::vector<Side>& sides, const Expressions& outputs);
  /// The same, but turns the sides' keys into terms if it must.
  [[nodiscard]] Change TouchedAtAnyCost(std::vector<Side> sides, const Expressions& outputs);

  [[nodiscard]] Plan Build(Operator& plan, const Term& term) const;
  void Edit(Operator& original, Plan& copy, const Term& term, bool is_rewound) const;

  ViewQuery& query_;
  InputChanges& inputs_;
  Plan root_;
};

}  // namespace tarn::materialized
