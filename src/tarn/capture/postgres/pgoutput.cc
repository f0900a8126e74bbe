// The messages are those of PostgreSQL's "Streaming Replication Protocol", and within them version 1 of its "Logical
// Replication Message Formats".

#include "tarn/capture/postgres/pgoutput.h"

#include <bit>
#include <unordered_map>

#include "tarn/capture/message_queue.h"
#include "tarn/net/message_reader.h"

namespace tarn {
namespace {

/// PostgreSQL counts time from the year 2000.
constexpr int64_t kPgEpochUs = 946'684'800'000'000;

/// Turns pgoutput's messages into changes.
class PgoutputDecoder {
 public:
  void Decode(MessageReader message, ChangeBatch& batch) {
    switch (const uint8_t kind = message.Byte()) {
      case 'B': {
        const uint64_t commit_lsn = message.BigEndian(8);
        return batch.Begin("", commit_lsn, static_cast<int64_t>(message.BigEndian(8)) + kPgEpochUs);
      }
      case 'C': message.Take(9); return batch.Advance("", {0, message.BigEndian(8)});
      case 'R': return Describe(message);
      case 'I':
      case 'U':
      case 'D': return ChangeRow(message, batch);
      case 'T': return Truncate(message, batch);
      case 'O':
      case 'Y':
      case 'M': return;
      default: throw Error(ErrorKind::kUnsupported, "PostgreSQL sent a change of the unknown kind {}", kind);
    }
  }

 private:
  struct Relation {
    std::string part_id;
    std::shared_ptr<const RowLayout> layout;
  };

  void Describe(MessageReader& message) {
    const uint64_t oid = message.BigEndian(4);
    message.Terminated();
    message.Terminated();
    message.Byte();
    RowLayout layout;
    layout.columns.resize(message.BigEndian(2));
    for (RowLayout::Column& column : layout.columns) {
      column.identifies = (message.Byte() & 1) != 0;
      column.name = message.Terminated();
      message.Take(8);
    }
    relations_[oid] = {std::to_string(oid), std::make_shared<const RowLayout>(std::move(layout))};
  }

  static void ReadTuple(MessageReader& message, const Relation& relation, std::vector<SourceCell>& cells) {
    cells.resize(message.BigEndian(2));
    if (cells.size() != relation.layout->columns.size())
      throw Error(ErrorKind::kCorrupt, "PostgreSQL sent a row that does not have its table's columns");
    for (SourceCell& cell : cells) {
      const uint8_t kind = message.Byte();
      cell = kind == 't' ? SourceCell{message.Take(message.BigEndian(4))}
                         : SourceCell{.kind = kind == 'u' ? SourceCell::Kind::kUnchanged : SourceCell::Kind::kNull};
    }
  }

  void ChangeRow(MessageReader& message, ChangeBatch& batch) {
    const Relation& relation = relations_.at(message.BigEndian(4));
    TableChanges* table = batch.Wanting(relation.part_id);
    if (table == nullptr) return;
    const bool has_old_row = message.Byte() != 'N';
    if (has_old_row) {
      ReadTuple(message, relation, old_);
      batch.Add(*table, LoggedChange::Kind::kDelete, relation.layout, old_);
      if (message.empty()) return;
      message.Byte();
    }
    ReadTuple(message, relation, new_);
    // A large value that an update leaves alone is in the old row if it is part of the replica identity. A NULL there
    // only stands in for the other columns.
    for (size_t i = 0; has_old_row && i < new_.size(); ++i) {
      if (new_[i].kind == SourceCell::Kind::kUnchanged && old_[i].kind == SourceCell::Kind::kText) new_[i] = old_[i];
    }
    batch.Add(*table, has_old_row ? LoggedChange::Kind::kMove : LoggedChange::Kind::kInsert, relation.layout, new_);
  }

  static void Truncate(MessageReader& message, ChangeBatch& batch) {
    message.Take(5);
    std::vector<TableChanges*> truncated;
    while (!message.empty()) {
      if (TableChanges* table = batch.Wanting(std::to_string(message.BigEndian(4)))) truncated.push_back(table);
    }
    while (!truncated.empty()) {
      TableChanges* const table = truncated.back();
      if (std::erase(truncated, table) == table->parts)
        batch.Truncate(*table);
      else
        table->unlogged_change = "one of its partitions was truncated";
    }
  }

  std::unordered_map<uint64_t, Relation> relations_;
  std::vector<SourceCell> old_;
  std::vector<SourceCell> new_;
};

class SlotLog final : public ChangeLog {
 public:
  SlotLog(PgConnection connection, const SourceSettings& settings, const Position& committed)
      : connection_(std::move(connection)),
        confirmed_(committed.lsn()),
        queue_(std::make_unique<MessageQueue>(settings.queue_bytes, [this](MessageQueue& queue) { Receive(queue); })) {}
  SlotLog(const SlotLog&) = delete;
  SlotLog& operator=(const SlotLog&) = delete;

  // An orderly end has the server take the last confirmation and free the slot at once.
  ~SlotLog() override {
    queue_.reset();
    try {
      Report();
      PQputCopyEnd(connection_.get(), nullptr);
      const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(1);
      while (connection_.ReadCopy([](auto) {}) && std::chrono::steady_clock::now() < deadline) connection_.Await(kPoll);
    } catch (const std::exception&) {
      return;
    }
  }

  bool Read(ChangeBatch& batch, std::chrono::milliseconds wait) override {
    const std::optional<std::string_view> next = queue_->Next(wait);
    if (!next) return false;
    MessageReader message(*next);
    if (message.Byte() == 'w') {
      message.Take(24);
      decoder_.Decode(message, batch);
    } else if (!batch.in_transaction()) {
      // A keepalive says that all the transactions before its position have been sent.
      batch.Advance("", {0, message.BigEndian(8)});
    }
    return true;
  }

  void Confirm(const Position& position) override { confirmed_ = position.lsn(); }

 private:
  static constexpr std::chrono::milliseconds kPoll{20};

  void Receive(MessageQueue& queue) {
    if (reported_ != confirmed_ || std::chrono::steady_clock::now() > next_report_) Report();
    if (!queue.AwaitRoom(kPoll)) return;
    size_t bytes = 0;
    const auto push = [&](std::span<char> message) {
      queue.Push({message.data(), message.size()});
      bytes += message.size();
    };
    if (!connection_.ReadCopy(push)) throw Error(ErrorKind::kIo, "PostgreSQL has ended the stream of changes");
    // In a backlog, the server spends most of its time on sending a packet for each message. While nobody reads, its
    // system joins them into a few. One small read is no sign of that: it also ends each full window, and a pause there
    // would hold up a server that has more to send.
    trickled_bytes_ = bytes < 8192 ? trickled_bytes_ + bytes : 0;
    if (trickled_bytes_ > 32 << 10) {
      std::this_thread::sleep_for(std::chrono::milliseconds(50));
      trickled_bytes_ = 0;
    }
    connection_.Await(kPoll);
  }

  /// Tells the server what is durable, and asks for a keepalive.
  void Report() {
    reported_ = confirmed_;
    next_report_ = std::chrono::steady_clock::now() + std::chrono::milliseconds(500);
    const int64_t now_us =
        std::chrono::floor<std::chrono::microseconds>(std::chrono::system_clock::now()).time_since_epoch().count();
    std::string message = "r";
    for (const uint64_t number : {reported_, reported_, reported_, static_cast<uint64_t>(now_us - kPgEpochUs)})
      message.append_range(std::bit_cast<std::array<char, 8>>(std::byteswap(number)));
    connection_.WriteCopy(message + '\1');
  }

  PgConnection connection_;
  PgoutputDecoder decoder_;
  std::atomic<uint64_t> confirmed_;
  uint64_t reported_ = 0;
  size_t trickled_bytes_ = 0;  ///< Of the small reads since the last large one.
  std::chrono::steady_clock::time_point next_report_;
  std::unique_ptr<MessageQueue> queue_;
};

}  // namespace

std::unique_ptr<ChangeLog> FollowSlot(PgConnection connection, const std::string& slot, const SourceSettings& settings,
                                      const Position& position, const Position& committed) {
  connection.Run(Format("START_REPLICATION SLOT {} LOGICAL {} (proto_version '1', publication_names '{}')", slot,
                        position.ToString(), settings.name));
  return std::make_unique<SlotLog>(std::move(connection), settings, committed);
}

}  // namespace tarn
