#pragma once

#include <memory>
#include <optional>
#include <string>

#include "tarn/server/workers/handles.h"
#include "tarn/server/workers/sql_connection.h"
#include "tarn/server/workers/upload.h"

namespace tarn {

/// The sessions of clients that send each statement as a call of its own: Flight SQL's and the console's. A session
/// gets an id once a statement leaves something in it, and the client sends that id with its later calls. Thread-safe.
class SqlSessions {
 public:
  /// What a client sends for an id to show that it would send one back.
  static constexpr std::string_view kNew = "new";

  /// One call's use of a session.
  struct Use {
    std::string id;  ///< Empty for a client that cannot keep a session.
    std::shared_ptr<SqlConnection> connection;
    Properties settings;  ///< As they were before the call.
  };

  /// Throws Error (kNotFound) if the session has ended.
  [[nodiscard]] Use Open(const SqlCaller& caller, const std::string& id);

  /// Keeps what the call has left in the session. Returns the id, if the client must now be told a new one.
  std::optional<std::string> Keep(const SqlCaller& caller, const Use& use);

  void Close(const SqlCaller& caller, const std::string& id) { sessions_.Remove(caller.Key(), id); }
  [[nodiscard]] Handles<Upload>& uploads() { return uploads_; }
  void Expire() {
    sessions_.Expire();
    uploads_.Expire();
  }

 private:
  /// While a session is not pinned, each statement gets a connection of its own, so that several can run at once.
  using Latest = std::atomic<std::shared_ptr<SqlConnection>>;

  Handles<Latest> sessions_{"session", 512, std::chrono::hours(12)};
  Handles<Upload> uploads_{"upload", 4, std::chrono::hours(1)};
};

}  // namespace tarn
