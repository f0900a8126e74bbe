#include "tarn/access/change_rules.h"
#include "tarn/base/format.h"
#include "tarn/base/text.h"
#include "tarn/catalog/db/table_policy.h"
#include "tarn/format/metadata/encryption_rules.h"
#include "tarn/format/metadata/metadata_json.h"
#include "tarn/format/metadata/update_json.h"
#include "tarn/format/properties.h"
#include "tarn/server/rest/mounted_request.h"
#include "tarn/server/rest/request_context.h"
#include "tarn/server/rest/storage_access.h"
#include "tarn/storage/local_store.h"
#include "tarn/table/operations/table_definition.h"

namespace tarn {
namespace {

std::vector<std::string> ColumnNames(const Schema& schema, FieldId id) {
  std::vector<std::string> names;
  for (const Field* part : schema.PathTo(id)) names.push_back(part->name);
  if (names.empty()) throw Error(ErrorKind::kInvalidInput, "the schema has no field {}", id);
  return names;
}

/// The request's ids only tie its parts together. The table gets fresh ones.
TableUpdates Creation(const RequestContext& context, const TableName& name, const Json& body) {
  const Schema schema = SchemaFromJson(body.at("schema"));
  CheckSchema(schema);
  Properties properties = OptionalMember<Properties>(body, "properties").value_or(Properties());
  TableDefinition definition{.columns = schema.fields};
  definition.properties.insert(properties.extract(std::string(property::kFormatVersion)));
  Properties policy =
      context.is_mounted() ? properties : rows::PolicyOf(*context.catalog().database().Take(), name.space, properties);
  definition.properties.insert(policy.extract(std::string(property::kMasterKey)));
  for (const FieldId id : schema.identifier_field_ids) definition.identifiers.push_back(ColumnNames(schema, id));
  if (const Json* spec = FindMember(body, "partition-spec")) {
    for (const PartitionField& field : SpecFromJson(*spec).fields)
      definition.partitioning.push_back({ColumnNames(schema, field.source_id), field.transform, field.name});
  }
  if (const Json* order = FindMember(body, "write-order")) {
    for (const SortField& field : SortOrderFromJson(*order).fields)
      definition.sorting.push_back(
          {ColumnNames(schema, field.source_id), field.transform, "", field.descending, field.nulls_first});
  }
  std::string location = OptionalMember<std::string>(body, "location").value_or("");
  while (location.ends_with('/')) location.pop_back();
  TableUpdates updates =
      DefineTable(definition, context.environment().random.Uuid(),
                  location.empty() ? ChooseFolder(context.catalog(), context.caller(), name).uri() : location);
  updates.emplace_back(SetProperties{std::move(properties)});
  return updates;
}

Reply AddTable(const RequestContext& context) {
  const Json body = context.Body();
  const TableName name = context.NameIn(body);
  ChangeTable change{name, GuardUpdates(nullptr, Creation(context, name, body))};
  context.Authorize(change);
  TableMetadata table = ApplyUpdates(nullptr, "", change.change.updates, context.environment().clock.NowMs());
  const bool stages = OptionalMember<bool>(body, "stage-create").value_or(false);
  // An engine stages a table in order to write its first files, which would be in the clear.
  if (stages && table.is_encrypted() && !context.is_from_tarn()) RefuseClearFile("what this engine writes");
  const bool is_mounted = context.is_mounted();
  if (!is_mounted)
    context.catalog().CheckNewTable(name, table);
  else if (ReadMounted(context)->Resolve(Relation::kTable, name))
    throw Error(ErrorKind::kAlreadyExists, "Table already exists: {}", name.ToString());
  // Some clients make no folders.
  if (const Location location(table.location); location.is_local() && (!is_mounted || IsVendable(context, location))) {
    for (const char* folder : {"data", "metadata"}) MakeFolders((location / folder).path());
  }
  try {
    if (const MetadataPtr staged = is_mounted ? context.catalog().StageTable(name, table) : nullptr) {
      change.change.updates = DefineTableAs(*staged, table.properties);
      table = ApplyUpdates(nullptr, "", change.change.updates, context.environment().clock.NowMs());
    }
  } catch (const Error& error) {
    if (stages || error.kind() != ErrorKind::kUnsupported) throw;
  }
  if (!stages) return context.Commit(change, {.vends_for = name});
  return {.body = Format(R"({{"metadata":{},{}}})", SerializeTableMetadata(table),
                         AccessToNewTable(context, name.space, Location(table.location)).members)};
}

Reply CommitTable(const RequestContext& context) {
  const ChangeTable change{context.name(), TableChangeFromJson(context.Body())};
  if (change.change.creates_table()) {
    context.Check(RequiredAccess::kCreate);
    if (const auto entry = rows::Find(*context.catalog().database().Take(), change.table);
        entry && entry->kind == Relation::kTable)
      throw Error(ErrorKind::kAlreadyExists, "Requirement failed: table already exists: {}", change.table.ToString());
  } else if (change.change.updates.empty() && !context.is_mounted()) {
    const std::string file = context.Entry().metadata_file;
    CheckRequirements(context.catalog().files().Read(file).get(), change.change.requirements);
    return {.table_file = file};
  }
  return context.Commit(change);
}

Reply CommitTransaction(const RequestContext& context) {
  const Json body = context.Body();
  std::vector<CatalogChange> changes;
  for (const Json& item : body.at("table-changes"))
    changes.emplace_back(ChangeTable{rest::NameFromJson(item.at("identifier")), TableChangeFromJson(item)});
  return context.Commit(changes, Reply::NoContent());
}

/// Java's dropTable asks for a purge by default, so a table whose files must stay is dropped without one.
bool MayPurge(const RequestContext& context, const rows::Entry& entry) {
  if (rows::Folders(*context.catalog().database().Take(), entry.id, /*own=*/true).empty()) return false;
  try {
    return property::kCollectGarbage.Is(context.catalog().files().Read(entry.metadata_file)->properties, "true");
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::kIo) throw;
    return false;
  }
}

Reply RemoveTable(const RequestContext& context) {
  const std::string* asked = context.Parameter("purgeRequested");
  const std::string purge = asked != nullptr ? Lower(*asked) : "false";
  if (purge != "true" && purge != "false")
    throw Error(ErrorKind::kInvalidInput, "purgeRequested must be true or false");
  // The files of a mounted table are not this catalog's to purge.
  if (context.is_mounted()) return context.Commit(DropTable{context.name()}, Reply::NoContent());
  const rows::Entry entry = context.Entry();
  return context.Commit(DropTable{context.name(), entry.uuid, purge == "true" && MayPurge(context, entry)},
                        Reply::NoContent());
}

Reply Undrop(const RequestContext& context) { return context.Commit(UndropTable{context.name()}, Reply::NoContent()); }

// The server's metrics count these reports, as they do all requests.
Reply Report(const RequestContext& context) {
  if (!context.Body().at("report-type").is_string()) throw Error(ErrorKind::kInvalidInput, "report-type must be text");
  if (!context.is_mounted()) std::ignore = context.Entry();
  return Reply::NoContent();
}

Reply AwaitTurn(const RequestContext& context) {
  std::ignore = context.Entry();
  context.served().queue.AwaitTurn(context.name(), context.request().Header(rest::kClientHeader));
  return Reply::NoContent();
}

}  // namespace

std::vector<Route> TableRoutes() {
  using enum RequiredAccess;
  return {{"POST /v1/{prefix}/namespaces/{namespace}/tables", "create-table", kCreate, AddTable},
          {"POST /v1/{prefix}/namespaces/{namespace}/tables/{table}", "commit", kSignedIn, CommitTable},
          {"DELETE /v1/{prefix}/namespaces/{namespace}/tables/{table}", "drop-table", kDrop, RemoveTable},
          {"POST /v1/{prefix}/namespaces/{namespace}/tables/{table}/undrop", "undrop-table", kCreate, Undrop},
          {"POST /v1/{prefix}/namespaces/{namespace}/tables/{table}/metrics", "report-metrics", kSelect, Report},
          {"POST /v1/{prefix}/transactions/commit", "commit", kSignedIn, CommitTransaction},
          {rest::kTurnEndpoint, "await-turn", kModify, AwaitTurn}};
}

}  // namespace tarn
