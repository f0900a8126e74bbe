#include "tarn/engine/duckdb/results.h"

#include <duckdb/execution/executor.hpp>
#include <duckdb/main/stream_query_result.hpp>

#include "tarn/engine/duckdb/usage.h"

namespace tarn {
namespace {

/// A failed task interrupts its query. Unlike `Fetch`, this notices that while the task's own error is still there.
void AwaitChunk(duckdb::StreamQueryResult& stream, const ClientContext* outer) {
  const auto context = stream.context;
  try {
    for (auto state = stream.ExecuteTask(); !duckdb::StreamQueryResult::IsChunkReady(state);
         state = stream.ExecuteTask()) {
      if (outer != nullptr && outer->interrupted) context->Interrupt();
      if (state == duckdb::StreamExecutionResult::BLOCKED) stream.WaitForTask();
    }
  } catch (const duckdb::InterruptException&) {
    if (!context->GetExecutor().HasError()) return;
    const duckdb::ErrorData error = context->GetExecutor().GetError();
    std::ignore = stream.Fetch();
    error.Throw();
  }
}

}  // namespace

duckdb::unique_ptr<DataChunk> NextChunk(duckdb::QueryResult& result, const ClientContext* outer) {
  duckdb::shared_ptr<ClientContext> context;
  if (result.type == duckdb::QueryResultType::STREAM_RESULT && !result.HasError()) {
    auto& stream = result.Cast<duckdb::StreamQueryResult>();
    if (!stream.IsOpen()) return result.Fetch();
    context = stream.context;
    AwaitChunk(stream, outer);
  }
  auto chunk = result.HasError() ? nullptr : result.Fetch();
  if (result.HasError()) result.ThrowError();
  if (context && chunk) UsageCounters::Of(*context).rows += static_cast<int64_t>(chunk->size());
  return chunk;
}

duckdb::unique_ptr<duckdb::QueryResult> AwaitResult(duckdb::PendingQueryResult& pending, const ClientContext& outer) {
  if (pending.HasError()) pending.ThrowError();
  for (auto state = pending.ExecuteTask(); !duckdb::PendingQueryResult::IsResultReady(state);
       state = pending.ExecuteTask()) {
    CheckInterrupt(outer);
    if (state != duckdb::PendingExecutionResult::RESULT_NOT_READY) pending.WaitForTask();
  }
  if (pending.HasError()) pending.ThrowError();
  return pending.Execute();
}

}  // namespace tarn
