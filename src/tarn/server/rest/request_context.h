#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tarn/access/caller.h"
#include "tarn/catalog/rest_json.h"
#include "tarn/net/http_server.h"
#include "tarn/server/served_catalog.h"

namespace tarn {

/// A route's answer. For a table or view, it holds only the location of the metadata file, so that it is small enough
/// to save in an idempotency record. Respond() adds the metadata.
struct Reply {
  int status = 200;
  std::string body;
  std::string table_file;
  std::string view_file;

  /// The table whose vended credentials or signing settings are to be added to the response.
  std::optional<TableName> vends_for;

  [[nodiscard]] static Reply Of(const Json& json) { return {.body = json.dump()}; }
  [[nodiscard]] static Reply Of(const rest::ErrorReply& error) { return {error.status, error.Body()}; }
  [[nodiscard]] static Reply NoContent() { return {.status = 204}; }
};

using Parameters = std::map<std::string, std::string, std::less<>>;

/// The privilege that a caller needs before a route runs. Whatever its rule, a route also lists only what the caller
/// may see, and commits only what the caller may change.
enum class RequiredAccess : uint8_t {
  kSignedIn,
  kAnyPrivilege,  ///< Any privilege on, above or under the path's namespace.
  // A privilege on the path's table or view, or else on its namespace.
  kSelect,
  kModify,
  kAlter,
  kDrop,
  kCreate,
  kAdministrator,
};

/// One request to a route of a catalog.
class RequestContext {
 public:
  /// `parameters` has the query's parameters and the path's, whose names are in braces, such as `{table}`.
  RequestContext(const HttpRequest& request, Parameters parameters, ServedCatalog& served, const Caller& caller)
      : request_(request), parameters_(std::move(parameters)), served_(served), caller_(caller) {}

  [[nodiscard]] const Caller& caller() const { return caller_; }
  [[nodiscard]] Client client() const { return request_.is_from_worker ? Client::kSqlWorker : Client::kEngine; }
  [[nodiscard]] const Parameters& parameters() const { return parameters_; }

  /// Throws Denied or NoSuchName unless the caller meets `rule`.
  void Check(RequiredAccess rule) const;
  /// Throws Denied or NoSuchName unless the caller may make `changes`. Commit() also checks this.
  void Authorize(std::span<const CatalogChange> changes) const;
  void Authorize(const CatalogChange& change) const { Authorize({&change, 1}); }

  /// Returns the audit event for this request, with the action left empty.
  [[nodiscard]] AuditEvent Event() const;
  /// Whether the request made changes, which are then already in the audit log with one entry each.
  [[nodiscard]] bool is_audited() const { return is_audited_; }
  void Audit(Database& database, std::span<const CatalogChange> changes) const;
  void MarkAudited() const { is_audited_ = true; }

  [[nodiscard]] const HttpRequest& request() const { return request_; }
  [[nodiscard]] ServedCatalog& served() const { return served_; }
  [[nodiscard]] DatabaseCatalog& catalog() const { return served_.catalog; }
  [[nodiscard]] const Environment& environment() const { return served_.caches.environment; }

  /// Returns null if the request has no such parameter.
  [[nodiscard]] const std::string* Parameter(std::string_view name) const;

  // These throw Error (kInvalidInput) if what they read is malformed.
  [[nodiscard]] Json Body() const;
  [[nodiscard]] Namespace space() const;
  [[nodiscard]] Relation kind() const { return Parameter("{view}") != nullptr ? Relation::kView : Relation::kTable; }
  [[nodiscard]] bool names_relation() const {
    return Parameter("{table}") != nullptr || Parameter("{view}") != nullptr;
  }
  [[nodiscard]] TableName name() const;

  /// Whether the path's namespace is, or lies in, a mounted catalog.
  [[nodiscard]] bool is_mounted() const;
  /// Whether the client says that it is Tarn. Nothing that it may not do should depend on this.
  [[nodiscard]] bool is_from_tarn() const { return !request().Header(rest::kClientHeader).empty(); }
  /// Returns the name that `body` gives to a new table or view in the path's namespace.
  [[nodiscard]] TableName NameIn(const Json& body) const;

  /// Returns the catalog's entry for the path's table or view, on which the caller must have SELECT. Throws Error
  /// (kUnsupported) for a table of a mounted catalog, which has no entry.
  [[nodiscard]] rows::Entry Entry() const;

  /// Commits `changes` and returns `reply`. An empty reply with status 200 is filled in with the table or view that was
  /// written. If the request has an idempotency key, the reply is saved in the same database transaction.
  [[nodiscard]] Reply Commit(std::span<const CatalogChange> given, Reply reply = {}) const;
  [[nodiscard]] Reply Commit(const CatalogChange& change, Reply reply = {}) const {
    return Commit({&change, 1}, std::move(reply));
  }

  /// Lists one page of the names in `space` that the caller may see, or all of them if the request does not use paging.
  /// With no `kind`, it lists namespaces.
  [[nodiscard]] Reply List(const Namespace& space, std::optional<Relation> kind) const;

 private:
  const HttpRequest& request_;
  Parameters parameters_;
  ServedCatalog& served_;
  const Caller& caller_;
  mutable std::optional<rows::Entry> entry_;  ///< The entry that was authorized, kept in case its name is reused.
  mutable bool is_audited_ = false;
};

struct Route {
  Route(std::string_view its_endpoint, const char* its_action, RequiredAccess its_rule,
        Reply (*its_answer)(const RequestContext&), bool is_quick = false)
      : endpoint(its_endpoint), action(its_action), rule(its_rule), answer(its_answer), quick(is_quick) {}

  std::string_view endpoint;  ///< As in `GET /v1/{prefix}/namespaces`.
  const char* action;         ///< For the audit log.
  RequiredAccess rule;
  Reply (*answer)(const RequestContext&);
  bool quick;  ///< The route only reads one database row, so a network thread may answer it.
};

[[nodiscard]] std::vector<Route> NamespaceRoutes();
[[nodiscard]] std::vector<Route> RelationRoutes();
[[nodiscard]] std::vector<Route> TableRoutes();
[[nodiscard]] std::vector<Route> ViewRoutes();
[[nodiscard]] std::vector<Route> PlanRoutes();
[[nodiscard]] std::vector<Route> StorageRoutes();
[[nodiscard]] std::vector<Route> AccessRoutes();
[[nodiscard]] std::vector<Route> ScimRoutes();
[[nodiscard]] std::vector<Route> MaintenanceRoutes();
[[nodiscard]] std::vector<Route> MountRoutes();
[[nodiscard]] std::vector<Route> ConsoleRoutes();

}  // namespace tarn
