#pragma once

#include <functional>

#include "tarn/base/json.h"
#include "tarn/catalog/metastore/metastore.h"
#include "tarn/storage/s3/aws_json_client.h"

namespace tarn {

/// Calls to Glue's API. Thread-safe.
class GlueClient {
 public:
  GlueClient(GlueOptions options, const Environment& environment);

  [[nodiscard]] const GlueOptions& options() const { return options_; }

  /// Retries a throttled call, and retries a read-only call after any transient failure. Throws Error: kNotFound,
  /// kAlreadyExists or kStale as Glue reports, and kCommitUnknown if a change may have been made.
  Json Call(std::string_view action, Json request);

  /// Like Call(), but returns nullopt instead of throwing kNotFound.
  [[nodiscard]] std::optional<Json> Find(std::string_view action, Json request);

  /// Visits the items under `key` on every page of a listing. Visits nothing if the listed object does not exist.
  void ForEach(std::string_view action, Json request, std::string_view key,
               const std::function<void(const Json&)>& visit);

 private:
  GlueOptions options_;
  Environment environment_;
  AwsJsonClient aws_;
};

}  // namespace tarn
