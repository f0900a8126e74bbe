#include "tarn/sql/ingest_rows.h"

#include <map>
#include <ranges>

#include "tarn/base/format.h"
#include "tarn/base/parallel.h"
#include "tarn/engine/default_values.h"
#include "tarn/sql/cell_writer.h"
#include "tarn/sql/load_inputs.h"
#include "tarn/sql/load_sql.h"

namespace tarn {
namespace {

enum class Change : uint8_t { kUpsert, kDelete, kNone };

Change ChangeOf(std::string_view word) {
  const auto is = [&](std::string_view known) { return EqualsIgnoringCase(word, known); };
  if (is("DELETE")) return Change::kDelete;
  if (is("UPDATE_BEFORE")) return Change::kNone;
  if (word.empty() || is("INSERT") || is("UPDATE_AFTER")) return Change::kUpsert;
  throw Error(ErrorKind::kInvalidInput, "{} cannot be {:?}; use INSERT, UPDATE_AFTER, UPDATE_BEFORE or DELETE",
              kChangeTypeColumn, Utf8Prefix(word, 60));
}

bool IsRecordsFault(const Error& error) {
  return error.kind() == ErrorKind::kInvalidInput || error.kind() == ErrorKind::kCorrupt;
}

/// Visits each row of a block, out of its envelope if it has one, and tells `fail` of the records that cannot be read.
void ForEachRow(const RecordBlock& block, const RowShape& shape, const std::function<void(size_t, const Cell&)>& visit,
                const std::function<void(size_t, const Error&)>& fail) {
  std::optional<DebeziumReader> envelopes;
  if (shape.debezium) envelopes.emplace(*shape.debezium, shape.columns);
  size_t index = 0;
  const RecordFormat::Visit unwrap = [&](const Cell& record) {
    if (const Cell* row = envelopes ? envelopes->RowOf(record) : &record) visit(index, *row);
  };
  for (; index < block.size(); ++index) {
    try {
      block.format->Parse(block.text, index, unwrap);
    } catch (const Error& error) {
      if (!IsRecordsFault(error)) throw Error(error.kind(), "{}: {}", block.PlaceOf(index).ToString(), error.what());
      fail(index, error);
    }
  }
}

/// Variants go through their own type on the way to their stored bytes.
Vector Stored(ClientContext& context, Vector& values, const Field& column, idx_t count) {
  const LogicalType type = ToDuckType(StoredForm(column).type);
  if (type == values.GetType()) return {values};
  Vector stored(type);
  duckdb::VectorOperations::Cast(context, values, stored, count);
  return stored;
}

void KeepOnly(RowBlock& block, const std::vector<bool>& kept) {
  SelectionVector selected(kept.size());
  idx_t count = 0;
  for (idx_t row = 0; row < kept.size(); ++row) {
    if (!kept[row]) continue;
    block.deletes[count] = block.deletes[row];
    selected.set_index(count++, row);
  }
  block.deletes.resize(count);
  if (count < kept.size()) block.rows->Slice(selected, count);
}

class BlockConverter {
 public:
  BlockConverter(ClientContext& context, const RecordBlock& block, const RowShape& shape,
                 const std::vector<TextColumn>& columns)
      : context_(context), block_(block), shape_(shape), columns_(columns), values_(columns.size()) {
    duckdb::vector<LogicalType> types;
    for (const Field& column : shape.columns) {
      types.push_back(AsText(column.type));
      defaults_.push_back(column.write_default && !shape.partial
                              ? std::optional(DefaultValue(column, &Field::write_default).ToString())
                              : std::nullopt);
    }
    text_.Initialize(context, types);
  }

  RowBlock Run() && {
    ForEachRow(
        block_, shape_, [&](size_t index, const Cell& row) { Add(index, row); },
        [&](size_t index, const Error& error) { Reject(index, error.what()); });
    result_.rows = std::make_unique<DataChunk>();
    std::vector<bool> kept(indexes_.size(), true);
    for (size_t i = 0; i < columns_.size(); ++i) result_.rows->data.push_back(Cast(i, kept));
    result_.rows->SetCardinality(indexes_.size());
    KeepOnly(result_, kept);
    result_.bad.assign_range(std::views::values(bad_));
    return std::move(result_);
  }

 private:
  void Reject(size_t index, const std::string& cause) {
    bad_.try_emplace(index, block_.PlaceOf(index).ToString(),
                     std::string(block_.text.TextOf(block_.text.records[index])), cause);
  }

  /// Fills `values_`.
  Change Arrange(const Cell& row) {
    std::ranges::fill(values_, nullptr);
    Change change = Change::kUpsert;
    for (size_t i = 0; i < row.items.size(); ++i) {
      const Cell& item = row.items[i];
      const Field* column = i < shape_.columns.size() && shape_.columns[i].name == item.key
                                ? &shape_.columns[i]
                                : FindField(shape_.columns, item.key);
      if (column != nullptr && std::exchange(values_[column - shape_.columns.data()], &item) != nullptr)
        throw Error(ErrorKind::kInvalidInput, "column {} is given twice", item.key);
      if (column != nullptr || item.kind == Cell::Kind::kNull) continue;
      if (EqualsIgnoringCase(item.key, kChangeTypeColumn))
        change = ChangeOf(item.text);
      else if (!IsChangeColumn(item.key))
        throw Error(ErrorKind::kInvalidInput, "the table has no column {}; --evolve adds new columns", item.key);
    }
    return change;
  }

  void Add(size_t index, const Cell& row) {
    const Change change = Arrange(row);
    if (change == Change::kNone) return;
    for (size_t i = 0; i < columns_.size(); ++i) {
      Cell filler;
      if (const auto& usual = defaults_[i]; values_[i] == nullptr && usual)
        filler = {.kind = Cell::Kind::kText, .text = *usual, .type = &shape_.columns[i].type};
      const Cell* value = values_[i] != nullptr ? values_[i] : &filler;
      if (!shape_.identifies[i] &&
          (change == Change::kDelete || (shape_.partial && value->kind == Cell::Kind::kNull))) {
        FlatVector::SetNull(text_.data[i], indexes_.size(), true);
        continue;
      }
      WithContext([&] { return "column " + shape_.columns[i].name; },
                  [&] { writer_.Write(columns_[i], *value, text_.data[i], indexes_.size()); });
    }
    indexes_.push_back(index);
    result_.deletes.push_back(change == Change::kDelete ? 1 : 0);
  }

  Vector Cast(size_t i, std::vector<bool>& kept) {
    const Field& column = shape_.columns[i];
    Vector typed(ToDuckType(column.type));
    std::string error;
    if (duckdb::VectorOperations::TryCast(context_, text_.data[i], typed, kept.size(), &error))
      return Stored(context_, typed, column, kept.size());
    for (idx_t row = 0; row < kept.size(); ++row) {
      const Value text = text_.data[i].GetValue(row);
      if (Value value; text.TryCastAs(context_, typed.GetType(), value, &error)) continue;
      kept[row] = false;
      Reject(indexes_[row], Format("column {}: {:?} does not fit type {}", column.name, Utf8Prefix(text.ToString(), 60),
                                   ToString(column.type)));
    }
    return Stored(context_, typed, column, kept.size());
  }

  ClientContext& context_;
  const RecordBlock& block_;
  const RowShape& shape_;
  const std::vector<TextColumn>& columns_;
  std::vector<std::optional<std::string>> defaults_;
  std::vector<const Cell*> values_;
  CellWriter writer_;
  DataChunk text_;
  std::vector<size_t> indexes_;  ///< Each row's record.
  std::map<size_t, BadRecord> bad_;
  RowBlock result_;
};

}  // namespace

bool IsChangeColumn(std::string_view name) {
  return EqualsIgnoringCase(name, kChangeTypeColumn) || name == "_change_ordinal" || name == "_commit_snapshot_id";
}

ColumnSurvey SurveyRecords(const SourceBatch& batch, const RowShape& shape, size_t threads) {
  std::vector<ColumnSurvey> surveys(batch.blocks.size());
  ParallelFor(surveys.size(), threads, [&](size_t i) {
    const RecordBlock& block = batch.blocks[i];
    for (const std::string& name : block.format->header()) surveys[i].FieldNamed(name);
    ForEachRow(
        block, shape,
        [&](size_t index, const Cell& row) {
          surveys[i].Add(row, block.PlaceOf(index), block.format->suggests_decimal_point());
        },
        [](size_t, const Error&) {});
  });
  ColumnSurvey all;
  for (const ColumnSurvey& survey : surveys) all.Merge(survey);
  return all;
}

std::vector<RowBlock> ReadRecords(ClientContext& context, const SourceBatch& batch, const RowShape& shape,
                                  const ColumnSurvey* survey, const TextOptions& options) {
  std::vector<TextColumn> columns;
  columns.reserve(shape.columns.size());
  for (const Field& column : shape.columns)
    columns.push_back(PlanColumn(column, survey != nullptr ? survey->Find(column.name) : nullptr, survey, options));
  std::vector<RowBlock> blocks(batch.blocks.size());
  ParallelFor(blocks.size(), context.db->NumberOfThreads(),
              [&](size_t i) { blocks[i] = BlockConverter(context, batch.blocks[i], shape, columns).Run(); });
  return blocks;
}

QueriedRows::QueriedRows(Lake& lake, const SourceBatch& batch)
    : session_(lake),
      source_(batch.parquet.empty() ? Format("({})", batch.query) : ReadParquetSql(batch.parquet)),
      place_(batch.parquet.empty() ? "'the source table'" : kParquetPlaceSql) {
  session_.WithConnection([&](duckdb::Connection& connection) {
    const auto described = connection.Prepare("FROM " + source_);
    if (described->HasError()) described->GetErrorObject().Throw();
    for (const auto& [name, type] : std::views::zip(described->GetNames(), described->GetTypes())) {
      has_change_type_ |= EqualsIgnoringCase(name, kChangeTypeColumn);
      if (IsChangeColumn(name)) continue;
      columns_.push_back(ToIcebergField(name, type));
      types_.push_back(type);
    }
  });
}

void QueriedRows::Read(const RowShape& shape, const std::function<void(RowBlock&)>& visit) {
  const std::string change = has_change_type_ ? Format("coalesce({}::VARCHAR, '')", kChangeTypeColumn) : "''";
  std::vector<std::string> values;
  std::vector<std::string> faults = {"NULL"};
  for (const auto& [i, column] : std::views::enumerate(shape.columns)) {
    const Field* given = FindField(columns_, column.name);
    const LogicalType type = ToDuckType(column.type);
    const std::string value =
        given != nullptr ? Quote(given->name, '"')
                         : (shape.partial ? Value(type) : DefaultValue(column, &Field::write_default)).ToSQLString();
    values.push_back(Format("TRY_CAST({} AS {})", value, type.ToString()));
    Field checked = column;
    checked.required &= shape.identifies[i] || !shape.partial;
    const std::string fault = MisfitSql(value, given != nullptr ? types_[given - columns_.data()] : type, checked);
    if (!fault.empty())
      faults.push_back(shape.identifies[i] ? fault : Format("if(upper({}) = 'DELETE', NULL, {})", change, fault));
  }
  const std::string fault = Format("coalesce({})::VARCHAR", Join(faults, ", "));
  const std::string sql = Format(
      "SELECT {0}, {1}, {2}, if({2} IS NULL, NULL, [{3}, to_json(tarn_record)::VARCHAR]) FROM {4} AS tarn_record",
      Join(values, ", "), change, fault, place_, source_);
  session_.WithConnection([&](duckdb::Connection& connection) {
    const auto result = connection.SendQuery(sql);
    const size_t width = shape.columns.size();
    for (auto chunk = result->HasError() ? nullptr : result->Fetch(); chunk; chunk = result->Fetch()) {
      RowBlock block{std::make_unique<DataChunk>()};
      std::vector<bool> kept;
      for (size_t i = 0; i < width; ++i)
        block.rows->data.push_back(Stored(*connection.context, chunk->data[i], shape.columns[i], chunk->size()));
      block.rows->SetCardinality(*chunk);
      for (idx_t row = 0; row < chunk->size(); ++row) {
        const Change kind = ChangeOf(BytesOf(FlatVector::GetData<duckdb::string_t>(chunk->data[width])[row]));
        block.deletes.push_back(kind == Change::kDelete ? 1 : 0);
        kept.push_back(kind != Change::kNone && FlatVector::IsNull(chunk->data[width + 1], row));
        if (kept.back() || kind == Change::kNone) continue;
        const auto about = duckdb::ListValue::GetChildren(chunk->GetValue(width + 2, row));
        block.bad.push_back({about[0].ToString(), about[1].ToString(), chunk->GetValue(width + 1, row).ToString()});
      }
      KeepOnly(block, kept);
      visit(block);
    }
    if (result->HasError()) result->ThrowError();
  });
}

}  // namespace tarn
