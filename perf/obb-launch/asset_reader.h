// SPDX-License-Identifier: Apache-2.0

#pragma once

#include <stdint.h>

#include <functional>
#include <span>
#include <vector>

#include <android-base/result.h>

#include "asset.h"
#include "file.h"

namespace android::obb_launch {

enum class ReadPath { kPread, kMmap };

// Receives an asset piece by piece. A piece is valid only during the call.
using Sink = std::function<base::Result<void>(std::span<const uint8_t>)>;

// Reads assets of any size in bounded memory.
class AssetReader {
  public:
    static constexpr size_t kBufferSize = 256 << 10;
    static constexpr size_t kMapWindow = 16 << 20;

    // Inflates the asset if need be, and checks its size and CRC. `sink` sees it before that.
    // Returns the CRC.
    base::Result<uint32_t> Load(const File& file, const Asset& asset, ReadPath path,
                                const Sink& sink = nullptr);

  private:
    base::Result<void> Read(const File& file, const Asset& asset, ReadPath path, const Sink& sink);
    base::Result<void> Inflate(const File& file, const Asset& asset, ReadPath path,
                               const Sink& sink);

    std::vector<uint8_t> read_buffer_ = std::vector<uint8_t>(kBufferSize);
    std::vector<uint8_t> inflate_buffer_ = std::vector<uint8_t>(kBufferSize);
};

}  // namespace android::obb_launch
