#pragma once

#include <chrono>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "tarn/net/channel.h"
#include "tarn/net/http_server.h"
#include "tarn/server/served_catalog.h"
#include "tarn/server/workers/file_broker.h"

namespace tarn {

struct WorkerOptions {
  std::string program;  ///< The executable to start as a worker. If empty, the server runs no SQL.
  size_t threads = 1;
  size_t memory_bytes = 0;               ///< For all the statements of one principal.
  size_t budget_bytes = 0;               ///< For all the workers together.
  std::chrono::seconds time_limit{600};  ///< For each statement, until its last row has been read.
  std::string index_folder;
  uint64_t disk_cache_bytes = 0;  ///< For all the workers together.

  /// What a worker needs besides `memory_bytes`.
  static constexpr size_t kOverheadBytes = size_t{48} << 20;

  /// Sets the budget from the server's memory limit. Unless `memory_bytes` is set, it gets a part of that budget.
  void DivideMemory(size_t memory_limit);
};

/// A client that has been admitted to run SQL.
struct SqlCaller {
  ServedCatalog* served = nullptr;
  std::shared_ptr<const Caller> caller;
  std::string token;
  std::string address;
  bool is_server = false;  ///< The server acts for the principal, in a worker apart from the principal's own.

  /// Identifies the catalog, principal and groups. Two callers have equal keys only if they have the same privileges.
  [[nodiscard]] std::string Key() const;
};

/// The server's end of one session in a worker, which lasts as long as this object.
struct WorkerSession {
  using Time = std::chrono::steady_clock::time_point;

  explicit WorkerSession(Channel end) : channel(std::move(end)) {}

  Channel channel;
  /// Whether closing it would lose something: a running statement, a transaction or a temporary object.
  std::atomic<bool> is_pinned = true;
  /// When its running statement or open transaction began; the end of time if it has neither.
  std::atomic<Time> busy_since = Time::max();
};

/// A process that runs one principal's SQL in a sandbox. Its only credential is a random ticket, which the server's
/// listener for workers replaces with the principal's token. Thread-safe.
class Worker {
 public:
  Worker(const WorkerOptions& options, const std::string& catalog_uri, const SqlCaller& caller);
  Worker(const Worker&) = delete;
  Worker& operator=(const Worker&) = delete;
  ~Worker();

  [[nodiscard]] const std::string& ticket_digest() const { return ticket_digest_; }
  [[nodiscard]] bool has_ended(std::chrono::milliseconds wait = {}) const { return control_.Await(wait); }
  /// The memory that it holds and shares with no other process.
  [[nodiscard]] size_t MeasureMemory() const;

  /// Makes the worker's later catalog requests use this caller's token.
  void ActFor(const SqlCaller& caller);
  void AttachToken(HttpRequest& request);

  [[nodiscard]] std::shared_ptr<WorkerSession> OpenSession();
  [[nodiscard]] size_t session_count();
  [[nodiscard]] bool has_pinned_session();

  /// Withdraws the folders that only transactions which have ended had loaded. Call it often.
  void WithdrawOldFolders();

  /// Closes every session, which rolls it back, and waits for the process to end. was_ended() is then true.
  void End();
  [[nodiscard]] bool was_ended() const { return was_ended_; }
  /// Ends the process at once.
  void Kill() const;

 private:
  using Time = WorkerSession::Time;

  Worker(const WorkerOptions& options, const std::string& catalog_uri, const SqlCaller& caller,
         std::pair<Channel, Channel> control);

  const WorkerOptions& options_;
  std::string ticket_digest_;
  std::string folder_;
  std::string disk_cache_folder_;
  Channel control_;
  std::shared_ptr<FileBroker> files_;
  pid_t process_ = 0;
  std::atomic<bool> was_ended_ = false;
  std::mutex mutex_;
  std::string token_;
  std::string address_;
  std::vector<std::weak_ptr<WorkerSession>> sessions_;
  Time last_withdrawal_;
  Time oldest_transaction_then_;
};

}  // namespace tarn
