// A plan is complete when it is returned. Its id spells out its request, with the snapshot fixed, so that any replica
// can give any page of it.

#include "tarn/base/compression.h"
#include "tarn/base/format.h"
#include "tarn/base/text.h"
#include "tarn/server/rest/request_context.h"
#include "tarn/server/rest/server_plan.h"

namespace tarn {
namespace {

constexpr size_t kTasksPerPage = 1000;

/// Each task repeats the filter.
constexpr size_t kFilterBytesPerPage = 8 << 20;

std::string IdOf(const Json& request) { return ToHex(Deflate(Compression::kDeflate, request.dump())); }

std::optional<Json> RequestOf(std::string_view id) {
  try {
    std::string text;
    Decompress(Compression::kDeflate, FromHex(id).value_or(""), kMaxRequestBytes, text);
    return ParseJson(text);
  } catch (const Error&) {
    return std::nullopt;
  }
}

Table Open(const RequestContext& context) {
  const rows::Entry entry = context.Entry();
  const Table table(context.served().caches, context.name().ToString(),
                    context.catalog().files().Read(entry.metadata_file));
  // A plan would give its column bounds, or its files' keys, to a client that may not use the master key.
  if (table.metadata().is_encrypted())
    throw Error(ErrorKind::kUnsupported, "table {} is encrypted, so its client must plan its scans", table.name());
  return table.ConfinedTo(rows::ReadableFolders(*context.catalog().database().Take(), entry.id));
}

std::shared_ptr<const ServerPlan> Planned(const RequestContext& context, const Table& table, const Json& request) {
  // A cached plan keeps its table metadata alive, so the metadata's address is a unique key.
  std::string key = Format("{} {}", static_cast<const void*>(&table.metadata()), request.dump());
  if (auto known = context.served().plans.Find(key)) return known;
  auto plan = std::make_shared<const ServerPlan>(table, request);
  if (plan->tasks.size() > 1)
    context.served().plans.Insert(key, plan,
                                  (8 * key.size()) + (plan->tasks.size() * 2 * sizeof(ManifestEntry)) +
                                      (table.metadata().snapshots.size() << 10));
  return plan;
}

/// A page names the one after it.
Json PageOf(const RequestContext& context, const Table& table, const Json& request, size_t first) {
  const auto plan = Planned(context, table, request);
  const size_t count = std::clamp<size_t>(kFilterBytesPerPage / plan->filter.dump().size(), 1, kTasksPerPage);
  Json page = plan->Page(first, count);
  if (first < plan->tasks.size() && plan->tasks.size() - first > count)
    page["plan-tasks"].push_back(Format("{}-{}", first + count, IdOf(request)));
  return page;
}

Reply Plan(const RequestContext& context) {
  Json request = context.Body();
  const Table table = Open(context);
  request.erase("select");
  if (FindMember(request, "snapshot-id") == nullptr && FindMember(request, "end-snapshot-id") == nullptr) {
    SetIfPresent(request, "snapshot-id", table.metadata().Head());
    request["use-snapshot-schema"] = false;
  }
  Json page = PageOf(context, table, request, 0);
  page["status"] = "completed";
  page["plan-id"] = IdOf(request);
  return Reply::Of(page);
}

Reply FetchResult(const RequestContext& context) {
  const Table table = Open(context);
  const auto request = RequestOf(*context.Parameter("{plan-id}"));
  if (!request) return Reply::Of(rest::ErrorReply{404, "NoSuchPlanIdException", "there is no such plan"});
  Json page = PageOf(context, table, *request, 0);
  page["status"] = "completed";
  return Reply::Of(page);
}

Reply Cancel(const RequestContext& context) {
  std::ignore = context.Entry();
  return Reply::NoContent();
}

Reply FetchTasks(const RequestContext& context) {
  const std::vector<std::string> parts = Split(context.Body().at("plan-task").get<std::string>(), '-');
  const Table table = Open(context);
  const auto first = parts.size() == 2 ? ParseNumber<size_t>(parts[0]) : std::nullopt;
  const auto request = first ? RequestOf(parts[1]) : std::nullopt;
  if (!first || !request)
    return Reply::Of(rest::ErrorReply{404, "NoSuchPlanTaskException", "there is no such plan task"});
  return Reply::Of(PageOf(context, table, *request, *first));
}

}  // namespace

std::vector<Route> PlanRoutes() {
  using enum RequiredAccess;
  return {{"POST /v1/{prefix}/namespaces/{namespace}/tables/{table}/plan", "plan-scan", kSelect, Plan},
          {"GET /v1/{prefix}/namespaces/{namespace}/tables/{table}/plan/{plan-id}", "plan-scan", kSelect, FetchResult},
          {"DELETE /v1/{prefix}/namespaces/{namespace}/tables/{table}/plan/{plan-id}", "cancel-plan", kSelect, Cancel},
          {"POST /v1/{prefix}/namespaces/{namespace}/tables/{table}/tasks", "plan-scan", kSelect, FetchTasks}};
}

}  // namespace tarn
