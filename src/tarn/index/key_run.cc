#include "tarn/index/key_run.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <numeric>
#include <ranges>
#include <tuple>

#include "tarn/base/random.h"
#include "tarn/base/scratch.h"
#include "tarn/storage/encryption/gcm_stream.h"
#include "tarn/storage/local_store.h"

namespace tarn {
namespace {

constexpr size_t kBlockBytes = 2048;
constexpr size_t kPayloadBytes = kBlockBytes - sizeof(uint64_t);
constexpr size_t kBlocksAtOnce = 64;
constexpr size_t kPlainEntryBytes = offsetof(KeyEntry, value);

struct Footer {
  uint64_t entries = 0;
  uint64_t stride = 0;
  uint64_t sources = 0;
  uint64_t checksum = 0;
  std::array<char, 8> magic = {'T', 'a', 'r', 'n', 'R', 'u', 'n', '1'};
};

template <typename T>
std::span<char> BytesOf(std::span<T> items) {
  return {reinterpret_cast<char*>(items.data()), items.size_bytes()};
}

uint64_t Checksum(std::span<const char> bytes, uint64_t seed) {
  return XXH3_64bits_withSeed(bytes.data(), bytes.size(), seed);
}

uint64_t TrailerChecksum(const Footer& footer, std::span<uint32_t> fences, std::span<RunSource> sources) {
  return Checksum(BytesOf(sources), Checksum(BytesOf(fences), (footer.entries * kBlockBytes) + footer.stride));
}

FileKey KeyOfRun(const std::filesystem::path& file, const std::string& secret) {
  const std::string name = file.filename();
  return FileKey::Derive(secret, name.substr(0, name.find('.')));
}

template <typename Work>
void FindingDamage(const std::filesystem::path& file, const Work& work) {
  try {
    work();
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kCorrupt) throw;
    throw DamagedRun(file);
  }
}

uint32_t FenceOf(uint64_t high) { return static_cast<uint32_t>(high >> 32); }

/// Deals `entries` into `out` by `bits` of their hashes, after the first `skipped`, and calls `then` with each bucket.
template <typename Then>
void Deal(std::span<const KeyEntry> entries, std::span<KeyEntry> out, int skipped, int bits, const Then& then) {
  const auto bucket = [&](const KeyEntry& entry) { return entry.high << skipped >> (64 - bits); };
  std::vector<uint32_t> ends((size_t{1} << bits) + 1);
  for (const KeyEntry& entry : entries) ++ends[bucket(entry) + 1];
  std::partial_sum(ends.begin(), ends.end(), ends.begin());
  for (const KeyEntry& entry : entries) out[ends[bucket(entry)]++] = entry;
  for (uint32_t begin = 0; const uint32_t end : ends) {
    if (end > begin) then(begin, end - begin);
    begin = end;
  }
}

}  // namespace

KeyHash KeyHash::Of(std::string_view bytes, uint64_t seed) {
  const XXH128_hash_t hash = XXH3_128bits_withSeed(bytes.data(), bytes.size(), seed);
  return {hash.high64, static_cast<uint32_t>(hash.low64)};
}

// Hashes are evenly spread, so two radix passes, the second within the processor's cache, leave little to compare.
void SortEntries(std::vector<KeyEntry>& entries) {
  constexpr int kFirstBits = 8;
  std::vector<KeyEntry> dealt(entries.size());
  Deal(entries, dealt, 0, kFirstBits, [&](size_t begin, size_t count) {
    const std::span<KeyEntry> part = std::span(entries).subspan(begin, count);
    Deal(std::span(dealt).subspan(begin, count), part, kFirstBits, std::bit_width(count),
         [&](size_t first, size_t tied) {
           if (tied > 1)
             std::ranges::sort(part.subspan(first, tied), {},
                               [](const KeyEntry& entry) { return std::tie(entry.high, entry.low, entry.row); });
         });
  });
}

RunFolder RunFolder::Scratch() { return {ScratchRoot(), ProcessSecret()}; }

void KeyRun::Read(uint64_t offset, std::span<char> buffer) const {
  FindingDamage(file_, [&] { input_->ReadAt(offset, buffer); });
}

KeyRun::KeyRun(const std::filesystem::path& file, const std::string& secret) : file_(file) {
  FindingDamage(file_, [&] {
    input_ = DecryptStream(LocalStore().Open(Location(file.native())), KeyOfRun(file, secret), file, kBlockBytes);
  });
  Footer footer;
  const uint64_t bytes = input_->size();
  if (bytes < sizeof footer) throw DamagedRun(file_);
  Read(bytes - sizeof footer, BytesOf(std::span(&footer, 1)));
  if (footer.magic != Footer().magic || (footer.stride != kPlainEntryBytes && footer.stride != sizeof(KeyEntry)) ||
      footer.entries > bytes || footer.sources > bytes)
    throw DamagedRun(file_);
  size_ = footer.entries;
  stride_ = footer.stride;
  const size_t per_block = kPayloadBytes / stride_;
  const size_t blocks = (size_ + per_block - 1) / per_block;
  if (bytes != (blocks * (kBlockBytes + sizeof(uint32_t))) + (footer.sources * sizeof(RunSource)) + sizeof footer)
    throw DamagedRun(file_);
  fences_.resize(blocks);
  sources_.resize(footer.sources);
  Read(blocks * kBlockBytes, BytesOf(std::span(fences_)));
  Read(blocks * (kBlockBytes + sizeof(uint32_t)), BytesOf(std::span(sources_)));
  if (footer.checksum != TrailerChecksum(footer, fences_, sources_)) throw DamagedRun(file_);
}

size_t KeyRun::EntriesIn(size_t block) const {
  return std::min(kPayloadBytes / stride_, size_ - (block * (kPayloadBytes / stride_)));
}

KeyEntry KeyRun::EntryAt(const char* block, size_t i) const {
  KeyEntry entry;
  std::copy_n(block + (i * stride_), kPlainEntryBytes, reinterpret_cast<char*>(&entry));
  if (stride_ > kPlainEntryBytes)
    std::memcpy(&entry.value, block + (i * stride_) + kPlainEntryBytes, sizeof entry.value);
  return entry;
}

void KeyRun::ReadBlocks(size_t first, std::span<char> blocks) const {
  Read(first * kBlockBytes, blocks);
  for (; !blocks.empty(); blocks = blocks.subspan(kBlockBytes)) {
    const uint64_t checksum = Checksum(blocks.first(kPayloadBytes), first++);
    if (std::memcmp(&checksum, &blocks[kPayloadBytes], sizeof checksum) != 0) throw DamagedRun(file_);
  }
}

void KeyRun::Find(std::span<const KeyHash> hashes, const std::function<void(size_t, const KeyEntry&)>& visit) const {
  // Where most blocks are needed, fewer and larger reads are quicker.
  const size_t at_once = hashes.size() > fences_.size() ? kBlocksAtOnce : 1;
  std::vector<char> window(at_once * kBlockBytes);
  size_t first = 0;
  size_t count = 0;
  for (size_t i = 0; i < hashes.size(); ++i) {
    const uint32_t fence = FenceOf(hashes[i].high);
    size_t block = std::max<ptrdiff_t>(std::ranges::lower_bound(fences_, fence) - fences_.begin() - 1, 0);
    for (; block < fences_.size() && fences_[block] <= fence; ++block) {
      if (block < first || block >= first + count) {
        first = block;
        count = std::min(at_once, fences_.size() - block);
        ReadBlocks(first, std::span(window).first(count * kBlockBytes));
      }
      const char* bytes = &window[(block - first) * kBlockBytes];
      const auto hash_at = [&](size_t place) { return EntryAt(bytes, place).hash(); };
      const auto places = std::views::iota(size_t{0}, EntriesIn(block));
      for (auto place = std::ranges::lower_bound(places, hashes[i], {}, hash_at);
           place != places.end() && hash_at(*place) == hashes[i]; ++place)
        visit(i, EntryAt(bytes, *place));
    }
  }
}

void KeyRun::ReadNext(size_t& block, std::vector<KeyEntry>& entries) const {
  std::vector<char> blocks(std::min(kBlocksAtOnce, fences_.size() - block) * kBlockBytes);
  ReadBlocks(block, blocks);
  entries.clear();
  for (size_t at = 0; at < blocks.size(); at += kBlockBytes) {
    for (size_t i = 0, count = EntriesIn(block++); i < count; ++i) entries.push_back(EntryAt(&blocks[at], i));
  }
}

namespace {

/// Runs `work`, which writes a run in `folder`, and says what to do if that fails.
template <typename Work>
auto WritingIn(const std::filesystem::path& folder, const Work& work) {
  try {
    return work();
  } catch (const Error& error) {
    throw Error(ErrorKind::kIo,
                "cannot write the key index in {}; make that writable and check that it has room, or choose a folder "
                "with --index-folder: {}",
                folder.native(), error.what());
  }
}

}  // namespace

RunWriter::RunWriter(const RunFolder& folder, bool with_values, std::string_view name)
    : file_(std::filesystem::absolute(folder.path) /
            ((name.empty() ? SystemRandom().Uuid() : std::string(name)) + ".tmp")),
      secret_(folder.secret),
      output_(EncryptStream(WritingIn(folder.path, [this] { return CreateUnsynced(file_); }), KeyOfRun(file_, secret_),
                            kBlockBytes)),
      stride_(with_values ? sizeof(KeyEntry) : kPlainEntryBytes),
      blocks_(kBlocksAtOnce * kBlockBytes, '\0') {}

RunWriter::~RunWriter() { LocalFiles::Current().RemoveIfPossible(file_.native()); }

void RunWriter::Write(std::span<const char> bytes) const {
  WritingIn(file_.parent_path(), [&] { output_->Write(std::string_view(bytes)); });
}

void RunWriter::Add(const KeyEntry& entry) {
  if (in_block_ == 0) fences_.push_back(FenceOf(entry.high));
  char* place = &blocks_[used_ + in_block_];
  std::memcpy(place, &entry, kPlainEntryBytes);
  if (stride_ > kPlainEntryBytes) std::memcpy(place + kPlainEntryBytes, &entry.value, sizeof entry.value);
  in_block_ += stride_;
  ++size_;
  if (in_block_ + stride_ > kPayloadBytes) EndBlock();
}

void RunWriter::EndBlock() {
  const std::span<char> block = std::span(blocks_).subspan(used_, kBlockBytes);
  std::ranges::fill(block.subspan(std::exchange(in_block_, 0)), '\0');
  const uint64_t checksum = Checksum(block.first(kPayloadBytes), fences_.size() - 1);
  std::memcpy(&block[kPayloadBytes], &checksum, sizeof checksum);
  if (used_ += kBlockBytes; used_ == blocks_.size()) Write(std::span(blocks_).first(std::exchange(used_, 0)));
}

RunPtr RunWriter::Finish(std::span<const RunSource> sources, std::string_view extension) {
  if (in_block_ > 0) EndBlock();
  std::vector<RunSource> listed(std::from_range, sources);
  Footer footer{size_, stride_, listed.size()};
  footer.checksum = TrailerChecksum(footer, fences_, listed);
  for (const std::span<char> part : {std::span(blocks_).first(used_), BytesOf(std::span(fences_)),
                                     BytesOf(std::span(listed)), BytesOf(std::span(&footer, 1))})
    Write(part);
  WritingIn(file_.parent_path(), [&] { output_->Close(); });
  // Open the run before giving it its final name, under which another process may merge and delete it.
  auto run = std::make_shared<KeyRun>(file_, secret_);
  if (!extension.empty()) run->Rename(std::filesystem::path(file_).replace_extension(extension));
  return run;
}

void KeyRun::Rename(const std::filesystem::path& file) {
  LocalFiles::Current().Rename(file_, file);
  file_ = file;
}

void MergeRuns(std::span<const RunPtr> runs, const std::function<void(size_t, const KeyEntry&)>& visit) {
  struct Cursor {
    size_t block = 0;
    size_t next = 0;
    std::vector<KeyEntry> entries;
  };
  struct Head {
    KeyHash hash;
    size_t run = 0;
  };
  std::vector<Cursor> cursors(runs.size());
  std::vector<Head> heads;  // The least is last.
  const auto advance = [&](size_t run) {
    Cursor& cursor = cursors[run];
    if (cursor.next == cursor.entries.size()) {
      runs[run]->ReadNext(cursor.block, cursor.entries);
      cursor.next = 0;
      if (cursor.entries.empty()) return;
    }
    const Head head{cursor.entries[cursor.next].hash(), run};
    size_t place = heads.size();
    for (heads.emplace_back(); place > 0 && heads[place - 1].hash < head.hash; --place) heads[place] = heads[place - 1];
    heads[place] = head;
  };
  for (size_t run = 0; run < runs.size(); ++run) advance(run);
  while (!heads.empty()) {
    const size_t run = heads.back().run;
    heads.pop_back();
    visit(run, cursors[run].entries[cursors[run].next++]);
    advance(run);
  }
}

}  // namespace tarn
