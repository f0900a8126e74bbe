#include "tarn/index/table_state.h"

#include <algorithm>
#include <utility>

#include "tarn/base/format.h"
#include "tarn/format/iceberg_json.h"
#include "tarn/storage/local_store.h"

namespace tarn {
namespace {

namespace fs = std::filesystem;

using Kind = StateFile::Kind;

/// Version 2 adds file records. A state with none is written as version 1.
constexpr int kStateVersion = 2;
constexpr int64_t kMinuteMs = 60'000;

const char* MemberFor(Kind kind) { return kind == Kind::kTombstones ? "marks" : "files"; }

/// A run's key depends on this part of its name, so its copies keep that.
std::string StemOf(const std::string& path) { return fs::path(path).stem(); }

void Stream(InputFile& input, const std::function<void(std::string_view)>& write) {
  constexpr uint64_t kPieceBytes = 8 << 20;
  std::string piece;
  for (uint64_t offset = 0; offset < input.size(); offset += piece.size()) {
    piece.resize(std::min(kPieceBytes, input.size() - offset));
    input.ReadAt(offset, piece);
    write(piece);
  }
}

}  // namespace

TableState TableState::Parse(std::string_view text) {
  return ReadJson(text, [](const Json& json) {
    if (json.at("version").get<int>() > kStateVersion)
      throw Error(ErrorKind::kUnsupported, "a newer Tarn wrote it; upgrade Tarn");
    TableState state{PropertiesFromJson(json, "offsets")};
    for (const Kind kind : {Kind::kTombstones, Kind::kFileRecords}) {
      ForEachItem(json, MemberFor(kind),
                  [&](const Json& file) { state.files.push_back({file.at("path"), file.at("entries"), kind}); });
    }
    return state;
  });
}

std::string TableState::PropertyFor(std::string_view branch) {
  return branch == kMainBranch ? std::string(kKey) : Format("{}.{}", kKey, branch);
}

TableState TableState::Of(const TableMetadata& table, std::string_view branch) {
  return WithContext([] { return Format("cannot read the table's '{}'", kKey); },
                     [&] {
                       const std::vector<const Snapshot*> ancestry = Ancestry(table, table.ParentFor(branch));
                       for (const Snapshot* snapshot : ancestry) {
                         if (const std::string_view text = snapshot->Summary(kKey); !text.empty()) return Parse(text);
                       }

                       const auto copy = table.properties.find(PropertyFor(branch));
                       if (ancestry.empty() || copy == table.properties.end()) return TableState();
                       // The copy counts only if the branch's history is cut. PyIceberg's expiry also takes away the
                       // link to a parent.
                       const Snapshot& oldest = *ancestry.back();
                       const bool is_cut =
                           oldest.parent_id || oldest.Summary("total-records") != oldest.Summary("added-records");
                       return is_cut ? Parse(copy->second) : TableState();
                     });
}

std::string TableState::ToJson() const {
  Json json = {{"version", FilesOf(Kind::kFileRecords).empty() ? 1 : kStateVersion}, {"offsets", offsets}};
  for (const Kind kind : {Kind::kTombstones, Kind::kFileRecords}) {
    for (const StateFile& file : FilesOf(kind))
      json[MemberFor(kind)].push_back({{"path", file.path}, {"entries", file.entries}});
  }
  return json.dump();
}

std::vector<StateFile> TableState::FilesOf(Kind kind) const {
  std::vector<StateFile> chosen = files;
  std::erase_if(chosen, [&](const StateFile& file) { return file.kind != kind; });
  return chosen;
}

std::vector<StateFile> TableState::TakeSmallFiles(Kind kind, uint64_t entries) {
  std::vector<StateFile> taken;
  for (auto left = FilesOf(kind); !left.empty() && left.back().entries <= 2 * entries; left.pop_back()) {
    entries += taken.emplace_back(left.back()).entries;
    std::erase(files, left.back());
  }
  return taken;
}

KeyEntry Tombstone(KeyHash hash, int64_t value, int64_t until_ms) {
  return {hash.high, hash.low, static_cast<uint32_t>(std::min<int64_t>((until_ms / kMinuteMs) + 1, UINT32_MAX)), value};
}

fs::path TombstoneStore::CopyOf(const StateFile& file) const {
  return folder_ / Format("{}.{:016x}.marks", StemOf(file.path), KeyHash::Of(file.path, 0).high);
}

RunPtr TombstoneStore::Open(const StateFile& file) const {
  try {
    return std::make_shared<const KeyRun>(CopyOf(file), table_.keys().Secret());
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kNotFound) throw;
  }
  const auto input =
      WithContext([&] { return Format("table {} has lost its deleted keys and ingested files", table_.name()); },
                  [&] { return table_.Open(file.path); });
  const Descriptor part = LocalFiles::Current().Open(
      folder_ / Format("{}.{}.tmp", StemOf(file.path), SystemRandom().Uuid()), LocalFiles::Mode::kCreate);
  Stream(*input, [&](std::string_view bytes) { part.Write(bytes); });
  auto run = std::make_shared<KeyRun>(part.path(), table_.keys().Secret());
  run->Rename(CopyOf(file));
  return run;
}

/// Runs `work`, and once more with fresh copies if a run is damaged. Damage that recurs is in the table's own file.
void TombstoneStore::Refetching(const std::function<void()>& work) const {
  try {
    work();
  } catch (const DamagedRun&) {
    LocalStore().DeleteAll(Location(folder_.native()));
    WithContext(
        [&] { return Format("a file that the '{}' of table {} names is damaged", TableState::kKey, table_.name()); },
        work);
  }
}

std::vector<int64_t> TombstoneStore::Find(const TableState& state, std::span<const KeyHash> hashes) const {
  const int64_t minute = table_.environment().clock.NowMs() / kMinuteMs;
  std::vector<int64_t> values(hashes.size(), INT64_MIN);
  Refetching([&] {
    for (const StateFile& file : state.FilesOf(Kind::kTombstones)) {
      Open(file)->Find(hashes, [&](size_t hash, const KeyEntry& mark) {
        if (std::cmp_greater(mark.row, minute)) values[hash] = std::max(values[hash], mark.value);
      });
    }
  });
  return values;
}

void TombstoneStore::Verify(const StateFile& file) const {
  LocalFiles::Current().Remove(CopyOf(file));
  MergeRuns(std::vector{Open(file)}, [](size_t, const KeyEntry&) {});
}

bool TombstoneStore::HasAny(const StateFile& file, std::span<const KeyHash> hashes) const {
  bool found = false;
  Refetching([&] { Open(file)->Find(hashes, [&](size_t, const KeyEntry&) { found = true; }); });
  return found;
}

void TombstoneStore::Add(TableState& state, const RunPtr& added, PendingFiles& output) const {
  Merge(state, state.TakeSmallFiles(Kind::kTombstones, added->size()), {added}, {}, output);
}

void TombstoneStore::Erase(TableState& state, std::span<const KeyHash> hashes, PendingFiles& output) const {
  Merge(state, state.TakeSmallFiles(Kind::kTombstones, UINT64_MAX / 4), {}, hashes, output);
}

void TombstoneStore::Merge(TableState& state, const std::vector<StateFile>& replaced, const std::vector<RunPtr>& added,
                           std::span<const KeyHash> erased, PendingFiles& output) const {
  const int64_t minute = table_.environment().clock.NowMs() / kMinuteMs;
  // Other engines' removal of orphan files spares a folder whose name starts with an underscore.
  const Location file = table_.NewFile("_state", ".marks");
  RunPtr merged;
  Refetching([&] {
    std::vector<RunPtr> runs = added;
    for (const StateFile& old : replaced) runs.push_back(Open(old));
    RunWriter writer({folder_, table_.keys().Secret()}, /*with_values=*/true, StemOf(file.uri()));
    std::optional<KeyEntry> best;
    MergeRuns(runs, [&](size_t, const KeyEntry& mark) {
      if (std::cmp_less_equal(mark.row, minute) || std::ranges::binary_search(erased, mark.hash())) return;
      if (best && best->hash() != mark.hash()) writer.Add(*std::exchange(best, mark));
      if (!best || std::pair(mark.value, mark.row) > std::pair(best->value, best->row)) best = mark;
    });
    if (best) writer.Add(*best);
    merged = writer.Finish({}, ".new");
  });

  const auto copy = output.Create(file);
  Stream(*LocalStore().Open(Location(merged->file().native())), [&](std::string_view bytes) { copy->Write(bytes); });
  output.Close(*copy);
  LocalFiles::Current().Rename(merged->file(), CopyOf(state.files.emplace_back(file.uri(), merged->size())));
  for (const StateFile& old : replaced) LocalFiles::Current().Remove(CopyOf(old));
  DropStaleCopies(state);
}

// Stale copies are left by failed commits, and by files that another machine has replaced.
void TombstoneStore::DropStaleCopies(const TableState& state) const {
  const int64_t stale_ms = SystemClock().NowMs() - (60 * kMinuteMs);
  LocalFiles::Current().List(folder_, [&](const StoredObject& copy) {
    const auto is_copied = [&](const StateFile& file) { return CopyOf(file).filename() == copy.name(); };
    if (std::ranges::none_of(state.files, is_copied) && copy.modified_ms < stale_ms)
      LocalFiles::Current().RemoveIfPossible(copy.path());
    return true;
  });
}

}  // namespace tarn
