#include "tarn/format/manifest/key_metadata.h"

#include "tarn/avro/decoder.h"
#include "tarn/avro/encoder.h"
#include "tarn/base/error.h"

namespace tarn {
namespace {

constexpr std::string_view kKeyMetadataVersion = "\x01";

}  // namespace

std::string EncodeKeyMetadata(const FileKey& key) {
  if (key.empty()) return "";
  avro::Encoder out;
  out.Fixed(kKeyMetadataVersion);
  out.Bytes(key.key);
  out.OptionalBytes(key.aad_prefix);
  out.OptionalLong(key.file_length);
  return std::move(out.bytes());
}

std::string EncodeKeyMetadata(FileKey key, int64_t file_length) {
  key.file_length = file_length;
  return EncodeKeyMetadata(key);
}

FileKey DecodeKeyMetadata(std::string_view bytes) {
  if (bytes.empty()) return {};
  avro::Decoder in(bytes);
  if (in.Fixed(1) != kKeyMetadataVersion)
    throw Error(ErrorKind::kUnsupported, "a file is encrypted under another scheme than Iceberg's standard one");
  FileKey key{std::string(in.Bytes())};
  if (key.empty()) throw Error(ErrorKind::kCorrupt, "an encrypted file's key is empty");
  if (in.Long() != 0) key.aad_prefix = in.Bytes();
  if (in.Long() != 0) key.file_length = in.Long();
  return key;
}

}  // namespace tarn
