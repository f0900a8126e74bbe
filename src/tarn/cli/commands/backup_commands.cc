#include <CLI/CLI.hpp>
#include <print>
#include <ranges>

#include "tarn/backup/back_up.h"
#include "tarn/backup/restore.h"
#include "tarn/cli/activity.h"
#include "tarn/cli/commands/commands.h"

namespace tarn {
namespace {

struct BackupArguments {
  std::string folder;
  BackupOptions backup;
  RestoreOptions restore;
  bool verifies = false;
  bool lists = false;
};

DatabaseCatalog& OwnCatalog(Instance& instance) {
  auto* catalog = dynamic_cast<DatabaseCatalog*>(&instance.catalog());
  if (catalog == nullptr)
    throw Error(ErrorKind::kUnsupported,
                "this command works on the database of Tarn's own catalog; name that with --catalog");
  return *catalog;
}

/// Runs `work` so that Ctrl-C cancels it. Its errors start with `failure`.
void RunCancellable(Session& session, const std::string& failure, const std::function<void(ClientContext&)>& work) {
  const Activity activity(session, "Working");
  WithContext([&] { return failure; }, [&] { session.InTransaction(work); });
}

void FailOn(const std::vector<std::string>& faults, std::string_view summary) {
  for (const std::string& fault : faults) std::println(stderr, "warning: {}", fault);
  if (!faults.empty()) throw Error(ErrorKind::kCorrupt, "{}", summary);
}

int64_t BytesOf(const BackupRecord& record) {
  return std::ranges::fold_left(std::views::values(record.tables) | std::views::transform(&BackedUpTable::bytes),
                                int64_t{0}, std::plus());
}

void Verify(Instance& instance, const BackupFolder& folder, const BackupRecord& record) {
  std::vector<std::string> faults;
  RunCancellable(instance.session(), "cannot verify backup " + record.id,
                 [&](ClientContext& context) { faults = VerifyBackup(context, folder, record); });
  FailOn(faults, Format("backup {} is not whole, and later ones share its files; make one with --full", record.id));
  std::println(stderr, "Verified backup {}", record.id);
}

void RunLakeBackup(const Settings& settings, const BackupArguments& arguments) {
  Instance instance(settings);
  const BackupFolder folder(instance.store(), Location(arguments.folder));
  BackupResult result;
  RunCancellable(instance.session(), "cannot back up to " + folder.root().uri(), [&](ClientContext& context) {
    result = BackUpLake(context, OwnCatalog(instance), folder, arguments.backup);
  });
  PrintReport(instance.session(),
              {{"backup", result.record.id},
               {"tables", std::ssize(result.record.tables)},
               {"bytes", BytesOf(result.record)},
               {"copied_files", result.copied_files},
               {"copied_bytes", result.copied_bytes},
               {"pruned", result.pruned}},
              settings.Stdout());
  FailOn(result.faults, "the backup has everything but the tables above");
  if (arguments.verifies) Verify(instance, folder, result.record);
}

void RunLakeRestore(const Settings& settings, const BackupArguments& arguments) {
  Instance instance(settings);
  const BackupFolder folder(instance.store(), Location(arguments.folder));
  if (arguments.verifies) return Verify(instance, folder, folder.Choose(arguments.restore.backup));
  if (arguments.lists) {
    Listing listing{{"backup", "tables", "bytes"}};
    for (const std::string& id : folder.List().complete) {
      const BackupRecord record = folder.ReadRecord(id);
      listing.rows.push_back({id, std::to_string(record.tables.size()), std::to_string(BytesOf(record))});
    }
    return PrintListing(instance.session(), listing, settings.Stdout());
  }
  RestoreResult result;
  RunCancellable(instance.session(), "cannot restore from " + folder.root().uri(), [&](ClientContext& context) {
    result = RestoreLake(context, OwnCatalog(instance), folder, arguments.restore);
  });
  const auto database = OwnCatalog(instance).database().Take();
  if (database->Run("SELECT 1 FROM tokens LIMIT 1").empty() &&
      !database->Run("SELECT 1 FROM principals LIMIT 1").empty())
    result.notes.emplace_back(
        "no token was restored, since some may have been revoked; issue new ones with tarn access token NAME");
  for (const std::string& note : result.notes) std::println(stderr, "note: {}", note);
  PrintReport(instance.session(), {{"backup", result.backup}, {"tables", result.tables}, {"bytes", result.bytes}},
              settings.Stdout());
  FailOn(result.faults, "everything was restored but the tables above");
}

}  // namespace

void AddBackupCommands(CLI::App& app, Action& action) {
  const auto arguments = std::make_shared<BackupArguments>();
  CLI::App& backup =
      *app.add_subcommand("backup", "Back up the catalog and every table at one moment. Only new files are copied.");
  backup.add_option("destination", arguments->folder, "A folder, on local disk or in an object store")
      ->required()
      ->option_text(" ");
  backup
      .add_option_function<std::string>(
          "--keep", [arguments](const std::string& text) { arguments->backup.keep = ParseDuration("--keep", text); },
          "Prune the backups that are older (default: 30d)")
      ->option_text("AGE");
  backup.add_flag("--verify", arguments->verifies, "Then read all of the backup, to prove it");
  backup.add_flag("--full", arguments->backup.is_full, "Copy every file again");
  backup.footer("Example:\n  tarn backup s3://backups/lake --keep 90d");
  backup.callback([arguments, &action] {
    action = [arguments](const Settings& settings) { RunLakeBackup(settings, *arguments); };
  });

  RestoreOptions& options = arguments->restore;
  CLI::App& restore =
      *app.add_subcommand("restore", "Restore a backup, or one schema or table of it, into the warehouse.");
  restore.add_option("source", arguments->folder, "The folder of the backups")->required()->option_text(" ");
  restore.add_option("--backup", options.backup, "Which one (default: the latest)")->option_text("ID");
  CLI::Option* schema = restore.add_option("--schema", options.schema, "Only this schema")->option_text("NAME");
  CLI::Option* table =
      restore.add_option("--table", options.table, "Only this table or view")->option_text("NAME")->excludes(schema);
  restore.add_option("--as", options.new_name, "A new name for that schema or table")->option_text("NAME");
  restore
      .add_flag_callback(
          "--keep-tokens", [&options] { options.tokens = RestoredTokens::kAll; },
          "Also restore tokens, even those revoked since")
      ->excludes(schema)
      ->excludes(table);
  restore.add_flag("--list", arguments->lists, "Only list the backups");
  restore.add_flag("--verify", arguments->verifies, "Only read all of the backup, to prove it");
  restore.footer("Example:\n  tarn restore s3://backups/lake --table shop.orders --as shop.orders_before");
  restore.callback([=, &action] {
    const RestoreOptions& given = arguments->restore;
    if (given.schema.empty() && given.table.empty() &&
        (!given.new_name.empty() || schema->count() + table->count() > 0))
      throw CLI::ValidationError("name a --schema or a --table");
    action = [arguments](const Settings& settings) { RunLakeRestore(settings, *arguments); };
  });
}

}  // namespace tarn
