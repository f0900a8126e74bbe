#include "tarn/maintenance/check/freshness.h"

#include <ranges>

#include "tarn/base/text.h"
#include "tarn/catalog/maintenance_log.h"
#include "tarn/catalog/materialized_views.h"
#include "tarn/table/commit/conflicts.h"
#include "tarn/table/history.h"

namespace tarn {
namespace {

/// When the source first changed after `state`. It is `unknown_ms` if the source does not tell.
std::optional<int64_t> ChangedSince(Transaction& reader, const SourceState& state, int64_t unknown_ms,
                                    bool& is_behind) {
  if (state.kind == Relation::kView) {
    const ViewPtr view = reader.OpenView(state.name);
    const bool is_same = view->uuid == state.uuid && view->current_version_id == state.version;
    return is_same ? std::nullopt : std::optional(view->version().timestamp_ms);
  }
  const Table& table = reader.OpenUnderRules(state.name).table();
  if (table.metadata().uuid != state.uuid || Raw(table.metadata().current_schema_id) != state.version)
    return unknown_ms;
  if (table.metadata().Head() == state.snapshot) return std::nullopt;
  is_behind = true;
  const Table whole = WithSnapshotsSince(table, state.snapshot);
  const auto later = SnapshotsSince(whole.metadata(), state.snapshot, whole.metadata().Head());
  if (!later) return unknown_ms;
  for (const Snapshot* snapshot : std::views::reverse(*later)) {
    if (snapshot->operation() != "replace") return snapshot->timestamp_ms;
  }
  return std::nullopt;
}

}  // namespace

Freshness FreshnessOf(Transaction& reader, const TableName& name) {
  const TableMetadata& table = reader.OpenUnderRules(name).table().metadata();
  if (!IsMaterialized(table)) throw Error(ErrorKind::kNotFound, "{} is not a materialized view", name.ToString());
  Freshness freshness{
      .name = name, .target_lag_ms = TargetLagMs(table), .error = RefreshError(reader.catalog(), name, table.uuid)};
  if (freshness.target_lag_ms) freshness.target_lag = table.properties.at(kTargetLagKey);
  const auto note = [&](std::optional<int64_t> changed_ms) {
    if (!changed_ms) return;
    freshness.stale_since_ms = std::min(*changed_ms, freshness.stale_since_ms.value_or(INT64_MAX));
    freshness.is_behind = true;
  };
  const auto state = RefreshState::At(table, table.Head());
  if (!state) {
    note(table.last_updated_ms);
    return freshness;
  }
  freshness.refreshed_ms = state->started_ms;
  if (state->is_volatile) note(state->started_ms);
  for (const SourceState& source : state->sources) {
    if (!source.is_indirect && !std::ranges::contains(freshness.inputs, source.name))
      freshness.inputs.push_back(source.name);
    try {
      if (!source.is_off_main) note(ChangedSince(reader, source, state->started_ms, freshness.is_behind));
    } catch (const Error& error) {
      // A catalog with grants says of a table that the caller may not see that it does not exist.
      const bool may_be_hidden = error.kind() == ErrorKind::kForbidden || error.kind() == ErrorKind::kNotFound;
      if (!may_be_hidden || reader.catalog().caller().empty()) note(state->started_ms);
    }
  }
  return freshness;
}

std::vector<Freshness> FreshnessOfAll(Catalog& catalog, TableCaches& caches) {
  Transaction lister(catalog, caches);
  std::vector<Freshness> all;
  for (const Namespace& space : lister.ListNamespaces()) {
    for (const std::string& view : lister.ListViews(space)) {
      const auto name = StorageTableOf({space, view});
      if (!name) continue;
      try {
        Transaction reader(catalog, caches);
        all.push_back(FreshnessOf(reader, *name));
      } catch (const Error& error) {
        if (error.kind() != ErrorKind::kNotFound) all.push_back({.name = *name, .error = error.what()});
      }
    }
  }
  return all;
}

std::string RefreshError(Catalog& catalog, const TableName& name, const std::string& uuid, int64_t since_ms) try {
  const auto log = catalog.MaintenanceLogOf(name, uuid);
  const std::vector<ServiceRun> runs =
      log ? log->Read(MaintenanceLog::Extent::kSummary).runs : std::vector<ServiceRun>();
  const auto last = std::ranges::find_last(runs, Service::kRefresh, &ServiceRun::service);
  return last.empty() || last.front().started_ms < since_ms ? "" : last.front().detail;
} catch (const Error&) {
  return "";  // The view is new, or the caller may not read its log.
}

void LogRefresh(Catalog& catalog, const Table& table, const TableName& name, int64_t started_ms,
                const std::string& error) try {
  constexpr size_t kDetailLength = 500;
  if (const auto log = catalog.MaintenanceLogOf(name, table.metadata().uuid)) {
    log->Apply({.run = ServiceRun{.service = Service::kRefresh,
                                  .started_ms = started_ms,
                                  .ended_ms = table.environment().clock.NowMs(),
                                  .outcome = error.empty() ? RunOutcome::kDone : RunOutcome::kFailed,
                                  .detail = std::string(Utf8Prefix(error, kDetailLength))}});
  }
} catch (const Error&) {
  return;
}

}  // namespace tarn
