#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "tarn/base/clock.h"
#include "tarn/base/error.h"
#include "tarn/storage/object_store.h"

namespace tarn::test {

class MemoryInput final : public InputFile {
 public:
  explicit MemoryInput(std::string bytes) : bytes_(std::move(bytes)) {}
  [[nodiscard]] uint64_t size() const override { return bytes_.size(); }
  void ReadAt(uint64_t offset, std::span<char> buffer) override {
    if (offset + buffer.size() > size()) throw Error(ErrorKind::kCorrupt, "a read goes past the end of a file");
    bytes_.copy(buffer.data(), buffer.size(), offset);
  }

 private:
  std::string bytes_;
};

/// Files of any scheme, in memory.
class MemoryStore final : public ObjectStore {
 public:
  explicit MemoryStore(Clock& clock = SystemClock()) : clock_(clock) {}

  std::unique_ptr<InputFile> Open(const Location& file) override {
    const std::scoped_lock lock(mutex_);
    const auto found = files_.find(file.uri());
    if (found == files_.end()) throw Error(ErrorKind::kNotFound, "{} does not exist", file.uri());
    return std::make_unique<MemoryInput>(found->second);
  }

  std::unique_ptr<OutputFile> Create(const Location& file) override { return std::make_unique<Output>(*this, file); }

  void Replace(const Location& file, std::string_view bytes) override {
    const std::scoped_lock lock(mutex_);
    files_[file.uri()] = bytes;
  }

  void Delete(std::span<const Location> files) override {
    const std::scoped_lock lock(mutex_);
    for (const Location& file : files) files_.erase(file.uri());
  }

  void List(const Location& folder, const std::function<bool(const StoredObject&)>& visit) override {
    for (const StoredObject& file : Under(folder.uri() + '/')) {
      if (!visit(file)) return;
    }
  }

 private:
  class Output final : public OutputFile {
   public:
    Output(MemoryStore& store, const Location& file) : store_(store), uri_(file.uri()) {}
    void Write(std::string_view bytes) override { bytes_ += bytes; }
    void Close() override {
      const std::scoped_lock lock(store_.mutex_);
      if (!store_.files_.emplace(uri_, std::move(bytes_)).second)
        throw Error(ErrorKind::kAlreadyExists, "{} exists", uri_);
      store_.written_ms_[uri_] = store_.clock_.NowMs();
    }

   private:
    MemoryStore& store_;
    std::string uri_;
    std::string bytes_;
  };

  std::vector<StoredObject> Under(const std::string& prefix) {
    const std::scoped_lock lock(mutex_);
    std::vector<StoredObject> found;
    for (auto file = files_.lower_bound(prefix); file != files_.end() && file->first.starts_with(prefix); ++file)
      found.push_back({Location(file->first), std::ssize(file->second), written_ms_[file->first]});
    return found;
  }

  Clock& clock_;
  std::mutex mutex_;
  std::map<std::string, int64_t> written_ms_;
  std::map<std::string, std::string> files_;
};

}  // namespace tarn::test
