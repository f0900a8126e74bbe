#include "tarn/base/base64.h"

#include <openssl/evp.h>

#include <algorithm>

namespace tarn {

std::optional<std::string> FromBase64(std::string_view text) {
  std::string bytes(text.size(), '\0');
  const int size = EVP_DecodeBlock(reinterpret_cast<unsigned char*>(bytes.data()),
                                   reinterpret_cast<const unsigned char*>(text.data()), std::ssize(text));
  const auto padding = std::ranges::count(text, '=');
  if (size < padding) return std::nullopt;
  bytes.resize(size - padding);
  return bytes;
}

std::string ToBase64(std::string_view bytes) {
  std::string text((bytes.size() / 3 * 4) + 5, '\0');
  text.resize(EVP_EncodeBlock(reinterpret_cast<unsigned char*>(text.data()),
                              reinterpret_cast<const unsigned char*>(bytes.data()), static_cast<int>(bytes.size())));
  return text;
}

std::string ToBase64Url(std::string_view bytes) {
  std::string text = ToBase64(bytes);
  std::erase(text, '=');
  std::ranges::replace(text, '+', '-');
  std::ranges::replace(text, '/', '_');
  return text;
}

}  // namespace tarn
