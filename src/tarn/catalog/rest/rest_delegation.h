#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "tarn/base/lru_cache.h"
#include "tarn/catalog/rest/rest_session.h"
#include "tarn/storage/delegation.h"

namespace tarn {

/// Passes to the object store the vended credentials or remote signer that a REST catalog returns with each table. The
/// store uses them until this object is destroyed. Thread-safe.
class RestDelegations {
 public:
  RestDelegations(RestSession& session, const Environment& environment)
      : session_(session), environment_(environment) {}
  RestDelegations(const RestDelegations&) = delete;
  RestDelegations& operator=(const RestDelegations&) = delete;
  ~RestDelegations();

  /// `reply` is the catalog's response to loading or creating the table at `path`, whose files are under `location`.
  void Accept(const Json& reply, const std::string& path, const std::string& location);

 private:
  class ForTable;

  RestSession& session_;
  Environment environment_;
  LruCache<StoreToken> file_tokens_{size_t{4} << 20};  ///< By file.
  std::mutex mutex_;
  std::map<std::string, std::shared_ptr<ForTable>> by_folder_;
};

}  // namespace tarn
