#include "tarn/backup/backup_folder.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <future>
#include <ranges>
#include <set>

#include "tarn/base/compression.h"
#include "tarn/base/json.h"
#include "tarn/base/threads/parallel.h"
#include "tarn/index/key_run.h"
#include "tarn/storage/local_store.h"

namespace tarn {
namespace {

constexpr int kBackupVersion = 1;
constexpr const char* kBackupMarker = "tarn-backup.json";
constexpr uint64_t kMostRecordBytes = uint64_t{4} << 30;
constexpr std::string_view kCatalogPart = ".catalog.gz";
constexpr std::string_view kTablesPart = ".tables.gz";
constexpr std::string_view kStartedPart = ".started";

Json ReadMarker(ObjectStore& store, const Location& root) {
  Json marker = ParseJson(store.Read(root / kBackupMarker, 1 << 16));
  if (marker.value("version", 0) != kBackupVersion)
    throw Error(ErrorKind::kUnsupported, "a newer Tarn wrote the backups in {}; upgrade Tarn", root.uri());
  return marker;
}

}  // namespace

void FileChecksum::Add(std::string_view bytes) {
  for (size_t at = 0; at < bytes.size(); at += kBlockBytes)
    value = KeyHash::Of(bytes.substr(at, kBlockBytes), value).high;
}

std::string BackupFolder::IdAt(int64_t ms) {
  return Format("{:%Y%m%dT%H%M%S}Z", std::chrono::sys_time<std::chrono::milliseconds>(std::chrono::milliseconds(ms)));
}

Location BackupFolder::Part(const std::string& id, std::string_view part) const {
  return root_ / Format("backups/{}{}", id, part);
}

void BackupFolder::Claim(const std::string& catalog) const {
  if (store_.Exists(root_ / kBackupMarker)) {
    if (const std::string owner = ReadMarker(store_, root_).value("catalog", ""); owner != catalog)
      throw Error(ErrorKind::kInvalidInput,
                  "it holds the backups of another catalog, {}, which this one's would prune; choose an empty folder",
                  owner);
    return;
  }
  store_.List(root_, [](const StoredObject& file) {
    if (file.name().starts_with('.')) return true;
    throw Error(ErrorKind::kInvalidInput, "it holds other files, such as {}; choose an empty folder", file.name());
  });
  store_.PutIfAbsent(root_ / kBackupMarker, Json{{"version", kBackupVersion}, {"catalog", catalog}}.dump());
  if (root_.is_local()) ::chmod(root_.path().c_str(), S_IRWXU);
}

BackupFolder::Ids BackupFolder::List() const {
  if (!store_.Exists(root_ / kBackupMarker))
    throw Error(ErrorKind::kNotFound, "{} holds no backups; name the folder that tarn backup was given", root_.uri());
  std::ignore = ReadMarker(store_, root_);
  std::map<std::string, bool> is_complete;
  store_.List(root_ / "backups", [&](const StoredObject& file) {
    for (const std::string_view part : {kCatalogPart, kTablesPart, kStartedPart}) {
      if (file.name().ends_with(part) && file.name().size() > part.size())
        is_complete[std::string(file.name().substr(0, file.name().size() - part.size()))] |= part == kCatalogPart;
    }
    return true;
  });
  Ids ids;
  for (const auto& [id, complete] : is_complete) (complete ? ids.complete : ids.incomplete).push_back(id);
  return ids;
}

std::string BackupFolder::ReadCompressed(const Location& file) const {
  std::string text;
  try {
    Decompress(Compression::kGzip, store_.Read(file, kMostRecordBytes), kMostRecordBytes, text);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kNotFound && error.kind() != ErrorKind::kCorrupt) throw;
    throw Error(ErrorKind::kCorrupt, "{} is missing or damaged", file.uri());
  }
  return text;
}

BackupRecord BackupFolder::Choose(const std::string& id) const {
  const std::vector<std::string> ids = List().complete;
  if (ids.empty() || (!id.empty() && !std::ranges::contains(ids, id)))
    throw Error(ErrorKind::kNotFound, "{} has no complete backup{}; tarn restore --list shows what it has", root_.uri(),
                id.empty() ? "" : ' ' + id);
  return ReadRecord(id.empty() ? ids.back() : id);
}

BackupRecord BackupFolder::ReadRecord(const std::string& id) const {
  return ReadJson(ReadCompressed(Part(id, kTablesPart)), [&](const Json& json) {
    BackupRecord record{.id = id, .taken_ms = json.at("taken-ms"), .restore = json.at("restore")};
    for (const Json& it : json.at("tables"))
      record.tables[it.at(0)] = {it.at(1), it.at(2), it.at(3), it.at(4), it.at(5)};
    return record;
  });
}

std::string BackupFolder::ReadCatalog(const std::string& id) const { return ReadCompressed(Part(id, kCatalogPart)); }

// A list has a line for each file, so that a table's size sets no limit.
FileList BackupFolder::ReadList(const std::string& name) const {
  FileList files;
  if (name.empty()) return files;
  const std::string text = ReadCompressed(File(name));
  for (const auto line : text | std::views::split('\n')) {
    if (!line.empty())
      ReadJson(std::string_view(line), [&](const Json& it) { files[it.at(0)] = {it.at(1), it.at(2), it.at(3)}; });
  }
  return files;
}

void BackupFolder::MarkStarted(const std::string& id) const { store_.Put(Part(id, kStartedPart), ""); }

std::unique_ptr<OutputFile> BackupFolder::Create(const std::string& name) const {
  // One sync of the file system at the end costs far less than one for each file.
  return root_.is_local() ? CreateUnsynced(File(name).path(), /*writes_back_early=*/true) : store_.Create(File(name));
}

StoredFile BackupFolder::Store(const std::string& name, InputFile& input) const {
  const uint64_t most_bytes = (root_.is_local() ? 4 : 32) * FileChecksum::kBlockBytes;
  const auto output = Create(name);
  FileChecksum checksum;
  std::string block;
  for (uint64_t offset = 0; offset < input.size(); offset += block.size()) {
    block.resize(std::min(most_bytes, input.size() - offset));
    input.ReadAt(offset, block);
    checksum.Add(block);
    output->Write(block);
  }
  output->Close();
  return {name, input.size(), checksum.value};
}

void BackupFolder::WriteList(const std::string& name, const FileList& files) const {
  std::string text;
  for (const auto& [uri, file] : files) text += Json::array({uri, file.name, file.bytes, file.checksum}).dump() + '\n';
  const auto output = Create(name);
  output->Write(Deflate(Compression::kGzip, text));
  output->Close();
}

void BackupFolder::Complete(const BackupRecord& record, std::string_view catalog) const {
  const Location started = Part(record.id, kStartedPart);
  auto rows = std::async(std::launch::async, [&] { return Deflate(Compression::kGzip, catalog); });
  Json tables = Json::array();
  for (const auto& [id, it] : record.tables)
    tables.push_back(Json::array({id, it.metadata_file, it.list, it.files, it.bytes, it.fault}));
  const std::string listed =
      Deflate(Compression::kGzip,
              Json{{"taken-ms", record.taken_ms}, {"restore", record.restore}, {"tables", std::move(tables)}}.dump());
  if (root_.is_local() && store_.Exists(started)) {
    const Descriptor folder = LocalFiles::Current().Open(root_.path(), LocalFiles::Mode::kRead);
    if (::syncfs(folder.number()) != 0) FailOnFile("sync", root_.path());
  }
  store_.PutIfAbsent(Part(record.id, kTablesPart), listed);
  store_.PutIfAbsent(Part(record.id, kCatalogPart), rows.get());
  store_.Delete({&started, 1});
}

void BackupFolder::Drop(const std::string& old, const std::string& kept, const std::string& only_of) const {
  if (old.empty() || old == kept || !old.starts_with(only_of) || !store_.Exists(File(old))) return;
  std::set<std::string> needed = {""};
  for (const StoredFile& file : std::views::values(ReadList(kept))) needed.insert(file.name);
  std::vector<Location> unneeded;
  std::set<std::string> folders = {old.substr(0, old.find('/'))};
  for (const StoredFile& file : std::views::values(ReadList(old))) {
    if (needed.contains(file.name) || !file.name.starts_with(only_of) || file.name.contains("..")) continue;
    unneeded.push_back(File(file.name));
    folders.insert(file.name.substr(0, file.name.find('/')));
  }
  store_.Delete(unneeded);
  store_.Delete(std::array{File(old)});
  if (only_of.empty()) std::ranges::for_each(folders, [&](const std::string& id) { RemoveIfEmpty(id); });
}

void BackupFolder::RemoveIfEmpty(const std::string& id) const {
  if (root_.is_local()) ::rmdir(File(id).path().c_str());
}

void BackupFolder::Abandon(const std::string& id) const {
  store_.DeleteAll(File(id));
  RemoveIfEmpty(id);
  store_.Delete(std::array{Part(id, kTablesPart), Part(id, kStartedPart)});
}

void BackupFolder::Prune(const std::string& id, const BackupRecord& next) const {
  store_.Delete(std::array{Part(id, kCatalogPart)});
  if (root_.is_local()) SyncFolderOf(Part(id, kCatalogPart).path());
  if (store_.Exists(Part(id, kTablesPart))) {
    const std::vector<std::pair<std::string, BackedUpTable>> tables(std::from_range, ReadRecord(id).tables);
    ParallelFor(tables.size(), root_.is_local() ? 1 : kRemoteCalls, [&](size_t i) {
      const auto later = next.tables.find(tables[i].first);
      Drop(tables[i].second.list, later != next.tables.end() ? later->second.list : "");
    });
  }
  store_.Delete(std::array{Part(id, kStartedPart), Part(id, kTablesPart)});
}

}  // namespace tarn
