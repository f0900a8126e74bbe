#pragma once

#include <string>
#include <string_view>

#include "tarn/base/crypto/aes.h"

// Iceberg Java's standard key metadata: a byte for its version, and an Avro record. It is empty for a clear file.

namespace tarn {

[[nodiscard]] std::string EncodeKeyMetadata(const FileKey& key);
[[nodiscard]] FileKey DecodeKeyMetadata(std::string_view bytes);

/// The key metadata of an AES GCM Stream of `file_length` bytes.
[[nodiscard]] std::string EncodeKeyMetadata(FileKey key, int64_t file_length);

}  // namespace tarn
