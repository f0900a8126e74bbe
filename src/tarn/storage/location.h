#pragma once

#include <string>
#include <string_view>

namespace tarn {

// The schemes that Location gives to the object stores.
inline constexpr std::string_view kS3Scheme = "s3";
inline constexpr std::string_view kAzureScheme = "abfss";
inline constexpr std::string_view kGcsScheme = "gs";

/// Whether `text` starts with a scheme of one of those stores, in any of its spellings, and `://`.
[[nodiscard]] bool IsObjectStoreUri(std::string_view text);

/// The canonical name of a file or folder: `file:///dir/name` or `scheme://bucket/key`, with no trailing slash.
/// Paths are opaque: nothing is percent-decoded.
class Location {
 public:
  /// Accepts `file:/x`, `file:///x`, `s3a://b/x` and plain paths, relative ones too. Every spelling of a place in Azure
  /// becomes `abfss://container@account.dfs.core.windows.net/x`, so that one file has one name.
  explicit Location(std::string_view text);

  [[nodiscard]] const std::string& uri() const { return uri_; }
  [[nodiscard]] std::string_view scheme() const;
  [[nodiscard]] bool is_local() const { return scheme() == "file"; }

  /// Empty for a local file. In Azure, it is `container@host`.
  [[nodiscard]] std::string bucket() const;
  /// What follows the bucket and its slash.
  [[nodiscard]] std::string key() const;
  /// What follows the `@` of a location in Azure. Empty for any other.
  [[nodiscard]] std::string host() const;
  /// Returns what follows `scheme://`. For a local file, that is its absolute path.
  [[nodiscard]] std::string path() const;

  /// The last component.
  [[nodiscard]] std::string_view name() const;
  [[nodiscard]] Location Parent() const;
  [[nodiscard]] Location operator/(std::string_view child) const;

  /// Whether `other` is this location or lies under it. `wh/test` does not contain `wh/test2`.
  [[nodiscard]] bool Contains(const Location& other) const;

  bool operator==(const Location&) const = default;

 private:
  std::string uri_;
};

}  // namespace tarn
