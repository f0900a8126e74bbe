#include "tarn/interop/copy/path_rewrite.h"

#include <algorithm>
#include <set>

#include "tarn/base/error.h"
#include "tarn/base/json.h"
#include "tarn/base/threads/parallel.h"
#include "tarn/engine/scan/position_delete_reader.h"
#include "tarn/format/iceberg_json.h"
#include "tarn/format/manifest/key_metadata.h"
#include "tarn/format/manifest/manifest_writer.h"
#include "tarn/format/metadata/retention.h"
#include "tarn/format/properties.h"
#include "tarn/index/table_state.h"
#include "tarn/interop/foreign_table.h"
#include "tarn/parquet/position_deletes.h"
#include "tarn/storage/encryption/gcm_stream.h"

namespace tarn {
namespace {

class Rewriter {
 public:
  Rewriter(ClientContext& context, const Table& table, RewriteTarget& target)
      : context_(context),
        table_(table),
        target_(target),
        // Even on a local disk, much of the time goes on waiting for files to be durable.
        threads_(table.is_remote() || !Location(target.PathFor(table.metadata().location)).is_local()
                     ? kRemoteCalls / 2
                     : 4 * table.environment().threads) {}

  void Run(std::vector<const Snapshot*> snapshots) && {
    std::erase_if(snapshots, [&](const Snapshot* snapshot) {
      return !snapshot->manifest_list.empty() && target_.SizeOf(target_.RewrittenPathFor(snapshot->manifest_list));
    });
    const std::vector<ManifestFile> manifests = MissingManifests(snapshots);
    const std::vector<ContentFile> files = FilesIn(manifests);
    ForEach(files, [&](const ContentFile& file) { CopyFile(file); });
    ForEach(manifests, [&](const ManifestFile& manifest) { CopyManifest(manifest); });
    ForEach(snapshots, [&](const Snapshot* snapshot) { CopyList(*snapshot); });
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
        if (seen.insert(manifest.path).second && !target_.SizeOf(target_.RewrittenPathFor(manifest.path)))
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
    const bool is_converted = !file.is_deletion_vector() && file.format != FileFormat::kParquet;
    if (!NamesFiles(file)) return target_.PathFor(file.path);
    return target_.RewrittenPathFor(file.path) + (is_converted ? ".parquet" : "");
  }

  void CopyFile(const ContentFile& file) {
    if (!NamesFiles(file)) return target_.Copy(file.path, file.size_bytes);
    if (target_.SizeOf(PathFor(file))) return;
    ObjectStore& store = table_.environment().store;
    if (file.is_deletion_vector()) {
      const std::string bytes = ReadAll(*table_.OpenStream(file), table_.Resolve(file.path), UINT32_MAX);
      const auto redirect = [&] {
        return RedirectVectors(bytes, [&](const std::string& path) { return target_.PathFor(path); });
      };
      return target_.Put(PathFor(file), EncryptStream(WithContext([&] { return file.path; }, redirect),
                                                      DecodeKeyMetadata(file.key_metadata)));
    }
    if (!file.key_metadata.empty())
      throw Error(ErrorKind::kUnsupported,
                  "{} is an encrypted file of position deletes; compact the table, and expire its old snapshots",
                  file.path);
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
    file.key_metadata = EncodeKeyMetadata(DecodeKeyMetadata(file.key_metadata), file.size_bytes);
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
    const std::string path = target_.RewrittenPathFor(manifest.path);
    target_.Put(path, EncryptStream(writer.Finish(path).second, DecodeKeyMetadata(manifest.key_metadata)));
  }

  void CopyList(const Snapshot& snapshot) {
    if (snapshot.manifest_list.empty()) return;
    std::vector<ManifestFile> list = *table_.Manifests(snapshot.id);
    int version = table_.metadata().format_version;
    for (ManifestFile& manifest : list) {
      manifest.path = target_.RewrittenPathFor(manifest.path);
      manifest.length = target_.SizeOf(manifest.path).value_or(0);
      manifest.key_metadata = EncodeKeyMetadata(DecodeKeyMetadata(manifest.key_metadata), manifest.length);
      // Only version 1 may leave counts out.
      if (!manifest.added.rows || !manifest.added.files) version = 1;
    }
    target_.Put(target_.RewrittenPathFor(snapshot.manifest_list),
                EncryptStream(EncodeManifestList(version, snapshot, list), table_.keys().ListKey(snapshot)));
  }

  ClientContext& context_;
  const Table& table_;
  RewriteTarget& target_;
  size_t threads_;
  ScratchFolder scratch_;
};

}  // namespace

void RewriteSnapshots(ClientContext& context, const Table& table, std::vector<const Snapshot*> snapshots,
                      RewriteTarget& target) {
  Rewriter(context, table, target).Run(std::move(snapshots));
}

TableMetadata RewriteMetadata(const Table& source, const Location& location, RewriteTarget& target) {
  TableMetadata table = source.metadata();
  // For the files that no manifest lists.
  std::set<std::string> carried;
  const auto carry = [&](const std::string& path) {
    if (carried.insert(path).second) target.Copy(path, -1);
    return target.PathFor(path);
  };
  const auto move_states = [&](Properties& properties) {
    for (auto& [key, value] : properties) {
      if (!key.starts_with(TableState::kKey)) continue;
      TableState state = TableState::Parse(value);
      for (StateFile& file : state.files) file.path = carry(file.path);
      value = state.ToJson();
    }
  };
  table.location = location.uri();
  table.metadata_log.clear();
  table.properties.erase(std::string(property::kHistory));
  move_states(table.properties);
  for (Snapshot& snapshot : table.snapshots) {
    if (!snapshot.manifest_list.empty()) snapshot.manifest_list = target.RewrittenPathFor(snapshot.manifest_list);
    if (snapshot.key)
      snapshot.key =
          source.keys().WrapListKey(source.keys().ListKey(snapshot), target.SizeOf(snapshot.manifest_list).value_or(0));
    for (std::string& manifest : snapshot.manifests) manifest = target.RewrittenPathFor(manifest);
    Properties summary = *snapshot.summary;
    move_states(summary);
    snapshot.summary = SharedSummary(std::move(summary));
  }
  for (auto* files : {&table.statistics, &table.partition_statistics}) {
    for (StatisticsFile& file : *files) {
      Json record = ParseJson(file.json);
      record["statistics-path"] = file.path = carry(file.path);
      file.json = record.dump();
    }
  }
  return table;
}

}  // namespace tarn
