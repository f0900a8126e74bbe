#include "tarn/server/rest/rebase.h"

#include "tarn/catalog/db/table_policy.h"
#include "tarn/format/properties.h"
#include "tarn/table/operations/rebase_append.h"

namespace tarn {
namespace {

/// Only a commit through another replica, or straight to the catalog's database, can come between two attempts.
constexpr RetryPolicy kRebaseRetries{
    .attempts = 20, .first_wait = std::chrono::milliseconds(2), .longest_wait = std::chrono::milliseconds(50)};

void KeepFiles(Operation& operation) {
  for (PendingFiles* files : operation.Files()) files->Keep();
}

}  // namespace

void ApplyRebased(const RequestContext& context, std::span<CatalogChange> changes, const std::function<void()>& apply) {
  auto* given = changes.size() == 1 ? std::get_if<ChangeTable>(changes.data()) : nullptr;
  // Tarn's own client checks what it has read against the commits that came first, and then rebases by itself.
  if (given == nullptr || context.is_from_tarn()) return apply();
  std::unique_ptr<Operation> rebased;
  const TableChange original = given->change;
  for (Retry retry = context.environment().StartRetry(kRebaseRetries);;) {
    try {
      apply();
      if (rebased) KeepFiles(*rebased);
      return;
    } catch (const Error& error) {
      if (rebased && error.kind() == ErrorKind::kCommitUnknown) KeepFiles(*rebased);
      if (error.kind() != ErrorKind::kStale) throw;
      const auto entry = rows::Find(*context.catalog().database().Take(), given->table);
      if (!entry || entry->kind != Relation::kTable) throw;
      const Table table(context.served().caches, given->table.ToString(),
                        context.catalog().files().Read(entry->metadata_file));
      if (!CanRebaseAppend(table.metadata(), original)) throw;
      const Properties policy =
          rows::PolicyOf(*context.catalog().database().Take(), given->table.space, table.metadata().properties);
      if (!property::kRebaseAppends.Is(policy, "true")) {
        throw Error(error.kind(),
                    "{}. If this table's appends never depend on its rows, set its property '{}' to 'true', and the "
                    "server will put each after the commits that came first",
                    error.what(), property::kRebaseAppends.key);
      }
      given->change = original;
      const auto folders = rows::ReadableFolders(*context.catalog().database().Take(), entry->id);
      rebased = RebaseAppend(table.ConfinedTo(folders), given->change);
      if (!rebased || retry.is_exhausted()) throw;
      retry.Wait(/*immediate_retries=*/1);
    }
  }
}

}  // namespace tarn
