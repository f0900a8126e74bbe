#include "tarn/sql/condition.h"

#include <duckdb/parser/parser.hpp>
#include <duckdb/planner/binder.hpp>
#include <duckdb/planner/expression/bound_columnref_expression.hpp>
#include <duckdb/planner/expression_binder.hpp>
#include <duckdb/planner/expression_iterator.hpp>

#include "tarn/base/error.h"
#include "tarn/engine/filter_conversion.h"
#include "tarn/engine/store_file_system.h"
#include "tarn/engine/type_mapping.h"

namespace tarn {
namespace {

void FoldConstants(ClientContext& context, duckdb::unique_ptr<duckdb::Expression>& expression) {
  if (expression->IsFoldable()) {
    expression = duckdb::make_uniq<duckdb::BoundConstantExpression>(
        duckdb::ExpressionExecutor::EvaluateScalar(context, *expression));
    return;
  }
  duckdb::ExpressionIterator::EnumerateChildren(
      *expression, [&](duckdb::unique_ptr<duckdb::Expression>& child) { FoldConstants(context, child); });
}

}  // namespace

Predicate BindCondition(ClientContext& context, const Schema& schema, const std::string& sql) {
  const auto binder = duckdb::Binder::CreateBinder(context);
  binder->bind_context.AddGenericBinding(binder->GenerateTableIndex(), "rows", SqlNames(schema.fields),
                                         ToDuckTypes(schema.fields));
  duckdb::unique_ptr<duckdb::Expression> condition;
  try {
    auto parsed = duckdb::Parser::ParseExpressionList(sql);
    if (parsed.size() != 1 || parsed[0]->HasSubquery())
      throw Error(ErrorKind::kInvalidInput, "it must be one expression, with no subquery");
    condition = duckdb::ExpressionBinder(*binder, context).Bind(parsed[0]);
    if (condition->return_type != LogicalType::BOOLEAN)
      throw Error(ErrorKind::kInvalidInput, "it is not true or false");
    FoldConstants(context, condition);
  } catch (const std::exception& error) {
    throw Error(ErrorKind::kInvalidInput, "{:?} is not a condition on its columns: {}", sql, MessageOf(error));
  }
  return ToPredicate(*condition, [&](const duckdb::Expression& expression) {
    return expression.GetExpressionClass() == duckdb::ExpressionClass::BOUND_COLUMN_REF
               ? &schema.fields.at(expression.Cast<duckdb::BoundColumnRefExpression>().binding.column_index)
               : nullptr;
  });
}

}  // namespace tarn
