#include "tarn/net/http_client.h"

#include <curl/curl.h>

#include <algorithm>

#include "tarn/base/error.h"
#include "tarn/base/text.h"
#include "tarn/base/threads/waiting.h"

namespace tarn {
namespace {

using CurlText = std::unique_ptr<char, decltype(&curl_free)>;

size_t Receive(char* bytes, size_t /*one*/, size_t count, void* target) {
  auto& body = *static_cast<std::string*>(target);
  constexpr size_t kMaxReplyBytes = size_t{256} << 20;
  if (body.size() + count > kMaxReplyBytes) return CURL_WRITEFUNC_ERROR;
  body.append(bytes, count);
  return count;
}

/// Sets the options that every request has.
void Aim(CURL* handle, const std::string& url, const std::string& ca_file) {
  curl_easy_setopt(handle, CURLOPT_URL, url.c_str());
  curl_easy_setopt(handle, CURLOPT_PROTOCOLS_STR, "http,https");
  curl_easy_setopt(handle, CURLOPT_USERAGENT, "tarn/" TARN_VERSION);
  curl_easy_setopt(handle, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(handle, CURLOPT_CONNECTTIMEOUT, 10L);
  if (!ca_file.empty()) curl_easy_setopt(handle, CURLOPT_CAINFO, ca_file.c_str());
}

int StatusOfReply(CURL* handle) {
  long status = 0;
  curl_easy_getinfo(handle, CURLINFO_RESPONSE_CODE, &status);
  return static_cast<int>(status);
}

HttpHeaders HeadersOfReply(CURL* handle) {
  HttpHeaders headers;
  for (curl_header* header = nullptr; (header = curl_easy_nextheader(handle, CURLH_HEADER, -1, header)) != nullptr;)
    headers[Lower(header->name)] = header->value;
  return headers;
}

}  // namespace

std::string UrlEncode(std::string_view text) {
  return text.empty() ? "" : CurlText(curl_easy_escape(nullptr, text.begin(), std::ssize(text)), curl_free).get();
}

std::string UrlDecode(std::string_view text) {
  if (text.empty()) return "";
  int size = 0;
  const CurlText decoded(curl_easy_unescape(nullptr, text.begin(), std::ssize(text), &size), curl_free);
  return {decoded.get(), static_cast<size_t>(size)};
}

bool IsLoopback(std::string_view authority) {
  if (const size_t colon = authority.rfind(':');
      colon != std::string_view::npos && ParseNumber<uint16_t>(authority.substr(colon + 1)))
    authority = authority.substr(0, colon);
  const std::vector<std::string> parts = Split(authority, '.');
  return EqualsIgnoringCase(authority, "localhost") || authority == "[::1]" ||
         (parts.size() == 4 && parts[0] == "127" &&
          std::ranges::all_of(parts, [](const std::string& part) { return ParseNumber<uint8_t>(part).has_value(); }));
}

std::vector<std::string> TrustedCertificatePaths() {
  const curl_version_info_data* build = curl_version_info(CURLVERSION_NOW);
  std::vector<std::string> paths;
  for (const char* path : {build->cainfo, build->capath}) {
    if (path != nullptr) paths.emplace_back(path);
  }
  return paths;
}

DownloadReply DownloadFile(const std::string& url, const std::string& ca_file,
                           const std::function<void(std::string_view)>& take) {
  struct Receiver {
    const std::function<void(std::string_view)>& take;
    std::exception_ptr failure;

    bool Takes(std::string_view piece) try {
      take(piece);
      return true;
    } catch (const std::exception&) {
      failure = std::current_exception();
      return false;
    }
  } receiver{take};
  const std::unique_ptr<void, void (*)(void*)> handle(curl_easy_init(), curl_easy_cleanup);
  const auto set = [&](CURLoption option, auto value) { curl_easy_setopt(handle.get(), option, value); };
  Aim(handle.get(), url, ca_file);
  set(CURLOPT_FOLLOWLOCATION, 1L);
  set(CURLOPT_REDIR_PROTOCOLS_STR, url.starts_with("https") ? "https" : "http,https");
  set(CURLOPT_LOW_SPEED_LIMIT, 1L);
  set(CURLOPT_LOW_SPEED_TIME, 60L);
  set(CURLOPT_WRITEDATA, &receiver);
  set(
      CURLOPT_WRITEFUNCTION, +[](char* bytes, size_t, size_t count, void* to) -> size_t {
        return static_cast<Receiver*>(to)->Takes({bytes, count}) ? count : CURL_WRITEFUNC_ERROR;
      });
  set(CURLOPT_NOPROGRESS, 0L);
  set(CURLOPT_XFERINFODATA, &receiver);
  set(
      CURLOPT_XFERINFOFUNCTION, +[](void* to, curl_off_t, curl_off_t, curl_off_t, curl_off_t) {
        return static_cast<Receiver*>(to)->Takes({}) ? 0 : 1;
      });
  const CURLcode code = curl_easy_perform(handle.get());
  if (receiver.failure) std::rethrow_exception(receiver.failure);
  if (code != CURLE_OK) throw Error(ErrorKind::kIo, "cannot download it: {}", curl_easy_strerror(code));
  return {StatusOfReply(handle.get()), HeadersOfReply(handle.get())};
}

HttpClient::Handle HttpClient::Take() {
  const std::scoped_lock lock(mutex_);
  if (idle_.empty()) return {curl_easy_init(), curl_easy_cleanup};
  Handle handle = std::move(idle_.back());
  idle_.pop_back();
  curl_easy_reset(handle.get());
  return handle;
}

HttpClient::Reply HttpClient::Send(const Request& request) {
  Handle handle = Take();
  const auto set = [&](CURLoption option, auto value) { curl_easy_setopt(handle.get(), option, value); };
  std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)> headers(curl_slist_append(nullptr, "Expect:"),
                                                                      curl_slist_free_all);
  for (const auto& [name, value] : request.headers) {
    if (value.find_first_of("\r\n") != std::string::npos)
      throw Error(ErrorKind::kInvalidInput, "the {} header cannot hold a line break", name);
    curl_slist_append(headers.get(), Format("{}: {}", name, value).c_str());
  }
  Reply reply;
  Aim(handle.get(), request.url, ca_file_);
  set(CURLOPT_PATH_AS_IS, request.sigv4_scope.empty() ? 1L : 0L);  // A name may be `..`, which SigV4 cannot sign.
  set(CURLOPT_HTTPHEADER, headers.get());
  set(CURLOPT_LOW_SPEED_LIMIT, 1L);
  set(request.is_transfer ? CURLOPT_LOW_SPEED_TIME : CURLOPT_TIMEOUT, request.timeout_seconds);
  set(CURLOPT_WRITEFUNCTION, Receive);
  set(CURLOPT_WRITEDATA, &reply.body);
  if (request.url.starts_with("https") && !request.is_transfer) set(CURLOPT_ACCEPT_ENCODING, "gzip");
  if (request.method != "POST") set(CURLOPT_CUSTOMREQUEST, request.method.c_str());
  if (request.method == "HEAD") set(CURLOPT_NOBODY, 1L);
  if (request.method == "POST" || request.method == "PUT") {
    set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(request.body.size()));
    set(CURLOPT_POSTFIELDS, request.body.data());
  }
  if (!request.sigv4_scope.empty()) {
    set(CURLOPT_AWS_SIGV4, ("aws:amz:" + request.sigv4_scope).c_str());
    set(CURLOPT_USERPWD, request.sigv4_keys.c_str());
  }
  // If a kept connection breaks with no reply, libcurl sends the request again on a new one. A change must go once.
  struct Sends {
    int count = 0;
    bool repeatable = false;
  } sends{.repeatable = request.method == "GET"};
  set(CURLOPT_PREREQDATA, &sends);
  set(
      CURLOPT_PREREQFUNCTION, +[](void* data, char*, char*, int, int) {
        Sends& so_far = *static_cast<Sends*>(data);
        return ++so_far.count == 1 || so_far.repeatable ? CURL_PREREQFUNC_OK : CURL_PREREQFUNC_ABORT;
      });
  const Waiting waiting([&] {
    // The rest of the URL may hold a secret.
    const std::string authority = Split(request.url + "//", '/').at(2);
    return "an answer from " + authority.substr(authority.rfind('@') + 1);
  });
  if (const CURLcode code = curl_easy_perform(handle.get()); code != CURLE_OK) {
    throw Error(sends.count > 0 ? ErrorKind::kCommitUnknown : ErrorKind::kIo, "{}",
                code == CURLE_ABORTED_BY_CALLBACK ? "the connection broke" : curl_easy_strerror(code));
  }
  reply.status = StatusOfReply(handle.get());
  reply.headers = HeadersOfReply(handle.get());
  const std::scoped_lock lock(mutex_);
  idle_.push_back(std::move(handle));
  return reply;
}

}  // namespace tarn
