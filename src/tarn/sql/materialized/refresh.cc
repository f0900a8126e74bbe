#include "tarn/sql/materialized/refresh.h"

#include <algorithm>
#include <ranges>

#include "tarn/access/view_rights.h"
#include "tarn/base/text.h"
#include "tarn/engine/duckdb/errors.h"
#include "tarn/maintenance/check/freshness.h"
#include "tarn/sql/materialized/row_edits.h"
#include "tarn/sql/materialized/storage_writer.h"
#include "tarn/table/history.h"
#include "tarn/table/operations/edit_metadata.h"
#include "tarn/table/operations/no_other_rows.h"

namespace tarn::materialized {
namespace {

class Refresher {
 public:
  Refresher(ClientContext& context, std::shared_ptr<Transaction> changes)
      : context_(context), changes_(std::move(changes)), started_ms_(NowMs()) {}

  void Refresh(const TableName& name, Request request) {
    if (std::ranges::contains(done_, name, &Refreshed::name)) return;
    if (std::ranges::contains(waiting_, name))
      throw Error(ErrorKind::kInvalidInput, "{} reads itself", name.ToString());
    waiting_.push_back(name);
    const Table table = changes_->Open(name).table();
    const bool is_logged = request == Request::kRefresh || request == Request::kFullRefresh;
    bool has_read_rows = false;
    try {
      done_.push_back(RefreshOne(name, request, has_read_rows));
    } catch (const std::exception& exception) {
      CheckInterrupt(context_);
      const Error error = ToError(exception);
      // Those who may read the view's log may not be allowed to see its inputs' values, which an error can quote.
      if (is_logged && error.kind() != ErrorKind::kConflict)
        LogRefresh(changes_->catalog(), table, name, started_ms_,
                   has_read_rows ? "its query failed; REFRESH MATERIALIZED VIEW shows why" : error.what());
      throw Error(error.kind(), "cannot refresh {}: {}", name.ToString(), error.what());
    }
    if (request != Request::kExplain && !RefreshError(changes_->catalog(), name, table.metadata().uuid).empty())
      LogRefresh(changes_->catalog(), table, name, started_ms_, "");
    waiting_.pop_back();
  }

  [[nodiscard]] std::vector<Refreshed> done() && { return std::move(done_); }

 private:
  [[nodiscard]] int64_t NowMs() const { return changes_->caches().environment.clock.NowMs(); }

  [[nodiscard]] bool MayRefresh(const Input& input) const {
    const RowRefusals& refusals = input.staged.row_refusals();
    return !input.is_off_main && IsMaterialized(input.source->table.metadata()) && refusals.insert.empty() &&
           refusals.remove.empty() && changes_->ResolveView(DefinitionOf(input.staged.first_name()));
  }

  /// Has the query read each table at the snapshot that its materialized inputs reflect, so that it never mixes two.
  [[nodiscard]] RefreshState Align(ViewQuery& query) const {
    std::map<std::string, RefreshState> upstream;
    for (const Input& input : query.inputs()) {
      const TableMetadata& table = input.source->table.metadata();
      if (auto state = IsMaterialized(table) && !input.is_off_main ? RefreshState::At(table, input.source->snapshot)
                                                                   : std::nullopt)
        upstream.emplace(table.uuid, std::move(*state));
    }
    RefreshState reflected;
    for (const auto& view : upstream) {
      // The state of a view that reads this one has all of its sources too.
      const auto reads_it = [&](const RefreshState& other) { return other.Find(view.first) != nullptr; };
      if (std::ranges::any_of(std::views::values(upstream), reads_it)) continue;
      for (const SourceState& source : view.second.sources) {
        if (source.kind != Relation::kTable || source.is_off_main) continue;
        const SourceState* other = reflected.Find(source.uuid);
        if (other != nullptr && other->snapshot != source.snapshot)
          throw Error(ErrorKind::kInvalidInput,
                      "the materialized views that it reads reflect different snapshots of {}; their owners must "
                      "refresh them first",
                      source.name.ToString());
        if (other == nullptr) reflected.sources.emplace_back(source).is_indirect = true;
        query.ReadAt(source.uuid, source.snapshot);
      }
    }
    RefreshState state = query.State();
    state.started_ms = started_ms_;
    for (const SourceState& source : reflected.sources) {
      if (state.Find(source.uuid) == nullptr) state.sources.push_back(source);
    }
    return state;
  }

  /// Returns the state of the stored rows, or throws NeedsFullRefresh if they cannot be built on.
  static RefreshState RequireBasis(const ViewQuery& query, Request request, const RefreshState& state,
                                   const std::optional<RefreshState>& last) {
    if (request == Request::kFirstRefresh) throw NeedsFullRefresh("it is new");
    if (request == Request::kFullRefresh) throw NeedsFullRefresh("that was asked for");
    if (state.is_volatile) throw NeedsFullRefresh(query.volatility());
    if (!last) throw NeedsFullRefresh("something other than a refresh has changed its rows");
    if (last->meaning != state.meaning)
      throw NeedsFullRefresh("a table, column or view that it reads has been replaced or changed");
    return *last;
  }

  Refreshed RefreshOne(const TableName& name, Request request, bool& has_read_rows) {
    std::optional<ViewQuery> query(std::in_place, context_, changes_, name);
    bool reads_refreshed = false;
    for (const Input& input : query->inputs()) {
      if (!MayRefresh(input)) continue;
      Refresh(input.staged.first_name(), Request::kRefresh);
      reads_refreshed = true;
    }
    if (reads_refreshed) query.emplace(context_, changes_, name);
    const int64_t began_ms = NowMs();
    const RefreshState state = Align(*query);
    // A server makes the same check when the refresh commits.
    if (auto* own = dynamic_cast<DatabaseCatalog*>(&changes_->catalog());
        own != nullptr && request != Request::kFirstRefresh)
      RequireOwnerMayRead(*own->database().Take(), name, state);

    StagedTable& staged = changes_->Open(name);
    for (const Input& input : query->inputs()) EncryptLike(input.staged.table(), staged);
    const Table stored = staged.table();
    const auto last = RefreshState::At(stored.metadata(), stored.metadata().Head());
    Refreshed result{name, "full"};
    std::optional<RowEdits> edits;
    has_read_rows = true;
    try {
      const RefreshState basis = RequireBasis(*query, request, state, last);
      if (basis.sources == state.sources) return {name, "none", "its inputs have not changed"};
      edits = FindRowEdits(*query, stored.metadata(), basis);
      result = {name, "incremental", edits->description, edits->input_rows};
    } catch (const NeedsFullRefresh& need) {
      result.reason = need.what();
    } catch (const std::exception&) {
      // A term joins rows of different moments, on which an expression may fail that never would in the query itself.
      CheckInterrupt(context_);
      result.reason = "working out its changes failed";
      std::ignore = Align(query.emplace(context_, changes_, name));
    }

    StorageWriter writer(context_, staged);
    if (request == Request::kExplain) {
      if (edits) result.deleted_rows = edits->deleted ? static_cast<int64_t>(edits->deleted->size()) : 0;
      for (const Rows& rows : edits ? edits->added : std::vector<Rows>())
        result.added_rows += static_cast<int64_t>(rows->size());
      return result;
    }
    // An uncommitted snapshot keeps its id if it is rebased, and would then have rows that this refresh has not seen.
    for (const Input& input : query->inputs()) {
      if (!input.staged.is_new() && input.staged.base()->Head() != input.staged.table().metadata().Head())
        input.staged.Stage(NoOtherRows("another commit changed its rows while a materialized view was refreshed"));
    }
    if (edits)
      writer.Apply(*edits);
    else
      writer.ReplaceAll(*query);
    result.added_rows = writer.added_rows();
    result.deleted_rows = writer.deleted_rows();
    writer.Stage([&] {
      return Properties{{kRefreshStateKey, state.ToJson()},
                        {kRefreshMethodKey, result.method},
                        {kRefreshReasonKey, result.reason},
                        {kRefreshInputRowsKey, std::to_string(result.input_rows)},
                        {kRefreshDeletedRowsKey, std::to_string(result.deleted_rows)},
                        {kRefreshAddedRowsKey, std::to_string(result.added_rows)},
                        {kRefreshDurationKey, std::to_string(NowMs() - began_ms)}};
    });
    return result;
  }

  ClientContext& context_;
  std::shared_ptr<Transaction> changes_;
  int64_t started_ms_;
  std::vector<TableName> waiting_;  ///< Each reads the next.
  std::vector<Refreshed> done_;
};

}  // namespace

std::vector<Refreshed> Refresh(ClientContext& context, const std::shared_ptr<Transaction>& changes,
                               const TableName& name, Request request) {
  Refresher refresher(context, changes);
  refresher.Refresh(name, request);
  return std::move(refresher).done();
}

}  // namespace tarn::materialized
