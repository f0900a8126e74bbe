#include "tarn/storage/glob.h"

#include <fnmatch.h>

#include <algorithm>

#include "tarn/base/error.h"
#include "tarn/base/text.h"

namespace tarn {
namespace {

bool Matches(std::span<const std::string> pattern, std::span<const std::string> names) {
  if (pattern.empty() || names.empty()) return pattern.empty() && names.empty();
  if (pattern[0] == "**")
    return pattern.size() == 1 || Matches(pattern.subspan(1), names) || Matches(pattern, names.subspan(1));
  return fnmatch(pattern[0].c_str(), names[0].c_str(), FNM_NOESCAPE) == 0 &&
         Matches(pattern.subspan(1), names.subspan(1));
}

}  // namespace

std::vector<Location> MatchGlob(ObjectStore& store, const Location& pattern) {
  const std::string& uri = pattern.uri();
  const std::vector<std::string> levels = Split(uri, '/');
  if (std::ranges::count(levels, "**") > 1 || pattern.bucket().find_first_of("*?[") != std::string::npos)
    throw Error(ErrorKind::kInvalidInput, "cannot search {}: name the bucket in full, and use ** at most once", uri);

  std::vector<Location> files;
  store.List(Location(uri.substr(0, uri.rfind('/', uri.find_first_of("*?[")) + 1)), [&](const Location& file) {
    if (Matches(levels, Split(file.uri(), '/'))) files.push_back(file);
    return true;
  });
  std::ranges::sort(files, {}, &Location::uri);
  return files;
}

std::string EscapeGlob(const std::string& path) {
  std::string glob;
  for (const char c : path) glob += std::string_view("*?[").contains(c) ? std::string{'[', c, ']'} : std::string{c};
  return glob;
}

}  // namespace tarn
