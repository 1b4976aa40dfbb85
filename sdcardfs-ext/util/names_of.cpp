// SPDX-License-Identifier: Apache-2.0

#include "util/names_of.h"

#include <linux/fuse.h>

#include <cerrno>
#include <utility>

namespace android::sdcardfs {
namespace {

constexpr std::pair<uint32_t, std::string_view> kNames[] = {
        {FUSE_LOOKUP, "lookup"},       {FUSE_FORGET, "forget"},
        {FUSE_BATCH_FORGET, "forget"}, {FUSE_GETATTR, "getattr"},
        {FUSE_STATX, "getattr"},       {FUSE_SETATTR, "setattr"},
        {FUSE_READLINK, "readlink"},   {FUSE_SYMLINK, "symlink"},
        {FUSE_MKNOD, "create"},        {FUSE_CREATE, "create"},
        {FUSE_MKDIR, "mkdir"},         {FUSE_UNLINK, "unlink"},
        {FUSE_RMDIR, "rmdir"},         {FUSE_RENAME, "rename"},
        {FUSE_RENAME2, "rename"},      {FUSE_LINK, "link"},
        {FUSE_OPEN, "open"},           {FUSE_READ, "read"},
        {FUSE_WRITE, "write"},         {FUSE_STATFS, "statfs"},
        {FUSE_RELEASE, "release"},     {FUSE_FSYNC, "fsync"},
        {FUSE_FSYNCDIR, "fsync"},      {FUSE_GETXATTR, "getxattr"},
        {FUSE_LISTXATTR, "listxattr"}, {FUSE_FLUSH, "flush"},
        {FUSE_OPENDIR, "opendir"},     {FUSE_READDIR, "readdir"},
        {FUSE_READDIRPLUS, "readdir"}, {FUSE_RELEASEDIR, "releasedir"},
        {FUSE_ACCESS, "access"},       {FUSE_IOCTL, "ioctl"},
        {FUSE_FALLOCATE, "fallocate"}, {FUSE_LSEEK, "lseek"},
        {FUSE_GETLK, "getlk"},         {FUSE_SETLK, "setlk"},
        {FUSE_SETLKW, "setlk"},
};

}  // namespace

std::string_view OpcodeName(uint32_t opcode) {
    for (const auto& [named, name] : kNames) {
        if (named == opcode) return name;
    }
    return "other";
}

std::string ErrnoName(int error) {
    if (error == EACCES) return "EACCES";
    if (error == ENOENT) return "ENOENT";
    if (error == EPERM) return "EPERM";
    return "errno " + std::to_string(error);
}

}  // namespace android::sdcardfs
