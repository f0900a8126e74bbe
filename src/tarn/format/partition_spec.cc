#include "tarn/format/partition_spec.h"

#include <algorithm>
#include <set>

#include "tarn/base/error.h"

namespace tarn {
namespace {

using Kind = Transform::Kind;

void CheckSource(std::string_view verb, FieldId source, const Transform& transform, const Schema& schema) {
  if (transform.kind == Kind::kUnknown) {
    throw Error(ErrorKind::kUnsupported, "cannot {} by the unknown transform '{}'", verb, transform.ToString());
  }
  const FieldPath path = schema.PathTo(source);
  if (path.empty()) throw Error(ErrorKind::kInvalidInput, "cannot {} by column id {}: it does not exist", verb, source);
  if (IsRepeated(path)) {
    throw Error(ErrorKind::kInvalidInput, "cannot {} by '{}': it is inside a list or map", verb, ToString(path));
  }
  if (!transform.Accepts(path.back()->type)) {
    throw Error(ErrorKind::kInvalidInput, "cannot {} by {} of '{}': that transform does not take type {}", verb,
                transform.ToString(), ToString(path), ToString(path.back()->type));
  }
}

}  // namespace

bool PartitionSpec::is_unpartitioned() const {
  return std::ranges::all_of(fields, [](const PartitionField& field) { return field.transform.kind == Kind::kVoid; });
}

void AppendPartitionKey(const Literal& value, std::string& key) {
  const auto append = [&](const auto& plain) { key.append(reinterpret_cast<const char*>(&plain), sizeof plain); };
  key += IsNan(value) ? 'n' : static_cast<char>(value.index());
  if (IsNull(value) || IsNan(value)) return;
  if (const auto* bytes = std::get_if<std::string>(&value)) {
    append(static_cast<uint32_t>(bytes->size()));
    key += *bytes;
  } else {
    std::visit(append, value);
  }
}

std::string PartitionKey(SpecId spec, const PartitionTuple& tuple) {
  std::string key = Format("{}:", spec);
  for (const Literal& value : tuple) AppendPartitionKey(value, key);
  return key;
}

std::string DefaultPartitionName(const std::string& column, const Transform& transform) {
  switch (transform.kind) {
    case Kind::kIdentity: return column;
    case Kind::kBucket: return column + "_bucket";
    case Kind::kTruncate: return column + "_trunc";
    case Kind::kVoid: return column + "_null";
    default: return column + "_" + transform.ToString();
  }
}

void CheckSpec(const PartitionSpec& spec, const Schema& schema) {
  std::set<std::string> names;
  std::set<std::pair<FieldId, std::string>> meanings;
  for (const PartitionField& field : spec.fields) {
    if (!names.insert(field.name).second) {
      throw Error(ErrorKind::kInvalidInput, "there are two partition fields named '{}'; keep one", field.name);
    }
    if (field.transform.kind == Kind::kVoid) continue;
    CheckSource("partition", field.source_id, field.transform, schema);
    if (!meanings.emplace(field.source_id, field.transform.is_time() ? "time" : field.transform.ToString()).second) {
      throw Error(ErrorKind::kInvalidInput,
                  "partition field '{}' is redundant beside another on the same column; keep the finer one",
                  field.name);
    }
    const auto namesake = std::ranges::find(schema.fields, field.name, &Field::name);
    if (namesake != schema.fields.end() &&
        (field.transform.kind != Kind::kIdentity || namesake->id != field.source_id)) {
      throw Error(ErrorKind::kInvalidInput, "partition field '{}' has the name of a column; rename one", field.name);
    }
  }
}

void CheckSortOrder(const SortOrder& order, const Schema& schema) {
  for (const SortField& field : order.fields) CheckSource("sort", field.source_id, field.transform, schema);
}

}  // namespace tarn
