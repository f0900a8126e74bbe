#include "tarn/replicate/stored_replication.h"

#include <unistd.h>

#include "tarn/base/digest.h"
#include "tarn/base/text.h"
#include "tarn/catalog/rest/rest_catalog.h"
#include "tarn/catalog/rest/rest_session.h"
#include "tarn/engine/duckdb/memory.h"
#include "tarn/net/http_client.h"
#include "tarn/sql/catalog/table_names.h"
#include "tarn/sql/maintenance_context.h"

namespace tarn {
namespace {

/// It depends only on where the schema is. A run that failed before its first commit, or whose lake has been deleted,
/// then leaves nothing at the source that the next would not take over.
std::string NewReplicationName(Catalog& catalog, const std::vector<std::string>& schema) {
  const RestSession* server = SessionOf(catalog);
  const std::string place = server != nullptr
                                ? server->options().uri + server->options().warehouse
                                : catalog.ChooseLocation({{schema.back()}, kReplicationTable}, {}).Parent().uri();
  std::array<char, 256> host{};
  if (!IsObjectStoreUri(place)) gethostname(host.data(), host.size() - 1);
  std::string name = Lower(schema.back().substr(0, 24));
  std::ranges::replace_if(name, [](unsigned char letter) { return std::isalnum(letter) == 0; }, '_');
  return Format("tarn_{}_{}", name, Sha256(host.data() + place + Join(schema, ".")).substr(0, 8));
}

}  // namespace

std::vector<std::string> SchemaOf(const ReplicateRequest& request) {
  const std::string_view scheme = std::string_view(request.url).substr(0, request.url.find("://"));
  if (scheme.size() == request.url.size() ||
      !std::ranges::contains(std::array{"postgres", "postgresql", "mysql"}, scheme))
    throw Error(ErrorKind::kInvalidInput, "the source must be a URL that starts with postgres:// or mysql://");
  if (!request.schema.empty()) return ParseDottedName(request.schema);
  const std::string path = request.url.substr(0, request.url.find('?')).substr(scheme.size() + 3);
  const std::string database = path.contains('/') ? path.substr(path.find('/') + 1) : "";
  if (database.empty() || database.contains('@'))
    throw Error(ErrorKind::kInvalidInput,
                "the source's URL names no database; add /DATABASE, or name a schema with --into");
  return {UrlDecode(database)};
}

std::unique_ptr<Lease> LeaseSchema(Session& session, const std::vector<std::string>& schema) {
  DatabaseCatalog* catalog = nullptr;
  session.InTransaction([&](ClientContext& context) {
    catalog = dynamic_cast<DatabaseCatalog*>(&MaintenanceContextOf(context).catalog);
  });
  if (catalog == nullptr) return nullptr;
  auto lease = Lease::TryTake(*catalog, "replication into " + Lower(schema.back()));
  if (!lease)
    throw Error(ErrorKind::kAlreadyExists, "another process is replicating into {}; stop it first", Join(schema, "."));
  return lease;
}

StoredReplication::StoredReplication(Session& session, const ReplicateRequest& request,
                                     std::function<void(const std::string&)> on_note, const std::atomic<bool>& stop)
    : schema(SchemaOf(request)), settings{.url = request.url, .on_note = std::move(on_note), .stop = &stop} {
  session.Transact([&] {
    // The schema is made only for the moment, since the source may yet turn out not to be ready.
    session.Query("CREATE SCHEMA IF NOT EXISTS " + QuoteDottedName(schema));
    const ReplicaSchema lake(session, schema);
    Read(lake);
    if (is_new()) state.name = NewReplicationName(MaintenanceContextOf(lake.context()).catalog, schema);
    settings.queue_bytes = *DrawMemory(lake.context(), memory::kLogQueue);
    return false;
  });
  selection = {request.tables.value_or(state.selection.tables),
               request.excluded_columns.value_or(state.selection.excluded_columns),
               request.keeps_history.value_or(state.selection.keeps_history)};
  settings.name = state.name;
  settings.is_selected = [this](const SourceTable& table) { return selection.Has(table); };
  for (const Replica& replica : replicas) settings.known.push_back(replica.definition.source);
  source = request.url.starts_with("mysql") ? ConnectToMysql(settings) : ConnectToPostgres(settings);
}

void StoredReplication::Read(const ReplicaSchema& lake) {
  state = lake.ReadState().value_or(ReplicationState());
  replicas = lake.ReadReplicas(state);
}

// A server may move, or be replaced at its address, but not both.
void StoredReplication::RequireSameSource() const {
  const SourceIdentity found = source->identity();
  const auto cluster = [](const std::string& server) { return server.substr(0, server.find('/')); };
  if (!is_new() && (found.database != state.database ||
                    (found.address != state.address && cluster(found.server) != cluster(state.server))))
    throw Error(ErrorKind::kInvalidInput,
                "schema {} is a replica of {} at {}, and the URL leads to another database; choose another schema with "
                "--into, or replace "
                "its rows with --again",
                Join(schema, "."), state.database, state.address);
}

void DropReplication(SqlEngine& engine, const ReplicateRequest& request, const std::atomic<bool>& stop) {
  Session session(engine);
  const auto lease = LeaseSchema(session, SchemaOf(request));
  const StoredReplication stored(session, request, [](const std::string&) {}, stop);
  stored.RequireSameSource();
  stored.source->Drop();
  if (stored.is_new()) return;
  session.Transact([&] {
    const ReplicaSchema lake(session, stored.schema);
    Transaction& transaction = lake.Change();
    for (const Replica& replica : stored.replicas) {
      if (!replica.committed)
        transaction.DropTable(lake.NameOf(replica.stored_name));
      else if (StagedTable* table = lake.Find(replica.stored_name))
        DiscardCopy(*table);
    }
    transaction.DropTable(lake.NameOf(kReplicationTable));
    return true;
  });
}

}  // namespace tarn
