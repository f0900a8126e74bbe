#include <CLI/CLI.hpp>
#include <print>
#include <ranges>

#include "tarn/base/format.h"
#include "tarn/base/text.h"
#include "tarn/catalog/rest/connect_settings.h"
#include "tarn/catalog/rest/rest_catalog.h"
#include "tarn/cli/commands/commands.h"
#include "tarn/table/commit/transaction.h"

namespace tarn {
namespace {

struct ConnectArguments {
  std::string engine;
  std::string table;
  bool shows_secret = false;
};

std::vector<Engine> EnginesAndClients() {
  std::vector<Engine> all(std::from_range, SqlClients());
  all.append_range(Engines());
  return all;
}

bool HasEqualityDeletes(const Table& table) {
  const auto head = table.metadata().Head();
  if (!head) return false;
  if (const auto total = ParseNumber<int64_t>(table.metadata().snapshot(*head).Summary("total-equality-deletes")))
    return *total > 0;
  const auto is_one = [](const ManifestEntry& entry) {
    return entry.is_live() && entry.file.content == FileContent::kEqualityDeletes;
  };
  return std::ranges::any_of(*table.Manifests(head), [&](const ManifestFile& manifest) {
    return manifest.holds_deletes && std::ranges::any_of(*table.Entries(manifest), is_one);
  });
}

std::vector<std::string> NotesOn(const std::string& dotted, const Engine& engine, const RestOptions& options,
                                 const Environment& environment) {
  TableName name{Split(dotted, '.')};
  name.name = name.space.back();
  name.space.pop_back();
  if (name.space.empty()) name.space = {kDefaultNamespace};
  TableCaches caches{.environment = environment};
  const auto catalog = OpenRestCatalog(options, environment);
  Transaction transaction(*catalog, caches);
  const Table& table = transaction.Open(name).table();
  const std::vector<std::string> gaps = Gaps(engine, table.metadata(), HasEqualityDeletes(table));
  return gaps.empty() ? std::vector{Format("The table has no feature that {} is known to lack.", engine.name)} : gaps;
}

void Connect(const Settings& settings, const ConnectArguments& arguments) {
  RestOptions options = settings.Rest();
  if (!IsRestUri(options.uri)) {
    options.uri = "http://127.0.0.1:8181";
    options.warehouse.clear();
  }
  RoutingStore store;
  const Environment environment{.store = store};
  const std::vector<Engine> all = EnginesAndClients();
  const Engine& engine = *std::ranges::find(all, arguments.engine, &Engine::name);
  const bool reads_files = std::ranges::contains(Engines(), engine.name, &Engine::name);
  CatalogAddress address;
  try {
    address = AddressOf(options, environment, arguments.shows_secret);
  } catch (const Error& error) {
    throw Error(error.kind(), "{}{}", error.what(),
                error.kind() == ErrorKind::kIo ? "; start tarn serve, or name its address with --catalog" : "");
  }
  std::vector<std::string> notes = {std::string(engine.use)};
  if (!address.secret_kind.empty() && !arguments.shows_secret)
    notes.push_back(Format("Put the engine's {} in place of {}, or add --show-secret to print yours.",
                           address.secret_kind, address.secret));
  const bool uses_s3 = address.storage.contains("s3.region");
  if (reads_files && (uses_s3 || !address.stores.empty()) && (!address.vends || engine.name == "trino"))
    notes.emplace_back(
        uses_s3 ? "The engine needs its own credential for S3, as in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY."
                : "The engine needs its own credential for the object store.");
  if (!arguments.table.empty()) notes.append_range(NotesOn(arguments.table, engine, options, environment));
  const std::string text = engine.settings(address);
  for (const std::string& note : notes) std::println("{} {}", engine.comment, note);
  std::print("{}", text);
}

}  // namespace

void AddConnectCommand(CLI::App& app, Action& action) {
  const auto arguments = std::make_shared<ConnectArguments>();
  std::vector<std::string> names;
  for (const Engine& engine : EnginesAndClients()) names.emplace_back(engine.name);
  CLI::App& command =
      *app.add_subcommand("connect", "Print the settings with which a tool or an engine uses a running server.");
  command.add_option("engine", arguments->engine, Join(names, ", "))
      ->required()
      ->transform(CLI::IsMember(names, CLI::ignore_case))
      ->option_text(" ");
  command.add_option("--table", arguments->table, "Also say what of this table the engine cannot read or write")
      ->option_text("NAME");
  command.add_flag("--show-secret", arguments->shows_secret, "Print your --token or --credential in the settings");
  command.footer(
      "Example:\n  tarn connect trino --catalog http://127.0.0.1:8181 --table shop.orders > "
      "etc/catalog/lake.properties");
  command.callback(
      [arguments, &action] { action = [arguments](const Settings& settings) { Connect(settings, *arguments); }; });
}

}  // namespace tarn
