#pragma once

#include <string>

namespace tarn {

/// How to reach a REST catalog.
struct RestOptions {
  std::string uri;
  std::string warehouse;   ///< Selects one of the server's catalogs.
  std::string token;       ///< A bearer token.
  std::string credential;  ///< `ID:SECRET` of an OAuth2 client, exchanged for tokens at `oauth_url`.
  std::string oauth_url;   ///< If empty, the catalog's own token endpoint is used.
  std::string oauth_scope = "catalog";
  std::string sigv4_service;  ///< If given, requests are signed for this AWS service.
  std::string ca_file;
  bool uses_login = false;   ///< With no token or credential, it uses what `tarn login` has saved for this URI.
  long timeout_seconds = 0;  ///< For each call. 0 leaves it to the HTTP client.
};

[[nodiscard]] inline bool IsRestUri(std::string_view uri) {
  return uri.starts_with("http://") || uri.starts_with("https://");
}

}  // namespace tarn
