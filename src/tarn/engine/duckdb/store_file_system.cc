#include "tarn/engine/duckdb/store_file_system.h"

#include <duckdb/common/file_opener.hpp>
#include <mutex>
#include <set>

#include "tarn/base/error.h"
#include "tarn/engine/duckdb/exports.h"
#include "tarn/storage/glob.h"

namespace tarn {
namespace {

using duckdb::FileHandle;
using Opener = duckdb::optional_ptr<duckdb::FileOpener>;

constexpr std::string_view kPrefix = "tarn-store:";
constexpr const char* kInputOption = "tarn_input";

struct StoreHandle final : FileHandle {
  StoreHandle(duckdb::FileSystem& owner, const std::string& name, duckdb::FileOpenFlags open_flags)
      : FileHandle(owner, name, open_flags) {}

  void Close() override {}

  std::unique_ptr<InputFile> owned;
  InputFile* input = nullptr;
  uint64_t position = 0;
};

StoreHandle& Own(FileHandle& handle) { return handle.Cast<StoreHandle>(); }

/// What one connection's COPY is writing.
struct Exports final : duckdb::ClientContextState {
  static Exports& Of(ClientContext& context) { return *context.registered_state->GetOrCreate<Exports>("tarn_exports"); }

  void QueryBegin(ClientContext& /*context*/) override {
    finished.clear();
    failure = nullptr;
  }

  std::mutex mutex;
  std::set<std::string> finished;
  std::exception_ptr failure;  ///< Of a file that was finished by a destructor, which cannot throw.
};

/// A file that COPY writes. It appears only once it is whole, and until then any earlier file of its name stays.
struct ExportHandle final : FileHandle {
  ExportHandle(duckdb::FileSystem& owner, const std::string& name, duckdb::FileOpenFlags open_flags,
               std::unique_ptr<OutputFile> file, ClientContext& context)
      : FileHandle(owner, name, open_flags),
        output(std::move(file)),
        exports(Exports::Of(context)),
        has_failed(context.interrupted) {}
  ExportHandle(const ExportHandle&) = delete;
  ExportHandle& operator=(const ExportHandle&) = delete;

  // DuckDB never closes the file under a compressed one.
  ~ExportHandle() override {
    try {
      if (std::uncaught_exceptions() == 0) Close();
    } catch (const std::exception&) {
      const std::scoped_lock lock(exports.mutex);
      exports.failure = std::current_exception();
    }
  }

  void Close() override {
    if (!output || has_failed) return;
    std::exchange(output, nullptr)->Close();
    const std::scoped_lock lock(exports.mutex);
    exports.finished.insert(path);
  }

  std::unique_ptr<OutputFile> output;
  Exports& exports;
  const std::atomic<bool>& has_failed;
  int64_t size = 0;
};

class StoreFileSystem final : public duckdb::FileSystem {
 public:
  explicit StoreFileSystem(ObjectStore& store) : store_(store) {}

  using FileSystem::Read;
  void Read(FileHandle& handle, void* buffer, int64_t count, idx_t offset) override {
    Own(handle).input->ReadAt(offset, {static_cast<char*>(buffer), static_cast<size_t>(count)});
  }

  int64_t Read(FileHandle& handle, void* buffer, int64_t count) override {
    uint64_t& position = Own(handle).position;
    count = std::clamp<int64_t>(GetFileSize(handle) - static_cast<int64_t>(position), 0, count);
    if (count > 0) Read(handle, buffer, count, std::exchange(position, position + count));
    return count;
  }

  void Seek(FileHandle& handle, idx_t position) override { Own(handle).position = position; }
  idx_t SeekPosition(FileHandle& handle) override { return Own(handle).position; }
  int64_t GetFileSize(FileHandle& handle) override {
    return handle.flags.OpenForWriting() ? handle.Cast<ExportHandle>().size
                                         : static_cast<int64_t>(Own(handle).input->size());
  }

  using FileSystem::Write;
  int64_t Write(FileHandle& handle, void* buffer, int64_t count) override {
    auto& file = handle.Cast<ExportHandle>();
    file.output->Write({static_cast<const char*>(buffer), static_cast<size_t>(count)});
    file.size += count;
    return count;
  }

  void FileSync(FileHandle& /*handle*/) override {}

  /// A COPY that fails asks this for each file that it has begun. One that it has not finished is still the earlier
  /// one.
  bool TryRemoveFile(const std::string& path, Opener opener) override {
    auto context = duckdb::FileOpener::TryGetClientContext(opener);
    if (!context || !Exports::Of(*context).finished.contains(path)) return false;
    RemoveFiles({path}, opener);
    return true;
  }

  void RemoveFiles(const duckdb::vector<std::string>& paths, Opener /*opener*/) override {
    store_.Delete(std::vector<Location>(paths.begin(), paths.end()));
  }

  /// COPY asks this of a folder that it is to find empty, or to empty. Files at any depth are given.
  bool ListFiles(const std::string& path, const std::function<void(const std::string&, bool)>& visit,
                 duckdb::FileOpener* /*opener*/) override {
    const Location folder(path);
    store_.List(folder, [&](const Location& file) {
      if (file.uri().ends_with(".metadata.json"))
        throw Error(ErrorKind::kInvalidInput, "{} holds a table; COPY to a folder of its own", folder.uri());
      visit(file.uri().substr(folder.uri().size() + 1), false);
      return true;
    });
    return true;
  }

  // Only DuckDB's own file cache, which is off, would go by this.
  duckdb::timestamp_t GetLastModifiedTime(FileHandle& /*handle*/) override { return duckdb::timestamp_t(0); }

  duckdb::vector<duckdb::OpenFileInfo> Glob(const std::string& path, duckdb::FileOpener* /*opener*/) override {
    duckdb::vector<duckdb::OpenFileInfo> files;
    if (!HasGlob(path))
      files.emplace_back(path);
    else
      for (const Location& file : MatchGlob(store_, Location(path))) files.emplace_back(file.uri());
    return files;
  }

  bool FileExists(const std::string& path, Opener /*opener*/) override { return store_.Exists(Location(path)); }
  bool DirectoryExists(const std::string& path, Opener /*opener*/) override {
    bool found = false;
    if (!HasGlob(path)) store_.List(Location(path), [&](const Location&) { return !(found = true); });
    return found;
  }
  void CreateDirectory(const std::string& /*path*/, Opener /*opener*/) override {}

  bool CanHandleFile(const std::string& path) override { return path.starts_with(kPrefix) || IsObjectStoreUri(path); }
  bool CanSeek() override { return true; }
  bool OnDiskFile(FileHandle& handle) override {
    return !handle.flags.OpenForWriting() && Own(handle).owned == nullptr;
  }
  [[nodiscard]] std::string GetName() const override { return "TarnStore"; }

 protected:
  [[nodiscard]] bool SupportsOpenFileExtended() const override { return true; }

  duckdb::unique_ptr<FileHandle> OpenFileExtended(const duckdb::OpenFileInfo& file, duckdb::FileOpenFlags flags,
                                                  Opener opener) override {
    if (flags.OpenForWriting()) {
      auto context = duckdb::FileOpener::TryGetClientContext(opener);
      if (!context || flags.OpenForReading() || flags.OpenForAppending())
        throw Error(ErrorKind::kUnsupported, "cannot change {} in place; only tables and COPY write to an object store",
                    file.path);
      return duckdb::make_uniq<ExportHandle>(*this, file.path, flags, store_.Overwrite(Location(file.path)), *context);
    }
    auto handle = duckdb::make_uniq<StoreHandle>(*this, file.path, flags);
    if (file.extended_info && file.extended_info->options.contains(kInputOption)) {
      // NOLINTNEXTLINE(performance-no-int-to-ptr)
      handle->input = reinterpret_cast<InputFile*>(file.extended_info->options.at(kInputOption).GetPointer());
    } else {
      handle->owned = store_.Open(Location(file.path));
      handle->input = handle->owned.get();
    }
    return handle;
  }

 private:
  ObjectStore& store_;
};

}  // namespace

void MountStore(duckdb::DatabaseInstance& database, ObjectStore& store) {
  database.GetFileSystem().RegisterSubSystem(duckdb::make_uniq<StoreFileSystem>(store));
}

void CheckExports(ClientContext& context) {
  if (const std::exception_ptr failure = Exports::Of(context).failure) std::rethrow_exception(failure);
}

duckdb::OpenFileInfo StoreFile(const Location& file, InputFile& input) {
  duckdb::OpenFileInfo info(std::string(kPrefix) + file.uri());
  info.extended_info = duckdb::make_shared_ptr<duckdb::ExtendedOpenFileInfo>();
  info.extended_info->options[kInputOption] = Value::POINTER(duckdb::CastPointerToValue(&input));
  return info;
}

std::string MessageOf(const std::exception& error) {
  return duckdb::StringUtil::Replace(duckdb::ErrorData(error).RawMessage(), std::string(kPrefix), "");
}

void CheckInterrupt(const ClientContext& context) {
  if (context.interrupted) throw duckdb::InterruptException();
}

}  // namespace tarn
