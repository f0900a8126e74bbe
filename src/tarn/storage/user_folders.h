#pragma once

#include <cstdlib>
#include <filesystem>

namespace tarn {

/// Where Tarn keeps the user's keys and sign-ins, which is usually `~/.config/tarn`. Empty if they have no home.
[[nodiscard]] inline std::filesystem::path UserConfigFolder() {
  for (const auto& [variable, rest] : {std::pair("XDG_CONFIG_HOME", "tarn"), std::pair("HOME", ".config/tarn")}) {
    const char* folder = std::getenv(variable);  // NOLINT(concurrency-mt-unsafe)
    if (folder != nullptr && *folder != '\0') return std::filesystem::path(folder) / rest;
  }
  return {};
}

}  // namespace tarn
