#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tarn/sql/materialized/plan_facts.h"

namespace tarn::materialized {

/// A view that has only the keys of its groups and their counts, exact sums, least and greatest values. A group's new
/// row follows from its stored row and the changed rows, with no other row read and no hidden state kept.
///
/// There are two exceptions, for which the group is computed again. A least or greatest value may itself have been
/// deleted. And a sum that has come to 0 may have lost its last value, or its group's last row.
class GroupTotals {
 public:
  enum class Outcome : uint8_t { kKnown, kUnknown, kGone };

  /// Empty if `plan` is not such a view's.
  [[nodiscard]] static std::optional<GroupTotals> Of(Operator& plan);

  /// The operator whose rows are grouped.
  [[nodiscard]] Operator& input() const { return *input_; }
  [[nodiscard]] const std::vector<size_t>& key_columns() const { return keys_; }

  /// The arguments are SQL for the view's rows over the added rows of the input, and over the removed ones. The result
  /// has a row for each group: the view's columns for the first, the same for the second, and whether the second has
  /// any.
  [[nodiscard]] std::string ChangesSql(const std::string& added, const std::string& removed) const;

  /// From that result and the stored rows of those groups, gives each group's new row followed by its Outcome.
  [[nodiscard]] std::string MergeSql(const std::string& changes, const std::string& stored) const;

 private:
  enum class Role : uint8_t { kKey, kCountOfRows, kCount, kSum, kLeast, kGreatest };

  [[nodiscard]] static std::optional<Role> RoleOf(const duckdb::BoundAggregateExpression& call);

  Operator* input_ = nullptr;
  std::vector<Role> roles_;
  std::vector<LogicalType> types_;
  std::vector<size_t> keys_;
};

}  // namespace tarn::materialized
