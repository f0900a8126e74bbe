#include "tarn/storage/location.h"

#include <algorithm>
#include <cctype>
#include <filesystem>

#include "tarn/base/error.h"
#include "tarn/base/text.h"

namespace tarn {
namespace {

constexpr std::string_view kSeparator = "://";

/// Empty for a plain path.
std::string SchemeOf(std::string_view text) {
  const std::string_view scheme = text.substr(0, text.find(":/"));
  const bool valid =
      scheme.size() < text.size() && std::ranges::all_of(scheme, [](unsigned char c) { return std::isalnum(c) != 0; });
  return valid ? Lower(scheme) : "";
}

}  // namespace

Location::Location(std::string_view text) {
  if (text.empty() || text.contains('\0')) throw Error(ErrorKind::kInvalidInput, "a path is empty or holds a NUL byte");
  std::string scheme = SchemeOf(text);
  if (!scheme.empty()) text.remove_prefix(scheme.size() + 1);
  std::string path;
  if (scheme.empty() || scheme == "file") {
    scheme = "file";
    path = std::filesystem::absolute(text).lexically_normal();
    path.erase(0, std::min(path.find_first_not_of('/'), path.size()) - 1);
  } else {
    if (scheme == "s3a" || scheme == "s3n") scheme = "s3";
    path = text.substr(text.starts_with("//") ? 2 : 0);
  }
  while (path.size() > 1 && path.back() == '/') path.pop_back();
  uri_ = scheme.append(kSeparator).append(path);
}

std::string_view Location::scheme() const { return std::string_view(uri_).substr(0, uri_.find(kSeparator)); }

std::string Location::path() const { return uri_.substr(scheme().size() + kSeparator.size()); }

std::string Location::bucket() const { return path().substr(0, path().find('/')); }

std::string_view Location::name() const { return std::string_view(uri_).substr(uri_.rfind('/') + 1); }

Location Location::Parent() const { return Location(uri_.substr(0, uri_.rfind('/') + 1)); }

Location Location::operator/(std::string_view child) const { return Location(Format("{}/{}", uri_, child)); }

bool Location::Contains(const Location& other) const {
  if (other == *this) return true;
  // Some object stores, and proxies before them, resolve `..` in a key.
  return other.uri_.starts_with(uri_.ends_with('/') ? uri_ : uri_ + '/') &&
         !(other.uri_ + '/').substr(uri_.size() - 1).contains("/../");
}

}  // namespace tarn
