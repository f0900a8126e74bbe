#include "tarn/ingest/load_inputs.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>

#include "tarn/base/error.h"
#include "tarn/base/scratch.h"
#include "tarn/base/text.h"
#include "tarn/engine/duckdb/context.h"
#include "tarn/parquet/stream_input.h"
#include "tarn/records/file_names.h"
#include "tarn/storage/glob.h"
#include "tarn/storage/routing_store.h"
#include "tarn/storage/scratch_copy.h"

namespace tarn {
namespace {

namespace fs = std::filesystem;

/// Excel keeps a file whose name starts with `~$` beside each open workbook.
bool IsHidden(const fs::path& relative) {
  return std::ranges::any_of(relative, [](const fs::path& part) {
    return part.native().find_first_of("._") == 0 || part.native().starts_with("~$");
  });
}

bool HoldsFiles(ObjectStore& store, const Location& folder) {
  bool found = false;
  store.List(folder, [&](const Location&) { return !(found = true); });
  return found;
}

/// A name that exists is never a glob. A folder gives its files at any depth, less markers such as `_SUCCESS`.
std::vector<std::string> Expand(ClientContext& context, ObjectStore& store, const std::string& given) {
  if (given == "-" || IsWebAddress(given)) return {given};
  const Location location(given);
  CheckScheme(location);
  const bool is_uri = given.contains("://");
  const std::string name = !is_uri ? given : location.is_local() ? location.path() : location.uri();
  if (location.is_local() ? fs::exists(name) && !fs::is_directory(name) : store.Exists(location)) return {name};

  const bool is_folder = location.is_local() ? fs::is_directory(name) : HoldsFiles(store, location);
  const auto holds = [&](const char* folder) { return HoldsFiles(store, location / folder); };
  if (is_folder && std::ranges::any_of(std::array{"_delta_log", ".hoodie", "metadata"}, holds)) {
    throw Error(ErrorKind::kInvalidInput,
                "{} is a table's folder, and its files may hold deleted rows; use tarn import, or name the files with "
                "a glob to load them all the same",
                name);
  }
  std::vector<std::string> files;
  for (const auto& found : duckdb::FileSystem::GetFileSystem(context).GlobFiles(
           is_folder ? (fs::path(EscapeGlob(name)) / "**").native() : name, duckdb::FileGlobOptions::ALLOW_EMPTY)) {
    const fs::path path = found.path;
    if (is_folder ? !IsHidden(path.lexically_relative(name)) : !path.filename().native().starts_with("~$"))
      files.push_back(found.path);
  }

  std::ranges::sort(files);
  return files;
}

/// The sheet that the user has named, or else the only one that shows values.
std::string ChooseSheet(const InputStore::Members& sheets, const std::string& named) {
  std::vector<std::string> fitting;
  for (const InputStore::Member& sheet : sheets) {
    if (named.empty() ? sheet.shows_values : EqualsIgnoringCase(sheet.name, named)) fitting.push_back(sheet.name);
  }
  if (fitting.size() == 1) return fitting[0];
  throw Error(ErrorKind::kInvalidInput, "it has {}; give --sheet one of {}",
              !named.empty()    ? "no sheet " + SqlString(named)
              : fitting.empty() ? "no sheet that shows values"
                                : "several sheets",
              JoinEach(sheets, ", ", [](const InputStore::Member& sheet) { return SqlString(sheet.name); }));
}

}  // namespace

std::shared_ptr<InputStore> OpenInputStore(Session& session, const LoadRequest& request) {
  std::shared_ptr<InputStore> store;
  session.WithConnection([&](duckdb::Connection& connection) {
    store = std::make_shared<InputStore>(session.environment(), request.text, [&context = *connection.context] {
      if (context.interrupted) throw Error(ErrorKind::kCancelled, "cancelled");
    });
  });
  if (request.upload) store->Hold(request.files.at(0), request.upload);
  return store;
}

LoadInputs::LoadInputs(ClientContext& context, InputStore& store, const LoadRequest& request, bool watched)
    : store_(store), request_(request), watched_(watched) {
  for (const std::string& given : request.files) {
    const auto [pattern, wanted] = SplitInside(given).value_or(std::pair(given, "*"));
    const size_t before = all_.size();
    for (const std::string& name : store.Held(given) ? std::vector{given} : Expand(context, store.files(), pattern)) {
      const bool is_typed = !request.type.empty() || !TypeOf(name).empty() || IsWebAddress(name);
      if (!watched || (is_typed && !name.ends_with(".tmp") && !name.ends_with(".part")))
        Add(Take(context, name), wanted);
    }
    if (all_.size() == before && !watched) throw Error(ErrorKind::kNotFound, "no file matches {}", PublicName(given));
  }
}

LoadInputs::Input LoadInputs::Take(ClientContext& context, const std::string& name) {
  if (IsWebAddress(name)) return {PublicName(name), PublicName(name), store_.Refresh(name).file_name};
  if (name == "-" && request_.type.empty()) return {name, "standard input", name};
  if (name == "-") return {Spool(context, "/dev/stdin"), "standard input", name, true};
  if (Location(name).is_local() && !fs::is_regular_file(name) && !store_.Held(name))
    return {Spool(context, name), name, name, true};
  // These stand for another file each time.
  return {name, name, name, name == "/dev/stdin" || name.starts_with("/dev/fd/")};
}

void LoadInputs::Add(const Input& input, const std::string& wanted) {
  const std::string by_name = TypeOf(input.file_name);
  const bool is_member = input.path.contains(kInside);
  const bool goes_by_name =
      request_.type.empty() || IsContainerType(by_name) || (is_member && IsContainerType(request_.type));
  const std::string type = goes_by_name ? by_name : request_.type;
  if (type.empty() && watched_ && is_member) return;
  if (type.empty()) {
    const std::string extension = Lower(fs::path(input.file_name).extension().native());
    if (extension == ".xls" || extension == ".xlsb" || extension == ".ods" || extension == ".numbers")
      throw Error(ErrorKind::kUnsupported, "{}: Tarn does not read {} files; save it as .xlsx", input.label, extension);
    throw Error(ErrorKind::kInvalidInput, "cannot tell the type of {}; {}", input.label,
                is_member ? "choose the archive's files with a glob, as in ARCHIVE::/*.csv"
                          : "pass --type parquet, csv, tsv, json, xlsx or zip");
  }
  if (type == "zip" && is_member)
    throw Error(ErrorKind::kUnsupported, "{} is an archive inside an archive; unpack the outer one", input.label);
  if (IsContainerType(type))
    AddMembers(input, wanted);
  else
    AddFile(input, type);
}

void LoadInputs::AddMembers(const Input& container, const std::string& wanted) {
  const auto label = [&] { return container.label; };
  const auto inside = [&](const std::string& name, const std::string& file_name) {
    const std::string suffix = std::string(kInside) + name;
    return Input{container.path + suffix, container.label + suffix, file_name, container.is_pipe};
  };
  std::shared_ptr<const InputStore::Members> members;
  try {
    members = WithContext(label, [&] { return store_.List(container.path); });
  } catch (const Error& error) {
    if (!watched_ || (error.kind() != ErrorKind::kCorrupt && error.kind() != ErrorKind::kNotFound)) throw;
    // Its writer may not be done. The ingest waits for it, and says so if that takes long.
    all_.push_back({container.path, "zip"});
    return;
  }
  if (!members->empty() && members->front().is_sheet) {
    const std::string& named = wanted == "*" ? request_.text.sheet : wanted;
    return AddFile(inside(WithContext(label, [&] { return ChooseSheet(*members, named); }), ""), "csv");
  }
  if (container.path.contains(kInside) || TypeOf(container.file_name) == "xlsx")
    throw Error(ErrorKind::kInvalidInput, "{} holds no sheets; save it again as .xlsx", container.label);
  for (const InputStore::Member& file : *members) {
    if (file.name == wanted || (!IsHidden(file.name) && fnmatch(wanted.c_str(), file.name.c_str(), 0) == 0))
      Add(inside(file.name, file.name), "*");
  }
}

void LoadInputs::AddFile(const Input& input, const std::string& type) {
  const std::optional<Compression> compression = CompressionOf(input.file_name);
  all_.push_back({input.path, type, input.is_pipe});
  if (type == "parquet") {
    parquet_.push_back(input.path);
    return;
  }
  text_.push_back({input.label, type == "json", [&store = store_, path = input.path, compression] {
                     return ReadStream(store.Open(path), compression);
                   }});
  if (input.is_pipe) all_.back().pipe_text = text_.back();
}

/// Files are read twice, so a pipe is first copied to a temporary file. Returns the name that opens the copy.
std::string LoadInputs::Spool(ClientContext& context, const std::string& name) {
  constexpr int kTimeoutMs = 100;
  const auto spool = std::make_shared<ScratchCopy>();
  spools_.push_back(spool);
  // It waits for the writer in short steps, so that it can be cancelled.
  const std::unique_ptr<FILE, int (*)(FILE*)> pipe(
      fdopen(name == "/dev/stdin" ? dup(STDIN_FILENO) : open(name.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC), "r"),
      std::fclose);
  std::vector<char> buffer(1 << 16);
  while (pipe) {
    CheckInterrupt(context);
    pollfd input{.fd = fileno(pipe.get()), .events = POLLIN};
    if (poll(&input, 1, kTimeoutMs) <= 0) continue;
    const ssize_t count = read(input.fd, buffer.data(), buffer.size());
    if (count == 0) {
      std::string path = ScratchRoot() / SystemRandom().Uuid();
      store_.Hold(path, spool);
      return path;
    }
    if (count < 0 && errno == EAGAIN) continue;
    if (count < 0) break;
    spool->Append({buffer.data(), static_cast<size_t>(count)});
  }
  throw Error(ErrorKind::kIo, "cannot read {}: {}", name, std::generic_category().message(errno));
}

}  // namespace tarn
