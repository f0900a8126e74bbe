#pragma once

#include <memory>
#include <string>

#include "tarn/base/crypto/aes.h"
#include "tarn/storage/object_store.h"

// Iceberg's AES GCM Stream: "AGS1", the size of a block in 4 bytes, and then each block as an AES-GCM message. Its AAD
// is the file's prefix and the block's number. Each function here leaves its file as it is if `key` is empty.

namespace tarn {

/// The only size of block that Iceberg Java reads.
inline constexpr uint32_t kGcmBlockBytes = 1 << 20;

[[nodiscard]] std::unique_ptr<OutputFile> EncryptStream(std::unique_ptr<OutputFile> file, FileKey key,
                                                        uint32_t block_bytes = kGcmBlockBytes);
[[nodiscard]] std::string EncryptStream(std::string bytes, const FileKey& key);

/// How many bytes are stored for `clear_bytes`.
[[nodiscard]] int64_t StreamSize(int64_t clear_bytes, const FileKey& key);

/// This call and the result's reads throw Error (kCorrupt), with `name` in it, if a byte has changed. A file that was
/// cut between two blocks is noticed only if `key` has its length.
[[nodiscard]] std::unique_ptr<InputFile> DecryptStream(std::unique_ptr<InputFile> file, FileKey key, std::string name,
                                                       uint32_t block_bytes = kGcmBlockBytes);

/// Throws the Error (kCorrupt) for an encrypted file that fails its check.
[[noreturn]] void FailToDecrypt(std::string_view name);

}  // namespace tarn
