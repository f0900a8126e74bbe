#pragma once

#include <functional>
#include <string>

#include "tarn/cli/options.h"

namespace tarn {

/// What to do once the command line has been read.
using Action = std::function<void(const Settings&)>;

// Each adds a command to `app`. If the user chooses it, parsing sets `action`.

void AddSqlCommand(CLI::App& app, Action& action);
void AddLoadCommand(CLI::App& app, Action& action);
void AddServeCommand(CLI::App& app, Action& action);
void AddLoginCommands(CLI::App& app, Action& action);
void AddConnectCommand(CLI::App& app, Action& action);
void AddCatalogCommand(CLI::App& app, Action& action);
void AddAccessCommand(CLI::App& app, Action& action);
void AddKeyCommand(CLI::App& app, Action& action);
void AddIngestCommand(CLI::App& app, Action& action);
void AddReplicateCommand(CLI::App& app, Action& action);
void AddCompactCommand(CLI::App& app, Action& action);
void AddMaintenanceCommands(CLI::App& app, Action& action);

void AddImportCommand(CLI::App& app, Action& action);
void AddCopyCommand(CLI::App& app, Action& action);
void AddBackupCommands(CLI::App& app, Action& action);
void AddCompletionsCommand(CLI::App& app, Action& action);

struct TextOptions;
void AddTextOptions(CLI::App& command, TextOptions& text);

struct LoadRequest;
/// Adds the options of `tarn load` that say how to read files and lay out a new table.
void AddLoadOptions(CLI::App& command, LoadRequest& request);

struct IngestRequest;
/// Reads the arguments of `tarn ingest`, as `--option=value` words, then `--`, the table and the sources.
[[nodiscard]] IngestRequest ParseIngest(const Settings& settings, std::vector<std::string> words);

struct ReplicateRequest;
/// The same for `tarn replicate`, whose last word is the source.
[[nodiscard]] ReplicateRequest ParseReplicate(std::vector<std::string> words);

struct VendingSettings;
void AddVendingOptions(CLI::App& command, VendingSettings& vending);

}  // namespace tarn
