// SPDX-License-Identifier: GPL-2.0

// The module's exports: decodes each request for the driver, and builds the reply.

#include <errno.h>
#include <stddef.h>
#include <string.h>
#include <sys/stat.h>

#include "device.h"
#include "dirty_flag.h"
#include "driver.h"
#include "linux_errno.h"
#include "log.h"
#include "nodes.h"

static struct ksfs_buffer buffer;
static void* const request = buffer.request;
static void* const reply = buffer.reply;
static uint32_t reply_length;

// A zeroed reply of this size.
static void* start_reply(uint32_t size) {
    reply_length = size;
    return memset(reply, 0, size);
}

// The string that begins this far into the request.
static const char* string_at(size_t offset) {
    return (const char*)request + offset;
}

static const char* string_after(const char* string) {
    return string + strlen(string) + 1;
}

static int parse_place(struct place* place, uint64_t directory, const char* name) {
    if (!nodes_known(directory)) return -ESTALE;
    const int length = to_utf16(name, place->name.units, NAME_MAX_UNITS);
    if (length <= 0) return length ? length : -ENOENT;
    place->directory = directory;
    place->name.length = length;
    return 0;
}

// Lookups, and the requests that make a name: for a new node, or for the node `linked`.
static int entry(const char* name, const struct new_node* node, uint64_t linked) {
    struct fuse_entry_out* out = start_reply(sizeof(*out));
    struct place place;
    int error = parse_place(&place, buffer.in.nodeid, name);
    // No file has such a name, but only an attempt to make it should hear why.
    if (error == -EILSEQ && !node && !linked) return -ENOENT;
    if (!error) error = nodes_reserve();
    if (error) return error;

    if (node) {
        error = driver_create(&place, node, &out->attr);
    } else if (linked) {
        error = nodes_known(linked) ? driver_link(linked, &place, &out->attr) : -ESTALE;
    } else {
        error = driver_lookup(&place, &out->attr);
    }
    if (error) return error;
    out->nodeid = out->attr.ino;
    nodes_remember(out->nodeid);
    return 0;
}

static int do_lookup(void) {
    return entry(request, NULL, 0);
}

static int do_mknod(void) {
    const struct fuse_mknod_in* in = request;
    const struct new_node node = {.type = in->mode & S_IFMT, .rdev = in->rdev};
    return entry(string_at(sizeof(*in)), &node, 0);
}

static int do_mkdir(void) {
    return entry(string_at(sizeof(struct fuse_mkdir_in)), &(struct new_node){.type = S_IFDIR}, 0);
}

static int do_symlink(void) {
    return entry(request, &(struct new_node){.type = S_IFLNK, .target = string_after(request)}, 0);
}

static int do_link(void) {
    const struct fuse_link_in* in = request;
    return entry(string_at(sizeof(*in)), NULL, in->oldnodeid);
}

static int note_orphan(int error, uint64_t orphan) {
    const int freeing = orphan ? nodes_orphan(orphan) : 0;
    return error ? error : freeing;
}

static int do_remove(void) {
    struct place place;
    uint64_t orphan = 0;
    int error = parse_place(&place, buffer.in.nodeid, request);
    if (!error) error = driver_remove(&place, buffer.in.opcode == FUSE_RMDIR, &orphan);
    return note_orphan(error, orphan);
}

static int do_rename(void) {
    const struct fuse_rename_in* in = request;
    const char* name = string_at(sizeof(*in));
    struct place from, to;
    uint64_t orphan = 0;
    int error = parse_place(&from, buffer.in.nodeid, name);
    if (!error) error = parse_place(&to, in->newdir, string_after(name));
    if (!error) error = driver_rename(&from, &to, &orphan);
    return note_orphan(error, orphan);
}

static int do_forget(void) {
    const struct fuse_forget_in* in = request;
    return nodes_forget(buffer.in.nodeid, in->nlookup);
}

static int do_getattr(void) {
    struct fuse_attr_out* out = start_reply(sizeof(*out));
    return driver_getattr(buffer.in.nodeid, &out->attr);
}

static int do_setattr(void) {
    const struct fuse_setattr_in* in = request;
    int error = in->valid & FATTR_SIZE ? driver_resize(buffer.in.nodeid, in->size) : 0;
    if (!error && in->valid & (FATTR_ATIME | FATTR_MTIME | FATTR_CTIME)) {
        error = driver_set_times(buffer.in.nodeid, in);
    }
    return error ? error : do_getattr();
}

static int do_readlink(void) {
    return driver_readlink(buffer.in.nodeid, reply, &reply_length);
}

static int do_readdir(void) {
    const struct fuse_read_in* in = request;
    reply_length = in->size;
    return listing_read(buffer.in.nodeid, in->offset, reply, &reply_length);
}

static int do_read(void) {
    const struct fuse_read_in* in = request;
    reply_length = in->size;
    return driver_read(buffer.in.nodeid, in->offset, reply, &reply_length);
}

static int do_write(void) {
    const struct fuse_write_in* in = request;
    struct fuse_write_out* out = start_reply(sizeof(*out));
    out->size = in->size;
    return driver_write(buffer.in.nodeid, in->offset, in + 1, in->size);
}

static int do_map(void) {
    const struct ksfs_map_in* in = request;
    struct ksfs_map_out* out = start_reply(offsetof(struct ksfs_map_out, extents));
    const int error = driver_map(buffer.in.nodeid, in->offset, out);
    reply_length += out->count * sizeof(*out->extents);
    return error;
}

static int do_allocate(void) {
    const int error = driver_allocate(buffer.in.nodeid, request);
    return error ? error : do_map();
}

static int do_set_valid(void) {
    const struct ksfs_valid_in* in = request;
    return driver_set_valid(buffer.in.nodeid, in->valid);
}

static int do_statfs(void) {
    struct fuse_statfs_out* out = start_reply(sizeof(*out));
    out->st.namelen = NAME_MAX_UNITS;
    return driver_statfs(&out->st);
}

static int do_mount(void) {
    const struct ksfs_mount_in* in = request;
    struct ksfs_mount_out* out = start_reply(sizeof(*out));
    if (in->version != KSFS_ABI_VERSION) return -EINVAL;
    out->version = KSFS_ABI_VERSION;
    out->flags = in->flags & KSFS_MOUNT_READ_ONLY;
    device = (struct device){.size = in->device_size, .read_only = out->flags};

    const int error = driver_mount(in, out);
    if (error) return error;
    device.read_only = out->flags & KSFS_MOUNT_READ_ONLY;
    if (out->block_size >= in->sector_size) return 0;
    log_line("clusters are not aligned to the device's sectors of %u bytes", in->sector_size);
    return -EINVAL;
}

static int do_destroy(void) {
    if (nodes_release_orphans()) dirty_flag_keep();
    return dirty_flag_settle();
}

static int on_node(int (*handler)(void)) {
    return nodes_known(buffer.in.nodeid) ? handler() : -ESTALE;
}

static int change(int (*handler)(void)) {
    const int error = dirty_flag_begin_change();
    return error ? error : on_node(handler);
}

// These may be the first to write what an earlier change held back.
static int must_succeed(int error) {
    if (error) dirty_flag_keep();
    return error;
}

static int dispatch_change(void) {
    switch (buffer.in.opcode) {
        case FUSE_MKNOD:
            return change(do_mknod);
        case FUSE_MKDIR:
            return change(do_mkdir);
        case FUSE_SYMLINK:
            return change(do_symlink);
        case FUSE_LINK:
            return change(do_link);
        case FUSE_UNLINK:
        case FUSE_RMDIR:
            return change(do_remove);
        case FUSE_RENAME:
            return change(do_rename);
        case FUSE_SETATTR:
            return change(do_setattr);
        case FUSE_WRITE:
            return change(do_write);
        case KSFS_ALLOCATE:
            return change(do_allocate);
        case KSFS_SET_VALID:
            return change(do_set_valid);
        default:
            return -ENOSYS;
    }
}

static int dispatch(void) {
    switch (buffer.in.opcode) {
        case KSFS_MOUNT:
            return do_mount();
        case FUSE_STATFS:
            return do_statfs();
        case FUSE_LOOKUP:
            return do_lookup();
        case FUSE_GETATTR:
            return on_node(do_getattr);
        case FUSE_READLINK:
            return on_node(do_readlink);
        case FUSE_READDIR:
            return on_node(do_readdir);
        case FUSE_READ:
            return on_node(do_read);
        case KSFS_MAP:
            return on_node(do_map);
        case FUSE_FORGET:
            return must_succeed(do_forget());
        case FUSE_FSYNC:
            // Of the whole volume: another file may have freed the clusters that this one has.
            return must_succeed(driver_sync());
        case FUSE_SYNCFS:
            return must_succeed(dirty_flag_settle());
        case FUSE_DESTROY:
            return do_destroy();
        default: {
            const int error = dispatch_change();
            if (error == -EIO || error == -ENOMEM) dirty_flag_keep();
            return error;
        }
    }
}

struct ksfs_buffer* ksfs_start(void) {
    // Or else the linker runs the constructors and destructors around each request.
    extern void __wasm_call_ctors(void);
    __wasm_call_ctors();
    return &buffer;
}

void ksfs_handle(void) {
    reply_length = 0;
    const int error = dispatch();
    buffer.out = (struct fuse_out_header){
            .len = sizeof(buffer.out) + (error ? 0 : reply_length),
            .error = error ? -linux_errno(-error) : 0,
            .unique = buffer.in.unique,
    };
}
