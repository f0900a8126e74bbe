#pragma once

#include <map>
#include <string>

#include "tarn/access/administration.h"
#include "tarn/base/json.h"

// The management API's requests and replies, as its client and its server both spell them.

namespace tarn::management {

inline constexpr std::string_view kChangesEndpoint = "POST /v1/{prefix}/access/changes";

using Parameters = std::map<std::string, std::string, std::less<>>;

[[nodiscard]] Json ToJson(const AccessChange& change);
[[nodiscard]] AccessChange ChangeFromJson(const Json& json);

/// All but the topic, which is in the path.
[[nodiscard]] Parameters ToParameters(const AccessQuery& query);
[[nodiscard]] AccessQuery QueryFromParameters(AccessQuery::Topic topic, const Parameters& parameters);

}  // namespace tarn::management
