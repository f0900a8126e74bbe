#pragma once

#include <cstddef>
#include <string_view>

#include "tarn/base/clock.h"
#include "tarn/base/random.h"
#include "tarn/base/retry.h"
#include "tarn/storage/encryption/key_service.h"
#include "tarn/storage/object_store.h"

namespace tarn {

/// The storage, clock, random source and keys that the upper layers use. They are passed in so that a test can fail,
/// delay or replay any of them, and they must outlive every object that is given this Environment.
struct Environment {
  ObjectStore& store;
  Clock& clock = SystemClock();
  Random& random = SystemRandom();
  size_t threads = 1;
  std::string_view
      author;  ///< Who new snapshots say made them, if anyone. A server with authentication decides itself.
  KeyService& keys = SystemKeys();

  [[nodiscard]] Retry StartRetry(const RetryPolicy& policy) const { return {policy, clock, random}; }
};

}  // namespace tarn
