#include <CLI/CLI.hpp>
#include <print>

#include "tarn/base/error.h"
#include "tarn/cli/commands/commands.h"
#include "tarn/storage/encryption/key_files.h"

namespace tarn {
namespace {

void CreateMasterKey(const std::string& name) {
  const Location file = MasterKeyFile(name);
  try {
    CreateKeyFile(file);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kAlreadyExists) throw;
    throw Error(error.kind(), "the key {} exists, and tables may depend on it; choose another name", file.path());
  }
  std::println("{}", file.path());
  std::println(stderr,
               "note: keep a copy of this file apart from the lake; no table that it encrypts can be read without it");
}

}  // namespace

void AddKeyCommand(CLI::App& app, Action& action) {
  const auto name = std::make_shared<std::string>();
  CLI::App& command = *app.add_subcommand("key", "Make master keys for encrypted tables.")->require_subcommand(1);
  CLI::App& create =
      *command.add_subcommand("create", "Make a key file in ~/.config/tarn/keys, or in TARN_KEY_FOLDER.");
  create.add_option("name", *name, "What a table's 'encryption.key-id' calls it")->required()->option_text(" ");
  command.footer(
      "Example:\n  tarn key create hr\n  tarn sql \"ALTER SCHEMA hr SET PROPERTIES ('encryption.key-id' = 'hr')\"");
  create.callback([name, &action] { action = [name](const Settings& /*settings*/) { CreateMasterKey(*name); }; });
}

}  // namespace tarn
