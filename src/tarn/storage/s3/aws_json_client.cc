#include "tarn/storage/s3/aws_json_client.h"

#include "tarn/base/error.h"
#include "tarn/base/text.h"

namespace tarn {

AwsJsonClient::AwsJsonClient(Options options) : options_(std::move(options)), account_(options_.profile) {
  std::string& region = options_.region;
  std::string& endpoint = options_.endpoint;
  if (region.empty()) region = ConfiguredRegion(options_.profile);
  // The region becomes part of a host name.
  if (region.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-") != std::string::npos)
    throw Error(ErrorKind::kInvalidInput, "{:?} is not an AWS region; give one such as eu-west-1", region);
  if (endpoint.empty()) endpoint = ConfiguredEndpoint(options_.service, options_.profile);
  if (endpoint.empty())
    endpoint =
        Format("https://{}.{}.amazonaws.com{}", options_.service, region, region.starts_with("cn-") ? ".cn" : "");
  if (!endpoint.starts_with("http://") && !endpoint.starts_with("https://"))
    throw Error(ErrorKind::kInvalidInput, "{}'s endpoint is not a URL; set AWS_ENDPOINT_URL_{} to https://HOST[:PORT]",
                options_.title, Upper(options_.service));
  if (!endpoint.ends_with('/')) endpoint += '/';
}

AwsJsonClient::Reply AwsJsonClient::Send(std::string_view action, const Json& request) {
  const AwsKeys keys = account_.CurrentKeys();
  HttpClient::Request http{.method = "POST",
                           .url = options_.endpoint,
                           .headers = {{"content-type", "application/x-amz-json-1.1"},
                                       {"x-amz-target", Format("{}.{}", options_.target, action)}},
                           .body = request.dump(),
                           .sigv4_scope = Format("{}:{}", options_.region, options_.service),
                           .sigv4_keys = keys.id + ':' + keys.secret,
                           .timeout_seconds = options_.timeout_seconds};
  if (!keys.token.empty()) http.headers["x-amz-security-token"] = keys.token;
  const HttpClient::Reply answer =
      WithContext([&] { return Format("no reply from {} at {}", options_.title, options_.endpoint); },
                  [&] { return http_.Send(http); });
  Json body = Json::parse(answer.body.empty() ? "{}" : answer.body, nullptr, false);
  Reply reply{.status = answer.status == 200 && !body.is_object() ? 500 : answer.status};
  if (body.is_object()) reply.body = std::move(body);
  if (reply.succeeded()) return reply;

  const auto text = [&](const char* key) {
    const Json* member = FindMember(reply.body, key);
    return member != nullptr && member->is_string() ? member->get<std::string>() : "";
  };
  reply.fault = text("__type").substr(text("__type").find('#') + 1);
  // A complaint about a signature quotes the request's headers.
  reply.description = Format("{} answered {} with {} {}: {}", options_.title, action, answer.status, reply.fault,
                             reply.fault.contains("Signature") ? "" : text("Message") + text("message"));
  return reply;
}

}  // namespace tarn
