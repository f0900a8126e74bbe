#include "tarn/format/literal_json.h"

#include <chrono>
#include <cmath>
#include <spanstream>

#include "tarn/base/format.h"
#include "tarn/base/text.h"

namespace tarn {
namespace {

using std::chrono::days;
using std::chrono::microseconds;
using std::chrono::nanoseconds;
using std::chrono::sys_time;

bool HasZone(const Type& type) { return type.kind == TypeKind::kTimestampTz || type.kind == TypeKind::kTimestampTzNs; }

std::string DecimalText(Int128 unscaled, size_t scale) {
  std::string text = Format("{:0{}}", unscaled, scale + (unscaled < 0 ? 2 : 1));
  return scale > 0 ? text.insert(text.size() - scale, ".") : text;
}

Literal ParseDecimal(std::string text, size_t scale) {
  const size_t point = text.find('.');
  const size_t digits = point == std::string::npos ? 0 : text.size() - point - 1;
  if (digits > scale) return {};
  std::erase(text, '.');
  const auto unscaled = ParseNumber<Int128>(text.append(scale - digits, '0'));
  return unscaled ? Literal(*unscaled) : Literal();
}

template <typename Unit>
Literal ParseMoment(std::string_view text, const char* format) {
  std::ispanstream input(text);
  sys_time<Unit> moment;
  if (!std::chrono::from_stream(input, format, moment) || input.peek() != EOF) return {};
  return static_cast<int64_t>(moment.time_since_epoch().count());
}

Literal FromText(const Type& type, std::string text) {
  const char* moment = HasZone(type) ? "%FT%T%Ez" : "%FT%T";
  // Nanoseconds cannot count to every year.
  if (type.is_nanoseconds())
    return text >= "1678" && text < "2262" ? ParseMoment<nanoseconds>(text, moment) : Literal();
  if (type.is_timestamp()) return ParseMoment<microseconds>(text, moment);
  switch (type.kind) {
    case TypeKind::kString: return text;
    case TypeKind::kDate: return ParseMoment<days>(text, "%F");
    case TypeKind::kTime: return ParseMoment<microseconds>("1970-01-01T" + text, moment);
    case TypeKind::kDecimal: return ParseDecimal(text, type.scale);
    case TypeKind::kUuid:
    case TypeKind::kBinary:
    case TypeKind::kFixed: {
      std::erase(text, '-');
      const auto bytes = FromHex(text);
      return bytes ? FromBytes(type, *bytes) : Literal();
    }
    default: return {};
  }
}

}  // namespace

Json ToJson(const Type& type, const Literal& value) {
  if (IsNull(value)) return nullptr;
  if (const auto* flag = std::get_if<bool>(&value)) return *flag;
  if (const auto* unscaled = std::get_if<Int128>(&value)) return DecimalText(*unscaled, type.scale);
  if (const auto* number = std::get_if<double>(&value)) {
    if (!std::isfinite(*number)) throw Error(ErrorKind::kUnsupported, "JSON cannot hold the value {}", *number);
    return *number;
  }
  if (const auto* bytes = std::get_if<std::string>(&value)) {
    if (type.kind == TypeKind::kString) return *bytes;
    std::string hex = ToHex(*bytes);
    if (type.kind == TypeKind::kUuid) {
      for (const size_t dash : {20, 16, 12, 8}) hex.insert(std::min(dash, hex.size()), "-");
    }
    return hex;
  }
  const int64_t number = std::get<int64_t>(value);
  const char* zone = HasZone(type) ? "+00:00" : "";
  if (type.is_nanoseconds()) return Format("{:%FT%T}{}", sys_time<nanoseconds>(nanoseconds(number)), zone);
  if (type.is_timestamp()) return Format("{:%FT%T}{}", sys_time<microseconds>(microseconds(number)), zone);
  if (type.kind == TypeKind::kDate) return Format("{:%F}", sys_time<days>(days(number)));
  if (type.kind == TypeKind::kTime) return Format("{:%T}", microseconds(number));
  return number;
}

Literal LiteralFromJson(const Type& type, const Json& json) {
  if (json.is_string()) return FromText(type, json);
  if (json.is_boolean()) return type.kind == TypeKind::kBoolean ? Literal(json.get<bool>()) : Literal();
  if (json.is_number() && type.kind == TypeKind::kFloat) return static_cast<double>(json.get<float>());
  if (json.is_number() && type.kind == TypeKind::kDouble) return json.get<double>();
  if (!json.is_number_integer() || (json.is_number_unsigned() && json.get<uint64_t>() > INT64_MAX)) return {};
  const auto number = json.get<int64_t>();
  switch (type.kind) {
    case TypeKind::kInt:
    case TypeKind::kDate: return std::in_range<int32_t>(number) ? Literal(number) : Literal();
    case TypeKind::kLong:
    case TypeKind::kTime:
    case TypeKind::kTimestamp:
    case TypeKind::kTimestampTz: return number;
    default: return {};
  }
}

}  // namespace tarn
