#include "tarn/cli/toml_file.h"

#include <algorithm>

#include "tarn/base/error.h"
#include "tarn/base/text.h"

namespace tarn {
namespace {

[[noreturn]] void Expected(const toml::node& node, std::string_view what) {
  throw Error(ErrorKind::kInvalidInput, "line {}: expected {}", node.source().begin.line, what);
}

std::string TextOf(const toml::node& node) {
  if (!node.is_string()) Expected(node, "text in quotes");
  return node.ref<std::string>();
}

}  // namespace

toml::table ReadToml(const std::string& file) {
  try {
    return toml::parse_file(file);
  } catch (const toml::parse_error& error) {
    // The parser's own message may quote a password.
    throw Error(ErrorKind::kInvalidInput, "line {} is not valid TOML", error.source().begin.line);
  }
}

const toml::table& Section(const toml::node& node, std::initializer_list<std::string_view> known) {
  if (!node.is_table()) Expected(node, "a [section]");
  for (const auto& [key, value] : *node.as_table()) {
    if (known.size() != 0 && !std::ranges::contains(known, key.str()))
      throw Error(ErrorKind::kInvalidInput, "line {}: {} is unknown; use {}", key.source().begin.line, key.str(),
                  JoinEach(known, ", ", [](std::string_view name) { return std::string(name); }));
  }
  return *node.as_table();
}

std::string TextIn(const toml::table& section, std::string_view key) {
  return section.contains(key) ? TextOf(section.at(key)) : "";
}

std::vector<std::string> TextsIn(const toml::table& section, std::string_view key) {
  if (section[key].is_string()) return {TextIn(section, key)};
  std::vector<std::string> texts;
  for (const toml::node& item : ListIn(section, key)) texts.push_back(TextOf(item));
  return texts;
}

const toml::table& SectionIn(const toml::table& section, std::string_view key) {
  static const toml::table kNone;
  return section.contains(key) ? Section(section.at(key)) : kNone;
}

const toml::array& ListIn(const toml::table& section, std::string_view key) {
  static const toml::array kNone;
  if (!section.contains(key)) return kNone;
  if (!section[key].is_array()) Expected(section.at(key), "a list");
  return *section[key].as_array();
}

}  // namespace tarn
