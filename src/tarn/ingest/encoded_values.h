#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "tarn/format/schema.h"

// Dates, times and decimals as Avro, Kafka Connect and Debezium encode them.

namespace tarn {

struct Encoding {
  Type type;
  int64_t ticks_per_second = 0;  ///< Of a time or timestamp that is a number.

  /// By an Avro logical type, or by the name of a Connect schema. Empty if the name says nothing of the values.
  [[nodiscard]] static std::optional<Encoding> Named(std::string_view name, int32_t precision = 0, int32_t scale = 0);

  /// Whether its values are numbers that stand for dates or times.
  [[nodiscard]] bool is_counted() const { return type.kind == TypeKind::kDate || ticks_per_second != 0; }

  // Each gives a value as SQL casts read it.
  [[nodiscard]] std::string TextOfCount(int64_t count) const;
  [[nodiscard]] std::string TextOfBytes(std::string_view bytes) const;
};

}  // namespace tarn
