#pragma once

#include <compare>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "tarn/base/error.h"
#include "tarn/storage/local_files.h"

// A run is an immutable file of entries, sorted by hash. Numbers are little-endian.
//
//   blocks    2,048 bytes each: entries of 16 bytes, or 24 with a value, then zeros, then the block's checksum in 8
//   fences    The top 4 bytes of each block's first hash
//   sources   The id and the row count of each data file that it covers, 8 bytes each
//   footer    8 bytes each: the entry count, the entry size, the source count, a checksum of all that follows the
//             blocks, and "TarnRun1"
//
// An encrypted run is those bytes as an AES GCM Stream with blocks of 2,048 bytes.

namespace tarn {

/// A 96-bit hash of a key. Equal hashes are trusted to mean equal keys: in a table of a billion keys, the chance of any
/// collision is about 1 in 10^11.
struct KeyHash {
  uint64_t high = 0;
  uint32_t low = 0;

  /// Uses XXH3. Stored runs depend on this, so the function must not change.
  [[nodiscard]] static KeyHash Of(std::string_view bytes, uint64_t seed);
  auto operator<=>(const KeyHash&) const = default;
};

/// One entry of a run: a key's hash, the row that has the key, and optionally a value such as the row's ordering value.
struct KeyEntry {
  uint64_t high = 0;
  uint32_t low = 0;
  uint32_t row = 0;  ///< The row's number, counting through all the run's source files in order.
  int64_t value = INT64_MIN;

  [[nodiscard]] KeyHash hash() const { return {high, low}; }
};

/// Sorts by hash, and then by row.
void SortEntries(std::vector<KeyEntry>& entries);

/// A data file that a run covers. The id is a hash of the file's path and size.
struct RunSource {
  uint64_t id = 0;
  uint64_t rows = 0;
};

class DamagedRun final : public Error {
 public:
  explicit DamagedRun(std::filesystem::path file)
      : Error(ErrorKind::kCorrupt, "the index file {} is damaged", file.native()), file_(std::move(file)) {}
  [[nodiscard]] const std::filesystem::path& file() const { return file_; }

 private:
  std::filesystem::path file_;
};

/// A local folder of runs.
struct RunFolder {
  std::filesystem::path path;
  /// Empty if the runs are in the clear. A run's key is derived from this and its name up to the first dot.
  std::string secret;

  /// The folder for temporary runs, which are always encrypted.
  [[nodiscard]] static RunFolder Scratch();
};

/// A run on local disk, which stays readable if its file is deleted. Thread-safe. Any call may throw DamagedRun.
class KeyRun {
 public:
  /// See RunFolder for `secret`.
  KeyRun(const std::filesystem::path& file, const std::string& secret);

  [[nodiscard]] const std::filesystem::path& file() const { return file_; }
  [[nodiscard]] uint64_t size() const { return size_; }
  [[nodiscard]] const std::vector<RunSource>& sources() const { return sources_; }

  void Rename(const std::filesystem::path& file);

  /// Visits each entry whose hash is in `hashes`, with the index of that hash. `hashes` must be sorted and distinct.
  void Find(std::span<const KeyHash> hashes, const std::function<void(size_t, const KeyEntry&)>& visit) const;

  /// Reads the next batch into `entries`, which is empty at the end. `block` is the cursor, and starts at 0.
  void ReadNext(size_t& block, std::vector<KeyEntry>& entries) const;

 private:
  void Read(uint64_t offset, std::span<char> buffer) const;
  void ReadBlocks(size_t first, std::span<char> blocks) const;
  [[nodiscard]] size_t EntriesIn(size_t block) const;
  [[nodiscard]] KeyEntry EntryAt(const char* block, size_t i) const;

  std::filesystem::path file_;
  std::unique_ptr<InputFile> input_;
  uint64_t size_ = 0;
  size_t stride_ = 0;
  std::vector<uint32_t> fences_;
  std::vector<RunSource> sources_;
};
using RunPtr = std::shared_ptr<const KeyRun>;

/// Writes a run to a new file in `folder`. The file is not synced, since checksums reveal any damage from a power cut.
class RunWriter {
 public:
  /// Without `name`, the run gets a random one.
  RunWriter(const RunFolder& folder, bool with_values, std::string_view name = {});
  RunWriter(const RunWriter&) = delete;
  RunWriter& operator=(const RunWriter&) = delete;
  ~RunWriter();

  /// Entries must be added in sorted order.
  void Add(const KeyEntry& entry);

  /// Completes and opens the run. With an empty `extension` the run is temporary: its file is unlinked but stays open.
  [[nodiscard]] RunPtr Finish(std::span<const RunSource> sources, std::string_view extension);

 private:
  void Write(std::span<const char> bytes) const;
  void EndBlock();

  std::filesystem::path file_;
  std::string secret_;
  std::unique_ptr<OutputFile> output_;
  size_t stride_;
  std::string blocks_;
  size_t used_ = 0;  ///< Of `blocks_`.
  size_t in_block_ = 0;
  uint64_t size_ = 0;
  std::vector<uint32_t> fences_;
};

/// Visits the entries of all `runs` in order of hash, each with the index of its run.
void MergeRuns(std::span<const RunPtr> runs, const std::function<void(size_t, const KeyEntry&)>& visit);

}  // namespace tarn
