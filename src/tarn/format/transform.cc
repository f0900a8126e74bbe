#include "tarn/format/transform.h"

#include <algorithm>
#include <array>
#include <bit>
#include <chrono>
#include <cstring>

#include "tarn/base/error.h"
#include "tarn/base/text.h"

namespace tarn {
namespace {

using Kind = Transform::Kind;

/// In the order of Kind.
constexpr auto kNames =
    std::to_array<std::string_view>({"identity", "year", "month", "day", "hour", "void", "bucket", "truncate"});

constexpr int64_t kMicrosPerHour = 3'600'000'000;

template <typename T>
T FloorMod(T value, T divisor) {
  const T remainder = value % divisor;
  return remainder < 0 ? remainder + divisor : remainder;
}

int64_t FloorDiv(int64_t value, int64_t divisor) { return (value / divisor) - (value % divisor < 0 ? 1 : 0); }

/// MurmurHash3, the 32-bit x86 variant, with seed 0.
uint32_t Murmur3(std::string_view bytes) {
  const auto scramble = [](std::string_view word) {
    uint32_t bits = 0;
    std::memcpy(&bits, word.begin(), word.size());
    return std::rotl(bits * 0xCC9E2D51U, 15) * 0x1B873593U;
  };
  const auto length = static_cast<uint32_t>(bytes.size());
  uint32_t hash = 0;
  for (; bytes.size() >= 4; bytes.remove_prefix(4)) {
    hash = (std::rotl(hash ^ scramble(bytes.substr(0, 4)), 13) * 5) + 0xE6546B64U;
  }
  hash ^= scramble(bytes) ^ length;
  hash = (hash ^ (hash >> 16)) * 0x85EBCA6BU;
  hash = (hash ^ (hash >> 13)) * 0xC2B2AE35U;
  return hash ^ (hash >> 16);
}

int64_t MonthsSinceEpoch(int64_t days) {
  // The calendar repeats every 400 years, and std::chrono holds only years up to 32767.
  constexpr int64_t kDaysPerCycle = 146'097;
  const std::chrono::year_month_day date{std::chrono::sys_days{std::chrono::days{FloorMod(days, kDaysPerCycle)}}};
  const int64_t years = (FloorDiv(days, kDaysPerCycle) * 400) + static_cast<int>(date.year()) - 1970;
  return (years * 12) + static_cast<unsigned>(date.month()) - 1;
}

int64_t ApplyTime(Kind kind, const Type& source, int64_t value) {
  const int64_t hours = source.kind == TypeKind::kDate ? value * 24 : FloorDiv(value, kMicrosPerHour);
  if (kind == Kind::kHour) return static_cast<int32_t>(hours);
  const int64_t days = FloorDiv(hours, 24);
  if (kind == Kind::kDay) return days;
  return kind == Kind::kMonth ? MonthsSinceEpoch(days) : FloorDiv(MonthsSinceEpoch(days), 12);
}

Literal Truncate(int32_t width, const Type& source, const Literal& value) {
  if (const auto* number = std::get_if<int64_t>(&value)) {
    // Next to a type's minimum the result wraps around, as it does in Java.
    const uint64_t floor = static_cast<uint64_t>(*number) - FloorMod<int64_t>(*number, width);
    return source.kind == TypeKind::kInt ? int64_t{static_cast<int32_t>(floor)} : static_cast<int64_t>(floor);
  }
  if (const auto* unscaled = std::get_if<Int128>(&value)) return *unscaled - FloorMod<Int128>(*unscaled, width);
  return CutLowerBound(source, value, width);
}

}  // namespace

Transform Transform::Parse(std::string_view text) {
  const std::string lower = Lower(text);
  const size_t bracket = lower.find('[');
  const auto kind = static_cast<Kind>(std::ranges::find(kNames, lower.substr(0, bracket)) - kNames.begin());
  if (kind < Kind::kBucket && bracket == std::string::npos) return {.kind = kind};
  if ((kind == Kind::kBucket || kind == Kind::kTruncate) && lower.ends_with(']')) {
    const int32_t width = ParseNumber<int32_t>(lower.substr(bracket + 1, lower.size() - bracket - 2)).value_or(0);
    if (width > 0) return {.kind = kind, .width = width};
  }
  return {.kind = Kind::kUnknown, .unknown_name = std::string(text)};
}

std::string Transform::ToString() const {
  if (kind == Kind::kUnknown) return unknown_name;
  const std::string_view name = kNames.at(static_cast<size_t>(kind));
  return width > 0 ? Format("{}[{}]", name, width) : std::string(name);
}

bool Transform::Accepts(const Type& source) const {
  using enum TypeKind;
  if (!source.is_ordered()) return kind == Kind::kVoid && !source.is_nested();
  switch (kind) {
    case Kind::kIdentity:
    case Kind::kVoid: return true;
    case Kind::kYear:
    case Kind::kMonth:
    case Kind::kDay: return source.kind == kDate || source.is_timestamp();
    case Kind::kHour: return source.is_timestamp();
    case Kind::kBucket: return source.kind != kBoolean && !source.is_floating();
    case Kind::kTruncate:
      return std::ranges::contains(std::array{kInt, kLong, kDecimal, kString, kBinary}, source.kind);
    default: return false;
  }
}

Type Transform::ResultType(const Type& source) const {
  if (kind == Kind::kDay) return {.kind = TypeKind::kDate};
  if (is_time() || kind == Kind::kBucket) return {.kind = TypeKind::kInt};
  return kind == Kind::kUnknown ? Type{.kind = TypeKind::kString} : source;
}

Literal Transform::Apply(const Type& source, const Literal& value) const {
  if (IsNull(value) || kind == Kind::kVoid) return {};
  if (kind == Kind::kIdentity) return value;
  if (source.is_nanoseconds()) return Apply({.kind = TypeKind::kTimestamp}, FloorDiv(std::get<int64_t>(value), 1000));
  if (kind == Kind::kBucket) return int64_t{(BucketHash(value) & 0x7FFFFFFF) % width};
  if (kind == Kind::kTruncate) return Truncate(width, source, value);
  if (is_time()) return ApplyTime(kind, source, std::get<int64_t>(value));
  throw Error(ErrorKind::kUnsupported, "the transform '{}' is not supported", unknown_name);
}

int32_t BucketHash(const Literal& value) {
  if (const auto* bytes = std::get_if<std::string>(&value)) return static_cast<int32_t>(Murmur3(*bytes));
  // Ints and dates hash as longs do, so that promoting a column keeps its buckets.
  return static_cast<int32_t>(Murmur3(ToBytes({.kind = TypeKind::kLong}, value)));
}

}  // namespace tarn
