#include "tarn/storage/s3/s3_client.h"

#include <aws/core/auth/AWSCredentialsProvider.h>
#include <aws/core/client/DefaultRetryStrategy.h>
#include <aws/core/utils/HashingUtils.h>
#include <aws/s3/S3Client.h>
#include <aws/s3/S3ErrorMarshaller.h>
#include <aws/s3/model/AbortMultipartUploadRequest.h>
#include <aws/s3/model/CompleteMultipartUploadRequest.h>
#include <aws/s3/model/CreateMultipartUploadRequest.h>
#include <aws/s3/model/DeleteObjectsRequest.h>
#include <aws/s3/model/GetObjectRequest.h>
#include <aws/s3/model/HeadBucketRequest.h>
#include <aws/s3/model/HeadObjectRequest.h>
#include <aws/s3/model/ListObjectVersionsRequest.h>
#include <aws/s3/model/ListObjectsV2Request.h>
#include <aws/s3/model/PutObjectRequest.h>
#include <aws/s3/model/UploadPartRequest.h>

#include <exception>
#include <iterator>
#include <mutex>
#include <ranges>
#include <spanstream>

#include "tarn/base/error.h"
#include "tarn/base/retry.h"
#include "tarn/base/text.h"
#include "tarn/storage/s3/aws_account.h"

namespace tarn {
namespace {

namespace model = Aws::S3::Model;
using Aws::S3::S3Error;
using Sdk = Aws::S3::S3Client;
using Status = Aws::Http::HttpResponseCode;

constexpr const char* kTokenKey = "tarn-writer";

template <typename Request>
Request About(const Location& file) {
  Request request;
  request.SetBucket(file.bucket());
  request.SetKey(file.key());
  return request;
}

template <typename Request>
void SetBody(Request& request, std::string_view bytes) {
  // The SDK asks for a stream that can be written, but only reads it.
  request.SetBody(std::make_shared<std::spanstream>(std::span(const_cast<char*>(bytes.data()), bytes.size())));
  request.SetContentLength(std::ssize(bytes));
  request.SetContentType("application/octet-stream");
}

std::string BodyOf(const model::GetObjectResult& result) {
  std::string bytes(result.GetContentLength(), '\0');
  bytes.resize(result.GetBody().read(bytes.data(), std::ssize(bytes)).gcount());
  return bytes;
}

bool IsUnanswered(const S3Error& error) { return error.GetErrorType() == Aws::S3::S3Errors::NETWORK_CONNECTION; }

bool IsTemporary(const S3Error& error) {
  return IsUnanswered(error) || error.ShouldRetry() || error.GetResponseCode() == Status::TOO_MANY_REQUESTS ||
         error.GetExceptionName() == "ConditionalRequestConflict";
}

/// Returns the region that S3 says a bucket is in, or empty if the reply does not say.
std::string RegionIn(const S3Error& error) {
  const auto region = error.GetResponseHeaders().find("x-amz-bucket-region");
  if (region != error.GetResponseHeaders().end()) return region->second;
  return Aws::Client::S3ErrorMarshaller().ExtractRegion(Aws::Client::AWSError<Aws::Client::CoreErrors>(error));
}

/// DeleteObjects needs a checksum. Every store takes MD5, and many lack the SDK's default. Only S3's directory buckets
/// need that.
class DeleteWithMd5 final : public model::DeleteObjectsRequest {
 public:
  [[nodiscard]] bool RequestChecksumRequired() const override { return GetBucket().ends_with("--x-s3"); }

  // The SDK's own ShouldComputeContentMd5 works only for a client's first request.
  [[nodiscard]] Aws::Http::HeaderValueCollection GetRequestSpecificHeaders() const override {
    using Aws::Utils::HashingUtils;
    auto headers = DeleteObjectsRequest::GetRequestSpecificHeaders();
    if (!RequestChecksumRequired())
      headers.emplace("content-md5", HashingUtils::Base64Encode(HashingUtils::CalculateMD5(SerializePayload())));
    return headers;
  }
};

/// The delegation's state for the call that this thread is making. No exception may pass through the SDK.
struct DelegatedCall {
  AwsKeys keys;
  std::exception_ptr failure;
};
thread_local DelegatedCall delegated_call;

/// With no keys the SDK leaves a request unsigned, so the delegation's signature stands.
class DelegatingSdk final : public Sdk {
 public:
  DelegatingSdk(const AwsAccount& account, const Aws::S3::S3ClientConfiguration& configuration, Delegation* delegation)
      : Sdk(account.credentials(), nullptr, configuration), delegation_(delegation) {}

 protected:
  void BuildHttpRequest(const Aws::AmazonWebServiceRequest& call,
                        const std::shared_ptr<Aws::Http::HttpRequest>& http) const override {
    Sdk::BuildHttpRequest(call, http);
    if (delegation_ == nullptr || !delegated_call.keys.id.empty()) return;
    try {
      S3Request request{Aws::Http::HttpMethodMapper::GetNameForHttpMethod(http->GetMethod()), http->GetURIString(),
                        http->GetHeaders()};
      if (const auto* deletion = dynamic_cast<const model::DeleteObjectsRequest*>(&call))
        request.body = deletion->SerializePayload();
      for (const auto& [name, value] : delegation_->Sign(request)) http->SetHeaderValue(name, value);
    } catch (const std::exception&) {
      delegated_call.failure = std::current_exception();
    }
  }

 private:
  Delegation* delegation_;
};

Aws::S3::S3ClientConfiguration Configure(S3Settings& settings) {
  Aws::S3::S3ClientConfiguration configuration(Aws::Client::ClientConfigurationInitValues{.shouldDisableIMDS = true});
  std::string& endpoint = settings.endpoint;
  if (endpoint.empty()) endpoint = ConfiguredEndpoint("s3", settings.profile);
  if (settings.region.empty()) settings.region = ConfiguredRegion(settings.profile);
  configuration.region = settings.region;
  if (!endpoint.empty() && !endpoint.starts_with("http://") && !endpoint.starts_with("https://"))
    throw Error(ErrorKind::kInvalidInput, "the S3 endpoint is not a URL; set AWS_ENDPOINT_URL to https://HOST[:PORT]");
  configuration.endpointOverride = endpoint;
  configuration.useVirtualAddressing = endpoint.empty();
  configuration.retryStrategy = std::make_shared<Aws::Client::DefaultRetryStrategy>(0);
  configuration.maxConnections = 128;
  configuration.connectTimeoutMs = 5'000;
  configuration.requestTimeoutMs = 30'000;  // With no byte moving.
  configuration.disableExpectHeader = true;
  configuration.allowSystemProxy = true;
  // Many S3-compatible stores lack the newer checksums.
  configuration.checksumConfig.requestChecksumCalculation = Aws::Client::RequestChecksumCalculation::WHEN_REQUIRED;
  configuration.checksumConfig.responseChecksumValidation = Aws::Client::ResponseChecksumValidation::WHEN_REQUIRED;
  return configuration;
}

}  // namespace

class S3Client::Connection {
 public:
  Connection(S3Settings settings, std::shared_ptr<Delegation> delegation, Clock& clock, Random& random)
      : settings_(std::move(settings)),
        delegation_(std::move(delegation)),
        account_(delegation_ ? AwsAccount([] { return delegated_call.keys; },
                                          "the credential came from the catalog; tarn access explain tests it")
                             : AwsAccount(settings_.profile)),
        configuration_(Configure(settings_)),
        retries_(settings_.endpoint.empty() ? "S3" : "the S3 endpoint", clock, random) {}

  [[nodiscard]] const S3Settings& settings() const { return settings_; }

  /// Empty unless S3 has said which region the bucket is in.
  [[nodiscard]] std::string KnownRegion(const std::string& bucket) {
    const std::scoped_lock lock(mutex_);
    return regions_.contains(bucket) ? regions_.at(bucket) : "";
  }

  void NoteRegion(const std::string& bucket, const std::string& region) {
    const std::scoped_lock lock(mutex_);
    regions_[bucket] = region;
  }

  template <typename Outcome, typename Request>
  Outcome Attempt(Outcome (Sdk::*call)(const Request&) const, const Request& request) {
    using Next = StoreRetries::Outcome;
    Outcome outcome =
        S3Error(Aws::Client::AWSError(Aws::S3::S3Errors::NETWORK_CONNECTION, "", "the store does not answer", false));
    bool is_redirected = false;
    retries_.Repeat(request.GetServiceRequestName(), [&] {
      if (const auto body = request.GetBody()) {
        body->clear();
        body->seekg(0);
      }
      delegated_call = {delegation_ ? delegation_->CurrentKeys() : AwsKeys()};
      const std::string known = KnownRegion(request.GetBucket());
      const std::string& region = known.empty() ? settings_.region : known;
      outcome = (SdkFor(region).*call)(request);
      if (outcome.IsSuccess()) return Next::kFinal;
      if (delegated_call.failure) std::rethrow_exception(delegated_call.failure);
      // The SDK can follow a bucket to its region too, but it forgets the answer, and so makes every call twice.
      if (const std::string named = RegionIn(outcome.GetError());
          !named.empty() && named != region && !std::exchange(is_redirected, true)) {
        NoteRegion(request.GetBucket(), named);
        return Next::kRedirected;
      }
      if (IsUnanswered(outcome.GetError())) return Next::kUnanswered;
      return IsTemporary(outcome.GetError()) ? Next::kTemporaryFault : Next::kFinal;
    });
    return outcome;
  }

  template <typename Outcome, typename Request>
  auto Call(Outcome (Sdk::*call)(const Request&) const, const Request& request, const Location& file) {
    Outcome outcome = Attempt(call, request);
    if (!outcome.IsSuccess()) Fail(request.GetServiceRequestName(), file, outcome.GetError());
    return outcome.GetResultWithOwnership();
  }

  template <typename Outcome, typename Request>
  std::string Create(Outcome (Sdk::*call)(const Request&) const, const Request& request, const ObjectUpload& upload) {
    const Outcome outcome = Attempt(call, request);
    if (outcome.IsSuccess()) return outcome.GetResult().GetETag();

    // An earlier attempt may have made the object.
    const Status status = outcome.GetError().GetResponseCode();
    if (status == Status::PRECONDITION_FAILED || outcome.GetError().GetExceptionName() == "NoSuchUpload") {
      const auto head = Call(&Sdk::HeadObject, About<model::HeadObjectRequest>(upload.file), upload.file);
      const auto token = head.GetMetadata().find(kTokenKey);
      if (token != head.GetMetadata().end() && token->second == upload.token) return head.GetETag();
      throw Error(ErrorKind::kAlreadyExists, "cannot create {}: it exists", upload.file.uri());
    }
    Fail(request.GetServiceRequestName(), upload.file, outcome.GetError());
  }

  [[noreturn]] void Fail(std::string_view action, const Location& file, const S3Error& error) const {
    const Status status = error.GetResponseCode();
    const std::string& code = error.GetExceptionName();
    std::string cause = code.empty() ? error.GetMessage() : Format("{} ({})", error.GetMessage(), code);
    if (status == Status::PRECONDITION_FAILED) {
      cause = "it was replaced while it was being read; run the statement again";
    } else if (status == Status::FORBIDDEN || status == Status::UNAUTHORIZED || code.contains("Token")) {
      cause += "; " + account_.origin();
    } else if (code == "NoSuchBucket") {
      cause += "; create the bucket, or correct its name";
    } else if (IsUnanswered(error)) {
      cause += "; check the network and AWS_ENDPOINT_URL";
    } else if (IsTemporary(error)) {
      cause += Format("; gave up after {} attempts", StoreRetries::kTemporaryFaults.attempts);
    }
    const bool absent = status == Status::NOT_FOUND && code != "NoSuchBucket" && code != "NoSuchUpload";
    throw Error(absent ? ErrorKind::kNotFound : ErrorKind::kIo, "{} failed for {}: {}", action, file.uri(), cause);
  }

  /// Deletes `objects` from the bucket of `place`. The reply is a success even if some failed, each with its own code.
  void Delete(const Location& place, std::vector<model::ObjectIdentifier> objects) {
    std::optional<model::Error> lasting;
    for (Retry retry = retries_.Start(StoreRetries::kTemporaryFaults); !objects.empty();) {
      DeleteWithMd5 request;
      request.WithBucket(place.bucket())
          .SetDelete(model::Delete().WithQuiet(true).WithObjects(std::exchange(objects, {})));
      const auto result =
          Call<model::DeleteObjectsOutcome, model::DeleteObjectsRequest>(&Sdk::DeleteObjects, request, place);
      for (const model::Error& error : result.GetErrors()) {
        if ((error.GetCode() == "InternalError" || error.GetCode() == "SlowDown") && !retry.is_exhausted()) {
          objects.emplace_back().SetKey(error.GetKey());
          if (!error.GetVersionId().empty()) objects.back().SetVersionId(error.GetVersionId());
        } else if (error.GetCode() != "NoSuchKey") {
          lasting = error;
        }
      }
      if (!objects.empty()) retry.Wait();
    }
    if (!lasting) return;
    S3Error error(Aws::Client::AWSError(Aws::S3::S3Errors::UNKNOWN, lasting->GetCode(), lasting->GetMessage(), false));
    if (lasting->GetCode() == "AccessDenied") error.SetResponseCode(Status::FORBIDDEN);
    Fail("DeleteObjects", Location("s3://" + place.bucket()) / lasting->GetKey(), error);
  }

 private:
  const Sdk& SdkFor(const std::string& region) {
    const std::scoped_lock lock(mutex_);
    configuration_.region = region;
    return sdks_.try_emplace(region, account_, configuration_, delegation_.get()).first->second;
  }

  S3Settings settings_;
  std::shared_ptr<Delegation> delegation_;
  AwsAccount account_;
  Aws::S3::S3ClientConfiguration configuration_;
  StoreRetries retries_;
  std::mutex mutex_;
  std::map<std::string, std::string> regions_;  ///< By bucket.
  std::map<std::string, DelegatingSdk> sdks_;   ///< By region.
};

S3Client::S3Client(const S3Settings& settings, std::shared_ptr<Delegation> delegation, Clock& clock, Random& random)
    : connection_(std::make_unique<Connection>(settings, std::move(delegation), clock, random)) {}

const S3Settings& S3Client::settings() const { return connection_->settings(); }
S3Client::~S3Client() = default;

std::string S3Client::RegionOf(const std::string& bucket) const {
  if (connection_->KnownRegion(bucket).empty()) {
    // Even a refusal names the region.
    const auto outcome = connection_->Attempt(&Sdk::HeadBucket, model::HeadBucketRequest().WithBucket(bucket));
    const std::string region =
        outcome.IsSuccess() ? outcome.GetResult().GetBucketRegion() : RegionIn(outcome.GetError());
    if (!region.empty()) connection_->NoteRegion(bucket, region);
    if (connection_->KnownRegion(bucket).empty() && (outcome.IsSuccess() || !IsTemporary(outcome.GetError())))
      connection_->NoteRegion(bucket, settings().region);
  }
  const std::string known = connection_->KnownRegion(bucket);
  return known.empty() ? settings().region : known;
}

FileTail S3Client::GetTail(const Location& file, uint64_t bytes) const {
  if (file.key().empty()) throw Error(ErrorKind::kNotFound, "{} is a bucket, not a file", file.uri());
  auto request = About<model::GetObjectRequest>(file);
  request.SetRange(Format("bytes=-{}", bytes));
  const auto outcome = connection_->Attempt(&Sdk::GetObject, request);
  if (!outcome.IsSuccess()) {
    if (outcome.GetError().GetResponseCode() == Status::REQUESTED_RANGE_NOT_SATISFIABLE) return {};  // It is empty.
    connection_->Fail(request.GetServiceRequestName(), file, outcome.GetError());
  }

  const model::GetObjectResult& result = outcome.GetResult();
  FileTail tail{.version = result.GetETag(), .bytes = BodyOf(result)};
  const std::string& range = result.GetContentRange();
  tail.size = ParseNumber<uint64_t>(range.substr(range.find('/') + 1)).value_or(result.GetContentLength());
  if (tail.bytes.size() < std::min(tail.size, bytes) || tail.bytes.size() > tail.size)
    throw Error(ErrorKind::kIo, "GetObject failed for {}: the reply is not the range asked for", file.uri());
  return tail;
}

std::string S3Client::GetRange(const Location& file, const std::string& version, ByteRange range) const {
  auto request = About<model::GetObjectRequest>(file);
  request.SetRange(Format("bytes={}-{}", range.begin, range.end - 1));
  if (!version.empty()) request.SetIfMatch(version);
  std::string bytes = BodyOf(connection_->Call(&Sdk::GetObject, request, file));
  if (bytes.size() != range.size())
    throw Error(ErrorKind::kIo, "GetObject failed for {}: the reply is not the range asked for", file.uri());
  return bytes;
}

std::string S3Client::Put(const ObjectUpload& upload, std::string_view bytes) const {
  auto request = About<model::PutObjectRequest>(upload.file);
  request.AddMetadata(kTokenKey, upload.token);
  SetBody(request, bytes);
  if (!upload.overwrites) request.SetIfNoneMatch("*");
  return connection_->Create(&Sdk::PutObject, request, upload);
}

class S3Client::Parts final : public MultipartUpload {
 public:
  Parts(Connection& connection, ObjectUpload upload) : connection_(connection), upload_(std::move(upload)) {
    auto request = About<model::CreateMultipartUploadRequest>(upload_.file);
    request.AddMetadata(kTokenKey, upload_.token);
    request.SetContentType("application/octet-stream");
    id_ = connection_.Call(&Sdk::CreateMultipartUpload, request, upload_.file).GetUploadId();
  }
  Parts(const Parts&) = delete;
  Parts& operator=(const Parts&) = delete;

  ~Parts() override {
    try {
      if (id_.empty()) return;
      auto request = About<model::AbortMultipartUploadRequest>(upload_.file);
      request.SetUploadId(id_);
      connection_.Call(&Sdk::AbortMultipartUpload, request, upload_.file);
    } catch (const std::exception&) {
      return;  // Only a lifecycle rule of the bucket can remove the parts now.
    }
  }

  std::string PutPart(int number, std::string_view bytes) override {
    auto request = About<model::UploadPartRequest>(upload_.file);
    request.WithUploadId(id_).SetPartNumber(number);
    SetBody(request, bytes);
    return connection_.Call(&Sdk::UploadPart, request, upload_.file).GetETag();
  }

  // The completion is not conditional. S3 may answer a conditional one with 409 and discard the upload, and its parts
  // are no longer at hand to be sent again.
  void Complete(std::span<const std::string> tags) override {
    if (!upload_.overwrites &&
        connection_.Attempt(&Sdk::HeadObject, About<model::HeadObjectRequest>(upload_.file)).IsSuccess())
      throw Error(ErrorKind::kAlreadyExists, "cannot create {}: it exists", upload_.file.uri());
    model::CompletedMultipartUpload parts;
    int number = 0;
    for (const std::string& tag : tags) parts.AddParts(model::CompletedPart().WithETag(tag).WithPartNumber(++number));
    auto request = About<model::CompleteMultipartUploadRequest>(upload_.file);
    request.WithUploadId(id_).SetMultipartUpload(std::move(parts));
    connection_.Create(&Sdk::CompleteMultipartUpload, request, upload_);
    id_.clear();
  }

 private:
  Connection& connection_;
  ObjectUpload upload_;
  std::string id_;
};

std::unique_ptr<MultipartUpload> S3Client::BeginParts(const ObjectUpload& upload) const {
  return std::make_unique<Parts>(*connection_, upload);
}

void S3Client::Delete(std::span<const Location> files) const {
  std::vector<model::ObjectIdentifier> objects;
  for (const Location& file : files) objects.push_back(model::ObjectIdentifier().WithKey(file.key()));
  connection_->Delete(files[0], std::move(objects));
}

void S3Client::DeleteOldVersions(const Location& folder) const {
  std::vector<model::ObjectIdentifier> versions;
  std::vector<model::ObjectIdentifier> markers;
  auto request = model::ListObjectVersionsRequest().WithBucket(folder.bucket()).WithPrefix(folder.key() + '/');
  const auto identify = [](const auto& it) {
    return model::ObjectIdentifier().WithKey(it.GetKey()).WithVersionId(it.GetVersionId());
  };
  for (bool has_more = true; has_more;) {
    const auto page = connection_->Call(&Sdk::ListObjectVersions, request, folder);
    for (const model::ObjectVersion& version : page.GetVersions()) {
      if (!version.GetIsLatest()) versions.push_back(identify(version));
    }
    markers.append_range(page.GetDeleteMarkers() | std::views::transform(identify));
    has_more = page.GetIsTruncated();
    request.WithKeyMarker(page.GetNextKeyMarker()).SetVersionIdMarker(page.GetNextVersionIdMarker());
  }
  // The markers go last, since removing one would bring back any version that is still under it.
  for (const auto* objects : {&versions, &markers}) {
    for (const auto& batch : *objects | std::views::chunk(kMaxDeletes))
      connection_->Delete(folder, {std::from_range, batch});
  }
}

bool S3Client::KeepsVersions(const Location& file) const {
  return !connection_->Call(&Sdk::HeadObject, About<model::HeadObjectRequest>(file), file).GetVersionId().empty();
}

S3Client::Page S3Client::List(const Location& folder, const std::string& page) const {
  model::ListObjectsV2Request request;
  request.SetBucket(folder.bucket());
  if (!folder.key().empty()) request.SetPrefix(folder.key() + '/');
  if (!page.empty()) request.SetContinuationToken(page);
  const auto result = connection_->Call(&Sdk::ListObjectsV2, request, folder);

  Page found{.next = result.GetIsTruncated() ? result.GetNextContinuationToken() : ""};
  for (const model::Object& object : result.GetContents()) {
    if (!object.GetKey().ends_with('/'))  // Some tools mark folders with empty objects.
      found.files.push_back({Location(Format("s3://{}/{}", folder.bucket(), object.GetKey())), object.GetSize(),
                             object.GetLastModified().Millis()});
  }
  return found;
}

}  // namespace tarn
