#include "tarn/index/key_index.h"

#include <algorithm>
#include <bit>
#include <chrono>
#include <map>
#include <ranges>

#include "tarn/base/clock.h"
#include "tarn/base/threads/parallel.h"

namespace tarn {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kExtension = ".run";
/// Runs within this factor of each other are merged once there are this many.
constexpr size_t kFanout = 4;
constexpr uint64_t kSmallestTierRows = 4096;
/// A run that no live file needs may be another writer's, or another branch's, so the largest few stay for a while.
constexpr size_t kUnusedRuns = 4;
constexpr std::chrono::minutes kUnusedRunLife{10};
constexpr std::chrono::hours kUnfinishedRunLife{24};

RunSource SourceFor(const ContentFile& file) {
  return {KeyHash::Of(file.path, file.size_bytes).high, static_cast<uint64_t>(file.record_count)};
}

void Delete(const fs::path& file) { LocalFiles::Current().RemoveIfPossible(file); }

bool IsOlder(const StoredObject& file, std::chrono::milliseconds age) {
  return file.modified_ms + age.count() < SystemClock().NowMs();
}

}  // namespace

size_t KeyIndex::Part::SourceOf(uint32_t row) const {
  return std::ranges::upper_bound(first_rows, row) - first_rows.begin() - 1;
}

KeyIndex::Match KeyIndex::Part::Locate(size_t hash, const KeyEntry& entry) const {
  const size_t source = SourceOf(entry.row);
  return {hash, files[source], entry.row - first_rows[source], entry.value};
}

KeyIndex::KeyIndex(Settings settings, std::vector<const ContentFile*> files, ReadKeys read)
    : settings_(std::move(settings)), files_(std::move(files)), read_(std::move(read)) {}

void KeyIndex::Repairing(const std::function<void()>& work) {
  constexpr int kMaxRepairs = 100;
  for (int repairs = 0;; ++repairs) {
    try {
      if (parts_.empty()) Open();
      return work();
    } catch (const DamagedRun& damage) {
      if (repairs == kMaxRepairs) throw;
      Delete(damage.file());
      parts_.clear();
    }
  }
}

bool KeyIndex::IsAtHand() {
  if (LocalFiles::Current().MayWrite(settings_.folder.path)) return true;
  Load();
  return uncovered_.empty();
}

void KeyIndex::Open() {
  Load();
  Build();
  MergeSimilarRuns();
}

void KeyIndex::Load() {
  uncovered_.clear();
  for (size_t i = 0; i < files_.size(); ++i) {
    if (files_[i]->record_count > 0) uncovered_[SourceFor(*files_[i]).id] = i;
  }
  if (uncovered_.empty()) return;
  may_write_ = LocalFiles::Current().MayWrite(settings_.folder.path);
  settings_.is_whole_table &= may_write_;
  std::vector<std::pair<RunPtr, StoredObject>> runs;
  // A run that vanishes has been merged into one that the next listing has.
  for (bool complete = false; !complete;) {
    runs.clear();
    complete = true;
    LocalFiles::Current().List(settings_.folder.path, [&](const StoredObject& file) {
      try {
        if (file.name().ends_with(kExtension))
          runs.emplace_back(std::make_shared<const KeyRun>(file.path(), settings_.folder.secret), file);
        else if (IsOlder(file, kUnfinishedRunLife))
          Delete(file.path());
      } catch (const DamagedRun&) {
        Delete(file.path());
      } catch (const Error& error) {
        if (error.kind() != ErrorKind::kNotFound) throw;
        complete = false;
      }
      return true;
    });
  }
  std::ranges::sort(runs, std::greater(), [](const auto& listed) { return listed.first->size(); });
  for (size_t unused = 0; auto& [run, file] : runs) {
    if (!Adopt(std::move(run)) && settings_.is_whole_table && (++unused > kUnusedRuns || IsOlder(file, kUnusedRunLife)))
      Delete(file.path());
  }
}

bool KeyIndex::Adopt(RunPtr run) {
  Part part{std::move(run)};
  for (uint64_t next_row = 0; const RunSource& source : part.run->sources()) {
    const auto file = uncovered_.extract(source.id);
    part.files.push_back(file ? file.mapped() : kNoFile);
    part.first_rows.push_back(std::exchange(next_row, next_row + source.rows));
    part.used_rows += file ? source.rows : 0;
  }
  if (part.used_rows == 0) return false;
  parts_.push_back(std::move(part));
  return true;
}

void KeyIndex::Build() {
  while (!uncovered_.empty()) {
    std::vector<size_t> files;
    std::vector<uint32_t> first_rows;
    std::vector<RunSource> sources;
    uint64_t rows = 0;
    for (const size_t file : std::views::values(uncovered_)) {
      const RunSource source = SourceFor(*files_[file]);
      if (source.rows > UINT32_MAX)
        throw Error(ErrorKind::kUnsupported, "{} has more rows than the key index's limit of {}", files_[file]->path,
                    UINT32_MAX);
      if (rows + source.rows > UINT32_MAX) break;
      files.push_back(file);
      first_rows.push_back(std::exchange(rows, rows + source.rows));
      sources.push_back(source);
    }
    RunBuilder builder(may_write_ ? settings_.folder : RunFolder::Scratch(), settings_.with_values,
                       settings_.thread_bytes);
    read_(files, first_rows, builder);
    Adopt(builder.Finish(sources, may_write_ ? kExtension : ""));
  }
}

void KeyIndex::MergeSimilarRuns() {
  // A merge drops the entries of files outside `files_`, so it is safe only when those are the whole table.
  if (!settings_.is_whole_table) return;
  std::map<int, std::vector<Part>> tiers;
  for (Part& part : std::exchange(parts_, {}))
    tiers[(std::bit_width(part.used_rows / kSmallestTierRows) + 1) / std::countr_zero(kFanout)].push_back(
        std::move(part));
  for (const std::vector<Part>& tier : std::views::values(tiers)) {
    const uint64_t rows =
        std::ranges::fold_left(tier | std::views::transform(&Part::used_rows), uint64_t{0}, std::plus());
    const bool wasteful =
        std::ranges::any_of(tier, [](const Part& part) { return part.run->size() > 2 * part.used_rows; });
    if ((tier.size() >= kFanout || wasteful) && rows <= UINT32_MAX)
      Merge(tier);
    else
      parts_.append_range(tier);
  }
}

void KeyIndex::Merge(std::span<const Part> parts) {
  std::vector<RunPtr> runs;
  std::vector<RunSource> sources;
  std::vector<std::vector<uint32_t>> shifts(parts.size());
  for (uint64_t rows = 0; const auto& [part, shift] : std::views::zip(parts, shifts)) {
    runs.push_back(part.run);
    for (const auto& [source, file, first_row] : std::views::zip(part.run->sources(), part.files, part.first_rows)) {
      shift.push_back(rows - first_row);
      if (file == kNoFile) continue;
      rows += sources.emplace_back(source).rows;
      uncovered_[source.id] = file;
    }
  }
  RunWriter writer(settings_.folder, settings_.with_values);
  MergeRuns(runs, [&](size_t run, KeyEntry entry) {
    const size_t source = parts[run].SourceOf(entry.row);
    entry.row += shifts[run][source];
    if (parts[run].files[source] != kNoFile) writer.Add(entry);
  });
  Adopt(writer.Finish(sources, kExtension));
  for (const RunPtr& run : runs) Delete(run->file());
}

std::vector<KeyIndex::Match> KeyIndex::Find(std::span<const KeyHash> hashes) {
  constexpr size_t kHashesPerThread = 1000;
  const size_t shares = std::clamp<size_t>(hashes.size() / kHashesPerThread, 1, settings_.threads);
  std::vector<std::vector<Match>> found(shares);
  Repairing([&] {
    ParallelFor(shares, shares, [&](size_t share) {
      const size_t first = hashes.size() * share / shares;
      std::vector<Match>& matches = found[share];
      matches.clear();
      for (const Part& part : parts_) {
        const auto earlier = std::ssize(matches);
        part.run->Find(hashes.subspan(first, (hashes.size() * (share + 1) / shares) - first),
                       [&](size_t hash, const KeyEntry& entry) {
                         if (const Match match = part.Locate(first + hash, entry); match.file != kNoFile)
                           matches.push_back(match);
                       });
        std::ranges::inplace_merge(matches, matches.begin() + earlier, {}, &Match::hash);
      }
    });
  });
  return {std::from_range, found | std::views::join};
}

void KeyIndex::ForAll(const std::function<void(std::span<const KeyHash>, std::span<const Match>)>& visit) {
  constexpr size_t kBatchHashes = 1 << 16;
  Repairing([&] {
    std::vector<KeyHash> hashes;
    std::vector<Match> matches;
    MergeRuns(parts_ | std::views::transform(&Part::run) | std::ranges::to<std::vector>(),
              [&](size_t run, const KeyEntry& entry) {
                Match match = parts_[run].Locate(0, entry);
                if (match.file == kNoFile) return;
                if (hashes.empty() || hashes.back() != entry.hash()) {
                  if (hashes.size() == kBatchHashes) {
                    visit(hashes, matches);
                    hashes.clear();
                    matches.clear();
                  }
                  hashes.push_back(entry.hash());
                }
                match.hash = hashes.size() - 1;
                matches.push_back(match);
              });
    visit(hashes, matches);
  });
}

}  // namespace tarn
