#include "tarn/catalog/metadata_files.h"

#include <algorithm>

#include "tarn/base/compression.h"
#include "tarn/base/digest.h"
#include "tarn/base/error.h"
#include "tarn/base/text.h"
#include "tarn/format/metadata/metadata_json.h"
#include "tarn/format/properties.h"

namespace tarn {
namespace {

constexpr std::string_view kSuffix = ".metadata.json";

/// Parsed metadata takes about this many times the bytes of its JSON.
constexpr size_t kParsedFactor = 3;

/// Returns the name of a metadata file without its extensions, or an empty string for any other file.
std::string_view StemOf(std::string_view name) {
  if (name.ends_with(".gz")) name.remove_suffix(3);
  if (!name.ends_with(kSuffix) || name.starts_with('.')) return {};
  name.remove_suffix(kSuffix.size());
  return name.substr(0, name.ends_with(".gz") ? name.size() - 3 : name.size());
}

/// Returns an empty string if the table has no version hint.
std::string ReadHint(ObjectStore& store, const Location& folder) {
  try {
    const Location hint = folder / "version-hint.text";
    return std::string(Trim(ReadAll(*store.Open(hint), hint, kMaxMetadataBytes)));
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kNotFound) throw;
    return "";
  }
}

// In Azure and Google Cloud, a credential that may write a table's files may also overwrite its metadata files, and so
// alter the table without the right to. There, the UUID in such a file's name is made from a checksum of the file. The
// catalog holds the name, so a changed file is noticed.
bool NeedsChecksum(const Location& folder) { return folder.scheme() == kAzureScheme || folder.scheme() == kGcsScheme; }

constexpr size_t kSaltDigits = 6;

/// A UUID of version 8, which RFC 9562 leaves to programs. It has the digits of `salt`, four of a checksum of `folder`,
/// and twenty of a checksum of `bytes`.
std::string ChecksumUuid(const Location& folder, const std::string& salt, std::string_view bytes) {
  const std::string place = Sha256(salt + folder.uri());
  const std::string sum = Sha256(salt + Sha256(bytes));
  return Format("{}{:.2}-{:.2}{:.2}-8{:.3}-8{:.3}-{:.12}", salt, place, place.substr(2), sum, sum.substr(2),
                sum.substr(5), sum.substr(8));
}

/// Tools that copy a table rewrite the paths in its metadata files and keep their names, so a checksum holds only in
/// the folder that it was made for.
void VerifyChecksum(const Location& file, std::string_view bytes) {
  constexpr size_t kPlaceEnd = 11;
  constexpr size_t kVersionAt = 14;
  const std::string_view stem = StemOf(file.name());
  const std::string uuid(stem.substr(stem.find('-') + 1));
  if (!NeedsChecksum(file) || uuid.size() <= kVersionAt || uuid[kVersionAt] != '8') return;
  const std::string expected = ChecksumUuid(file.Parent(), uuid.substr(0, kSaltDigits), bytes);
  if (uuid != expected && uuid.starts_with(expected.substr(0, kPlaceEnd)))
    throw Error(ErrorKind::kCorrupt, "it has been changed since the catalog wrote it");
}

std::string MetadataFolder(const std::string& location, const Properties& properties) {
  const auto chosen = properties.find("write.metadata.path");
  if (chosen == properties.end() || !Location(location).Contains(Location(chosen->second)))
    return (Location(location) / "metadata").uri();
  return chosen->second.substr(0, chosen->second.find_last_not_of('/') + 1);
}

std::string NextMetadataFile(const std::string& folder, const std::string& previous_file, const std::string& uuid,
                             bool gzip) {
  const int64_t version = previous_file.empty() ? 0 : MetadataVersion(Location(previous_file).name()) + 1;
  return Format("{}/{:05}-{}{}{}", folder, version, uuid, gzip ? ".gz" : "", kSuffix);
}

}  // namespace

int64_t MetadataVersion(std::string_view name) {
  if (name.starts_with('v')) name.remove_prefix(1);
  return ParseNumber<int32_t>(name.substr(0, name.find_first_of("-."))).value_or(-1);
}

MetadataPtr MetadataFiles::Read(const std::string& file) {
  if (MetadataPtr cached = cache_.Find(file)) return cached;
  const std::string bytes = environment_.store.Read(Location(file), kMaxMetadataBytes);
  auto table = WithContext([&] { return "cannot read " + file; },
                           [&] {
                             VerifyChecksum(Location(file), bytes);
                             return std::make_shared<const TableMetadata>(ParseTableMetadata(bytes));
                           });
  cache_.Insert(file, table, bytes.size() * kParsedFactor);
  return table;
}

ViewPtr MetadataFiles::ReadView(const std::string& file) {
  const std::string bytes = environment_.store.Read(Location(file), kMaxMetadataBytes);
  return WithContext([&] { return "cannot read " + file; },
                     [&] { return std::make_shared<const ViewMetadata>(ParseViewMetadata(bytes)); });
}

std::string MetadataFiles::WriteView(const ViewMetadata& view, const std::string& previous_file,
                                     PendingFiles& pending) {
  std::string file = NextMetadataFile(MetadataFolder(view.location, view.properties), previous_file,
                                      environment_.random.Uuid(), /*gzip=*/false);
  pending.Put(Location(file), SerializeViewMetadata(view));
  return file;
}

std::vector<Location> MetadataFiles::OldViewFiles(const std::string& file) {
  constexpr int64_t kKept = 100;
  const Location current(file);
  const int64_t version = MetadataVersion(current.name());
  std::vector<Location> old;
  if (version <= kKept || version % kKept != 0) return old;
  const std::string uuid = ReadView(file)->uuid;
  environment_.store.List(current.Parent(), [&](const Location& other) {
    // A dropped table or view may have left its files in the same folder.
    if (other.name().ends_with(kSuffix) && MetadataVersion(other.name()) < version - kKept &&
        environment_.store.Read(other, kMaxMetadataBytes).contains(uuid))
      old.push_back(other);
    return true;
  });
  return old;
}

std::string MetadataFiles::Write(const MetadataPtr& table, const std::string& previous_file, PendingFiles& pending) {
  const bool gzip = property::kMetadataCodec.Is(table->properties, "gzip");
  const std::string json = SerializeTableMetadata(*table);
  if (json.size() > kMaxMetadataBytes) {
    throw Error(ErrorKind::kInvalidInput,
                "its metadata file would be larger than the limit of {} MiB; expire old snapshots",
                kMaxMetadataBytes >> 20);
  }
  const std::string bytes = gzip ? Deflate(Compression::kGzip, json) : json;
  const std::string folder = MetadataFolder(table->location, table->properties);
  std::string uuid = environment_.random.Uuid();
  if (const Location place(folder); NeedsChecksum(place))
    uuid = ChecksumUuid(place, uuid.substr(0, kSaltDigits), bytes);
  std::string file = NextMetadataFile(folder, previous_file, uuid, gzip);
  pending.Put(Location(file), bytes);
  cache_.Insert(file, table, json.size() * kParsedFactor);
  return file;
}

void MetadataFiles::WriteHint(const std::string& location, const std::string& file) {
  if (Location(file).Parent() != Location(location) / "metadata") return;
  const std::string name(Location(file).name());
  environment_.store.Replace(Location(location) / "metadata/version-hint.text", name.substr(0, name.rfind(kSuffix)));
}

Location FindMetadataFile(ObjectStore& store, const Location& path, std::string version) {
  if (path.name().ends_with(".json") || path.name().ends_with(".json.gz")) return path;
  const Location folder = path / "metadata";
  const bool hinted = version.empty();
  if (hinted) version = ReadHint(store, folder);
  std::optional<int64_t> number = ParseNumber<int32_t>(version);

  std::multimap<int64_t, Location> files;
  store.List(folder, [&](const Location& file) {
    const std::string_view stem = StemOf(file.name());
    const bool named = version.empty() || number || stem == version || stem == "v" + version ||
                       file.name() == version || file.name() == version + std::string(kSuffix);
    if (!stem.empty() && named) files.emplace(MetadataVersion(stem), file);
    return true;
  });
  // In a Hadoop table, `vN.metadata.json` is committed as soon as it exists, and the hint may lag.
  for (const auto& [next, file] : files) {
    if (hinted && number && next == *number + 1 && file.name().starts_with('v')) number = next;
  }
  if (!number && !files.empty()) number = files.rbegin()->first;
  const auto [first, last] = files.equal_range(number.value_or(0));
  if (first == last) {
    throw Error(ErrorKind::kNotFound,
                "{} has no metadata file{}; name an Iceberg table's folder or one of its metadata files", folder.uri(),
                version.empty() ? "" : Format(" of version {:?}", Utf8Prefix(version, 100)));
  }
  if (std::next(first) != last) {
    throw Error(ErrorKind::kInvalidInput,
                "either {} or {} could be the table's current metadata; name the file that its catalog has",
                first->second.uri(), std::next(first)->second.name());
  }
  return first->second;
}

std::string FolderName(std::string name) {
  constexpr size_t kMaxBytes = 100;
  std::ranges::replace_if(name, [](unsigned char c) { return c >= 0x80 || (std::isalnum(c) == 0 && c != '-'); }, '_');
  return Lower(name.substr(0, kMaxBytes));
}

std::vector<Location> MetadataFilesToDelete(const TableMetadata& base, const TableMetadata& next) {
  std::vector<Location> files;
  if (!property::kDeleteOldMetadata.Is(next.properties, "true")) return files;
  for (const MetadataLogEntry& old : base.metadata_log) {
    if (!std::ranges::contains(next.metadata_log, old.file, &MetadataLogEntry::file) && old.file.ends_with(kSuffix))
      files.emplace_back(old.file);
  }
  return files;
}

}  // namespace tarn
