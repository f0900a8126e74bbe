#pragma once

#include "tarn/engine/context.h"
#include "tarn/interop/copy_target.h"

namespace tarn {

struct CopyResult : CopyCounts {
  std::string metadata_file;
};

/// Copies the version of `table` that is in `metadata_file`, with all its snapshots, to `folder`.
///
/// A manifest is written after its files, a manifest list after its manifests, and the metadata last. So what is there
/// is whole, and a later run need not look into it.
[[nodiscard]] CopyResult CopyTable(ClientContext& context, const Table& table, const std::string& metadata_file,
                                   const Location& folder);

}  // namespace tarn
