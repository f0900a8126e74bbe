#include "tarn/table/operations/edit_metadata.h"

#include "tarn/base/error.h"
#include "tarn/format/properties.h"
#include "tarn/table/history.h"
#include "tarn/table/operations/table_definition.h"

namespace tarn {
namespace {

class MetadataEdit final : public Operation {
 public:
  explicit MetadataEdit(std::function<TableUpdates(const Table&)> edit) : edit_(std::move(edit)) {}

  TableUpdates Prepare(const Table& base) override { return updates_ = edit_(base); }

  void Validate(const Table& start, const Table& latest) const override {
    try {
      CheckRequirements(&latest.metadata(), GuardUpdates(&start.metadata(), updates_).requirements);
    } catch (const Error& error) {
      throw Error(ErrorKind::kConflict, "{}", error.what());
    }
  }

 private:
  std::function<TableUpdates(const Table&)> edit_;
  TableUpdates updates_;
};

}  // namespace

std::unique_ptr<Operation> EditMetadata(std::function<TableUpdates(const TableMetadata&)> edit) {
  return EditTable([edit = std::move(edit)](const Table& table) { return edit(table.metadata()); });
}

std::unique_ptr<Operation> EditWithHistory(std::function<TableUpdates(const TableMetadata&)> edit) {
  return EditTable([edit = std::move(edit)](const Table& table) {
    return edit(WithHistory(table, {.has_counts = false}).metadata());
  });
}

std::unique_ptr<Operation> EditTable(std::function<TableUpdates(const Table&)> edit) {
  return std::make_unique<MetadataEdit>(std::move(edit));
}

void EncryptLike(const Table& source, StagedTable& derived) {
  const TableMetadata& table = derived.table().metadata();
  if (!source.metadata().is_encrypted() || table.is_encrypted()) return;
  if (!table.snapshots.empty())
    throw Error(ErrorKind::kInvalidInput,
                "{0} would hold values of the encrypted table {1} in the clear; drop {0}, so that it is made anew",
                derived.table().name(), source.name());
  const Properties key = {{std::string(property::kMasterKey), source.metadata().master_key_id()}};
  derived.Stage(EditMetadata([key](const TableMetadata&) { return UpdateProperties(key); }));
}

}  // namespace tarn
