#pragma once

#include <functional>
#include <span>
#include <unordered_map>
#include <vector>

#include "tarn/format/manifest/manifest.h"
#include "tarn/index/run_builder.h"

namespace tarn {

/// Finds rows in a set of data files by the hashes of their keys. It ignores deletes, so it finds deleted rows too.
///
/// The index is a folder of runs (see key_run.h), each of which covers whole data files. Data files never change, so a
/// run is valid for every snapshot that has one of its files, whichever engine made the snapshot. Files that no run
/// covers are indexed on first use, and a damaged run is deleted and rebuilt. Many processes may share the folder.
///
/// For example, if a run covers file A of 100 rows and then file B, an entry with row 130 means position 30 of B.
class KeyIndex {
 public:
  /// Offers `builder` an entry for every row of each of `files`, which are indexes into the index's files. An entry's
  /// `row` is the row's position in its file, plus that file's element of `first_rows`.
  using ReadKeys =
      std::function<void(std::span<const size_t> files, std::span<const uint32_t> first_rows, RunBuilder& builder)>;

  struct Settings {
    RunFolder folder;
    bool with_values = false;
    size_t threads = 1;
    size_t thread_bytes = 0;
    bool is_whole_table = false;  ///< The files are all the table's, so entries for other files may be discarded.
  };

  struct Match {
    size_t hash = 0;  ///< An index into the hashes that were looked for.
    size_t file = 0;
    uint64_t position = 0;
    int64_t value = 0;
  };

  /// The ContentFiles that `files` points to must outlive the index.
  KeyIndex(Settings settings, std::vector<const ContentFile*> files, ReadKeys read);

  /// False if files would have to be indexed for this one use, since the caller may not write to the folder.
  [[nodiscard]] bool IsAtHand();

  /// `hashes` must be sorted and distinct. The matches are in the same order.
  [[nodiscard]] std::vector<Match> Find(std::span<const KeyHash> hashes);

  /// Visits every row of the files in order of hash, in batches. Rows with equal hashes are in the same batch. If a run
  /// turns out to be damaged, it is rebuilt and the visit starts again from the beginning.
  void ForAll(const std::function<void(std::span<const KeyHash>, std::span<const Match>)>& visit);

 private:
  static constexpr size_t kNoFile = SIZE_MAX;

  /// A run, with the index in `files_` of each of its sources; kNoFile for a source that is not looked up in this run.
  struct Part {
    RunPtr run;
    std::vector<size_t> files;
    std::vector<uint64_t> first_rows;
    uint64_t used_rows = 0;

    [[nodiscard]] size_t SourceOf(uint32_t row) const;
    [[nodiscard]] Match Locate(size_t hash, const KeyEntry& entry) const;
  };

  void Open();
  void Load();
  /// Returns whether the run covers a file that no earlier one does.
  bool Adopt(RunPtr run);
  void Build();
  void MergeSimilarRuns();
  void Merge(std::span<const Part> parts);
  void Repairing(const std::function<void()>& work);

  Settings settings_;
  std::vector<const ContentFile*> files_;
  ReadKeys read_;
  std::unordered_map<uint64_t, size_t> uncovered_;  ///< By source id.
  std::vector<Part> parts_;
  bool may_write_ = true;  ///< If not, new runs are temporary.
};

}  // namespace tarn
