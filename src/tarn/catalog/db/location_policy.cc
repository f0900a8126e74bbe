#include "tarn/catalog/db/location_policy.h"

#include <algorithm>

#include "tarn/base/error.h"
#include "tarn/base/overloaded.h"
#include "tarn/base/text.h"
#include "tarn/format/properties.h"

namespace tarn {
namespace {

/// Engines and stores disagree on what anything but a plain, absolute path means.
Location PlainLocation(const std::string& path) {
  constexpr size_t kMaxBytes = 1024;
  std::string_view rest = path;
  const auto take = [&](std::string_view start) {
    if (!rest.starts_with(start)) return false;
    rest.remove_prefix(start.size());
    return true;
  };
  const bool absolute = IsObjectStoreUri(path) ? take(path.substr(0, path.find("://") + 3))
                                               : std::ranges::any_of(std::array{"file:///", "file:/", "/"}, take);
  if (rest.ends_with('/')) rest.remove_suffix(1);
  const auto is_odd = [](const std::string& level) {
    return level.empty() || level.size() > 255 || level == "." || level == "..";
  };
  const auto is_special = [](unsigned char c) { return c < ' ' || std::string_view("\\?#*").contains(c); };
  const std::string lower = Lower(rest);
  if (!absolute || path.size() > kMaxBytes || std::ranges::any_of(Split(rest, '/'), is_odd) ||
      std::ranges::any_of(rest, is_special) || lower.contains("%2e")) {
    throw Error(ErrorKind::kForbidden,
                "{:?} is not a plain location: give an absolute path or an object store's URI of at most {} bytes, "
                "with no empty, "
                ". or .. level and none of \\ ? # *",
                Utf8Prefix(path, 200), kMaxBytes);
  }
  return Location(path);
}

}  // namespace

LocationPolicy::LocationPolicy(const Location& warehouse, std::vector<Location> roots, std::vector<Location> database)
    : roots_(std::move(roots)), reserved_(std::move(database)) {
  roots_.push_back(warehouse);
  reserved_.append_range(roots_);
}

void LocationPolicy::CheckUnderRoot(const std::string& path) const {
  const Location location = PlainLocation(path);
  if (std::ranges::none_of(roots_, [&](const Location& root) { return root.Contains(location); })) {
    throw Error(
        ErrorKind::kForbidden,
        "{} is outside this catalog's storage; leave the location out, or have an administrator add a storage root",
        path);
  }
  if (std::ranges::any_of(reserved_, [&](const Location& reserved) { return location.Contains(reserved); }))
    throw Error(ErrorKind::kForbidden, "{} holds more than one table may; choose a folder under it", path);
}

void LocationPolicy::CheckInside(const std::string& path, std::span<const Location> folders) {
  const Location location = PlainLocation(path);
  if (std::ranges::none_of(folders, [&](const Location& folder) { return folder.Contains(location); }))
    throw Error(ErrorKind::kForbidden, "{} is outside the table's location; keep its files under that", path);
}

void LocationPolicy::CheckProperties(const Properties& properties, std::span<const Location> folders) {
  for (const char* key :
       {"write.data.path", "write.metadata.path", "write.object-storage.path", "write.folder-storage.path"}) {
    if (const auto found = properties.find(key); found != properties.end())
      WithContext([&] { return Format("property '{}'", key); }, [&] { CheckInside(found->second, folders); });
  }
  if (constexpr const char* kProvider = "write.location-provider.impl"; properties.contains(kProvider))
    throw Error(ErrorKind::kForbidden, "property '{}' could send files anywhere; leave it out", kProvider);
}

void LocationPolicy::CheckUpdates(std::span<const TableUpdate> updates, std::span<const Location> folders) {
  for (const TableUpdate& update : updates) {
    std::visit(Overloaded{[&](const SetProperties& set) { CheckProperties(set.properties, folders); },
                          [&](const SetStatistics& set) { CheckInside(set.file.path, folders); },
                          [&](const AddSnapshot& add) {
                            if (!add.snapshot.manifest_list.empty()) CheckInside(add.snapshot.manifest_list, folders);
                            for (const std::string& manifest : add.snapshot.manifests) CheckInside(manifest, folders);
                          },
                          [](const auto&) {}},
               update);
  }
}

}  // namespace tarn
