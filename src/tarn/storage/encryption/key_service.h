#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <string_view>

#include "tarn/base/clock.h"

namespace tarn {

/// Wraps keys under a master key, and unwraps them. A master key's id says whether it is in AWS KMS or in a key file.
/// Thread-safe.
///
/// A master key that is missing, wrong or refused is an Error of kind kForbidden, so that no caller takes a table that
/// it cannot decrypt for a damaged one.
class KeyService {
 public:
  using Wrapper = std::function<std::string(const std::string& master_id, std::string_view key)>;

  explicit KeyService(Clock& clock) : clock_(clock) {}

  [[nodiscard]] std::string Wrap(const std::string& master_id, std::string_view key);

  /// The result is kept in memory for an hour, so taking away a master key takes effect within that time.
  [[nodiscard]] std::string Unwrap(const std::string& master_id, const std::string& wrapped);

  // These two are for a SQL worker, which can reach no master key, and gets what it needs from its server.

  /// Call it before any other thread uses this object.
  void WrapThrough(Wrapper wrapper) { wrapper_ = std::move(wrapper); }
  /// Sets what Unwrap gives: `key`, or else an error with the message `refusal`.
  void Remember(const std::string& master_id, const std::string& wrapped, std::string key, std::string refusal = "");

 private:
  struct Unwrapped {
    std::string key;
    std::string refusal;
    int64_t since_ms = 0;
  };

  Clock& clock_;
  Wrapper wrapper_;
  std::mutex mutex_;
  std::map<std::pair<std::string, std::string>, Unwrapped> unwrapped_;  ///< By master key id and wrapped key.
  int64_t next_sweep_ms_ = 0;
};

/// The one that all the tables of a process share.
[[nodiscard]] KeyService& SystemKeys();

}  // namespace tarn
