#include "tarn/ingest/debezium.h"

#include <algorithm>

#include "tarn/base/base64.h"
#include "tarn/base/error.h"
#include "tarn/base/text.h"

namespace tarn {
namespace {

using Kind = Cell::Kind;

/// What PostgreSQL's connector sends for a large value that an update left alone.
constexpr std::string_view kUnavailable = "__debezium_unavailable_value";

const Cell& Member(const Cell& object, std::string_view key) {
  static const Cell kAbsent;
  const auto found = std::ranges::find(object.items, key, &Cell::key);
  return object.kind == Kind::kObject && found != object.items.end() ? *found : kAbsent;
}

std::string Bytes(const Cell& value) {
  auto bytes = FromBase64(value.text);
  if (!bytes) throw Error(ErrorKind::kInvalidInput, "{:?} is not Base64", Utf8Prefix(value.text, 60));
  return std::move(*bytes);
}

std::optional<Encoding> EncodingOf(const Cell& schema, int depth = 0) {
  const auto parameter = [&](std::string_view key) {
    return ParseNumber<int32_t>(Member(Member(schema, "parameters"), key).text).value_or(0);
  };
  if (auto named =
          Encoding::Named(Member(schema, "name").text, parameter("connect.decimal.precision"), parameter("scale")))
    return named;
  using enum TypeKind;
  static const std::map<std::string_view, TypeKind> kPlain = {
      {"int8", kInt},        {"int16", kInt},     {"int32", kInt},     {"int64", kLong},
      {"float", kFloat},     {"float32", kFloat}, {"double", kDouble}, {"float64", kDouble},
      {"boolean", kBoolean}, {"string", kString}, {"bytes", kBinary}};
  if (const auto plain = kPlain.find(Member(schema, "type").text); plain != kPlain.end())
    return Encoding{{.kind = plain->second}};
  const auto item =
      depth == 0 && Member(schema, "type").text == "array" ? EncodingOf(Member(schema, "items"), 1) : std::nullopt;
  if (!item) return std::nullopt;
  return Encoding{{.kind = kList, .fields = {{.name = "element", .type = item->type}}}, item->ticks_per_second};
}

}  // namespace

void DebeziumReader::Learn(const Cell& schema) {
  if (schema.text == schema_text_) return;
  schema_text_ = schema.text;
  encodings_.clear();
  for (const Cell& part : Member(schema, "fields").items) {
    if (Member(part, "field").text != "after" && Member(part, "field").text != "before") continue;
    for (const Cell& column : Member(part, "fields").items) {
      if (auto encoding = EncodingOf(column)) encodings_.emplace(Member(column, "field").text, std::move(*encoding));
    }
  }
}

void DebeziumReader::SetText(Cell& value, std::string text) {
  value.kind = Kind::kString;
  value.text = texts_.emplace_back(std::move(text));
  value.items.clear();
}

void DebeziumReader::Decode(Cell& value, const Encoding& encoding) {
  const TypeKind kind = encoding.type.kind;
  if (kind == TypeKind::kList) {
    for (Cell& item : value.items) Decode(item, {encoding.type.fields[0].type, encoding.ticks_per_second});
  } else if (kind == TypeKind::kDecimal && value.kind == Kind::kObject) {
    const Encoding own{{.kind = kind, .scale = ParseNumber<int32_t>(Member(value, "scale").text).value_or(0)}};
    SetText(value, own.TextOfBytes(Bytes(Member(value, "value"))));
  } else if ((kind == TypeKind::kDecimal || kind == TypeKind::kBinary || kind == TypeKind::kFixed) &&
             value.kind == Kind::kString) {
    SetText(value, encoding.TextOfBytes(Bytes(value)));
  } else if (const auto count = value.kind == Kind::kLiteral && encoding.is_counted() ? ParseNumber<int64_t>(value.text)
                                                                                      : std::nullopt) {
    SetText(value, encoding.TextOfCount(*count));
  }
}

void DebeziumReader::DecodeByColumn(Cell& value, size_t place) {
  const Field* column =
      place < columns_.size() && columns_[place].name == value.key ? &columns_[place] : FindField(columns_, value.key);
  if (column == nullptr || column->type.kind == TypeKind::kString || column->type.is_nested() ||
      value.kind == Kind::kNull)
    return;
  const Type& type = column->type;
  const bool is_time = type.kind == TypeKind::kTime || type.is_timestamp();
  if (is_time && value.kind == Kind::kLiteral && options_.ticks_per_second == 0)
    throw Error(ErrorKind::kInvalidInput,
                "with no schema, {} may count milli-, micro- or nanoseconds; pass --time-unit", value.text);
  if (type.kind == TypeKind::kDecimal && value.kind == Kind::kString) {
    // As text, a decimal has all the digits of its scale.
    const bool is_digits = value.text.find_first_not_of("0123456789") == std::string_view::npos;
    if (!options_.text_decimals && is_digits && type.scale == 0 && value.text.size() % 4 == 0)
      throw Error(ErrorKind::kInvalidInput, "with no schema, {:?} may be a number or Base64; pass --decimals",
                  value.text);
    if (options_.text_decimals.value_or(value.text.size() % 4 != 0 ||
                                        value.text.find_first_of(".-") != std::string_view::npos))
      return;
  }
  Decode(value, {{.kind = type.kind, .scale = type.scale}, is_time ? options_.ticks_per_second : 0});
}

void DebeziumReader::AddOrder(const Cell& envelope) {
  constexpr std::string_view kSource = "source_";
  const std::string_view name = options_.order_column;
  if (name.empty() ||
      std::ranges::any_of(row_.items, [&](const Cell& item) { return EqualsIgnoringCase(item.key, name); }))
    return;
  const Cell& value = name.starts_with(kSource) ? Member(Member(envelope, "source"), name.substr(kSource.size()))
                                                : Member(envelope, name);
  if (value.kind != Kind::kNull) row_.items.emplace_back(value).key = name;
}

const Cell* DebeziumReader::RowOf(const Cell& message) {
  const bool is_wrapped =
      Member(message, "op").kind == Kind::kNull && std::ranges::contains(message.items, "payload", &Cell::key);
  const Cell& envelope = is_wrapped ? Member(message, "payload") : message;
  const std::string_view operation = Member(envelope, "op").text;
  if (envelope.kind == Kind::kNull || operation == "m") return nullptr;
  if (operation == "t")
    throw Error(ErrorKind::kInvalidInput,
                "it truncates the table, which is not supported; have the connector skip those, and use DELETE");
  const Cell& image = Member(envelope, operation == "d" ? "before" : "after");
  if (operation.size() != 1 || !std::string_view("crud").contains(operation) || image.kind != Kind::kObject)
    throw Error(ErrorKind::kInvalidInput,
                "it is no Debezium envelope, which has an op of c, r, u or d, and the row in after or before");
  const bool has_schema = is_wrapped && Member(message, "schema").kind == Kind::kObject;
  if (has_schema) Learn(Member(message, "schema"));

  texts_.clear();
  row_.items = image.items;
  for (size_t place = 0; Cell& value : row_.items) {
    WithContext([&] { return Format("column {}", value.key); },
                [&] {
                  if (value.text == kUnavailable && !options_.partial && operation != "d")
                    throw Error(
                        ErrorKind::kInvalidInput,
                        "the event leaves its value out; pass --partial, or set REPLICA IDENTITY FULL on the source");
                  if (value.text == kUnavailable) value.kind = Kind::kNull;
                  if (const auto known = has_schema ? encodings_.find(value.key) : encodings_.end();
                      known != encodings_.end()) {
                    value.type = &known->second.type;
                    Decode(value, known->second);
                  } else if (value.type == nullptr) {
                    DecodeByColumn(value, place);
                  }
                });
    ++place;
  }
  AddOrder(envelope);
  if (operation == "d") row_.items.push_back({.kind = Kind::kString, .key = kChangeTypeColumn, .text = "DELETE"});
  return &row_;
}

}  // namespace tarn
