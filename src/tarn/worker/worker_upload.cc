#include <filesystem>

#include "tarn/base/scratch.h"
#include "tarn/base/text.h"
#include "tarn/ingest/load.h"
#include "tarn/storage/scratch_copy.h"
#include "tarn/worker/worker_actions.h"

namespace tarn {
namespace {

/// The console's choices have the names and values of the options of `tarn load`.
TextOptions TextOptionsOf(const Json& choices) {
  TextOptions text{.encoding = choices.value("encoding", ""),
                   .sheet = choices.value("sheet", ""),
                   .quotes = !choices.contains("no-quotes"),
                   .header_line = OptionalMember<size_t>(choices, "header-line"),
                   .null_texts = choices.value("null", std::vector<std::string>()),
                   .text_columns = choices.value("text", std::vector<std::string>())};
  if (const std::string delimiter = choices.value("delimiter", ""); !delimiter.empty()) text.delimiter = delimiter[0];
  if (choices.contains("decimal")) text.decimal_comma = choices["decimal"] == "comma";
  if (choices.contains("date-order")) text.day_first = choices["date-order"] == "dmy";
  if (choices.contains("totals"))
    text.totals = choices["totals"] == "keep" ? TextOptions::Totals::kKeep : TextOptions::Totals::kDrop;
  return text;
}

}  // namespace

Json LoadUpload(const WorkerCall& call) {
  const std::filesystem::path folder = ScratchRoot() / SystemRandom().Uuid();
  // The file keeps its name, which tells its type.
  const std::string name = call.request.at("file");
  if (name.empty() || name.find_first_of(std::string("/\0", 2)) != std::string::npos || name == "." || name == "..")
    throw Error(ErrorKind::kInvalidInput, "{:?} is not a file's name", name);
  const std::string path = folder / name;
  const auto file = std::make_shared<ScratchCopy>();
  while (const auto bytes = call.receive()) file->Append(*bytes);

  const Json choices = call.request.value("choices", Json::object());
  const std::string mode = call.request.at("mode");
  if (!std::ranges::contains(std::array{"create", "append", "upsert", "replace"}, mode))
    throw Error(ErrorKind::kInvalidInput, "the mode must be create, append, upsert or replace");
  const LoadRequest request{.table = call.request.at("table"),
                            .files = {path},
                            .type = choices.value("type", ""),
                            .text = TextOptionsOf(choices),
                            .evolve = choices.contains("evolve"),
                            .replaces = mode == "replace",
                            .upserts = mode == "upsert",
                            .creates = mode == "create",
                            .upload = file,
                            .dry_run = call.request.value("dry-run", false)};
  try {
    const LoadResult result = Load(call.session, request);
    return {{"rows", result.rows},
            {"columns", Json::array_t(result.columns.begin(), result.columns.end())},
            {"notes", result.notes}};
  } catch (const Error& error) {
    std::string message = error.what();
    for (const std::string& prefix : {Location(folder.native()).uri() + '/', folder.native() + '/'}) {
      for (size_t at = 0; (at = message.find(prefix)) != std::string::npos;) message.erase(at, prefix.size());
    }
    throw Error(error.kind(), "{}", message);
  }
}

}  // namespace tarn
