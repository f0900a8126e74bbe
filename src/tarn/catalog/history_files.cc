#include "tarn/catalog/history_files.h"

#include <algorithm>

#include "tarn/base/compression.h"
#include "tarn/base/format.h"
#include "tarn/format/iceberg_json.h"
#include "tarn/format/metadata/metadata_json.h"
#include "tarn/format/metadata/retention.h"
#include "tarn/format/properties.h"

namespace tarn {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(HistoryIndex::Entry, path, snapshots, oldest_ms, moved_ms, log_from_ms, log_until_ms)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(HistoryPointer, index, snapshots, oldest_ms)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(SnapshotLogEntry, timestamp_ms, snapshot_id)

namespace {

constexpr int kHistoryVersion = 1;

std::string Versioned(Json json) {
  json["version"] = kHistoryVersion;
  return json.dump();
}

void ReadVersioned(std::string_view text, const std::function<void(const Json&)>& read) {
  ReadJson(text, [&](const Json& json) {
    if (json.at("version") != kHistoryVersion)
      throw Error(ErrorKind::kUnsupported, "a newer Tarn wrote it; upgrade Tarn");
    read(json);
  });
}

}  // namespace

std::string HistoryPart::Encode() const {
  Json json = {{"snapshots", Json::array()}, {"log", log}};
  for (const Snapshot& snapshot : snapshots) {
    Json& item = json["snapshots"].emplace_back(ToJson(snapshot));
    item["sequence-number"] = snapshot.sequence_number;
    if (snapshot.key) item["key"] = ToJson(*snapshot.key);
  }
  return Deflate(Compression::kGzip, Versioned(std::move(json)));
}

std::span<const HistoryIndex::Entry> HistoryIndex::Logged(const TableMetadata& table) const {
  if (table.snapshot_log.empty()) return {};
  int64_t from_ms = table.snapshot_log.front().timestamp_ms;
  size_t end = parts.size();
  while (end > 0 && parts[end - 1].log_until_ms > from_ms) --end;
  size_t first = end;
  while (first > 0 && parts[first - 1].log_until_ms == from_ms) from_ms = parts[--first].log_from_ms;
  return std::span(parts).subspan(first, end - first);
}

std::string HistoryIndex::Encode() const { return Deflate(Compression::kGzip, Versioned({{"parts", parts}})); }

std::optional<HistoryPointer> HistoryPointer::Of(const TableMetadata& table) {
  const auto found = table.properties.find(property::kHistory);
  if (found == table.properties.end()) return std::nullopt;
  HistoryPointer pointer;
  WithContext([] { return Format("cannot read the property '{}'", property::kHistory); },
              [&] { ReadVersioned(found->second, [&](const Json& json) { json.get_to(pointer); }); });
  return pointer;
}

std::string HistoryPointer::ToJson() const { return Versioned(*this); }

void HistoryReader::Read(const std::string& path, const std::function<void(std::string_view)>& decode) const {
  WithContext([&] { return "cannot read the history in " + path; },
              [&] {
                std::string text;
                Decompress(Compression::kGzip, store_.Read(resolve_(path), kMaxMetadataBytes), kMaxMetadataBytes, text);
                decode(text);
              });
}

HistoryIndex HistoryReader::Index(const TableMetadata& table) const {
  HistoryIndex index;
  if (const auto pointer = HistoryPointer::Of(table)) {
    Read(pointer->index, [&](std::string_view text) {
      ReadVersioned(text, [&](const Json& json) { json.at("parts").get_to(index.parts); });
    });
  }
  return index;
}

HistoryPart HistoryReader::Part(const std::string& path, std::optional<SnapshotId> wanted) const {
  HistoryPart part;
  Read(path, [&](std::string_view text) {
    if (wanted && !text.contains(Format("{}", *wanted))) return;
    ReadVersioned(text, [&](const Json& json) {
      ForEachItem(json, "snapshots", [&](const Json& item) {
        Snapshot& snapshot = part.snapshots.emplace_back(SnapshotFromJson(item));
        if (const Json* key = FindMember(item, "key"))
          snapshot.key = std::make_shared<const EncryptedKey>(KeyFromJson(*key));
      });
      json.at("log").get_to(part.log);
    });
  });
  return part;
}

}  // namespace tarn
