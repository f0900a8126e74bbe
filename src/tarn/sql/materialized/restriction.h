#pragma once

#include <memory>
#include <vector>

#include "tarn/sql/materialized/plan_facts.h"

namespace tarn::materialized {

/// Picks out some of an operator's rows: those whose values equal those of any of the kept `rows`. NULL equals NULL.
struct Keys {
  struct Key {
    std::shared_ptr<const Expression> value;  ///< In terms of the operator's output.
    size_t column = 0;                        ///< Of `rows`.
  };

  Rows rows;
  std::vector<Key> keys;
};

/// Makes `plan` give only the rows that `keys` pick. The keys are also passed down to its scans wherever that leaves
/// each of those rows as it was, so that only their groups and partitions are computed, and files can be skipped.
void Restrict(duckdb::Binder& binder, Plan& plan, const Keys& keys);

}  // namespace tarn::materialized
