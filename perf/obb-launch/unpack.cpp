// SPDX-License-Identifier: Apache-2.0

#include "unpack.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>

#include <android-base/file.h>
#include <android-base/scopeguard.h>

#include "asset_reader.h"
#include "loose.h"
#include "obb.h"

namespace android::obb_launch {

using base::ErrnoError;
using base::Error;
using base::Result;

namespace {

Result<void> CheckNames(const Obb& obb) {
    for (const Asset& asset : obb.assets) {
        if (asset.name.starts_with('/')) {
            return Error() << obb.file.path << ": asset " << asset.name << " has an absolute name";
        }
        if (("/" + asset.name + "/").find("/../") != std::string::npos) {
            return Error() << obb.file.path << ": asset " << asset.name << " has .. in its name";
        }
    }
    return {};
}

Result<void> MakeParents(const std::string& dir, const std::string& path) {
    for (size_t end = dir.size(); (end = path.find('/', end + 1)) != std::string::npos;) {
        const std::string parent = path.substr(0, end);
        if (mkdir(parent.c_str(), 0777) != 0 && errno != EEXIST) {
            return ErrnoError() << "mkdir " << parent;
        }
    }
    return {};
}

Result<base::unique_fd> Create(const std::string& dir, const std::string& path) {
    constexpr int kFlags = O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC;
    base::unique_fd fd(open(path.c_str(), kFlags, 0666));
    if (fd < 0 && errno == ENOENT) {
        if (auto r = MakeParents(dir, path); !r.ok()) return r.error();
        fd.reset(open(path.c_str(), kFlags, 0666));
    }
    if (fd >= 0) return fd;
    if (errno == EEXIST || errno == ENOTDIR) {
        return ErrnoError() << "create " << path << ", whose name clashes with another asset's "
                            << "(case may be ignored here)";
    }
    return ErrnoError() << "create " << path;
}

Result<void> Extract(const Obb& obb, const std::string& dir) {
    AssetReader reader;
    for (const Asset& asset : obb.assets) {
        const std::string path = LoosePath(dir, asset);
        auto fd = Create(dir, path);
        if (!fd.ok()) return fd.error();
        const Sink write = [&](std::span<const uint8_t> piece) -> Result<void> {
            if (base::WriteFully(*fd, piece.data(), piece.size())) return {};
            return ErrnoError() << "write " << path;
        };
        if (auto r = reader.Load(obb.file, asset, ReadPath::kPread, write); !r.ok())
            return r.error();
        if (close(fd->release()) != 0) return ErrnoError() << "close " << path;
    }
    return WriteManifest(dir, obb.assets);
}

}  // namespace

Result<void> Unpack(const std::string& obb_path, const std::string& dir) {
    auto obb = Obb::Open(obb_path);
    if (!obb.ok()) return obb.error();
    if (auto r = CheckNames(*obb); !r.ok()) return r;

    // An empty directory has no symbolic link for a name to leave by, and we create none.
    std::error_code error;
    const bool created = std::filesystem::create_directory(dir, error);
    if (error) return Error() << "mkdir " << dir << ": " << error.message();
    const bool empty = std::filesystem::is_empty(dir, error);
    if (error) return Error() << "opendir " << dir << ": " << error.message();
    if (!empty) return Error() << dir << " is not empty: unpack into a new directory";

    auto undo = base::make_scope_guard([&] {
        std::filesystem::remove_all(LooseRoot(dir), error);
        if (created) rmdir(dir.c_str());
    });
    if (auto r = Extract(*obb, dir); !r.ok()) return r;
    undo.Disable();
    return {};
}

}  // namespace android::obb_launch
