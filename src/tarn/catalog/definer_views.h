#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tarn/catalog/catalog.h"

// A view that was made with SECURITY DEFINER reads its tables with the rights of its definer, who is whoever last wrote
// its query. Its version lists the tables and views that the query reads, and those rights reach no others.

namespace tarn {

using ViewReads = std::map<TableName, Relation>;

/// Keeps `reads` in the entry `key` of the version's summary.
void SetReads(ViewVersion& version, const char* key, const ViewReads& reads);
[[nodiscard]] std::optional<ViewReads> ReadsIn(const ViewVersion& version, const char* key);

void SetDefinerReads(ViewVersion& version, const ViewReads& reads);

/// Empty if the view runs with its reader's rights.
[[nodiscard]] std::optional<ViewReads> DefinerReads(const ViewVersion& version);

/// Changes with anything that bears on what the view reads, and not with its comments.
[[nodiscard]] std::string DefinitionDigest(const ViewVersion& version);

/// The parameter of a SQL worker's request that names the views through which it has reached a table.
inline constexpr const char* kThroughViewsParameter = "through-views";

inline constexpr size_t kMaxViewSteps = 16;

struct ViewStep {
  TableName view;
  std::string digest;  ///< The DefinitionDigest of the version that the worker is running.
};

[[nodiscard]] std::string ViewStepsToText(std::span<const LoadedView> views);
[[nodiscard]] std::vector<ViewStep> ParseViewSteps(const std::string& text);

}  // namespace tarn
