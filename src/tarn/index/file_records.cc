#include "tarn/index/file_records.h"

#include <algorithm>
#include <ranges>

#include "tarn/avro/container.h"
#include "tarn/base/format.h"
#include "tarn/storage/encryption/gcm_stream.h"

namespace tarn {
namespace {

using Records = FileRecordReader::Records;

constexpr StateFile::Kind kKind = StateFile::Kind::kFileRecords;
constexpr int64_t kGoneFileLifeMs = int64_t{30} * 24 * 3'600'000;

constexpr const char* kVersionKey = "tarn.version";
constexpr const char* kRecordsVersion = "1";
constexpr const char* kSchema = R"({"type":"record","name":"file","fields":[
{"name":"origin","type":"bytes"},{"name":"generation","type":"long"},{"name":"revision","type":"long"},
{"name":"uri","type":"bytes"},{"name":"identity","type":"long"},{"name":"size","type":"long"},
{"name":"version","type":"long"},{"name":"is_read","type":"boolean"},{"name":"has_grown","type":"boolean"},
{"name":"read","type":{"type":"record","name":"prefix","fields":[
{"name":"bytes","type":"long"},{"name":"checksum","type":"long"}]}},
{"name":"closed","type":"prefix"},{"name":"line","type":"long"},
{"name":"earlier","type":{"type":"array","items":"prefix"}},{"name":"sample","type":{"type":"array","items":"long"}},
{"name":"checked_ms","type":"long"},{"name":"is_gone","type":"boolean"}]})";

void Encode(const FileRecord& record, avro::Encoder& out) {
  const auto prefix = [&](const FilePrefix& value) {
    out.Long(value.bytes);
    out.Long(value.checksum);
  };
  out.Bytes(record.origin);
  out.Long(record.generation);
  out.Long(record.revision);
  out.Bytes(record.uri);
  for (const int64_t part : {record.stamp.identity, record.stamp.size, record.stamp.version}) out.Long(part);
  out.Boolean(record.is_read);
  out.Boolean(record.has_grown);
  prefix(record.read);
  prefix(record.closed);
  out.Long(record.line);
  out.Items(record.earlier, prefix);
  out.Items(record.sample, [&](int64_t hash) { out.Long(hash); });
  out.Long(record.checked_ms);
  out.Boolean(record.is_gone);
}

FileRecord Decode(avro::Decoder& in) {
  const auto prefix = [&] { return FilePrefix{in.Long(), static_cast<uint32_t>(in.Long())}; };
  FileRecord record{.origin = std::string(in.Bytes()),
                    .generation = in.Long(),
                    .revision = in.Long(),
                    .uri = std::string(in.Bytes()),
                    .stamp = {in.Long(), in.Long(), in.Long()},
                    .is_read = in.Boolean(),
                    .has_grown = in.Boolean(),
                    .read = prefix(),
                    .closed = prefix(),
                    .line = in.Long()};
  in.Items([&] { record.earlier.push_back(prefix()); });
  in.Items([&] { record.sample.push_back(in.Long()); });
  record.checked_ms = in.Long();
  record.is_gone = in.Boolean();
  return record;
}

Records Read(const Table& table, const StateFile& file) {
  return WithContext(
      [&] { return Format("table {} has lost its record of ingested files, {}", table.name(), file.path); },
      [&] {
        const std::string bytes =
            ReadAll(*table.OpenStream(file.path, table.KeyOfOwnFile(file.path)), table.Resolve(file.path), UINT64_MAX);
        avro::ContainerReader reader(bytes);
        if (const auto version = reader.header().find(kVersionKey);
            version == reader.header().end() || version->second != kRecordsVersion)
          throw Error(ErrorKind::kUnsupported, "a newer Tarn wrote it; upgrade Tarn");
        Records records;
        while (avro::Decoder* in = reader.Next()) {
          auto record = std::make_shared<const FileRecord>(Decode(*in));
          records[record->Key()] = record;
        }
        if (records.size() != file.entries) throw Error(ErrorKind::kCorrupt, "it is cut short");
        return records;
      });
}

}  // namespace

std::string FileRecord::Key() const { return Format("{} {}", origin, generation); }

void FileRecordReader::Load(const Table& table, const TableState& state) {
  auto known = std::exchange(files_, {});
  for (const StateFile& file : state.FilesOf(kKind) | std::views::reverse) {
    const auto kept = std::ranges::find(known, file.path, [](const auto& entry) { return entry.first; });
    files_.emplace_back(file.path, kept != known.end() ? std::move(kept->second) : Read(table, file));
  }
}

Records FileRecordReader::All(const Table& table, const TableState& state) {
  Load(table, state);
  Records all;
  for (const auto& [path, records] : files_) all.insert(records.begin(), records.end());
  return all;
}

FileRecordPtr FileRecordReader::Find(const Table& table, const TableState& state, const std::string& key) {
  Load(table, state);
  for (const auto& [path, records] : files_) {
    if (const auto found = records.find(key); found != records.end()) return found->second;
  }
  return nullptr;
}

void AddFileRecords(const Table& table, TableState& state, std::span<const FileRecordPtr> records,
                    PendingFiles& output) {
  Records merged;
  for (const FileRecordPtr& record : records) merged[record->Key()] = record;
  for (const StateFile& file : state.TakeSmallFiles(kKind, merged.size())) merged.merge(Read(table, file));
  // Records are dropped only when no older state file remains, since that file would bring back an older revision.
  if (state.FilesOf(kKind).empty()) {
    const int64_t horizon_ms = table.environment().clock.NowMs() - kGoneFileLifeMs;
    std::erase_if(merged,
                  [&](const auto& entry) { return entry.second->is_gone && entry.second->checked_ms < horizon_ms; });
  }
  avro::ContainerWriter writer(kSchema, {{kVersionKey, kRecordsVersion}});
  for (const auto& [key, record] : merged) Encode(*record, writer.Add());
  const Location file = table.NewFile("_state", ".files.avro");
  output.Put(file, EncryptStream(writer.Finish(), table.KeyOfOwnFile(file.uri())));
  state.files.push_back({file.uri(), merged.size(), kKind});
}

bool AreRevisedBetween(const Table& table, const TableState& before, const TableState& after,
                       std::span<const FileRecordPtr> records) {
  // Only the files that the two do not share can differ. Those are the newest, and mostly small.
  const auto unshared = [](TableState state, const TableState& other) {
    std::erase_if(state.files, [&](const StateFile& file) { return std::ranges::contains(other.files, file); });
    return state;
  };
  const Records old_records = FileRecordReader().All(table, unshared(before, after));
  const Records new_records = FileRecordReader().All(table, unshared(after, before));
  return std::ranges::any_of(records, [&](const FileRecordPtr& record) {
    const auto revision = [key = record->Key()](const Records& among) {
      const auto found = among.find(key);
      return found == among.end() ? 0 : found->second->revision;
    };
    return revision(old_records) != revision(new_records);
  });
}

}  // namespace tarn
