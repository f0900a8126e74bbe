#pragma once

#include <span>

#include "tarn/access/caller.h"
#include "tarn/catalog/db/database_catalog.h"
#include "tarn/catalog/definer_views.h"
#include "tarn/catalog/materialized_views.h"

namespace tarn {

/// Returns `caller` as it may act when it has reached the table or view `name` through views that have their definers'
/// rights. Throws Error (kForbidden) unless each of those may be read, and reads the next.
[[nodiscard]] Caller CallerThroughViews(DatabaseCatalog& catalog, const Caller& caller, std::span<const ViewStep> steps,
                                        Relation kind, const TableName& name);

/// The principal with this id, with the groups that its last sign-in named. Throws Error (kForbidden) if it has been
/// dropped or disabled. An empty id stands for whoever uses the catalog without authentication.
[[nodiscard]] Caller OwnerWithId(Database& database, const std::string& id);

/// Whoever last stated the query of the materialized view whose table is `name`.
[[nodiscard]] Caller OwnerOfMaterialized(Database& database, const TableName& name);

/// Throws unless that owner may read all that the refresh has, with no row filter or mask. It does nothing if the table
/// has no definition.
void RequireOwnerMayRead(Database& database, const TableName& name, const RefreshState& refresh);

}  // namespace tarn
