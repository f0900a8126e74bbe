#include "tarn/avro/schema.h"

#include <algorithm>
#include <array>
#include <map>

#include "tarn/base/error.h"
#include "tarn/base/json.h"
#include "tarn/base/json_limits.h"
#include "tarn/base/text.h"

namespace tarn::avro {
namespace {

constexpr int kMaxDepth = 256;
constexpr size_t kMaxNodes = 200'000;

/// In the order of Kind.
constexpr std::array<std::string_view, 14> kKindNames = {"null",   "boolean", "int",    "long",  "float",
                                                         "double", "bytes",   "string", "fixed", "enum",
                                                         "array",  "map",     "union",  "record"};

class Parser {
 public:
  /// `space` is the namespace of the type around `node`.
  Schema Parse(const Json& node, const std::string& space, int depth) {
    if (depth > kMaxDepth || ++nodes_ > kMaxNodes) {
      throw Error(ErrorKind::kCorrupt, "its Avro schema is recursive, or past the limit of {} levels or {} types",
                  kMaxDepth, kMaxNodes);
    }
    if (node.is_array()) {
      Schema result{.kind = Kind::kUnion};
      for (const Json& branch : node) {
        if (branch.is_array()) throw Error(ErrorKind::kCorrupt, "its Avro schema has a union in a union");
        result.children.push_back(Parse(branch, space, depth + 1));
      }
      return result;
    }
    const Json& type = node.is_object() ? node.at("type") : node;
    if (!type.is_string()) return Parse(type, space, depth + 1);
    const auto& name = type.get_ref<const std::string&>();
    const auto* const known = std::ranges::find(kKindNames, name);
    if (known == kKindNames.end() || name == "union") {
      const Definition& definition = Find(name, space);
      return Parse(*definition.node, definition.space, depth + 1);
    }

    Schema result{.kind = static_cast<Kind>(known - kKindNames.begin())};
    if (node.is_object() || result.kind >= Kind::kFixed) ParseAttributes(node, space, depth, result);
    return result;
  }

 private:
  struct Definition {
    const Json* node = nullptr;
    std::string space;
  };

  static std::string FullName(const std::string& name, const std::string& space) {
    return name.contains('.') ? name : space + '.' + name;
  }

  /// As in Avro's Java library, a short name may also mean a type that has no namespace.
  [[nodiscard]] const Definition& Find(const std::string& name, const std::string& space) const {
    auto found = named_.find(FullName(name, space));
    if (found == named_.end()) found = named_.find(FullName(name, ""));
    if (found == named_.end()) throw Error(ErrorKind::kCorrupt, "its Avro schema uses the undefined type '{}'", name);
    return found->second;
  }

  /// Returns the type's own namespace.
  std::string Define(const Json& node, const std::string& space) {
    const auto given = node.find("namespace");
    const std::string name =
        FullName(node.at("name"), given != node.end() && given->is_string() ? given->get<std::string>() : space);
    named_[name] = {&node, space};
    return name.substr(0, name.rfind('.'));
  }

  void ParseAttributes(const Json& node, std::string space, int depth, Schema& result) {
    result.logical_type = node.value("logicalType", node.value("connect.name", ""));
    result.precision = node.value("precision", 0);
    result.scale = node.value("scale", 0);
    const bool is_named = result.kind == Kind::kFixed || result.kind == Kind::kEnum || result.kind == Kind::kRecord;
    if (is_named && node.contains("name")) space = Define(node, space);
    const auto add = [&](const Json& type, int32_t id) -> Schema& {
      Schema& child = result.children.emplace_back(Parse(type, space, depth + 1));
      child.field_id = id;
      return child;
    };
    if (result.kind == Kind::kFixed) result.size = node.at("size");
    if (result.kind == Kind::kEnum) node.at("symbols").get_to(result.symbols);
    if (result.kind == Kind::kArray) add(node.at("items"), node.value("element-id", kNoFieldId));
    if (result.kind == Kind::kMap) {
      add(node.at("values"), node.value("value-id", kNoFieldId));
      result.key_id = node.value("key-id", kNoFieldId);
    }
    if (result.kind == Kind::kRecord) {
      for (const Json& field : node.at("fields")) {
        add(field.at("type"), field.value("field-id", kNoFieldId)).name = field.at("name");
      }
    }
  }

  std::map<std::string, Definition> named_;
  size_t nodes_ = 0;
};

}  // namespace

Schema ParseSchema(std::string_view json) {
  CheckJsonLimits(json, {.depth = 3 * kMaxDepth, .values = 10 * kMaxNodes});
  try {
    return Parser().Parse(Json::parse(json), "", 0);
  } catch (const Json::exception& error) {
    throw Error(ErrorKind::kCorrupt, "its Avro schema is malformed: {}", error.what());
  }
}

std::string LegalName(std::string_view name) {
  std::string legal;
  while (!name.empty()) {
    const char32_t c = TakeCodePoint(name);
    const bool digit = c >= '0' && c <= '9';
    if (digit && legal.empty()) legal += '_';
    if (digit || c == '_' || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z')) {
      legal += static_cast<char>(c);
    } else {
      legal += Format("_x{:X}", static_cast<uint32_t>(c));
    }
  }
  return legal;
}

}  // namespace tarn::avro
