// SPDX-License-Identifier: Apache-2.0

#include "asset_reader.h"

#include <zlib.h>

#include <algorithm>

#include <android-base/mapped_file.h>
#include <android-base/scopeguard.h>
#include <android-base/stringprintf.h>

namespace android::obb_launch {

using base::ErrnoError;
using base::Error;
using base::Result;

namespace {

std::string Describe(const File& file, const Asset& asset, ReadPath path) {
    return (path == ReadPath::kPread ? "pread " : "mmap ") + file.path + ": asset " + asset.name;
}

}  // namespace

Result<uint32_t> AssetReader::Load(const File& file, const Asset& asset, ReadPath path,
                                   const Sink& sink) {
    // A mapping would report this with SIGBUS.
    if (asset.offset > file.size || asset.stored_size > file.size - asset.offset) {
        return Error() << Describe(file, asset, path) << " runs past the end of the file";
    }
    uint64_t size = 0;
    uint32_t crc = 0;
    const Sink check = [&](std::span<const uint8_t> piece) -> Result<void> {
        size += piece.size();
        if (size > asset.size) {
            return Error() << Describe(file, asset, path) << " is longer than the " << asset.size
                           << " bytes declared";
        }
        crc = crc32(crc, piece.data(), piece.size());
        return sink ? sink(piece) : Result<void>();
    };
    auto read = asset.deflated ? Inflate(file, asset, path, check) : Read(file, asset, path, check);
    if (!read.ok()) return read.error();
    if (size != asset.size) {
        return Error() << Describe(file, asset, path) << " has " << size << " of the " << asset.size
                       << " bytes declared";
    }
    if (asset.crc && crc != *asset.crc) {
        return Error() << Describe(file, asset, path)
                       << base::StringPrintf(": CRC mismatch: %08x, expected %08x", crc,
                                             *asset.crc);
    }
    return crc;
}

Result<void> AssetReader::Read(const File& file, const Asset& asset, ReadPath path,
                               const Sink& sink) {
    const size_t step = path == ReadPath::kPread ? kBufferSize : kMapWindow;
    for (uint64_t done = 0; done < asset.stored_size; done += step) {
        const size_t length = std::min<uint64_t>(step, asset.stored_size - done);
        const uint64_t offset = asset.offset + done;
        if (path == ReadPath::kPread) {
            if (auto r = file.ReadAt(read_buffer_.data(), length, offset); !r.ok()) return r;
            if (auto r = sink({read_buffer_.data(), length}); !r.ok()) return r;
        } else {
            const auto window = base::MappedFile::FromFd(file.fd, offset, length, PROT_READ);
            if (!window) return ErrnoError() << "mmap " << file.path;
            const auto* data = reinterpret_cast<const uint8_t*>(window->data());
            if (auto r = sink({data, length}); !r.ok()) return r;
        }
    }
    return {};
}

// On zlib itself: libziparchive would choose how the file is read.
Result<void> AssetReader::Inflate(const File& file, const Asset& asset, ReadPath path,
                                  const Sink& sink) {
    z_stream stream = {};
    int status = inflateInit2(&stream, -MAX_WBITS);
    if (status != Z_OK) return Error() << "inflateInit2: " << zError(status);
    auto end = base::make_scope_guard([&] { inflateEnd(&stream); });

    return Read(file, asset, path, [&](std::span<const uint8_t> piece) -> Result<void> {
        stream.next_in = const_cast<uint8_t*>(piece.data());
        stream.avail_in = piece.size();
        do {
            stream.next_out = inflate_buffer_.data();
            stream.avail_out = kBufferSize;
            status = inflate(&stream, Z_NO_FLUSH);
            if (status != Z_OK && status != Z_STREAM_END && status != Z_BUF_ERROR) {
                return Error() << Describe(file, asset, path) << " does not inflate: "
                               << (stream.msg ? stream.msg : zError(status));
            }
            const size_t length = kBufferSize - stream.avail_out;
            if (auto r = sink({inflate_buffer_.data(), length}); !r.ok()) return r;
        } while (stream.avail_out == 0);
        return {};
    });
}

}  // namespace android::obb_launch
