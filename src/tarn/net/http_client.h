#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

namespace tarn {

/// Header names are in lower case.
using HttpHeaders = std::map<std::string, std::string, std::less<>>;

[[nodiscard]] std::string UrlEncode(std::string_view text);
[[nodiscard]] std::string UrlDecode(std::string_view text);

/// Whether `HOST[:PORT]` can only mean this machine.
[[nodiscard]] bool IsLoopback(std::string_view authority);

/// The file and the folder in which libcurl looks for the certificates to trust.
[[nodiscard]] std::vector<std::string> TrustedCertificatePaths();

struct DownloadReply {
  int status = 0;
  HttpHeaders headers;
};

/// Gets a file, following redirects, though none from https to http. `take` is given the body piece by piece, and an
/// empty piece at least once a second, and may throw. Throws Error (kIo) if the transfer fails or stalls for a minute.
[[nodiscard]] DownloadReply DownloadFile(const std::string& url, const std::string& ca_file,
                                         const std::function<void(std::string_view)>& take);

/// Sends HTTP requests over connections that it keeps open. It follows no redirect. Thread-safe.
class HttpClient {
 public:
  struct Request {
    std::string method;
    std::string url;
    HttpHeaders headers;
    std::string body;
    std::string sigv4_scope;  ///< `REGION:SERVICE`, to sign the request with `sigv4_keys`, which is `ID:SECRET`.
    std::string sigv4_keys;
    long timeout_seconds = 300;
    /// The bodies are a file's bytes. They are not unpacked, and the timeout is for a time in which none move.
    bool is_transfer = false;
  };

  struct Reply {
    int status = 0;
    HttpHeaders headers;
    std::string body;
  };

  /// `ca_file` holds the certificates to trust, in place of the usual ones.
  explicit HttpClient(std::string ca_file) : ca_file_(std::move(ca_file)) {}

  /// Throws Error: kIo if the request was never sent, and kCommitUnknown if the server may have received it.
  [[nodiscard]] Reply Send(const Request& request);

 private:
  using Handle = std::unique_ptr<void, void (*)(void*)>;

  [[nodiscard]] Handle Take();

  std::string ca_file_;
  std::mutex mutex_;
  std::vector<Handle> idle_;
};

}  // namespace tarn
