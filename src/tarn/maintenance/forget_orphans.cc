#include "tarn/maintenance/forget_orphans.h"

#include <algorithm>

#include "tarn/engine/rewrite/erasure.h"
#include "tarn/engine/rewrite/inspection.h"
#include "tarn/format/manifest/manifest_reader.h"
#include "tarn/format/metadata/metadata_json.h"
#include "tarn/table/scan_planner.h"

namespace tarn {
namespace {

/// A manifest may reach the store before a file that it lists does, but not by this long.
constexpr int64_t kLongestUploadMs = 10 * 60'000;

bool IsManifestList(const Location& file) { return file.name().contains("snap-"); }

}  // namespace

std::set<std::string> YoungFiles::WithReferrers(std::set<std::string> targets, bool adds_broken) const {
  const TableMetadata& table = maintained_.table().metadata();
  if (table.is_encrypted()) return targets;
  const TableMatcher matcher(table, erasure_.filter);
  for (const bool reads_lists : {false, true}) {
    for (const StoredObject& file : files_) {
      if (!file.name().ends_with(".avro") || file.Parent().name() == "_state" || IsManifestList(file) != reads_lists)
        continue;
      bool leads = false;
      const auto check = [&](const std::string& path, bool may_match) {
        const Location listed(path);
        leads = leads || targets.contains(listed.uri()) ||
                (adds_broken && may_match && file.modified_ms < maintained_.NowMs() - kLongestUploadMs &&
                 !maintained_.store().Exists(listed));
      };
      try {
        const std::string bytes = maintained_.store().Read(file, kMaxMetadataBytes);
        if (reads_lists) {
          for (const ManifestFile& manifest : DecodeManifestList(bytes)) check(manifest.path, /*may_match=*/true);
        } else {
          const ManifestFile manifest = DescribeManifest(file.uri(), bytes, {});
          DecodeManifest(bytes, manifest, table, std::nullopt, [&](const ManifestEntry& entry) {
            check(entry.file.path, matcher.For(manifest.spec_id).MayMatch(entry.file));
          });
        }
      } catch (const Error& error) {
        if (error.kind() == ErrorKind::kIo) throw;
      }
      if (leads) targets.insert(file.uri());
    }
  }
  return targets;
}

std::vector<std::string> YoungFiles::TakeUnusable(std::set<std::string> gone) {
  gone = WithReferrers(std::move(gone), /*adds_broken=*/true);
  std::vector<std::string> taken;
  std::erase_if(files_, [&](const StoredObject& file) {
    if (gone.contains(file.uri())) taken.push_back(file.uri());
    return gone.contains(file.uri());
  });
  return taken;
}

bool YoungFiles::HoldsTrace(const StoredObject& file) const {
  ClientContext& context = maintained_.maintenance().context;
  if (file.name().ends_with(".marks")) return HasTombstone(context, maintained_.table(), {file.uri()}, keys_);
  // An encrypted file that no snapshot lists has no stored key, so nobody can read it once its writer has ended.
  if (maintained_.table().metadata().is_encrypted()) return false;
  if (!file.name().ends_with(".parquet") || file.name().ends_with("-deletes.parquet")) return false;
  // No manifest gives the file's partition values, so they are read from the file like any others.
  auto unpartitioned = std::make_shared<TableMetadata>(maintained_.table().metadata());
  unpartitioned->specs = {PartitionSpec()};
  unpartitioned->default_spec_id = {};
  const Table table = maintained_.table().With(unpartitioned);
  ManifestEntry entry{
      .file = {.path = file.uri(), .size_bytes = static_cast<int64_t>(maintained_.store().Open(file)->size())}};
  entry.file.record_count = StoredRowCount(context, table, entry.file);
  return !erasure_.find(table, {std::make_shared<const ManifestEntry>(std::move(entry))}).isEmpty();
}

std::set<std::string> YoungFiles::FindTraces() const {
  using namespace std::chrono_literals;
  std::set<std::string> traces;
  std::vector<StoredObject> unread = files_;
  Retry retry =
      maintained_.maintenance().environment().StartRetry({.attempts = 10, .first_wait = 20ms, .longest_wait = 2s});
  do {
    std::erase_if(unread, [&](const StoredObject& file) {
      try {
        if (HoldsTrace(file)) traces.insert(file.uri());
        return true;
      } catch (const Error& error) {
        if (error.kind() == ErrorKind::kIo || error.kind() == ErrorKind::kCancelled) throw;
        return error.kind() == ErrorKind::kNotFound;
      }
    });
  } while (!unread.empty() && retry.Again());
  for (const StoredObject& file : unread) traces.insert(file.uri());
  return traces.empty() ? traces : WithReferrers(traces, /*adds_broken=*/false);
}

}  // namespace tarn
