#pragma once

#include <deque>
#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "tarn/base/lru_cache.h"
#include "tarn/records/containers/download.h"
#include "tarn/records/containers/zip_archive.h"
#include "tarn/records/text_options.h"

namespace tarn {

/// This stands between the name of a container, which is a zip archive or a workbook, and that of a file or sheet in
/// it, as in `exports.zip::/orders.csv`.
inline constexpr std::string_view kInside = "::/";

/// The container's name and the name within it; empty for a plain file.
[[nodiscard]] std::optional<std::pair<std::string, std::string>> SplitInside(const std::string& name);

/// Opens the inputs of a load or an ingest: plain files, URLs, and what containers hold. The last two are read from
/// temporary copies, of which a sheet's is CSV. Thread-safe. The constructor's arguments must outlive it.
class InputStore {
 public:
  struct Member {
    std::string name;
    bool is_sheet = false;
    bool shows_values = false;  ///< For a sheet: it is neither hidden nor empty.
  };
  using Members = std::vector<Member>;

  InputStore(const Environment& environment, const TextOptions& options, std::function<void()> check_interrupt)
      : environment_(environment), options_(options), check_interrupt_(std::move(check_interrupt)) {}

  [[nodiscard]] ObjectStore& files() const { return environment_.store; }

  /// Downloads a URL, unless it did within the last minute. From then on, the URL's PublicName opens that download.
  Download Refresh(const std::string& url);

  /// For as long as `copy` exists, `name` opens it. It has the contents of a pipe or an upload.
  void Hold(const std::string& name, const std::shared_ptr<InputFile>& copy);
  /// Null if there is no such copy.
  [[nodiscard]] std::shared_ptr<InputFile> Held(const std::string& name);

  /// The last download under this name, if there has been one.
  [[nodiscard]] std::optional<Download> Downloaded(const std::string& name);

  /// Throws Error (kCorrupt) unless this is a whole container.
  [[nodiscard]] std::shared_ptr<const Members> List(const std::string& container);

  /// Throws Error (kNotFound) if there is no such input.
  [[nodiscard]] std::unique_ptr<InputFile> Open(const std::string& name);

 private:
  /// Its name, and what changes whenever its contents may have.
  [[nodiscard]] std::string VersionedName(const std::string& name);
  [[nodiscard]] ZipArchive& ArchiveOf(const std::string& container);
  [[nodiscard]] std::shared_ptr<InputFile> Extract(const std::string& container, const std::string& member);

  const Environment& environment_;
  const TextOptions& options_;
  std::function<void()> check_interrupt_;
  std::recursive_mutex mutex_;
  std::map<std::string, std::pair<Download, int64_t>> downloads_;  ///< With the time of each.
  std::map<std::string, std::weak_ptr<InputFile>> held_;
  LruCache<Members> listings_{16 << 20};
  std::pair<std::string, std::unique_ptr<ZipArchive>> last_archive_;
  std::deque<std::pair<std::string, std::shared_ptr<InputFile>>> last_extracted_;
};

}  // namespace tarn
