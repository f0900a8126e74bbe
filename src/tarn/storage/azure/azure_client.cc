#include "tarn/storage/azure/azure_client.h"

#include <algorithm>
#include <azure/storage/blobs/blob_container_client.hpp>
#include <azure/storage/blobs/block_blob_client.hpp>
#include <azure/storage/common/storage_exception.hpp>

#include "tarn/base/base64.h"
#include "tarn/storage/azure/azure_account.h"

namespace tarn {
namespace {

namespace blobs = Azure::Storage::Blobs;

constexpr const char* kWriterMetadata = "tarn_writer";

Azure::Core::IO::MemoryBodyStream AzureBody(std::string_view bytes) {
  return Azure::Core::IO::MemoryBodyStream(reinterpret_cast<const uint8_t*>(bytes.begin()), bytes.size());
}

/// In a hierarchical namespace, a directory looks like an empty blob with this mark. Hadoop makes such blobs too.
bool IsDirectory(const Azure::Storage::Metadata& metadata) { return metadata.contains("hdi_isfolder"); }

template <typename Options>
Options CreationOptions(const ObjectUpload& upload) {
  Options options;
  options.Metadata[kWriterMetadata] = upload.token;
  if (!upload.overwrites) options.AccessConditions.IfNoneMatch = Azure::ETag::Any();
  return options;
}

class AzureClient final : public StoreClient {
 public:
  AzureClient(const std::string& host, std::shared_ptr<Delegation> delegation, Clock& clock, Random& random)
      : delegation_(std::move(delegation)),
        account_(delegation_ ? nullptr : std::make_unique<AzureAccount>(host)),
        retries_("Azure Storage", clock, random) {}

  // Azure cannot give a range from the end. Most files are small, so the first bytes are asked for, which tells the
  // size.
  [[nodiscard]] FileTail GetTail(const Location& file, uint64_t bytes) const override {
    if (file.key().empty()) throw Error(ErrorKind::kNotFound, "{} is a container, not a file", file.uri());
    try {
      FileTail tail = Download(file, "", {0, bytes});
      if (tail.size > bytes) tail.bytes = GetRange(file, tail.version, {tail.size - bytes, tail.size});
      return tail;
    } catch (const StoreError& error) {
      if (error.status() != 416) throw;
    }
    const blobs::Models::BlobProperties empty = PropertiesOf(file);
    if (IsDirectory(empty.Metadata)) throw NotAFile(file);
    return {.version = empty.ETag.ToString()};
  }

  [[nodiscard]] std::string GetRange(const Location& file, const std::string& version, ByteRange range) const override {
    return Download(file, version, range).bytes;
  }

  [[nodiscard]] std::string Put(const ObjectUpload& upload, std::string_view bytes) const override {
    return Create("Put Blob", upload, [&](const blobs::BlockBlobClient& blob) {
      auto body = AzureBody(bytes);
      return blob.Upload(body, CreationOptions<blobs::UploadBlockBlobOptions>(upload)).Value.ETag;
    });
  }

  [[nodiscard]] std::unique_ptr<MultipartUpload> BeginParts(const ObjectUpload& upload) const override {
    return std::make_unique<Blocks>(*this, upload);
  }

  // A batch of deletes is refused with a SAS for a folder, so each is a call of its own.
  void Delete(std::span<const Location> files) const override {
    DeleteEach(files.size(), [&](size_t i) {
      CallBlob("Delete Blob", files[i], [](const blobs::BlockBlobClient& blob) { blob.Delete(); });
    });
  }

  [[nodiscard]] Page List(const Location& folder, const std::string& page) const override {
    Page found{.next = page};
    for (const blobs::Models::BlobItem& blob :
         ListPage(folder, blobs::Models::ListBlobsIncludeFlags::Metadata, found.next)) {
      if (IsDirectory(blob.Details.Metadata) || blob.Name.ends_with('/')) continue;
      const auto modified = static_cast<std::chrono::system_clock::time_point>(blob.Details.LastModified);
      found.files.push_back({Named(folder, blob), blob.BlobSize,
                             std::chrono::floor<std::chrono::milliseconds>(modified.time_since_epoch()).count()});
    }
    return found;
  }

  // Only an account with a hierarchical namespace has folders, and it refuses to delete one that is not empty.
  void DeleteEmptyFolders(const Location& folder) const override {
    std::vector<Location> folders = {folder};
    std::string page;
    do {
      for (const auto& blob : ListPage(folder, blobs::Models::ListBlobsIncludeFlags::Metadata, page)) {
        if (IsDirectory(blob.Details.Metadata)) folders.push_back(Named(folder, blob));
      }
    } while (!page.empty());
    std::ranges::sort(folders, std::greater(), &Location::uri);
    for (const Location& each : folders) {
      try {
        if (IsDirectory(PropertiesOf(each).Metadata)) Delete({&each, 1});
      } catch (const StoreError&) {
        continue;  // A folder that stays does no harm.
      }
    }
  }

  void DeleteOldVersions(const Location& folder) const override {
    std::vector<std::pair<Location, std::string>> versions;
    std::string page;
    do {
      for (const auto& blob : ListPage(folder, blobs::Models::ListBlobsIncludeFlags::Versions, page)) {
        if (blob.VersionId.HasValue() && !blob.IsCurrentVersion.ValueOr(false))
          versions.emplace_back(Named(folder, blob), blob.VersionId.Value());
      }
    } while (!page.empty());
    DeleteEach(versions.size(), [&](size_t i) {
      CallBlob("Delete Blob", versions[i].first,
               [&](const blobs::BlockBlobClient& blob) { blob.WithVersionId(versions[i].second).Delete(); });
    });
  }

  [[nodiscard]] bool KeepsVersions(const Location& file) const override {
    return PropertiesOf(file).VersionId.HasValue();
  }

 private:
  /// Azure discards blocks that are not committed within a week, so abandoning these takes no call.
  class Blocks final : public MultipartUpload {
   public:
    Blocks(const AzureClient& client, ObjectUpload upload) : client_(client), upload_(std::move(upload)) {}

    // All the ids of a blob's blocks must be of one length, and another writer's must differ.
    std::string PutPart(int number, std::string_view bytes) override {
      std::string id = ToBase64(Format("{}{:06}", upload_.token, number));
      client_.CallBlob("Put Block", upload_.file, [&](const blobs::BlockBlobClient& blob) {
        auto body = AzureBody(bytes);
        blob.StageBlock(id, body);
      });
      return id;
    }

    void Complete(std::span<const std::string> ids) override {
      std::ignore = client_.Create("Put Block List", upload_, [&](const blobs::BlockBlobClient& blob) {
        return blob.CommitBlockList({std::from_range, ids}, CreationOptions<blobs::CommitBlockListOptions>(upload_))
            .Value.ETag;
      });
    }

   private:
    const AzureClient& client_;
    ObjectUpload upload_;
  };

  static Error NotAFile(const Location& file) {
    return {ErrorKind::kNotFound, "{} is a folder, not a file", file.uri()};
  }

  static Location Named(const Location& folder, const blobs::Models::BlobItem& blob) {
    return Location(Format("{}://{}/{}", kAzureScheme, folder.bucket(), blob.Name));
  }

  void Call(std::string_view action, const Location& file,
            const std::function<void(const AzureAccount::Container&)>& call) const {
    StoreError::Facts facts{.credential = account_
                                              ? account_->origin()
                                              : "the credential came from the catalog; tarn access explain tests it",
                            .endpoint_variable = "the account's name"};
    retries_.Run(action, file, [&] {
      try {
        return call(account_ ? account_->ContainerOf(file)
                             : AzureAccount::ContainerOf(file, delegation_->TokenFor(file)));
      } catch (const Azure::Core::RequestFailedException& error) {
        // The lines after the first give the request's id and time.
        const std::string text = error.Message.empty() ? error.what() : error.Message;
        facts.status = static_cast<int>(error.StatusCode);
        facts.cause = text.substr(0, text.find('\n')) + (error.ErrorCode.empty() ? "" : " (" + error.ErrorCode + ")");
        facts.lacks_bucket = error.ErrorCode == "ContainerNotFound";
      } catch (const Azure::Core::Credentials::AuthenticationException&) {
        throw Error(ErrorKind::kIo,
                    "{} failed for {}: no credential for Azure was found or accepted; run az login, or set "
                    "AZURE_STORAGE_CONNECTION_STRING",
                    action, file.uri());
      }
      throw StoreError(action, file, facts);
    });
  }

  void CallBlob(std::string_view action, const Location& file,
                const std::function<void(const blobs::BlockBlobClient&)>& call) const {
    Call(action, file,
         [&](const AzureAccount::Container& container) { call(container.GetBlockBlobClient(file.key())); });
  }

  [[nodiscard]] blobs::Models::BlobProperties PropertiesOf(const Location& file) const {
    blobs::Models::BlobProperties properties;
    CallBlob("Get Blob Properties", file,
             [&](const blobs::BlockBlobClient& blob) { properties = blob.GetProperties().Value; });
    return properties;
  }

  /// The result's `bytes` are those of `range`, which may reach past the end if there is no `version`.
  [[nodiscard]] FileTail Download(const Location& file, const std::string& version, ByteRange range) const {
    blobs::DownloadBlobOptions options;
    options.Range = Azure::Core::Http::HttpRange{static_cast<int64_t>(range.begin), static_cast<int64_t>(range.size())};
    if (!version.empty()) options.AccessConditions.IfMatch = Azure::ETag(version);
    FileTail got;
    CallBlob("Get Blob", file, [&](const blobs::BlockBlobClient& blob) {
      const blobs::Models::DownloadBlobResult result = blob.Download(options).Value;
      if (IsDirectory(result.Details.Metadata)) throw NotAFile(file);
      got = {static_cast<uint64_t>(result.BlobSize), result.Details.ETag.ToString()};
      got.bytes.resize(version.empty() ? std::min(range.size(), got.size) : range.size());
      if (std::cmp_not_equal(result.BodyStream->Length(), got.bytes.size()) ||
          result.BodyStream->ReadToCount(reinterpret_cast<uint8_t*>(got.bytes.data()), got.bytes.size()) !=
              got.bytes.size())
        throw Error(ErrorKind::kIo, "Get Blob failed for {}: the reply is not the range asked for", file.uri());
    });
    return got;
  }

  [[nodiscard]] std::string Create(std::string_view action, const ObjectUpload& upload,
                                   const std::function<Azure::ETag(const blobs::BlockBlobClient&)>& create) const {
    try {
      std::string version;
      CallBlob(action, upload.file, [&](const blobs::BlockBlobClient& blob) { version = create(blob).ToString(); });
      return version;
    } catch (const StoreError& error) {
      if (upload.overwrites || (error.status() != 409 && error.status() != 412)) throw;
    }
    // An earlier attempt may have made the blob.
    blobs::Models::BlobProperties found = PropertiesOf(upload.file);
    if (found.Metadata[kWriterMetadata] == upload.token) return found.ETag.ToString();
    throw Error(ErrorKind::kAlreadyExists, "cannot create {}: it exists", upload.file.uri());
  }

  /// Replaces `page` by the token of the next. A page may be empty though more follow.
  [[nodiscard]] std::vector<blobs::Models::BlobItem> ListPage(const Location& folder,
                                                              blobs::Models::ListBlobsIncludeFlags include,
                                                              std::string& page) const {
    blobs::ListBlobsOptions options;
    options.Include = include;
    if (!folder.key().empty()) options.Prefix = folder.key() + '/';
    if (!page.empty()) options.ContinuationToken = page;
    std::vector<blobs::Models::BlobItem> found;
    Call("List Blobs", folder, [&](const AzureAccount::Container& container) {
      blobs::ListBlobsPagedResponse reply = container.ListBlobs(options);
      found = std::move(reply.Blobs);
      page = reply.NextPageToken.ValueOr("");
    });
    return found;
  }

  std::shared_ptr<Delegation> delegation_;
  std::unique_ptr<AzureAccount> account_;
  StoreRetries retries_;
};

}  // namespace

std::shared_ptr<const StoreClient> OpenAzure(const std::string& host, std::shared_ptr<Delegation> delegation,
                                             Clock& clock, Random& random) {
  return std::make_shared<const AzureClient>(host, std::move(delegation), clock, random);
}

}  // namespace tarn
