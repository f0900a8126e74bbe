#pragma once

#include <memory>
#include <string>

#include "tarn/storage/delegation.h"

namespace tarn {

/// The address of the emulator that STORAGE_EMULATOR_HOST names. Empty for Google's own service.
[[nodiscard]] std::string GcsEndpoint();

/// This process's Application Default Credentials, as Google's SDK finds them. Thread-safe.
class GcsAccount {
 public:
  GcsAccount();

  /// Returns a token that is not about to expire. For an emulator it is empty, unless GOOGLE_APPLICATION_CREDENTIALS is
  /// set. Throws Error (kIo) if there is no credential.
  [[nodiscard]] StoreToken CurrentToken() const;

 private:
  struct State;

  std::shared_ptr<State> state_;  ///< Null if no credential is needed.
};

}  // namespace tarn
