#include "tarn/table/commit/manifest_editor.h"

#include <algorithm>
#include <map>
#include <ranges>
#include <set>

#include "tarn/base/error.h"
#include "tarn/base/threads/parallel.h"
#include "tarn/format/manifest/key_metadata.h"
#include "tarn/format/properties.h"
#include "tarn/storage/encryption/gcm_stream.h"

namespace tarn {
namespace {

/// A commit of several times this many files is listed in parts, which are written, and later read, side by side.
constexpr size_t kFilesPerThread = 4096;

/// A manifest holds one spec, and either data files or delete files.
using Group = std::pair<bool, SpecId>;

Group GroupOf(const ContentFile& file) { return {file.content != FileContent::kData, file.spec_id}; }
Group GroupOf(const ManifestFile& manifest) { return {manifest.holds_deletes, manifest.spec_id}; }

/// Finds the manifests that now list some files. It reads none while each file's own manifest is still there.
class FileFinder {
 public:
  FileFinder(const Table& table, std::span<const ManifestFile> manifests) : table_(table), manifests_(manifests) {
    for (const ManifestFile& manifest : manifests) present_.insert(manifest.path);
  }

  [[nodiscard]] std::set<std::string_view> ManifestsOf(std::span<const ListedFile> files) const {
    std::set<std::string_view> found;
    std::set<std::string> moved;
    std::set<Group> groups;
    for (const ListedFile& listed : files) {
      if (present_.contains(listed.manifest->path)) {
        found.insert(listed.manifest->path);
      } else {
        moved.insert(listed.file().Key());
        groups.insert(GroupOf(listed.file()));
      }
    }
    for (const ManifestFile& manifest : manifests_) {
      if (moved.empty() || !groups.contains(GroupOf(manifest))) continue;
      table_.StreamEntries(manifest, std::vector<FieldId>(), [&](const ManifestEntry& entry) {
        if (entry.is_live() && moved.erase(entry.file.Key()) > 0) found.insert(manifest.path);
      });
    }
    if (!moved.empty()) throw Error(ErrorKind::kConflict, "another commit removed {}", *moved.begin());
    return found;
  }

 private:
  const Table& table_;
  std::span<const ManifestFile> manifests_;
  std::set<std::string_view> present_;
};

}  // namespace

ManifestFile ManifestEditor::Store(ManifestWriter& writer) const {
  const Location file = table_.NewFile("metadata", "-m.avro");
  auto [manifest, bytes] = writer.Finish(file.uri());
  const FileKey key = table_.keys().NewFileKey();
  bytes = EncryptStream(std::move(bytes), key);
  manifest.length = std::ssize(bytes);
  manifest.key_metadata = EncodeKeyMetadata(key, manifest.length);
  output_.Put(file, bytes);
  return std::move(manifest);
}

std::vector<ManifestFile> ManifestEditor::ListInOrder(std::span<const ContentFile* const> files,
                                                      int64_t data_sequence_number) const {
  const auto target_bytes = static_cast<size_t>(property::kManifestBytes.Get(table_.metadata().properties));
  const Group group = GroupOf(*files[0]);
  const int64_t sequence_number = files[0]->content == FileContent::kData ? data_sequence_number : kUnassignedSequence;
  std::vector<ManifestFile> manifests;
  for (auto next = files.begin(); next != files.end();) {
    ManifestWriter writer(table_.metadata(), group.second, group.first, snapshot_);
    writer.AddNew(**next++, sequence_number);
    while (next != files.end() && writer.size() < target_bytes) writer.AddNew(**next++, sequence_number);
    manifests.push_back(Store(writer));
  }
  return manifests;
}

std::vector<ManifestFile> ManifestEditor::ListNewFiles(std::span<const ContentFile> files,
                                                       int64_t data_sequence_number) const {
  std::map<Group, std::vector<const ContentFile*>> groups;
  for (const ContentFile& file : files) groups[GroupOf(file)].push_back(&file);
  std::vector<ManifestFile> manifests;
  for (std::vector<const ContentFile*>& members : groups | std::views::values) {
    size_t parts = 1;
    // Vectors keep their order in their file, since DuckDB 1.5's file cache mixes up those that it reads out of order.
    if (!members[0]->is_deletion_vector()) {
      std::ranges::stable_sort(members, [](const ContentFile* a, const ContentFile* b) {
        return std::ranges::lexicographical_compare(a->partition, b->partition, Precedes);
      });
      parts = std::clamp<size_t>(members.size() / kFilesPerThread, 1, table_.environment().threads);
    }
    const auto start = [&](size_t part) { return members.data() + (members.size() * part / parts); };
    std::vector<std::vector<ManifestFile>> written(parts);
    ParallelFor(parts, parts, [&](size_t part) {
      written[part] = ListInOrder({start(part), start(part + 1)}, data_sequence_number);
    });
    for (const auto& part : written | std::views::reverse)
      manifests.append_range(part | std::views::reverse);  // Newest first.
  }
  return manifests;
}

ManifestFile ManifestEditor::Rewrite(std::span<const ManifestFile> sources,
                                     const std::function<bool(const ContentFile&)>& remove) const {
  ManifestWriter writer(table_.metadata(), sources[0].spec_id, sources[0].holds_deletes, snapshot_);
  std::vector<std::shared_ptr<Task>> fetches;
  for (const ManifestFile& source :
       sources | std::views::take(table_.is_remote() ? sources.size() - 1 : 0) | std::views::reverse)
    fetches.push_back(Task::Start([&] { std::ignore = table_.Open(source.path); }));
  for (const ManifestFile& source : sources | std::views::reverse) {
    const bool is_ours = source.sequence_number == kUnassignedSequence;
    table_.StreamEntries(source, std::nullopt, [&](const ManifestEntry& entry) {
      if (is_ours && entry.status == EntryStatus::kAdded) {
        writer.AddNew(entry.file, entry.sequence_number);
      } else if (entry.is_live()) {
        writer.Carry(entry, remove(entry.file) ? EntryStatus::kDeleted : EntryStatus::kExisting);
      } else if (is_ours) {
        writer.Carry(entry, EntryStatus::kDeleted);
      }
    });
  }
  return Store(writer);
}

std::vector<ManifestFile> ManifestEditor::Remove(std::span<const ManifestFile> manifests,
                                                 std::span<const ListedFile> removed,
                                                 std::span<const ListedFile> required) const {
  const FileFinder finder(table_, manifests);
  std::ignore = finder.ManifestsOf(required);
  const std::set<std::string_view> affected = finder.ManifestsOf(removed);
  std::set<std::string> keys;
  for (const ListedFile& listed : removed) keys.insert(listed.file().Key());

  std::vector<ManifestFile> result;
  std::vector<size_t> to_rewrite;
  for (const ManifestFile& manifest : manifests) {
    if (!manifest.may_have_live_files()) continue;
    // Version 1 may leave out counts that later versions require, and rewriting supplies them.
    const bool counted = manifest.added.rows && manifest.existing.rows && manifest.deleted.rows &&
                         manifest.added.files && manifest.existing.files && manifest.deleted.files;
    if (affected.contains(manifest.path) || !counted) to_rewrite.push_back(result.size());
    result.push_back(manifest);
  }
  ParallelFor(to_rewrite.size(), table_.readers(), [&](size_t i) {
    ManifestFile& manifest = result[to_rewrite[i]];
    manifest = Rewrite({&manifest, 1}, [&](const ContentFile& file) { return keys.contains(file.Key()); });
  });
  return result;
}

std::vector<ManifestFile> ManifestEditor::Relist(std::span<const ManifestFile> manifests,
                                                 const std::function<void(ContentFile&)>& edit) const {
  // Entries take some ten times their stored size, so only this much is sorted at once.
  constexpr int64_t kSortedBytes = 32 << 20;
  const auto target_bytes = static_cast<size_t>(property::kManifestBytes.Get(table_.metadata().properties));
  std::map<Group, std::vector<const ManifestFile*>> groups;
  for (const ManifestFile& manifest : manifests | std::views::reverse) groups[GroupOf(manifest)].push_back(&manifest);

  std::vector<ManifestFile> result;
  for (const auto& [group, members] : groups) {
    for (auto source = members.begin(); source != members.end();) {
      std::vector<ManifestEntry> entries;
      for (int64_t bytes = 0; source != members.end() && bytes < kSortedBytes; bytes += (*source++)->length) {
        table_.StreamEntries(**source, std::nullopt, [&](const ManifestEntry& entry) {
          if (entry.is_live()) edit(entries.emplace_back(entry).file);
        });
      }
      if (std::ranges::none_of(entries, [](const ManifestEntry& entry) { return entry.file.is_deletion_vector(); })) {
        std::ranges::stable_sort(entries, [](const ManifestEntry& a, const ManifestEntry& b) {
          return std::ranges::lexicographical_compare(a.file.partition, b.file.partition, Precedes);
        });
      }
      for (auto next = entries.begin(); next != entries.end();) {
        ManifestWriter writer(table_.metadata(), group.second, group.first, snapshot_);
        do {
          writer.Carry(*next++, EntryStatus::kExisting);
        } while (next != entries.end() && writer.size() < target_bytes);
        result.push_back(Store(writer));
      }
    }
  }
  std::ranges::reverse(result);
  return result;
}

std::vector<ManifestFile> ManifestEditor::Merge(std::span<const ManifestFile> manifests) const {
  const Properties& properties = table_.metadata().properties;
  if (property::kMergeManifests.Is(properties, "false")) return {manifests.begin(), manifests.end()};
  const int64_t target_bytes = property::kManifestBytes.Get(properties);
  const int64_t min_count = property::kManifestsToMerge.Get(properties);

  // Bins fill from the oldest manifest on, so that only the newest is short. It waits until it has enough members.
  struct Bin {
    std::vector<ManifestFile> members;
    int64_t bytes = 0;
    bool full = false;
  };
  std::vector<Bin> bins;
  std::map<Group, size_t> open_bins;
  for (const ManifestFile& manifest : manifests | std::views::reverse) {
    size_t& open = open_bins.try_emplace(GroupOf(manifest), bins.size()).first->second;
    if (open < bins.size() && bins[open].bytes + manifest.length > target_bytes)
      bins[std::exchange(open, bins.size())].full = true;
    if (open == bins.size()) bins.emplace_back();
    bins[open].members.insert(bins[open].members.begin(), manifest);
    bins[open].bytes += manifest.length;
  }
  std::vector<ManifestFile> result;
  for (const Bin& bin : bins | std::views::reverse) {
    if (bin.members.size() > 1 && (bin.full || std::ssize(bin.members) >= min_count)) {
      result.push_back(Rewrite(bin.members, [](const ContentFile&) { return false; }));
    } else {
      result.append_range(bin.members);
    }
  }
  return result;
}

}  // namespace tarn
