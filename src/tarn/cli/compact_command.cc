#include <CLI/CLI.hpp>
#include <iostream>
#include <print>

#include "tarn/base/text.h"
#include "tarn/cli/activity.h"
#include "tarn/cli/commands.h"
#include "tarn/sql/compact.h"

namespace tarn {
namespace {

struct CompactCommand {
  CompactRequest request;
  int64_t part_bytes = int64_t{2} << 30;
  bool dry_run = false;
};

void RunCompact(const Settings& settings, CompactCommand command) {
  CompactRequest& request = command.request;
  if (!request.sort_order.empty()) request.options["rewrite-all"] = "true";
  Workspace workspace(settings);
  Activity activity(workspace.session(), "Compacting " + request.table);
  activity.HideBar();
  const auto on_commit = [&](const CompactResult& total) {
    std::println(stderr, "Committed {} files in place of {}", total.added_files, total.rewritten_files);
    activity.CheckCancelled();
  };
  const CompactResult result = command.dry_run ? PreviewCompact(workspace.session(), request)
                                               : Compact(workspace.session(), request, command.part_bytes, on_commit);
  std::string sql = std::format(R"(SELECT {} AS "table", {}::BIGINT AS files, {}::BIGINT AS bytes)",
                                Quote(request.table, '\''), result.rewritten_files, result.rewritten_bytes);
  if (!command.dry_run)
    sql += std::format(", {}::BIGINT AS new_files, {}::BIGINT AS removed_delete_files, {}::BIGINT AS abandoned_files",
                       result.added_files, result.removed_delete_files, result.abandoned_files);
  workspace.session().Print(sql, {.stream = std::cout, .format = settings.format});
}

}  // namespace

void AddCompactCommand(CLI::App& app, Action& action) {
  const auto compact = std::make_shared<CompactCommand>();
  CompactRequest& request = compact->request;
  CLI::App& command = *app.add_subcommand("compact", "Merge small files and fold in deletes, while writers go on.");
  command.add_option("table", request.table, "Such as shop.orders")->required()->option_text(" ");
  command.add_option("--where", request.where, "Only files that may have such a row")->option_text("CONDITION");
  command
      .add_option("--sort-by", request.sort_order,
                  "Rewrite every file in this order: \"a, b DESC\", \"zorder(a, b)\" or \"hilbert(a, b)\"")
      ->option_text("FIELDS");
  command.add_flag_callback("--all", [&request] { request.options["rewrite-all"] = "true"; }, "Rewrite every file");
  command
      .add_option_function<int64_t>(
          "--file-size",
          [&request](int64_t bytes) { request.options["target-file-size-bytes"] = std::to_string(bytes); },
          "Of new files (default: the table's)")
      ->transform(CLI::AsSizeValue(true))
      ->option_text("SIZE");
  command.add_option("--commit-size", compact->part_bytes, "Commit after about this much input (default: 2GiB)")
      ->transform(CLI::AsSizeValue(true))
      ->option_text("SIZE");
  command.add_flag("--dry-run", compact->dry_run, "Count what would be rewritten");
  command.footer(
      "Example:\n  tarn compact shop.orders --where \"placed_at >= '2026-01-01'\"\n\nSee tarn --help for the options "
      "that every command takes.");
  command.callback(
      [compact, &action] { action = [compact](const Settings& settings) { RunCompact(settings, *compact); }; });
}

}  // namespace tarn
