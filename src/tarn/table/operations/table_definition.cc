#include "tarn/table/operations/table_definition.h"

#include <algorithm>
#include <ranges>

#include "tarn/base/error.h"
#include "tarn/base/text.h"
#include "tarn/format/properties.h"
#include "tarn/table/table_rules.h"

namespace tarn {
namespace {

FieldPath SourceOf(const Schema& schema, const ColumnTransform& field, std::string_view verb) {
  FieldPath path = schema.PathTo(field.column);
  if (path.empty())
    throw Error(ErrorKind::kInvalidInput, "cannot {} by '{}': the table has no such column", verb,
                Join(field.column, "."));
  return path;
}

bool SameMeaning(const PartitionField& a, const PartitionField& b) {
  return a.source_id == b.source_id && a.transform == b.transform;
}

/// Version 1 identifies partition fields by position, so a dropped one stays in its place as void.
std::vector<PartitionField> KeepPositions(const PartitionSpec& current, std::vector<PartitionField> wanted) {
  std::vector<PartitionField> fields;
  for (PartitionField field : current.fields) {
    if (const auto kept = std::ranges::find(wanted, field.id, &PartitionField::id); kept != wanted.end()) {
      field = *kept;
      wanted.erase(kept);
    } else if (field.transform.kind != Transform::Kind::kVoid) {
      field.transform = {.kind = Transform::Kind::kVoid};
      field.name = Format("{}_{}", field.name, field.id);
    }
    fields.push_back(std::move(field));
  }
  fields.append_range(wanted);
  return fields;
}

/// The properties that are part of the table's definition: its merge rules, checks, assertions and defaults.
std::vector<std::string> RulesOf(const TableMetadata& table) {
  std::vector<std::string> keys;
  for (const std::string& key : std::views::keys(table.properties)) {
    if (key.starts_with("tarn.merge.") || key.starts_with(property::kCheck) || key.starts_with(property::kAssertion) ||
        key.starts_with(property::kDefault))
      keys.push_back(key);
  }
  return keys;
}

}  // namespace

PartitionSpec NextSpec(const TableMetadata& table, const Schema& schema, const std::vector<ColumnTransform>& fields) {
  PartitionSpec spec;
  FieldId last_id = table.last_partition_id;
  for (const ColumnTransform& wanted : fields) {
    const FieldPath source = SourceOf(schema, wanted, "partition");
    PartitionField field{.source_id = source.back()->id,
                         .name = DefaultPartitionName(ToString(source), wanted.transform),
                         .transform = wanted.transform};
    for (const PartitionSpec& earlier : table.specs) {
      if (table.format_version == 1 && earlier.id != table.default_spec_id) continue;
      for (const PartitionField& known : earlier.fields) {
        if (!SameMeaning(known, field) || !(wanted.name.empty() || wanted.name == known.name)) continue;
        field.id = known.id;
        field.name = known.name;
      }
    }
    if (field.id == FieldId{}) field.id = last_id = Next(last_id);
    if (!wanted.name.empty()) field.name = wanted.name;
    // Other engines show the fields of all specs in one struct, where two of one name would clash.
    const auto clashes = [&](const PartitionField& other) { return other.name == field.name && other.id != field.id; };
    const auto in_spec = [&](const PartitionSpec& other) { return std::ranges::any_of(other.fields, clashes); };
    if (wanted.name.empty() && field.transform.width > 0 &&
        (in_spec(spec) || std::ranges::any_of(table.specs, in_spec)))
      field.name += Format("_{}", field.transform.width);
    spec.fields.push_back(std::move(field));
  }
  if (table.format_version == 1 && !table.specs.empty())
    spec.fields = KeepPositions(table.spec(), std::move(spec.fields));
  return spec;
}

TableUpdates ChangePartitioning(const TableMetadata& table, const std::optional<ColumnTransform>& dropped,
                                const std::optional<ColumnTransform>& added) {
  std::vector<ColumnTransform> fields;
  for (const PartitionField& field : table.spec().fields) {
    if (field.transform.kind == Transform::Kind::kVoid) continue;
    ColumnTransform& kept = fields.emplace_back(ColumnTransform{.transform = field.transform, .name = field.name});
    for (const Field* part : table.schema().PathTo(field.source_id)) kept.column.push_back(part->name);
  }
  auto place = fields.end();
  if (dropped) {
    place = std::ranges::find_if(fields, [&](const ColumnTransform& field) {
      if (dropped->transform == Transform() && EqualsIgnoringCase(Join(dropped->column, "."), field.name)) return true;
      return field.transform == dropped->transform &&
             std::ranges::equal(field.column, dropped->column, EqualsIgnoringCase);
    });
    if (place == fields.end()) {
      throw Error(
          ErrorKind::kNotFound, "there is no partition field {}; the table has {}",
          DefaultPartitionName(Join(dropped->column, "."), dropped->transform),
          fields.empty()
              ? "none"
              : Join(fields | std::views::transform(&ColumnTransform::name) | std::ranges::to<std::vector>(), ", "));
    }
    place = fields.erase(place);
  }
  if (added) fields.insert(place, *added);
  return {AddSpec{NextSpec(table, table.schema(), fields)}, SetDefaultSpec{}};
}

SortOrder BindSortOrder(const Schema& schema, const std::vector<ColumnTransform>& fields) {
  SortOrder order;
  for (const ColumnTransform& field : fields) {
    order.fields.push_back(
        {SourceOf(schema, field, "sort").back()->id, field.transform, field.descending, field.nulls_first});
  }
  return order;
}

TableUpdates UpdateProperties(Properties properties) {
  CheckProperties(properties);
  if (properties.contains(property::kMasterKey)) properties.emplace(property::kFormatVersion, "3");
  TableUpdates updates;
  if (const auto version = properties.extract(std::string(property::kFormatVersion))) {
    const auto number = ParseNumber<int>(version.mapped());
    if (!number)
      throw Error(ErrorKind::kInvalidInput, "'format-version' cannot be '{}'; use 1 to {}", version.mapped(),
                  kMaxFormatVersion);
    updates.emplace_back(UpgradeFormatVersion{*number});
  }
  updates.emplace_back(SetProperties{std::move(properties)});
  return updates;
}

TableUpdates DefineLayout(const TableDefinition& definition, const TableMetadata& table) {
  Schema schema{.fields = definition.columns};
  FieldId last_id = table.last_column_id;
  if (!definition.keeps_ids)
    AssignFieldIds(schema.fields, last_id, table.schemas.empty() ? std::span<const Field>() : table.schema().fields);
  for (const auto& column : definition.identifiers)
    schema.identifier_field_ids.push_back(SourceOf(schema, {column}, "identify rows").back()->id);
  return {AddSchema{schema},
          SetCurrentSchema{},
          AddSpec{NextSpec(table, schema, definition.partitioning)},
          SetDefaultSpec{},
          AddSortOrder{BindSortOrder(schema, definition.sorting)},
          SetDefaultSortOrder{}};
}

TableUpdates DefineTable(const TableDefinition& definition, std::string uuid, std::string location) {
  // Engines disagree on what unset modes and codecs mean, so a new table states them.
  Properties properties = definition.properties;
  const int usual = properties.contains(property::kMasterKey) ? 3 : kDefaultFormatVersion;
  const std::string& version = properties.emplace(property::kFormatVersion, std::to_string(usual)).first->second;
  properties.emplace(property::kCompressionCodec.key, "zstd");
  for (const property::RowChange& change : {property::kDelete, property::kUpdate, property::kMerge}) {
    if (version != "1") properties.emplace(change.mode.key, "merge-on-read");
  }
  TableUpdates updates = {AssignUuid{std::move(uuid)}};
  updates.append_range(UpdateProperties(std::move(properties)));
  updates.emplace_back(SetLocation{std::move(location)});
  updates.append_range(DefineLayout(definition, TableMetadata()));
  return updates;
}

TableUpdates RedefineTable(const TableDefinition& definition, const TableMetadata& table) {
  TableUpdates updates = {RemoveProperties{RulesOf(table)}};
  updates.append_range(UpdateProperties(definition.properties));
  updates.emplace_back(RemoveRef{std::string(kMainBranch)});
  updates.append_range(DefineLayout(definition, table));
  return updates;
}

std::vector<std::string> LostByRedefining(const TableDefinition& definition, const TableMetadata& table) {
  std::vector<std::string> lost;
  if (definition.identifiers.empty() && !table.schema().identifier_field_ids.empty()) lost.emplace_back("its key");
  if (definition.partitioning.empty() && !table.spec().fields.empty()) lost.emplace_back("its partitioning");
  if (definition.sorting.empty() && !table.sort_order().fields.empty()) lost.emplace_back("its sort order");
  for (const std::string& key : RulesOf(table)) {
    if (!definition.properties.contains(key)) lost.push_back(Format("'{}'", key));
  }
  return lost;
}

TableUpdates DefineTableAs(const TableMetadata& staged, Properties properties) {
  return {AssignUuid{staged.uuid},
          UpgradeFormatVersion{staged.format_version},
          SetProperties{std::move(properties)},
          SetLocation{staged.location},
          AddSchema{staged.schema()},
          SetCurrentSchema{},
          AddSpec{staged.spec()},
          SetDefaultSpec{},
          AddSortOrder{staged.sort_order()},
          SetDefaultSortOrder{}};
}

}  // namespace tarn
