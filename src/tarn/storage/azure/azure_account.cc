#include "tarn/storage/azure/azure_account.h"

#include <algorithm>
#include <azure/core/http/curl_transport.hpp>
#include <azure/identity/default_azure_credential.hpp>
#include <azure/storage/blobs/blob_service_client.hpp>
#include <azure/storage/files/datalake/datalake_sas_builder.hpp>
#include <mutex>

#include "tarn/base/base64.h"
#include "tarn/base/error.h"
#include "tarn/storage/azure/azure_settings.h"
#include "tarn/storage/azure/azure_transport.h"
#include "tarn/storage/user_folders.h"

namespace tarn {
namespace {

namespace blobs = Azure::Storage::Blobs;
namespace sas = Azure::Storage::Sas;

/// The chain keeps the SDK's own transport, with which it finds quickly that a machine has no managed identity.
Azure::Core::Credentials::TokenCredentialOptions ChainOptions() {
  Azure::Core::Http::CurlTransportOptions transport;
  transport.ConnectionTimeout = std::chrono::seconds(10);
  transport.NoSignal = true;
  transport.CAInfo = Variable("SSL_CERT_FILE");
  Azure::Core::Credentials::TokenCredentialOptions options;
  options.Transport.Transport = std::make_shared<Azure::Core::Http::CurlTransport>(transport);
  return options;
}

blobs::BlobClientOptions SingleAttempt() {
  blobs::BlobClientOptions options;
  options.Transport.Transport = AzureTransport();
  options.Retry.MaxRetries = 0;
  return options;
}

std::string ContainerName(const Location& file) { return file.bucket().substr(0, file.bucket().find('@')); }

std::string WithSas(const std::string& url, const std::string& token) {
  return token.empty() || token.starts_with('?') ? url + token : Format("{}?{}", url, token);
}

Azure::DateTime AzureTime(int64_t ms) { return std::chrono::system_clock::time_point(std::chrono::milliseconds(ms)); }

}  // namespace

struct AzureAccount::State {
  std::string name;
  std::string custom_endpoint;
  std::string origin;
  std::shared_ptr<Azure::Storage::StorageSharedKeyCredential> key;
  std::unique_ptr<blobs::BlobServiceClient> service;

  std::mutex mutex;
  blobs::Models::UserDelegationKey delegation_key;

  blobs::Models::UserDelegationKey DelegationKey(const Grant& grant) {
    constexpr int64_t kDayMs = 86'400'000;
    const std::scoped_lock lock(mutex);
    if (delegation_key.SignedExpiresOn >= AzureTime(grant.expires_ms)) return delegation_key;
    try {
      blobs::GetUserDelegationKeyOptions options;
      options.StartsOn = AzureTime(grant.now_ms - kClockSkewMs);
      return delegation_key = service->GetUserDelegationKey(AzureTime(grant.expires_ms + kDayMs), options).Value;
    } catch (const std::exception& error) {
      const std::string_view cause = error.what();
      throw Error(ErrorKind::kIo,
                  "cannot get a key to sign a SAS for the account {}: {}; {}, and must be the account's key or have "
                  "the role Storage Blob Delegator",
                  name, cause.substr(0, cause.find('\n')), origin);
    }
  }

  static constexpr int64_t kClockSkewMs = 15 * 60'000;
};

AzureAccount::AzureAccount(const std::string& host) : state_(std::make_unique<State>(AzureAccountOf(host))) {
  AzureSettings settings = AzureSettings::FromVariables();
  const std::string endpoint = settings.EndpointOf(host);
  if (!settings.account.empty() && settings.account != state_->name) settings = {};
  state_->custom_endpoint = settings.endpoint;
  const bool may_lack_tls = endpoint.starts_with("http://") && !(settings.key + settings.sas).empty();
  if (!endpoint.starts_with("https://") && !may_lack_tls)
    throw Error(
        ErrorKind::kInvalidInput,
        "the endpoint of the Azure account {} must start with https://, or with http:// if it has a key or a SAS",
        state_->name);
  if (!settings.key.empty()) {
    if (!FromBase64(settings.key))
      throw Error(ErrorKind::kInvalidInput, "the key of the Azure account {} is not in Base64; copy it again",
                  state_->name);
    state_->origin = "the credential is the account key in the AZURE_STORAGE_ variables";
    state_->key = std::make_shared<Azure::Storage::StorageSharedKeyCredential>(state_->name, settings.key);
    state_->service = std::make_unique<blobs::BlobServiceClient>(endpoint, state_->key, SingleAttempt());
  } else if (!settings.sas.empty()) {
    state_->origin = "the credential is the SAS in the AZURE_STORAGE_ variables";
    state_->service = std::make_unique<blobs::BlobServiceClient>(WithSas(endpoint, settings.sas), SingleAttempt());
  } else {
    state_->origin = "the credential came from Azure's default chain, as after az login";
    const auto chain = std::make_shared<const Azure::Identity::DefaultAzureCredential>(ChainOptions());
    state_->service = std::make_unique<blobs::BlobServiceClient>(endpoint, chain, SingleAttempt());
  }
}

AzureAccount::~AzureAccount() = default;

const std::string& AzureAccount::origin() const { return state_->origin; }

AzureAccount::Container AzureAccount::ContainerOf(const Location& file) const {
  return state_->service->GetBlobContainerClient(ContainerName(file));
}

AzureAccount::Container AzureAccount::ContainerOf(const Location& file, const StoreToken& sas) {
  const std::string endpoint =
      sas.endpoint.empty() ? AzureSettings::FromVariables().EndpointOf(file.host()) : sas.endpoint;
  return blobs::BlobServiceClient(WithSas(endpoint, sas.token), SingleAttempt())
      .GetBlobContainerClient(ContainerName(file));
}

StoreToken AzureAccount::Sign(const Grant& grant) const {
  // The Blob service's own builder cannot name a directory, and this one's tokens serve for both services.
  sas::DataLakeSasBuilder builder;
  builder.Protocol =
      state_->custom_endpoint.starts_with("http://") ? sas::SasProtocol::HttpsAndHttp : sas::SasProtocol::HttpsOnly;
  builder.ExpiresOn = AzureTime(grant.expires_ms);
  builder.FileSystemName = ContainerName(grant.path);
  builder.Path = grant.path.key();
  builder.Resource = grant.is_folder ? sas::DataLakeSasResource::Directory : sas::DataLakeSasResource::File;
  builder.IsDirectory = grant.is_folder;
  if (grant.is_folder) builder.DirectoryDepth = static_cast<int32_t>(std::ranges::count(builder.Path, '/') + 1);
  builder.SetPermissions(Format("r{}{}", grant.may_write ? "acwd" : "", grant.is_folder ? "l" : ""));
  // With the account's key, the SDK leaves a directory's path out of what it signs, and its depth out of the token.
  const bool is_lacking = state_->key && grant.is_folder;
  if (is_lacking) builder.FileSystemName += '/' + std::exchange(builder.Path, "");
  std::string token = state_->key ? builder.GenerateSasToken(*state_->key)
                                  : builder.GenerateSasToken(state_->DelegationKey(grant), state_->name);
  if (is_lacking) token += Format("&sdd={}", builder.DirectoryDepth.Value());
  return {token.substr(token.starts_with('?') ? 1 : 0), state_->custom_endpoint, grant.expires_ms};
}

}  // namespace tarn
