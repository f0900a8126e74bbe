#pragma once

#include <cstdlib>
#include <filesystem>
#include <string>

namespace tarn {

/// The value of an environment variable. Empty if it is not set.
[[nodiscard]] inline std::string Variable(const char* name) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe)
  return value != nullptr ? value : "";
}

/// Where Tarn keeps the user's keys and sign-ins, which is usually `~/.config/tarn`. Empty if they have no home.
[[nodiscard]] inline std::filesystem::path UserConfigFolder() {
  for (const auto& [variable, rest] : {std::pair("XDG_CONFIG_HOME", "tarn"), std::pair("HOME", ".config/tarn")}) {
    if (const std::filesystem::path folder = Variable(variable); !folder.empty()) return folder / rest;
  }
  return {};
}

}  // namespace tarn
