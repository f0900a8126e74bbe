#include "tarn/access/vending/storage_scope.h"

#include <algorithm>

#include "tarn/access/change_rules.h"
#include "tarn/base/format.h"
#include "tarn/base/json.h"

namespace tarn {

void StorageScope::Add(Location folder, bool is_adopted) {
  if (folder.scheme() == kAzureScheme || folder.scheme() == kGcsScheme) {
    cloud_folders.push_back({std::move(folder), is_adopted});
    return;
  }
  if (is_adopted) ++(folder.scheme() == kS3Scheme ? adopted : local_adopted);
  (folder.scheme() == kS3Scheme ? folders : local_folders).push_back(std::move(folder));
}

void StorageScope::LimitWrites(const Caller& caller, const TableName& name, const std::string& id, Client client) {
  const auto refusal = [&](Privilege privilege) -> std::string {
    if (caller.Has(privilege, name.space, id)) return "";
    return Denied(caller.self().subject(), privilege, Securable::Of(Relation::kTable, name)).what();
  };
  write_refusal = refusal(Privilege::kModify);
  if (client == Client::kEngine || !caller.MayChangeSomeRows(name.space, id)) return;
  write_refusal.clear();
  row_refusals = {refusal(Privilege::kInsert), refusal(Privilege::kUpdate), refusal(Privilege::kDelete)};
}

StorageScope StorageScope::OfTable(Database& database, const Caller& caller, const TableName& name,
                                   const std::string& id, Client client) {
  StorageScope scope{.principal = caller.self().name, .rules = {std::from_range, caller.RulesOn(name.space, id)}};
  for (Location& folder : rows::Folders(database, id)) scope.Add(std::move(folder));
  for (Location& folder : rows::AdoptedFolders(database, id)) scope.Add(std::move(folder), /*is_adopted=*/true);
  scope.LimitWrites(caller, name, id, client);
  return scope;
}

StorageScope StorageScope::OfNewTable(Database& database, const Caller& caller, const Location& warehouse,
                                      const Namespace& space, const Location& folder) {
  for (const Database::Row& row : database.Run(
           "SELECT namespace, name, id FROM locations JOIN tables ON id = owner WHERE location = $1 AND is_view = 0",
           folder.uri())) {
    const TableName name{rows::FromKey(row[0]), row[1]};
    if (caller.Has(Privilege::kSelect, name.space, row[2])) return OfTable(database, caller, name, row[2]);
  }
  caller.Require(Privilege::kCreate, Securable::Of(space));
  RequireFreshFolder(database, caller, warehouse, folder.uri());
  StorageScope scope{caller.self().name};
  scope.Add(folder);
  return scope;
}

std::optional<std::string> StorageScope::Policy(std::string_view partition, bool with_kms) const {
  constexpr size_t kMaxPolicyCharacters = 2048;
  const auto arn = [&](const std::string& path) { return Format("arn:{}:s3:::{}", partition, path); };
  std::map<std::string, Json> prefixes;
  Json readable;
  Json writable;
  Json metadata;
  for (const Location& folder : folders) {
    if (folder.uri().find_first_of("*?") != std::string::npos || folder.uri().contains("${")) return std::nullopt;
    const std::string files = folder.path() + "/*";
    prefixes[folder.bucket()].push_back(files.substr(folder.bucket().size() + 1));
    const bool writes = write_refusal.empty() && std::ranges::contains(own_folders(), folder);
    (writes ? writable : readable).push_back(arn(files));
    if (writes) metadata.push_back(arn(Format("{}{}*", files, kMetadataSuffix)));
  }
  Json statements = Json::array();
  const auto add = [&](const char* effect, const Json& actions, const Json& resources, const Json& patterns = {}) {
    if (resources.is_null()) return;
    statements.push_back({{"Effect", effect}, {"Action", actions}, {"Resource", resources}});
    if (!patterns.is_null()) statements.back()["Condition"]["StringLike"] = patterns;
  };
  for (const auto& [bucket, listed] : prefixes) add("Allow", "s3:ListBucket", arn(bucket), {{"s3:prefix", listed}});
  add("Allow", "s3:GetObject", readable);
  add("Allow", {"s3:GetObject", "s3:PutObject", "s3:DeleteObject", "s3:AbortMultipartUpload"}, writable);
  add("Deny", "s3:PutObject", metadata);
  if (with_kms)
    add("Allow", writable.is_null() ? Json("kms:Decrypt") : Json{"kms:Decrypt", "kms:GenerateDataKey"}, "*",
        {{"kms:ViaService", "s3.*"}});
  // STS takes only Latin-1, so other characters go as JSON's escapes.
  std::string policy = Json{{"Version", "2012-10-17"}, {"Statement", statements}}.dump(-1, ' ', /*ensure_ascii=*/true);
  return policy.size() <= kMaxPolicyCharacters ? std::optional(std::move(policy)) : std::nullopt;
}

}  // namespace tarn
