#include <CLI/CLI.hpp>
#include <chrono>

#include "tarn/base/format.h"
#include "tarn/base/text.h"
#include "tarn/cli/activity.h"
#include "tarn/cli/commands/commands.h"
#include "tarn/output/procedure_result.h"

namespace tarn {

// The commands that are one of the procedures under another name.

namespace {

struct Request {
  std::string table;
  std::string older_than;
  std::optional<int64_t> retain_last;
  std::vector<int64_t> snapshots;
  bool dry_run = false;
  bool dropped = false;
  bool repair = false;
  bool accept_loss = false;

  [[nodiscard]] ProcedureArgument Table() const { return table.empty() ? ProcedureArgument() : table; }

  [[nodiscard]] ProcedureArgument OlderThan() const {
    if (older_than.empty()) return {};
    if (older_than.contains('-')) return older_than;
    const auto now = std::chrono::floor<std::chrono::milliseconds>(std::chrono::system_clock::now());
    return Format("{:%F %T}+00", now - ParseDuration("--older-than", older_than));
  }
};

/// When a command fails although its procedure did not.
struct Failure {
  std::string column;  ///< If this is empty, never.
  std::string value;   ///< What some row has in that column.
  std::string complaint;
};

ProcedureResult Call(Session& session, const std::string& label, const std::string& procedure,
                     const std::vector<ProcedureArgument>& arguments) {
  const Activity activity(session, label);
  return {session, procedure, arguments};
}

Action Calling(const std::string& label, const std::string& procedure, const std::vector<ProcedureArgument>& arguments,
               const Failure& failure = {}) {
  return [=](const Settings& settings) {
    Instance instance(settings);
    const ProcedureResult result = Call(instance.session(), label, procedure, arguments);
    result.Print(settings.Stdout());
    if (!failure.column.empty() && std::ranges::contains(result.Column(failure.column), failure.value))
      throw Error(ErrorKind::kInvalidInput, "{}", failure.complaint);
  };
}

void RunExpire(const Settings& settings, const Request& request) {
  const std::vector<ProcedureArgument> arguments = {
      request.Table(),   request.OlderThan(), request.retain_last ? *request.retain_last : ProcedureArgument(), {}, {},
      request.snapshots, request.dry_run};
  Instance instance(settings);
  const ProcedureResult result = Call(instance.session(), "Expiring", "expire_snapshots", arguments);
  const auto count = [&](const std::string& name) -> int64_t {
    return std::stoll(result.Column(name + "_count").at(0));
  };
  PrintReport(instance.session(),
              {{"snapshots", count("expired_snapshots")},
               {"data_files", count("deleted_data_files")},
               {"delete_files", count("deleted_position_delete_files") + count("deleted_equality_delete_files")},
               {"metadata_files",
                count("deleted_manifest_files") + count("deleted_manifest_lists") + count("deleted_statistics_files")}},
              settings.Stdout());
}

CLI::App& AddCommand(CLI::App& app, Request& request, const char* name, const char* purpose, const char* example) {
  CLI::App& command = *app.add_subcommand(name, purpose);
  command.add_option("table", request.table, "Such as shop.orders")->option_text(" ");
  command.add_flag("--dry-run", request.dry_run, "Show what would be done, and change nothing");
  command.footer(Format("Example:\n  {}\n\nSee tarn --help for the options that every command takes.", example));
  return command;
}

void AddExpire(CLI::App& app, Action& action) {
  const auto request = std::make_shared<Request>();
  CLI::App& command = AddCommand(app, *request, "expire", "Remove old snapshots. Their files go after a grace period.",
                                 "tarn expire shop.orders --older-than 7d --retain-last 10");
  command.get_option("table")->required();
  command
      .add_option("--older-than", request->older_than, "As in 7d or 2026-01-01 (default: the table's retention, or 5d)")
      ->option_text("AGE");
  command.add_option("--retain-last", request->retain_last, "Keep this many of each branch, however old (default: 1)")
      ->option_text("N")
      ->check(CLI::PositiveNumber);
  command.add_option("--snapshot", request->snapshots, "Remove this one; repeatable")
      ->option_text("ID")
      ->allow_extra_args(false);
  command.callback(
      [request, &action] { action = [request](const Settings& settings) { RunExpire(settings, *request); }; });
}

void AddClean(CLI::App& app, Action& action) {
  const auto request = std::make_shared<Request>();
  CLI::App& command =
      AddCommand(app, *request, "clean", "Schedule a table's orphan files for deletion, and delete those that are due.",
                 "tarn clean shop.orders --dry-run");
  command.add_option("--older-than", request->older_than, "Of orphans, at least 24h (default: 3d)")->option_text("AGE");
  command
      .add_flag("--dropped", request->dropped, "Instead, purge the dropped tables that can no longer be brought back")
      ->excludes("table")
      ->excludes("--older-than");
  command.callback([request, &action] {
    if (!request->dropped && request->table.empty()) throw CLI::ValidationError("name a table, or give --dropped");
    action = request->dropped
                 ? Calling("Cleaning", "purge_dropped_tables", {request->dry_run})
                 : Calling("Cleaning", "clean", {request->Table(), request->OlderThan(), request->dry_run});
  });
}

void AddMaintain(CLI::App& app, Action& action) {
  const auto request = std::make_shared<Request>();
  AddCommand(app, *request, "maintain", "Do once what tarn serve does all the time, for one table or for all.",
             "tarn maintain shop.orders")
      .callback([request, &action] {
        action = Calling("Maintaining", "maintain", {request->Table(), request->dry_run},
                         {"outcome", "failed", "a service failed; its row gives the cause"});
      });
}

void AddCheck(CLI::App& app, Action& action) {
  const auto request = std::make_shared<Request>();
  CLI::App& command =
      AddCommand(app, *request, "check",
                 "Read the files of a table, or of all, and name each fault with its least destructive fix.",
                 "tarn check shop.orders --repair");
  CLI::Option* repair = command.add_flag("--repair", request->repair, "Apply the fixes that lose nothing");
  command.add_flag("--accept-loss", request->accept_loss, "Also those that lose rows or history")->needs(repair);
  command.callback([request, &action] {
    std::vector<ProcedureArgument> arguments = {request->repair && !request->dry_run, request->accept_loss};
    if (!request->table.empty()) arguments.insert(arguments.begin(), request->table);
    action = Calling(
        "Checking", request->table.empty() ? "check_tables" : "check_table", arguments,
        {"repaired", "false",
         Format("{} has faults; --repair applies the fixes that lose nothing, and with --accept-loss the others",
                request->table.empty() ? "the lake" : "table " + request->table)});
  });
}

void RunStatus(const Settings& settings) {
  Instance instance(settings);
  Session& session = instance.session();
  {
    const Activity activity(session, "Looking");
    session.Query("CREATE TEMP TABLE status AS FROM lake_status()");
  }
  const bool is_for_people = settings.format == OutputFormat::kTable;
  const auto size = [&](const char* sql, const char* name) {
    return is_for_people ? Format("format_bytes({}::BIGINT) AS {}size", sql, name)
                         : Format("{}::BIGINT AS {}bytes", sql, name);
  };
  const auto show = [&](const std::string& query) { PrintStatement(session, query, settings.Stdout()); };
  show(
      Format("SELECT schema || '.' || name AS table, {}, {}, last_write_at, last_author, health, problem FROM "
             "temp.status ORDER BY 1",
             size("bytes", ""), size("history_bytes", "history_")));
  // Only Tarn's own catalogs know of ingests.
  if (StatementSinkOf(instance.catalog(), {}) && (!is_for_people || !session.Query("FROM ingest_status()").empty()))
    show(
        R"(SELECT name, "table", state, lag, lag_unit, last_commit_at, last_error_at, last_error FROM ingest_status())");
  session.Query("CREATE TEMP TABLE views AS FROM materialized_views()");
  if (!session.Query("FROM temp.views LIMIT 1").empty())
    show("SELECT schema || '.' || name AS materialized_view, * EXCLUDE (schema, name) FROM temp.views ORDER BY 1");
  show(
      Format("SELECT count(*) AS tables, {}, {}, max(last_write_at) AS last_write_at, min(health) AS lowest_health, "
             "count(problem) AS problems FROM temp.status",
             size("coalesce(sum(bytes), 0)", ""), size("coalesce(sum(history_bytes), 0)", "history_")));
}

void AddStatus(CLI::App& app, Action& action) {
  app.add_subcommand("status",
                     "Show each table's size, freshness and health, each ingest's lag and last error, and the totals.")
      ->callback([&action] { action = RunStatus; });
}

void AddPublish(CLI::App& app, Action& action) {
  struct Options {
    std::string table;
    std::string format;
    bool once = false;
    bool remove = false;
  };
  const auto options = std::make_shared<Options>();
  CLI::App& command =
      *app.add_subcommand("publish", "Let readers of Delta or Hudi read a table, now and after every commit.");
  command.add_option("table", options->table, "Such as shop.orders")->required()->option_text(" ");
  command.add_option("--as", options->format, "The other format")
      ->required()
      ->transform(CLI::IsMember({"delta", "hudi"}, CLI::ignore_case))
      ->option_text("delta|hudi");
  command.add_flag("--once", options->once, "Do not keep it current");
  command.add_flag("--remove", options->remove, "Stop, and delete the other format's metadata")->excludes("--once");
  command.footer(
      "Example:\n  tarn publish shop.orders --as delta\n\nSee tarn --help for the options that every command takes.");
  command.callback([options, &action] {
    action = options->remove ? Calling("Publishing", "unpublish_table", {options->table, options->format})
                             : Calling("Publishing", "publish_table", {options->table, options->format, options->once});
  });
}

}  // namespace

void AddMaintenanceCommands(CLI::App& app, Action& action) {
  for (const auto add : {AddExpire, AddClean, AddMaintain, AddCheck, AddStatus, AddPublish}) add(app, action);
}

}  // namespace tarn
