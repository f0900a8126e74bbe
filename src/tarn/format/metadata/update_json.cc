#include "tarn/format/metadata/update_json.h"

#include "tarn/base/format.h"
#include "tarn/base/overloaded.h"
#include "tarn/base/text.h"

namespace tarn {
namespace {

Json Action(std::string_view name, const char* key, Json value) { return {{"action", name}, {key, std::move(value)}}; }

struct UpdateWriter {
  Json operator()(const AssignUuid& update) const { return Action("assign-uuid", "uuid", update.uuid); }
  Json operator()(const UpgradeFormatVersion& update) const {
    return Action("upgrade-format-version", "format-version", update.version);
  }
  Json operator()(const SetLocation& update) const { return Action("set-location", "location", update.location); }
  Json operator()(const SetCurrentSchema& update) const { return Action("set-current-schema", "schema-id", update.id); }
  Json operator()(const RemoveSchemas& update) const { return Action("remove-schemas", "schema-ids", update.ids); }
  Json operator()(const AddSpec& update) const { return Action("add-spec", "spec", ToJson(update.spec)); }
  Json operator()(const SetDefaultSpec& update) const { return Action("set-default-spec", "spec-id", update.id); }
  Json operator()(const RemoveSpecs& update) const { return Action("remove-partition-specs", "spec-ids", update.ids); }
  Json operator()(const SetDefaultSortOrder& update) const {
    return Action("set-default-sort-order", "sort-order-id", update.id);
  }
  Json operator()(const RemoveSnapshots& update) const {
    return Action("remove-snapshots", "snapshot-ids", update.ids);
  }
  Json operator()(const RemoveRef& update) const { return Action("remove-snapshot-ref", "ref-name", update.name); }
  Json operator()(const SetProperties& update) const { return Action("set-properties", "updates", update.properties); }
  Json operator()(const RemoveProperties& update) const { return Action("remove-properties", "removals", update.keys); }
  Json operator()(const AddEncryptionKey& update) const {
    return Action("add-encryption-key", "encryption-key", ToJson(update.key));
  }
  Json operator()(const RemoveEncryptionKey& update) const {
    return Action("remove-encryption-key", "key-id", update.id);
  }
  Json operator()(const AddViewVersion& update) const {
    return Action("add-view-version", "view-version", ToJson(update.version));
  }
  Json operator()(const SetCurrentViewVersion& update) const {
    return Action("set-current-view-version", "view-version-id", update.id);
  }

  Json operator()(const AddSchema& update) const {
    Json json = Action("add-schema", "schema", ToJson(update.schema));
    SetIfPresent(json, "last-column-id", update.last_column_id);
    return json;
  }

  // Java reads id 0 as unsorted, and refuses that with fields, or another id with none.
  Json operator()(const AddSortOrder& update) const {
    SortOrder order = update.order;
    order.id = order.fields.empty() ? kUnsorted : std::max(order.id, Next(kUnsorted));
    return Action("add-sort-order", "sort-order", ToJson(order));
  }

  Json operator()(const AddSnapshot& update) const {
    Json snapshot = ToJson(update.snapshot);
    snapshot["sequence-number"] = update.snapshot.sequence_number;
    return Action("add-snapshot", "snapshot", std::move(snapshot));
  }

  Json operator()(const SetRef& update) const {
    Json json = Action("set-snapshot-ref", "ref-name", update.name);
    json.update(ToJson(update.ref));
    return json;
  }

  Json operator()(const SetStatistics& update) const {
    const char* key = update.of_partitions ? "partition-statistics" : "statistics";
    return Action(Format("set-{}", key), key, ParseJson(update.file.json));
  }

  Json operator()(const RemoveStatistics& update) const {
    return Action(update.of_partitions ? "remove-partition-statistics" : "remove-statistics", "snapshot-id",
                  update.snapshot);
  }
};

Json RequirementToJson(const TableRequirement& requirement) {
  const auto asserts = [](std::string_view name, const char* key, Json value) {
    return Json{{"type", name}, {key, std::move(value)}};
  };
  return std::visit(
      Overloaded{
          [](const TableIsNew&) { return Json{{"type", "assert-create"}}; },
          [&](const UuidIs& is) { return asserts("assert-table-uuid", "uuid", is.uuid); },
          [](const RefIsAt& is) {
            return Json{{"type", "assert-ref-snapshot-id"},
                        {"ref", is.name},
                        {"snapshot-id", is.snapshot_id ? Json(*is.snapshot_id) : Json()}};
          },
          [&](const LastColumnIdIs& is) {
            return asserts("assert-last-assigned-field-id", "last-assigned-field-id", is.id);
          },
          [&](const CurrentSchemaIs& is) { return asserts("assert-current-schema-id", "current-schema-id", is.id); },
          [&](const LastPartitionIdIs& is) {
            return asserts("assert-last-assigned-partition-id", "last-assigned-partition-id", is.id);
          },
          [&](const DefaultSpecIs& is) { return asserts("assert-default-spec-id", "default-spec-id", is.id); },
          [&](const DefaultSortOrderIs& is) {
            return asserts("assert-default-sort-order-id", "default-sort-order-id", is.id);
          },
      },
      requirement);
}

[[noreturn]] void Unknown(std::string_view what, std::string_view name) {
  throw Error(ErrorKind::kUnsupported, "the {} {:?} is not supported", what, Utf8Prefix(name, 100));
}

TableRequirement RequirementFromJson(const Json& json) {
  const std::string type = json.at("type");
  if (type == "assert-create") return TableIsNew{};
  if (type == "assert-table-uuid") return UuidIs{json.at("uuid")};
  if (type == "assert-ref-snapshot-id") return RefIsAt{json.at("ref"), OptionalMember<SnapshotId>(json, "snapshot-id")};
  if (type == "assert-last-assigned-field-id") return LastColumnIdIs{json.at("last-assigned-field-id")};
  if (type == "assert-current-schema-id") return CurrentSchemaIs{json.at("current-schema-id")};
  if (type == "assert-last-assigned-partition-id") return LastPartitionIdIs{json.at("last-assigned-partition-id")};
  if (type == "assert-default-spec-id") return DefaultSpecIs{json.at("default-spec-id")};
  if (type == "assert-default-sort-order-id") return DefaultSortOrderIs{json.at("default-sort-order-id")};
  Unknown("requirement", type);
}

/// The updates that tables and views share.
template <typename Update>
Update SharedUpdateFromJson(const std::string& action, const Json& json) {
  if (action == "assign-uuid") return AssignUuid{json.at("uuid")};
  if (action == "upgrade-format-version") return UpgradeFormatVersion{json.at("format-version")};
  if (action == "set-location") return SetLocation{json.at("location")};
  if (action == "add-schema")
    return AddSchema{SchemaFromJson(json.at("schema")), OptionalMember<FieldId>(json, "last-column-id")};
  if (action == "set-properties") return SetProperties{json.at("updates").get<Properties>()};
  if (action == "remove-properties") return RemoveProperties{json.at("removals")};
  Unknown("update", action);
}

TableUpdate UpdateFromJson(const Json& json) {
  const std::string action = json.at("action");
  if (action == "add-snapshot") return AddSnapshot{SnapshotFromJson(json.at("snapshot"))};
  if (action == "set-snapshot-ref") return SetRef{json.at("ref-name"), RefFromJson(json)};
  if (action == "remove-snapshot-ref") return RemoveRef{json.at("ref-name")};
  if (action == "remove-snapshots") return RemoveSnapshots{json.at("snapshot-ids")};
  if (action == "set-current-schema") return SetCurrentSchema{json.at("schema-id")};
  if (action == "remove-schemas") return RemoveSchemas{json.at("schema-ids")};
  if (action == "add-spec") return AddSpec{SpecFromJson(json.at("spec"))};
  if (action == "set-default-spec") return SetDefaultSpec{json.at("spec-id")};
  if (action == "remove-partition-specs") return RemoveSpecs{json.at("spec-ids")};
  if (action == "add-sort-order") return AddSortOrder{SortOrderFromJson(json.at("sort-order"))};
  if (action == "set-default-sort-order") return SetDefaultSortOrder{json.at("sort-order-id")};
  if (action == "set-statistics") return SetStatistics{false, StatisticsFromJson(json.at("statistics"))};
  if (action == "set-partition-statistics")
    return SetStatistics{true, StatisticsFromJson(json.at("partition-statistics"))};
  if (action == "remove-statistics") return RemoveStatistics{false, json.at("snapshot-id")};
  if (action == "remove-partition-statistics") return RemoveStatistics{true, json.at("snapshot-id")};
  if (action == "add-encryption-key") return AddEncryptionKey{KeyFromJson(json.at("encryption-key"))};
  if (action == "remove-encryption-key") return RemoveEncryptionKey{json.at("key-id")};
  return SharedUpdateFromJson<TableUpdate>(action, json);
}

}  // namespace

Json ToJson(const TableChange& change) {
  Json updates = Json::array();
  for (const TableUpdate& update : change.updates) {
    if (const auto* add = std::get_if<AddSnapshot>(&update); add != nullptr && add->snapshot.key)
      updates.push_back(UpdateWriter()(AddEncryptionKey{*add->snapshot.key}));
    updates.push_back(std::visit(UpdateWriter(), update));
  }
  return {{"requirements", ArrayOf(change.requirements, RequirementToJson)}, {"updates", std::move(updates)}};
}

TableChange TableChangeFromJson(const Json& json) {
  TableChange change;
  for (const Json& item : json.at("requirements").get_ref<const Json::array_t&>())
    change.requirements.push_back(RequirementFromJson(item));
  for (const Json& item : json.at("updates").get_ref<const Json::array_t&>()) {
    TableUpdate update = UpdateFromJson(item);
    auto* add = std::get_if<AddSnapshot>(&update);
    const auto* before = change.updates.empty() ? nullptr : std::get_if<AddEncryptionKey>(&change.updates.back());
    if (add != nullptr && before != nullptr && add->snapshot.key && add->snapshot.key->id == before->key.id) {
      add->snapshot.key = std::make_shared<const EncryptedKey>(before->key);
      change.updates.pop_back();
    }
    change.updates.push_back(std::move(update));
  }
  return change;
}

Json ToJson(const ViewUpdate& update) { return std::visit(UpdateWriter(), update); }

ViewUpdate ViewUpdateFromJson(const Json& json) {
  const std::string action = json.at("action");
  if (action == "add-view-version") return AddViewVersion{ViewVersionFromJson(json.at("view-version"))};
  if (action == "set-current-view-version") return SetCurrentViewVersion{json.at("view-version-id")};
  return SharedUpdateFromJson<ViewUpdate>(action, json);
}

}  // namespace tarn
