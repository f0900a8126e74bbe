// The routes that the console needs beyond those of the catalog.

#include <ranges>

#include "tarn/base/text.h"
#include "tarn/catalog/rest/connect_settings.h"
#include "tarn/net/postgres_protocol.h"
#include "tarn/server/rest/oauth.h"
#include "tarn/server/rest/request_context.h"
#include "tarn/server/workers/sql_sessions.h"
#include "tarn/server/workers/worker_protocol.h"

namespace tarn {
namespace {

constexpr uint32_t kUsualRows = 1000;
constexpr uint32_t kMostRows = 100'000;

SqlCaller SqlCallerOf(const RequestContext& context) {
  return {&context.served(),
          {std::shared_ptr<void>(), &context.caller()},
          context.served().auth ? Credential(context.request(), "Bearer") : "",
          context.request().peer};
}

/// A statement is cancelled by the `id` in its request, or by its client's leaving.
IsCancelled WatchStatement(const RequestContext& context, const Json& body) {
  const SqlWorkers::Flag flag =
      context.served().workers->RegisterStatement(context.caller().self().id, body.value("id", SystemRandom().Uuid()));
  return [flag, &context] { return flag->load() || context.request().HasClientLeft(); };
}

/// It is no fault of the server's, and its message, which may quote users' data, is not for the log.
Reply StatementFailure(const Error& error, const char* type, const std::string& more = "") {
  Json body = Json::parse(rest::ErrorReply{400, type, error.what() + more}.Body());
  if (const auto* placed = dynamic_cast<const postgres::StateError*>(&error); placed != nullptr && placed->position > 0)
    body["error"]["position"] = placed->position;
  return {400, body.dump()};
}

Reply RunSql(const RequestContext& context) {
  const Json body = context.Body();
  const std::string sql = body.at("sql");
  const auto max_rows = body.value("max-rows", kUsualRows);
  if (max_rows > kMostRows)
    throw Error(ErrorKind::kInvalidInput, "max-rows is at most {}; use Flight SQL for more", kMostRows);
  const IsCancelled is_cancelled = WatchStatement(context, body);
  const SqlCaller caller = SqlCallerOf(context);
  SqlSessions& sessions = *context.served().sessions;
  SqlSessions::Use session;
  std::string finished;
  try {
    session = sessions.Open(caller, body.value("session", ""));
    const auto result = session.connection->Start(
        caller, {{"action", worker::kRunAsText}, {"sql", sql}, {"max_rows", max_rows}}, is_cancelled);
    while (const auto count = result->NextRows(is_cancelled))
      finished =
          Format("\nThe script had got to the end of statement {}, and what it committed up to there stays.", *count);
    Json answer = result->Finish(is_cancelled);
    if (const auto id = sessions.Keep(caller, session)) answer["session"] = *id;
    if (session.connection->state().in_transaction) answer["in-transaction"] = true;
    return Reply::Of(answer);
  } catch (const Error& error) {
    const bool has_ended = !session.connection || session.connection->is_lost();
    if (!has_ended && session.id != SqlSessions::kNew) sessions.Keep(caller, session);
    return StatementFailure(error, has_ended ? "SessionEndedException" : "SqlException", finished);
  }
}

Reply CancelSql(const RequestContext& context) {
  context.served().workers->Cancel(context.caller().self().id, *context.Parameter("{id}"));
  return Reply::NoContent();
}

Reply StartUpload(const RequestContext& context) {
  auto upload = std::make_shared<Upload>(context.Body().at("size").get<uint64_t>());
  return Reply::Of({{"id", context.served().sessions->uploads().Add(context.caller().self().id, std::move(upload))}});
}

std::shared_ptr<Upload> UploadOf(const RequestContext& context) {
  return context.served().sessions->uploads().Require(context.caller().self().id, *context.Parameter("{id}"));
}

Reply AddToUpload(const RequestContext& context) {
  const std::string* given = context.Parameter("offset");
  const auto offset = ParseNumber<uint64_t>(given != nullptr ? *given : "");
  if (!offset) throw Error(ErrorKind::kInvalidInput, "give the place of the part's first byte as ?offset=N");
  UploadOf(context)->Add(*offset, context.request().body);
  return Reply::NoContent();
}

Reply LoadFromUpload(const RequestContext& context) {
  const Json body = context.Body();
  const std::shared_ptr<Upload> upload = UploadOf(context);
  const IsCancelled is_cancelled = WatchStatement(context, body);
  const Json request = {{"action", worker::kLoad},
                        {"file", body.at("file").get<std::string>()},
                        {"table", body.at("table").get<std::string>()},
                        {"mode", body.at("mode")},
                        {"choices", body.value("choices", Json::object())},
                        {"dry-run", body.value("dry-run", false)}};
  try {
    return Reply::Of(std::make_shared<SqlConnection>(*context.served().workers, SqlConnection::Kind::kStatement)
                         ->Start(SqlCallerOf(context), request, is_cancelled, upload->Read())
                         ->Finish(is_cancelled));
  } catch (const Error& error) {
    return StatementFailure(error, "SqlException");
  }
}

Reply DropUpload(const RequestContext& context) {
  context.served().sessions->uploads().Remove(context.caller().self().id, *context.Parameter("{id}"));
  return Reply::NoContent();
}

Reply Connections(const RequestContext& context) {
  const std::string* uri = context.Parameter("uri");
  if (uri == nullptr || !IsRestUri(*uri))
    throw Error(ErrorKind::kInvalidInput,
                "give the address at which engines reach this server as ?uri=http://HOST:PORT");
  Properties config = context.served().ClientDefaultsWithSql();
  config["prefix"] = context.served().settings.name;
  const CatalogAddress address =
      AddressOf({.uri = *uri, .token = context.served().auth ? "YOUR_TOKEN" : ""}, config, /*shows_secret=*/true);
  Json engines = Json::array();
  for (const Engine& engine : std::array{SqlClients(), Engines()} | std::views::join) {
    const bool is_off = std::ranges::contains(SqlClients(), engine.name, &Engine::name) &&
                        (engine.name == "adbc" ? address.flight : address.postgres).empty();
    if (!is_off)
      engines.push_back({{"name", engine.name}, {"use", engine.use}, {"settings", engine.settings(address)}});
  }
  return Reply::Of({{"engines", engines}});
}

}  // namespace

std::vector<Route> ConsoleRoutes() {
  return {{"POST /v1/{prefix}/tarn/sql", "run-sql", RequiredAccess::kSignedIn, RunSql},
          {"DELETE /v1/{prefix}/tarn/sql/{id}", "cancel-sql", RequiredAccess::kSignedIn, CancelSql},
          {"POST /v1/{prefix}/tarn/uploads", "upload", RequiredAccess::kSignedIn, StartUpload},
          {"POST /v1/{prefix}/tarn/uploads/{id}", "upload", RequiredAccess::kSignedIn, AddToUpload},
          {"POST /v1/{prefix}/tarn/uploads/{id}/load", "load-upload", RequiredAccess::kSignedIn, LoadFromUpload},
          {"DELETE /v1/{prefix}/tarn/uploads/{id}", "drop-upload", RequiredAccess::kSignedIn, DropUpload},
          {"GET /v1/{prefix}/tarn/connections", "show-connections", RequiredAccess::kSignedIn, Connections}};
}

}  // namespace tarn
