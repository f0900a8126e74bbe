#include "tarn/server/workers/sql_connection.h"

#include "tarn/base/json.h"
#include "tarn/base/text.h"
#include "tarn/net/postgres_protocol.h"
#include "tarn/server/workers/worker_protocol.h"

namespace tarn {
namespace {

using std::chrono::steady_clock;

constexpr std::chrono::milliseconds kPollPeriod{50};
/// A worker enforces the time limit itself. One that overruns it by this much is presumed lost.
constexpr std::chrono::seconds kGrace{20};
constexpr size_t kMostKeptBytes = 16 << 20;
constexpr size_t kMaxSessions = 1024;

Error Cancelled() { return {ErrorKind::kCancelled, "cancelled"}; }

Error SessionLost() {
  return {
      ErrorKind::kConflict,
      "the session was ended while it was idle, which rolled back its transaction and dropped its temporary objects; "
      "connect again. That happens after an hour in a transaction, if the server needs the memory, or if your groups "
      "change"};
}

/// Empty for a request that only lists.
std::string LoggedStatement(const Json& request) {
  const std::string action = request.at("action");
  if (request.contains("sql")) return request.at("sql");
  if (action == worker::kWrite)
    return "bulk load into " + Join(request.at("table").get<std::vector<std::string>>(), ".");
  if (action == worker::kLoad && !request.value("dry-run", false))
    return Format("upload of {} into {}", request.value("file", ""), request.value("table", ""));
  return action == worker::kCommit ? "COMMIT" : "";
}

}  // namespace

std::shared_ptr<SqlResult> SqlConnection::Start(const SqlCaller& caller, Json request, const IsCancelled& is_cancelled,
                                                const RowFrames& rows) {
  const std::scoped_lock lock(mutex_);
  for (size_t kept = 0; last_ && !last_->has_ended();) {
    Pull(is_cancelled);
    kept += last_->rows.empty() ? 0 : last_->rows.back().size();
    if (kept > kMostKeptBytes && !last_->has_ended())
      Abandon({ErrorKind::kCancelled, "a later statement of the session ended this result; read it all first"});
  }
  const auto replies = std::make_shared<Replies>();
  const Principal& self = caller.caller->self();
  const StatementRecord statement{
      .principal = self.name, .principal_id = self.id, .client = caller.address, .text = LoggedStatement(request)};
  const auto log = [its = replies.get(), served = caller.served, statement] {
    its->entry.emplace(served->statements, statement,
                       StatementLog::Hooks{.measure = [its](StatementRecord& record) { its->Measure(record); },
                                           .cancel = [its] { its->Cancel(); }});
  };
  if (request.at("action") == worker::kDescribe || request.at("action") == worker::kPostgresDescribe)
    replies->log_failure = log;
  else if (!statement.text.empty())
    log();
  try {
    if (Attach(caller, [&] { return replies->is_cancelled || is_cancelled(); }) && !state_.settings.empty())
      request["settings"] = state_.settings;
  } catch (const Error& error) {
    turn_.reset();
    throw replies->entry ? replies->entry->Fail(error) : error;
  }
  const Channel& channel = session_->channel;
  if (replies->entry) {
    replies->entry->Update([&](StatementRecord&) {
      replies->worker = worker_.get();
      replies->disposable = keeps_channel() || has_driver_transaction_ ? nullptr : &channel;
    });
  }
  worker_->ActFor(caller);
  if (has_driver_transaction_) request["begins"] = !state_.in_transaction;
  if (rows) request["has_rows"] = true;
  if (kind_ == Kind::kStatement) request["is_last"] = true;
  channel.Send(worker::kRequest, request.dump());
  last_ = replies;
  deadline_ = steady_clock::now() + workers_.options().time_limit;
  try {
    // A worker that has failed skips the rest of the rows.
    for (auto frame = rows ? rows() : std::nullopt; frame && channel.Send(worker::kRows, *frame);) frame = rows();
    // To the server, a client that has vanished looks like one that has finished.
    if (rows && is_cancelled()) throw Cancelled();
  } catch (const Error& error) {
    Abandon(error);
    throw;
  }
  if (rows) channel.Send(worker::kEndOfRows);
  return std::make_shared<SqlResult>(shared_from_this(), last_);
}

bool SqlConnection::Attach(const SqlCaller& caller, const IsCancelled& is_cancelled) {
  // Callers whose groups differ must not share a worker.
  const std::string owner = caller.Key();
  if (session_ && owner != owner_) Detach();
  owner_ = owner;
  if (is_lost_) throw SessionLost();
  turn_ = workers_.AwaitTurn(caller, state_.is_pinned() ? worker_ : nullptr, is_cancelled);
  if (session_ && (*turn_ != worker_ || session_->channel.is_closed())) Detach();
  if (is_lost_) throw SessionLost();
  const bool is_new = !session_;
  if (is_new) {
    if ((*turn_)->session_count() >= kMaxSessions)
      throw Error(ErrorKind::kIo, "you have the limit of {} sessions and statements open; close some", kMaxSessions);
    session_ = (*turn_)->OpenSession();
    worker_ = *turn_;
  }
  session_->is_pinned = true;
  if (!state_.in_transaction) session_->busy_since = steady_clock::now();
  return is_new;
}

void SqlConnection::Detach() {
  if (state_.is_pinned()) is_lost_ = true;
  session_.reset();
  worker_.reset();
}

SessionState SqlConnection::state() const {
  const std::scoped_lock lock(state_mutex_);
  return state_;
}

void SqlConnection::Replies::Measure(StatementRecord& record) const {
  if (worker != nullptr)
    record.usage.memory_bytes = std::max(record.usage.memory_bytes, static_cast<int64_t>(worker->MeasureMemory()));
}

// Closing the session stops the statement even if no client is waiting for its rows.
void SqlConnection::Replies::Cancel() {
  is_cancelled = true;
  if (disposable != nullptr) disposable->Close();
}

void SqlConnection::Close() {
  if (last_->failure && last_->log_failure) std::exchange(last_->log_failure, nullptr)();
  if (last_->entry && last_->failure) last_->failure = last_->entry->Fail(*last_->failure);
  if (last_->entry) last_->entry->End();
  session_->is_pinned = state_.is_pinned();
  if (!state_.in_transaction) session_->busy_since = WorkerSession::Time::max();
  turn_.reset();
  if (!keeps_channel()) Detach();
}

bool SqlConnection::IsOverdue() const { return steady_clock::now() > deadline_ + kGrace; }

void SqlConnection::Pull(const IsCancelled& is_cancelled) {
  const Channel& channel = session_->channel;
  do {
    if (workers_.is_stopping()) return Abandon(Cancelled());
    if (!last_->is_interrupted && (last_->is_cancelled || is_cancelled())) {
      if (kind_ != Kind::kSocket) return Abandon(Cancelled());
      // This client waits for the outcome, which may be that the statement had already committed.
      last_->is_interrupted = true;
      channel.Send(worker::kInterrupt);
    }
    if (IsOverdue()) channel.Close();
  } while (!channel.Await(kPollPeriod));
  auto frame = channel.Receive();
  if (!frame) {
    last_->failure = WhyClosed();
    is_lost_ = state_.is_pinned();
  } else if (frame->kind == worker::kRows) {
    last_->rows.push_back(std::move(frame->bytes));
  } else if (frame->kind == worker::kState) {
    TakeState(frame->bytes);
  } else {
    TakeOutcome(*frame);
  }
  if (last_->has_ended()) Close();
}

void SqlConnection::TakeState(const std::string& frame) {
  const std::scoped_lock lock(state_mutex_);
  state_ = SessionState::Parse(frame);
}

void SqlConnection::TakeOutcome(const Channel::Frame& frame) {
  Json& outcome = last_->outcome.emplace(Json::parse(frame.bytes));
  if (last_->entry) {
    last_->entry->Update([&, &usage = outcome.at("usage")](StatementRecord& record) {
      record.usage = {usage.at(0), usage.at(1), std::max(record.usage.memory_bytes, usage.at(2).get<int64_t>())};
    });
  }
  outcome.erase("usage");
  if (frame.kind == worker::kFailed)
    last_->failure = Error(outcome.at("kind").get<ErrorKind>(), "{}", outcome.at("message").get<std::string>());
}

Error SqlConnection::WhyClosed() const {
  if (last_->is_cancelled) return Cancelled();
  if (steady_clock::now() >= deadline_)
    return {ErrorKind::kCancelled, "the statement took longer than the server's --sql-timeout of {}",
            workers_.options().time_limit};
  // A process closes its sockets one by one as it dies. The caller's next statement must not be sent to it.
  std::ignore = worker_->has_ended(std::chrono::seconds(1));
  return {ErrorKind::kCommitUnknown,
          "the process that ran your SQL ended, as it does far past the server's --sql-memory; an open transaction is "
          "rolled back, and a change outside one may have been made"};
}

void SqlConnection::Abandon(Error cause) {
  last_->rows.clear();
  last_->failure = std::move(cause);
  const Channel& channel = session_->channel;
  bool is_open = (keeps_channel() || has_driver_transaction_) && channel.Send(worker::kStop);
  for (bool has_outcome = false; is_open && !has_outcome; is_open = is_open && !IsOverdue()) {
    if (!channel.Await(kPollPeriod)) continue;
    const auto frame = channel.Receive();
    is_open = frame.has_value();
    if (frame && frame->kind == worker::kState) TakeState(frame->bytes);
    has_outcome = frame && (frame->kind == worker::kDone || frame->kind == worker::kFailed);
  }
  if (!is_open) channel.Close();
  Close();
}

// NOLINTNEXTLINE(bugprone-exception-escape): only a lack of memory could throw
SqlResult::~SqlResult() {
  Cancel();
  const std::scoped_lock lock(connection_->mutex_);
  if (!replies_->has_ended()) connection_->Abandon(Cancelled());
}

std::optional<std::string> SqlResult::NextRows(const IsCancelled& is_cancelled) {
  const std::scoped_lock lock(connection_->mutex_);
  while (replies_->rows.empty() && !replies_->has_ended()) connection_->Pull(is_cancelled);
  if (!replies_->rows.empty()) {
    std::string frame = std::move(replies_->rows.front());
    replies_->rows.pop_front();
    return frame;
  }
  if (replies_->failure && replies_->outcome)
    throw postgres::StateError(*replies_->failure, replies_->outcome->value("sql_state", ""),
                               replies_->outcome->value("position", size_t{0}));
  if (replies_->failure) throw Error(*replies_->failure);
  return std::nullopt;
}

Json SqlResult::Finish(const IsCancelled& is_cancelled) {
  while (NextRows(is_cancelled)) {
  }
  return replies_->outcome.value_or(Json::object());
}

}  // namespace tarn
