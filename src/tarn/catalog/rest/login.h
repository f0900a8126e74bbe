#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "tarn/base/clock.h"
#include "tarn/net/http_client.h"

namespace tarn {

/// A person's sign-in to one server, which `tarn login` keeps in a file that only they can read.
class Login {
 public:
  /// `uri` is the server's. The other arguments must outlive it.
  Login(std::string uri, HttpClient& http, Clock& clock);

  [[nodiscard]] const std::string& uri() const { return uri_; }
  [[nodiscard]] const std::filesystem::path& file() const { return file_; }

  /// Trades the code or refresh token in `form` for tokens of the provider `issuer`, and saves them.
  void Redeem(const std::string& issuer, const std::string& form, const std::string& last_refresh_token = "");

  struct Token {
    std::string secret;
    int64_t good_until_ms = 0;
  };
  /// The saved token, which is first renewed if it is near its end or is `refused`. Empty if there is no such sign-in.
  [[nodiscard]] std::optional<Token> Current(const std::string& refused);

 private:
  std::string uri_;
  std::filesystem::path file_;
  HttpClient& http_;
  Clock& clock_;
};

}  // namespace tarn
