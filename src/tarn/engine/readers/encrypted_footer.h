#pragma once

#include <memory>

#include "tarn/base/crypto/aes.h"
#include "tarn/parquet/modular_encryption.h"

namespace tarn {

/// Reads the footer of an encrypted Parquet file, for DecryptParquet. Throws Error (kCorrupt) if `key` does not fit it.
[[nodiscard]] std::shared_ptr<const DecryptedFooter> DecryptFooter(InputFile& input, const FileKey& key);

}  // namespace tarn
