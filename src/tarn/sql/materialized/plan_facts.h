#pragma once

#include <functional>
#include <stdexcept>
#include <string>
#include <vector>

#include "tarn/sql/materialized/kept_rows.h"

// What can be told from a bound plan, with no rows read.

namespace tarn::materialized {

using duckdb::Expression;
using BoundPtr = duckdb::unique_ptr<Expression>;
using Expressions = std::vector<const Expression*>;

/// Thrown when only a full refresh will do. Its message says why.
class NeedsFullRefresh final : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Visits `plan` and then all the operators under it.
void ForEachOperator(Operator& plan, const std::function<void(Operator&)>& visit);

/// A reference to each column that `plan` outputs.
[[nodiscard]] duckdb::vector<BoundPtr> OutputsOf(Operator& plan);

[[nodiscard]] Expressions PointersTo(const duckdb::vector<BoundPtr>& expressions);

/// Returns `value` with each of `from` replaced by its counterpart in `to`. Returns null unless it then refers to some
/// of those, and to no other column.
[[nodiscard]] BoundPtr InTermsOf(const Expression& value, const Expressions& from, const Expressions& to);

/// Values by which an operator splits its input into parts that it computes separately.
struct Partitioning {
  duckdb::vector<BoundPtr> inputs;   ///< In terms of the operator's child.
  duckdb::vector<BoundPtr> outputs;  ///< The same values, in terms of the operator's output.
};

/// For an aggregate, a window or a DISTINCT. Empty if every row may bear on every other.
[[nodiscard]] Partitioning PartitioningOf(Operator& plan);

/// The two sides of a join's conditions of equality.
struct Equalities {
  Expressions left;
  Expressions right;
};
[[nodiscard]] Equalities EqualitiesOf(Operator& join);

/// Returns the name of a function in `plan` whose result is not decided by its arguments; empty if there is none.
[[nodiscard]] std::string VolatileFunctionIn(Operator& plan);

/// Throws NeedsFullRefresh if `plan` may give other rows when it is run again on the same input, as when it chooses
/// among ties or sums floating-point numbers. What it gave at the last refresh cannot then be worked out again.
void RequireRepeatable(Operator& plan);

}  // namespace tarn::materialized
