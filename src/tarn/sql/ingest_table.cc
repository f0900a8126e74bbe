#include "tarn/sql/ingest_table.h"

#include <numeric>

#include "tarn/base/error.h"
#include "tarn/base/text.h"
#include "tarn/engine/table_index.h"
#include "tarn/engine/type_mapping.h"
#include "tarn/sql/column_definitions.h"
#include "tarn/sql/constraints.h"
#include "tarn/sql/lake_table.h"
#include "tarn/sql/load_sql.h"
#include "tarn/sql/table_names.h"

namespace tarn {
namespace {

KeyHash HashOf(const Bookmark& file) { return KeyHash::Of(file.name, 0); }

}  // namespace

IngestTable::IngestTable(Session& session, const IngestRequest& request)
    : session_(session), request_(request), order_column_(request.order_by) {
  session.WithConnection([&](duckdb::Connection&) { name_ = ParseDottedName(request.load.table); });
  std::ignore = LayoutClauses(request.load, layout_);
  if (request.debezium && order_column_.starts_with("source.")) order_column_[order_column_.find('.')] = '_';
}

StagedTable* IngestTable::Find() const {
  StagedTable* staged = nullptr;
  session_.InTransaction([&](ClientContext& context) {
    if (duckdb::CatalogEntry* entry = FindRelation(context, name_)) staged = &LakeTable::Writable(*entry).staged();
  });
  return staged;
}

std::vector<std::string> IngestTable::ColumnNames() const {
  std::vector<std::string> names;
  session_.InTransaction([&](ClientContext& context) {
    if (duckdb::CatalogEntry* entry = FindRelation(context, name_))
      names = SqlNames(LakeTable::Writable(*entry).source()->schema.fields);
  });
  return names;
}

std::vector<std::optional<int64_t>> IngestTable::Positions(const std::vector<Bookmark>& bookmarks) const {
  std::vector<std::optional<int64_t>> positions(bookmarks.size());
  session_.InTransaction([&](ClientContext& context) {
    duckdb::CatalogEntry* entry = FindRelation(context, name_);
    if (entry == nullptr) return;
    const Table& table = LakeTable::Writable(*entry).source()->table;
    TableState state = TableState::Of(table.metadata(), kMainBranch);
    std::map<KeyHash, size_t> files;
    for (size_t i = 0; i < bookmarks.size(); ++i) {
      if (bookmarks[i].is_file)
        files[HashOf(bookmarks[i])] = i;
      else
        positions[i] = ParseNumber<int64_t>(state.offsets[bookmarks[i].name]);
    }
    if (files.empty()) return;
    const std::vector<int64_t> marks =
        MarksOf(context, table).Find(state, std::vector(std::from_range, std::views::keys(files)));
    for (const auto& [i, mark] : std::views::zip(std::views::values(files), marks)) {
      if (mark != INT64_MIN) positions[i] = mark;
    }
  });
  return positions;
}

SourceProgress IngestTable::ProgressOf(const SourceBatch& batch) {
  SourceProgress progress;
  for (const auto& [bookmark, move] : batch.moves) {
    if (bookmark.is_file)
      progress.marks.push_back(Mark(HashOf(bookmark), move.to));
    else
      progress.offsets[bookmark.name] = std::to_string(move.to);
  }
  return progress;
}

void IngestTable::Reconcile(std::vector<std::string>& notes) const {
  const Table table = Find()->table();
  CheckSameLayout(layout_, table);
  const Schema& schema = table.metadata().schema();
  const std::string alter = "ALTER TABLE " + QuoteDottedName(name_);
  std::vector<FieldId> key;
  for (const std::string& name : request_.key) {
    const Field* column = FindField(schema.fields, name);
    if (column == nullptr)
      throw Error(ErrorKind::kInvalidInput, "--key names the column {}, which table {} lacks", name, table.name());
    key.push_back(column->id);
  }
  if (!key.empty() && schema.identifier_field_ids.empty()) {
    session_.Query(Format("{} ADD PRIMARY KEY ({})", alter, JoinEach(request_.key, ", ", SqlName)));
    notes.push_back(Format("table {} now has the key {}", table.name(), Join(request_.key, ", ")));
  } else if (!key.empty() && !std::ranges::is_permutation(key, schema.identifier_field_ids)) {
    throw Error(ErrorKind::kInvalidInput, "table {} has the key {}; leave out --key", table.name(), KeySql(schema));
  } else if (schema.identifier_field_ids.empty() && (request_.partial || request_.debezium || !order_column_.empty())) {
    throw Error(ErrorKind::kInvalidInput,
                "table {} has no key, which --order-by, --partial and --debezium need; pass --key", table.name());
  }
  const auto order = table.metadata().properties.find(property::kOrderBy);
  if (order_column_.empty() ||
      (order != table.metadata().properties.end() && EqualsIgnoringCase(order->second, order_column_)))
    return;
  if (order != table.metadata().properties.end())
    throw Error(ErrorKind::kInvalidInput, "table {} orders its records by {}; leave out --order-by", table.name(),
                order->second);
  if (request_.debezium && FindField(schema.fields, order_column_) == nullptr &&
      (order_column_.starts_with("source_") || order_column_ == "ts_ms"))
    session_.Query(Format("{} ADD COLUMN {} BIGINT", alter, SqlName(order_column_)));
  session_.Query(Format("{} SET TBLPROPERTIES ('{}' = {})", alter, property::kOrderBy, Quote(order_column_, '\'')));
  notes.push_back(Format("table {} now orders its records by {}", table.name(), order_column_));
}

void IngestTable::Create(const std::vector<Field>& columns) const {
  std::string key = JoinEach(request_.key, ", ", SqlName);
  if (const std::string& source = request_.load.files[0]; key.empty() && source.starts_with(kTableScheme))
    session_.InTransaction([&](ClientContext& context) {
      key = KeySql(FindLakeTable(context, ParseDottedName(source.substr(kTableScheme.size()))).source()->schema);
    });
  if (key.empty() && (request_.partial || request_.debezium || !order_column_.empty()))
    throw Error(ErrorKind::kInvalidInput, "--order-by, --partial and --debezium need a key; pass --key");
  LoadRequest load = request_.load;
  if (!order_column_.empty()) load.properties.push_back(Format("{}={}", property::kOrderBy, order_column_));
  if (request_.partial) load.properties.push_back(Format("{}=true", property::kPartial.key));
  TableDefinition checked;
  MakeSchemaFor(session_, name_);
  session_.Query(Format(
      "CREATE TABLE {} ({}{}){}", QuoteDottedName(name_),
      JoinEach(columns, ", ", [](const Field& column) { return Quote(column.name, '"') + ' ' + ToSql(column.type); }),
      key.empty() ? "" : Format(", PRIMARY KEY ({})", key), LayoutClauses(load, checked)));
}

void IngestTable::Define(const std::vector<Field>& columns, std::vector<std::string>& notes) const {
  if (StagedTable* staged = Find(); staged == nullptr) {
    Create(columns);
    notes.push_back("created table " + Find()->table().name());
  } else if (request_.load.evolve) {
    notes.append_range(AddMissingColumns(*staged, columns));
  }
}

std::vector<Field> IngestTable::ColumnsIn(const ColumnSurvey& survey) const {
  const StagedTable* staged = Find();
  std::vector<Field> columns;
  if (staged != nullptr && !request_.load.evolve) return columns;
  for (const ColumnSurvey& seen : survey.fields()) {
    const Field* known =
        staged != nullptr ? FindField(staged->table().metadata().schema().fields, seen.name()) : nullptr;
    const auto is_named = [&](const std::string& name) { return EqualsIgnoringCase(name, seen.name()); };
    const bool as_text = std::ranges::any_of(request_.load.text.text_columns, is_named);
    // Where a column can be added later, it waits for a value to show its type.
    if (known != nullptr)
      columns.push_back(WithNewFields(*known, seen));
    else if (IsChangeColumn(seen.name()) || (request_.load.evolve && !seen.shows_type()))
      continue;
    else
      columns.push_back(
          {.name = seen.name(),
           .type = as_text ? Type{.kind = TypeKind::kString} : seen.InferType(!request_.dead_letters.empty())});
    // A key cannot be floating-point, and data frames save whole numbers as 1.0.
    if (known == nullptr && columns.back().type.is_floating() && std::ranges::any_of(request_.key, is_named))
      columns.back().type = {.kind = TypeKind::kLong};
  }
  return columns;
}

RowShape IngestTable::Shape() const {
  RowShape shape{.partial = request_.partial, .debezium = request_.debezium};
  std::string order_column = order_column_;
  if (const StagedTable* staged = Find()) {
    const Schema& schema = staged->table().metadata().schema();
    const auto rules = KeyRules::Of(staged->table().metadata());
    const std::vector<Field> needed = rules ? RowKeys::FieldsFor(*rules, schema) : std::vector<Field>();
    shape.columns = schema.fields;
    for (const Field& column : schema.fields)
      shape.identifies.push_back(std::ranges::contains(needed, column.id, &Field::id));
    shape.partial |= rules && rules->partial;
    if (rules && rules->order) order_column = schema.Find(*rules->order)->name;
  }
  if (shape.debezium) {
    shape.debezium->order_column = order_column;
    shape.debezium->partial = shape.partial;
  }
  return shape;
}

}  // namespace tarn
