#pragma once

#include <functional>
#include <string>

#include "tarn/sql/postgres/postgres_session.h"
#include "tarn/sql/session.h"
#include "tarn/worker/batches.h"

namespace tarn {

/// A request of the worker protocol, with the callbacks that receive its input rows and send its result rows.
struct WorkerCall {
  Session& session;
  Catalog& catalog;
  const Json& request;
  RowFrames receive;
  std::function<void(const std::string&)> send;
};

/// Carries out the request, and returns the JSON of its outcome.
[[nodiscard]] Json Act(const WorkerCall& call);

/// Carries out a request for one of Flight SQL's listings.
void List(const WorkerCall& call);

/// Carries out a request to load a file from the console.
[[nodiscard]] Json LoadUpload(const WorkerCall& call);

[[nodiscard]] bool IsForPostgres(const Json& request);

/// Like Act, for a request from a client of PostgreSQL's protocol.
[[nodiscard]] Json ActForPostgres(const WorkerCall& call, PostgresSession& session);

}  // namespace tarn
