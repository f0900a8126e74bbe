#pragma once

#include <memory>
#include <string>

#include "tarn/table/commit/operation.h"

namespace tarn {

/// An operation that changes nothing, and conflicts with any other commit that changes a branch's rows. `conflict` is
/// then the error's message.
[[nodiscard]] std::unique_ptr<Operation> NoOtherRows(std::string conflict);

}  // namespace tarn
