#include "tarn/access/explanation.h"

#include <algorithm>
#include <functional>

#include "tarn/access/listings.h"
#include "tarn/base/format.h"
#include "tarn/base/text.h"
#include "tarn/catalog/mount/mounts.h"

namespace tarn {
namespace {

/// The storage access that an engine would be given.
class Vended final : public Delegation {
 public:
  Vended(Vendor& vendor, StorageScope scope) : vendor_(vendor), scope_(std::move(scope)) {}

  S3Settings settings() override { return vendor_.store(scope_); }
  AwsKeys CurrentKeys() override { return vendor_.gives_keys(scope_) ? vendor_.Keys(scope_)->keys : AwsKeys(); }
  std::map<std::string, std::string> Sign(const S3Request& request) override {
    return vendor_.Sign(scope_, request).headers;
  }
  StoreToken TokenFor(const Location& /*file*/) override {
    return *vendor_.tokens().Token(scope_, scope_.cloud_folders.at(0));
  }
  /// Never refuses a write itself, so that the object store's answer is what gets tested.
  std::string WriteRefusal() override { return ""; }

 private:
  Vendor& vendor_;
  StorageScope scope_;
};

void TryStorage(Vendor& vendor, const StorageScope& scope, const Location& metadata_file, Listing& listing) {
  const Location& folder = metadata_file.scheme() == kS3Scheme ? scope.folders.at(0) : scope.cloud_folders.at(0);
  RemoteStore store(size_t{4} << 20);
  const auto vended = std::make_shared<Vended>(vendor, scope);
  for (const Location& tried : {folder, metadata_file.Parent(), folder.Parent()}) store.Delegate(tried, vended);
  const auto attempt = [&](const char* check, bool expected, const std::string& action,
                           const std::function<void()>& work) {
    std::string failure;
    try {
      work();
    } catch (const Error& error) {
      failure = error.what();
    }
    const bool allowed = failure.empty();
    std::string reason = allowed ? action + " worked" : action + " was refused";
    if (allowed != expected)
      reason = "FAULT: " + (allowed ? reason + ", but the credential should not allow it" : failure);
    listing.rows.push_back({check, allowed ? "yes" : "no", reason});
    return allowed;
  };
  if (!attempt("storage: read", true, "reading " + metadata_file.uri(),
               [&] { std::ignore = store.Open(metadata_file); }))
    return;
  attempt("storage: write", scope.write_refusal.empty(), "writing and deleting a file in " + folder.uri(), [&] {
    const Location probe = folder / ("_probe-" + SystemRandom().Uuid());
    store.Put(probe, "probe");
    store.Delete({&probe, 1});
  });
  attempt("storage: other tables", false, "listing " + folder.Parent().uri(),
          [&] { store.List(folder.Parent(), [](const Location&) { return false; }); });
}

std::string Chain(const Caller& caller, size_t role) {
  std::string chain = caller.roles()[role].principal.subject().ToSql();
  while (role != 0) {
    role = caller.roles()[role].member;
    chain = Format("{} in {}", caller.roles()[role].principal.subject().ToSql(), chain);
  }
  return chain;
}

/// Names the grants that give the caller `privilege`. Empty if there are none.
std::string Reason(const Caller& caller, Privilege privilege, const std::vector<StoredGrant>& grants) {
  std::vector<std::string> reasons;
  for (size_t role = 0; role < caller.roles().size(); ++role) {
    for (const StoredGrant& grant : grants) {
      if (grant.principal_id == caller.roles()[role].principal.id && Includes(grant.privilege, privilege))
        reasons.push_back(
            Format("{} has {} on {}", Chain(caller, role), WordFor(grant.privilege), grant.on.object.ToSql()));
    }
  }
  return Join(reasons, "; ");
}

}  // namespace

Listing Explain(DatabasePool::Connection database, const Caller& caller, const std::optional<Subject>& who,
                const Securable& object, Vendor* vendor) {
  const bool about_self =
      !who || (who->kind != PrincipalKind::kGroup && EqualsIgnoringCase(who->name, caller.self().name));
  const FoundObject found =
      FindObject(*database, caller, about_self ? std::nullopt : std::optional(Privilege::kOwnership), object);
  const Caller subject =
      about_self ? caller : Caller(*database, directory::Require(*database, who.value_or(Subject())));
  if (subject.self().id.empty())
    throw Error(ErrorKind::kInvalidInput, "nobody is signed in; name a user, service or group");

  const Subject name = subject.self().subject();
  Listing listing{{"check", "allowed", "reason"}};
  if (!subject.self().enabled) {
    listing.rows.push_back({"sign in", "no", "needs " + AccessChange{AccessChange::Action::kEnable, name}.ToSql()});
    return listing;
  }
  const std::vector<StoredGrant> grants = ReadGrants(*database, found);
  if (const auto rules = subject.RulesOn(found.object.space, found.id); !rules.empty()) {
    const std::string reason = Reason(subject, Privilege::kSelect, grants);
    listing.rows.push_back(
        {"queries in Tarn's SQL", reason.empty() ? "no" : "yes", reason.empty() ? "needs SELECT" : reason});
    listing.rows.push_back({"anything else", "no", "it is under the rules " + JoinEach(rules, ", ", &RowRule::name)});
    return listing;
  }
  const bool may_modify = subject.Has(Privilege::kModify, found.object.space, found.id);
  const bool is_limited = !may_modify && subject.MayChangeSomeRows(found.object.space, found.id);
  for (const std::string_view word : kPrivilegeWords) {
    const auto privilege = FromWord<Privilege>(kPrivilegeWords, word);
    if (privilege == Privilege::kCreate && found.object.is_relation()) continue;
    std::string reason = Reason(subject, privilege, grants);
    if (std::ranges::contains(kRowPrivileges, privilege) && !is_limited) continue;
    if (privilege == Privilege::kModify && reason.empty() && may_modify) reason = "it has INSERT, UPDATE and DELETE";
    const AccessChange grant{
        .action = AccessChange::Action::kGrant, .who = name, .privilege = privilege, .object = found.object};
    listing.rows.push_back(
        {std::string(word), reason.empty() ? "no" : "yes", reason.empty() ? "needs " + grant.ToSql() : reason});
  }

  const TableName table{found.object.space, found.object.name};
  if (vendor == nullptr || found.object.kind != ObjectKind::kTable ||
      !subject.Has(Privilege::kSelect, table.space, found.id))
    return listing;
  if (IsMounted(*database, table.space)) return listing;
  const StorageScope scope = StorageScope::OfTable(*database, subject, table, found.id);
  const Location metadata_file(rows::Require(*database, Relation::kTable, table).metadata_file);
  database.reset();
  const bool is_in_s3 = metadata_file.scheme() == kS3Scheme;
  if (metadata_file.is_local() || vendor->mode() == VendingSettings::Mode::kOff ||
      (!is_in_s3 && vendor->mode() == VendingSettings::Mode::kSigning))
    listing.rows.push_back(
        {"storage", "unknown", "no credential is vended for this table, so an engine needs its own way to the files"});
  else if (const std::string refusal = is_in_s3 ? "" : vendor->tokens().Refusal(scope.cloud_folders.at(0));
           !refusal.empty())
    listing.rows.push_back({"storage", "unknown", refusal});
  else
    TryStorage(*vendor, scope, metadata_file, listing);
  return listing;
}

}  // namespace tarn
