// The management API, which docs/management-api.yaml describes.

#include "tarn/access/access_json.h"
#include "tarn/base/json.h"
#include "tarn/catalog/rest_json.h"
#include "tarn/server/rest/oauth.h"
#include "tarn/server/rest/request_context.h"

namespace tarn {
namespace {

using Topic = AccessQuery::Topic;

std::unique_ptr<Administration> AdministrationOf(const RequestContext& context) {
  AuthState* auth = context.served().auth.get();
  return AdministerAs(context.caller(), context.request().peer, context.catalog(), context.environment(),
                      auth != nullptr ? &auth->vendor : nullptr);
}

Reply ChangeAccess(const RequestContext& context) {
  const Json body = context.Body();
  std::vector<AccessChange> changes;
  for (const Json& change : body.at("changes")) changes.push_back(management::ChangeFromJson(change));
  AdministrationOf(context)->Change(changes);
  if (std::ranges::contains(changes, AccessChange::Action::kCancelStatement, &AccessChange::action))
    context.served().statements.Flush();
  context.MarkAudited();
  return Reply::NoContent();
}

Reply Issue(const RequestContext& context) {
  const Json body = context.Body();
  TokenRequest request{
      body.at("principal"),
      FromWord<TokenKind>(std::span(kTokenWords).first(2), body.value("type", "token")) == TokenKind::kClient,
      std::chrono::seconds(body.value("seconds", TokenRequest().life.count()))};
  // Otherwise whoever stole a token could renew it for ever.
  if (!context.caller().is_administrator()) {
    const int64_t now_ms = context.environment().clock.NowMs();
    if (const auto used =
            tokens::Find(*context.catalog().database().Take(), Credential(context.request(), "Bearer"), now_ms))
      request.life = std::min(request.life, std::chrono::seconds((used->expires_ms - now_ms) / 1000));
  }
  const IssuedToken token = AdministrationOf(context)->Issue(request);
  context.MarkAudited();
  return Reply::Of({{"id", token.id}, {"secret", token.secret}});
}

/// Takes the records of the statements that a client runs itself.
Reply RecordStatements(const RequestContext& context) {
  constexpr size_t kMostRecords = 1000;
  constexpr size_t kMostIdBytes = 64;
  const Json body = context.Body();
  if (body.at("statements").size() > kMostRecords)
    throw Error(ErrorKind::kInvalidInput, "send at most {} statements at a time", kMostRecords);
  std::vector<StatementRecord> records;
  for (const Json& json : body.at("statements")) {
    StatementRecord& record = records.emplace_back(StatementFromJson(json));
    if (record.id.size() > kMostIdBytes)
      throw Error(ErrorKind::kInvalidInput, "an id has at most {} bytes", kMostIdBytes);
    if (record.ingest) {
      CheckName(record.ingest->name);
      CheckName(record.ingest->table.name);
      CheckNamespace(record.ingest->table.space);
    }
    record.principal_id = context.caller().self().id;
    if (context.served().auth) record.principal = context.caller().self().name;
    record.client = context.request().peer;
  }
  context.MarkAudited();
  return Reply::Of({{"cancelled", context.served().StoreStatements(records)}});
}

template <Topic kTopic>
Reply ListAccess(const RequestContext& context) {
  if (kTopic == Topic::kAudit && context.served().auth) context.served().auth->audit.Flush();
  if (kTopic >= Topic::kRunningStatements) context.served().statements.Flush();
  const Listing listing =
      AdministrationOf(context)->List(management::QueryFromParameters(kTopic, context.parameters()));
  return Reply::Of({{"columns", listing.columns}, {"rows", listing.rows}});
}

}  // namespace

std::vector<Route> AccessRoutes() {
  using enum RequiredAccess;
  return {{management::kChangesEndpoint, "change-access", kSignedIn, ChangeAccess},
          {"POST /v1/{prefix}/access/tokens", "issue-token", kSignedIn, Issue},
          {"GET /v1/{prefix}/access/tokens", "list-tokens", kSignedIn, ListAccess<Topic::kTokens>},
          {"GET /v1/{prefix}/access/principals", "list-principals", kSignedIn, ListAccess<Topic::kPrincipals>},
          {"GET /v1/{prefix}/access/members", "list-members", kSignedIn, ListAccess<Topic::kMembers>},
          {"GET /v1/{prefix}/access/grants", "list-grants", kSignedIn, ListAccess<Topic::kGrants>},
          {"GET /v1/{prefix}/access/rules", "list-rules", kSignedIn, ListAccess<Topic::kRules>},
          {"GET /v1/{prefix}/access/dropped", "list-dropped", kSignedIn, ListAccess<Topic::kDropped>},
          {"GET /v1/{prefix}/access/running-statements", "list-statements", kSignedIn,
           ListAccess<Topic::kRunningStatements>},
          {"GET /v1/{prefix}/access/statements", "list-statements", kSignedIn, ListAccess<Topic::kStatements>},
          {"GET /v1/{prefix}/access/ingests", "list-ingests", kSignedIn, ListAccess<Topic::kIngests>},
          {rest::kStatementsEndpoint, "record-statements", kSignedIn, RecordStatements},
          {"GET /v1/{prefix}/access/explanation", "explain", kSignedIn, ListAccess<Topic::kExplanation>},
          {"GET /v1/{prefix}/access/audit", "read-audit", kAdministrator, ListAccess<Topic::kAudit>}};
}

}  // namespace tarn
