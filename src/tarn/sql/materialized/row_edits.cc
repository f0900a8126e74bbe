#include "tarn/sql/materialized/row_edits.h"

#include <ranges>

#include "tarn/base/text.h"
#include "tarn/sql/catalog/lake_catalog.h"
#include "tarn/sql/catalog/table_names.h"
#include "tarn/sql/materialized/group_totals.h"
#include "tarn/sql/materialized/plan_changes.h"

namespace tarn::materialized {
namespace {

using Columns = std::vector<size_t>;

/// SQL that lists the columns of kept rows with these numbers.
std::string ListOf(const Columns& columns) {
  return JoinEach(columns, ", ", [](size_t column) { return Format("c{}", column); });
}

class EditFinder {
 public:
  EditFinder(ViewQuery& query, const TableMetadata& stored, const RefreshState& last)
      : query_(query),
        stored_(stored),
        all_(std::from_range, std::views::iota(size_t{0}, stored.schema().fields.size())),
        inputs_(query, last),
        plan_(query, inputs_) {}

  RowEdits Find() && {
    edits_.description = "no change to its inputs bears on it";
    if (const auto totals = GroupTotals::Of(plan_.root())) {
      AddToTotals(*totals, PlanChanges::AsTerms(totals->input(), plan_.Of(totals->input())));
    } else if (const Change change = plan_.Of(plan_.root()); change.keys) {
      ReplaceGroups(*change.keys);
    } else if (!change.empty()) {
      Apply(plan_.Evaluate(change.terms));
    }
    edits_.input_rows = inputs_.rows_read();
    return std::move(edits_);
  }

 private:
  /// The stored rows whose `columns` equal the `theirs` of any of `rows`, each followed by its file and position.
  Rows Matching(const Rows& rows, const Columns& columns, const Columns& theirs) {
    std::string condition = "true";
    for (const auto [ours, other] : std::views::zip(columns, theirs))
      condition +=
          Format(" AND v.c{} {} k.c{}", ours, rows->needs_null_safe_match(other) ? "IS NOT DISTINCT FROM" : "=", other);
    return query_.Keep(Format("SELECT v.*, v._file, v._pos FROM {} v({}) SEMI JOIN {} k ON {}",
                              QuoteDottedName({kLakeName, Join(query_.name().space, "."), query_.name().name}),
                              ListOf(all_), query_.Sql(rows), condition));
  }

  [[nodiscard]] std::string Places() const { return ListOf({all_.size(), all_.size() + 1}); }

  void Delete(const Rows& matched) {
    edits_.deleted = query_.Keep(Format("SELECT {} FROM {}", Places(), query_.Sql(matched)));
  }

  /// The stored rows stand for all groups, since those that the query filters out cannot be counted.
  void RequireFewGroups(idx_t touched_rows) const {
    const auto head = stored_.Head();
    const int64_t rows = head ? stored_.snapshot(*head).TotalRecords().value_or(0) : 0;
    if (!inputs_.are_small() && std::cmp_greater(touched_rows, rows / 2))
      throw NeedsFullRefresh("it is cheaper, since most of the groups must be computed again");
  }

  void Recompute(const Keys& keys) {
    edits_.added.push_back(plan_.Evaluate({{.restricted = {{&plan_.root(), keys}}}}).added);
  }

  void ReplaceGroups(const Keys& keys) {
    Columns columns;
    Columns theirs;
    for (const auto& [value, column] : keys.keys) {
      columns.push_back(value->Cast<duckdb::BoundColumnRefExpression>().binding.column_index);
      theirs.push_back(column);
    }
    Delete(Matching(keys.rows, columns, theirs));
    RequireFewGroups(edits_.deleted->size());
    Recompute(keys);
    edits_.description = Format("computed {} groups again", keys.rows->size());
  }

  void AddToTotals(const GroupTotals& totals, const std::vector<Term>& terms) {
    if (terms.empty()) return;
    const RowChanges parts = plan_.Evaluate(terms);
    const Rows changes = query_.Keep(totals.ChangesSql(query_.Sql(parts.added), query_.Sql(parts.removed)));
    if (changes->size() == 0) return;
    const Columns& columns = totals.key_columns();
    const Rows matched = Matching(changes, columns, columns);
    const Rows merged = query_.Keep(totals.MergeSql(query_.Sql(changes), query_.Sql(matched)));
    const auto select = [&](GroupTotals::Outcome outcome) {
      return query_.Keep(Format("SELECT {} FROM {} WHERE c{} = {}", ListOf(all_), query_.Sql(merged), all_.size(),
                                std::to_underlying(outcome)));
    };
    Delete(matched);
    edits_.added.push_back(select(GroupTotals::Outcome::kKnown));
    Keys unknown{select(GroupTotals::Outcome::kUnknown)};
    edits_.description = Format("updated the totals of {} groups", changes->size());
    if (unknown.rows->size() == 0) return;
    if (columns.empty()) throw NeedsFullRefresh("what is left of its only group cannot be told from the deleted rows");
    duckdb::vector<BoundPtr> outputs = OutputsOf(plan_.root());
    for (const size_t column : columns)
      unknown.keys.push_back({std::shared_ptr<const Expression>(outputs[column].release()), column});
    RequireFewGroups(unknown.rows->size());
    Recompute(unknown);
    edits_.description += Format(", and computed {} of them again", unknown.rows->size());
  }

  void Apply(const RowChanges& rows) {
    const auto [added, removed] = rows.Net(query_);
    edits_.added.push_back(added);
    edits_.description = "added and deleted the rows that changed";
    if (removed->size() == 0) return;
    // Of stored rows that are alike, as many go as were removed.
    const Rows matched = Matching(removed, all_, all_);
    edits_.deleted = query_.Keep(Format(
        "SELECT {0} FROM (FROM {2} UNION ALL SELECT *, NULL, NULL FROM {3}) WINDOW alike AS (PARTITION BY {1}) QUALIFY "
        "c{4} IS NOT NULL AND row_number() OVER (alike ORDER BY c{4} NULLS LAST) <= count_if(c{4} IS NULL) OVER alike",
        Places(), ListOf(all_), query_.Sql(matched), query_.Sql(removed), all_.size()));
    if (edits_.deleted->size() != removed->size()) throw NeedsFullRefresh("it lacks some rows that it should have had");
  }

  ViewQuery& query_;
  const TableMetadata& stored_;
  Columns all_;
  InputChanges inputs_;
  PlanChanges plan_;
  RowEdits edits_;
};

}  // namespace

RowEdits FindRowEdits(ViewQuery& query, const TableMetadata& stored, const RefreshState& last) {
  return EditFinder(query, stored, last).Find();
}

}  // namespace tarn::materialized
