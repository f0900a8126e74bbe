#include <CLI/CLI.hpp>
#include <print>
#include <sstream>

#include "tarn/catalog/db/backup.h"
#include "tarn/catalog/db/database_catalog.h"
#include "tarn/cli/commands/commands.h"

namespace tarn {
namespace {

std::unique_ptr<DatabasePool> DatabaseOf(const Settings& settings) {
  return OpenDatabase(DatabaseUri(settings.catalog, settings.WarehouseOrDefault()));
}

void RunBackup(const Settings& settings, const Location& file) {
  const WarehouseLock use(settings.catalog, settings.WarehouseOrDefault(), settings.ThreadCount());
  std::ostringstream text;
  const size_t rows = BackUp(*DatabaseOf(settings), text);
  if (file.is_local())
    PutPrivateFile(file, text.view());
  else
    RoutingStore().Put(file, text.view());
  std::println(stderr, "Backed up {} records to {}", rows, file.uri());
}

size_t TakeOverFiles(const Settings& settings) {
  RoutingStore store;
  return DatabaseCatalog(DatabaseOf(settings), {Location(settings.WarehouseOrDefault())}, {.store = store})
      .TakeOverFiles();
}

void RunTakeOver(const Settings& settings) {
  const WarehouseLock use(settings.catalog, settings.WarehouseOrDefault(), settings.ThreadCount());
  std::println(stderr, "Took over the files of {} tables and views", TakeOverFiles(settings));
}

void RunRestore(const Settings& settings, const Location& file, RestoredTokens tokens) {
  constexpr uint64_t kMaxBytes = uint64_t{4} << 30;
  std::istringstream text(RoutingStore().Read(file, kMaxBytes));
  const size_t rows = WithContext([&] { return "cannot restore " + file.uri(); },
                                  [&] { return Restore(*DatabaseOf(settings), text, tokens); });
  std::println(stderr, "Restored {} records", rows);
  if (tokens == RestoredTokens::kNone && !DatabaseOf(settings)->Take()->Run("SELECT 1 FROM principals LIMIT 1").empty())
    std::println(
        stderr,
        "note: no token was restored, since some may have been revoked; issue new ones with tarn access token NAME");
  RoutingStore store;
  for (const std::string& table : RepointToLatestMetadata(*DatabaseOf(settings), store))
    std::println(stderr, "note: the backup's version of {} has been cleaned away, so it is at its latest", table);
  TakeOverFiles(settings);
}

}  // namespace

void AddCatalogCommand(CLI::App& app, Action& action) {
  CLI::App& group =
      *app.add_subcommand("catalog", "Back up, restore or move the catalog's database.")->require_subcommand(1);
  group.footer(
      "Example:\n  tarn catalog backup monday.jsonl\n  tarn catalog restore monday.jsonl --catalog "
      "postgresql://db/tarn");
  const auto add = [&](const char* name, const char* help,
                       const std::function<void(const Settings&, const Location&)>& run) {
    const auto file = std::make_shared<std::string>();
    CLI::App& command = *group.add_subcommand(name, help);
    command.add_option("file", *file, "A file, on local disk or in an object store")->required()->option_text(" ");
    command.callback(
        [file, run, &action] { action = [file, run](const Settings& settings) { run(settings, Location(*file)); }; });
    return &command;
  };
  add("backup", "Write one consistent state to a new file. Servers and writers can keep running.", RunBackup);
  const auto keeps_tokens = std::make_shared<bool>();
  add("restore", "Fill an empty catalog, of either kind, from a backup.",
      [keeps_tokens](const Settings& settings, const Location& file) {
        RunRestore(settings, file, *keeps_tokens ? RestoredTokens::kAll : RestoredTokens::kNone);
      })
      ->add_flag("--keep-tokens", *keeps_tokens,
                 "Also restore tokens, even those revoked since the backup; for a move");
  group.add_subcommand("take-over", "Make this the one catalog that may delete its tables' files.")
      ->callback([&action] { action = RunTakeOver; });
}

}  // namespace tarn
