#pragma once

#include <memory>
#include <string>

#include "tarn/storage/delegation.h"
#include "tarn/storage/s3/s3_settings.h"
#include "tarn/storage/store_client.h"

namespace tarn {

/// S3, or an S3-compatible store. The credential, region and endpoint are found as AWS's own tools find them.
class S3Client final : public StoreClient {
 public:
  /// If `delegation` is given, the client uses it in place of the process's own credential.
  S3Client(const S3Settings& settings, std::shared_ptr<Delegation> delegation, Clock& clock, Random& random);
  S3Client(const S3Client&) = delete;
  S3Client& operator=(const S3Client&) = delete;
  ~S3Client() override;

  /// The settings, with the endpoint and region that were found filled in. The endpoint is empty for AWS itself.
  [[nodiscard]] const S3Settings& settings() const;

  /// The region that `bucket` is in, which need not be the one in the settings.
  [[nodiscard]] std::string RegionOf(const std::string& bucket) const;

  [[nodiscard]] FileTail GetTail(const Location& file, uint64_t bytes) const override;
  [[nodiscard]] std::string GetRange(const Location& file, const std::string& version, ByteRange range) const override;
  [[nodiscard]] std::string Put(const ObjectUpload& upload, std::string_view bytes) const override;
  [[nodiscard]] std::unique_ptr<MultipartUpload> BeginParts(const ObjectUpload& upload) const override;
  void Delete(std::span<const Location> files) const override;
  [[nodiscard]] Page List(const Location& folder, const std::string& page) const override;
  void DeleteOldVersions(const Location& folder) const override;
  [[nodiscard]] bool KeepsVersions(const Location& file) const override;

 private:
  class Connection;
  class Parts;

  std::unique_ptr<Connection> connection_;
};

}  // namespace tarn
