#include "tarn/base/format.h"

namespace tarn {

std::string FormatArguments(std::string_view text, std::format_args arguments) { return std::vformat(text, arguments); }

}  // namespace tarn
