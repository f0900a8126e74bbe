#include "tarn/sql/ingest_sources.h"

#include <deque>
#include <filesystem>
#include <set>
#include <thread>

#include "tarn/base/error.h"
#include "tarn/base/text.h"
#include "tarn/engine/type_mapping.h"
#include "tarn/index/key_run.h"
#include "tarn/ingest/kafka_source.h"
#include "tarn/ingest/message_format.h"
#include "tarn/sql/load_inputs.h"
#include "tarn/sql/table_source.h"

namespace tarn {
namespace {

using Clock = std::chrono::steady_clock;

/// How often to look for new files.
constexpr std::chrono::milliseconds kPollPeriod{500};

/// Waits a moment, and returns false, unless it is time to look again.
bool IsDue(Clock::time_point& next) {
  if (Clock::now() < next) {
    std::this_thread::sleep_for(Source::kPatience);
    return false;
  }
  next = Clock::now() + kPollPeriod;
  return true;
}

/// A file's position is the number of its records that the table has, or this.
constexpr int64_t kWholeFile = INT64_MAX;

class FileSource final : public Source {
 public:
  FileSource(Session& session, const IngestRequest& request, std::vector<std::string> known_columns,
             ReadBookmarks bookmarks, const IngestListener& listener)
      : session_(session),
        request_(request),
        known_columns_(std::move(known_columns)),
        bookmarks_(std::move(bookmarks)),
        listener_(listener) {
    Look();
  }

  Step Read(SourceBatch& batch, size_t most) override {
    if (waiting_.empty() && request_.watches && IsDue(next_look_)) Look();
    if (waiting_.empty()) return request_.watches ? Step::kMore : Step::kEnd;
    File& file = waiting_.front();
    constexpr size_t kMostParquetFiles = 256;
    if (file.text ? !batch.parquet.empty() : !batch.blocks.empty() || batch.parquet.size() == kMostParquetFiles)
      return Step::kCommit;
    if (file.text && !cutter_) {
      cutter_.emplace(*file.text, request_.load.text, known_columns_);
      for (auto left = static_cast<size_t>(file.position.value_or(0)); left > 0;)
        left -= cutter_->Take(nullptr, left).value_or(left);
    }
    const auto taken = cutter_ ? cutter_->Take(&batch, most) : std::nullopt;
    const int64_t position = taken ? file.position.value_or(0) + static_cast<int64_t>(*taken) : kWholeFile;
    if (file.bookmark && position > 0) batch.Advance(*file.bookmark, std::exchange(file.position, position), position);
    if (taken) return Step::kMore;
    if (!file.text) batch.parquet.push_back(file.path);
    batch.owners.push_back(file.inputs);
    cutter_.reset();
    waiting_.pop_front();
    return Step::kMore;
  }

  std::string Lag() override { return Format("{} files", waiting_.size()); }

 private:
  struct File {
    std::string path;
    std::optional<TextFile> text;
    std::optional<Bookmark> bookmark;  ///< Empty for a pipe, or if it is read again.
    std::optional<int64_t> position;
    std::shared_ptr<const LoadInputs> inputs;
  };

  /// Differs if another file takes its name.
  [[nodiscard]] std::optional<Bookmark> BookmarkOf(const std::string& name) const {
    const Location file(name);
    if (file.is_local()) {
      std::error_code gone;
      if (!std::filesystem::is_regular_file(name, gone) || name.starts_with("/dev/")) return std::nullopt;
      return Bookmark{Format("{} {} {}", file.uri(), std::filesystem::file_size(name, gone),
                             std::filesystem::last_write_time(name, gone).time_since_epoch().count()),
                      true};
    }
    constexpr uint64_t kTailBytes = 64 << 10;
    const auto input = session_.environment().store.Open(file);
    std::string tail(std::min(input->size(), kTailBytes), '\0');
    input->ReadAt(input->size() - tail.size(), tail);
    return Bookmark{Format("{} {} {}", file.uri(), input->size(), KeyHash::Of(tail, 0).high), true};
  }

  // A watched file is taken once it has stayed the same between two looks. An object in S3 appears whole.
  void Look() {
    std::shared_ptr<const LoadInputs> inputs;
    session_.WithConnection([&](duckdb::Connection& connection) {
      inputs = std::make_shared<const LoadInputs>(*connection.context, session_.environment().store, request_.load,
                                                  request_.watches);
    });
    std::vector<File> found;
    auto text = inputs->text().begin();
    for (auto parquet = inputs->parquet().begin(); const bool is_text : inputs->is_text())
      found.push_back(is_text ? File{text->name, *text++} : File{.path = *parquet++});
    const std::set<Bookmark> settling = std::exchange(settling_, {});
    std::vector<File> ready;
    std::vector<Bookmark> names;
    for (File& file : found) {
      const bool is_remote = !Location(file.path).is_local();
      if (is_remote && !taken_.insert(file.path).second) continue;
      file.inputs = inputs;
      file.bookmark = BookmarkOf(file.path);
      if (request_.watches && !is_remote && (!file.bookmark || taken_.contains(file.bookmark->name))) continue;
      if (request_.watches && !is_remote && !settling.contains(*file.bookmark)) {
        settling_.insert(*file.bookmark);
        continue;
      }
      if (file.bookmark && !taken_.insert(file.bookmark->name).second) continue;
      if (request_.again) file.bookmark.reset();
      if (file.bookmark) names.push_back(*file.bookmark);
      ready.push_back(std::move(file));
    }
    const auto positions = names.empty() ? std::vector<std::optional<int64_t>>() : bookmarks_(names);
    for (auto position = positions.begin(); File& file : ready) {
      if (file.bookmark) file.position = *position++;
      if (file.position != kWholeFile) waiting_.push_back(std::move(file));
    }
    if (const auto done = std::ranges::count(positions, kWholeFile); done > 0)
      listener_.on_note(Format("the table has had {} of the files already; --again reads them all the same", done));
  }

  Session& session_;
  const IngestRequest& request_;
  std::vector<std::string> known_columns_;
  ReadBookmarks bookmarks_;
  const IngestListener& listener_;
  Clock::time_point next_look_ = Clock::now() + kPollPeriod;
  std::set<Bookmark> settling_;
  std::set<std::string> taken_;
  std::deque<File> waiting_;
  std::optional<BlockCutter> cutter_;
};

}  // namespace

std::unique_ptr<Source> OpenSource(Session& session, const IngestRequest& request,
                                   const std::vector<std::string>& known_columns, const ReadBookmarks& bookmarks,
                                   const IngestListener& listener) {
  const auto is_stream = [](const std::string& name) {
    return name == "-" || name.starts_with(kKafkaScheme) || name.starts_with(kTableScheme);
  };
  const LoadRequest& load = request.load;
  if (std::ranges::none_of(load.files, is_stream))
    return std::make_unique<FileSource>(session, request, known_columns, bookmarks, listener);
  if (load.files.size() > 1)
    throw Error(ErrorKind::kInvalidInput,
                "a topic, a table or standard input must be the only source; run an ingest for each");
  const std::string& name = load.files[0];
  if (name.starts_with(kTableScheme))
    return OpenTableSource(session, name.substr(kTableScheme.size()), request, bookmarks, listener);
  if (name.starts_with(kKafkaScheme))
    return OpenKafka(name, request.kafka,
                     MakeMessageFormat(request.schema_registry, request.ca_file, request.debezium.has_value()),
                     request.until_end, bookmarks);
  if (load.type == "parquet")
    throw Error(ErrorKind::kUnsupported, "Parquet cannot be read as it arrives; save it to a file");
  return OpenStandardInput(load.type.empty() || load.type == "json", load.text, known_columns);
}

}  // namespace tarn
