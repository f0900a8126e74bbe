#include "tarn/catalog/rest/rest_reader.h"

#include <algorithm>
#include <array>
#include <mutex>
#include <ranges>

#include "tarn/base/format.h"
#include "tarn/base/text.h"
#include "tarn/catalog/definer_views.h"
#include "tarn/catalog/hive_json.h"
#include "tarn/catalog/pages.h"
#include "tarn/format/metadata/metadata_json.h"

namespace tarn {
namespace {

using Names = std::vector<std::string>;

bool IsName(const std::string& name) {
  try {
    CheckName(name);
    return true;
  } catch (const Error&) {
    return false;
  }
}

std::optional<std::string> Spelling(Names all, const std::string& name) {
  std::erase_if(all, [&](const std::string& other) { return !EqualsIgnoringCase(other, name); });
  return ChooseSpelling(all, name);
}

LoadedTable TableIn(const Json& reply, const TableName& name) {
  LoadedTable table{name, reply.at("metadata-location"),
                    std::make_shared<const TableMetadata>(TableFromJson(reply.at("metadata")))};
  Properties config = PropertiesFromJson(reply, "config");
  if (!config.contains(rest::kRulesKey)) return table;
  for (const Json& rule : ParseJson(config[rest::kRulesKey])) table.rules.push_back(rest::RuleFromJson(rule));
  table.row_refusals = {config[rest::kRefusalPrefix + "insert"], config[rest::kRefusalPrefix + "update"],
                        config[rest::kRefusalPrefix + "delete"]};
  table.confined_to.emplace();
  for (const std::string& folder : Split(config[rest::kFoldersKey], '\n')) {
    if (!folder.empty()) table.confined_to->emplace_back(folder);
  }
  return table;
}

class RestReader final : public CatalogReader {
 public:
  RestReader(RestSession& session, LruCache<TaggedTable>& cache, RestDelegations& delegations, std::string query = "")
      : session_(session), cache_(cache), delegations_(delegations), query_(std::move(query)) {}

  std::optional<Namespace> ResolveNamespace(const Namespace& space) override {
    // SQL needs its default schema. It is made when the first table goes into it.
    if (space == Namespace{kDefaultNamespace}) return space;
    Namespace stored;
    for (const std::string& level : space) {
      const auto spelling = Spelling(Children(stored), level);
      if (!spelling) return std::nullopt;
      stored.push_back(*spelling);
    }
    return stored;
  }

  std::optional<TableName> Resolve(Relation kind, const TableName& name) override {
    if (!IsName(name.name)) return std::nullopt;
    // A table that is looked for is about to be loaded, so loading it first saves a call. A damaged one is listed.
    if (kind == Relation::kTable && (tables_.contains(name) || !lists_.contains(session_.Path(kind, name.space)))) {
      try {
        std::ignore = LoadTable(name);
        return name;
      } catch (const Error& error) {
        const bool is_elsewhere = !session_.Offers(rest::kCommitEndpoint) || session_.IsMounted(name.space);
        if (error.kind() == ErrorKind::kIo && is_elsewhere) throw;
        if (FindHiveTable(name)) return name;
      }
    }
    return Spelling(Relations(kind, name.space), name.name).transform([&](const std::string& stored) {
      return TableName{name.space, stored};
    });
  }

  Names ListNamespaces(const Namespace& parent, const std::string& after, size_t limit) override {
    return PageOf(Children(parent), after, limit);
  }

  Names List(Relation kind, const Namespace& space, const std::string& after, size_t limit) override {
    return PageOf(Relations(kind, space), after, limit);
  }

  Properties LoadNamespace(const Namespace& space) override {
    return ReadJson(session_.Get(session_.Path(space)).body,
                    [](const Json& json) { return PropertiesFromJson(json, "properties"); });
  }

  LoadedTable LoadTable(const TableName& name) override {
    if (const auto known = tables_.find(name); known != tables_.end()) return known->second;
    const std::string path = session_.Path(Relation::kTable, name) + query_;
    const auto cached = cache_.Find(path);
    auto reply = session_.Get(path, cached ? cached->etag : "");
    const std::string etag = reply.headers["etag"];
    if (cached && reply.status == 304) return tables_[name] = cached->table;
    // After a commit, many sessions fetch the same version at once. One parses it, and the others wait for that.
    static std::array<std::mutex, 64> parsing;
    const std::scoped_lock lock(parsing.at(std::hash<std::string>()(path) % parsing.size()));
    if (const auto parsed = cache_.Find(path); parsed && parsed != cached && parsed->etag == etag)
      return tables_[name] = parsed->table;
    const LoadedTable table = WithContext([&] { return "table " + name.ToString(); },
                                          [&] {
                                            return ReadJson(reply.body, [&](const Json& json) {
                                              delegations_.Accept(json, path, json.at("metadata").at("location"));
                                              return TableIn(json, name);
                                            });
                                          });
    if (!etag.empty()) cache_.Insert(path, std::make_shared<const TaggedTable>(etag, table), 3 * reply.body.size());
    return tables_[name] = table;
  }

  LoadedView LoadView(const TableName& name) override {
    const auto reply = session_.Get(session_.Path(Relation::kView, name) + query_);
    return WithContext([&] { return "view " + name.ToString(); },
                       [&] {
                         return ReadJson(reply.body, [&](const Json& json) {
                           return LoadedView{name, json.at("metadata-location"),
                                             std::make_shared<const ViewMetadata>(ViewFromJson(json.at("metadata")))};
                         });
                       });
  }

  std::shared_ptr<const HiveTable> FindHiveTable(const TableName& name) override {
    if (!session_.IsMounted(name.space) || tables_.contains(name)) return nullptr;
    const auto [known, is_new] = hive_tables_.try_emplace(name);
    if (!is_new) return known->second;
    const std::string path = session_.Path(Relation::kTable, name) + "/hive";
    try {
      auto table = ReadJson(session_.Get(path).body, [&](const Json& json) {
        auto described = std::make_shared<HiveTable>(HiveTableFromJson(json.at("table")));
        delegations_.Accept(json, path, described->storage.location);
        return described;
      });
      table->partitions = [this, path] {
        return ReadJson(session_.Get(path + "/partitions").body, [](const Json& json) {
          return std::vector<HivePartition>(std::from_range,
                                            json.at("partitions") | std::views::transform(HivePartitionFromJson));
        });
      };
      known->second = std::move(table);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kNotFound && error.kind() != ErrorKind::kForbidden) throw;
    }
    return known->second;
  }

 private:
  const Names& Children(const Namespace& parent) {
    return All("namespaces" + (parent.empty() ? "" : "?parent=" + session_.Key(parent)), "namespaces",
               [&](const Json& space) {
                 // A catalog with no nesting may ignore the parent.
                 return space.size() == parent.size() + 1 ? space.back().get<std::string>() : "";
               });
  }

  const Names& Relations(Relation kind, const Namespace& space) {
    static const Names kNone;
    if (kind == Relation::kView && !session_.Offers("GET /v1/{prefix}/namespaces/{namespace}/views")) return kNone;
    return All(session_.Path(kind, space), "identifiers",
               [](const Json& name) { return name.at("name").get<std::string>(); });
  }

  /// The sorted names on all the pages of a listing; none if what it lists is missing or hidden.
  const Names& All(const std::string& path, const char* key, const std::function<std::string(const Json&)>& name_of) {
    if (const auto known = lists_.find(path); known != lists_.end()) return known->second;
    std::set<std::string> names;
    std::set<std::string> tokens;
    try {
      for (std::string token; tokens.insert(token).second;) {
        token = ReadJson(
            session_.Get(Format("{}{}pageToken={}", path, path.contains('?') ? '&' : '?', UrlEncode(token))).body,
            [&](const Json& page) {
              ForEachItem(page, key, [&](const Json& item) { names.insert(name_of(item)); });
              return OptionalMember<std::string>(page, "next-page-token").value_or("");
            });
      }
    } catch (const Error& error) {
      // Tarn's server, which names the caller, refuses in this way a namespace that the caller may not see.
      const bool hidden = error.kind() == ErrorKind::kForbidden && session_.config().contains(rest::kCallerKey);
      if (error.kind() != ErrorKind::kNotFound && !hidden) throw;
    }
    names.erase("");
    return lists_[path] = Names(std::from_range, names);
  }

  RestSession& session_;
  LruCache<TaggedTable>& cache_;
  RestDelegations& delegations_;
  std::string query_;  ///< Goes after the path of each table or view that is loaded.
  std::map<TableName, LoadedTable> tables_;
  std::map<TableName, std::shared_ptr<const HiveTable>> hive_tables_;
  std::map<std::string, Names> lists_;
};

/// Shows only one view and what that reads, since the caller may not be allowed to list those.
class ViewReader final : public CatalogReader {
 public:
  ViewReader(RestSession& session, LruCache<TaggedTable>& cache, RestDelegations& delegations,
             std::span<const LoadedView> views)
      : reader_(session, cache, delegations,
                Format("?{}={}", kThroughViewsParameter, UrlEncode(ViewStepsToText(views)))),
        view_(views.back()),
        names_(DefinerReads(view_.metadata->version()).value_or(ViewReads())) {
    names_[view_.name] = Relation::kView;
  }

  std::optional<Namespace> ResolveNamespace(const Namespace& space) override {
    for (const TableName& name : std::views::keys(names_)) {
      if (std::ranges::equal(name.space, space, EqualsIgnoringCase)) return name.space;
    }
    return space == Namespace{kDefaultNamespace} ? std::optional(space) : std::nullopt;
  }

  std::optional<TableName> Resolve(Relation kind, const TableName& name) override {
    return Spelling(List(kind, name.space, "", SIZE_MAX), name.name).transform([&](const std::string& stored) {
      return TableName{name.space, stored};
    });
  }

  Names ListNamespaces(const Namespace& /*parent*/, const std::string& /*after*/, size_t /*limit*/) override {
    return {};
  }

  Names List(Relation kind, const Namespace& space, const std::string& after, size_t /*limit*/) override {
    Names names;
    for (const auto& [name, its_kind] : names_) {
      if (its_kind == kind && name.space == space && name.name > after) names.push_back(name.name);
    }
    return names;
  }

  Properties LoadNamespace(const Namespace& /*space*/) override { return {}; }
  LoadedTable LoadTable(const TableName& name) override { return reader_.LoadTable(name); }
  LoadedView LoadView(const TableName& name) override { return name == view_.name ? view_ : reader_.LoadView(name); }

 private:
  RestReader reader_;
  LoadedView view_;
  ViewReads names_;
};

}  // namespace

std::unique_ptr<CatalogReader> ReadRestCatalog(RestSession& session, LruCache<TaggedTable>& cache,
                                               RestDelegations& delegations, std::span<const LoadedView> through) {
  if (!through.empty()) return std::make_unique<ViewReader>(session, cache, delegations, through);
  return std::make_unique<RestReader>(session, cache, delegations);
}

}  // namespace tarn
