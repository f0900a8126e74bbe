#pragma once

#include <deque>
#include <string>

#include "tarn/server/rest/request_context.h"

namespace tarn {

/// Returns what follows `scheme` in the Authorization header, or an empty string if the header has another scheme.
[[nodiscard]] std::string Credential(const HttpRequest& request, std::string_view scheme);

/// Serves OAuth2's token route: the client credentials grant, and the token exchange that Iceberg Java renews with.
/// It passes a code or a refresh token on to the provider that the form names as `issuer`.
[[nodiscard]] Reply IssueSession(const HttpRequest& request, std::deque<ServedCatalog>& catalogs);

}  // namespace tarn
