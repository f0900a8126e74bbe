#pragma once

#include <memory>
#include <string>

#include "tarn/ingest/record_format.h"

namespace tarn {

/// Kafka's messages, one to a record: JSON, or Avro in Confluent's framing, whose schemas come from `registry`. That
/// URL may be empty, and may hold a user and password. An empty message is left out if `skips_empty`, and else is an
/// error.
[[nodiscard]] std::unique_ptr<RecordFormat> MakeMessageFormat(std::string registry, std::string ca_file,
                                                              bool skips_empty);

}  // namespace tarn
