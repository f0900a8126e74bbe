#pragma once

#include <chrono>

// The protocol between a server and its SQL worker processes. A worker's standard input carries its settings, then one
// end of the channel of file_broker.h, and then one end of a new channel for each session. On a session's channel, the
// server sends a request followed by any input rows, and the worker answers with any result rows followed by one
// outcome: kDone or kFailed. Either has `usage`, a list of the rows, bytes and memory of StatementUsage.
//
// The first request on a channel may have `settings`, from the last kState of the session that the channel takes over.

namespace tarn::worker {

/// The first argument that makes the program a worker.
inline constexpr const char* kCommand = "sql-worker";

/// How long a worker lives on after its standard input has closed.
inline constexpr std::chrono::seconds kTimeToRollBack{15};

/// A worker closes a session whose transaction has been idle for this long.
inline constexpr std::chrono::hours kIdleTransactionLife{1};

inline constexpr char kRequest = 'Q';    ///< JSON, whose `action` is one of those below.
inline constexpr char kRows = 'R';       ///< An Arrow stream of at most one batch, or whole messages of PostgreSQL's.
inline constexpr char kEndOfRows = 'Z';  ///< Ends the rows of a request that `has_rows`.
inline constexpr char kStop = 'S';       ///< Asks the worker to send no more rows, and to spare the transaction.
inline constexpr char kInterrupt = 'I';  ///< Asks the worker to cancel the statement at once.
inline constexpr char kState = 'T';      ///< A SessionState, sent ahead of any other frame once it has changed.
inline constexpr char kDone = 'D';       ///< JSON.
inline constexpr char kFailed = 'F';     ///< JSON, with an Error's `kind`, `message`, `sql_state` and `position`.

inline constexpr const char* kRun = "run";            ///< Runs `sql`, with any rows as parameters. kDone has `changed`.
inline constexpr const char* kRunAsText = "text";     ///< Runs `sql`. kDone has the result, up to `max_rows` rows.
inline constexpr const char* kDescribe = "describe";  ///< Sends the schemas of `sql`'s result and of its parameters.
inline constexpr const char* kWrite = "write";        ///< The rows go into `table`.
inline constexpr const char* kLoad = "load";      ///< The frames are the bytes of `file`, which is loaded into `table`.
inline constexpr const char* kCommit = "commit";  ///< Commits the transaction that a request with `begins` opened.
inline constexpr const char* kRollBack = "roll back";
inline constexpr const char* kList = "list";  ///< One of Flight SQL's listings, by its `topic`.

// These stand for the methods of PostgresSession. A request has `failed` after an error in the transaction, and kDone
// has what the method has set in its Call.
inline constexpr const char* kPostgresStart = "postgres start";
inline constexpr const char* kPostgresQuery = "postgres query";
inline constexpr const char* kPostgresDescribe = "postgres describe";
inline constexpr const char* kPostgresExecute = "postgres execute";
inline constexpr const char* kPostgresSync = "postgres sync";

}  // namespace tarn::worker
