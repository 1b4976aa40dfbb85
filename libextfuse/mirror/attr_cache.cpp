// SPDX-License-Identifier: Apache-2.0

#include "attr_cache.h"

#include <sys/xattr.h>

#include <cstring>

#include <android-base/logging.h>
#include <extfuse/mirror_abi.h>

namespace android::extfuse {
namespace {

bool ReadAttributes(const Node& node, fuse_attr* attr) {
    struct stat st;
    if (fstat(node.file.fd.get(), &st) != 0) return false;
    attr->ino = st.st_ino;
    attr->size = st.st_size;
    attr->blocks = st.st_blocks;
    attr->atime = st.st_atim.tv_sec;
    attr->mtime = st.st_mtim.tv_sec;
    attr->ctime = st.st_ctim.tv_sec;
    attr->atimensec = st.st_atim.tv_nsec;
    attr->mtimensec = st.st_mtim.tv_nsec;
    attr->ctimensec = st.st_ctim.tv_nsec;
    attr->mode = st.st_mode;
    attr->nlink = st.st_nlink;
    attr->uid = st.st_uid;
    attr->gid = st.st_gid;
    attr->rdev = st.st_rdev;
    attr->blksize = st.st_blksize;
    return true;
}

bool ReadXattrs(const Node& node, std::span<extfuse_cached_xattr> slots) {
    const std::string path = node.file.ProcPath();
    char list[EXTFUSE_CACHED_MAX_XATTRS * sizeof(extfuse_cached_xattr::name)];
    const ssize_t list_size = listxattr(path.c_str(), list, sizeof(list));
    if (list_size < 0) return false;

    auto slot = slots.begin();
    for (const char* name = list; name < list + list_size; name += strlen(name) + 1, ++slot) {
        if (slot == slots.end() || strlen(name) >= sizeof(slot->name)) return false;
        const ssize_t size = getxattr(path.c_str(), name, slot->value, sizeof(slot->value));
        if (size < 0) return false;
        memcpy(slot->name, name, strlen(name));
        slot->size = size;
    }
    return true;
}

template <typename Record>
void Send(const Binding& binding, const Record& record) {
    static_assert(sizeof(record) <= EXTFUSE_CONTROL_MAX);
    const auto sent = binding.Control(std::as_bytes(std::span(&record, 1)));
    // Detached programs answer nothing, so that error is harmless. After any other they would keep
    // answering from the old record.
    if (!sent.ok()) CHECK_EQ(sent.error(), ENOLINK) << "the BPF programs refused an update";
}

}  // namespace

void AttrCache::UpdateAttributes(Node& node) const {
    if (!binding_) return;
    const std::lock_guard guard(node.lock);
    extfuse_cached_attrs record = {};
    record.header = {node.id, EXTFUSE_CACHED_ATTRS, ReadAttributes(node, &record.attr)};
    Send(*binding_, record);
}

void AttrCache::UpdateAll(Node& node) const {
    if (!binding_) return;
    UpdateAttributes(node);
    const std::lock_guard guard(node.lock);
    extfuse_cached_xattrs record = {};
    record.header = {node.id, EXTFUSE_CACHED_XATTRS, ReadXattrs(node, record.xattr)};
    Send(*binding_, record);
}

}  // namespace android::extfuse
