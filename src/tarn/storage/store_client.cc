#include "tarn/storage/store_client.h"

#include <mutex>

#include "tarn/base/threads/parallel.h"
#include "tarn/base/threads/waiting.h"

namespace tarn {
namespace {

/// A server that never answers is more often a wrong address than a passing fault, so it gets fewer attempts.
constexpr RetryPolicy kNoAnswerRetries{.attempts = 6,
                                       .first_wait = std::chrono::milliseconds(75),
                                       .longest_wait = std::chrono::seconds(15),
                                       .timeout = std::chrono::seconds(55),
                                       .attempts_despite_timeout = 2};
constexpr int64_t kOutageMs = 5'000;

bool IsTemporaryStatus(int status) { return status == 408 || status == 429 || (status >= 500 && status != 501); }

std::string WayOut(const StoreError::Facts& facts) {
  if (facts.status == 412) return "it was replaced while it was being read; run the statement again";
  if (facts.status == 401 || facts.status == 403) return Format("{}; {}", facts.cause, facts.credential);
  if (facts.lacks_bucket) return facts.cause + "; create it, or correct its name";
  if (facts.status == StoreError::kUnanswered)
    return Format("{}; check the network and {}", facts.cause, facts.endpoint_variable);
  if (IsTemporaryStatus(facts.status))
    return Format("{}; gave up after {} attempts", facts.cause, StoreRetries::kTemporaryFaults.attempts);
  return facts.cause;
}

}  // namespace

StoreError::StoreError(std::string_view action, const Location& file, const Facts& facts)
    : Error(facts.status == 404 && !facts.lacks_bucket ? ErrorKind::kNotFound : ErrorKind::kIo, "{} failed for {}: {}",
            action, file.uri(), WayOut(facts)),
      status_(facts.status) {}

bool StoreRetries::Repeat(std::string_view action, const std::function<Outcome()>& attempt) const {
  const Waiting waiting([&] { return Format("{} to answer {}", store_, action); });
  if (clock_.NowMs() < down_until_ms_) return false;
  Retry unanswered = Start(kNoAnswerRetries);
  Retry failed = Start(kTemporaryFaults);
  while (true) {
    const Outcome outcome = attempt();
    if (outcome == Outcome::kFinal || (outcome == Outcome::kTemporaryFault && !failed.Again())) return true;
    if (outcome == Outcome::kUnanswered && !unanswered.Again()) {
      if (unanswered.is_timed_out()) down_until_ms_ = clock_.NowMs() + kOutageMs;
      return true;
    }
  }
}

void StoreRetries::Run(std::string_view action, const Location& file, const std::function<void()>& attempt) const {
  std::exception_ptr failure;
  const bool was_tried = Repeat(action, [&] {
    failure = nullptr;
    try {
      attempt();
    } catch (const StoreError& error) {
      failure = std::current_exception();
      if (error.status() == StoreError::kUnanswered) return Outcome::kUnanswered;
      if (IsTemporaryStatus(error.status())) return Outcome::kTemporaryFault;
    }
    return Outcome::kFinal;
  });
  if (!was_tried) throw Error(ErrorKind::kIo, "{} failed for {}: the store does not answer", action, file.uri());
  if (failure) std::rethrow_exception(failure);
}

void DeleteEach(size_t count, const std::function<void(size_t)>& remove) {
  std::mutex mutex;
  std::exception_ptr refusal;
  ParallelFor(count, kRemoteCalls, [&](size_t i) {
    try {
      remove(i);
    } catch (const StoreError& error) {
      // With the store down, each of the rest would only wait as long again.
      if (error.status() == StoreError::kUnanswered || IsTemporaryStatus(error.status())) throw;
      const std::scoped_lock lock(mutex);
      if (error.kind() != ErrorKind::kNotFound) refusal = std::current_exception();
    }
  });
  if (refusal) std::rethrow_exception(refusal);
}

}  // namespace tarn
