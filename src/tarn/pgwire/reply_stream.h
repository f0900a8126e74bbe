#pragma once

#include <exception>
#include <memory>
#include <string>

#include "tarn/base/crypto/scratch_file.h"
#include "tarn/server/workers/sql_connection.h"

namespace tarn {

/// The messages that a worker sends for a client in answer to one request. Destroying it stops the statement.
class ReplyStream {
 public:
  ReplyStream(std::shared_ptr<SqlResult> result, IsCancelled is_cancelled)
      : result_(std::move(result)), is_cancelled_(std::move(is_cancelled)) {}

  /// The messages that have arrived and are unread, which are none only at the end. The caller removes those that it
  /// takes. Throws the statement's error once all before it are taken.
  [[nodiscard]] std::string_view& Unread();

  /// Moves the rest to a temporary file, so that the session can run another statement.
  void Spool();

  /// Valid once Unread() is empty.
  [[nodiscard]] const Json& outcome() const { return outcome_; }

 private:
  [[nodiscard]] std::optional<std::string> NextFromWorker();

  std::shared_ptr<SqlResult> result_;  ///< Null once the worker has sent everything.
  IsCancelled is_cancelled_;
  std::string frame_;
  std::string_view unread_;
  std::unique_ptr<ScratchFile> spool_;
  uint64_t spool_offset_ = 0;  ///< Where the next frame starts.
  std::deque<size_t> spooled_sizes_;
  std::exception_ptr spooled_failure_;
  Json outcome_;
};

}  // namespace tarn
