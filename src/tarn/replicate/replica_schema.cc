#include "tarn/replicate/replica_schema.h"

#include <duckdb/common/types/column/column_data_collection.hpp>
#include <ranges>

#include "tarn/base/digest.h"
#include "tarn/base/text.h"
#include "tarn/engine/types/type_mapping.h"
#include "tarn/engine/upsert/upsert.h"
#include "tarn/sql/catalog/lake_schema.h"
#include "tarn/sql/catalog/table_names.h"
#include "tarn/storage/encryption/gcm_stream.h"
#include "tarn/table/operations/edit_metadata.h"

namespace tarn {
namespace {

constexpr int kReplicationVersion = 1;
constexpr const char* kStateProperty = "tarn.replication";
constexpr const char* kDefinitionProperty = "tarn.replica";
constexpr const char* kCopyProperty = "tarn.replica.copy";
constexpr const char* kCommitOffset = "replication.commit";

/// Calls `read` with a property's JSON, if the table has it.
void ReadProperty(const StagedTable& staged, const char* key, const std::function<void(const Json&)>& read) {
  const Properties& properties = staged.table().metadata().properties;
  const auto found = properties.find(key);
  if (found == properties.end()) return;
  WithContext([&] { return Format("cannot read '{}' of table {}", key, staged.table().name()); },
              [&] {
                ReadJson(found->second, [&](const Json& json) {
                  if (json.at("version").get<int>() > kReplicationVersion)
                    throw Error(ErrorKind::kUnsupported, "a newer Tarn wrote it; upgrade Tarn");
                  read(json);
                });
              });
}

SetProperties PropertyOf(const char* key, Json json) {
  json["version"] = kReplicationVersion;
  return {{{key, json.dump()}}};
}

/// Where a copy goes on may be a value of the table's key, so an encrypted table keeps that encrypted.
FileKey KeyOfCopy(const Table& table) { return FileKey::Derive(table.keys().Secret(), kCopyProperty); }

CopyProgress CopyFromJson(const Table& table, const Json& json) {
  std::optional<std::string> next = json.at("next").get<std::string>();
  if (const FileKey key = KeyOfCopy(table); !key.empty()) next = DecryptGcm(key.key, "", FromHex(*next).value_or(""));
  if (!next) FailToDecrypt("it");
  return {Position::Parse(json.at("position").get<std::string>()),
          json.at("exact"),
          *next,
          json.at("complete"),
          json.at("schema"),
          OptionalMember<SnapshotId>(json, "snapshot"),
          json.at("after-sequence")};
}

}  // namespace

ReplicaSchema::ReplicaSchema(Session& session, std::vector<std::string> name)
    : session_(session), name_(std::move(name)) {
  session.InTransaction([&](ClientContext& context) {
    std::vector<std::string> table = name_;
    table.emplace_back(kReplicationTable);
    const auto place = PlaceInLake(context, table);
    if (!place) throw Error(ErrorKind::kInvalidInput, "the schema {} is outside the lake", Join(name_, "."));
    context_ = &context;
    transaction_ = &place->schema.changes();
    space_ = place->name.space;
  });
}

std::string ReplicaSchema::SqlNameOf(const std::string& table) const {
  return QuoteDottedName(name_) + '.' + SqlIdentifier(table);
}

Transaction& ReplicaSchema::Change() const {
  std::vector<std::string> table = name_;
  table.emplace_back(kReplicationTable);
  const auto place = PlaceInLake(*context_, table);
  return place ? place->Change(*context_) : *transaction_;
}

StagedTable* ReplicaSchema::Find(const std::string& table) const {
  return !table.empty() && transaction_->ResolveTable(NameOf(table)) ? &transaction_->Open(NameOf(table)) : nullptr;
}

std::optional<ReplicationState> ReplicaSchema::ReadState() const {
  const StagedTable* staged = Find(kReplicationTable);
  std::optional<ReplicationState> state;
  if (staged == nullptr) return state;
  ReadProperty(*staged, kStateProperty, [&](const Json& json) {
    state = {json.at("name"),
             json.at("address"),
             json.at("database"),
             json.at("server"),
             {json.at("tables"), json.at("excluded-columns"), json.at("history")},
             Position::Parse(json.at("position").get<std::string>()),
             json.at("time-us"),
             json.at("commit"),
             json.at("table-commits"),
             json.at("rows-digest")};
  });
  if (!state)
    throw Error(ErrorKind::kAlreadyExists, "table {} is not a replication's; rename or drop it",
                staged->table().name());
  // The name goes into the source's statements as it is.
  if (!state->name.starts_with("tarn_") ||
      state->name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") != std::string::npos)
    throw Error(ErrorKind::kCorrupt, "the property '{}' of table {} has been edited; drop the table", kStateProperty,
                staged->table().name());
  return state;
}

// A table's records have its name, so that one which a user has renamed or copied is no longer the replication's.
std::list<Replica> ReplicaSchema::ReadReplicas(const ReplicationState& state) const {
  std::list<Replica> replicas;
  for (const std::string& name : transaction_->ListTables(space_)) {
    const StagedTable& staged = transaction_->OpenUnderRules(NameOf(name));
    Replica replica{.name = name};
    ReadProperty(staged, kDefinitionProperty, [&](const Json& json) {
      if (json.at("name") != name) return;
      replica.stored_name = name;
      replica.committed = replica.definition = ReplicaDefinitionFromJson(json);
    });
    ReadProperty(staged, kCopyProperty, [&](const Json& json) {
      if (json.at("name") != name) return;
      replica.stored_name = name;
      // After a later commit, the log that would bring the copy up to date is gone.
      if (json.at("commit") == state.commit && json.contains("position"))
        replica.copy = CopyFromJson(staged.table(), json);
      if (replica.copy || !replica.committed) replica.definition = ReplicaDefinitionFromJson(json);
    });
    if (replica.stored_name.empty()) continue;
    staged.RequireNoRules();
    if (state.table_commits.contains(name)) replica.commit = state.table_commits.at(name);
    if (replica.committed && !replica.copy) {
      replica.reason = ChangeByOthers(&staged, replica);
      if (replica.reason.empty()) replica.state = ReplicaState::kFollowing;
    }
    replicas.push_back(std::move(replica));
  }
  return replicas;
}

void ReplicaSchema::StageState(ReplicationState& state, int64_t last_commit, const std::vector<StatusRow>& rows) const {
  std::vector<Field> fields;
  for (const char* name : {"table_name", "source_table", "state", "reason"})
    fields.push_back({.name = name, .type = {.kind = TypeKind::kString}});
  if (ReadState().value_or(ReplicationState()).commit != last_commit)
    throw Error(ErrorKind::kStale, "another process has changed table {}", NameOf(kReplicationTable).ToString());
  Transaction& transaction = Change();
  StagedTable* staged = Find(kReplicationTable);
  if (staged == nullptr) staged = &transaction.CreateTable(NameOf(kReplicationTable), {.columns = fields});
  const bool has_new_rows = std::exchange(state.rows_digest, DigestOf(rows)) != state.rows_digest;
  if (has_new_rows) ReplaceRows(*context_, *staged);
  Upsert upsert(*context_, *staged, {}, std::vector(fields.size(), true));
  DataChunk chunk;
  chunk.Initialize(*context_, ToDuckTypes(fields));
  for (const StatusRow& row : has_new_rows ? std::span(rows) : std::span<const StatusRow>()) {
    chunk.Reset();
    for (size_t i = 0; i < row.size(); ++i) chunk.SetValue(i, 0, row.at(i).empty() ? Value() : Value(row.at(i)));
    chunk.SetCardinality(1);
    upsert.Append(chunk);
  }
  // Of two processes that both move an offset, one fails to commit.
  upsert.Finish({CommitOffsets(state)});
  StageUpdates(*staged, {PropertyOf(kStateProperty, {{"name", state.name},
                                                     {"address", state.address},
                                                     {"database", state.database},
                                                     {"server", state.server},
                                                     {"tables", state.selection.tables},
                                                     {"excluded-columns", state.selection.excluded_columns},
                                                     {"history", state.selection.keeps_history},
                                                     {"position", state.position.ToString()},
                                                     {"time-us", state.time_us},
                                                     {"commit", state.commit},
                                                     {"table-commits", state.table_commits},
                                                     {"rows-digest", state.rows_digest}})});
}

std::string ReplicaSchema::HoldRows(duckdb::ColumnDataCollection& rows) const {
  std::vector<std::string> columns;
  for (const LogicalType& type : rows.Types()) columns.push_back(Format("c{} {}", columns.size(), type.ToString()));
  session_.Query(Format("CREATE OR REPLACE TEMP TABLE held ({})", Join(columns, ", ")));
  session_.WithConnection(
      [&](duckdb::Connection& connection) { connection.Append(*connection.TableInfo("temp", "main", "held"), rows); });
  return "temp.main.held";
}

std::string DigestOf(const std::vector<StatusRow>& rows) { return Sha256(Json(rows).dump()).substr(0, 16); }

Properties CommitOffsets(const ReplicationState& state) {
  return {{kCommitOffset, std::to_string(state.commit)}, {"replication.position", state.position.ToString()}};
}

std::string ChangeByOthers(const StagedTable* table, const Replica& replica) {
  if (table == nullptr) return "its table in the lake is gone";
  if (replica.commit.value_or(0) == 0 || !replica.committed) return "it has missed changes";
  const TableMetadata& metadata = table->table().metadata();
  if (TableState::Of(metadata, kMainBranch).offsets[kCommitOffset] != std::to_string(replica.commit.value_or(0)))
    return "its table in the lake has been rolled back or replaced";
  const Schema expected = replica.committed->SchemaFor(metadata, /*matches_names=*/false);
  const bool is_as_expected = expected.fields == metadata.schema().fields &&
                              expected.identifier_field_ids == metadata.schema().identifier_field_ids;
  return is_as_expected ? "" : "the columns of its table in the lake have been changed";
}

void StageUpdates(StagedTable& table, TableUpdates updates) {
  table.Stage(EditMetadata([updates = std::move(updates)](const TableMetadata&) { return updates; }));
}

void StageSchema(StagedTable& table, const Schema& schema) {
  const Schema& now = table.table().metadata().schema();
  if (now.fields != schema.fields || now.identifier_field_ids != schema.identifier_field_ids)
    StageUpdates(table, {AddSchema{schema}, SetCurrentSchema{}});
}

void StageDefinition(StagedTable& table, const std::string& name, const ReplicaDefinition& definition) {
  Json json = ToJson(definition);
  json["name"] = name;
  StageUpdates(table, {PropertyOf(kDefinitionProperty, std::move(json))});
  DiscardCopy(table);
}

TableUpdates RecordCopy(const Table& table, const Replica& replica, const std::optional<CopyProgress>& copy,
                        int64_t commit) {
  Json json = ToJson(replica.definition);
  json.update({{"name", replica.stored_name.empty() ? replica.name : replica.stored_name}, {"commit", commit}});
  if (copy) {
    const FileKey key = KeyOfCopy(table);
    json.update({{"position", copy->position.ToString()},
                 {"exact", copy->is_exact},
                 {"next", key.empty() ? copy->next : ToHex(EncryptGcm(key.key, "", copy->next))},
                 {"complete", copy->is_complete},
                 {"schema", copy->schema},
                 {"after-sequence", copy->after_sequence}});
    SetIfPresent(json, "snapshot", copy->snapshot);
  }
  return {PropertyOf(kCopyProperty, std::move(json))};
}

void DiscardCopy(StagedTable& table) {
  if (table.table().metadata().properties.contains(kCopyProperty))
    StageUpdates(table, {RemoveProperties{{kCopyProperty}}, RemoveRef{kCopyTag}});
}

bool StopsTable(const Error& error) {
  using enum ErrorKind;
  return std::ranges::contains(std::array{kInvalidInput, kUnsupported, kAlreadyExists, kForbidden, kCorrupt},
                               error.kind());
}

}  // namespace tarn
