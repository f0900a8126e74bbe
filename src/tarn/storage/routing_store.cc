#include "tarn/storage/routing_store.h"

#include <ranges>

#include "tarn/base/error.h"

namespace tarn {

void CheckScheme(const Location& location) {
  if (location.is_local() || IsObjectStoreUri(location.uri())) return;
  throw Error(ErrorKind::kUnsupported,
              "cannot reach {}: {}:// storage is not supported; use a local folder, s3://, abfss:// or gs://",
              location.uri(), location.scheme());
}

ObjectStore& RoutingStore::For(const Location& file) {
  CheckScheme(file);
  return file.is_local() ? static_cast<ObjectStore&>(local_) : remote_;
}

void RoutingStore::Delete(std::span<const Location> files) {
  const auto same_scheme = [](const Location& a, const Location& b) { return a.scheme() == b.scheme(); };
  for (const auto& run : files | std::views::chunk_by(same_scheme)) For(run.front()).Delete(run);
}

}  // namespace tarn
