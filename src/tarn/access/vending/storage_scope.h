#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tarn/access/caller.h"
#include "tarn/storage/location.h"

namespace tarn {

/// The folders of one table that one caller may read or write. Only the catalog's database determines them.
struct StorageScope {
  std::string principal;
  std::vector<Location> folders;  ///< The table's folders in S3.
  std::string write_refusal;      ///< Why the caller may not write; empty if writing is allowed.

  size_t adopted = 0;  ///< How many folders at the end of `folders` were adopted. Those are always read-only.

  struct CloudFolder : Location {
    bool is_adopted = false;
  };
  std::vector<CloudFolder> cloud_folders;  ///< The table's folders in Azure or Google Cloud Storage.

  // These are only for SQL workers.
  std::vector<Location> local_folders;
  size_t local_adopted = 0;  ///< As `adopted`, of `local_folders`.
  std::vector<RowRule> rules;
  RowRefusals row_refusals;

  /// Adds `folder` to the list for its kind of storage. The table's own folders come first.
  void Add(Location folder, bool is_adopted = false);

  [[nodiscard]] bool MayWrite(const CloudFolder& folder) const { return write_refusal.empty() && !folder.is_adopted; }

  [[nodiscard]] std::span<const Location> own_folders() const {
    return std::span(folders).first(folders.size() - adopted);
  }

  /// Sets the refusals for the table `id`. Only a SQL worker can be held to INSERT, UPDATE or DELETE alone.
  void LimitWrites(const Caller& caller, const TableName& name, const std::string& id, Client client);

  /// Returns the scope for an existing table. The caller must already be known to have SELECT on it.
  [[nodiscard]] static StorageScope OfTable(Database& database, const Caller& caller, const TableName& name,
                                            const std::string& id, Client client = Client::kEngine);

  /// Returns the scope for a folder that was chosen for a new table in `space`, whether or not the table has been
  /// committed since. Throws Denied.
  [[nodiscard]] static StorageScope OfNewTable(Database& database, const Caller& caller, const Location& warehouse,
                                               const Namespace& space, const Location& folder);

  /// Returns this scope as an STS session policy. `partition` is the AWS partition in ARNs, such as `aws`. `with_kms`
  /// lets S3 use a bucket's KMS key on the caller's behalf.
  ///
  /// Returns nothing if no policy can name the folders: if it would be longer than STS allows, or if a name contains
  /// what a policy treats as a wildcard or a variable, since object stores disagree on how to escape those.
  [[nodiscard]] std::optional<std::string> Policy(std::string_view partition, bool with_kms) const;
};

/// On local disk and in S3, clients may not write a file whose name contains this: only the catalog writes a table's
/// metadata files.
inline constexpr std::string_view kMetadataSuffix = ".metadata.json";

}  // namespace tarn
