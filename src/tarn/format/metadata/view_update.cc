#include "tarn/format/metadata/view_update.h"

#include <algorithm>
#include <set>

#include "tarn/base/error.h"
#include "tarn/base/text.h"
#include "tarn/format/properties.h"

namespace tarn {
namespace {

constexpr NumberProperty kVersionsKept{"version.history.num-entries", 10, 1};
constexpr int64_t kLeastLogEntries = 100;
constexpr ChoiceProperty kMayDropDialect{"replace.drop-dialect.allowed", "false|true"};

std::set<std::string> Dialects(const ViewVersion& version) {
  std::set<std::string> dialects;
  for (const ViewText& text : version.texts) {
    if (!dialects.insert(Lower(text.dialect)).second)
      throw Error(ErrorKind::kInvalidInput, "Invalid view version: Cannot add multiple queries for dialect {}",
                  text.dialect);
  }
  return dialects;
}

class ViewApplier {
 public:
  ViewApplier(ViewMetadata view, int64_t now_ms) : view_(std::move(view)), now_ms_(now_ms) {
    if (!view_.versions.empty()) old_dialects_ = Dialects(view_.version());
  }

  void operator()(const AssignUuid& update) {
    if (!view_.uuid.empty() && view_.uuid != update.uuid)
      throw Error(ErrorKind::kInvalidInput, "a view's uuid cannot change");
    view_.uuid = update.uuid;
  }

  void operator()(const UpgradeFormatVersion& update) const {
    if (update.version != 1)
      throw Error(ErrorKind::kUnsupported, "view format version {} is not supported", update.version);
  }

  void operator()(const SetLocation& update) { view_.location = update.location; }

  void operator()(const AddSchema& update) {
    CheckSchema(update.schema);
    Schema schema{.fields = update.schema.fields};
    for (const Schema& known : view_.schemas) schema.id = std::max(schema.id, Next(known.id));
    const auto same = std::ranges::find(view_.schemas, schema.fields, &Schema::fields);
    added_schema_ = (same != view_.schemas.end() ? *same : view_.schemas.emplace_back(std::move(schema))).id;
  }

  void operator()(const SetProperties& update) {
    for (const auto& [key, value] : update.properties) view_.properties[key] = value;
  }

  void operator()(const RemoveProperties& update) {
    for (const std::string& key : update.keys) view_.properties.erase(key);
  }

  void operator()(const AddViewVersion& update) {
    ViewVersion version = update.version;
    if (version.schema_id == SchemaId{kLastAdded}) version.schema_id = added_schema_;
    if (!std::ranges::contains(view_.schemas, version.schema_id, &Schema::id))
      throw Error(ErrorKind::kInvalidInput, "the new version has the unknown schema {}", version.schema_id);
    if (Dialects(version).empty()) throw Error(ErrorKind::kInvalidInput, "the new version has no SQL");
    const auto meaning = [](const ViewVersion& of) {
      const StorageTable table = of.storage_table.value_or(StorageTable());
      return std::tuple(of.schema_id, of.summary, of.texts, of.default_catalog, of.default_namespace, table.space,
                        table.name);
    };
    version.id = 1;
    for (const ViewVersion& known : view_.versions) {
      added_version_ = known.id;
      if (meaning(known) == meaning(version)) return;
      version.id = std::max(version.id, known.id + 1);
    }
    new_versions_.insert(added_version_ = version.id);
    view_.versions.push_back(std::move(version));
  }

  void operator()(const SetCurrentViewVersion& update) {
    const int32_t id = update.id == kLastAdded ? added_version_ : update.id;
    const auto version = std::ranges::find(view_.versions, id, &ViewVersion::id);
    if (version == view_.versions.end()) throw Error(ErrorKind::kInvalidInput, "the view has no version {}", id);
    if (std::exchange(view_.current_version_id, id) != id)
      view_.version_log.emplace_back(new_versions_.contains(id) ? version->timestamp_ms : now_ms_, id);
  }

  ViewMetadata Finish() && {
    const std::set<std::string> dialects = Dialects(view_.version());
    for (const std::string& old : old_dialects_) {
      if (!dialects.contains(old) && !kMayDropDialect.Is(view_.properties, "true"))
        throw Error(ErrorKind::kInvalidInput, "replacing it would lose its {} SQL; set its property '{}' to true", old,
                    kMayDropDialect.key);
    }
    int64_t excess = std::ssize(view_.versions) - kVersionsKept.Get(view_.properties);
    std::erase_if(view_.versions, [&](const ViewVersion& version) {
      return version.id != view_.current_version_id && !new_versions_.contains(version.id) && excess-- > 0;
    });
    std::erase_if(view_.version_log, [&](const auto& entry) {
      return !std::ranges::contains(view_.versions, entry.second, &ViewVersion::id);
    });
    // Going back and forth between two versions adds none, but lengthens the log.
    const int64_t logged = std::max(kLeastLogEntries, kVersionsKept.Get(view_.properties));
    view_.version_log.erase(view_.version_log.begin(),
                            view_.version_log.end() - std::min(logged, std::ssize(view_.version_log)));
    std::erase_if(view_.schemas, [&](const Schema& known) {
      return !std::ranges::contains(view_.versions, known.id, &ViewVersion::schema_id);
    });
    return std::move(view_);
  }

 private:
  ViewMetadata view_;
  int64_t now_ms_;
  std::set<std::string> old_dialects_;
  SchemaId added_schema_{kLastAdded};
  int32_t added_version_ = kLastAdded;
  std::set<int32_t> new_versions_;
};

}  // namespace

ViewMetadata ApplyUpdates(ViewMetadata view, std::span<const ViewUpdate> updates, int64_t now_ms) {
  ViewApplier applier(std::move(view), now_ms);
  for (const ViewUpdate& update : updates) std::visit(applier, update);
  return std::move(applier).Finish();
}

void AddVersion(ViewMetadata& view, ViewVersion next, std::vector<Field> columns) {
  FieldId last_id{0};
  AssignFieldIds(columns, last_id);
  next.schema_id = SchemaId{kLastAdded};
  const std::vector<ViewUpdate> updates = {AddSchema{{.fields = std::move(columns)}}, AddViewVersion{next},
                                           SetCurrentViewVersion{}};
  view = ApplyUpdates(view, updates, next.timestamp_ms);
}

}  // namespace tarn
