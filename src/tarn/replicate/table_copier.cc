#include "tarn/replicate/table_copier.h"

#include <deque>
#include <ranges>

#include "tarn/engine/conflicts/staged_write.h"
#include "tarn/engine/keys/table_index.h"
#include "tarn/engine/write/write_sink.h"
#include "tarn/format/iceberg_json.h"
#include "tarn/replicate/source_reader.h"
#include "tarn/table/operations/edit_metadata.h"
#include "tarn/table/scan_planner.h"

namespace tarn {
namespace {

std::string SchemaText(Schema schema) {
  schema.id = {};
  return ToJson(schema).dump();
}

bool IsIntact(const CopyProgress& copy, const TableMetadata& table, const Schema& schema) {
  return copy.snapshot == table.Head(kCopyTag) && copy.schema == SchemaText(schema);
}

/// The files that one table gets between two savings of progress.
struct CopiedPart {
  Replica& replica;
  StagedTable& staged;
  Table target;  ///< The table with the schema that it will have.
  CopyProgress progress;
  std::unique_ptr<PendingFiles> written = std::make_unique<PendingFiles>(target.environment().store);
  std::once_flag sink_made;
  std::unique_ptr<WriteSink> sink;
  std::vector<ContentFile> files;
};

class TableCopier {
 public:
  TableCopier(Session& session, SourceDatabase& source, ReplicaSet& replicas, ReplicationState& state,
              const CopyPlan& plan)
      : session_(session), source_(source), replicas_(replicas), state_(state), plan_(plan) {}

  int64_t Run() && {
    CreateTables();
    for (Replica& replica : replicas_.all()) {
      if (!replica.needs_copy()) continue;
      waiting_.push_back(&replica);
      estimated_rows_ += replica.definition.source.estimated_rows;
    }
    if (waiting_.empty()) return 0;
    snapshot_ = source_.Snapshot(replicas_.batch().position(), threads_);
    for (Replica* replica : waiting_) {
      // The log can set right a copy from several snapshots only by the rows' keys.
      if (replica->copy && replica->definition.source.Key().empty())
        replicas_.CopyAgain(*replica, CopyNeeded("it has no key to resume by"));
      if (replica->copy) replica->copy->is_exact = false;
    }
    while (!waiting_.empty()) CopySome();
    return rows_;
  }

 private:
  void CreateTables() {
    std::vector<Replica*> created;
    ReplicationState next = state_;
    session_.Transact([&] {
      const ReplicaSchema schema(session_, plan_.schema);
      Transaction& transaction = schema.Change();
      for (Replica& replica : replicas_.all()) {
        if (!replica.needs_copy() || schema.Find(replica.stored_name) != nullptr) continue;
        replica = {
            .name = replica.name, .definition = replica.definition, .commit = replica.commit, .reason = replica.reason};
        for (auto& column : std::views::values(replica.definition.columns)) column.field = {};
        TableDefinition definition{.columns = replica.definition.Fields()};
        for (const Field& column : definition.columns | std::views::filter(&Field::required))
          definition.identifiers.push_back({column.name});
        try {
          StagedTable& staged = transaction.CreateTable(schema.NameOf(replica.name), definition);
          StageUpdates(staged, RecordCopy(staged.table(), replica, {}, state_.commit));
          created.push_back(&replica);
        } catch (const Error& error) {
          if (!StopsTable(error)) throw;
          replicas_.Stop(replica, Format("{}{}", error.what(),
                                         error.kind() == ErrorKind::kAlreadyExists ? "; rename or drop that" : ""));
        }
      }
      schema.StageState(next, state_.commit, replicas_.Status());
      return true;
    });
    state_ = next;
    for (Replica* replica : created) replica->stored_name = replica->name;
  }

  /// Reads for a while, and commits what it has read.
  void CopySome() {
    std::deque<CopiedPart> parts;
    std::vector<TableRead> reads;
    std::vector<CopiedPart*> saved;
    session_.Transact([&] {
      const ReplicaSchema schema(session_, plan_.schema);
      std::ignore = schema.Change();
      for (Replica* replica : std::exchange(waiting_, {})) {
        if (Prepare(schema, *replica, parts)) reads.push_back(ReadInto(schema.context(), parts.back()));
      }
      session_.InTransaction([&](ClientContext& context) {
        ReadSource(context, *snapshot_, source_.binary_form(), threads_, reads,
                   std::chrono::steady_clock::now() + plan_.save_interval);
        // The source's ALTER TABLE does not keep to snapshots, so what was read counts only if there has been none.
        std::map<std::string, SourceTable> now;
        for (SourceTable& table : source_.Describe()) now[table.full_name()] = std::move(table);
        for (const auto& [part, read] : std::views::zip(parts, reads)) {
          if (!read.is_begun)
            waiting_.push_back(&part.replica);
          else if (IsUsable(part.replica, read, now[part.replica.definition.source.full_name()]))
            Save(context, *saved.emplace_back(&part), read);
        }
      });
      return true;
    });
    for (CopiedPart* part : saved | std::views::reverse) {
      part->replica.copy = part->progress;
      replicas_.FollowCopy(part->replica);
      if (!part->progress.is_complete) waiting_.insert(waiting_.begin(), &part->replica);
    }
  }

  /// Adds to `parts`, and returns true, unless the table cannot be copied now.
  bool Prepare(const ReplicaSchema& schema, Replica& replica, std::deque<CopiedPart>& parts) try {
    StagedTable* staged = schema.Find(replica.stored_name);
    if (staged == nullptr) return false;
    const TableMetadata& metadata = staged->table().metadata();
    const Schema target = replica.definition.SchemaFor(metadata, /*matches_names=*/true);
    if (replica.copy && !IsIntact(*replica.copy, metadata, target)) {
      replicas_.CopyAgain(replica, CopyNeeded("its table in the lake changed while it was copied"));
      return false;
    }
    const TableUpdates updates = {AddSchema{target}, SetCurrentSchema{}};
    parts.emplace_back(
        replica, *staged,
        staged->table().With(std::make_shared<const TableMetadata>(ApplyUpdates(&metadata, "", updates, 0))),
        replica.copy.value_or(CopyProgress{.position = snapshot_->position(),
                                           .is_exact = snapshot_->is_exact(),
                                           .schema = SchemaText(target),
                                           .after_sequence = metadata.last_sequence_number}));
    return true;
  } catch (const Error& error) {
    if (!StopsTable(error)) throw;
    replicas_.Stop(replica, error.what());
    return false;
  }

  TableRead ReadInto(ClientContext& context, CopiedPart& part) {
    const auto write = [this, &context, &part](size_t thread, DataChunk& rows) {
      std::call_once(part.sink_made, [&] {
        part.sink = WriteSink::Make(context, part.target, part.target.metadata().schema().fields, *part.written);
      });
      const auto count = static_cast<int64_t>(rows.size());
      part.sink->Append(thread, rows);
      const std::scoped_lock lock(mutex_);
      plan_.on_progress(part.replica.name, rows_ += count, estimated_rows_);
    };
    const auto finish = [&part] {
      if (const auto sink = std::move(part.sink)) part.files = sink->Finish();
    };
    return {&part.replica.definition, write, finish, part.progress.next};
  }

  bool IsUsable(Replica& replica, const TableRead& read, const SourceTable& now) {
    if (now != replica.definition.source)
      replicas_.CopyAgain(replica, CopyNeeded("it changed while it was copied"));
    else if (read.need)
      replicas_.CopyAgain(replica, *read.need);
    else if (!read.problem.empty())
      replicas_.Stop(replica, read.problem);
    else
      return true;
    return false;
  }

  // The ref is a branch only while it takes the files. Maintenance would compact a branch under the table's old schema.
  void Save(ClientContext& context, CopiedPart& part, const TableRead& read) const {
    CopyProgress& progress = part.progress;
    progress.next = read.next;
    progress.is_complete = read.is_complete;
    if (read.exact_position) std::tie(progress.position, progress.is_exact) = std::pair(*read.exact_position, true);
    StageUpdates(part.staged,
                 {progress.snapshot ? TableUpdate(SetRef{kCopyTag, {*progress.snapshot}}) : RemoveRef{kCopyTag}});
    if (!part.files.empty()) {
      StageWrite(context, part.staged,
                 {.destination = {kCopyTag}, .added = std::move(part.files), .written = std::move(part.written)},
                 {.caller_retries = true});
      progress.snapshot = part.staged.table().metadata().Head(kCopyTag);
    }
    TableUpdates updates = RecordCopy(part.staged.table(), part.replica, progress, state_.commit);
    if (progress.snapshot) updates.emplace_back(SetRef{kCopyTag, {.snapshot_id = *progress.snapshot, .is_tag = true}});
    StageUpdates(part.staged, std::move(updates));
  }

  Session& session_;
  SourceDatabase& source_;
  ReplicaSet& replicas_;
  ReplicationState& state_;
  const CopyPlan& plan_;
  size_t threads_ = std::min(session_.environment().threads, kMostSourceReaders);
  std::unique_ptr<SourceSnapshot> snapshot_;
  std::vector<Replica*> waiting_;
  std::mutex mutex_;
  int64_t rows_ = 0;
  int64_t estimated_rows_ = 0;
};

}  // namespace

int64_t CopyTables(Session& session, SourceDatabase& source, ReplicaSet& replicas, ReplicationState& state,
                   const CopyPlan& plan) {
  return TableCopier(session, source, replicas, state, plan).Run();
}

void PublishCopy(ClientContext& context, StagedTable& table, const CopyProgress& copy, const Schema& schema,
                 Properties offsets) {
  if (!IsIntact(copy, table.table().metadata(), schema))
    throw CopyNeeded("its table in the lake changed while it was copied");
  std::vector<ContentFile> files;
  for (const ScanTask& task : PlanScan(table.table(), copy.snapshot, {}).tasks) {
    if (task.data.entry->sequence_number > copy.after_sequence) files.push_back(task.data.file());
  }
  StageSchema(table, schema);
  ReplaceRows(context, table, std::move(files), {.offsets = std::move(offsets)});
  // The first change then finds the key index ready.
  if (const auto rules = KeyRules::Of(table.table().metadata())) {
    const std::vector<ScanTask> tasks = PlanScan(table.table(), table.table().metadata().Head(), {}).tasks;
    EqualityDeleteCache equality_deletes;
    std::ignore =
        TableIndex(context, table.table(), *rules, tasks, equality_deletes, /*is_whole_table=*/true).keys().Find({});
  }
}

}  // namespace tarn
