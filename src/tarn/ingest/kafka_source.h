#pragma once

#include <memory>
#include <string>

#include "tarn/format/properties.h"
#include "tarn/ingest/source.h"

namespace tarn {

inline constexpr std::string_view kKafkaScheme = "kafka://";

/// Reads every partition of `kafka://BROKER[,BROKER]/TOPIC`, leaving out aborted transactions. It joins no consumer
/// group. `settings` are librdkafka's. With `until_end`, it ends once it has reached the end of each partition.
[[nodiscard]] std::unique_ptr<Source> OpenKafka(const std::string& uri, const Properties& settings,
                                                std::shared_ptr<const RecordFormat> format, bool until_end,
                                                ReadBookmarks bookmarks);

}  // namespace tarn
