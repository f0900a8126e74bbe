#pragma once

#include "tarn/server/rest/request_context.h"

namespace tarn {

/// Reads the new manifests of each encrypted snapshot that `change` adds, and throws Error (kInvalidInput) if one of
/// them, or a file that it adds, is in the clear. The catalog itself refuses a snapshot that is not encrypted at all.
void RequireEncryptedFiles(const RequestContext& context, const ChangeTable& change);

}  // namespace tarn
