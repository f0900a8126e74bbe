#include "tarn/storage/azure/azure_transport.h"

#include "tarn/base/error.h"
#include "tarn/net/http_client.h"
#include "tarn/storage/user_folders.h"

namespace tarn {
namespace {

namespace azure_http = Azure::Core::Http;

class OwnedBody final : public Azure::Core::IO::BodyStream {
 public:
  explicit OwnedBody(std::string bytes) : bytes_(std::move(bytes)) {}

  [[nodiscard]] int64_t Length() const override { return std::ssize(bytes_); }

 private:
  size_t OnRead(uint8_t* buffer, size_t count, const Azure::Core::Context& /*context*/) override {
    const size_t copied = bytes_.copy(reinterpret_cast<char*>(buffer), count, position_);
    position_ += copied;
    return copied;
  }

  std::string bytes_;
  size_t position_ = 0;
};

class HttpClientTransport final : public azure_http::HttpTransport {
 public:
  std::unique_ptr<azure_http::RawResponse> Send(azure_http::Request& request,
                                                const Azure::Core::Context& context) override {
    HttpClient::Request call{.method = request.GetMethod().ToString(),
                             .url = request.GetUrl().GetAbsoluteUrl(),
                             .headers = {{"content-type", ""}},  // libcurl would add one, which is not signed.
                             .timeout_seconds = 30,
                             .is_transfer = true};
    for (const auto& [name, value] : request.GetHeaders()) call.headers[name] = value;
    call.body.resize(request.GetBodyStream()->Length());
    request.GetBodyStream()->ReadToCount(reinterpret_cast<uint8_t*>(call.body.data()), call.body.size(), context);
    try {
      HttpClient::Reply reply = client_.Send(call);
      auto response =
          std::make_unique<azure_http::RawResponse>(1, 1, static_cast<azure_http::HttpStatusCode>(reply.status), "");
      for (const auto& [name, value] : reply.headers) response->SetHeader(name, value);
      response->SetBodyStream(std::make_unique<OwnedBody>(std::move(reply.body)));
      return response;
    } catch (const Error& error) {
      throw azure_http::TransportException(error.what());
    }
  }

 private:
  HttpClient client_{Variable("SSL_CERT_FILE")};
};

}  // namespace

std::shared_ptr<azure_http::HttpTransport> AzureTransport() {
  static const auto kShared = std::make_shared<HttpClientTransport>();
  return kShared;
}

}  // namespace tarn
