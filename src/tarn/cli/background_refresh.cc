#include "tarn/cli/background_refresh.h"

#include <algorithm>

#include "tarn/access/view_rights.h"
#include "tarn/base/text.h"
#include "tarn/base/threads/pause.h"
#include "tarn/catalog/materialized_views.h"
#include "tarn/maintenance/check/freshness.h"
#include "tarn/server/monitor.h"
#include "tarn/server/workers/sql_connection.h"
#include "tarn/server/workers/worker_protocol.h"

namespace tarn {
namespace {

using std::chrono::milliseconds;

/// With more than one, a long refresh does not hold up the others.
constexpr size_t kMostRefreshes = 4;
constexpr milliseconds kLookPeriod{100};
constexpr milliseconds kLongestLookPeriod{10'000};
constexpr milliseconds kLongestRetryWait{600'000};

}  // namespace

BackgroundRefresh::BackgroundRefresh(Server& server, milliseconds delay)
    : server_(server), delay_(delay), thread_([this](const std::stop_token& stop) { Work(stop); }) {}

void BackgroundRefresh::Work(const std::stop_token& stop) {
  std::map<ServedCatalog*, Views> all;
  bool has_views = false;
  for (Time next_listing; Pause(stop, has_views ? kLookPeriod : std::clamp(delay_, kLookPeriod, kLongestLookPeriod));) {
    const bool lists = std::chrono::steady_clock::now() >= next_listing;
    if (lists) next_listing = std::chrono::steady_clock::now() + std::min(delay_, kLongestLookPeriod);
    has_views = false;
    for (ServedCatalog& served : server_.catalogs()) {
      Views& views = all[&served];
      try {
        if (lists) List(served, views);
      } catch (const std::exception&) {
        continue;  // Maintenance reports a catalog that cannot be reached.
      }
      // Those that have waited longest go first, so that none is starved.
      std::multimap<Time, Views::value_type*> order;
      for (auto& entry : views) order.emplace(entry.second.next_look, &entry);
      for (const auto& [time, entry] : order) Look(served, entry->first, entry->second, stop);
      has_views |= !views.empty();
    }
  }
}

void BackgroundRefresh::List(ServedCatalog& served, Views& views) {
  std::set<TableName> names;
  for (const Database::Row& row : served.catalog.database().Take()->Run(
           "SELECT namespace, name FROM tables JOIN definers ON view_id = id WHERE name LIKE $1",
           Format("%{}", kDefinitionSuffix))) {
    if (const auto name = StorageTableOf({rows::FromKey(row[0]), row[1]}))
      views.try_emplace(*names.insert(*name).first);
  }
  std::erase_if(views,
                [&](const auto& entry) { return !names.contains(entry.first) && !entry.second.refresh.valid(); });
}

// A view is refreshed once it has been stale for half of its lag, which leaves the other half for the refresh.
void BackgroundRefresh::Look(ServedCatalog& served, const TableName& name, Watched& view, const std::stop_token& stop) {
  const Time now = std::chrono::steady_clock::now();
  if (view.refresh.valid()) {
    if (view.refresh.wait_for(milliseconds(0)) != std::future_status::ready) return;
    --running_;
    view.failures = view.refresh.get() ? 0 : std::min(view.failures + 1, 20);
    if (view.failures > 0) view.next_look = now + std::min(milliseconds(500) * (1 << view.failures), kLongestRetryWait);
  }
  if (now < view.next_look || running_ == kMostRefreshes) return;
  view.next_look = now + std::min(delay_, kLongestLookPeriod);
  try {
    Transaction reader(served.catalog, served.caches);
    const Table table = reader.Open(name).table();
    const auto lag_ms = TargetLagMs(table.metadata());
    if (!lag_ms) return;
    view.next_look = now + std::min(milliseconds(*lag_ms / 8), kLongestLookPeriod);
    const Freshness freshness = FreshnessOf(reader, name);
    const int64_t since_ms = freshness.stale_since_ms.value_or(freshness.refreshed_ms.value_or(0));
    const bool is_due = freshness.is_behind && served.caches.environment.clock.NowMs() - since_ms >= *lag_ms / 2;
    if (!is_due && freshness.error.empty()) return;
    // A view stays behind while one that it reads does, which may be for good.
    view.next_look = now + milliseconds(*lag_ms / 4);
    view.refresh = std::async(std::launch::async,
                              [this, &served, table, name, stop] { return Refresh(served, table, name, stop); });
    ++running_;
  } catch (const std::exception&) {
    return;  // The table has gone, or cannot be read, which `tarn status` shows.
  }
}

bool BackgroundRefresh::Refresh(ServedCatalog& served, const Table& table, const TableName& name,
                                const std::stop_token& stop) const {
  const int64_t started_ms = served.caches.environment.clock.NowMs();
  try {
    const auto owner = std::make_shared<const Caller>(
        served.auth ? OwnerOfMaterialized(*served.catalog.database().Take(), name) : Caller::Unchecked());
    const SqlCaller caller{.served = &served,
                           .caller = owner,
                           .token = served.auth ? served.auth->authenticator.TokenForOwner(owner->self()) : "none",
                           .is_server = true};
    const std::string sql =
        Format("REFRESH MATERIALIZED VIEW lake.{}.{}", SqlIdentifier(Join(name.space, ".")), SqlIdentifier(name.name));
    const IsCancelled is_cancelled = [&] { return stop.stop_requested(); };
    std::make_shared<SqlConnection>(server_.workers(), SqlConnection::Kind::kStatement)
        ->Start(caller, {{"action", worker::kRunAsText}, {"sql", sql}, {"max_rows", 1}}, is_cancelled)
        ->Finish(is_cancelled);
    return true;
  } catch (const std::exception& error) {
    // The statement logs its own failure, unless it never ran, or failed only at its commit.
    if (!stop.stop_requested() && RefreshError(served.catalog, name, table.metadata().uuid, started_ms).empty())
      LogRefresh(served.catalog, table, name, started_ms, error.what());
    return false;
  }
}

}  // namespace tarn
