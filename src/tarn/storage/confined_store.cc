#include "tarn/storage/confined_store.h"

#include "tarn/base/error.h"
#include "tarn/storage/delegation.h"

namespace tarn {

void ConfinedStore::Delete(std::span<const Location> files) {
  for (const Location& file : files) ForWriting(file);
  store_.Delete(files);
}

void ConfinedStore::Delegate(const Location& folder, const std::shared_ptr<Delegation>& delegation) {
  const std::scoped_lock lock(mutex_);
  delegations_[folder.uri()] = delegation;
  store_.Delegate(folder, delegation);
}

std::shared_ptr<Delegation> ConfinedStore::Require(const Location& file) {
  const std::scoped_lock lock(mutex_);
  for (std::string_view folder = file.uri(); folder.contains('/') && !(file.uri() + '/').contains("/../");
       folder = folder.substr(0, folder.rfind('/'))) {
    if (const auto found = delegations_.find(folder); found != delegations_.end() && found->second)
      return found->second;
  }
  throw Error(ErrorKind::kForbidden, "{} is outside the tables that the catalog has let you into", file.uri());
}

ObjectStore& ConfinedStore::ForReading(const Location& file) {
  Require(file);
  return store_;
}

ObjectStore& ConfinedStore::ForWriting(const Location& file) {
  if (const std::string refusal = Require(file)->WriteRefusal(); !refusal.empty())
    throw Error(ErrorKind::kForbidden, "{}", refusal);
  return store_;
}

}  // namespace tarn
