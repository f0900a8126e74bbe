#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "tarn/catalog/catalog.h"
#include "tarn/table/commit/staged_table.h"
#include "tarn/table/operations/table_definition.h"

namespace tarn {

/// Changes to any namespaces and tables of one catalog, which commit together or not at all.
///
/// It reads one state of the catalog, with its own changes on top. Names resolve as CatalogReader's do.
/// Destroying it uncommitted deletes the files that it wrote. For one thread at a time.
class Transaction {
 public:
  Transaction(Catalog& catalog, TableCaches& caches) : catalog_(catalog), caches_(caches), reader_(catalog.Read()) {}
  Transaction(Catalog& catalog, TableCaches& caches, std::unique_ptr<CatalogReader> reader)
      : catalog_(catalog), caches_(caches), reader_(std::move(reader)) {}
  Transaction(const Transaction&) = delete;
  Transaction& operator=(const Transaction&) = delete;
  ~Transaction();

  [[nodiscard]] std::optional<Namespace> ResolveNamespace(const Namespace& space);
  [[nodiscard]] std::optional<TableName> ResolveTable(const TableName& name);
  [[nodiscard]] std::optional<TableName> ResolveView(const TableName& name);
  /// The namespaces at any depth under `parent`. A mounted catalog is included only if `parent` is inside it.
  [[nodiscard]] std::vector<Namespace> ListNamespaces(const Namespace& parent = {});
  [[nodiscard]] std::shared_ptr<const HiveTable> FindHiveTable(const TableName& name) {
    return names_.contains(name) ? nullptr : reader_->FindHiveTable(name);
  }
  [[nodiscard]] std::vector<std::string> ListTables(const Namespace& space);

  [[nodiscard]] std::vector<std::string> ListViews(const Namespace& space);

  /// The table lives as long as the transaction. Throws Error (kNotFound) if there is none.
  [[nodiscard]] StagedTable& Open(const TableName& name);
  /// Like Open(), for a caller that enforces the table's row filters and masks. Open() refuses a table that has any.
  [[nodiscard]] StagedTable& OpenUnderRules(const TableName& name);

  /// Empty if the caller may not see the namespace.
  [[nodiscard]] Properties PropertiesOf(const Namespace& space);
  /// The property that a new table in `space` inherits if that, or a namespace above it, is encrypted.
  [[nodiscard]] Properties EncryptionOf(Namespace space);

  void CreateNamespace(const Namespace& space);
  void DropNamespace(const Namespace& space);
  void ChangeNamespace(tarn::ChangeNamespace change) { steps_.emplace_back(std::move(change)); }
  /// If the catalog cannot stage a table, the table is created at once, with no rows, and is dropped again unless the
  /// transaction commits.
  StagedTable& CreateTable(const TableName& name, const TableDefinition& definition);
  /// Registers the table whose current metadata is in `file`. It cannot be changed until the transaction has committed.
  const Table& RegisterTable(const TableName& name, const Location& file);
  void DropTable(const TableName& name, bool purge = false);
  // What these bring back can be used once the transaction has committed.
  void UndropTable(const TableName& name, Relation kind = Relation::kTable);
  void UndropNamespace(const Namespace& space) { steps_.emplace_back(tarn::UndropNamespace{space}); }
  void RenameTable(const TableName& name, const TableName& new_name);

  /// The view lives as long as the transaction. Throws Error (kNotFound) if there is none.
  [[nodiscard]] ViewPtr OpenView(const TableName& name);

  /// Applies `edit` to a view. If the view does not exist, `edit` gets a new one with only a uuid and a location.
  void EditView(const TableName& name, const std::function<void(ViewMetadata&)>& edit);
  void DropView(const TableName& name);
  void RenameView(const TableName& name, const TableName& new_name);

  /// Grows with each change to a view.
  [[nodiscard]] size_t view_edits() const { return view_edits_; }

  /// The tables that have staged changes, by their current names.
  [[nodiscard]] std::map<TableName, StagedTable*> ChangedTables() const;

  [[nodiscard]] Catalog& catalog() const { return catalog_; }
  [[nodiscard]] TableCaches& caches() const { return caches_; }

  /// Ends the transaction. See CommitWithRetry.
  void Commit();

 private:
  /// A change to the catalog's names, or the creation of a table.
  using Step = std::variant<CatalogChange, const StagedTable*>;

  template <typename Changed>
  std::optional<TableName> Resolve(Relation kind, const Changed& changed, const TableName& name);
  template <typename Changed>
  std::vector<std::string> List(Relation kind, const Changed& changed, const Namespace& space);
  [[nodiscard]] Location ChooseLocation(const TableName& name);
  [[nodiscard]] std::unique_ptr<StagedTable> StartTable(const TableName& name, const TableDefinition& definition);
  TableName RequireView(const TableName& name);
  void PutView(const TableName& name, const ViewPtr& view);
  TableName Require(const TableName& name);
  TableName RequireFree(const TableName& name);
  [[nodiscard]] std::string UuidIfOpen(const TableName& name) const;

  Catalog& catalog_;
  TableCaches& caches_;
  std::unique_ptr<CatalogReader> reader_;
  std::vector<std::unique_ptr<StagedTable>> tables_;
  std::vector<Step> steps_;
  std::vector<const StagedTable*> registered_;
  std::vector<ViewPtr> view_versions_;
  std::vector<Location> chosen_locations_;
  std::map<TableName, std::string> created_early_;  ///< The uuids of the tables that could not be staged.
  std::multimap<TableName, TableName> spellings_;   ///< The names that this transaction gave, keyed by lower case.
  size_t view_edits_ = 0;
  std::map<TableName, std::string> view_files_;  ///< The metadata files that views were read from.
  std::map<TableName, size_t> view_steps_;       ///< The steps that put the views now in `views_`.

  // The entries that this transaction has loaded or changed. Null or false means dropped or renamed.
  std::map<TableName, StagedTable*> names_;
  std::map<TableName, ViewPtr> views_;
  std::map<Namespace, bool> namespaces_;
};

}  // namespace tarn
