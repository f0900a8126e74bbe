#pragma once

// Tarn as a library. Rows cross it in Arrow's C data interface, so any Arrow implementation can give and take them.
// It needs C++17.

#include <cstdint>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

struct ArrowArrayStream;

namespace tarn::api {

/// What every call throws. Its message names the object, the cause and the way out.
class Failure : public std::runtime_error {
 public:
  enum class Kind : std::uint8_t {
    kFailed,         ///< Nothing was committed.
    kConflict,       ///< Nothing was committed, because of another commit. Doing it again may succeed.
    kCommitUnknown,  ///< The change may or may not have been committed.
  };

  Failure(Kind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}

  [[nodiscard]] Kind kind() const { return kind_; }

 private:
  Kind kind_;
};

/// One connection to a catalog, with its own transaction. For one thread at a time.
class Lakehouse {
 public:
  /// Each means what the program's option of that name does. Neither TARN_ variables nor tarn.toml are read.
  struct Options {
    std::string warehouse;
    std::string catalog;
    std::string token;
    std::string credential;
    std::string memory_limit;
    std::size_t threads = 0;
  };

  /// A value as text; empty for NULL.
  using Row = std::vector<std::optional<std::string>>;

  explicit Lakehouse(const Options& options);

  /// Runs a script, and returns the rows of its last statement. A change gives the number of rows that it changed.
  std::vector<Row> Run(const std::string& script);

  /// Runs a script, and streams the rows of its last statement into `rows`, which the caller must release. The stream
  /// may outlive the lakehouse, but fails once that has been used again.
  void Scan(const std::string& script, ArrowArrayStream& rows);

  // These take `rows` and release it, match its columns by name, commit once, and return the number of rows written.
  // `table` is as in SQL.

  /// Creates the table if it is missing.
  std::int64_t Append(const std::string& table, ArrowArrayStream& rows);
  /// Replaces the rows that have the same primary key.
  std::int64_t Upsert(const std::string& table, ArrowArrayStream& rows);

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace tarn::api
