#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "tarn/format/literal.h"
#include "tarn/parquet/file_layout.h"
#include "tarn/parquet/leaf_buffer.h"

namespace tarn {

/// Exact facts about a leaf's values in a row group or a file.
struct LeafStatistics {
  int64_t slots = 0;
  int64_t nulls = 0;
  int64_t nans = 0;
  Literal lowest;  ///< NULL if there is no value other than NaN.
  Literal highest;

  void Add(const LeafStatistics& other);
};

/// A column chunk: an optional dictionary page, then data pages, each with its header.
struct EncodedColumn {
  std::string pages;
  std::vector<size_t> page_ends;
  int64_t uncompressed_bytes = 0;
  int32_t data_pages = 0;
  std::optional<int64_t> dictionary_entries;
  LeafStatistics statistics;
};

/// Encodes one column chunk, using only what every engine reads at full speed: version 1 pages, in the plain or the
/// dictionary encoding. The encoding is chosen once, from the whole chunk, before any page is written.
[[nodiscard]] EncodedColumn EncodeColumn(const FileLayout& layout, const Leaf& leaf, const LeafBuffer& buffer);

}  // namespace tarn
