#include "tarn/server/rest/request_context.h"

#include <algorithm>
#include <ranges>

#include "tarn/access/change_rules.h"
#include "tarn/base/compression.h"
#include "tarn/base/text.h"
#include "tarn/catalog/mount/mounts.h"
#include "tarn/server/rest/encrypted_commits.h"
#include "tarn/server/rest/idempotency.h"
#include "tarn/server/rest/mounted_request.h"
#include "tarn/server/rest/rebase.h"

namespace tarn {

const std::string* RequestContext::Parameter(std::string_view name) const {
  const auto found = parameters_.find(name);
  return found == parameters_.end() ? nullptr : &found->second;
}

Json RequestContext::Body() const {
  try {
    std::string expanded;
    const bool compressed = request_.Header("content-encoding") == "gzip";
    if (compressed) Decompress(Compression::kGzip, request_.body, kMaxRequestBytes, expanded);
    const std::string& text = compressed ? expanded : request_.body;
    constexpr size_t kMaxValues = 1'000'000;
    Json body = ParseJson(text, kMaxValues);
    if (!body.is_object()) throw Error(ErrorKind::kInvalidInput, "it is no JSON object");
    return body;
  } catch (const Error& error) {
    throw Error(ErrorKind::kInvalidInput, "cannot read the request's body: {}", error.what());
  }
}

Namespace RequestContext::space() const {
  Namespace levels = rows::FromKey(parameters_.at("{namespace}"));
  CheckNamespace(levels);
  return levels;
}

TableName RequestContext::name() const {
  TableName found{space(), parameters_.at(kind() == Relation::kView ? "{view}" : "{table}")};
  CheckName(found.name);
  return found;
}

TableName RequestContext::NameIn(const Json& body) const {
  TableName found{space(), body.at("name")};
  CheckName(found.name);
  return found;
}

rows::Entry RequestContext::Entry() const {
  if (!entry_)
    entry_ = caller_.RequireRelation(*catalog().database().Take(), Privilege::kSelect, kind(), name(),
                                     request_.is_from_worker);
  if (entry_->metadata_file.empty())
    throw Error(ErrorKind::kUnsupported, "this route does not serve the tables of a mounted catalog");
  return *entry_;
}

bool RequestContext::is_mounted() const { return IsMounted(*this, space()); }

void RequestContext::Check(RequiredAccess rule) const {
  const auto require = [&](Privilege privilege) {
    // Whoever may create a table may learn that its name is free, which only a mounted catalog itself can say.
    if (names_relation() && privilege == Privilege::kSelect && space().size() > 1 &&
        caller_.Has(Privilege::kCreate, space()) && !caller_.Has(privilege, space(), MountedKey(name())) &&
        is_mounted() && !ReadMounted(*this)->Resolve(kind(), name()))
      throw NoSuchName(kind(), name());
    if (privilege != Privilege::kCreate && names_relation())
      entry_ =
          caller_.RequireRelation(*catalog().database().Take(), privilege, kind(), name(), request_.is_from_worker);
    else
      caller_.Require(privilege, Securable::Of(space()));
  };
  if (caller_.is_administrator()) return;
  switch (rule) {
    case RequiredAccess::kSignedIn: return;
    case RequiredAccess::kAnyPrivilege: return caller_.RequireAnyPrivilege(*catalog().database().Take(), space());
    case RequiredAccess::kSelect: return require(Privilege::kSelect);
    case RequiredAccess::kModify: return require(Privilege::kModify);
    case RequiredAccess::kAlter: return require(Privilege::kAlter);
    case RequiredAccess::kDrop: return require(Privilege::kDrop);
    case RequiredAccess::kCreate: return require(Privilege::kCreate);
    case RequiredAccess::kAdministrator: return caller_.RequireAdministrator("use this route");
  }
}

void RequestContext::Authorize(std::span<const CatalogChange> changes) const {
  AuthorizeChanges(*catalog().database().Take(), caller_, client(), catalog().warehouse(), changes);
  for (const CatalogChange& change : changes) {
    if (!caller_.is_administrator() && IsMounted(*this, SpaceOf(change))) CheckMountedPaths(*this, {&change, 1});
  }
}

void RequestContext::Audit(Database& database, std::span<const CatalogChange> changes) const {
  if (!served_.auth) return;
  for (AuditEvent event = Event(); const CatalogChange& change : changes) {
    Describe(change, event);
    WriteAudit(database, event, environment().clock.NowMs());
  }
}

AuditEvent RequestContext::Event() const {
  AuditEvent event{.principal = caller_.self().name, .address = request_.peer};
  for (const char* part : {"{namespace}", "{table}", "{view}", "{id}"}) {
    if (const std::string* text = Parameter(part))
      event.object.append(event.object.empty() ? "" : ".").append(*text, 0, 2048);
  }
  std::ranges::replace(event.object, kLevelSeparator, '.');
  return event;
}

Reply RequestContext::Commit(std::span<const CatalogChange> given, Reply reply) const {
  std::vector<CatalogChange> changes(std::from_range, given);
  for (CatalogChange& change : changes) {
    if (auto* table = std::get_if<ChangeTable>(&change); table != nullptr && served_.auth)
      SetAuthor(table->change.updates, caller_.self().name);
  }

  // The first check keeps the server from writing files for an unauthorized caller. The second, in the database
  // transaction, covers names that have come to mean other tables since.
  Authorize(changes);
  const auto is_mounted = [&](const CatalogChange& change) {
    const auto* rename = std::get_if<RenameTable>(&change);
    return IsMounted(*this, SpaceOf(change)) || (rename != nullptr && IsMounted(*this, rename->new_name.space));
  };
  if (std::ranges::any_of(changes, is_mounted)) return CommitMounted(*this, changes, reply);
  const auto authorize = [&](Database& database) {
    AuthorizeChanges(database, caller_, client(), catalog().warehouse(), changes);
  };
  std::set<TableName> tables;
  for (const CatalogChange& change : changes) {
    const auto* table = std::get_if<ChangeTable>(&change);
    if (table == nullptr) continue;
    tables.insert(table->table);
    RequireEncryptedFiles(*this, *table);
  }
  const bool shows_version = reply.status == 200 && reply.body.empty() && reply.table_file.empty();
  const auto apply = [&] {
    catalog().Apply(changes, authorize, [&](Database& database, const DatabaseCatalog::Versions& versions) {
      if (served_.auth) RecordOwner(database, caller_, changes, versions);
      Audit(database, changes);
      if (shows_version)
        (versions.at(0).kind == Relation::kView ? reply.view_file : reply.table_file) = versions[0].file;
      if (!SaveIdempotentReply(database, *this, reply))
        throw Error(ErrorKind::kConflict, "another request has the same idempotency key");
    });
  };
  served_.queue.Run(tables, request_.Header(rest::kClientHeader), [&] { ApplyRebased(*this, changes, apply); });
  MarkAudited();
  return reply;
}

Reply RequestContext::List(const Namespace& space, std::optional<Relation> kind) const {
  constexpr size_t kLargestPage = 10'000;
  size_t limit = INT32_MAX;
  std::string after;
  if (const std::string* token = Parameter("pageToken")) {
    const std::string* size = Parameter("pageSize");
    limit = std::min(size != nullptr ? ParseNumber<size_t>(*size).value_or(0) : kLargestPage, kLargestPage);
    if (limit == 0) throw Error(ErrorKind::kInvalidInput, "pageSize must be a whole number above 0");
    after = FromHex(*token).value_or("\n");
    if (!after.empty())
      WithContext([] { return "the page token is not one of this server's"; }, [&] { CheckName(after); });
  }
  std::vector<std::string> names;
  const auto visible = caller_.Visible(*catalog().database().Take(), space, kind);
  const bool is_mounted = IsMounted(*this, space);
  if (visible) {
    if (visible->empty() && !space.empty() && !is_mounted) rows::RequireNamespace(*catalog().database().Take(), space);
    names.assign_range(std::ranges::subrange(visible->upper_bound(after), visible->end()) |
                       std::views::take(limit + 1));
  } else {
    const auto reader = is_mounted ? ReadMounted(*this) : catalog().Read();
    if (!space.empty()) std::ignore = reader->LoadNamespace(space);
    names = kind ? reader->List(*kind, space, after, limit + 1) : reader->ListNamespaces(space, after, limit + 1);
  }
  const char* key = kind ? "identifiers" : "namespaces";
  Json page = {{key, Json::array()}, {"next-page-token", nullptr}};
  if (names.size() > limit) {
    names.pop_back();
    page["next-page-token"] = ToHex(names.back());
  }
  for (const std::string& item : names) {
    if (kind)
      page[key].push_back(rest::ToJson(TableName{space, item}));
    else
      page[key].emplace_back(space).push_back(item);
  }
  return Reply::Of(page);
}

}  // namespace tarn
