#pragma once

#include <filesystem>

namespace tarn {

/// Returns this process's private folder for spill files, in the temporary directory. The folder is deleted at exit,
/// and the first call also deletes folders left by killed processes. If it cannot be created, later writes into it
/// fail.
[[nodiscard]] const std::filesystem::path& ScratchRoot();

}  // namespace tarn
