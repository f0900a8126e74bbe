#include "tarn/ingest/encoded_values.h"

#include <algorithm>
#include <chrono>
#include <format>
#include <map>

#include "tarn/base/error.h"
#include "tarn/base/text.h"
#include "tarn/format/literal.h"

namespace tarn {
namespace {

constexpr int64_t kMillis = 1000;
constexpr int64_t kMicros = 1'000'000;
constexpr int64_t kNanos = 1'000'000'000;
constexpr int64_t kDaySeconds = 86'400;
constexpr int32_t kMostDigits = 38;

std::pair<int64_t, int64_t> FloorDivide(int64_t value, int64_t by) {
  const int64_t rest = ((value % by) + by) % by;
  return {(value / by) - (value % by < 0 ? 1 : 0), rest};
}

void AppendDigits(std::string& text, int64_t value, size_t digits, char then) {
  text.resize(text.size() + digits);
  for (auto place = text.rbegin(); digits-- > 0; value /= 10) *place++ = static_cast<char>('0' + (value % 10));
  if (then != '\0') text += then;
}

std::string DateText(int64_t days) {
  constexpr int64_t kFirstDay = -719'162;
  constexpr int64_t kLastDay = 2'932'896;
  if (days < kFirstDay || days > kLastDay) throw Error(ErrorKind::kInvalidInput, "it is outside the years 1 to 9999");
  const std::chrono::year_month_day date{std::chrono::sys_days(std::chrono::days(days))};
  std::string text;
  AppendDigits(text, static_cast<int>(date.year()), 4, '-');
  AppendDigits(text, static_cast<unsigned>(date.month()), 2, '-');
  AppendDigits(text, static_cast<unsigned>(date.day()), 2, '\0');
  return text;
}

}  // namespace

std::optional<Encoding> Encoding::Named(std::string_view name, int32_t precision, int32_t scale) {
  using enum TypeKind;
  static const std::map<std::string_view, std::pair<TypeKind, int64_t>> kNames = {
      {"date", {kDate, 0}},
      {"time-millis", {kTime, kMillis}},
      {"time-micros", {kTime, kMicros}},
      {"timestamp-millis", {kTimestampTz, kMillis}},
      {"timestamp-micros", {kTimestampTz, kMicros}},
      {"timestamp-nanos", {kTimestampTz, kNanos}},
      {"local-timestamp-millis", {kTimestamp, kMillis}},
      {"local-timestamp-micros", {kTimestamp, kMicros}},
      {"local-timestamp-nanos", {kTimestamp, kNanos}},
      {"uuid", {kUuid, 0}},
      {"decimal", {kDecimal, 0}},
      {"Date", {kDate, 0}},
      {"Time", {kTime, kMillis}},
      {"MicroTime", {kTime, kMicros}},
      {"NanoTime", {kTime, kNanos}},
      {"Timestamp", {kTimestamp, kMillis}},
      {"MicroTimestamp", {kTimestamp, kMicros}},
      {"NanoTimestamp", {kTimestamp, kNanos}},
      {"ZonedTimestamp", {kTimestampTz, 0}},
      {"Uuid", {kUuid, 0}},
      {"Decimal", {kDecimal, 0}}};
  if (name.starts_with("io.debezium.") || name.starts_with("org.apache.kafka.connect."))
    name.remove_prefix(name.rfind('.') + 1);
  // Its values each have a scale of their own, so a new column gets room for most.
  if (name == "VariableScaleDecimal") return Encoding{{.kind = kDecimal, .size = kMostDigits, .scale = 18}};
  const auto found = kNames.find(name);
  if (found == kNames.end()) return std::nullopt;
  Encoding encoding{{.kind = found->second.first}, found->second.second};
  if (encoding.type.kind == kDecimal)
    encoding.type = {
        .kind = kDecimal, .size = precision > 0 ? std::min(precision, kMostDigits) : kMostDigits, .scale = scale};
  return encoding;
}

std::string Encoding::TextOfCount(int64_t count) const {
  if (type.kind == TypeKind::kDate) return DateText(count);
  const auto [seconds, ticks] = FloorDivide(count, ticks_per_second);
  const auto [days, of_day] = FloorDivide(seconds, kDaySeconds);
  if (type.kind == TypeKind::kTime && days != 0)
    throw Error(ErrorKind::kInvalidInput, "{} is not a time of day", count);
  std::string text = type.kind == TypeKind::kTime ? "" : DateText(days) + ' ';
  AppendDigits(text, of_day / 3600, 2, ':');
  AppendDigits(text, of_day / 60 % 60, 2, ':');
  AppendDigits(text, of_day % 60, 2, '.');
  AppendDigits(text, ticks * (kNanos / ticks_per_second), 9, '\0');
  return type.kind == TypeKind::kTimestampTz ? text + "+00:00" : text;
}

std::string Encoding::TextOfBytes(std::string_view bytes) const {
  if (type.kind == TypeKind::kUuid) return ToHex(bytes);
  std::string text;
  if (type.kind != TypeKind::kDecimal) {
    for (const char byte : bytes) text.append("\\x").append(ToHex({&byte, 1}));
    return text;
  }
  if (bytes.empty() || bytes.size() > sizeof(Int128) || type.scale > 2 * kMostDigits || type.scale < -kMostDigits)
    throw Error(ErrorKind::kInvalidInput, "it is not a decimal of up to {} digits", kMostDigits);
  const Int128 unscaled = FromBigEndian(bytes);
  const auto zeros = static_cast<size_t>(std::abs(type.scale));
  for (Int128 rest = unscaled; rest != 0 || text.size() <= (type.scale > 0 ? zeros : 0); rest /= 10)
    text += static_cast<char>('0' + std::abs(static_cast<int>(rest % 10)));
  if (type.scale > 0)
    text.insert(zeros, ".");
  else if (unscaled != 0)
    text.insert(0, zeros, '0');
  if (unscaled < 0) text += '-';
  std::ranges::reverse(text);
  return text;
}

}  // namespace tarn
