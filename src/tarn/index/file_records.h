#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "tarn/index/table_state.h"

namespace tarn {

/// What shows that a file has not changed, with no need to read it.
struct FileStamp {
  int64_t identity = 0;  ///< Stays with a local file when it is renamed. An object has none.
  int64_t size = 0;
  int64_t version = 0;  ///< A local file's time in nanoseconds, or a hash of an object's last bytes.

  bool operator==(const FileStamp&) const = default;
};

/// The first bytes of a file, once it has been expanded and turned into UTF-8.
struct FilePrefix {
  int64_t bytes = 0;
  uint32_t checksum = 0;  ///< Their CRC-32.

  bool operator==(const FilePrefix&) const = default;
};

/// How much a table has had of one file. It follows the file through renames.
struct FileRecord {
  std::string origin;      ///< The file's first URI.
  int64_t generation = 0;  ///< Tells apart the files that have had that URI.
  int64_t revision = 0;    ///< Rises with each change to the record.

  std::string uri;  ///< Where the file was last seen.
  FileStamp stamp;
  bool is_read = false;  ///< The file has no more to give while it has that stamp.
  bool has_grown = false;

  FilePrefix read;    ///< Up to the end of the last record that the table has.
  FilePrefix closed;  ///< The same, less a last record that lacked its line end, and so may yet get longer.
  int64_t line = 1;   ///< The line that `closed` ends on.
  std::vector<FilePrefix> earlier;  ///< Where the last few readings ended, to know an older copy by.
  std::vector<int64_t> sample;      ///< Hashes of a few of its records, to know a rewritten file by.

  int64_t checked_ms = 0;  ///< When the file was last looked for.
  bool is_gone = false;    ///< It was not there then.

  [[nodiscard]] std::string Key() const;
};
using FileRecordPtr = std::shared_ptr<const FileRecord>;

/// Reads the file records of a TableState, which are in Avro files, of which later ones override earlier ones.
/// It keeps the files that it has read for as long as the states that it is given name them.
class FileRecordReader {
 public:
  using Records = std::map<std::string, FileRecordPtr>;  ///< By their keys.

  [[nodiscard]] Records All(const Table& table, const TableState& state);

  /// Null if there is none.
  [[nodiscard]] FileRecordPtr Find(const Table& table, const TableState& state, const std::string& key);

 private:
  void Load(const Table& table, const TableState& state);

  std::vector<std::pair<std::string, Records>> files_;  ///< By path, newest first.
};

/// Writes a file of `records`, with those of the files that are not much larger, which it replaces. When that is all of
/// them, it leaves out the records of files that have been gone for 30 days.
void AddFileRecords(const Table& table, TableState& state, std::span<const FileRecordPtr> records,
                    PendingFiles& output);

/// Whether `after` has revised one of `records` in another way than `before` had.
[[nodiscard]] bool AreRevisedBetween(const Table& table, const TableState& before, const TableState& after,
                                     std::span<const FileRecordPtr> records);

}  // namespace tarn
