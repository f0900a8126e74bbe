#include "tarn/records/containers/input_store.h"

#include <sys/stat.h>

#include <algorithm>
#include <ranges>

#include "tarn/base/error.h"
#include "tarn/records/containers/workbook.h"

namespace tarn {
namespace {

constexpr int64_t kDownloadLifeMs = 60'000;
/// An input is opened more than once, so the last few copies are kept.
constexpr size_t kMostExtracted = 8;

}  // namespace

std::optional<std::pair<std::string, std::string>> SplitInside(const std::string& name) {
  const size_t mark = name.rfind(kInside);
  if (mark == std::string::npos) return std::nullopt;
  return std::pair(name.substr(0, mark), name.substr(mark + kInside.size()));
}

Download InputStore::Refresh(const std::string& url) {
  const std::scoped_lock lock(mutex_);
  const std::string name = PublicName(url);
  if (!downloads_.contains(name) || downloads_[name].second + kDownloadLifeMs < environment_.clock.NowMs()) {
    Download download = WithContext([&] { return std::string_view(name); },
                                    [&] { return Fetch(url, options_.ca_file, environment_, check_interrupt_); });
    downloads_[name] = {std::move(download), environment_.clock.NowMs()};
  }
  return downloads_[name].first;
}

void InputStore::Hold(const std::string& name, const std::shared_ptr<InputFile>& copy) {
  const std::scoped_lock lock(mutex_);
  std::erase_if(held_, [](const auto& entry) { return entry.second.expired(); });
  held_[name] = copy;
}

std::shared_ptr<InputFile> InputStore::Held(const std::string& name) {
  const std::scoped_lock lock(mutex_);
  return held_.contains(name) ? held_.at(name).lock() : nullptr;
}

std::optional<Download> InputStore::Downloaded(const std::string& name) {
  const std::scoped_lock lock(mutex_);
  const auto found = downloads_.find(name);
  return found == downloads_.end() ? std::nullopt : std::optional(found->second.first);
}

std::string InputStore::VersionedName(const std::string& name) {
  const std::string outermost = name.substr(0, name.find(kInside));
  if (const auto download = Downloaded(outermost)) return Format("{} {}", name, download->checksum);
  struct stat status{};
  if (const Location file(outermost); file.is_local()) ::stat(file.path().c_str(), &status);
  return Format("{} {} {} {}.{}", Location(name).uri(), status.st_ino, status.st_size, status.st_mtim.tv_sec,
                status.st_mtim.tv_nsec);
}

ZipArchive& InputStore::ArchiveOf(const std::string& container) {
  if (std::string key = VersionedName(container); key != last_archive_.first) {
    auto archive = std::make_unique<ZipArchive>(Open(container), check_interrupt_);
    last_archive_ = {std::move(key), std::move(archive)};
  }
  return *last_archive_.second;
}

std::shared_ptr<const InputStore::Members> InputStore::List(const std::string& container) {
  const std::scoped_lock lock(mutex_);
  const std::string key = VersionedName(container);
  if (auto known = listings_.Find(key)) return known;
  const auto members = std::make_shared<Members>();
  ZipArchive& archive = ArchiveOf(container);
  if (Workbook::IsIn(archive)) {
    const Workbook book(archive);
    for (const Workbook::Sheet& sheet : book.sheets())
      members->push_back({sheet.name, true, !sheet.is_hidden && book.HasValues(sheet)});
  } else {
    for (const std::string& path : std::views::keys(archive.files())) members->push_back({path});
  }
  constexpr size_t kUsualMemberBytes = 100;
  listings_.Insert(key, members, key.size() + (members->size() * kUsualMemberBytes));
  return members;
}

std::shared_ptr<InputFile> InputStore::Extract(const std::string& container, const std::string& member) {
  ZipArchive& archive = ArchiveOf(container);
  if (Workbook::IsIn(archive)) {
    const Workbook book(archive);
    const auto sheet = std::ranges::find(book.sheets(), member, &Workbook::Sheet::name);
    if (sheet == book.sheets().end()) throw Error(ErrorKind::kNotFound, "it has no sheet {}", member);
    return book.ToCsv(*sheet, options_);
  }
  const auto copy = std::make_shared<ScratchCopy>();
  archive.Read(member, [&](std::string_view piece) {
    copy->Append(piece);
    return true;
  });
  return copy;
}

std::unique_ptr<InputFile> InputStore::Open(const std::string& name) {
  if (auto copy = Held(name)) return std::make_unique<SharedInput>(std::move(copy));
  const auto inside = SplitInside(name);
  if (!inside && !IsWebAddress(name)) return files().Open(Location(name));
  const std::scoped_lock lock(mutex_);
  if (!inside) {
    const auto download = Downloaded(name);
    if (!download) throw Error(ErrorKind::kNotFound, "{} has not been downloaded", name);
    return std::make_unique<SharedInput>(download->bytes);
  }
  const std::string key = VersionedName(name);
  const auto known = std::ranges::find(last_extracted_, key, [](const auto& entry) { return entry.first; });
  if (known != last_extracted_.end()) return std::make_unique<SharedInput>(known->second);
  const std::shared_ptr<InputFile> copy = Extract(inside->first, inside->second);
  last_extracted_.emplace_front(key, copy);
  if (last_extracted_.size() > kMostExtracted) last_extracted_.pop_back();
  return std::make_unique<SharedInput>(copy);
}

}  // namespace tarn
