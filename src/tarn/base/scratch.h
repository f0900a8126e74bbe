#pragma once

#include <filesystem>

namespace tarn {

/// This process's own folder in the temporary directory, for all that it spills. It goes when the process ends. The
/// first call also removes those that killed processes have left. If it cannot be made, writing in it fails.
[[nodiscard]] const std::filesystem::path& ScratchRoot();

}  // namespace tarn
