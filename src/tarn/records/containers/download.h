#pragma once

#include <functional>
#include <memory>
#include <string>

#include "tarn/storage/environment.h"
#include "tarn/storage/scratch_copy.h"

namespace tarn {

[[nodiscard]] bool IsWebAddress(std::string_view name);

/// What messages, logs and tables call an input. A URL's password and query may be secrets, so its name has no
/// password, and a hash in place of the query. Any other input keeps its name.
[[nodiscard]] std::string PublicName(const std::string& input);

struct Download {
  std::shared_ptr<ScratchCopy> bytes;
  uint32_t checksum = 0;
  std::string file_name;  ///< It has the extension that the server's headers or the URL suggest, if any.
};

/// Fetches a URL, following redirects, and tries again after a passing failure.
[[nodiscard]] Download Fetch(const std::string& url, const std::string& ca_file, const Environment& environment,
                             const std::function<void()>& check_interrupt);

}  // namespace tarn
