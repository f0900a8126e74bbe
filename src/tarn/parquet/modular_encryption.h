#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "tarn/storage/object_store.h"

// Parquet's modular encryption, in the form that Iceberg uses: AES_GCM_V1, with one key for the footer and all columns.
// The footer, each page and each page's header is a module: its length in 4 bytes, and an AES-GCM message.

namespace tarn {

inline constexpr std::string_view kParquetMagic = "PAR1";
inline constexpr std::string_view kEncryptedParquetMagic = "PARE";

/// An encrypted file numbers its row groups and columns, and a chunk's pages, in 16 bits.
inline constexpr int kMaxParquetOrdinal = INT16_MAX;

/// Where a page is in its file. A page that has been moved elsewhere fails to decrypt.
struct PagePlace {
  static constexpr int kDictionary = -1;

  int row_group = 0;
  int column = 0;
  int page = 0;  ///< Counts the chunk's data pages from 0.
};

/// Encrypts and decrypts the modules of one file. Decrypting throws Error (kCorrupt) if a byte has changed.
struct ParquetCipher {
  std::string key;
  std::string file_aad;  ///< The AAD prefix, and then the file's own random bytes.

  /// Appends to `out` the modules for `page`, which is a header and its body.
  void EncryptPage(std::string_view page, PagePlace place, std::string& out) const;
  /// Makes `page` a header and a body. The header is padded so that the two are exactly as long as `modules`.
  void DecryptPage(std::string_view modules, PagePlace place, std::string& page) const;

  [[nodiscard]] std::string EncryptFooter(std::string_view footer) const;
  [[nodiscard]] std::string DecryptFooter(std::string_view module) const;
};

/// What the footer of an encrypted file says that its pages are decrypted by.
struct DecryptedFooter {
  struct Chunk {
    ByteRange range;
    PagePlace first_page;
  };

  ParquetCipher cipher;
  std::vector<Chunk> chunks;  ///< In the order of the file.
  uint64_t offset = 0;        ///< Where the footer starts.
  std::string tail;           ///< What a clear file would have from there on.
};

/// Returns `file` as a clear Parquet file with every page at the same offset, which any reader can read. A page is
/// decrypted and checked when it is read.
///
/// DuckDB's own decryption is not used, since it misnumbers the pages of nested columns and those after a skipped one.
[[nodiscard]] std::unique_ptr<InputFile> DecryptParquet(std::unique_ptr<InputFile> file,
                                                        std::shared_ptr<const DecryptedFooter> footer);

}  // namespace tarn
