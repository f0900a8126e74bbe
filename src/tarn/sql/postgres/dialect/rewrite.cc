#include "tarn/sql/postgres/dialect/rewrite.h"

#include <duckdb/parser/expression/type_expression.hpp>
#include <ranges>

#include "tarn/base/text.h"
#include "tarn/sql/catalog/lake_catalog.h"
#include "tarn/sql/parse/dialect.h"
#include "tarn/sql/parse/tokens.h"
#include "tarn/sql/postgres/catalog/catalog_views.h"
#include "tarn/sql/postgres/dialect/column_names.h"
#include "tarn/sql/postgres/dialect/literals.h"
#include "tarn/sql/postgres/dialect/respell.h"
#include "tarn/sql/postgres/values/decode.h"

namespace tarn::postgres {
namespace {

using duckdb::CastExpression;
using duckdb::ExpressionClass;
using duckdb::FunctionExpression;
using duckdb::ParsedExpression;

bool IsAnyOf(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::ranges::contains(names, name);
}

/// The value of a constant, looking through the cast that a parameter's value has.
const Value* ConstantIn(ParsedExpression& expression) {
  auto* cast = As<CastExpression>(expression);
  auto* constant = As<duckdb::ConstantExpression>(cast != nullptr ? *cast->child : expression);
  return constant != nullptr && (cast == nullptr || cast->cast_type == constant->value.type()) ? &constant->value
                                                                                               : nullptr;
}

std::optional<std::string> TextIn(ParsedExpression& expression) {
  const Value* value = ConstantIn(expression);
  return value != nullptr && !value->IsNull() && value->type() == LogicalType::VARCHAR
             ? std::optional(value->ToString())
             : std::nullopt;
}

bool IsPositive(ParsedExpression& expression) {
  const Value* value = ConstantIn(expression);
  return value != nullptr && !value->IsNull() && value->type().IsNumeric() && value->GetValue<double>() > 0;
}

/// Whether DuckDB's own function gives PostgreSQL's answer for these arguments, and gives it faster than the macro.
bool IsSameInDuckDb(const std::string& name, const duckdb::vector<ExpressionPtr>& arguments) {
  if (IsAnyOf(name, {"%", "mod", "substring"}))
    return std::ranges::all_of(arguments | std::views::drop(1), [](const auto& it) { return IsPositive(*it); });
  if (IsAnyOf(name, {"~~", "!~~", "~~*", "!~~*"})) return !TextIn(*arguments.back()).value_or("\\").contains('\\');
  // These are exact numbers in PostgreSQL, which round away from zero as DuckDB's doubles do.
  return name == "round" && AnyPart(*arguments[0], [](ParsedExpression& part) {
           const auto* call = As<FunctionExpression>(part);
           return call != nullptr && IsAnyOf(call->function_name, {"pg_divide", "avg"});
         });
}

/// NULL sorts as the greatest value.
void OrderNulls(duckdb::vector<duckdb::OrderByNode>& orders) {
  for (duckdb::OrderByNode& order : orders) {
    if (order.type == duckdb::OrderType::DESCENDING && order.null_order == duckdb::OrderByNullType::ORDER_DEFAULT)
      order.null_order = duckdb::OrderByNullType::NULLS_FIRST;
  }
}

/// The kind of object that a cast such as `::regclass` looks up; empty for any other expression.
std::string LookedUpKind(ParsedExpression& expression) {
  const auto* cast = As<CastExpression>(expression);
  const std::string name = cast != nullptr ? WrittenName(cast->cast_type) : "";
  return IsAnyOf(name, {"regclass", "regtype", "regnamespace"}) ? name : "";
}

/// DuckDB forgets the type of a parameter that it casts a second time, unless something stands between the casts.
ExpressionPtr Shielded(const ParsedExpression& typed_parameter) {
  return FillExpression("CASE WHEN true THEN given END", {{{"given", &typed_parameter}}});
}

size_t CountNodes(ParsedExpression& expression) {
  size_t count = 0;
  std::ignore = AnyPart(expression, [&](ParsedExpression&) { return ++count == 0; });
  return count;
}

class Rewriter final : public SyntaxWalker {
 public:
  Rewriter(const Parameters& parameters, const std::string& database) : parameters_(parameters), database_(database) {}

  [[nodiscard]] bool reads_catalog() const { return reads_catalog_; }

  void RenameDatabase(std::string& catalog) const {
    if (!catalog.empty() && EqualsIgnoringCase(catalog, database_)) catalog = kLakeName;
  }

  void VisitQuery(duckdb::QueryNode& query) override {
    for (const auto& modifier : query.modifiers) {
      if (auto* order = As<duckdb::OrderModifier>(*modifier)) OrderNulls(order->orders);
    }
    if (auto* select = As<duckdb::SelectNode>(query)) {
      for (ExpressionPtr& item : select->select_list) {
        if (!item->HasAlias()) item->SetAlias(ImplicitName(*item));
        // In a result, such a value is shown as a name.
        if (!LookedUpKind(*item).empty()) Replace(item, CastOf(item->Copy(), LogicalType::VARCHAR));
      }
    }
    Descend(query);
  }

  void VisitTable(TableRefPtr& table) override {
    if (auto* function = As<duckdb::TableFunctionRef>(*table)) RewriteTableFunction(table, *function);
    Descend(*table);
    if (auto* named = As<duckdb::BaseTableRef>(*table)) RenameDatabase(named->catalog_name);
    reads_catalog_ = reads_catalog_ || CatalogViewOf(*table) != nullptr;
  }

  void VisitExpression(ExpressionPtr& expression) override {
    auto* cast = As<CastExpression>(*expression);
    const std::string shown_kind =
        cast != nullptr && Resolved(cast->cast_type) == LogicalType::VARCHAR ? LookedUpKind(*cast->child) : "";
    Descend(*expression);
    ExpressionPtr changed = shown_kind.empty() ? Rewritten(*expression)
                                               : CallOf("tarn_pg_name", ConstantOf(shown_kind), std::move(cast->child));
    if (changed) Replace(expression, std::move(changed));
  }

 private:
  /// Null if the expression stays, which may then have been changed in place.
  ExpressionPtr Rewritten(ParsedExpression& expression) {
    if (auto* parameter = As<duckdb::ParameterExpression>(expression)) return RewriteParameter(*parameter);
    if (auto* cast = As<CastExpression>(expression)) return RewriteCast(*cast);
    if (auto* call = As<FunctionExpression>(expression)) return RewriteCall(*call);
    if (auto* subquery = As<duckdb::SubqueryExpression>(expression)) return RewriteAny(*subquery);
    if (auto* window = As<duckdb::WindowExpression>(expression)) {
      OrderNulls(window->orders);
      OrderNulls(window->arg_orders);
      if (window->function_name == "sum") window->function_name = "pg_sum";
    }
    if (expression.GetExpressionType() == duckdb::ExpressionType::ARRAY_EXTRACT)
      RewriteSubscript(expression.Cast<duckdb::OperatorExpression>().children);
    if (const auto* column = As<duckdb::ColumnRefExpression>(expression);
        column != nullptr && !column->IsQualified() && column->GetColumnName() == "current_catalog")
      return ConstantOf(database_);
    return nullptr;
  }

  [[nodiscard]] ExpressionPtr RewriteParameter(const duckdb::ParameterExpression& parameter) const {
    const size_t index = ParseNumber<size_t>(parameter.identifier).value_or(0) - 1;
    if (parameters_.values) {
      if (index >= parameters_.values->size())
        throw StateError("42P02", "there is no value for parameter ${}", parameter.identifier);
      // Text takes the type that its place asks for, as a string in the SQL does.
      const Value& value = (*parameters_.values)[index];
      const bool is_open = value.type() == LogicalType::VARCHAR || value.type() == LogicalType::SQLNULL;
      return is_open ? ConstantOf(value.IsNull() ? Value() : value) : CastOf(ConstantOf(value), value.type());
    }
    const auto type =
        parameters_.types && index < parameters_.types->size() ? TypeOfOid((*parameters_.types)[index]) : std::nullopt;
    return type && *type != LogicalType::VARCHAR ? Shielded(*CastOf(parameter.Copy(), *type)) : nullptr;
  }

  ExpressionPtr RewriteCast(CastExpression& cast) const {
    using enum LogicalTypeId;
    const std::string name = WrittenName(cast.cast_type);
    const auto as_text = [&] { return CallOf("pg_cast", std::move(cast.child), CastOf(ConstantOf(Value()), VARCHAR)); };
    if (parameters_.types && cast.child->GetExpressionClass() == ExpressionClass::PARAMETER &&
        !name.starts_with("reg") && name != kLimitedTextType)
      return Shielded(
          *CastOf(std::move(cast.child), name == kAnyNumericType ? LogicalType::DECIMAL(1, 0) : cast.cast_type));
    if (name == kAnyNumericType) return CallOf("pg_numeric", std::move(cast.child));
    if (name == kLimitedTextType)
      return CallOf("left", as_text(),
                    duckdb::UnboundType::GetTypeExpression(cast.cast_type)
                        ->Cast<duckdb::TypeExpression>()
                        .GetChildren()
                        .at(0)
                        ->Copy());
    if (!LookedUpKind(cast).empty())
      return CallOf("tarn_pg_oid", ConstantOf(name), as_text(), ConstantOf(Value::BOOLEAN(false)));
    if (IsAnyOf(name, {"regproc", "regprocedure"}))
      return CallOf("replace", as_text(), ConstantOf("pg_catalog."), ConstantOf(""));
    const auto text = TextIn(*cast.child);
    const LogicalTypeId type = Resolved(cast.cast_type).id();
    const bool may_differ =
        text ? MayBeMisread(*text) &&
                   std::ranges::contains(std::array{BLOB, LIST, DATE, TIME, TIMESTAMP, TIMESTAMP_TZ}, type)
             : std::ranges::contains(std::array{BLOB, LIST, TIMESTAMP, VARCHAR}, type);
    if (!may_differ || cast.try_cast || cast.child->GetExpressionClass() == ExpressionClass::PARAMETER) return nullptr;
    return CallOf("pg_cast", std::move(cast.child), CastOf(ConstantOf(Value()), cast.cast_type));
  }

  /// A negative subscript finds nothing, and those of the catalog's vectors start at 0.
  static void RewriteSubscript(duckdb::vector<ExpressionPtr>& parts) {
    const auto* column = As<duckdb::ColumnRefExpression>(*parts[0]);
    const Value* index = ConstantIn(*parts[1]);
    if (column != nullptr && IsAnyOf(column->GetColumnName(), {"indkey", "indoption", "indclass", "indcollation"}))
      parts[1] = FillExpression("place + 1", {{{"place", parts[1].get()}}});
    else if (index != nullptr && !index->IsNull() && index->type().IsIntegral() && !IsPositive(*parts[1]))
      parts[1] = ConstantOf(Value::INTEGER(0));
  }

  /// `x = ANY (array)`, which the parser has made a subquery, becomes IN if the array's elements are known.
  static ExpressionPtr RewriteAny(duckdb::SubqueryExpression& any) {
    auto* select =
        any.subquery_type == duckdb::SubqueryType::ANY ? As<duckdb::SelectNode>(*any.subquery->node) : nullptr;
    auto* unnest = select != nullptr && select->from_table->type == duckdb::TableReferenceType::EMPTY_FROM &&
                           !select->where_clause && select->modifiers.empty()
                       ? As<FunctionExpression>(*select->select_list[0])
                       : nullptr;
    // One that the user wrote has a place in the text.
    if (unnest == nullptr || unnest->function_name != "unnest" || unnest->GetQueryLocation().IsValid()) return nullptr;
    ExpressionPtr& array = unnest->children[0];
    // DuckDB allows no subquery in the condition of an outer join, where a column of arrays is usual.
    if (any.comparison_type == duckdb::ExpressionType::COMPARE_EQUAL &&
        array->GetExpressionClass() == duckdb::ExpressionClass::COLUMN_REF && !any.child->HasSubquery())
      return FillExpression(
          "CASE WHEN len(given) = 0 THEN false ELSE "
          "list_contains(given, sought) OR CASE WHEN list_count(given) = len(given) THEN false END END",
          {{{"given", array.get()}, {"sought", any.child.get()}}});
    const Value* value = ConstantIn(*array);
    const bool has_values = value != nullptr && !value->IsNull() &&
                            (value->type() == LogicalType::VARCHAR || value->type().id() == LogicalTypeId::LIST);
    if (any.comparison_type != duckdb::ExpressionType::COMPARE_EQUAL ||
        (!has_values && array->GetExpressionType() != duckdb::ExpressionType::ARRAY_CONSTRUCTOR)) {
      if (TextIn(*array) || array->GetExpressionClass() == ExpressionClass::PARAMETER) {
        array = CallOf("pg_cast", std::move(array), CallOf("list_value", any.child->Copy()));
        return nullptr;
      }
      return FillExpression("CASE WHEN given IS NOT NULL THEN test END", {{{"given", array.get()}, {"test", &any}}});
    }
    auto in = duckdb::make_uniq<duckdb::OperatorExpression>(duckdb::ExpressionType::COMPARE_IN, std::move(any.child));
    if (!has_values) {
      std::ranges::move(array->Cast<duckdb::OperatorExpression>().children, std::back_inserter(in->children));
    } else if (const auto text = TextIn(*array)) {
      for (const auto& element : SplitArray(*text))
        in->children.push_back(ConstantOf(element ? Value(*element) : Value()));
    } else {
      for (const Value& element : duckdb::ListValue::GetChildren(*value)) in->children.push_back(ConstantOf(element));
    }
    return in->children.size() > 1 ? ExpressionPtr(std::move(in)) : ConstantOf(Value::BOOLEAN(false));
  }

  /// The seconds have their fraction, and no field divides as an integer.
  static ExpressionPtr RewriteDatePart(FunctionExpression& call) {
    const std::string field = Lower(TextIn(*call.children[0]).value_or(""));
    const Blanks blanks{{{"moment", call.children[1].get()}, {"whole", &call}}};
    const char* type = call.schema.empty() ? "DOUBLE" : "DECIMAL(18,6)";
    if (IsAnyOf(field, {"second", "seconds", "sec", "secs", "s"}))
      return FillExpression(Format("(date_part('microseconds', moment) * 0.000001)::{}", type), blanks);
    if (IsAnyOf(field, {"millisecond", "milliseconds", "ms"}))
      return FillExpression(Format("(date_part('microseconds', moment) * 0.001)::{}", type), blanks);
    return CastOf(call.Copy(), call.schema.empty() || IsAnyOf(field, {"epoch", "julian"}) ? LogicalType::DOUBLE
                                                                                          : LogicalType::HUGEINT);
  }

  ExpressionPtr RewriteCall(FunctionExpression& call) {
    OrderNulls(call.order_bys->orders);
    if (!IsAnyOf(call.schema, {"", DEFAULT_SCHEMA, "information_schema"})) return nullptr;
    std::string& name = call.function_name;
    duckdb::vector<ExpressionPtr>& arguments = call.children;
    static const std::map<std::string, std::string> kRenamed = {{"sum", "pg_sum"},
                                                                {"substr", "substring"},
                                                                {"json_build_object", "json_object"},
                                                                {"json_build_array", "json_array"}};
    if (kRenamed.contains(name)) name = kRenamed.at(name);
    if (name == "date_part" && arguments.size() == 2) return RewriteDatePart(call);
    if (name == "format" && !arguments.empty()) {
      duckdb::vector<ExpressionPtr> values;
      for (ExpressionPtr& value : arguments | std::views::drop(1))
        values.push_back(CallOf("pg_cast", std::move(value), CastOf(ConstantOf(Value()), LogicalType::VARCHAR)));
      return CallOf("pg_format", std::move(arguments[0]),
                    duckdb::make_uniq<FunctionExpression>("list_value", std::move(values)));
    }
    // The usual way to round a double goes by its decimal digits.
    if (const auto* inner = arguments.empty() ? nullptr : As<FunctionExpression>(*arguments[0]);
        inner != nullptr && inner->function_name == "pg_numeric" && IsAnyOf(name, {"round", "trunc"}))
      arguments[0] = FillExpression("number::VARCHAR::DECIMAL(38,18)", {{{"number", inner}}});
    // An open parameter in arithmetic takes the type of the other side.
    for (size_t i = 0; parameters_.types && arguments.size() == 2 && i < 2 && IsAnyOf(name, {"+", "-", "*", "/", "%"});
         ++i) {
      if (arguments[i]->GetExpressionClass() == ExpressionClass::PARAMETER &&
          arguments[1 - i]->GetExpressionClass() != ExpressionClass::PARAMETER)
        arguments[i] = Shielded(*CallOf("tarn_pg_operand", std::move(arguments[i]), arguments[1 - i]->Copy()));
    }
    const Macro* macro = FindMacro(name, arguments.size());
    return macro == nullptr || IsSameInDuckDb(name, arguments) ? nullptr : Expand(*macro, arguments);
  }

  ExpressionPtr Expand(const Macro& macro, const duckdb::vector<ExpressionPtr>& arguments) {
    // A macro may use an argument several times, so nested calls could multiply without end.
    constexpr size_t kMostNodes = 2'000'000;
    Blanks blanks;
    for (const auto& [parameter, argument] : std::views::zip(macro.parameters, arguments))
      blanks.expressions[parameter] = argument.get();
    ExpressionPtr expanded = FillExpression(*macro.body, blanks);
    if (expanded_nodes_ += CountNodes(*expanded); expanded_nodes_ > kMostNodes)
      throw StateError("54001", "the statement's functions are nested too deeply; use a subquery");
    return expanded;
  }

  /// Any function can be a table of one column, which the table's alias then names too.
  static void RewriteTableFunction(TableRefPtr& table, duckdb::TableFunctionRef& function) {
    auto* call = As<FunctionExpression>(*function.function);
    if (call == nullptr) return;
    const std::string name = call->function_name;
    const std::string alias = table->alias.empty() ? name : table->alias;
    duckdb::vector<std::string> columns = table->column_name_alias;
    if (IsAnyOf(name, {"generate_series", "unnest"})) {
      if (columns.empty() && !table->alias.empty()) table->column_name_alias = {alias};
      return;
    }
    if (FindCatalogView("", name) != nullptr && name.starts_with("pg_")) {
      auto named = duckdb::make_uniq<duckdb::BaseTableRef>();
      named->table_name = name;
      table = std::move(named);
    } else if (FindMacro(name, call->children.size()) != nullptr || name == "current_schema") {
      table = duckdb::make_uniq<duckdb::SubqueryRef>(
          FillQuery(Format("SELECT given AS {}", SqlIdentifier(alias)), {{{"given", call}}}));
    } else {
      return;
    }
    table->alias = alias;
    table->column_name_alias = std::move(columns);
  }

  const Parameters& parameters_;
  const std::string& database_;
  bool reads_catalog_ = false;
  size_t expanded_nodes_ = 0;
};

/// The SQL of a query, or of an expression, after rewriting. It stays as it is if nothing changes.
std::string RewriteText(std::string_view sql, bool is_query, const std::string& database) {
  const std::string query = ToDuckDialect(RespellNames(is_query ? std::string(sql) : Format("SELECT ({}) AS kept", sql),
                                                       [](const auto&) { return false; }));
  duckdb::Parser parser;
  parser.ParseQuery(query);
  if (parser.statements.size() != 1 || parser.statements[0]->type != duckdb::StatementType::SELECT_STATEMENT)
    return std::string(sql);
  auto& select = parser.statements[0]->Cast<duckdb::SelectStatement>();
  const auto print = [&] {
    return is_query ? select.ToString() : select.node->Cast<duckdb::SelectNode>().select_list[0]->ToString();
  };
  const std::string before = print();
  const Parameters none;
  Rewriter rewriter(none, database);
  rewriter.Walk(select);
  std::string after = print();
  if (rewriter.reads_catalog() || after.contains("tarn_pg_"))
    throw StateError("0A000",
                     "a view or a check cannot use PostgreSQL's catalog or settings, which other clients do not have");
  return after == before ? std::string(sql) : after;
}

}  // namespace

void Rewrite(ClientContext& context, duckdb::SQLStatement& statement, const Parameters& parameters,
             const std::string& database) {
  // The parameters of SQL's own PREPARE get their values later.
  const Parameters none;
  const Parameters& given = statement.type == duckdb::StatementType::PREPARE_STATEMENT ? none : parameters;
  Rewriter rewriter(given, database);
  rewriter.Walk(statement);
  if (given.values) statement.named_param_map.clear();
  if (auto* insert = As<duckdb::InsertStatement>(statement)) rewriter.RenameDatabase(insert->catalog);
  if (auto* update = As<duckdb::UpdateStatement>(statement)) rewriter.VisitTable(update->table);
  if (auto* deletion = As<duckdb::DeleteStatement>(statement)) rewriter.VisitTable(deletion->table);
  if (auto* merge = As<duckdb::MergeIntoStatement>(statement)) rewriter.VisitTable(merge->target);
  if (rewriter.reads_catalog()) ExpandCatalogViews(statement);
  ReadLiterals(context, statement);
}

std::string RewriteStoredSql(const std::string& statement, const std::string& database) {
  Tokens tokens(statement);
  if (!tokens.Accept("CREATE OR REPLACE") && !tokens.Accept("CREATE") && !tokens.Accept("ALTER")) return statement;
  while (tokens.Accept("LOCAL") || tokens.Accept("TEMP") || tokens.Accept("TEMPORARY")) {
  }
  if (!tokens.Peek(-1).Is("ALTER")) tokens.Accept("MATERIALIZED");
  const bool is_stored_view = tokens.Peek().Is("VIEW") && !tokens.Peek(-1).IsAny({"TEMP", "TEMPORARY", "ALTER"});
  const bool may_have_query = tokens.Peek().IsAny({"VIEW", "TABLE"}) && !tokens.Peek(-1).Is("ALTER");
  std::string rewritten;
  size_t copied = 0;
  for (int depth = 0; !tokens.AtEnd();) {
    const Token& token = tokens.Next();
    depth += static_cast<int>(token.Is("(")) - static_cast<int>(token.Is(")"));
    if (token.Is("AS") && depth == 0 && may_have_query)
      return is_stored_view ? Format("{} {}", statement.substr(0, token.end),
                                     RewriteText(tokens.Rest(), /*is_query=*/true, database))
                            : statement;
    if (token.Is("CHECK") && tokens.Peek().Is("(")) {
      const size_t begin = tokens.Peek().end;
      tokens.SkipGroup();
      const size_t end = std::max(begin, tokens.Peek(-1).begin);
      rewritten += statement.substr(copied, begin - copied) +
                   RewriteText(statement.substr(begin, end - begin), /*is_query=*/false, database);
      copied = end;
    } else if (token.Is("~") || (token.Is("/") && !tokens.Accept("/"))) {
      throw StateError("0A000", "{} here would not mean what it does in PostgreSQL; call {} instead", token.value,
                       token.Is("/") ? "pg_divide(a, b)" : "regexp_extract or LIKE");
    }
  }
  return rewritten + statement.substr(copied);
}

}  // namespace tarn::postgres
