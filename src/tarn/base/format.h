#pragma once

#include <format>
#include <string>
#include <string_view>

namespace tarn {

[[nodiscard]] std::string FormatArguments(std::string_view text, std::format_args arguments);

/// As `std::format`, whose whole machinery would be compiled anew in each file that called it.
template <typename... Args>
// NOLINTNEXTLINE(cppcoreguidelines-missing-std-forward)
[[nodiscard]] std::string Format(std::format_string<Args...> text, Args&&... args) {
  return FormatArguments(text.get(), std::make_format_args(args...));
}

}  // namespace tarn
