#include "tarn/storage/location.h"

#include <algorithm>
#include <cctype>
#include <filesystem>

#include "tarn/base/error.h"
#include "tarn/base/text.h"
#include "tarn/storage/azure/azure_settings.h"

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

std::string CanonicalScheme(const std::string& scheme) {
  if (scheme == "s3a" || scheme == "s3n") return std::string(kS3Scheme);
  if (std::ranges::contains(std::array{"abfs", "wasb", "wasbs", "az", "azure"}, scheme))
    return std::string(kAzureScheme);
  return scheme == "gcs" ? std::string(kGcsScheme) : scheme;
}

/// Takes `container@host/key`, `host/container/key` or `container/key`. No container has a dot in its name.
std::string AzurePath(std::string_view path) {
  const auto take = [&](size_t length) { return Lower(std::exchange(path, path.substr(length)).substr(0, length)); };
  const auto take_level = [&] { return take(std::min(path.find('/'), path.size())); };
  std::string container = take_level();
  std::string host;
  if (container.empty()) return std::string(path);
  if (const size_t at = container.find('@'); at != std::string::npos) {
    host = container.substr(at + 1);
    container.erase(at);
  } else if (container.contains('.')) {
    take(path.empty() ? 0 : 1);
    host = std::exchange(container, take_level());
  } else {
    host = AzureSettings::FromVariables().account;
  }
  if (host.empty())
    throw Error(ErrorKind::kInvalidInput,
                "no account is named for the container {0:?}; set AZURE_STORAGE_ACCOUNT, or write "
                "abfss://{0}@ACCOUNT.dfs.core.windows.net",
                container);
  if (!host.contains('.')) host += ".dfs." + AzureSettings::FromVariables().suffix;
  if (const size_t dot = host.find('.'); host.substr(dot).starts_with(".blob.")) host.replace(dot, 5, ".dfs");
  return Format("{}@{}{}", container, host, path);
}

}  // namespace

bool IsObjectStoreUri(std::string_view text) {
  const std::string scheme = SchemeOf(text);
  return text.substr(scheme.size()).starts_with(kSeparator) &&
         std::ranges::contains(std::array{kS3Scheme, kAzureScheme, kGcsScheme}, CanonicalScheme(scheme));
}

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
    scheme = CanonicalScheme(scheme);
    path = text.substr(text.starts_with("//") ? 2 : 0);
    if (scheme == kAzureScheme) path = AzurePath(path);
  }
  while (path.size() > 1 && path.back() == '/') path.pop_back();
  uri_ = scheme.append(kSeparator).append(path);
}

std::string_view Location::scheme() const { return std::string_view(uri_).substr(0, uri_.find(kSeparator)); }

std::string Location::path() const { return uri_.substr(scheme().size() + kSeparator.size()); }

std::string Location::bucket() const { return path().substr(0, path().find('/')); }

std::string Location::key() const {
  const std::string whole = path();
  return whole.contains('/') ? whole.substr(whole.find('/') + 1) : "";
}

std::string Location::host() const { return scheme() == kAzureScheme ? bucket().substr(bucket().find('@') + 1) : ""; }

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
