#include "tarn/storage/gcs/gcs_account.h"

#include <google/cloud/credentials.h>
#include <google/cloud/internal/oauth2_service_account_credentials.h>
#include <google/cloud/internal/unified_rest_credentials.h>

#include "tarn/base/error.h"
#include "tarn/storage/gcs/gcs_options.h"
#include "tarn/storage/user_folders.h"

namespace tarn {

std::string GcsEndpoint() {
  // Google's C++ SDK obeys the second of these by itself, and its other SDKs the first.
  std::string endpoint = Variable("STORAGE_EMULATOR_HOST");
  if (endpoint.empty()) endpoint = Variable("CLOUD_STORAGE_EMULATOR_ENDPOINT");
  while (endpoint.ends_with('/')) endpoint.pop_back();
  return endpoint.empty() || endpoint.contains("://") ? endpoint : "http://" + endpoint;
}

google::cloud::Options GcsOptions() {
  google::cloud::Options options;
  if (const std::string file = Variable("SSL_CERT_FILE"); !file.empty())
    options.set<google::cloud::CARootsFilePathOption>(file);
  return options;
}

// The SDK's public way to get a token is a library of its own, which conda does not have, and is a call to this.
// By default a service account would sign a token of its own, which the SDK's storage client never uses, since Cloud
// Storage may refuse it.
struct GcsAccount::State {
  std::shared_ptr<google::cloud::oauth2_internal::Credentials> tokens =
      google::cloud::rest_internal::MapCredentials(*google::cloud::MakeGoogleDefaultCredentials(
          GcsOptions().set<google::cloud::oauth2_internal::DisableSelfSignedJWTOption>({})));
};

GcsAccount::GcsAccount() {
  if (GcsEndpoint().empty() || !Variable("GOOGLE_APPLICATION_CREDENTIALS").empty()) state_ = std::make_shared<State>();
}

StoreToken GcsAccount::CurrentToken() const {
  if (!state_) return {.endpoint = GcsEndpoint()};
  const auto token = state_->tokens->GetToken(std::chrono::system_clock::now());
  // The SDK's message may quote a credential's file.
  if (!token)
    throw Error(ErrorKind::kIo,
                "no credential for Google Cloud was found or accepted ({}); run gcloud auth application-default login, "
                "or set GOOGLE_APPLICATION_CREDENTIALS",
                google::cloud::StatusCodeToString(token.status().code()));
  return {token->token, GcsEndpoint(),
          std::chrono::floor<std::chrono::milliseconds>(token->expiration.time_since_epoch()).count()};
}

}  // namespace tarn
