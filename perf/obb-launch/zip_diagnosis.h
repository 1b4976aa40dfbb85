// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <stdint.h>

#include <string>

#include <android-base/result.h>

#include "file.h"

namespace android::obb_launch {

// Says why libziparchive refused a file. Its own `reason` is "Invalid file" for most causes.
std::string ExplainRefusal(const File& file, const std::string& reason);

// Fails if the archive has more than the `seen` entries. A libziparchive that predates zip64
// reads the first 65,535 and reports success.
base::Result<void> CheckEntryCount(const File& file, uint64_t seen);

}  // namespace android::obb_launch
