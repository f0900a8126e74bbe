#include "tarn/engine/row_screen.h"

#include <duckdb/parser/parsed_expression_iterator.hpp>
#include <duckdb/planner/binder.hpp>
#include <duckdb/planner/expression_binder.hpp>
#include <duckdb/planner/expression_iterator.hpp>

#include "tarn/base/error.h"
#include "tarn/base/text.h"
#include "tarn/engine/type_mapping.h"

namespace tarn {
namespace {

using Parsed = duckdb::unique_ptr<duckdb::ParsedExpression>;
using Bound = duckdb::unique_ptr<duckdb::Expression>;

void NameReader(Parsed& expression, const std::string& reader) {
  if (const std::string text = Lower(expression->ToString());
      text == "current_user" || text == "current_user()" || text == "\"current_user\"()")
    expression = duckdb::make_uniq<duckdb::ConstantExpression>(Value(reader));
  else
    duckdb::ParsedExpressionIterator::EnumerateChildren(*expression, [&](Parsed& child) { NameReader(child, reader); });
}

class RuleBinder {
 public:
  RuleBinder(const TableMetadata& table, const RowRule& rule, std::vector<Field>& inputs)
      : table_(table), rule_(rule), fields_(table.schema(rule.schema_id).fields), inputs_(inputs) {
    for (Field& field : fields_) field.type = table.FindColumn(field.id)->type;
  }

  [[nodiscard]] const Field& MaskedColumn() const {
    const Field* column = FindField(fields_, rule_.column);
    if (column == nullptr) throw Error(ErrorKind::kInvalidInput, "the table has no column {}", rule_.column);
    return *column;
  }

  [[nodiscard]] Bound Bind(ClientContext& context, const LogicalType& type, const std::string& reader) {
    auto parsed = duckdb::Parser::ParseExpressionList(rule_.expression);
    if (parsed.size() != 1 || parsed[0]->HasSubquery() || parsed[0]->HasParameter() || parsed[0]->IsWindow()) Refuse();
    NameReader(parsed[0], reader);
    const auto binder = duckdb::Binder::CreateBinder(context);
    binder->bind_context.AddGenericBinding(0, "row", SqlNames(fields_), ToDuckTypes(fields_));
    duckdb::ExpressionBinder expressions(*binder, context);
    expressions.target_type = type;
    Bound bound = expressions.Bind(parsed[0]);
    ReferToInputs(bound);
    return bound;
  }

 private:
  [[noreturn]] static void Refuse() {
    throw Error(ErrorKind::kInvalidInput, "it must be one expression of the row's own columns, with no subquery");
  }

  void ReferToInputs(Bound& expression) {
    if (expression->GetExpressionClass() == duckdb::ExpressionClass::BOUND_SUBQUERY) Refuse();
    if (expression->GetExpressionClass() != duckdb::ExpressionClass::BOUND_COLUMN_REF) {
      duckdb::ExpressionIterator::EnumerateChildren(*expression, [&](Bound& child) { ReferToInputs(child); });
      return;
    }
    const Field& field = fields_.at(expression->Cast<duckdb::BoundColumnRefExpression>().binding.column_index);
    if (table_.schema().Find(field.id) == nullptr)
      throw Error(ErrorKind::kInvalidInput, "column {} has been dropped", field.name);
    const auto place = static_cast<size_t>(std::ranges::find(inputs_, field.id, &Field::id) - inputs_.begin());
    if (place == inputs_.size()) inputs_.push_back(field);
    expression = duckdb::make_uniq<duckdb::BoundReferenceExpression>(expression->return_type, place);
  }

  const TableMetadata& table_;
  const RowRule& rule_;
  std::vector<Field> fields_;
  std::vector<Field>& inputs_;
};

class ScreenedCursor final : public RowCursor {
 public:
  ScreenedCursor(std::unique_ptr<RowCursor> rows, const ScanRequest& request, const RowScreen& screen)
      : rows_(std::move(rows)), request_(request), screen_(screen), executor_(request.context) {
    read_.Initialize(request.context, request.OutputTypes());
    if (!screen.inputs.empty()) inputs_.InitializeEmpty(ToDuckTypes(screen.inputs));
    for (const auto& filter : screen.filters) executor_.AddExpression(*filter);
    for (const RowScreen::Mask& mask : screen.masks) executor_.AddExpression(*mask.value);
    for (size_t i = 0; i + screen.inputs.size() < read_.ColumnCount(); ++i) {
      const std::optional<Field>& field = request.columns[request.output[i]].field;
      masks_.push_back(field ? screen.MasksOn(*field) : std::vector<const RowScreen::Mask*>());
    }
  }

  bool Next(DataChunk& chunk) override {
    chunk.Reset();
    if (!rows_->Next(read_)) return false;
    for (size_t i = 0; i < screen_.filters.size() && read_.size() > 0; ++i) Filter(i);
    if (read_.size() == 0) return true;
    for (size_t i = 0; i < masks_.size(); ++i) {
      if (masks_[i].empty()) {
        chunk.data[i].Reference(read_.data[i]);
      } else if (masks_[i].size() > 1) {
        chunk.data[i].Reference(Value(chunk.data[i].GetType()));
      } else {
        Vector masked = Evaluate(screen_.filters.size() + (masks_[i][0] - screen_.masks.data()));
        duckdb::VectorOperations::Cast(request_.context, masked, chunk.data[i], read_.size());
      }
    }
    chunk.SetCardinality(read_);
    return true;
  }

 private:
  Vector Evaluate(size_t expression) {
    for (size_t i = 0; i < inputs_.ColumnCount(); ++i) inputs_.data[i].Reference(read_.data[masks_.size() + i]);
    inputs_.SetCardinality(read_);
    executor_.SetChunk(inputs_);
    Vector result(executor_.expressions[expression]->return_type);
    executor_.ExecuteExpression(expression, result);
    return result;
  }

  // The rows are copied, not sliced: some functions work on a dictionary's every value, hidden ones too.
  void Filter(size_t filter) {
    Vector passes = Evaluate(filter);
    passes.Flatten(read_.size());
    SelectionVector kept(read_.size());
    idx_t count = 0;
    for (idx_t row = 0; row < read_.size(); ++row) {
      if (!FlatVector::IsNull(passes, row) && FlatVector::GetData<bool>(passes)[row]) kept.set_index(count++, row);
    }
    for (Vector& column : read_.data) {
      Vector copy(column.GetType());
      duckdb::VectorOperations::Copy(column, copy, kept, count, 0, 0);
      column.Reference(copy);
    }
    read_.SetCardinality(count);
  }

  std::unique_ptr<RowCursor> rows_;
  const ScanRequest& request_;
  const RowScreen& screen_;
  duckdb::ExpressionExecutor executor_;
  DataChunk read_;
  DataChunk inputs_;
  std::vector<std::vector<const RowScreen::Mask*>> masks_;  ///< Of each column that is given. Several hide it whole.
};

}  // namespace

RowScreen::RowScreen(ClientContext& context, const Table& source, std::span<const RowRule> rules,
                     const std::string& reader)
    : table(source.name()) {
  // The reader's own connection has macros, variables and a time zone, which could change what a rule means.
  duckdb::Connection clean(*context.db);
  for (const RowRule& rule : rules) {
    try {
      clean.context->RunFunctionInTransaction([&] {
        RuleBinder binder(source.metadata(), rule, inputs);
        if (rule.column.empty()) {
          filters.push_back(binder.Bind(*clean.context, LogicalType::BOOLEAN, reader));
        } else {
          const Field& column = binder.MaskedColumn();
          masks.emplace_back(column.id, column.name, binder.Bind(*clean.context, ToDuckType(column.type), reader));
        }
      });
    } catch (const std::exception& error) {
      throw Error(ErrorKind::kInvalidInput, "rule {} does not fit table {}: {}", rule.name, table, MessageOf(error));
    }
  }
}

std::vector<const RowScreen::Mask*> RowScreen::MasksOn(const Field& column) const {
  std::vector<const Mask*> found;
  for (const Mask& mask : masks) {
    if (mask.column == column.id || EqualsIgnoringCase(mask.name, column.name)) found.push_back(&mask);
  }
  return found;
}

void RowScreen::Hide(const std::exception& error) const {
  const duckdb::ExceptionType type = duckdb::ErrorData(error).Type();
  if (type == duckdb::ExceptionType::INTERRUPT || type == duckdb::ExceptionType::OUT_OF_MEMORY) throw;
  throw Error(ErrorKind::kInvalidInput,
              "table {} could not be read under its row filters and masks; ask an owner to check it and its rules",
              table);
}

std::vector<ScanColumn> WithInputs(std::vector<ScanColumn> columns, const RowScreen* screen) {
  if (screen != nullptr) columns.append_range(ScanColumn::Of(screen->inputs));
  return columns;
}

std::unique_ptr<RowCursor> Screened(std::unique_ptr<RowCursor> rows, const ScanRequest& request,
                                    const RowScreen* screen) {
  if (screen == nullptr) return rows;
  return std::make_unique<ScreenedCursor>(std::move(rows), request, *screen);
}

}  // namespace tarn
