#pragma once

#include <functional>

#include "tarn/cli/settings.h"

namespace tarn {

/// What to do once the command line has been read.
using Action = std::function<void(const Settings&)>;

// Each adds a command to `app`. If the user chooses it, parsing sets `action`.

void AddSqlCommand(CLI::App& app, Action& action);
void AddLoadCommand(CLI::App& app, Action& action);
void AddServeCommand(CLI::App& app, Action& action);
void AddConnectCommand(CLI::App& app, Action& action);
void AddCatalogCommand(CLI::App& app, Action& action);
void AddAccessCommand(CLI::App& app, Action& action);

struct VendingSettings;
void AddVendingOptions(CLI::App& command, VendingSettings& vending);

}  // namespace tarn
