#include "tarn/catalog/metastore/glue_client.h"

#include <set>

#include "tarn/base/format.h"
#include "tarn/base/json.h"
#include "tarn/base/text.h"

namespace tarn {
namespace {

ErrorKind KindOfFault(std::string_view type, int status) {
  if (type == "EntityNotFoundException") return ErrorKind::kNotFound;
  if (type == "AlreadyExistsException") return ErrorKind::kAlreadyExists;
  if (type == "ConcurrentModificationException") return ErrorKind::kStale;
  if (type == "AccessDeniedException" || type == "UnrecognizedClientException" || type == "ExpiredTokenException" ||
      status == 403)
    return ErrorKind::kForbidden;
  return status >= 500 || type == "OperationTimeoutException" || type == "InternalServiceException"
             ? ErrorKind::kCommitUnknown
             : ErrorKind::kInvalidInput;
}

}  // namespace

GlueOptions GlueOptions::Parse(std::string_view uri) {
  const std::vector<std::string> parts = Split(uri.substr(kScheme.size()), '/');
  return {.region = parts.empty() ? "" : parts[0], .catalog_id = parts.size() > 1 ? parts[1] : ""};
}

GlueClient::GlueClient(GlueOptions options, const Environment& environment)
    : options_(std::move(options)),
      environment_(environment),
      aws_(
          {"glue", "Glue", "AWSGlue", options_.region, options_.endpoint, options_.profile, options_.timeout_seconds}) {
  if (options_.region.empty())
    throw Error(ErrorKind::kInvalidInput, R"("" is not an AWS region; give one as in glue://eu-west-1)");
}

Json GlueClient::Call(std::string_view action, Json request) {
  if (!options_.catalog_id.empty()) request["CatalogId"] = options_.catalog_id;
  const bool reads = action.starts_with("Get");
  RetryPolicy policy{.first_wait = std::chrono::milliseconds(50),
                     .longest_wait = std::chrono::seconds(3),
                     .timeout = std::chrono::seconds(options_.timeout_seconds)};
  Retry throttled = environment_.StartRetry(policy);
  policy.attempts = 4;
  Retry failed = environment_.StartRetry(policy);
  while (true) {
    bool is_throttled = false;
    try {
      AwsJsonClient::Reply reply = aws_.Send(action, request);
      if (reply.succeeded()) return std::move(reply.body);
      is_throttled = reply.is_throttled();
      const ErrorKind kind = is_throttled ? ErrorKind::kIo : KindOfFault(reply.fault, reply.status);
      throw Error(kind, "{}{}", reply.description, kind == ErrorKind::kForbidden ? "; " + aws_.origin() : "");
    } catch (const Error& error) {
      const bool may_pass = error.kind() == ErrorKind::kIo || (reads && error.kind() == ErrorKind::kCommitUnknown);
      if (!may_pass) throw;
      if (!(is_throttled ? throttled : failed).Again()) throw Error(ErrorKind::kIo, "{}", error.what());
    }
  }
}

std::optional<Json> GlueClient::Find(std::string_view action, Json request) {
  try {
    return std::make_optional(Call(action, std::move(request)));
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kNotFound) throw;
    return std::nullopt;
  }
}

void GlueClient::ForEach(std::string_view action, Json request, std::string_view key,
                         const std::function<void(const Json&)>& visit) {
  for (std::set<std::string> tokens;
       const auto page = tokens.empty() ? Find(action, request) : std::make_optional(Call(action, request));) {
    ForEachItem(*page, key, visit);
    const std::string token = OptionalMember<std::string>(*page, "NextToken").value_or("");
    if (token.empty()) return;
    if (!tokens.insert(token).second) throw Error(ErrorKind::kIo, "Glue's pages of {} go round in a circle", action);
    request["NextToken"] = token;
  }
}

}  // namespace tarn
