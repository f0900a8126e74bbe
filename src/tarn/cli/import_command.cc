#include <CLI/CLI.hpp>
#include <iostream>

#include "tarn/cli/activity.h"
#include "tarn/cli/commands.h"
#include "tarn/sql/import.h"

namespace tarn {
namespace {

void RunImport(const Settings& settings, const ImportRequest& request) {
  Workspace workspace(settings);
  Activity activity(workspace.session(), "Importing " + request.table);
  const ImportResult result = Import(workspace.session(), request);
  activity.HideBar();
  workspace.session().Print(
      std::format(
          R"(SELECT {} AS "table", '{}' AS format, nullif('{}', '') AS version, {} AS created, {}::BIGINT AS adopted_files, {}::BIGINT AS copied_files, {}::BIGINT AS removed_files{})",
          Quote(request.table, '\''), result.format, result.version, result.created, result.adopted_files,
          result.copied_files, result.removed_files,
          result.verified ? std::format(", {}::BIGINT AS verified_rows, '{:016x}' AS checksum", result.verified->rows,
                                        result.verified->checksum)
                          : ""),
      {.stream = std::cout, .format = settings.format});
}

}  // namespace

void AddImportCommand(CLI::App& app, Action& action) {
  const auto request = std::make_shared<ImportRequest>();
  CLI::App& command = *app.add_subcommand(
      "import", "Make a table over the files of a Delta or Hudi table or a folder, or sync one so made.");
  command.add_option("table", request->table, "Such as shop.orders")->required()->option_text(" ");
  command.add_option("path", request->path, "The folder of the source")->required()->option_text(" ");
  command.add_flag("--verify", request->verify, "Read both sides, and commit only if counts and checksums agree");
  command.add_flag("--force", request->force, "Undo any change made to the table since its last import");
  command.add_flag("--dry-run", request->dry_run, "Show what would be done, and change nothing");
  command.add_option("--property", request->properties, "A new table's property; repeatable")
      ->option_text("KEY=VALUE")
      ->allow_extra_args(false);
  AddTextOptions(command, request->text);
  command.footer(
      "Example:\n  tarn import shop.orders s3://old-lake/orders --verify\n\nSee tarn --help for the options that every "
      "command takes.");
  command.callback(
      [request, &action] { action = [request](const Settings& settings) { RunImport(settings, *request); }; });
}

}  // namespace tarn
