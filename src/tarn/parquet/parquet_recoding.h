#pragma once

#include <memory>
#include <span>

#include "tarn/storage/object_store.h"

namespace tarn {

/// Copies some top-level columns of one row group to a temporary Parquet file, with plain pages and no compression.
/// Arrow does the decoding, so this serves for the codecs and encodings that DuckDB's reader lacks.
[[nodiscard]] std::unique_ptr<InputFile> RecodeRowGroup(std::shared_ptr<InputFile> input, size_t row_group,
                                                        std::span<const size_t> columns);

}  // namespace tarn
