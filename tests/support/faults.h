#pragma once

#include <functional>
#include <memory>
#include <type_traits>
#include <utility>

#include "tarn/catalog/catalog.h"
#include "tarn/storage/object_store.h"

namespace tarn::test {

struct CallPoint {
  std::string_view call;  ///< The method's name.
  bool after = false;     ///< Whether the call has had its effect.
};

/// Runs before and after each call to a decorated object. It may throw, or end the process.
using FaultHook = std::function<void(const CallPoint&)>;

template <typename Call>
auto Hooked(const FaultHook& hook, std::string_view name, const Call& call) {
  hook({name, false});
  if constexpr (std::is_void_v<decltype(call())>) {
    call();
    hook({name, true});
  } else {
    auto result = call();
    hook({name, true});
    return result;
  }
}

/// Passes the calls to a store, and to its files, through a hook.
class FaultyStore final : public ObjectStore {
 public:
  FaultyStore(ObjectStore& inner, FaultHook hook) : inner_(inner), hook_(std::move(hook)) {}

  std::unique_ptr<InputFile> Open(const Location& file) override {
    return std::make_unique<Input>(Hooked(hook_, "Open", [&] { return inner_.Open(file); }), hook_);
  }
  std::unique_ptr<OutputFile> Create(const Location& file) override {
    return std::make_unique<Output>(Hooked(hook_, "Create", [&] { return inner_.Create(file); }), hook_);
  }
  void Replace(const Location& file, std::string_view bytes) override {
    Hooked(hook_, "Replace", [&] { inner_.Replace(file, bytes); });
  }
  void Delete(std::span<const Location> files) override {
    Hooked(hook_, "Delete", [&] { inner_.Delete(files); });
  }
  void List(const Location& folder, const std::function<bool(const StoredObject&)>& visit) override {
    Hooked(hook_, "List", [&] { inner_.List(folder, visit); });
  }

 private:
  class Input final : public InputFile {
   public:
    Input(std::unique_ptr<InputFile> inner, const FaultHook& hook) : inner_(std::move(inner)), hook_(hook) {}
    [[nodiscard]] uint64_t size() const override { return inner_->size(); }
    void ReadAt(uint64_t offset, std::span<char> buffer) override {
      Hooked(hook_, "ReadAt", [&] { inner_->ReadAt(offset, buffer); });
    }

   private:
    std::unique_ptr<InputFile> inner_;
    const FaultHook& hook_;
  };

  class Output final : public OutputFile {
   public:
    Output(std::unique_ptr<OutputFile> inner, const FaultHook& hook) : inner_(std::move(inner)), hook_(hook) {}
    void Write(std::string_view bytes) override {
      Hooked(hook_, "Write", [&] { inner_->Write(bytes); });
    }
    void Close() override {
      Hooked(hook_, "Close", [&] { inner_->Close(); });
    }

   private:
    std::unique_ptr<OutputFile> inner_;
    const FaultHook& hook_;
  };

  ObjectStore& inner_;
  FaultHook hook_;
};

/// Passes the calls to a catalog through a hook.
class FaultyCatalog final : public Catalog {
 public:
  FaultyCatalog(std::unique_ptr<Catalog> inner, FaultHook hook) : inner_(std::move(inner)), hook_(std::move(hook)) {}

  std::unique_ptr<CatalogReader> Read() override {
    return Hooked(hook_, "Read", [&] { return inner_->Read(); });
  }
  Location ChooseLocation(const TableName& table, std::span<const Location> reserved) override {
    return Hooked(hook_, "ChooseLocation", [&] { return inner_->ChooseLocation(table, reserved); });
  }
  void Commit(std::span<const CatalogChange> changes) override {
    Hooked(hook_, "Commit", [&] { inner_->Commit(changes); });
  }

 private:
  std::unique_ptr<Catalog> inner_;
  FaultHook hook_;
};

}  // namespace tarn::test
