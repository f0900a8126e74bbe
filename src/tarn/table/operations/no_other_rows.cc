#include "tarn/table/operations/no_other_rows.h"

#include "tarn/base/error.h"
#include "tarn/table/commit/conflicts.h"

namespace tarn {
namespace {

class RowGuard final : public Operation {
 public:
  explicit RowGuard(std::string conflict) : conflict_(std::move(conflict)) {}

  TableUpdates Prepare(const Table& /*base*/) override { return {}; }
  void Validate(const Table& start, const Table& latest) const override {
    for (const auto& [name, ref] : latest.metadata().refs) {
      if (!ref.is_tag && !HaveSameRows(latest.metadata(), start.metadata().Head(name), ref.snapshot_id))
        throw Error(ErrorKind::kConflict, "{}", conflict_);
    }
  }

 private:
  std::string conflict_;
};

}  // namespace

std::unique_ptr<Operation> NoOtherRows(std::string conflict) { return std::make_unique<RowGuard>(std::move(conflict)); }

}  // namespace tarn
