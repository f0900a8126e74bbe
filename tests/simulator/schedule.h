#pragma once

#include <map>
#include <string>
#include <vector>

#include "tests/simulator/world.h"

namespace tarn::test {

struct Report {
  std::string trace;
  std::vector<std::string> violations;
  std::map<std::string, int64_t> outcomes;  ///< How many transactions ended in each way.
};

/// Runs concurrent writers under the faults that `seed` chooses, and then checks that no acknowledged commit is lost,
/// that none is applied twice or after it was said to have failed, and that every snapshot still has its files.
[[nodiscard]] Report RunSchedule(uint64_t seed, Bug bug);

/// The same with SQL and Parquet, for writers beside every table service. It checks that no file is deleted while the
/// table needs it, and that no row is lost or comes back.
[[nodiscard]] Report RunUpkeepSchedule(uint64_t seed, Bug bug);

}  // namespace tarn::test
