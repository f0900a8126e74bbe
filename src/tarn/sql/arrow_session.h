#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "tarn/sql/session.h"

// Runs a session's statements with their rows and parameters passed through Arrow's C data interface.

struct ArrowArray;
struct ArrowArrayStream;
struct ArrowSchema;

namespace tarn {

/// The result of a script's last statement. It can be read until the session runs another statement.
class StatementResult {
 public:
  struct Column {
    std::string name;
    std::string type;
    bool is_number = false;
  };

  /// Runs `script`. If there are `parameters`, the last statement runs once for each row of them, in one transaction.
  /// A `$name` takes the column of that name, and other parameters go by position.
  /// If that statement is a query, `on_planned` is given its schema before it runs, and must release the schema.
  StatementResult(Session& session, std::string_view script, ArrowArrayStream* parameters = nullptr,
                  const std::function<void(ArrowSchema&)>& on_planned = {});
  StatementResult(const StatementResult&) = delete;
  StatementResult& operator=(const StatementResult&) = delete;
  ~StatementResult();

  /// The number of rows changed. It is set only for a statement that changes rows, whose result has no columns.
  [[nodiscard]] std::optional<int64_t> changed() const { return changed_; }
  [[nodiscard]] std::vector<Column> columns() const;

  void ExportSchema(ArrowSchema& schema) const;

  /// Fills `batch` with the next rows. At the end, returns false and leaves `batch` alone.
  [[nodiscard]] bool Next(ArrowArray& batch);

  /// Reads the rows as text. Use it instead of Next(). See ReadAsText.
  [[nodiscard]] std::vector<TextRow> Text(const std::function<bool(const TextRow&)>& wants_more);

 private:
  struct Rows;

  void Keep(std::shared_ptr<duckdb::QueryResult> result);
  void RunForEach(std::string_view statement, ArrowArrayStream& parameters, Session::Execution execution);

  Session& session_;
  std::optional<int64_t> changed_;
  std::unique_ptr<Rows> rows_;
};

/// Exports the schemas of a script's result (with no columns unless it is a query) and of its parameters, without
/// changing anything. A type that cannot be known without running the script is reported as text.
void Describe(Session& session, std::string_view script, ArrowSchema& rows, ArrowSchema& parameters);

/// Keeps `open` under `name` for the session, or forgets the name if `open` is empty. Each call of `open` must fill in
/// a new stream of the same rows.
void RegisterRows(Session& session, const std::string& name, std::function<void(ArrowArrayStream&)> open);

/// Makes the temporary view that reads what is registered under `name`, or drops it if nothing is.
void ShowRegisteredRows(Session& session, const std::string& name);

/// The columns of a table's key, in order.
[[nodiscard]] std::vector<std::string> KeyColumns(Session& session, const std::vector<std::string>& table);

/// What WriteRows does if the table exists, and whether it creates a table that does not.
struct WriteMode {
  enum class IfExists : uint8_t { kFail, kAppend, kUpsert, kReplace };
  IfExists if_exists = IfExists::kAppend;
  bool creates = false;
};

/// Writes `rows` to the table in one commit, matching columns by name. Returns the number of rows.
int64_t WriteRows(Session& session, const std::vector<std::string>& table, WriteMode mode, ArrowArrayStream& rows);

/// About how many bytes into `statement` the error that it has just met lies; 0 if that is not known.
[[nodiscard]] size_t OffsetOfError(Session& session, std::string_view statement);

}  // namespace tarn
