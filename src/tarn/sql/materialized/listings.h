#pragma once

#include "tarn/sql/metadata_tables/metadata_tables.h"
#include "tarn/sql/metadata_tables/value_rows.h"

namespace tarn::materialized {

/// `materialized_views()`, which shows how fresh each is, and what it reads.
[[nodiscard]] duckdb::TableFunction ListingFunction();

/// The metadata table `$refreshes`.
[[nodiscard]] ValueRows RefreshRows(const MetadataSubject& subject);

}  // namespace tarn::materialized
