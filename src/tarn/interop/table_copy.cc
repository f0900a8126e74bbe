#include "tarn/interop/table_copy.h"

#include <algorithm>
#include <set>

#include "tarn/base/error.h"
#include "tarn/base/json.h"
#include "tarn/base/parallel.h"
#include "tarn/data/position_deletes.h"
#include "tarn/engine/position_delete_reader.h"
#include "tarn/format/json_internal.h"
#include "tarn/format/manifest_writer.h"
#include "tarn/format/properties.h"
#include "tarn/format/retention.h"
#include "tarn/index/table_state.h"
#include "tarn/interop/foreign_table.h"
#include "tarn/table/adoption.h"
#include "tarn/table/history.h"

namespace tarn {
namespace {

class Copier {
 public:
  Copier(ClientContext& context, const Table& table, const Location& folder)
      : context_(context),
        table_(table),
        target_(table, folder),
        metadata_(table.metadata()),
        // Even on a local disk, much of the time goes on waiting for files to be durable.
        threads_(table.is_remote() || !folder.is_local() ? kRemoteCalls / 2 : 4 * table.environment().threads) {}

  CopyResult Run(const std::string& metadata_file) && {
    std::vector<const Snapshot*> snapshots;
    for (const Snapshot& snapshot : table_.metadata().snapshots) {
      if (snapshot.manifest_list.empty() || !target_.SizeOf(target_.PathFor(snapshot.manifest_list)))
        snapshots.push_back(&snapshot);
    }
    const std::vector<ManifestFile> manifests = MissingManifests(snapshots);
    const std::vector<ContentFile> files = FilesIn(manifests);
    ForEach(files, [&](const ContentFile& file) { CopyFile(file); });
    ForEach(manifests, [&](const ManifestFile& manifest) { CopyManifest(manifest); });
    ForEach(snapshots, [&](const Snapshot* snapshot) { CopyList(*snapshot); });
    MoveMetadata();
    std::string file = target_.Publish(metadata_, metadata_file);
    return {target_.counts(), std::move(file)};
  }

 private:
  template <typename Item, typename Work>
  void ForEach(const std::vector<Item>& items, const Work& work) {
    ParallelFor(items.size(), threads_, [&](size_t i) {
      CheckInterrupt(context_);
      work(items[i]);
    });
  }

  [[nodiscard]] std::vector<ManifestFile> MissingManifests(const std::vector<const Snapshot*>& snapshots) const {
    std::vector<ManifestFile> missing;
    std::set<std::string> seen;
    for (const Snapshot* snapshot : snapshots) {
      const ManifestList list = table_.Manifests(snapshot->id);
      for (const ManifestFile& manifest : *list) {
        // Row ids that entries inherit are left to each list to give.
        if (seen.insert(manifest.path).second && !target_.SizeOf(target_.PathFor(manifest.path)))
          missing.emplace_back(manifest).first_row_id.reset();
      }
    }
    return missing;
  }

  /// The live ones, each once, the largest first.
  std::vector<ContentFile> FilesIn(const std::vector<ManifestFile>& manifests) {
    std::mutex mutex;
    std::set<std::string> seen;
    std::vector<ContentFile> files;
    ForEach(manifests, [&](const ManifestFile& manifest) {
      table_.StreamEntries(manifest, std::vector<FieldId>(), [&](ManifestEntry& entry) {
        const std::scoped_lock lock(mutex);
        if (entry.is_live() && seen.insert(target_.PathFor(entry.file.path)).second) files.push_back(entry.file);
      });
    });
    std::ranges::sort(files, std::greater(), &ContentFile::size_bytes);
    return files;
  }

  static bool NamesFiles(const ContentFile& file) { return file.content == FileContent::kPositionDeletes; }

  /// Position deletes of any format are written anew as Parquet.
  [[nodiscard]] std::string PathFor(const ContentFile& file) const {
    const bool is_converted = NamesFiles(file) && !file.is_deletion_vector() && file.format != FileFormat::kParquet;
    return target_.PathFor(file.path) + (is_converted ? ".parquet" : "");
  }

  void CopyFile(const ContentFile& file) {
    if (!NamesFiles(file)) return target_.Copy(file.path, file.size_bytes);
    if (target_.SizeOf(PathFor(file))) return;
    ObjectStore& store = table_.environment().store;
    if (file.is_deletion_vector()) {
      const std::string bytes = store.Read(table_.Resolve(file.path), UINT32_MAX);
      return target_.Put(PathFor(file), WithContext([&] { return file.path; },
                                                    [&] {
                                                      return RedirectVectors(bytes, [&](const std::string& path) {
                                                        return target_.PathFor(path);
                                                      });
                                                    }));
    }
    std::map<std::string, Positions> deleted;
    std::pair<std::string, Positions*> last;
    ForEachDeletedRow(context_, table_, {std::make_shared<const ManifestEntry>(ManifestEntry{.file = file})},
                      [&](std::string_view path, int64_t position) {
                        if (last.second == nullptr || last.first != path)
                          last = {std::string(path), &deleted[target_.PathFor(std::string(path))]};
                        last.second->add(static_cast<uint64_t>(position));
                      });
    PendingFiles pending(store);
    const Location written = scratch_.location() / (SystemRandom().Uuid() + ".parquet");
    std::ignore = WritePositionDeletes(table_, written, deleted, pending);
    target_.Put(PathFor(file), store.Read(written, UINT32_MAX));
  }

  void MoveEntry(ContentFile& file) const {
    const bool names_files = NamesFiles(file);
    const std::string* const single = names_files ? file.SingleTarget() : nullptr;
    const std::optional<std::string> target =
        single != nullptr ? std::optional(target_.PathFor(*single)) : std::nullopt;
    file.path = PathFor(file);
    if (file.referenced_data_file) file.referenced_data_file = target_.PathFor(*file.referenced_data_file);
    if (!names_files) return;
    file.size_bytes = target_.SizeOf(file.path).value_or(file.size_bytes);
    if (file.is_deletion_vector()) return;
    file.format = FileFormat::kParquet;
    file.split_offsets.clear();
    file.metrics.clear();
    if (target) file.metrics.push_back({.id = kDeleteFilePathId, .lower = target, .upper = target});
  }

  void CopyManifest(const ManifestFile& manifest) {
    ManifestWriter writer(table_.metadata(), manifest.spec_id, manifest.holds_deletes, manifest.added_snapshot_id);
    table_.StreamEntries(manifest, std::nullopt, [&](const ManifestEntry& original) {
      ManifestEntry entry = original;
      MoveEntry(entry.file);
      writer.Repeat(entry);
    });
    const std::string path = target_.PathFor(manifest.path);
    target_.Put(path, writer.Finish(path).second);
  }

  void CopyList(const Snapshot& snapshot) {
    if (snapshot.manifest_list.empty()) return;
    std::vector<ManifestFile> list = *table_.Manifests(snapshot.id);
    int version = metadata_.format_version;
    for (ManifestFile& manifest : list) {
      manifest.path = target_.PathFor(manifest.path);
      manifest.length = target_.SizeOf(manifest.path).value_or(0);
      // Only version 1 may leave counts out.
      if (!manifest.added.rows || !manifest.added.files) version = 1;
    }
    target_.Put(target_.PathFor(snapshot.manifest_list), EncodeManifestList(version, snapshot, list));
  }

  /// Copies a file that no manifest lists, and returns its new path.
  std::string Carry(const std::string& path) {
    if (carried_.insert(path).second) target_.Copy(path, -1);
    return target_.PathFor(path);
  }

  void MoveStates(Properties& properties) {
    for (auto& [key, value] : properties) {
      if (!key.starts_with(TableState::kKey)) continue;
      TableState state = TableState::Parse(value);
      for (StateFile& file : state.files) file.path = Carry(file.path);
      value = state.ToJson();
    }
  }

  void MoveMetadata() {
    metadata_.location = target_.folder().uri();
    metadata_.metadata_log.clear();
    for (const std::string_view key : std::to_array<std::string_view>(
             {"write.data.path", "write.metadata.path", "write.object-storage.path", "write.folder-storage.path",
              "tarn.import", property::kHistory, property::kPublish.key, kAdoptedFoldersKey}))
      metadata_.properties.erase(std::string(key));
    MoveStates(metadata_.properties);
    for (Snapshot& snapshot : metadata_.snapshots) {
      if (!snapshot.manifest_list.empty()) snapshot.manifest_list = target_.PathFor(snapshot.manifest_list);
      for (std::string& manifest : snapshot.manifests) manifest = target_.PathFor(manifest);
      Properties summary = *snapshot.summary;
      MoveStates(summary);
      snapshot.summary = SharedSummary(std::move(summary));
    }
    for (auto* files : {&metadata_.statistics, &metadata_.partition_statistics}) {
      for (StatisticsFile& file : *files) {
        Json record = ParseJson(file.json);
        record["statistics-path"] = file.path = Carry(file.path);
        file.json = record.dump();
      }
    }
  }

  ClientContext& context_;
  const Table& table_;
  CopyTarget target_;
  TableMetadata metadata_;
  size_t threads_;
  ScratchFolder scratch_;
  std::set<std::string> carried_;
};

}  // namespace

CopyResult CopyTable(ClientContext& context, const Table& table, const std::string& metadata_file,
                     const Location& folder) {
  return WithContext([&] { return "cannot copy table " + table.name(); },
                     [&] { return Copier(context, WithHistory(table), folder).Run(metadata_file); });
}

}  // namespace tarn
