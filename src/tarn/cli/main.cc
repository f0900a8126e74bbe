// Replaces `new` and `delete` for the whole process, where queries spend a twentieth of their time otherwise.
#include <mimalloc-new-delete.h>

// This one is for the libraries that call `malloc`.
#include <malloc.h>

#include <CLI/CLI.hpp>
#include <csignal>
#include <cstdio>
#include <iostream>
#include <thread>

#include "tarn/base/error.h"
#include "tarn/base/threads/pause.h"
#include "tarn/cli/activity.h"
#include "tarn/cli/commands/commands.h"
#include "tarn/server/workers/worker_protocol.h"
#include "tarn/worker/worker.h"

namespace {

constexpr int kFailed = 1;
constexpr int kWrongUsage = 2;
constexpr int kConflicted = 3;
constexpr int kCommitUnknown = 4;

/// A script must treat two failures unlike the rest: it may run the command again after a conflict, and must not after
/// a commit whose outcome is unknown.
int ExitStatusFor(tarn::ErrorKind kind) {
  using tarn::ErrorKind;
  if (kind == ErrorKind::kCommitUnknown) return kCommitUnknown;
  return kind == ErrorKind::kConflict || kind == ErrorKind::kStale ? kConflicted : kFailed;
}

void WatchProcess(const std::stop_token& stop) {
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, nullptr);
  while (tarn::Pause(stop, std::chrono::seconds(2))) {
    tarn::Activity::ReportStall();
    // The allocators return freed memory to the system only now and then, so a server would seem to grow.
    mi_collect(true);
    malloc_trim(0);
  }
}

int Run(int argc, char** argv) {
  // A write past `ulimit -f` then fails as on a full disk, and its file is removed.
  std::ignore = std::signal(SIGXFSZ, SIG_IGN);
  const std::jthread watcher(WatchProcess);
  // A worker reads no settings, since those may hold secrets.
  if (argc == 2 && std::string_view(argv[1]) == tarn::worker::kCommand) tarn::RunWorker();
  CLI::App app("Tarn: an Apache Iceberg lakehouse in one program.", "tarn");
  app.set_version_flag("--version", "tarn " TARN_VERSION);
  app.fallthrough()->require_subcommand(1);
  app.get_formatter()->enable_footer_formatting(false);
  tarn::Settings settings;
  tarn::Action action;
  tarn::AddSettings(app, settings);
  tarn::AddSqlCommand(app, action);
  tarn::AddLoadCommand(app, action);
  tarn::AddIngestCommand(app, action);
  tarn::AddReplicateCommand(app, action);
  tarn::AddImportCommand(app, action);
  tarn::AddCopyCommand(app, action);
  tarn::AddBackupCommands(app, action);
  tarn::AddCompactCommand(app, action);
  tarn::AddMaintenanceCommands(app, action);
  tarn::AddServeCommand(app, action);
  tarn::AddLoginCommands(app, action);
  tarn::AddConnectCommand(app, action);
  tarn::AddCatalogCommand(app, action);
  tarn::AddAccessCommand(app, action);
  tarn::AddKeyCommand(app, action);
  tarn::AddCompletionsCommand(app, action);
  try {
    app.parse(argc, argv);
    tarn::ApplyDefaults(app);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kWrongUsage;
  }
  action(settings);
  return 0;
}

}  // namespace

int main(int argc, char** argv) {
  try {
    return Run(argc, argv);
  } catch (const std::exception& error) {
    std::cerr << "error: " << error.what() << '\n';
    return ExitStatusFor(tarn::KindOf(error, tarn::ErrorKind::kIo));
  }
}
