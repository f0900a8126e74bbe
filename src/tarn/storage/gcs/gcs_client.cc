#include "tarn/storage/gcs/gcs_client.h"

#include <google/cloud/storage/client.h>

#include <mutex>

#include "tarn/base/text.h"
#include "tarn/storage/gcs/gcs_account.h"
#include "tarn/storage/gcs/gcs_options.h"

namespace tarn {
namespace {

namespace cloud = google::cloud;
namespace gcs = google::cloud::storage;

constexpr const char* kWriterKey = "tarn-writer";
constexpr int kGcsPageObjects = 1000;

gcs::Client GcsSdk(const StoreToken& token) {
  constexpr std::chrono::seconds kStall{30};
  cloud::Options options = GcsOptions();
  options.set<cloud::UnifiedCredentialsOption>(
      token.token.empty()
          ? cloud::MakeInsecureCredentials()
          : cloud::MakeAccessTokenCredentials(token.token, std::chrono::system_clock::time_point::max()));
  if (!token.endpoint.empty()) options.set<gcs::RestEndpointOption>(token.endpoint);
  options.set<gcs::RetryPolicyOption>(gcs::LimitedErrorCountRetryPolicy(0).clone())
      .set<gcs::ConnectionPoolSizeOption>(2 * kRemoteCalls)
      .set<gcs::TransferStallTimeoutOption>(kStall)
      .set<gcs::DownloadStallTimeoutOption>(kStall);
  return gcs::Client(std::move(options));
}

int HttpStatusOf(const cloud::Status& status) {
  using enum cloud::StatusCode;
  const auto& facts = status.error_info().metadata();
  if (const auto given = facts.find("http_status_code"); given != facts.end())
    return ParseNumber<int>(given->second).value_or(500);
  switch (status.code()) {
    case kNotFound: return 404;
    case kFailedPrecondition: return 412;
    case kOutOfRange: return 416;
    case kPermissionDenied:
    case kUnauthenticated: return 403;
    case kInvalidArgument: return 400;
    default: return StoreError::kUnanswered;
  }
}

gcs::IfGenerationMatch CreationCondition(const ObjectUpload& upload) {
  return upload.overwrites ? gcs::IfGenerationMatch() : gcs::IfGenerationMatch(0);
}

gcs::WithObjectMetadata CreationMetadata(const ObjectUpload& upload) {
  gcs::ObjectMetadata metadata;
  metadata.set_content_type("application/octet-stream").upsert_metadata(kWriterKey, upload.token);
  gcs::WithObjectMetadata option(std::move(metadata));
  return option;
}

class GcsClient final : public StoreClient {
 public:
  GcsClient(std::shared_ptr<Delegation> delegation, Clock& clock, Random& random)
      : delegation_(std::move(delegation)),
        account_(delegation_ ? nullptr : std::make_unique<GcsAccount>()),
        retries_("Google Cloud Storage", clock, random) {}

  [[nodiscard]] FileTail GetTail(const Location& file, uint64_t bytes) const override {
    if (file.key().empty()) throw Error(ErrorKind::kNotFound, "{} is a bucket, not a file", file.uri());
    try {
      FileTail tail = Download(file, bytes, gcs::ReadLast(static_cast<int64_t>(bytes)), {}, {});
      if (tail.bytes.size() != std::min(tail.size, bytes)) throw WrongRange(file);
      return tail;
    } catch (const StoreError& error) {
      if (error.status() != 416) throw;
      return {};  // It is empty.
    }
  }

  [[nodiscard]] std::string GetRange(const Location& file, const std::string& version, ByteRange range) const override {
    const auto generation = ParseNumber<int64_t>(version);
    std::string bytes = Download(file, range.size(), gcs::ReadLast(),
                                 gcs::ReadRange(static_cast<int64_t>(range.begin), static_cast<int64_t>(range.end)),
                                 generation ? gcs::IfGenerationMatch(*generation) : gcs::IfGenerationMatch())
                            .bytes;
    if (bytes.size() != range.size()) throw WrongRange(file);
    return bytes;
  }

  [[nodiscard]] std::string Put(const ObjectUpload& upload, std::string_view bytes) const override {
    return Create(upload, [&] {
      cloud::StatusOr<gcs::ObjectMetadata> made;
      Call("objects.insert", upload.file, [&](gcs::Client& sdk) {
        made = sdk.InsertObject(upload.file.bucket(), upload.file.key(), bytes, CreationCondition(upload),
                                CreationMetadata(upload));
        return made.status();
      });
      return made->generation();
    });
  }

  [[nodiscard]] std::unique_ptr<MultipartUpload> BeginParts(const ObjectUpload& upload) const override {
    return std::make_unique<ResumableUpload>(*this, upload);
  }

  void Delete(std::span<const Location> files) const override {
    DeleteEach(files.size(), [&](size_t i) { DeleteObject(files[i], {}); });
  }

  // The SDK hides its pages' tokens, so a page starts at the last name of the one before.
  [[nodiscard]] Page List(const Location& folder, const std::string& page) const override {
    Page found;
    Call("objects.list", folder, [&](gcs::Client& sdk) {
      found = {};
      int count = 0;
      for (const auto& object :
           sdk.ListObjects(folder.bucket(), PrefixOf(folder), gcs::MaxResults(kGcsPageObjects),
                           page.empty() ? gcs::StartOffset() : gcs::StartOffset(page), gcs::Versions())) {
        if (!object) return object.status();
        // Some tools mark folders with empty objects.
        if (object->name() != page && !object->name().ends_with('/'))
          found.files.push_back(
              {Named(folder, *object), static_cast<int64_t>(object->size()),
               std::chrono::floor<std::chrono::milliseconds>(object->updated().time_since_epoch()).count()});
        if (++count < kGcsPageObjects) continue;
        found.next = object->name();
        break;
      }
      return cloud::Status();
    });
    return found;
  }

  void DeleteOldVersions(const Location& folder) const override {
    std::vector<std::pair<Location, int64_t>> versions;
    Call("objects.list", folder, [&](gcs::Client& sdk) {
      versions.clear();
      for (const auto& object : sdk.ListObjects(folder.bucket(), PrefixOf(folder), gcs::MaxResults(kGcsPageObjects),
                                                gcs::StartOffset(), gcs::Versions(true))) {
        if (!object) return object.status();
        if (object->time_deleted() > std::chrono::system_clock::time_point())
          versions.emplace_back(Named(folder, *object), object->generation());
      }
      return cloud::Status();
    });
    DeleteEach(versions.size(),
               [&](size_t i) { DeleteObject(versions[i].first, gcs::Generation(versions[i].second)); });
  }

  // Old versions need no other permission than files do, so a failure to remove them always matters.
  [[nodiscard]] bool KeepsVersions(const Location& /*file*/) const override { return true; }

 private:
  /// Only the SDK knows how much of such an upload has arrived, so it retries the parts. Google discards an unfinished
  /// upload after a week.
  class ResumableUpload final : public MultipartUpload {
   public:
    ResumableUpload(const GcsClient& client, ObjectUpload upload) : client_(client), upload_(std::move(upload)) {
      constexpr RetryPolicy kPolicy = StoreRetries::kTemporaryFaults;
      const auto retries =
          cloud::Options()
              .set<gcs::RetryPolicyOption>(gcs::LimitedErrorCountRetryPolicy(kPolicy.attempts - 1).clone())
              .set<gcs::BackoffPolicyOption>(
                  gcs::ExponentialBackoffPolicy(kPolicy.first_wait, kPolicy.longest_wait, 2).clone());
      const Location& file = upload_.file;
      stream_ = client.SdkFor(file).WriteObject(file.bucket(), file.key(), CreationCondition(upload_),
                                                CreationMetadata(upload_), gcs::AutoFinalizeDisabled(), retries);
      if (!stream_) return;
      // The token may expire before the file is whole. The upload's address is a credential itself, so the parts go
      // with none.
      stream_ = GcsSdk({.endpoint = client.TokenFor(file).endpoint})
                    .WriteObject(file.bucket(), file.key(),
                                 gcs::RestoreResumableUploadSession(stream_.resumable_session_id()),
                                 gcs::AutoFinalizeDisabled(), retries);
    }

    [[nodiscard]] size_t parts_at_once() const override { return 1; }

    std::string PutPart(int /*number*/, std::string_view bytes) override {
      if (!stream_.write(bytes.begin(), std::ssize(bytes))) Complete({});
      return "";
    }

    void Complete(std::span<const std::string> /*parts*/) override {
      std::ignore = client_.Create(upload_, [&] {
        if (stream_) stream_.Close();
        const cloud::Status status = stream_.last_status().ok() ? stream_.metadata().status() : stream_.last_status();
        if (!status.ok()) throw client_.Failure("objects.insert", upload_.file, status);
        return stream_.metadata()->generation();
      });
    }

   private:
    const GcsClient& client_;
    ObjectUpload upload_;
    gcs::ObjectWriteStream stream_;
  };

  static Error WrongRange(const Location& file) {
    return {ErrorKind::kIo, "objects.get failed for {}: the reply is not the range asked for", file.uri()};
  }

  static gcs::Prefix PrefixOf(const Location& folder) {
    return folder.key().empty() ? gcs::Prefix() : gcs::Prefix(folder.key() + '/');
  }

  static Location Named(const Location& folder, const gcs::ObjectMetadata& object) {
    return Location(Format("{}://{}/{}", kGcsScheme, folder.bucket(), object.name()));
  }

  [[nodiscard]] StoreToken TokenFor(const Location& file) const {
    return account_ ? account_->CurrentToken() : delegation_->TokenFor(file);
  }

  /// The SDK's client is made for one token, so a new token gets a new client.
  [[nodiscard]] gcs::Client SdkFor(const Location& file) const {
    const StoreToken token = TokenFor(file);
    const std::scoped_lock lock(mutex_);
    if (!sdk_ || token.token != sdk_token_) sdk_ = GcsSdk(token);
    sdk_token_ = token.token;
    return *sdk_;
  }

  [[nodiscard]] StoreError Failure(std::string_view action, const Location& file, const cloud::Status& status) const {
    // The SDK puts words about its own retries in front of the store's.
    const auto& facts = status.error_info().metadata();
    const auto original = facts.find("gcloud-cpp.retry.original-message");
    const std::string cause(Utf8Prefix(original != facts.end() ? original->second : status.message(), 500));
    const int code = HttpStatusOf(status);
    const bool names_object = action == "objects.get" || action == "objects.delete";
    return {action,
            file,
            {code, cause, code == 404 && (!names_object || Lower(cause).contains("bucket does not exist")),
             account_ ? "the credential is Google's application default"
                      : "the credential came from the catalog; tarn access explain tests it",
             "STORAGE_EMULATOR_HOST"}};
  }

  void Call(std::string_view action, const Location& file,
            const std::function<cloud::Status(gcs::Client&)>& call) const {
    retries_.Run(action, file, [&] {
      gcs::Client sdk = SdkFor(file);
      if (const cloud::Status status = call(sdk); !status.ok()) throw Failure(action, file, status);
    });
  }

  /// The result's `bytes` are those that the reply has. It may have no more than `most_bytes`.
  [[nodiscard]] FileTail Download(const Location& file, uint64_t most_bytes, const gcs::ReadLast& last,
                                  const gcs::ReadRange& range, const gcs::IfGenerationMatch& generation) const {
    FileTail got;
    Call("objects.get", file, [&](gcs::Client& sdk) {
      // Unless gzip is accepted, Google unpacks an object that is stored so, and ignores the range.
      gcs::ObjectReadStream stream =
          sdk.ReadObject(file.bucket(), file.key(), last, range, generation, gcs::AcceptEncodingGzip());
      got.bytes.resize(most_bytes + 1);
      got.bytes.resize(stream.read(got.bytes.data(), std::ssize(got.bytes)).gcount());
      got.bytes.shrink_to_fit();
      got.size = stream.size().value_or(got.bytes.size());
      got.version = stream.generation() ? std::to_string(stream.generation().value_or(0)) : "";
      return stream.status();
    });
    return got;
  }

  /// Runs `create`, which returns the new object's generation.
  [[nodiscard]] std::string Create(const ObjectUpload& upload, const std::function<int64_t()>& create) const {
    try {
      return std::to_string(create());
    } catch (const StoreError& error) {
      if (error.status() != 412) throw;
    }
    // An earlier attempt may have made the object.
    cloud::StatusOr<gcs::ObjectMetadata> found;
    Call("objects.get", upload.file, [&](gcs::Client& sdk) {
      return (found = sdk.GetObjectMetadata(upload.file.bucket(), upload.file.key())).status();
    });
    if (found->has_metadata(kWriterKey) && found->metadata(kWriterKey) == upload.token)
      return std::to_string(found->generation());
    throw Error(ErrorKind::kAlreadyExists, "cannot create {}: it exists", upload.file.uri());
  }

  void DeleteObject(const Location& file, const gcs::Generation& generation) const {
    Call("objects.delete", file,
         [&](gcs::Client& sdk) { return sdk.DeleteObject(file.bucket(), file.key(), generation); });
  }

  std::shared_ptr<Delegation> delegation_;
  std::unique_ptr<GcsAccount> account_;
  StoreRetries retries_;
  mutable std::mutex mutex_;
  mutable std::optional<gcs::Client> sdk_;
  mutable std::string sdk_token_;
};

}  // namespace

std::shared_ptr<const StoreClient> OpenGcs(std::shared_ptr<Delegation> delegation, Clock& clock, Random& random) {
  return std::make_shared<const GcsClient>(std::move(delegation), clock, random);
}

}  // namespace tarn
