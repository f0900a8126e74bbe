#include "tarn/server/rest/storage_access.h"

// Credential vending and remote signing, as Iceberg's REST protocol spells them.

#include "tarn/base/base64.h"
#include "tarn/base/digest.h"
#include "tarn/base/format.h"
#include "tarn/base/json.h"
#include "tarn/base/text.h"
#include "tarn/catalog/definer_views.h"
#include "tarn/catalog/encryption/table_keys.h"
#include "tarn/catalog/hive_table.h"
#include "tarn/catalog/mount/mounts.h"
#include "tarn/catalog/rest/token_properties.h"
#include "tarn/format/iceberg_json.h"
#include "tarn/format/metadata/encryption_rules.h"
#include "tarn/server/rest/mounted_request.h"

namespace tarn {
namespace {

using Mode = VendingSettings::Mode;

Vendor& VendorFor(const RequestContext& context) {
  ServedCatalog& served = context.served();
  return served.auth && served.auth->vendor.mode() != Mode::kOff ? served.auth->vendor : served.signer;
}

/// A client that asks for nothing gets keys, since Spark and Flink do not ask.
Mode ModeFor(const RequestContext& context) {
  if (context.request().is_from_worker) return VendorFor(context).mode();
  if (!context.served().auth) return Mode::kOff;
  const Mode mode = context.served().auth->vendor.mode();
  const std::string_view asked = context.request().Header(rest::kDelegationHeader);
  return mode == Mode::kKeys && asked.contains("remote-signing") && !asked.contains("vended-credentials")
             ? Mode::kSigning
             : mode;
}

std::string PathOf(const RequestContext& context, const Namespace& space, std::string_view kind,
                   const std::string& name) {
  return Format("v1/{}/namespaces/{}/{}/{}", context.served().settings.name, UrlEncode(rows::Key(space)), kind,
                UrlEncode(name));
}

Properties KeysAsConfig(const AwsKeys& keys) {
  return {{"s3.access-key-id", keys.id},
          {"s3.secret-access-key", keys.secret},
          {"s3.session-token", keys.token},
          {"s3.session-token-expires-at-ms", std::to_string(keys.expires_ms)}};
}

void OpenToWorker(const HttpRequest& request, const StorageScope& scope) {
  const bool may_write = scope.write_refusal.empty();
  for (const Location& folder : scope.own_folders()) request.open_to_worker(folder.uri(), may_write);
  for (const auto& folder : scope.cloud_folders) {
    if (!folder.is_adopted) request.open_to_worker(folder.uri(), may_write);
  }
  for (size_t i = 0; i < scope.local_folders.size(); ++i)
    request.open_to_worker(scope.local_folders[i].uri(),
                           may_write && i + scope.local_adopted < scope.local_folders.size());
}

/// The value of rest::kKeysKey.
std::string UnwrappedKeys(const TableMetadata& table, const Environment& environment) {
  Json keys = Json::array();
  for (const EncryptedKey& key : KeyEncryptionKeys(table)) {
    Json& item = keys.emplace_back(ToJson(key));
    try {
      item["key"] = ToBase64(TableKeys(table, environment).Unwrap(key));
    } catch (const Error& error) {
      item["refusal"] = error.what();  // The table can still be described or dropped.
    }
  }
  return keys.dump();
}

/// `path` is the prefix of the routes that renew credentials and sign requests. `config` is added to the result's.
StorageAccess DescribeAccess(const RequestContext& context, Mode mode, const StorageScope& scope,
                             const std::string& path, Properties config = {}) {
  const bool is_worker = context.request().is_from_worker;
  if (scope.folders.empty() && scope.cloud_folders.empty() && !is_worker) return {};
  Vendor& vendor = VendorFor(context);
  const std::string* views = context.Parameter(kThroughViewsParameter);
  const std::string query = views != nullptr ? Format("?{}={}", kThroughViewsParameter, UrlEncode(*views)) : "";
  std::vector<Location> folders = scope.folders;
  if (!folders.empty()) {
    const S3Settings store = vendor.store(scope);
    config.insert({{"client.region", store.region}, {"s3.region", store.region}});
    if (!store.endpoint.empty()) config.insert({{"s3.endpoint", store.endpoint}, {"s3.path-style-access", "true"}});
  }
  if (is_worker) {
    folders.append_range(scope.local_folders);
    config[rest::kRulesKey] = ArrayOf(scope.rules, rest::RuleToJson).dump();
    config.insert({{rest::kRefusalPrefix + "insert", scope.row_refusals.insert},
                   {rest::kRefusalPrefix + "update", scope.row_refusals.update},
                   {rest::kRefusalPrefix + "delete", scope.row_refusals.remove}});
    OpenToWorker(context.request(), scope);
  }
  StorageAccess access;
  Json credentials = Json::array();
  if (mode == Mode::kKeys && !scope.folders.empty() && vendor.gives_keys(scope)) {
    const auto lease = vendor.Keys(scope);
    access.renew_ms = lease->renew_ms;
    config.merge(KeysAsConfig(lease->keys));
    config["client.refresh-credentials-endpoint"] = path + "/credentials" + query;
    for (const Location& folder : scope.folders)
      credentials.push_back({{"prefix", folder.uri() + '/'}, {"config", config}});
  } else if (!scope.folders.empty()) {
    config.insert({{"s3.remote-signing-enabled", "true"},
                   {"signer.endpoint", path + "/sign" + query},
                   {"s3.signer", "S3V4RestSigner"},
                   {"s3.signer.endpoint", path + "/sign" + query},
                   {"py-io-impl", "pyiceberg.io.fsspec.FsspecFileIO"}});
  }
  for (const StorageScope::CloudFolder& folder : scope.cloud_folders) {
    folders.push_back(folder);
    if (!is_worker && vendor.mode() != Mode::kKeys) continue;
    if (!vendor.tokens().Refusal(folder).empty()) {
      access.renew_ms = std::min(access.renew_ms, context.environment().clock.NowMs() + 60'000);
      if (is_worker) config[rest::kFileSignerKey] = Format("{}/sign{}", path, query);
      continue;
    }
    const auto token = vendor.tokens().Token(scope, folder);
    access.renew_ms = std::min(access.renew_ms, token->renew_ms);
    Properties own = TokenProperties(folder, *token);
    if (!token->token.empty()) own[RefreshProperty(folder)] = Format("{}/credentials{}", path, query);
    if (!token->token.empty()) credentials.push_back({{"prefix", folder.uri() + '/'}, {"config", own}});
    config.merge(own);
  }
  config[rest::kFoldersKey] = JoinEach(folders, "\n", &Location::uri);
  if (!scope.write_refusal.empty()) config[rest::kWriteRefusalKey] = scope.write_refusal;
  access.members = R"("config":)" + Json(config).dump();
  if (!credentials.empty()) access.members += R"(,"storage-credentials":)" + credentials.dump();
  access.tag = '-' + Sha256(access.members).substr(0, 32);
  return access;
}

StorageScope ScopeOfMounted(const RequestContext& context, const TableName& name, const Location& folder,
                            MountedUse use) {
  const Caller& caller = context.caller();
  StorageScope scope{caller.self().name};
  if (IsVendable(context, folder)) scope.Add(folder);
  if (use == MountedUse::kRead)
    scope.write_refusal = Format("{} is not an Iceberg table, and is only read", name.ToString());
  if (use == MountedUse::kTable) scope.LimitWrites(caller, name, MountedKey(name), context.client());
  return scope;
}

StorageScope ScopeOfNewTable(const RequestContext& context, const Namespace& space, const Location& folder) {
  if (IsMounted(context, space)) {
    RequireFreshMountedFolder(context, space, folder);
    return ScopeOfMounted(context, {space, ""}, folder, MountedUse::kCreated);
  }
  context.served().location_policy.CheckUnderRoot(folder.uri());
  return StorageScope::OfNewTable(*context.catalog().database().Take(), context.caller(), context.catalog().warehouse(),
                                  space, folder);
}

/// The catalog's database tells this sooner than the table's metadata file does.
bool IsEncrypted(Database& database, const std::string& table_id) {
  return !database.Run("SELECT 1 FROM encrypted_tables WHERE table_id = $1", table_id).empty();
}

StorageScope ScopeOfTable(const RequestContext& context, Database& database, const Caller& caller,
                          const TableName& name, const std::string& id) {
  StorageScope scope = StorageScope::OfTable(database, caller, name, id, context.client());
  // Another engine would leave clear files in the folder before its commit was refused.
  if (!context.is_from_tarn() && IsEncrypted(database, id))
    scope.write_refusal = "the table is encrypted, and only Tarn writes it";
  return scope;
}

StorageScope ScopeOf(const RequestContext& context) {
  if (context.names_relation() && context.is_mounted()) {
    const auto reader = ReadMounted(context);
    if (const auto record = reader->FindHiveTable(context.name()))
      return ScopeOfMounted(context, context.name(), Location(record->storage.location), MountedUse::kRead);
    return ScopeOfMounted(context, context.name(), Location(reader->LoadTable(context.name()).metadata->location),
                          MountedUse::kTable);
  }
  if (context.names_relation()) {
    const std::string id = context.Entry().id;
    return ScopeOfTable(context, *context.catalog().database().Take(), context.caller(), context.name(), id);
  }
  const auto folder = FromHex(*context.Parameter("{folder}"));
  if (!folder || !IsValidUtf8(*folder))
    throw Error(ErrorKind::kInvalidInput, "the folder is not one that this catalog gave");
  return ScopeOfNewTable(context, context.space(), Location(*folder));
}

// Iceberg Java's client accepts exactly one credential for each store.
Reply Renew(const RequestContext& context) {
  const StorageScope scope = ScopeOf(context);
  Json credentials = Json::array();
  if (context.served().auth && context.served().auth->vendor.gives_keys(scope) && !scope.folders.empty())
    credentials.push_back({{"prefix", scope.folders[0].uri() + '/'},
                           {"config", KeysAsConfig(context.served().auth->vendor.Keys(scope)->keys)}});
  std::set<std::string_view> schemes;
  const bool gets_tokens = context.request().is_from_worker ||
                           (context.served().auth && context.served().auth->vendor.mode() == Mode::kKeys);
  for (const StorageScope::CloudFolder& folder : scope.cloud_folders) {
    if (gets_tokens && (context.is_from_tarn() || schemes.insert(folder.scheme()).second))
      credentials.push_back({{"prefix", folder.uri() + '/'},
                             {"config", TokenProperties(folder, *VendorFor(context).tokens().Token(scope, folder))}});
  }
  return Reply::Of({{"storage-credentials", credentials}});
}

Reply Sign(const RequestContext& context) {
  const StorageScope scope = ScopeOf(context);
  if (context.request().is_from_worker && context.Body().contains("location")) {
    const Location file(context.Body().at("location").get<std::string>());
    return Reply::Of({{"config", TokenProperties(file, VendorFor(context).tokens().SignFile(scope, file))}});
  }
  if (ModeFor(context) == Mode::kOff || scope.folders.empty())
    throw Error(ErrorKind::kUnsupported, "this catalog signs no requests for this table");
  const Json body = context.Body();
  S3Request request{.method = body.at("method"),
                    .url = body.at("uri"),
                    .body = OptionalMember<std::string>(body, "body").value_or("")};
  for (const auto& item : body.at("headers").items())
    request.headers[Lower(item.key())] = Join(item.value().get<std::vector<std::string>>(), ",");
  const S3Request result = VendorFor(context).Sign(scope, request);
  Json headers;
  for (const auto& [name, value] : result.headers) headers[name].push_back(value);
  return Reply::Of({{"uri", result.url}, {"headers", headers}});
}

// Wrapping a key reveals nothing of the master key.
Reply WrapKey(const RequestContext& context) {
  if (!context.request().is_from_worker) context.caller().RequireAdministrator("wrap a key");
  const Json body = context.Body();
  const std::string key = FromBase64(body.at("key").get<std::string>()).value_or("");
  return Reply::Of({{"wrapped", ToBase64(context.environment().keys.Wrap(body.at("key-id"), key))}});
}

}  // namespace

std::shared_ptr<const StorageAccess> AccessToTable(const RequestContext& context, const Reply& reply,
                                                   bool cached_only) {
  static const auto kNone = std::make_shared<const StorageAccess>();
  const Mode mode = ModeFor(context);
  if (mode == Mode::kOff || !reply.vends_for) return kNone;
  const TableName& name = *reply.vends_for;
  if (context.request().is_from_worker && context.request().method == "GET") {
    // Vending may have to wait for a token service, and unwrapping for a key service.
    const std::string id = context.Entry().id;
    const bool is_encrypted = IsEncrypted(*context.catalog().database().Take(), id);
    if (cached_only && (is_encrypted || IsObjectStoreUri(reply.table_file))) return nullptr;
    Properties keys;
    if (is_encrypted)
      keys[rest::kKeysKey] = UnwrappedKeys(*context.catalog().files().Read(reply.table_file), context.environment());
    return std::make_shared<const StorageAccess>(DescribeAccess(
        context, mode, ScopeOf(context), PathOf(context, name.space, "tables", name.name), std::move(keys)));
  }
  if (!IsObjectStoreUri(reply.table_file)) return kNone;
  if (context.request().method != "GET") {
    // The table has just been created, so the caller's grants are read again to include its ownership.
    try {
      const auto database = context.catalog().database().Take();
      const Caller owner(*database, context.caller().self());
      const Caller& caller = context.caller().is_administrator() ? context.caller() : owner;
      const StorageScope scope =
          ScopeOfTable(context, *database, caller, name,
                       caller.RequireRelation(*database, Privilege::kSelect, Relation::kTable, name).id);
      return std::make_shared<const StorageAccess>(
          DescribeAccess(context, mode, scope, PathOf(context, name.space, "tables", name.name)));
    } catch (const Error&) {
      return kNone;  // The table was still created, and loading it will report the problem.
    }
  }
  // A table gains a folder only with a new metadata file.
  const Caller& caller = context.caller();
  const std::string key = Format("{}{:d}{:d} {}\n{}\n{}", std::to_underlying(mode), context.is_from_tarn(),
                                 caller.Has(Privilege::kModify, name.space, context.Entry().id), caller.self().name,
                                 name.ToString(), reply.table_file);
  LruCache<StorageAccess>& accesses = context.served().auth->accesses;
  if (auto known = accesses.Find(key); known && context.environment().clock.NowMs() < known->renew_ms) return known;
  if (cached_only) return nullptr;
  auto access = std::make_shared<const StorageAccess>(
      DescribeAccess(context, mode, ScopeOf(context), PathOf(context, name.space, "tables", name.name)));
  accesses.Insert(key, access, key.size() + access->members.size());
  return access;
}

StorageAccess AccessToNewTable(const RequestContext& context, const Namespace& space, const Location& folder) {
  const Mode mode = ModeFor(context);
  if (mode == Mode::kOff) return {};
  return DescribeAccess(context, mode, ScopeOfNewTable(context, space, folder),
                        PathOf(context, space, "folders", ToHex(folder.uri())));
}

bool IsVendable(const RequestContext& context, const Location& folder) {
  try {
    context.served().location_policy.CheckUnderRoot(folder.uri());
  } catch (const Error&) {
    return false;
  }
  return !folder.Contains(context.catalog().warehouse()) &&
         rows::OverlappingTables(*context.catalog().database().Take(), folder).empty();
}

StorageAccess AccessToMounted(const RequestContext& context, const TableName& name, const Location& folder,
                              MountedUse use) {
  const Mode mode = ModeFor(context);
  if (mode == Mode::kOff) return {};
  return DescribeAccess(context, mode, ScopeOfMounted(context, name, folder, use),
                        PathOf(context, name.space, "tables", name.name));
}

std::vector<Route> StorageRoutes() {
  using enum RequiredAccess;
  return {{"GET /v1/{prefix}/namespaces/{namespace}/tables/{table}/credentials", "renew-credential", kSelect, Renew},
          {"POST /v1/{prefix}/namespaces/{namespace}/tables/{table}/sign", "sign", kSelect, Sign},
          {"GET /v1/{prefix}/namespaces/{namespace}/folders/{folder}/credentials", "renew-credential", kAnyPrivilege,
           Renew},
          {"POST /v1/{prefix}/namespaces/{namespace}/folders/{folder}/sign", "sign", kAnyPrivilege, Sign},
          {rest::kWrapKeyEndpoint, "wrap-key", kSignedIn, WrapKey}};
}

}  // namespace tarn
