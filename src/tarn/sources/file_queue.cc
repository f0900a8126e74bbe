#include "tarn/sources/file_queue.h"

#include <algorithm>
#include <filesystem>
#include <ranges>

#include "tarn/base/error.h"
#include "tarn/records/file_names.h"

namespace tarn {
namespace {

namespace fs = std::filesystem;
using SteadyClock = std::chrono::steady_clock;

/// A new file that keeps changing is read after this long.
constexpr std::chrono::seconds kLongestWait{2};
/// Compression may keep a file's time in whole seconds.
constexpr int64_t kSecondNs = 1'000'000'000;

OffsetKey Version1KeyOf(const std::string& uri, const FileStamp& stamp) {
  const std::chrono::sys_time<std::chrono::nanoseconds> time{std::chrono::nanoseconds(stamp.version)};
  const std::string version = stamp.identity == 0
                                  ? std::to_string(static_cast<uint64_t>(stamp.version))
                                  : std::to_string(std::chrono::file_clock::from_sys(time).time_since_epoch().count());
  return {Format("{} {} {}", uri, stamp.size, version), OffsetKey::Kind::kVersion1File};
}

/// Of files with one time, `app.log.10` is older than `app.log.9`.
bool IsOlder(const QueuedFile& a, const QueuedFile& b) {
  if (a.stamp.version != b.stamp.version) return a.stamp.version < b.stamp.version;
  return std::pair(a.named.path.size(), a.named.path) > std::pair(b.named.path.size(), b.named.path);
}

}  // namespace

void FileQueue::Add(QueuedFile file, const std::map<std::string, ListedState>& before) {
  const std::string& path = file.named.path;
  if (file.named.is_pipe) {
    if (!settings_.watches) files_.push_back(std::move(file));
    return;
  }
  const Location location(path);
  const auto last = before.find(path);
  const bool was_settled = last != before.end() && last->second.is_settled;
  // Asking after each object at each look would cost a request for each.
  const auto stamp = was_settled && IsObjectStoreUri(path) ? last->second.stamp : StampOf(*settings_.store, location);
  if (!stamp || listed_states_.contains(path)) return;
  const bool is_same = last != before.end() && last->second.stamp == stamp;
  const ListedState& sighting = listed_states_[path] = {
      *stamp, last == before.end() || was_settled ? SteadyClock::now() : last->second.since, was_settled && is_same};
  if (sighting.is_settled) return;
  file.stamp = *stamp;
  file.is_listed = true;
  if (settings_.watches && location.is_local()) {
    file.is_overdue = SteadyClock::now() - sighting.since >= kLongestWait;
    file.is_steady = is_same || file.is_overdue;
  }
  if (const auto named = known_.Named(location.uri()); !named.empty() && named[0]->stamp != stamp)
    known_.NoteChanged(*named[0]);
  files_.push_back(std::move(file));
}

void FileQueue::Look() {
  const auto before = std::exchange(listed_states_, {});
  const auto listed = settings_.list();
  for (const NamedFile& named : *listed) {
    // A writer may go on with a log for a while after it has been renamed.
    const std::string uri = named.is_pipe ? "" : Location(named.path).uri();
    for (const FileRecordPtr& record : known_.Named(uri) | std::views::take(2) | std::views::reverse) {
      const Location moved(record->uri);
      if (record->uri == uri || !moved.is_local() || record->is_gone) continue;
      const auto stamp = StampOf(*settings_.store, moved);
      if (stamp && stamp->identity == record->stamp.identity && (stamp != record->stamp || !record->is_read))
        Add({.named = {moved.path(), named.type}, .is_rotated = true, .must_be_known = true}, before);
    }
    Add({.named = named, .owner = listed}, before);
  }
  // A log comes after its rotated files, and those in order of age.
  const auto is_one_log = [](const QueuedFile& a, const QueuedFile& b) {
    return a.stamp.identity != 0 && LiveName(a.named.path) == LiveName(b.named.path);
  };
  std::vector<std::ranges::subrange<std::deque<QueuedFile>::iterator>> logs(std::from_range,
                                                                            files_ | std::views::chunk_by(is_one_log));
  for (const auto& log : logs) {
    std::ranges::sort(log, [](const QueuedFile& a, const QueuedFile& b) {
      const auto is_live = [](const QueuedFile& file) { return LiveName(file.named.path) == file.named.path; };
      return is_live(a) != is_live(b) ? is_live(b) : IsOlder(a, b);
    });
  }
  if (!settings_.again) ReadVersion1Offsets();
}

void FileQueue::ReadVersion1Offsets() {
  std::vector<OffsetKey> marks;
  std::vector<QueuedFile*> owners;
  for (QueuedFile& file : files_) {
    const std::string uri = file.named.is_pipe ? "" : Location(file.named.path).uri();
    if (uri.empty() || known_.Unchanged(uri, file.stamp)) continue;
    for (const std::string& name : std::set{uri, LiveName(uri)}) {
      marks.push_back(Version1KeyOf(name, file.stamp));
      owners.push_back(&file);
    }
  }
  if (marks.empty()) return;
  for (const auto& [file, mark] : std::views::zip(owners, settings_.offset_keys(marks)))
    file->mark = std::max(file->mark, mark);
}

void FileQueue::MarkRead(const QueuedFile& file, const FileStamp& stamp) {
  if (file.is_listed) listed_states_[file.named.path] = {stamp, SteadyClock::now(), true};
}

bool FileQueue::AddRotated(const FileRecord& record) {
  QueuedFile& log = files_.front();
  const Location location(log.named.path);
  if (std::exchange(log.has_rotated_ahead, true) || !location.is_local() || log.named.type == "parquet") return false;
  std::vector<QueuedFile> found;
  std::error_code unreadable;
  for (const fs::directory_entry& entry : fs::directory_iterator(location.Parent().path(), unreadable)) {
    const std::string path = entry.path();
    const auto stamp = entry.is_regular_file(unreadable) && path != location.path()
                           ? StampOf(*settings_.store, Location(path))
                           : std::nullopt;
    if (!stamp) continue;
    const bool is_same_file = stamp->identity == record.stamp.identity;
    if (!is_same_file && (stamp->version < record.stamp.version - kSecondNs ||
                          !std::ranges::contains(FormerNames(path), location.path())))
      continue;
    const bool is_newer = stamp->version > record.stamp.version;
    found.push_back({.named = {path, log.named.type},
                     .stamp = *stamp,
                     .is_rotated = true,
                     .must_be_known = is_same_file || !is_newer || LiveName(path) != location.path(),
                     .is_newer = is_newer});
  }
  std::ranges::sort(found, IsOlder);
  files_.prepend_range(found);
  return !found.empty();
}

}  // namespace tarn
