#include "tarn/table/table.h"

#include <ranges>
#include <span>

#include "tarn/base/error.h"
#include "tarn/base/text.h"
#include "tarn/catalog/db/location_policy.h"
#include "tarn/format/manifest/key_metadata.h"
#include "tarn/format/metadata/metadata_json.h"
#include "tarn/format/properties.h"
#include "tarn/storage/disk_cache.h"
#include "tarn/storage/encryption/gcm_stream.h"

namespace tarn {

namespace {

constexpr size_t kOlderLists = 3;
constexpr size_t kRecentListBytes = 2 << 20;
/// A file counts for at least this much in a cache, since each small commit leaves some that nothing reads again.
constexpr size_t kLeastCachedBytes = 4 << 10;

size_t BytesOf(const ManifestList& list) { return (list->size() + 1) * 2 * sizeof(ManifestFile); }

/// A recorded path without its scheme, host and leading dots and slashes, which writers spell in different ways.
std::string_view Bare(std::string_view path) {
  if (const size_t mark = path.find(":/"); mark < path.find('/')) {
    path.remove_prefix(mark + 1);
    if (path.starts_with("//")) path.remove_prefix(std::min(path.find('/', 2), path.size()));
  }
  while (path.starts_with('/') || path.starts_with("./")) path.remove_prefix(1);
  while (path.ends_with('/')) path.remove_suffix(1);
  return path;
}

}  // namespace

Table Table::With(MetadataPtr metadata) const {
  Table other = *this;
  other.metadata_ = std::move(metadata);
  return other;
}

Table Table::MovedTo(const Location& folder) const {
  Table moved = *this;
  moved.moved_to_ = folder;
  return moved;
}

Table Table::ConfinedTo(std::vector<Location> folders) const {
  Table confined = *this;
  confined.confined_to_ = std::move(folders);
  return confined;
}

Table Table::WithMutableFiles() const {
  Table other = *this;
  other.has_mutable_files_ = true;
  return other;
}

Table Table::WithDiskCache() const {
  Table other = *this;
  other.uses_disk_cache_ = caches_->disk != nullptr;
  return other;
}

CachedTable Table::name_in_disk_cache() const {
  const auto erasure = metadata_->properties.find(property::kLastErasure);
  return {metadata_->location, metadata_->uuid, erasure == metadata_->properties.end() ? "" : erasure->second};
}

void Table::DropCachedFiles() const {
  if (uses_disk_cache_ && is_remote()) caches_->disk->Drop(name_in_disk_cache());
}

std::unique_ptr<InputFile> Table::Open(const std::string& path) const {
  ObjectStore& store = environment().store;
  const Location file = Resolve(path);
  if (has_mutable_files_) return store.Open(file);
  return uses_disk_cache_ && !file.is_local() ? caches_->disk->Open(store, name_in_disk_cache(), file)
                                              : store.OpenImmutable(file);
}

std::unique_ptr<InputFile> Table::OpenStream(const std::string& path, FileKey key) const {
  return DecryptStream(Open(path), std::move(key), path);
}

std::unique_ptr<InputFile> Table::OpenStream(const ContentFile& file) const {
  FileKey key = DecodeKeyMetadata(file.key_metadata);
  if (!key.file_length) key.file_length = file.size_bytes;
  return OpenStream(file.path, std::move(key));
}

FileKey Table::KeyOfOwnFile(const std::string& path) const {
  return FileKey::Derive(keys().Secret(), Location(path).name());
}

Location Table::Resolve(const std::string& path) const {
  if (confined_to_) LocationPolicy::CheckInside(path, *confined_to_);
  if (!moved_to_) return Location(path);
  const std::string file = Format("/{}", Bare(path));
  const std::string root = Bare(metadata_->location).empty() ? "/" : Format("/{}/", Bare(metadata_->location));
  if (file.starts_with(root)) return *moved_to_ / file.substr(root.size());
  // A table that was moved before, or renamed, has files under other locations too.
  for (const char* folder : {"/metadata/", "/data/"}) {
    if (const size_t start = file.rfind(folder); start != std::string::npos) return *moved_to_ / file.substr(start + 1);
  }
  return Location(path);
}

Location Table::NewFile(std::string_view folder, std::string_view suffix) const {
  const std::string name = Format("{}{}", environment().random.Uuid(), suffix);
  // Another engine may have set `write.data.path` or `write.metadata.path`.
  const auto chosen = metadata_->properties.find(Format("write.{}.path", folder));
  if (chosen != metadata_->properties.end() && !chosen->second.empty()) return Resolve(chosen->second) / name;
  return Resolve(metadata_->location) / folder / name;
}

void Table::ReadFile(const std::string& path, const FileKey& key,
                     const std::function<void(std::string_view)>& decode) const {
  WithContext([&] { return "table " + name_; },
              [&] {
                const Location file = Resolve(path);
                try {
                  const std::string bytes = ReadAll(*OpenStream(path, key), file, kMaxMetadataBytes);
                  WithContext([&] { return "cannot read " + file.uri(); }, [&] { decode(bytes); });
                } catch (const std::exception& error) {
                  const ErrorKind kind = KindOf(error, ErrorKind::kCorrupt);
                  if (kind == ErrorKind::kCorrupt || kind == ErrorKind::kUnsupported) DropCachedFiles();
                  throw;
                }
              });
}

ManifestList Table::Manifests(std::optional<SnapshotId> snapshot) const {
  auto manifests = std::make_shared<std::vector<ManifestFile>>();
  if (!snapshot) return manifests;
  const Snapshot& source = metadata_->snapshot(*snapshot);
  for (const std::string& path : source.manifests) {
    ReadFile(path, {}, [&](std::string_view bytes) { manifests->push_back(DescribeManifest(path, bytes, source.id)); });
  }
  if (source.manifest_list.empty()) return manifests;

  // The key comes before the cache, so that a table whose master key is withdrawn stops being readable.
  const FileKey key = WithContext([&] { return "table " + name_; }, [&] { return keys().ListKey(source); });
  const std::string file = Resolve(source.manifest_list).uri() + key.key;
  const auto recent = caches_->manifest_lists.Find(metadata_->location);
  const auto older = recent ? std::span(*recent) : std::span<const RecentLists::value_type>();
  for (const auto& [path, list] : older) {
    if (path == file) return list;
  }
  ReadFile(source.manifest_list, key, [&](std::string_view bytes) {
    *manifests = DecodeManifestList(bytes);
    // A list cut right after its header is still valid Avro.
    const std::string_view total = source.Summary("total-data-files");
    if (manifests->empty() && !total.empty() && total != "0")
      throw Error(ErrorKind::kCorrupt, "it is cut short: it lists none of the snapshot's {} data files", total);
  });
  auto kept = std::make_shared<RecentLists>(RecentLists{{file, manifests}});
  size_t bytes = BytesOf(manifests);
  for (const auto& old : older | std::views::take(kOlderLists)) {
    if (bytes + BytesOf(old.second) > kRecentListBytes) break;
    bytes += BytesOf(kept->emplace_back(old).second);
  }
  caches_->manifest_lists.Insert(metadata_->location, std::move(kept), bytes);
  return manifests;
}

ManifestEntries Table::Entries(const ManifestFile& manifest, const MetricsSelection& selection) const {
  // Entries inherit sequence numbers and row ids, which differ between attempts at one commit.
  std::string key =
      Format("{}:{}:{}", manifest.sequence_number, manifest.first_row_id.value_or(-1), Resolve(manifest.path).uri());
  key += manifest.key_metadata;
  if (selection) key += '\n' + JoinEach(*selection, ",", [](FieldId id) { return std::to_string(Raw(id)); });
  if (ManifestEntries cached = caches_->manifests.Find(key)) return cached;
  auto entries = std::make_shared<std::vector<ManifestEntry>>();
  size_t bytes = key.size();
  StreamEntries(manifest, selection, [&](const ManifestEntry& entry) {
    entries->push_back(entry);
    bytes += sizeof entry + entry.file.path.size() + (entry.file.metrics.size() * sizeof(ColumnMetrics));
  });
  caches_->manifests.Insert(std::move(key), entries, std::max(bytes, kLeastCachedBytes));
  return entries;
}

void Table::StreamEntries(const ManifestFile& manifest, const MetricsSelection& selection,
                          const std::function<void(ManifestEntry&)>& visit) const {
  ReadFile(manifest.path, DecodeKeyMetadata(manifest.key_metadata),
           [&](std::string_view bytes) { DecodeManifest(bytes, manifest, *metadata_, selection, visit); });
}

std::shared_ptr<const Positions> Table::KnownDeletes(const ContentFile& deletes) const {
  return caches_->deleted_rows.Find(Resolve(deletes.path).uri());
}

void Table::RememberDeletes(const ContentFile& deletes, Positions positions) const {
  const size_t bytes = std::max(deletes.path.size() + positions.getSizeInBytes(), kLeastCachedBytes);
  caches_->deleted_rows.Insert(Resolve(deletes.path).uri(), std::make_shared<const Positions>(std::move(positions)),
                               bytes);
}

}  // namespace tarn
