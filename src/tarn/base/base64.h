#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace tarn {

/// Decodes `text`. Returns nullopt unless it is padded Base64.
[[nodiscard]] std::optional<std::string> FromBase64(std::string_view text);

[[nodiscard]] std::string ToBase64(std::string_view bytes);

/// Encodes `bytes` in the alphabet for URLs, with no padding.
[[nodiscard]] std::string ToBase64Url(std::string_view bytes);

}  // namespace tarn
