#include "tarn/cli/lake_metrics.h"

#include "tarn/access/statements/statement_rows.h"
#include "tarn/base/threads/pause.h"
#include "tarn/maintenance/check/freshness.h"
#include "tarn/sql/maintenance_context.h"
#include "tarn/sql/session.h"

namespace tarn {
namespace {

double Seconds(int64_t ms) { return static_cast<double>(ms) / 1000; }

/// The totals name nothing, so every caller gets them. A table's own figures are for those who may read it.
void AddTableGauges(const std::vector<TableStatus>& tables, Database& database, const Caller& caller,
                    std::vector<Gauge>& gauges) {
  TableStatus all;
  double problems = 0;
  for (const TableStatus& table : tables) {
    all.bytes += table.bytes;
    all.history_bytes += table.history_bytes;
    all.health = std::min(all.health, table.health);
    problems += table.problem.empty() ? 0 : 1;
    if (!MayReadWhole(database, caller, table.name)) continue;
    const auto add = [&](const char* name, const char* help, auto value) {
      gauges.push_back({name, help, {{"table", table.name.ToString()}}, static_cast<double>(value)});
    };
    add("tarn_table_problem", "1 if it cannot be read, or its maintenance last failed", !table.problem.empty());
    if (table.metadata_file.empty()) continue;
    add("tarn_table_bytes", "The size of all its snapshots", table.bytes);
    add("tarn_table_history_bytes", "The part of that which the current snapshot does not need", table.history_bytes);
    add("tarn_table_health", "The lowest of its health scores, out of 100", table.health);
    if (table.last_write_ms)
      add("tarn_table_last_write_timestamp_seconds", "When its rows last changed", Seconds(*table.last_write_ms));
  }
  gauges.push_back({"tarn_lake_tables", "Tables in the catalog", {}, static_cast<double>(tables.size())});
  gauges.push_back({"tarn_lake_bytes", "The size of all their snapshots", {}, static_cast<double>(all.bytes)});
  gauges.push_back({"tarn_lake_history_bytes",
                    "The part of that which no current snapshot needs",
                    {},
                    static_cast<double>(all.history_bytes)});
  gauges.push_back(
      {"tarn_lake_lowest_health", "The lowest health score of any table", {}, static_cast<double>(all.health)});
  gauges.push_back(
      {"tarn_lake_problems", "Tables that cannot be read, or whose maintenance last failed", {}, problems});
}

void AddViewGauges(const std::vector<Freshness>& views, Database& database, const Caller& caller, int64_t now_ms,
                   std::vector<Gauge>& gauges) {
  for (const Freshness& view : views) {
    if (!MayReadWhole(database, caller, view.name)) continue;
    const auto add = [&](const char* name, const char* help, auto value) {
      gauges.push_back({name, help, {{"view", view.name.ToString()}}, static_cast<double>(value)});
    };
    add("tarn_view_staleness_seconds", "The age of the oldest change that a materialized view lacks",
        Seconds(now_ms - view.stale_since_ms.value_or(now_ms)));
    add("tarn_view_failing", "1 if its last refresh failed", !view.error.empty());
    if (view.target_lag_ms) add("tarn_view_target_lag_seconds", "Its target lag", Seconds(*view.target_lag_ms));
    for (const TableName& input : view.inputs)
      gauges.push_back({"tarn_view_input",
                        "1 for each table or view that it reads",
                        {{"view", view.name.ToString()}, {"input", input.ToString()}},
                        1});
  }
}

void AddIngestGauges(const std::vector<IngestStatus>& ingests, std::vector<Gauge>& gauges) {
  for (const auto& [run, progress, error, error_ms] : ingests) {
    const auto add = [&](const char* name, const char* help, auto value) {
      gauges.push_back({name,
                        help,
                        {{"ingest", progress.name}, {"table", progress.table.ToString()}, {"principal", run.principal}},
                        static_cast<double>(value)});
    };
    add("tarn_ingest_running", "1 if it is running", run.outcome == StatementOutcome::kRunning);
    add("tarn_ingest_failing", "1 if it has failed or died, and not committed since",
        run.outcome == StatementOutcome::kLost ||
            (run.outcome != StatementOutcome::kDone && error_ms > progress.committed_ms));
    if (progress.lag)
      add("tarn_ingest_lag", "The messages, files, snapshots, bytes or transactions that it has not committed",
          *progress.lag);
    if (progress.rows_per_second)
      add("tarn_ingest_rows_per_second", "A replication's rate of changes", *progress.rows_per_second);
    if (progress.retained_bytes)
      add("tarn_ingest_retained_log_bytes", "The log that a replication's source keeps", *progress.retained_bytes);
    add("tarn_ingest_stopped_tables", "The tables that a replication cannot follow",
        progress.stopped_tables.value_or(0));
    if (progress.committed_ms > 0)
      add("tarn_ingest_last_commit_timestamp_seconds", "When it last committed", Seconds(progress.committed_ms));
    if (error_ms > 0) add("tarn_ingest_last_error_timestamp_seconds", "When it last failed", Seconds(error_ms));
  }
}

}  // namespace

LakeMetrics::LakeMetrics(Server& server) : server_(server) {
  server.monitor().SetGaugeSource(
      [this](ServedCatalog& served, const Caller& caller) { return Gauges(served, caller); });
}

LakeMetrics::~LakeMetrics() {
  is_stopping_ = true;
  server_.monitor().SetGaugeSource(nullptr);
}

LakeMetrics::Survey LakeMetrics::TakeSurvey(ServedCatalog& served, const std::vector<TableStatus>& earlier) {
  const auto start = std::chrono::steady_clock::now();
  Environment environment = served.caches.environment;
  environment.threads = 1;
  SqlEngine engine(served.catalog, environment, "256MB");
  Session session(engine);
  const std::jthread watcher([&](const std::stop_token& done) {
    while (Pause(done, std::chrono::milliseconds(100))) {
      if (is_stopping_) session.Interrupt();
    }
  });
  Survey survey;
  session.InTransaction(
      [&](ClientContext& context) { survey.tables = LakeStatus(MaintenanceContextOf(context), earlier); });
  const auto time = std::chrono::steady_clock::now() - start;
  survey.good_until = start + std::max<std::chrono::steady_clock::duration>(20 * time, std::chrono::minutes(1));
  return survey;
}

// The monitor calls this from one thread at a time.
std::vector<Gauge> LakeMetrics::Gauges(ServedCatalog& served, const Caller& caller) {
  auto& [last, next] = surveys_[&served];
  std::vector<Gauge> gauges;
  try {
    const bool starts = !next.valid() && (!last || std::chrono::steady_clock::now() > last->good_until);
    if (starts)
      next = std::async(std::launch::async, [this, &served, earlier = last.value_or(Survey()).tables] {
        return TakeSurvey(served, earlier);
      });
    if (next.valid() && next.wait_for(std::chrono::seconds(starts ? 3 : 0)) == std::future_status::ready)
      last = next.get();
    served.statements.Flush();
    const std::vector<Freshness> views = FreshnessOfAll(served.catalog, served.caches);
    const auto database = served.catalog.database().Take();
    if (last) AddTableGauges(last->tables, *database, caller, gauges);
    AddViewGauges(views, *database, caller, served.catalog.Now().now_ms, gauges);
    AddIngestGauges(ReadIngests(*database, caller, served.catalog.Now().now_ms), gauges);
  } catch (const std::exception& error) {
    server_.monitor().LogFault(Format("metrics of {}: {}", served.settings.name, error.what()));
  }
  return gauges;
}

}  // namespace tarn
