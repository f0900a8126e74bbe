#pragma once

#include "tarn/storage/local_files.h"
#include "tarn/storage/object_store.h"

namespace tarn {

/// Files on a POSIX file system. Folders are made as needed.
class LocalStore final : public ObjectStore {
 public:
  std::unique_ptr<InputFile> Open(const Location& file) override;
  std::unique_ptr<OutputFile> Create(const Location& file) override;
  void Replace(const Location& file, std::string_view bytes) override;
  void PutIfAbsent(const Location& file, std::string_view bytes) override;
  void Delete(std::span<const Location> files) override;
  void DeleteEmptyFolders(const Location& folder) override;
  void List(const Location& folder, const std::function<bool(const StoredObject&)>& visit) override;
};

/// Like LocalStore::PutIfAbsent, for a file that only its owner may read.
void PutPrivateFile(const Location& file, std::string_view bytes);

}  // namespace tarn
