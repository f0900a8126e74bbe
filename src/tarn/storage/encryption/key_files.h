#pragma once

#include <string>

#include "tarn/storage/location.h"

// A key file holds a 256-bit key as 64 hexadecimal digits.

namespace tarn {

/// Makes a random key that only this user may read. Throws Error (kAlreadyExists) if the file exists.
void CreateKeyFile(const Location& file);

/// Throws Error: kNotFound if there is no such file, and kInvalidInput if it is malformed or open to everyone.
[[nodiscard]] std::string ReadKeyFile(const Location& file);

/// Where this machine keeps the master key called `name`. Throws Error (kInvalidInput) if no key can have that name.
[[nodiscard]] Location MasterKeyFile(const std::string& name);

}  // namespace tarn
