#include "tarn/sql/catalog/validators.h"

#include "tarn/base/error.h"
#include "tarn/base/text.h"
#include "tarn/engine/duckdb/store_file_system.h"
#include "tarn/engine/upsert/row_merger.h"
#include "tarn/engine/write/table_mutation.h"
#include "tarn/format/properties.h"
#include "tarn/sql/catalog/lake_catalog.h"
#include "tarn/sql/catalog/lake_macro.h"
#include "tarn/sql/catalog/lake_transaction.h"
#include "tarn/sql/catalog/table_names.h"
#include "tarn/sql/parse/constraints.h"
#include "tarn/table/changelog.h"
#include "tarn/table/operations/no_other_rows.h"
#include "tarn/table/table_rules.h"

namespace tarn {
namespace {

constexpr size_t kShownRows = 5;

class Validator {
 public:
  Validator(ClientContext& context, const std::shared_ptr<Transaction>& changes, const TableName& name,
            StagedTable& staged)
      : name_(name), staged_(staged), table_(staged.table().metadata()), before_(staged.start()), helper_(*context.db) {
    LakeTransaction::Borrowed(*helper_.context) = changes;
    AllowStoredMacros(*helper_.context);
    helper_.Query(Format("USE {}", QuoteDottedName({kLakeName, Join(name.space, ".")})));
  }

  void Run() {
    const bool is_redefined =
        before_ == nullptr || before_->current_schema_id != table_.current_schema_id || !SameRules(*before_, table_);
    if (is_redefined) CheckDefinition();

    for (const Snapshot& snapshot : table_.snapshots) {
      const bool is_new = before_ == nullptr || !std::ranges::contains(before_->snapshots, snapshot.id, &Snapshot::id);
      if (is_new && snapshot.operation() != "replace") written_.push_back(&snapshot);
    }
    // The last new snapshot of each branch stands for those before it.
    for (const Snapshot* snapshot : written_) {
      if (std::ranges::none_of(written_, [&](const Snapshot* later) { return later->parent_id == snapshot->id; }))
        CheckWrite(*snapshot);
    }
    if (relies_on_all_rows_ && before_ != nullptr)
      staged_.Stage(NoOtherRows("another commit changed the rows that were validated"));
  }

 private:
  [[nodiscard]] bool IsNew(std::string_view prefix, const std::string& name, const std::string& text) const {
    return before_ == nullptr || WithPrefix(before_->properties, prefix)[name] != text;
  }

  /// A new constraint must hold for the rows that are there, and an old one must still make sense.
  void CheckDefinition() {
    if (const auto rules = KeyRules::Of(table_)) {
      const std::vector<Field> fields = WrittenFields(table_, /*rewrites_rows=*/true);
      helper_.context->RunFunctionInTransaction(
          [&] { RowMerger(*helper_.context, *rules, fields, std::vector(fields.size(), true)); });
    } else if (!WithPrefix(table_.properties, "tarn.merge.").empty()) {
      throw Error(ErrorKind::kInvalidInput, "its 'tarn.merge' properties need a PRIMARY KEY; add one, or unset them");
    }
    const std::string whole = SqlIdentifier(name_.name);
    const Schema& schema = table_.schema();
    if (before_ != nullptr && !schema.identifier_field_ids.empty() &&
        schema.identifier_field_ids != before_->schema().identifier_field_ids) {
      relies_on_all_rows_ = true;
      for (const FieldId id : schema.identifier_field_ids) {
        const std::string part = KeySql({.fields = schema.fields, .identifier_field_ids = {id}});
        Refuse("its key, which cannot be NULL", Format("FROM {} WHERE {} IS NULL", whole, part));
      }
      Refuse("its key, which must be unique", DuplicatesSql(schema, whole));
    }
    for (const std::string& column :
         before_ != nullptr ? NewlyRequired(before_->schema(), schema) : std::vector<std::string>()) {
      relies_on_all_rows_ = true;
      for (const auto& [branch, ref] : table_.refs) {
        if (ref.is_tag) continue;
        Refuse(Format("NOT NULL on column {}{}", column, branch == kMainBranch ? "" : ", in branch " + branch),
               Format("FROM {} AT (VERSION => {}) WHERE {} IS NULL", whole, SqlString(branch), SqlIdentifier(column)));
      }
    }
    for (const auto& [name, condition] : WithPrefix(table_.properties, property::kCheck)) {
      const bool is_new = before_ != nullptr && IsNew(property::kCheck, name, condition);
      relies_on_all_rows_ |= is_new;
      Check(name, condition, Format("(FROM {} WHERE {})", whole, is_new));
    }
    for (const auto& [name, query] : WithPrefix(table_.properties, property::kAssertion)) {
      const bool is_new = before_ != nullptr && IsNew(property::kAssertion, name, query);
      relies_on_all_rows_ |= is_new;
      Assert(name, query, whole, whole, is_new);
    }
  }

  void CheckWrite(const Snapshot& last) {
    std::optional<SnapshotId> start;
    for (const Snapshot* snapshot : Ancestry(table_, last.id)) {
      if (!std::ranges::contains(written_, snapshot)) break;
      start = snapshot->parent_id;
    }
    std::vector<std::string> paths;
    for (const ListedFile& listed : CompareSnapshots(staged_.table(), start, last.id).added)
      paths.push_back(SqlString(listed.file().path));
    const std::string staged = last.id == table_.Head()
                                   ? SqlIdentifier(name_.name)
                                   : Format("{} AT (VERSION => {})", SqlIdentifier(name_.name), last.id);
    // The scan opens no file whose path fails a filter.
    const std::string added =
        Format("(FROM {} WHERE list_position([{}]::VARCHAR[], _file) IS NOT NULL)", staged, Join(paths, ", "));
    for (const auto& [name, condition] : WithPrefix(table_.properties, property::kCheck)) Check(name, condition, added);
    for (const auto& [name, query] : WithPrefix(table_.properties, property::kAssertion)) {
      relies_on_all_rows_ = true;
      Assert(name, query, staged, added, /*runs=*/true);
    }
  }

  void Check(const std::string& name, const std::string& condition, const std::string& rows) {
    Refuse(Format("its check {} ({})", name, condition),
           Format("SELECT * FROM {} AS {} WHERE NOT ({}\n)", rows, SqlIdentifier(name_.name), condition));
  }

  void Assert(const std::string& name, const std::string& query, const std::string& staged, const std::string& added,
              bool runs) {
    Refuse("its assertion " + name,
           Format("WITH staged AS NOT MATERIALIZED (FROM {}), added AS NOT MATERIALIZED (FROM {}) FROM ({}\n) WHERE {}",
                  staged, added, query, runs));
  }

  /// Throws if `query` gives any row.
  void Refuse(const std::string& what, const std::string& query) {
    duckdb::unique_ptr<duckdb::MaterializedQueryResult> result;
    try {
      auto statements = helper_.ExtractStatements(Format("FROM ({}\n) LIMIT {}", query, kShownRows + 1));
      if (statements.size() != 1) throw Error(ErrorKind::kInvalidInput, "it is more than one statement");
      result = helper_.Query(std::move(statements[0]));
      if (result->HasError()) result->ThrowError();
    } catch (const std::exception& error) {
      throw Error(ErrorKind::kInvalidInput, "cannot evaluate {}; correct or drop it: {}", what, MessageOf(error));
    }
    if (result->RowCount() == 0) return;
    std::string shown;
    for (idx_t row = 0; row < std::min(result->RowCount(), kShownRows); ++row) {
      for (idx_t i = 0; i < result->ColumnCount(); ++i)
        shown += Format("{}{} = {}", i == 0 ? "\n  " : ", ", result->names[i],
                        Utf8Prefix(result->GetValue(i, row).ToString(), 60));
    }
    throw Error(ErrorKind::kInvalidInput, "these rows break {}:{}{}", what, shown,
                result->RowCount() > kShownRows ? "\n  and more" : "");
  }

  TableName name_;
  StagedTable& staged_;
  const TableMetadata table_;
  MetadataPtr before_;
  duckdb::Connection helper_;
  std::vector<const Snapshot*> written_;
  bool relies_on_all_rows_ = false;
};

bool NeedsValidator(const StagedTable& staged) {
  const TableMetadata& table = staged.table().metadata();
  const auto has = [&](std::string_view prefix) { return !WithPrefix(table.properties, prefix).empty(); };
  if (has(property::kCheck) || has(property::kAssertion)) return true;
  if (staged.is_new()) return has("tarn.merge.");
  return !SameRules(*staged.start(), table) ||
         (has("tarn.merge.") && staged.start()->current_schema_id != table.current_schema_id);
}

}  // namespace

void RunValidators(ClientContext& context, const std::shared_ptr<Transaction>& changes) {
  for (const auto& entry : changes->ChangedTables()) {
    const TableName& name = entry.first;
    StagedTable* staged = entry.second;
    if (!NeedsValidator(*staged)) continue;
    WithContext([&] { return "nothing was committed to table " + name.ToString(); },
                [&] { Validator(context, changes, name, *staged).Run(); });
  }
}

}  // namespace tarn
