#include "tarn/cli/options.h"

#include <toml++/toml.h>

#include <CLI/CLI.hpp>
#include <filesystem>
#include <ranges>

#include "tarn/base/error.h"
#include "tarn/base/text.h"

namespace tarn {
namespace {

constexpr const char* kGroup = "Options for every command, also set by TARN_* variables or tarn.toml";

/// The settings in the file, under the names of their options.
std::map<std::string, std::string> ReadConfig() {
  std::map<std::string, std::string> values;
  if (!std::filesystem::exists(kConfigFile)) return values;
  try {
    for (const auto& [key, node] : toml::parse_file(kConfigFile)) {
      std::string name(key.str());
      std::ranges::replace(name, '_', '-');
      if ((name == kIngestsSection || name == kReplicationsSection) && node.is_table()) continue;
      if (!node.is_string() && !node.is_integer())
        throw CLI::ConfigError(Format("{}: {} must be text or a whole number", kConfigFile, name));
      values[name] = node.is_string() ? node.ref<std::string>() : std::to_string(node.ref<int64_t>());
    }
  } catch (const toml::parse_error& error) {
    // The parser's own message may quote the line, and with it a token.
    throw CLI::ConfigError(
        Format("{}: line {} is not valid TOML; write key = \"value\"", kConfigFile, error.source().begin.line));
  }
  return values;
}

template <auto kParse>
std::string SizeFault(const std::string& text) {
  try {
    kParse(text);
    return "";
  } catch (const Error& error) {
    return error.what();
  }
}

}  // namespace

std::chrono::milliseconds ParseDuration(const std::string& option, const std::string& text) {
  const std::map<std::string, int64_t> units = {
      {"ms", 1}, {"s", 1000}, {"m", 60'000}, {"h", 3'600'000}, {"d", 86'400'000}};
  const size_t digits = std::min(text.find_first_not_of("0123456789"), text.size());
  const auto count = ParseNumber<uint32_t>(text.substr(0, digits));
  const auto unit = units.find(text.substr(digits));
  if (!count || unit == units.end())
    throw CLI::ValidationError(option + " takes a number and one of ms, s, m, h and d, as in 30s");
  return std::chrono::milliseconds(*count * unit->second);
}

std::string MemoryLimitFault(const std::string& text) { return SizeFault<ParseMemoryLimit>(text); }

void AddVariables(CLI::App& command, Properties& variables) {
  const auto add = [&variables](const std::string& text) {
    const std::string name = Lower(text.substr(0, text.find('=')));
    if (!text.contains('=') || name.empty() || std::isdigit(static_cast<unsigned char>(name[0])) != 0 ||
        name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") != std::string::npos)
      throw CLI::ValidationError("--var takes NAME=VALUE, with a name of letters, digits and _");
    variables[name] = text.substr(name.size() + 1);
  };
  command
      .add_option_function<std::vector<std::string>>(
          "--var", [add](const std::vector<std::string>& all) { std::ranges::for_each(all, add); },
          "Make $NAME stand for this value; repeatable")
      ->option_text("NAME=VALUE")
      ->allow_extra_args(false);
}

void AddSettings(CLI::App& app, Settings& settings) {
  const auto add = [&](const std::string& name, auto& value, const std::string& kind, const std::string& help) {
    return app.add_option(name, value, help)->option_text(kind)->group(kGroup);
  };
  add("--warehouse", settings.warehouse, "PATH",
      "Folder of the tables, an s3://, abfss:// or gs:// URI, or one of a server's catalogs (default: ./warehouse)");
  add("--catalog", settings.catalog, "URI",
      "sqlite:FILE, postgresql://..., glue://REGION, or a REST catalog's http(s)://... (default: catalog.db in the "
      "warehouse)");
  add("--token", settings.rest.token, "TOKEN", "Bearer token for a REST catalog");
  add("--credential", settings.rest.credential, "ID:SECRET", "OAuth2 client for a REST catalog");
  add("--oauth-url", settings.rest.oauth_url, "URL", "Where that client gets tokens (default: the catalog)");
  add("--oauth-scope", settings.rest.oauth_scope, "SCOPE", "Their scope (default: catalog)");
  add("--sigv4", settings.rest.sigv4_service, "SERVICE", "Sign requests to a REST catalog for this AWS service");
  add("--ca-file", settings.rest.ca_file, "FILE", "Certificates to trust for a REST catalog");
  add("--undrop-days", settings.undrop_days, "N", "How long a dropped table can be brought back (default: 7)")
      ->check(CLI::Range(0, 36'500));
  add("--statement-days", settings.statement_days, "N", "How long the history of statements is kept (default: 7)")
      ->check(CLI::Range(0, 36'500));
  add("--index-folder", settings.index_folder, "PATH",
      "Where key indexes go (default: in a local table's folder, or else ~/.cache/tarn/index)");
  add("--spark-command", settings.spark_command, "COMMAND",
      "Starts spark-sql for large compactions, as in 'spark-sql --master spark://HOST:7077'");
  add("--threads", settings.threads, "N", "Threads to use (default: one a core)")->check(CLI::Range(1, 1024));
  add("--memory-limit", settings.memory_limit, "SIZE", "Spill to disk past this, as in 4GB (default: 80% of memory)")
      ->check(MemoryLimitFault);
  add("--disk-cache", settings.disk_cache, "SIZE",
      "How much of remote tables queries keep in ~/.cache/tarn/objects; 0 for none (default: 10GiB)")
      ->check(SizeFault<ParseDiskCacheLimit>);
  const std::map<std::string, OutputFormat> formats = {
      {"table", OutputFormat::kTable}, {"csv", OutputFormat::kCsv}, {"json", OutputFormat::kJson}};
  app.add_option_function<std::string>(
         "--format", [&settings, formats](const std::string& name) { settings.format = formats.at(name); },
         "table, csv or json (default: table)")
      ->option_text("FORMAT")
      ->group(kGroup)
      ->transform(CLI::IsMember(formats, CLI::ignore_case));
}

void ApplyDefaults(CLI::App& app) {
  std::map<std::string, std::string> config = ReadConfig();
  for (CLI::Option* option :
       app.get_options([](const CLI::Option* candidate) { return candidate->get_group() == kGroup; })) {
    std::string variable = "TARN_" + option->get_single_name();
    std::ranges::transform(variable, variable.begin(),
                           [](unsigned char c) { return c == '-' ? '_' : std::toupper(c); });
    const char* from_environment = std::getenv(variable.c_str());  // NOLINT(concurrency-mt-unsafe)
    const auto from_file = config.extract(option->get_single_name());
    std::string value = from_file ? from_file.mapped() : "";
    if (from_environment != nullptr && *from_environment != '\0') value = from_environment;
    if (option->count() == 0 && !value.empty()) option->add_result(value)->run_callback();
  }
  if (!config.empty())
    throw CLI::ConfigError(Format("{}: there is no setting {}; see tarn --help", kConfigFile, config.begin()->first));
}

void ParseSettings(CLI::App& command, std::string_view name, std::vector<std::string> words) {
  // The parser's own message would quote the value, which may be a secret.
  for (const std::string& word : words | std::views::take_while([](const std::string& it) { return it != "--"; })) {
    if (const std::string option = word.substr(0, word.find('=')); command.get_option_no_throw(option) == nullptr)
      throw Error(ErrorKind::kInvalidInput, "there is no setting {}; tarn {} --help lists them", option.substr(2),
                  name);
  }
  try {
    std::ranges::reverse(words);
    command.parse(words);
  } catch (const CLI::ParseError& error) {
    throw Error(ErrorKind::kInvalidInput, "{}", error.what());
  }
}

}  // namespace tarn
