#pragma once

#include <charconv>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tarn {

/// These two change or ignore the case of ASCII letters only, as SQL does for names.
[[nodiscard]] std::string Lower(std::string_view text);
[[nodiscard]] std::string Upper(std::string_view text);
[[nodiscard]] bool EqualsIgnoringCase(std::string_view a, std::string_view b);

[[nodiscard]] std::string_view Trim(std::string_view text);
[[nodiscard]] std::vector<std::string> Split(std::string_view text, char separator);
[[nodiscard]] std::string Join(std::span<const std::string> parts, std::string_view separator);

/// Joins the text that `describe` makes of each item.
template <typename Items, typename Describe>
[[nodiscard]] std::string JoinEach(const Items& items, std::string_view separator, const Describe& describe) {
  std::vector<std::string> parts;
  parts.reserve(std::size(items));
  for (const auto& item : items) parts.push_back(std::invoke(describe, item));
  return Join(parts, separator);
}

/// Wraps `text` in `quote` and doubles each `quote` inside it, as SQL and CSV do.
[[nodiscard]] std::string Quote(std::string_view text, char quote);

[[nodiscard]] inline std::string SqlString(std::string_view text) { return Quote(text, '\''); }
[[nodiscard]] inline std::string SqlIdentifier(std::string_view name) { return Quote(name, '"'); }

[[nodiscard]] std::string ToHex(std::string_view bytes);
[[nodiscard]] std::optional<std::string> FromHex(std::string_view hex);

/// Empty unless the whole of `text` is a number that fits in T.
template <typename T>
[[nodiscard]] std::optional<T> ParseNumber(std::string_view text) {
  T value{};
  const auto [end, status] = std::from_chars(text.begin(), text.end(), value);
  return status == std::errc() && end == text.end() ? std::optional(value) : std::nullopt;
}

[[nodiscard]] bool IsValidUtf8(std::string_view text);

/// The first `count` code points of UTF-8 `text`.
[[nodiscard]] std::string_view Utf8Prefix(std::string_view text, size_t count);

/// Removes the first code point from non-empty UTF-8 `text` and returns it.
char32_t TakeCodePoint(std::string_view& text);

void AppendCodePoint(std::string& text, char32_t code_point);

}  // namespace tarn
