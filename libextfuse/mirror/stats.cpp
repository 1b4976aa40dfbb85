// SPDX-License-Identifier: Apache-2.0

#include "stats.h"

#include <fcntl.h>
#include <linux/fuse.h>
#include <sys/ioctl.h>

#include <array>
#include <cstring>
#include <utility>

#include <android-base/unique_fd.h>
#include <extfuse/mirror.h>
#include <json/json.h>

namespace android::extfuse {
namespace {

constexpr std::pair<fuse_opcode, const char*> kOpcodes[] = {
        {FUSE_LOOKUP, "lookup"},
        {FUSE_FORGET, "forget"},
        {FUSE_GETATTR, "getattr"},
        {FUSE_STATX, "statx"},
        {FUSE_SETATTR, "setattr"},
        {FUSE_ACCESS, "access"},
        {FUSE_STATFS, "statfs"},
        {FUSE_GETXATTR, "getxattr"},
        {FUSE_LISTXATTR, "listxattr"},
        {FUSE_SETXATTR, "setxattr"},
        {FUSE_REMOVEXATTR, "removexattr"},
        {FUSE_READLINK, "readlink"},
        {FUSE_SYMLINK, "symlink"},
        {FUSE_MKNOD, "mknod"},
        {FUSE_MKDIR, "mkdir"},
        {FUSE_CREATE, "create"},
        {FUSE_LINK, "link"},
        {FUSE_UNLINK, "unlink"},
        {FUSE_RMDIR, "rmdir"},
        {FUSE_RENAME, "rename"},
        {FUSE_OPEN, "open"},
        {FUSE_READ, "read"},
        {FUSE_WRITE, "write"},
        {FUSE_LSEEK, "lseek"},
        {FUSE_FALLOCATE, "fallocate"},
        {FUSE_FSYNC, "fsync"},
        {FUSE_FLUSH, "flush"},
        {FUSE_RELEASE, "release"},
        {FUSE_OPENDIR, "opendir"},
        {FUSE_READDIR, "readdir"},
        {FUSE_FSYNCDIR, "fsyncdir"},
        {FUSE_RELEASEDIR, "releasedir"},
        {FUSE_IOCTL, "ioctl"},
        {FUSE_GETLK, "getlk"},
        {FUSE_SETLK, "setlk"},
        {FUSE_SETUPMAPPING, "mmap"},
};

Json::Value AsObject(const uint64_t (&counts)[EXTFUSE_OPCODES]) {
    Json::Value object(Json::objectValue);
    for (const auto& [opcode, name] : kOpcodes) {
        if (counts[opcode] != 0) object[name] = Json::UInt64{counts[opcode]};
    }
    return object;
}

}  // namespace

std::string_view OpcodeName(uint32_t opcode) {
    static constexpr auto kNames = [] {
        std::array<std::string_view, EXTFUSE_OPCODES> names;
        for (const auto& [code, name] : kOpcodes) names[code] = name;
        return names;
    }();
    return opcode < kNames.size() ? kNames[opcode] : "";
}

base::Result<std::string> StatsAsJson(const std::string& name, const std::string& path) {
    const base::unique_fd fd(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    if (fd < 0) return base::ErrnoError() << "cannot open " << path;
    Stats stats = {};
    if (ioctl(fd.get(), kGetStats, &stats) != 0 ||
        strncmp(stats.name, name.c_str(), sizeof(stats.name) - 1) != 0) {
        return base::Error() << path << " is not a " << name << " mount";
    }

    // A cached "no such attribute" is a refusal to the kernel, but it saved a request all the same.
    uint64_t kernel[EXTFUSE_OPCODES];
    for (size_t i = 0; i < std::size(kernel); i++) {
        kernel[i] = stats.kernel.served[i] + stats.kernel.refused[i];
    }
    Json::Value json;
    json["config"] = std::string(stats.config, strnlen(stats.config, sizeof(stats.config)));
    json["pid"] = stats.pid;
    json["requests"] = AsObject(stats.requests);
    json["kernel"] = AsObject(kernel);

    Json::StreamWriterBuilder one_line;
    one_line["indentation"] = "";
    return Json::writeString(one_line, json);
}

}  // namespace android::extfuse
