#include "tarn/ingest/ingest.h"

#include <thread>

#include "tarn/base/error.h"
#include "tarn/base/text.h"
#include "tarn/engine/conflicts/write_turn.h"
#include "tarn/engine/duckdb/memory.h"
#include "tarn/engine/types/type_mapping.h"
#include "tarn/ingest/change_events.h"
#include "tarn/ingest/ingest_table.h"
#include "tarn/ingest/load_table.h"
#include "tarn/ingest/open_source.h"
#include "tarn/ingest/retraction.h"
#include "tarn/sql/catalog/lake_table.h"
#include "tarn/sql/catalog/table_names.h"
#include "tarn/sql/embedded_maintenance.h"
#include "tarn/table/operations/schema_editor.h"

namespace tarn {
namespace {

using SteadyClock = std::chrono::steady_clock;

/// Nobody may be there to start an ingest again, so it tries more often than a statement does.
constexpr RetryPolicy kBatchRetries{.attempts = 1000,
                                    .first_wait = std::chrono::milliseconds(10),
                                    .longest_wait = std::chrono::milliseconds(80),
                                    .attempts_despite_timeout = 10};

class Ingester {
 public:
  Ingester(SqlEngine& engine, const IngestRequest& request, const IngestListener& listener)
      : engine_(engine), request_(request), listener_(listener), session_(engine), table_(session_, request) {
    session_.InTransaction([&](ClientContext& context) {
      context_ = &context;
      most_bytes_ = DrawMemory(context, memory::kIngestBatch);
    });
  }

  IngestTotals Run(const std::atomic<bool>& stop) {
    const std::vector<std::string> parts = ParseDottedName(request_.load.table);
    const TableName table{{parts.size() > 1 ? parts[parts.size() - 2] : kDefaultNamespace}, parts.back()};
    StatementLog::Entry entry(
        session_.statements(),
        {.text = "tarn ingest " + request_.load.Describe(),
         .ingest = IngestProgress{.name = request_.name.empty() ? table.ToString() : request_.name,
                                  .table = table,
                                  .dead_letters = request_.dead_letters}},
        {.measure = [this](StatementRecord& record) { record.usage.memory_bytes = session_.usage().memory_bytes; },
         .cancel = [this] { is_cancelled_ = true; }});
    entry.Run([&] { Follow(entry, stop); });
    return totals_;
  }

 private:
  void Follow(StatementLog::Entry& entry, const std::atomic<bool>& stop) {
    std::unique_ptr<Source> source;
    for (bool ended = false; !ended && !stop;) {
      if (!source)
        source = OpenSource(
            session_, request_, table_.ColumnNames(),
            [&](const auto& offset_keys) { return table_.Offsets(offset_keys); }, listener_);
      SourceBatch batch;
      ended = Gather(*source, batch, stop);
      if (is_cancelled_) throw Error(ErrorKind::kCancelled, "cancelled");
      if (batch.empty()) continue;
      if (Commit(batch)) {
        source->Committed();
        const std::optional<SourceLag> lag = source->Lag();
        entry.Update([&](StatementRecord& record) { NoteProgress(record, lag); });
        listener_.on_commit(totals_, lag);
        if (has_table_) MaintainTable(session_, name_, listener_.on_note);
        RunEmbeddedMaintenance(session_, Pace::kOnceAMinute);
      } else {
        listener_.on_note("another ingest has read the same records; going on from where it got to");
        source.reset();
        ended = false;
      }
    }
    RunEmbeddedMaintenance(session_, Pace::kNow);
  }

  void NoteProgress(StatementRecord& record, const std::optional<SourceLag>& lag) const {
    if (!record.ingest) return;
    IngestProgress& progress = *record.ingest;
    if (has_table_) progress.table = name_;
    progress.lag = lag.transform([](const SourceLag& it) { return it.count; });
    progress.lag_unit = lag ? lag->unit : "";
    progress.committed_ms = session_.environment().clock.NowMs();
    record.usage.rows = totals_.records;
  }

  /// Returns whether the source has ended. The interval counts from the batch's first record.
  bool Gather(Source& source, SourceBatch& batch, const std::atomic<bool>& stop) const {
    for (auto due = SteadyClock::time_point::max(); !stop && !is_cancelled_ &&
                                                    batch.records < request_.commit_records &&
                                                    batch.bytes < *most_bytes_ && SteadyClock::now() < due;) {
      const Source::Step step = source.Read(batch, request_.commit_records - batch.records);
      if (step != Source::Step::kMore) return step == Source::Step::kEnd;
      if (!batch.empty()) due = std::min(due, SteadyClock::now() + request_.commit_interval);
    }
    return false;
  }

  /// Returns false, committing nothing, if the table is no longer where the batch starts.
  bool Commit(SourceBatch& batch) {
    // Until there is a table, positions have nowhere to be kept.
    for (const auto& [offset_key, move] : uncommitted_offsets_)
      batch.offsets.try_emplace(offset_key, move).first->second.from = move.from;
    uncommitted_offsets_.clear();
    const IngestTotals before = totals_;
    const WriteTurns::Repeating repeating(*context_, session_.environment().clock);
    for (Retry retry = session_.environment().StartRetry(kBatchRetries);;) {
      try {
        totals_ = before;
        notes_.clear();
        if (!session_.Transact([&] { return Stage(batch); })) return false;
        if (!has_table_) uncommitted_offsets_ = batch.offsets;
        ++totals_.commits;
        std::ranges::for_each(notes_, listener_.on_note);
        return true;
      } catch (const Error& error) {
        // Another ingest may have made the table first.
        const bool is_race = error.kind() == ErrorKind::kConflict || error.kind() == ErrorKind::kAlreadyExists ||
                             error.kind() == ErrorKind::kStale;
        if (!is_race || !retry.Again()) throw;
      }
    }
  }

  bool Stage(const SourceBatch& batch) {
    const auto positions = table_.Offsets({std::from_range, std::views::keys(batch.offsets)});
    if (!std::ranges::equal(positions, std::views::values(batch.offsets), {}, {}, &SourceBatch::OffsetRange::from))
      return false;
    table_.LearnKey(batch);
    if (table_.Find() != nullptr) table_.Reconcile(notes_);
    for (const RecordBlock& line : batch.retracted) notes_.push_back(Retract(session_, request_, table_.Shape(), line));
    std::optional<QueriedRows> queried;
    std::vector<RowBlock> blocks;
    if (batch.query.empty() && batch.parquet.empty()) {
      blocks = table_.ReadBlocks(batch, notes_);
    } else {
      const StagedTable* known = table_.Find();
      queried.emplace(engine_, batch,
                      known != nullptr ? known->table().metadata().schema().fields : std::vector<Field>(),
                      known == nullptr || request_.load.evolve);
      table_.Define(queried->columns(), notes_);
      RefuseOtherColumns(queried->columns());
    }
    StagedTable* staged = table_.Find();
    has_table_ = staged != nullptr;
    if (has_table_) name_ = staged->first_name();
    if (has_table_ && batch.replaces)
      session_.InTransaction([&](ClientContext& context) { ReplaceRows(context, *staged); });
    const RowShape shape = table_.Shape();
    std::vector<BadRecord> bad;
    OnReject on_reject;
    if (!request_.dead_letters.empty())
      on_reject = [&](uint64_t origin, DataChunk& rows, idx_t row, const std::string& cause) {
        bad.emplace_back(RecordAt(*context_, batch, shape, origin, rows, row)).cause = cause;
        ++totals_.rejected;
      };
    if (staged == nullptr) {
      // No record has shown a column.
      for (RowBlock& block : blocks) Collect(block, bad);
    } else if (request_.debezium && !queried) {
      for (RowBlock& block : blocks) Collect(block, bad);
      Count(ApplyEvents(session_, *staged, shape, blocks, IngestTable::ProgressOf(batch), on_reject));
    } else {
      session_.InTransaction([&](ClientContext& context) {
        Upsert upsert(context, *staged, {}, std::vector(shape.columns.size(), true), shape.partial);
        upsert.caller_retries = true;
        upsert.on_reject = on_reject;
        const auto append = [&](RowBlock& block) {
          Collect(block, bad);
          upsert.Append(*std::exchange(block.rows, nullptr), block.deletes, block.origins);
        };
        std::ranges::for_each(blocks, append);
        if (queried) queried->Read(shape, append);
        Count(upsert.Finish(IngestTable::ProgressOf(batch)));
      });
    }
    if (!bad.empty()) KeepDeadLetters(bad);
    return true;
  }

  void Collect(RowBlock& block, std::vector<BadRecord>& bad) {
    if (!block.bad.empty() && request_.dead_letters.empty())
      throw Error(ErrorKind::kInvalidInput,
                  "{}: {}. Nothing of its batch was committed; --dead-letter sets such records aside",
                  block.bad[0].place, block.bad[0].cause);
    totals_.records += block.records + std::ssize(block.bad);
    totals_.rejected += std::ssize(block.bad);
    bad.append_range(std::exchange(block.bad, {}));
  }

  void Count(const UpsertCounts& counts) {
    totals_.written += counts.written;
    totals_.deleted += counts.deleted;
    totals_.late += counts.late;
    if (counts.duplicates > 0)
      notes_.push_back(Format("replaced {} duplicate rows that another engine wrote; duplicate_keys lists any others",
                              counts.duplicates));
    if (counts.incomplete > 0)
      notes_.push_back(
          Format("{} events left out a value of a row that the table does not have, so it is NULL; a new snapshot of "
                 "the source fills it in",
                 counts.incomplete));
  }

  void RefuseOtherColumns(const std::vector<Field>& columns) const {
    const Table& table = table_.Find()->table();
    if (const auto lacking = SchemaEditor(table.metadata()).AddMissing(columns); !lacking.empty())
      throw Error(ErrorKind::kInvalidInput, "the source has a column {}, which table {} lacks; --evolve adds it",
                  Join(lacking[0], "."), table.name());
  }

  void KeepDeadLetters(const std::vector<BadRecord>& bad) {
    const std::vector<std::string> name = ParseDottedName(request_.dead_letters);
    const Type string{.kind = TypeKind::kString};
    if (!session_.HasRelation(name))
      CreateTable(session_, name, {},
                  {{.name = "rejected_at", .type = {.kind = TypeKind::kTimestampTz}},
                   {.name = "target", .type = string},
                   {.name = "place", .type = string},
                   {.name = "cause", .type = string},
                   {.name = "record", .type = {.kind = TypeKind::kBinary}}});
    table_.Protect(name);
    const auto text = [](const std::string& value) {
      return IsValidUtf8(value) ? Value(value) : Value(Value::BLOB_RAW(value).ToString());
    };
    duckdb::vector<Value> letters;
    for (const BadRecord& record : bad)
      letters.push_back(Value::STRUCT(
          {{"place", text(record.place)}, {"cause", text(record.cause)}, {"record", Value::BLOB_RAW(record.record)}}));
    const std::array parameters = {Value(request_.load.table), Value::LIST(std::move(letters))};
    session_.Execute(
        Format("INSERT INTO {} BY NAME SELECT now() AS rejected_at, $1 AS target, unnest($2, recursive => true)",
               QuoteDottedName(name)),
        {.parameters = parameters});
  }

  SqlEngine& engine_;
  const IngestRequest& request_;
  const IngestListener& listener_;
  Session session_;
  IngestTable table_;
  ClientContext* context_ = nullptr;  ///< The session's.
  MemoryPool::Grant most_bytes_;
  std::atomic<bool> is_cancelled_ = false;
  bool has_table_ = false;
  TableName name_;
  IngestTotals totals_;
  std::vector<std::string> notes_;
  std::map<OffsetKey, SourceBatch::OffsetRange> uncommitted_offsets_;
};

}  // namespace

IngestTotals Ingest(SqlEngine& engine, const IngestRequest& request, const IngestListener& listener,
                    const std::atomic<bool>& stop) {
  return Ingester(engine, request, listener).Run(stop);
}

}  // namespace tarn
