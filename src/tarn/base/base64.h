#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace tarn {

/// Empty unless `text` is padded Base64.
[[nodiscard]] std::optional<std::string> FromBase64(std::string_view text);

}  // namespace tarn
