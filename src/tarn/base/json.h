#pragma once

#include <nlohmann/json.hpp>
#include <utility>

#include "tarn/base/format.h"

namespace tarn {

template <typename T, typename = void>
struct JsonConversion : nlohmann::adl_serializer<T> {};

/// The library would cut a fraction, or a number that does not fit, down to some other integer.
template <typename T>
  requires((std::integral<T> && !std::same_as<T, bool>) || std::is_enum_v<T>)
struct JsonConversion<T, void> : nlohmann::adl_serializer<T> {
  template <typename Value>
  static void from_json(const Value& json, T& result) {
    // NOLINTNEXTLINE(modernize-type-traits): only one of the two is valid
    using Integer = std::conditional_t<std::is_enum_v<T>, std::underlying_type<T>, std::type_identity<T>>::type;
    const auto take = [&](auto number) {
      result = static_cast<T>(number);
      return std::in_range<Integer>(number);
    };
    const bool fits = json.is_number_unsigned()
                          ? take(json.template get_ref<const uint64_t&>())
                          : json.is_number_integer() && take(json.template get_ref<const int64_t&>());
    if (!fits)
      throw Value::type_error::create(302,
                                      Format("expected a whole number of {} bits, not {}", 8 * sizeof(T),
                                             json.is_number() ? json.dump() : json.type_name()),
                                      &json);
  }
};

using Json = nlohmann::basic_json<std::map, std::vector, std::string, bool, int64_t, uint64_t, double, std::allocator,
                                  JsonConversion>;

}  // namespace tarn
