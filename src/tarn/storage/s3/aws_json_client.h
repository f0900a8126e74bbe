#pragma once

#include <string>
#include <string_view>

#include "tarn/base/json.h"
#include "tarn/net/http_client.h"
#include "tarn/storage/s3/aws_account.h"

namespace tarn {

/// Sends signed requests to an AWS service that speaks JSON, such as Glue or KMS. Thread-safe.
class AwsJsonClient {
 public:
  /// An empty region, endpoint or profile is looked up as AWS's own tools would look it up.
  struct Options {
    std::string service;  ///< As in a host name.
    std::string title;    ///< For messages.
    std::string target;   ///< What comes before an action's name in a request.
    std::string region;
    std::string endpoint;
    std::string profile;
    long timeout_seconds = 0;
  };

  struct Reply {
    int status = 0;  ///< 500 in place of a 200 whose body is not an object.
    Json body = Json::object();
    std::string fault;        ///< The name of the exception, if it failed.
    std::string description;  ///< Of the failure, with no secret.

    [[nodiscard]] bool succeeded() const { return status == 200; }
    [[nodiscard]] bool is_throttled() const { return fault == "ThrottlingException" || status == 429; }
  };

  explicit AwsJsonClient(Options options);

  /// Makes one attempt. Throws as HttpClient::Send does if there is no reply.
  [[nodiscard]] Reply Send(std::string_view action, const Json& request);

  /// See AwsAccount::origin.
  [[nodiscard]] std::string origin() const { return account_.origin(); }

 private:
  Options options_;
  AwsAccount account_;
  HttpClient http_{""};
};

}  // namespace tarn
