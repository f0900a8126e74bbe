#include "tarn/ingest/message_format.h"

#include <algorithm>
#include <deque>
#include <map>
#include <mutex>

#include "tarn/avro/decoder.h"
#include "tarn/base/error.h"
#include "tarn/catalog/http_client.h"
#include "tarn/format/json_internal.h"
#include "tarn/format/literal.h"
#include "tarn/ingest/encoded_values.h"

namespace tarn {
namespace {

using AvroKind = avro::Kind;

/// A part of an Avro schema, and the type that its values have in a table.
struct Node {
  const avro::Schema* schema = nullptr;
  std::optional<Encoding> encoding;  ///< Empty for NULL, and for a union of several types.
  std::vector<Node> children;

  explicit Node(const avro::Schema& part) : schema(&part), children(part.children.begin(), part.children.end()) {
    encoding = Encoding::Named(part.logical_type, part.precision, part.scale);
    if (encoding) return;
    const auto field = [](std::string name, const Node& node) {
      return Field{.name = std::move(name),
                   .type = node.encoding ? node.encoding->type : Type{.kind = TypeKind::kString}};
    };
    using enum TypeKind;
    static const std::map<AvroKind, TypeKind> kKinds = {
        {AvroKind::kBoolean, kBoolean}, {AvroKind::kInt, kInt},       {AvroKind::kLong, kLong},
        {AvroKind::kFloat, kFloat},     {AvroKind::kDouble, kDouble}, {AvroKind::kBytes, kBinary},
        {AvroKind::kFixed, kBinary},    {AvroKind::kString, kString}, {AvroKind::kEnum, kString},
        {AvroKind::kArray, kList},      {AvroKind::kMap, kMap},       {AvroKind::kRecord, kStruct}};
    if (const auto kind = kKinds.find(part.kind); kind != kKinds.end()) {
      std::vector<Field>& fields = encoding.emplace(Type{.kind = kind->second}).type.fields;
      if (part.kind == AvroKind::kMap) fields.push_back({.name = "key", .type = {.kind = kString}, .required = true});
      for (const Node& child : children)
        fields.push_back(field(part.kind == AvroKind::kRecord ? child.schema->name
                               : part.kind == AvroKind::kMap  ? "value"
                                                              : "element",
                               child));
    } else if (std::ranges::count_if(children,
                                     [](const Node& branch) { return branch.schema->kind != AvroKind::kNull; }) == 1) {
      encoding = std::ranges::find_if(children, [](const Node& branch) {
                   return branch.schema->kind != AvroKind::kNull;
                 })->encoding;
    }
  }
};

class AvroCells {
 public:
  explicit AvroCells(std::string_view bytes) : in_(bytes) {}

  [[nodiscard]] bool is_done() const { return in_.remaining() == 0; }

  void Read(const Node& node, Cell& cell) {
    const avro::Schema* branch = in_.Resolve(*node.schema);
    cell.type = node.encoding ? &node.encoding->type : nullptr;
    if (branch != nullptr)
      ReadValue(branch == node.schema ? node : node.children[branch - node.schema->children.data()], cell);
  }

 private:
  void Set(Cell& cell, Cell::Kind kind, std::string text) {
    cell.kind = kind;
    cell.text = texts_.emplace_back(std::move(text));
  }

  void ReadValue(const Node& node, Cell& cell) {
    using enum Cell::Kind;
    if (!node.encoding) throw Error(ErrorKind::kCorrupt, "a union holds a union");
    const Encoding& encoding = *node.encoding;
    const avro::Schema& schema = *node.schema;
    switch (schema.kind) {
      case AvroKind::kBoolean: return Set(cell, kLiteral, in_.Boolean() ? "true" : "false");
      case AvroKind::kInt:
      case AvroKind::kLong:
        return encoding.is_counted() ? Set(cell, kString, encoding.TextOfCount(in_.Long()))
                                     : Set(cell, kLiteral, std::to_string(in_.Long()));
      case AvroKind::kFloat: return Set(cell, kLiteral, Format("{}", in_.Floating<float>()));
      case AvroKind::kDouble: return Set(cell, kLiteral, Format("{}", in_.Floating<double>()));
      case AvroKind::kBytes: return Set(cell, kString, encoding.TextOfBytes(in_.Bytes()));
      case AvroKind::kFixed: return Set(cell, kString, encoding.TextOfBytes(in_.Fixed(schema.size)));
      case AvroKind::kString: return Set(cell, kString, std::string(in_.Bytes()));
      case AvroKind::kEnum: {
        const auto index = static_cast<size_t>(in_.Long());
        if (index >= schema.symbols.size()) throw Error(ErrorKind::kCorrupt, "an enum has no symbol {}", index);
        return Set(cell, kString, schema.symbols[index]);
      }
      default: ReadParts(node, encoding, cell);
    }
  }

  void ReadParts(const Node& node, const Encoding& encoding, Cell& cell) {
    const AvroKind kind = node.schema->kind;
    if (encoding.type.kind == TypeKind::kDecimal) {
      const Encoding own{{.kind = TypeKind::kDecimal, .scale = static_cast<int32_t>(in_.Long())}};
      return Set(cell, Cell::Kind::kString, own.TextOfBytes(in_.Bytes()));
    }
    cell.kind = kind == AvroKind::kArray ? Cell::Kind::kArray : Cell::Kind::kObject;
    if (kind == AvroKind::kRecord) {
      cell.items.reserve(node.children.size());
      for (const Node& field : node.children) Read(field, cell.items.emplace_back(Cell{.key = field.schema->name}));
    } else {
      in_.Items([&] {
        Read(node.children[0], cell.items.emplace_back(Cell{.key = kind == AvroKind::kMap ? in_.Bytes() : ""}));
      });
    }
  }

  avro::Decoder in_;
  std::deque<std::string> texts_;
};

class MessageFormat final : public RecordFormat {
 public:
  MessageFormat(std::string registry, std::string ca_file, bool skips_empty)
      : registry_(std::move(registry)), http_(std::move(ca_file)), skips_empty_(skips_empty) {
    while (registry_.ends_with('/')) registry_.pop_back();
  }

  std::pair<size_t, size_t> FindRecord(std::string_view text, bool /*at_end*/) override { return {0, text.size()}; }

  void Parse(const TextBlock& block, size_t index, const Visit& visit) const override {
    constexpr size_t kFrameBytes = 5;
    const std::string_view message = block.TextOf(block.records[index]);
    if (message.empty() && skips_empty_) return;
    if (message.empty())
      throw Error(ErrorKind::kInvalidInput,
                  "the message is empty; to delete a row, send its key with _change_type set to DELETE");
    if (message[0] != '\0' || message.size() < kFrameBytes) return json_->Parse(block, index, visit);
    const Node& schema = SchemaOf(static_cast<int64_t>(FromBigEndian(message.substr(0, kFrameBytes))));
    AvroCells cells(message.substr(kFrameBytes));
    Cell record;
    WithContext([] { return "the message does not fit its Avro schema"; },
                [&] {
                  cells.Read(schema, record);
                  if (!cells.is_done() || record.kind != Cell::Kind::kObject)
                    throw Error(ErrorKind::kCorrupt, "it is not one record");
                });
    visit(record);
  }

 private:
  struct Known {
    explicit Known(std::string_view json) : schema(avro::ParseSchema(json)), root(schema) {}
    avro::Schema schema;
    Node root;
  };

  /// A registry that cannot be reached is no fault of the message, so that is Error (kIo).
  const Node& SchemaOf(int64_t id) const {
    const std::scoped_lock lock(mutex_);
    if (const auto known = schemas_.find(id); known != schemas_.end()) return known->second.root;
    if (registry_.empty()) throw Error(ErrorKind::kIo, "the message is Avro; pass --schema-registry");
    HttpClient::Reply reply;
    try {
      reply = http_.Send({.method = "GET", .url = Format("{}/schemas/ids/{}", registry_, id), .timeout_seconds = 30});
    } catch (const Error& error) {
      throw Error(ErrorKind::kIo, "cannot reach the schema registry: {}", error.what());
    }
    if (reply.status != 200)
      throw Error(reply.status == 404 && reply.body.contains("40403") ? ErrorKind::kInvalidInput : ErrorKind::kIo,
                  "the schema registry answered with HTTP status {} for schema {}", reply.status, id);
    return ReadJson(
               reply.body,
               [&](const Json& json) {
                 if (json.value("schemaType", "AVRO") != "AVRO" || !json.value("references", Json::array()).empty())
                   throw Error(
                       ErrorKind::kUnsupported,
                       "schema {} is not Avro, or refers to others; only Avro schemas that stand alone are supported",
                       id);
                 return &schemas_.try_emplace(id, json.at("schema").get<std::string>()).first->second;
               })
        ->root;
  }

  std::string registry_;
  mutable HttpClient http_;
  bool skips_empty_;
  std::unique_ptr<RecordFormat> json_ = MakeJsonFormat();
  mutable std::mutex mutex_;
  mutable std::map<int64_t, Known> schemas_;
};

}  // namespace

std::unique_ptr<RecordFormat> MakeMessageFormat(std::string registry, std::string ca_file, bool skips_empty) {
  return std::make_unique<MessageFormat>(std::move(registry), std::move(ca_file), skips_empty);
}

}  // namespace tarn
