#include "tarn/table/commit/transaction.h"

#include <algorithm>
#include <set>

#include "tarn/base/error.h"
#include "tarn/base/overloaded.h"
#include "tarn/base/text.h"
#include "tarn/catalog/metadata_files.h"
#include "tarn/catalog/pages.h"
#include "tarn/format/properties.h"
#include "tarn/table/commit/commit_loop.h"
#include "tarn/table/moved_table.h"
#include "tarn/table/operations/edit_metadata.h"

namespace tarn {
namespace {

void CollectNamespaces(CatalogReader& reader, const Namespace& parent, std::set<Namespace>& spaces,
                       const std::vector<std::string>& skipped = {}) {
  for (const std::string& name :
       AllPages([&](const std::string& after, size_t limit) { return reader.ListNamespaces(parent, after, limit); })) {
    if (std::ranges::contains(skipped, name)) continue;
    Namespace child = parent;
    child.push_back(name);
    spaces.insert(child);
    CollectNamespaces(reader, child, spaces);
  }
}

}  // namespace

std::optional<Namespace> Transaction::ResolveNamespace(const Namespace& space) {
  for (const auto& [known, exists] : namespaces_) {
    if (exists && std::ranges::equal(known, space, EqualsIgnoringCase)) return known;
  }
  auto stored = reader_->ResolveNamespace(space);
  return stored && namespaces_.contains(*stored) ? std::nullopt : stored;
}

template <typename Changed>
std::optional<TableName> Transaction::Resolve(Relation kind, const Changed& changed, const TableName& name) {
  if (const auto known = changed.find(name); known != changed.end() && known->second != nullptr) return name;
  const auto space = ResolveNamespace(name.space);
  if (!space) return std::nullopt;
  if (auto stored = reader_->Resolve(kind, {*space, name.name})) {
    const auto known = changed.find(*stored);
    if (known == changed.end() || known->second != nullptr) return stored;
  }
  for (auto [known, end] = spellings_.equal_range({*space, Lower(name.name)}); known != end; ++known) {
    if (const auto found = changed.find(known->second); found != changed.end() && found->second != nullptr)
      return known->second;
  }
  return std::nullopt;
}

std::optional<TableName> Transaction::ResolveTable(const TableName& name) {
  return Resolve(Relation::kTable, names_, name);
}

std::optional<TableName> Transaction::ResolveView(const TableName& name) {
  return Resolve(Relation::kView, views_, name);
}

std::vector<Namespace> Transaction::ListNamespaces(const Namespace& parent) {
  std::set<Namespace> spaces;
  CollectNamespaces(*reader_, parent, spaces, parent.empty() ? catalog_.MountNames() : std::vector<std::string>());
  for (const auto& [space, exists] : namespaces_) {
    spaces.insert(space);
    if (!exists) spaces.erase(space);
  }
  return {spaces.begin(), spaces.end()};
}

template <typename Changed>
std::vector<std::string> Transaction::List(Relation kind, const Changed& changed, const Namespace& space) {
  std::set<std::string> names(std::from_range, AllPages([&](const std::string& after, size_t limit) {
                                return reader_->List(kind, space, after, limit);
                              }));
  for (const auto& [name, relation] : changed) {
    if (name.space != space) continue;
    names.insert(name.name);
    if (relation == nullptr) names.erase(name.name);
  }
  return {names.begin(), names.end()};
}

std::vector<std::string> Transaction::ListTables(const Namespace& space) {
  return List(Relation::kTable, names_, space);
}

std::vector<std::string> Transaction::ListViews(const Namespace& space) { return List(Relation::kView, views_, space); }

TableName Transaction::Require(const TableName& name) {
  auto stored = ResolveTable(name);
  if (!stored) throw Error(ErrorKind::kNotFound, "table {} does not exist", name.ToString());
  return *stored;
}

TableName Transaction::RequireFree(const TableName& name) {
  CheckName(name.name);
  const auto space = ResolveNamespace(name.space);
  if (!space)
    throw Error(ErrorKind::kNotFound, "schema {} does not exist; make it with CREATE SCHEMA", Join(name.space, "."));
  if (const auto taken = ResolveTable(name))
    throw Error(ErrorKind::kAlreadyExists, "table {} already exists", taken->ToString());
  if (const auto taken = ResolveView(name))
    throw Error(ErrorKind::kAlreadyExists, "view {} already exists", taken->ToString());
  return spellings_.emplace(TableName{*space, Lower(name.name)}, TableName{*space, name.name})->second;
}

StagedTable& Transaction::Open(const TableName& name) {
  StagedTable& table = OpenUnderRules(name);
  table.RequireNoRules();
  return table;
}

StagedTable& Transaction::OpenUnderRules(const TableName& name) {
  const TableName stored = Require(name);
  if (const auto known = names_.find(stored); known != names_.end()) return *known->second;
  tables_.push_back(std::make_unique<StagedTable>(caches_, reader_->LoadTable(stored)));
  return *(names_[stored] = tables_.back().get());
}

Properties Transaction::PropertiesOf(const Namespace& space) {
  Properties properties;
  try {
    if (!namespaces_.contains(space) && reader_) properties = reader_->LoadNamespace(space);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kNotFound && error.kind() != ErrorKind::kForbidden) throw;
  }
  for (const Step& step : steps_) {
    const auto* change = std::get_if<tarn::ChangeNamespace>(std::get_if<CatalogChange>(&step));
    if (change == nullptr || change->space != space) continue;
    for (const std::string& key : change->removals) properties.erase(key);
    for (const auto& [key, value] : change->updates) properties[key] = value;
  }
  return properties;
}

Properties Transaction::EncryptionOf(Namespace space) {
  Properties key;
  for (; !space.empty(); space.pop_back()) key.insert(PropertiesOf(space).extract(std::string(property::kMasterKey)));
  return key;
}

void Transaction::CreateNamespace(const Namespace& space) {
  CheckNamespace(space);
  if (ResolveNamespace(space)) throw Error(ErrorKind::kAlreadyExists, "schema {} already exists", Join(space, "."));
  namespaces_[space] = true;
  steps_.emplace_back(tarn::CreateNamespace{space});
}

void Transaction::DropNamespace(const Namespace& space) {
  std::vector<std::string> tables = ListTables(space);
  tables.append_range(ListViews(space));
  if (!tables.empty()) {
    throw Error(ErrorKind::kInvalidInput, "cannot drop schema {}: it holds {}; drop that first, or add CASCADE",
                Join(space, "."), tables[0]);
  }
  namespaces_[space] = false;
  steps_.emplace_back(tarn::DropNamespace{space});
}

Location Transaction::ChooseLocation(const TableName& name) {
  return chosen_locations_.emplace_back(catalog_.ChooseLocation(name, chosen_locations_));
}

const Table& Transaction::RegisterTable(const TableName& name, const Location& file) {
  const TableName stored = RequireFree(name);
  const MetadataPtr metadata = MetadataFiles(caches_.environment).Read(file.uri());
  CheckNotMoved(caches_.environment.store, *metadata, file);
  tables_.push_back(std::make_unique<StagedTable>(caches_, LoadedTable{stored, file.uri(), metadata}));
  // A table that cannot be decrypted here is refused now.
  if (metadata->is_encrypted()) std::ignore = tables_.back()->table().Manifests(metadata->Head());
  registered_.push_back(names_[stored] = tables_.back().get());
  steps_.emplace_back(tarn::RegisterTable{stored, file.uri()});
  return tables_.back()->table();
}

StagedTable& Transaction::CreateTable(const TableName& name, const TableDefinition& definition) {
  const TableName stored = RequireFree(name);
  TableDefinition whole = definition;
  whole.properties.merge(EncryptionOf(stored.space));
  tables_.push_back(WithContext([&] { return "cannot create table " + stored.ToString(); },
                                [&] { return StartTable(stored, whole); }));
  if (tables_.back()->is_new()) steps_.emplace_back(tables_.back().get());
  return *(names_[stored] = tables_.back().get());
}

std::unique_ptr<StagedTable> Transaction::StartTable(const TableName& name, const TableDefinition& definition) {
  const std::string uuid = caches_.environment.random.Uuid();
  const auto draft_of = [&](const TableDefinition& it) {
    return ApplyUpdates(nullptr, "", DefineTable(it, uuid, kUnchosenLocation), 0);
  };
  // Another catalog numbers the columns afresh. If existing files need other ids, the table gets those in a second
  // step.
  TableDefinition first = definition;
  first.keeps_ids = false;
  const bool needs_ids = definition.keeps_ids && draft_of(first).schema().fields != definition.columns;
  if (needs_ids) first.partitioning = first.sorting = {};

  const TableMetadata draft = draft_of(first);
  std::unique_ptr<StagedTable> table;
  try {
    const MetadataPtr staged = catalog_.StageTable(name, draft);
    if (!staged)
      return std::make_unique<StagedTable>(caches_, name, DefineTable(definition, uuid, ChooseLocation(name).uri()));
    table = std::make_unique<StagedTable>(caches_, name, DefineTableAs(*staged, draft.properties));
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kUnsupported) throw;
    const CatalogChange creation =
        ChangeTable{name, GuardUpdates(nullptr, DefineTable(first, uuid, ChooseLocation(name).uri()))};
    catalog_.Commit({&creation, 1});
    table = std::make_unique<StagedTable>(caches_, catalog_.Read()->LoadTable(name));
    created_early_[name] = table->table().metadata().uuid;
    std::erase_if(steps_, [&](const Step& step) {
      const auto* create = std::get_if<tarn::CreateNamespace>(std::get_if<CatalogChange>(&step));
      return create != nullptr && create->space == name.space;
    });
  }
  if (needs_ids)
    table->Stage(EditMetadata([definition](const TableMetadata& base) { return DefineLayout(definition, base); }));
  return table;
}

Transaction::~Transaction() {
  for (const auto& [name, uuid] : created_early_) {
    // Some catalogs drop a table only with its files, and others only without.
    for (const bool purge : {false, true}) {
      try {
        const MetadataPtr table = catalog_.Read()->LoadTable(name).metadata;
        const CatalogChange drop = tarn::DropTable{name, uuid, purge};
        if (table->uuid == uuid && table->snapshots.empty()) catalog_.Commit({&drop, 1});
        break;
      } catch (const std::exception&) {
        continue;
      }
    }
  }
}

std::string Transaction::UuidIfOpen(const TableName& name) const {
  const auto known = names_.find(name);
  return known == names_.end() ? "" : known->second->table().metadata().uuid;
}

// Only a purge loads the table, so that one whose metadata is damaged can be dropped.
void Transaction::DropTable(const TableName& name, bool purge) {
  const TableName stored = Require(name);
  if (purge && property::kCollectGarbage.Is(Open(stored).table().metadata().properties, "false")) {
    throw Error(ErrorKind::kInvalidInput, "cannot purge table {}: its property '{}' is false; drop it without PURGE",
                stored.ToString(), property::kCollectGarbage.key);
  }
  steps_.emplace_back(tarn::DropTable{stored, UuidIfOpen(stored), purge});
  names_[stored] = nullptr;
}

void Transaction::UndropTable(const TableName& name, Relation kind) {
  steps_.emplace_back(tarn::UndropTable{RequireFree(name), kind});
}

void Transaction::RenameTable(const TableName& name, const TableName& new_name) {
  const TableName from = Require(name);
  StagedTable& table = Open(from);
  const TableName to = ResolveTable(new_name) == from && new_name.name != from.name
                           ? TableName{from.space, new_name.name}
                           : RequireFree(new_name);
  steps_.emplace_back(tarn::RenameTable{from, UuidIfOpen(from), to});
  names_[from] = nullptr;
  names_[to] = &table;
  spellings_.emplace(TableName{to.space, Lower(to.name)}, to);
}

TableName Transaction::RequireView(const TableName& name) {
  auto stored = ResolveView(name);
  if (!stored) throw Error(ErrorKind::kNotFound, "view {} does not exist", name.ToString());
  return *stored;
}

ViewPtr Transaction::OpenView(const TableName& name) {
  const TableName stored = RequireView(name);
  if (const auto known = views_.find(stored); known != views_.end()) return known->second;
  const LoadedView loaded = reader_->LoadView(stored);
  view_files_[stored] = loaded.metadata_file;
  return views_[stored] = view_versions_.emplace_back(loaded.metadata);
}

void Transaction::PutView(const TableName& name, const ViewPtr& view) {
  views_[name] = view_versions_.emplace_back(view);
  ++view_edits_;
  const auto [step, added] = view_steps_.try_emplace(name, steps_.size());
  if (added) steps_.emplace_back(tarn::PutView{name, std::exchange(view_files_[name], "")});
  std::get<tarn::PutView>(std::get<CatalogChange>(steps_[step->second])).metadata = view;
}

void Transaction::EditView(const TableName& name, const std::function<void(ViewMetadata&)>& edit) {
  const auto existing = ResolveView(name);
  const TableName stored = existing ? *existing : RequireFree(name);
  ViewMetadata view =
      existing ? *OpenView(stored)
               : ViewMetadata{.uuid = caches_.environment.random.Uuid(), .location = ChooseLocation(stored).uri()};
  WithContext([&] { return "view " + stored.ToString(); }, [&] { edit(view); });
  PutView(stored, std::make_shared<const ViewMetadata>(std::move(view)));
}

void Transaction::DropView(const TableName& name) {
  const TableName stored = RequireView(name);
  steps_.emplace_back(tarn::DropView{stored, std::exchange(view_files_[stored], "")});
  view_steps_.erase(stored);
  views_[stored] = nullptr;
}

void Transaction::RenameView(const TableName& name, const TableName& new_name) {
  const TableName from = RequireView(name);
  const ViewPtr view = OpenView(from);
  views_[from] = nullptr;
  const TableName to = RequireFree(new_name);
  steps_.emplace_back(tarn::RenameTable{from, view->uuid, to, Relation::kView});
  views_[to] = view;
  view_files_[to] = std::exchange(view_files_[from], "");
  if (const auto step = view_steps_.extract(from)) view_steps_[to] = step.mapped();
  ++view_edits_;
}

std::map<TableName, StagedTable*> Transaction::ChangedTables() const {
  std::map<TableName, StagedTable*> changed = names_;
  std::erase_if(changed, [](const auto& entry) { return entry.second == nullptr || !entry.second->is_changed(); });
  return changed;
}

void Transaction::Commit() {
  reader_.reset();
  for (const StagedTable* table : registered_) {
    if (table->is_changed())
      throw Error(ErrorKind::kUnsupported, "cannot register and change table {} in one transaction; commit in between",
                  table->table().name());
  }
  std::vector<StagedTable*> changed;
  for (const auto& table : tables_) {
    if (table->is_changed()) changed.push_back(table.get());
  }
  if (changed.empty() && steps_.empty()) return created_early_.clear();
  CommitWithRetry(catalog_, caches_.environment, changed, [&](int64_t commit_ms) {
    // Existing tables change first, while they still have the names that they were read under.
    std::vector<CatalogChange> changes;
    for (const StagedTable* table : changed) {
      if (!table->is_new()) changes.emplace_back(table->Change(commit_ms));
    }
    for (const Step& step : steps_) {
      changes.push_back(
          std::visit(Overloaded{[](const CatalogChange& change) { return change; },
                                [&](const StagedTable* table) { return CatalogChange(table->Change(commit_ms)); }},
                     step));
    }
    return changes;
  });
  created_early_.clear();
}

}  // namespace tarn
