#include "tarn/ingest/ingest_table.h"

#include <numeric>

#include "tarn/base/error.h"
#include "tarn/base/text.h"
#include "tarn/engine/keys/table_index.h"
#include "tarn/engine/types/type_mapping.h"
#include "tarn/format/properties.h"
#include "tarn/ingest/load_table.h"
#include "tarn/ingest/untyped_fields.h"
#include "tarn/sql/catalog/lake_table.h"
#include "tarn/sql/catalog/table_names.h"
#include "tarn/sql/parse/column_definitions.h"
#include "tarn/sql/parse/constraints.h"
#include "tarn/table/operations/edit_metadata.h"
#include "tarn/table/operations/schema_editor.h"

namespace tarn {
namespace {

/// The first format version with timestamps of nanoseconds.
constexpr int kNanosecondVersion = 3;

/// A key of top-level columns, as paths.
std::vector<ColumnName> KeyNames(const std::vector<std::string>& columns) {
  return {std::from_range, columns | std::views::transform([](const std::string& name) { return ColumnName{name}; })};
}

bool NeedsKey(const RowBlock& block) {
  return std::ranges::any_of(block.events, [](const RowEvent& row) { return row.event.op != Event::Op::kTruncate; });
}

/// Widens the table's columns, and their parts, to those of `incoming` where Iceberg allows. Returns a note for each.
std::vector<std::string> WidenColumns(StagedTable& table, const std::vector<Field>& incoming) {
  SchemaEditor editor(table.table().metadata());
  std::vector<std::string> notes;
  ForEachField(incoming, [&](const FieldPath& path) {
    ColumnName name;
    for (const Field* part : path) {
      if (!name.empty() && path[name.size() - 1]->type.kind == TypeKind::kMap && part->name == "key") return;
      name.push_back(part->name);
    }
    const Field* known = editor.Find(name);
    const Type& type = path.back()->type;
    if (known == nullptr || type.kind == TypeKind::kUnknown || !Promotes(known->type, type)) return;
    notes.push_back(Format("widened column {} from {} to {}", ToString(path), ToString(known->type), ToString(type)));
    editor.Widen(name, type);
  });
  if (!notes.empty()) table.Stage(EditMetadata([updates = editor.Finish()](const TableMetadata&) { return updates; }));
  return notes;
}

}  // namespace

IngestTable::IngestTable(Session& session, const IngestRequest& request)
    : session_(session), request_(request), key_(request.key), order_column_(request.order_by) {
  session.WithConnection([&](duckdb::Connection&) { name_ = ParseDottedName(request.load.table); });
  layout_ = LayoutOf(request.load);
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

std::vector<std::optional<int64_t>> IngestTable::Offsets(const std::vector<OffsetKey>& offset_keys) const {
  std::vector<std::optional<int64_t>> positions(offset_keys.size());
  session_.InTransaction([&](ClientContext& context) {
    duckdb::CatalogEntry* entry = FindRelation(context, name_);
    if (entry == nullptr) return;
    const Table& table = LakeTable::Writable(*entry).source()->table;
    TableState state = TableState::Of(table.metadata(), kMainBranch);
    std::map<KeyHash, size_t> files;
    for (size_t i = 0; i < offset_keys.size(); ++i) {
      const auto& [name, kind] = offset_keys[i];
      if (kind == OffsetKey::Kind::kOffset)
        positions[i] = ParseNumber<int64_t>(state.offsets[name]);
      else if (kind == OffsetKey::Kind::kVersion1File)
        files[KeyHash::Of(name, 0)] = i;
      else if (const FileRecordPtr record = file_records_.Find(table, state, name))
        positions[i] = record->revision;
    }
    if (files.empty()) return;
    const std::vector<int64_t> tombstones =
        TombstonesOf(context, table).Find(state, std::vector(std::from_range, std::views::keys(files)));
    for (const auto& [i, mark] : std::views::zip(std::views::values(files), tombstones)) {
      if (mark != INT64_MIN) positions[i] = mark;
    }
  });
  return positions;
}

SourceProgress IngestTable::ProgressOf(const SourceBatch& batch) {
  SourceProgress progress;
  for (const auto& [offset_key, move] : batch.offsets) {
    if (move.file)
      progress.files.push_back(move.file);
    else
      progress.offsets[offset_key.name] = std::to_string(move.to);
  }
  return progress;
}

void IngestTable::LearnKey(const SourceBatch& batch) {
  if (!request_.debezium || !request_.key.empty()) return;
  const StagedTable* staged = Find();
  const bool has_key = staged != nullptr && !staged->table().metadata().schema().identifier_field_ids.empty();
  key_ = has_key ? std::vector<std::string>() : MessageKeyColumns(batch);
}

void IngestTable::RequireKey() const {
  const StagedTable* staged = Find();
  if (staged != nullptr ? !staged->table().metadata().schema().identifier_field_ids.empty() : !key_.empty()) return;
  if (request_.debezium)
    throw Error(ErrorKind::kInvalidInput,
                "--debezium needs a key, and neither table {} nor the messages have one; pass --key",
                request_.load.table);
  if (request_.partial || !order_column_.empty())
    throw Error(ErrorKind::kInvalidInput, "table {} has no key, which --order-by and --partial need; pass --key",
                request_.load.table);
}

void IngestTable::Reconcile(std::vector<std::string>& notes) const {
  const Table table = Find()->table();
  CheckSameLayout(layout_, table);
  const Schema& schema = table.metadata().schema();
  std::vector<FieldId> key;
  for (const std::string& name : key_) {
    const Field* column = FindField(schema.fields, name);
    if (column == nullptr)
      throw Error(ErrorKind::kInvalidInput, "the key has the column {}, which table {} lacks", name, table.name());
    key.push_back(column->id);
  }
  if (!key.empty() && schema.identifier_field_ids.empty()) {
    AddKey(*Find(), KeyNames(key_));
    notes.push_back(Format("table {} now has the key {}", table.name(), Join(key_, ", ")));
  } else if (!key.empty() && !std::ranges::is_permutation(key, schema.identifier_field_ids)) {
    throw Error(ErrorKind::kInvalidInput, "table {} has the key {}; leave out --key", table.name(), KeySql(schema));
  } else if (schema.identifier_field_ids.empty()) {
    // Debezium's next messages may bring one.
    if (!request_.debezium) RequireKey();
    return;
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
    std::ignore = AddMissingColumns(*Find(), {{.name = order_column_, .type = {.kind = TypeKind::kLong}}});
  const Properties ordering = {{std::string(property::kOrderBy), order_column_}};
  Find()->Stage(EditMetadata([ordering](const TableMetadata&) { return UpdateProperties(ordering); }));
  notes.push_back(Format("table {} now orders its records by {}", table.name(), order_column_));
}

void IngestTable::Create(const std::vector<Field>& columns) const {
  TableDefinition definition = layout_;
  definition.identifiers = KeyNames(key_);
  if (const std::string& source = request_.load.files[0]; key_.empty() && source.starts_with(kTableScheme))
    session_.InTransaction([&](ClientContext& context) {
      const Schema& schema =
          FindLakeTable(context, ParseDottedName(source.substr(kTableScheme.size()))).source()->schema;
      for (const FieldId id : schema.identifier_field_ids)
        definition.identifiers.emplace_back(std::from_range, schema.PathTo(id) | std::views::transform(&Field::name));
    });
  if (definition.identifiers.empty()) RequireKey();
  if (!order_column_.empty()) definition.properties[std::string(property::kOrderBy)] = order_column_;
  if (request_.partial) definition.properties[std::string(property::kPartial.key)] = "true";
  CreateTable(session_, name_, std::move(definition), columns);
  if (const std::string& source = request_.load.files[0]; source.starts_with(kTableScheme)) {
    StagedTable& made = *Find();
    session_.InTransaction([&](ClientContext& context) {
      EncryptLike(FindLakeTable(context, ParseDottedName(source.substr(kTableScheme.size()))).source()->table, made);
    });
  }
}

void IngestTable::Protect(const std::vector<std::string>& other) const {
  const StagedTable* own = Find();
  session_.InTransaction([&](ClientContext& context) {
    const auto own_place = PlaceInLake(context, name_);
    const auto place = PlaceInLake(context, other);
    if (!place) return;
    StagedTable& derived = place->Change(context).OpenUnderRules(place->name);
    if (own != nullptr) return EncryptLike(own->table(), derived);
    TableMetadata planned{.properties = layout_.properties};
    if (own_place) planned.properties.merge(own_place->Change(context).EncryptionOf(own_place->name.space));
    EncryptLike(derived.table().With(std::make_shared<const TableMetadata>(std::move(planned))), derived);
  });
}

void IngestTable::Define(const std::vector<Field>& columns, std::vector<std::string>& notes) const {
  if (StagedTable* staged = Find(); staged == nullptr) {
    Create(columns);
    notes.push_back("created table " + Find()->table().name());
  } else if (evolves()) {
    notes.append_range(WidenColumns(*staged, columns));
    notes.append_range(AddMissingColumns(*staged, columns));
  }
}

/// The highest that a new table may get.
int IngestTable::FormatVersion() const {
  if (const StagedTable* staged = Find()) return staged->table().metadata().format_version;
  const auto asked = layout_.properties.find(property::kFormatVersion);
  return asked != layout_.properties.end() ? ParseNumber<int>(asked->second).value_or(0) : kNanosecondVersion;
}

std::vector<Field> IngestTable::ColumnsIn(const ColumnSurvey& survey) const {
  const StagedTable* staged = Find();
  std::vector<Field> columns;
  if (staged != nullptr && !evolves()) return columns;
  const int format_version = FormatVersion();
  for (const ColumnSurvey& seen : survey.fields()) {
    const Field* known =
        staged != nullptr ? FindField(staged->table().metadata().schema().fields, seen.name()) : nullptr;
    const auto is_named = [&](const std::string& name) { return EqualsIgnoringCase(name, seen.name()); };
    // Where a column can be added later, it waits for a value to show its type.
    if (IsChangeColumn(seen.name()) || (evolves() && !seen.shows_type())) continue;
    Type type{.kind = TypeKind::kString};
    if (known != nullptr && !seen.declared())
      type = WithNewFields(*known, seen).type;
    else if (std::ranges::none_of(request_.load.text.text_columns, is_named))
      type = seen.InferType(!request_.dead_letters.empty());
    // A key cannot be floating-point, and data frames save whole numbers as 1.0.
    if (known == nullptr && type.is_floating() && std::ranges::any_of(key_, is_named)) type = {.kind = TypeKind::kLong};
    columns.push_back({.name = seen.name(), .type = ColumnType(std::move(type), format_version)});
  }
  return columns;
}

// Most batches of JSON or Avro fit the table as they are, and are read once.
std::vector<RowBlock> IngestTable::ReadBlocks(const SourceBatch& batch, std::vector<std::string>& notes) const {
  std::vector<RowBlock> blocks;
  const auto read = [&](const ColumnSurvey* survey) {
    const RowShape shape = Shape();
    blocks.clear();
    session_.InTransaction(
        [&](ClientContext& context) { blocks = ReadRecords(context, batch, shape, survey, request_.load.text); });
    if (request_.debezium && !shape.columns.empty() && shape.key.empty() && std::ranges::any_of(blocks, NeedsKey))
      RequireKey();
    return std::ranges::all_of(blocks, [](const RowBlock& block) { return block.bad.empty() && !block.outgrows; });
  };
  const bool has_csv =
      std::ranges::any_of(batch.blocks, [](const RecordBlock& block) { return !block.format->header().empty(); });
  if (Find() != nullptr && !has_csv && read(nullptr)) return blocks;
  const ColumnSurvey survey = SurveyRecords(batch, Shape(), session_.environment().threads);
  StagedTable* const old = Find();
  const FieldId last_old_id = old != nullptr ? old->table().metadata().last_column_id : FieldId{};
  if (old != nullptr) notes.append_range(RetypeUntypedFields(session_, *old, name_, survey));
  if (const std::vector<Field> columns = ColumnsIn(survey); !columns.empty()) Define(columns, notes);
  if (StagedTable* staged = Find()) MarkUntypedFields(*staged, last_old_id, survey, request_.load.text.text_columns);
  read(&survey);
  std::vector<Field> wider;
  for (const RowBlock& block : blocks) wider.append_range(block.wider);
  if (wider.empty()) return blocks;
  Define(wider, notes);
  read(&survey);
  return blocks;
}

RowShape IngestTable::Shape() const {
  RowShape shape{{.key = key_, .order_column = order_column_, .debezium = request_.debezium}, QuoteDottedName(name_)};
  shape.partial = request_.partial;
  shape.evolves = evolves();
  const StagedTable* staged = Find();
  if (staged == nullptr) return shape;
  const Schema& schema = staged->table().metadata().schema();
  const auto rules = KeyRules::Of(staged->table().metadata());
  const std::vector<Field> needed = rules ? RowKeys::FieldsFor(*rules, schema) : std::vector<Field>();
  session_.InTransaction(
      [&](ClientContext& context) { shape.columns = WithEvaluatedDefaults(context, staged->table().metadata()); });
  shape.key.clear();
  for (const Field& column : schema.fields) {
    shape.identifies.push_back(std::ranges::contains(needed, column.id, &Field::id));
    if (rules && column.id == rules->order)
      shape.order_column = column.name;
    else if (shape.identifies.back())
      shape.key.push_back(column.name);
  }
  shape.partial |= rules && rules->partial;
  return shape;
}

}  // namespace tarn
