#include "tarn/ingest/kafka_source.h"

#include <librdkafka/rdkafka.h>

#include <algorithm>
#include <array>
#include <ranges>

#include "tarn/base/error.h"

namespace tarn {
namespace {

using Clock = std::chrono::steady_clock;

constexpr int kConnectMs = 15'000;
/// How often to look for new partitions.
constexpr std::chrono::seconds kSurveyPeriod{30};

template <typename T, void (*kDestroy)(T*)>
struct Destroy {
  void operator()(T* handle) const { kDestroy(handle); }
};
template <typename T, void (*kDestroy)(T*)>
using Handle = std::unique_ptr<T, Destroy<T, kDestroy>>;

class KafkaSource final : public Source {
 public:
  KafkaSource(const std::string& brokers, std::string topic, const Properties& settings,
              std::shared_ptr<const RecordFormat> format, bool until_end, ReadBookmarks bookmarks)
      : name_(std::move(topic)),
        format_(std::move(format)),
        until_end_(until_end),
        bookmarks_(std::move(bookmarks)),
        client_(Connect(brokers, settings)),
        queue_(rd_kafka_queue_new(client_.get())),
        topic_(rd_kafka_topic_new(client_.get(), name_.c_str(), nullptr)) {
    if (!topic_) throw Error(ErrorKind::kInvalidInput, "{:?} cannot name a topic", name_);
  }
  KafkaSource(const KafkaSource&) = delete;
  KafkaSource& operator=(const KafkaSource&) = delete;

  ~KafkaSource() override {
    for (size_t id = 0; id < partitions_.size(); ++id) rd_kafka_consume_stop(topic_.get(), static_cast<int32_t>(id));
  }

  Step Read(SourceBatch& batch, size_t most) override {
    if (Clock::now() >= next_survey_) Survey();
    rd_kafka_poll(client_.get(), 0);
    std::map<int32_t, RecordBlock> blocks;
    // The first message is waited for, and the rest are taken as they are there.
    for (size_t count = 0; count < std::min(most, kBlockRecords); ++count) {
      const Handle<rd_kafka_message_t, rd_kafka_message_destroy> message(
          rd_kafka_consume_queue(queue_.get(), count == 0 ? static_cast<int>(kPatience.count()) : 0));
      if (!message) break;
      if (!Accept(*message)) continue;
      RecordBlock& block = blocks[message->partition];
      const size_t begin = block.text.text.size();
      if (message->len > 0) block.text.text.append(static_cast<const char*>(message->payload), message->len);
      block.text.records.push_back({begin, block.text.text.size(), static_cast<size_t>(message->offset)});
    }
    for (auto& [id, block] : blocks) {
      Partition& partition = partitions_[id];
      const auto next = static_cast<int64_t>(block.text.records.back().line) + 1;
      batch.Advance(partition.bookmark, std::exchange(partition.next, next), next);
      block.file = partition.place.get();
      block.format = format_;
      batch.owners.push_back(partition.place);
      batch.Add(std::move(block));
    }
    return until_end_ && std::ranges::all_of(partitions_, &Partition::has_ended) ? Step::kEnd : Step::kMore;
  }

  std::string Lag() override {
    int64_t messages = 0;
    for (const auto& [id, partition] : std::views::enumerate(partitions_)) {
      int64_t low = 0;
      int64_t high = 0;
      rd_kafka_get_watermark_offsets(client_.get(), name_.c_str(), static_cast<int32_t>(id), &low, &high);
      if (!partition.is_at_end)
        messages += std::max<int64_t>(high - partition.next.value_or(std::max<int64_t>(low, 0)), 0);
    }
    return Format("{} messages", messages);
  }

 private:
  struct Partition {
    Bookmark bookmark;
    std::shared_ptr<const TextFile> place;
    std::optional<int64_t> next;
    bool is_at_end = false;
    bool has_ended = false;
  };

  rd_kafka_t* Connect(const std::string& brokers, Properties settings) {
    settings.insert({{"bootstrap.servers", brokers},
                     {"client.id", "tarn"},
                     {"fetch.queue.backoff.ms", "10"},
                     {"fetch.wait.max.ms", "100"}});
    settings["enable.partition.eof"] = "true";
    settings["enable.auto.commit"] = settings["allow.auto.create.topics"] = "false";
    settings.emplace("auto.offset.reset", "error");
    Handle<rd_kafka_conf_t, rd_kafka_conf_destroy> configuration(rd_kafka_conf_new());
    std::array<char, 512> cause{};
    for (const auto& [key, value] : settings) {
      // The library's message would quote the value.
      if (rd_kafka_conf_set(configuration.get(), key.c_str(), value.c_str(), cause.data(), cause.size()) !=
          RD_KAFKA_CONF_OK)
        throw Error(ErrorKind::kInvalidInput,
                    "the Kafka setting {} is unknown or has a wrong value; see librdkafka's configuration", key);
    }
    rd_kafka_conf_set_opaque(configuration.get(), &last_fault_);
    rd_kafka_conf_set_log_cb(configuration.get(), [](const rd_kafka_t*, int, const char*, const char*) {});
    rd_kafka_conf_set_error_cb(configuration.get(), [](rd_kafka_t*, int code, const char* reason, void* fault) {
      if (code != RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN) *static_cast<std::string*>(fault) = reason;
    });
    rd_kafka_t* client = rd_kafka_new(RD_KAFKA_CONSUMER, configuration.get(), cause.data(), cause.size());
    if (client == nullptr) throw Error(ErrorKind::kInvalidInput, "cannot use these Kafka settings: {}", cause.data());
    std::ignore = configuration.release();
    return client;
  }

  /// Once it is running, it waits out a broker that is down.
  void Survey() {
    const rd_kafka_metadata_t* found = nullptr;
    rd_kafka_resp_err_t status = rd_kafka_metadata(client_.get(), 0, topic_.get(), &found, kConnectMs);
    const Handle<const rd_kafka_metadata_t, rd_kafka_metadata_destroy> metadata(found);
    next_survey_ = Clock::now() + kSurveyPeriod;
    if (status == RD_KAFKA_RESP_ERR_NO_ERROR) status = metadata->topics[0].err;
    if (status != RD_KAFKA_RESP_ERR_NO_ERROR && !partitions_.empty() && !until_end_) return;
    rd_kafka_poll(client_.get(), 0);
    if (status != RD_KAFKA_RESP_ERR_NO_ERROR)
      throw Error(ErrorKind::kIo, "cannot read topic {}: {}; check the brokers, the topic and --kafka", name_,
                  last_fault_.empty() ? rd_kafka_err2str(status) : last_fault_);

    const std::unique_ptr<char, decltype(&std::free)> cluster(rd_kafka_clusterid(client_.get(), kConnectMs), std::free);
    if (!cluster) throw Error(ErrorKind::kIo, "cannot read topic {}: the brokers give no cluster id", name_);
    std::vector<Bookmark> added;
    for (int id = std::ssize(partitions_); id < metadata->topics[0].partition_cnt; ++id)
      added.push_back({Format("kafka:{}:{}:{}", cluster.get(), name_, id)});
    const auto offsets = bookmarks_(added);
    for (const auto& [bookmark, offset] : std::views::zip(added, offsets)) {
      const auto id = static_cast<int32_t>(partitions_.size());
      if (rd_kafka_consume_start_queue(topic_.get(), id, offset.value_or(RD_KAFKA_OFFSET_BEGINNING), queue_.get()) != 0)
        throw Error(ErrorKind::kIo, "cannot read partition {} of topic {}: {}", id, name_,
                    rd_kafka_err2str(rd_kafka_last_error()));
      partitions_.push_back({bookmark,
                             std::make_shared<const TextFile>(
                                 TextFile{.name = Format("topic {}, partition {}", name_, id), .unit = "offset"}),
                             offset});
    }
  }

  /// Whether it is a record.
  bool Accept(const rd_kafka_message_t& message) {
    if (message.err != RD_KAFKA_RESP_ERR_NO_ERROR && message.err != RD_KAFKA_RESP_ERR__PARTITION_EOF) {
      const bool is_gone = message.err == RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET;
      throw Error(
          ErrorKind::kIo, "cannot read partition {} of topic {}: {}{}", message.partition, name_,
          rd_kafka_message_errstr(&message),
          is_gone
              ? "; the table's offset is no longer in it, so pass --kafka auto.offset.reset=earliest to accept the gap"
              : "");
    }
    Partition& partition = partitions_.at(message.partition);
    partition.is_at_end = message.err == RD_KAFKA_RESP_ERR__PARTITION_EOF;
    partition.has_ended |= partition.is_at_end;
    return !partition.is_at_end;
  }

  std::string name_;
  std::shared_ptr<const RecordFormat> format_;
  bool until_end_;
  ReadBookmarks bookmarks_;
  std::string last_fault_;
  Handle<rd_kafka_t, rd_kafka_destroy> client_;
  Handle<rd_kafka_queue_t, rd_kafka_queue_destroy> queue_;
  Handle<rd_kafka_topic_t, rd_kafka_topic_destroy> topic_;
  std::vector<Partition> partitions_;
  Clock::time_point next_survey_;
};

}  // namespace

std::unique_ptr<Source> OpenKafka(const std::string& uri, const Properties& settings,
                                  std::shared_ptr<const RecordFormat> format, bool until_end, ReadBookmarks bookmarks) {
  const std::string rest = uri.substr(kKafkaScheme.size());
  const size_t slash = rest.find('/');
  if (slash == 0 || slash == std::string::npos || slash + 1 == rest.size() || rest.contains('@'))
    throw Error(ErrorKind::kInvalidInput,
                "name a topic as kafka://HOST:PORT/TOPIC, and give credentials with --kafka-config");
  return std::make_unique<KafkaSource>(rest.substr(0, slash), rest.substr(slash + 1), settings, std::move(format),
                                       until_end, std::move(bookmarks));
}

}  // namespace tarn
