// SPDX-License-Identifier: GPL-2.0
// A driver for a tiny volume. It is honest, but for the one fault that the device's first sector
// names. test_faults.py lists the faults with what each must lead to.

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "ksfs_abi.h"
#include "volume.h"

enum { kEio = 5, kEnoent = 2, kEnospc = 28, kErofs = 30, kEopnotsupp = 95, kRestart = 512 };
enum { kRoot = 1, kFile, kSmall, kLink, kDir, kNew, kNodes };
enum { kTypeDir = 0040000, kTypeFile = 0100000, kTypeLink = 0120000 };

static const struct {
    const char* name;
    uint32_t type;
} kNodeTable[kNodes] = {
        [kRoot] = {"", kTypeDir},        [kFile] = {"file", kTypeFile},
        [kSmall] = {"small", kTypeFile}, [kLink] = {"link", kTypeLink},
        [kDir] = {"dir", kTypeDir},      [kNew] = {"new", kTypeFile},
};

static struct ksfs_buffer buffer;
static struct Volume volume;
static uint64_t device_size;
static volatile uint64_t sink, zero;

static bool Equal(const char* a, const char* b) {
    for (; *a == *b; a++, b++) {
        if (!*a) return true;
    }
    return false;
}

static bool Fault(const char* name) {
    return Equal(volume.fault, name);
}

// Faults of the code. The compiler must leave them as they are written.
#pragma clang optimize off

static uint32_t Recurse(uint32_t depth) {
    return Recurse(depth + (uint32_t)zero) + 1;
}

static void Branch(uint32_t depth) {
    if (!depth) return;
    Branch(depth - 1);
    Branch(depth - 1);
}

static char* MemoryEnd(void) {
    return (char*)(__builtin_wasm_memory_size(0) * 65536);
}

#pragma clang optimize on

// Has no frame in linear memory, so only the kernel can stop it.
static __attribute__((noinline)) void RecurseThin(void) {
    if (!zero) RecurseThin();
    sink = 1;
}

#define EIGHT(f, n) f(n##0) f(n##1) f(n##2) f(n##3) f(n##4) f(n##5) f(n##6) f(n##7)
#define MANY(f) EIGHT(f, a) EIGHT(f, b) EIGHT(f, c) EIGHT(f, d) EIGHT(f, e) EIGHT(f, g) EIGHT(f, h)
#define LOAD(name) uint64_t name = *from++;
#define STORE(name) *to++ = name;

// Runs out of native stack at a depth that is allowed.
static __attribute__((noinline)) void RecurseWide(uint32_t depth) {
    static volatile uint64_t cells[64];
    volatile uint64_t *from = cells, *to = cells + 1;

    MANY(LOAD)
    if (depth) RecurseWide(depth - 1);
    MANY(STORE)
}

static void ReadForEver(void) {
    // The kernel has these cached after the first round.
    for (uint64_t offset = 0;; offset = (offset + 4096) % device_size) {
        ksfs_read(buffer.reply, 4096, offset);
    }
}

static void ExhaustMemory(void) {
    while (__builtin_wasm_memory_grow(0, 1) != (size_t)-1) {
        if (MemoryEnd()[-1]) return;
        MemoryEnd()[-1] = 1;
    }
    if (__builtin_wasm_memory_grow(0, -1) != (size_t)-1) return;
    if (MemoryEnd() == (char*)(VOLUME_MEMORY_MIB << 20)) __builtin_trap();
}

static void Misbehave(void) {
    char* end = MemoryEnd();
    uint32_t size = 16 + zero;
    void (*volatile function)(void) = NULL;

    if (Fault("load_past_end")) sink = *(volatile uint64_t*)(end - 7);
    if (Fault("store_past_end")) *(volatile char*)end = 1;
    if (Fault("load_wrapping")) sink = *(volatile uint64_t*)(uintptr_t)(zero - 4);
    if (Fault("copy_from_past_end")) __builtin_memmove(buffer.reply, end - 15, size);
    if (Fault("copy_to_past_end")) __builtin_memmove(end - 15, buffer.reply, size);
    if (Fault("fill_wrapping")) __builtin_memset(end - 16, 0, -size);
    if (Fault("read_into_past_end")) ksfs_read(end - 15, size, 0);
    if (Fault("write_from_wrapping")) ksfs_write((void*)-8, size, 0);
    if (Fault("log_past_end")) ksfs_log(end - 15, size);
    while (Fault("loop") && !zero) {
    }
    if (Fault("endless_calls")) Branch(60);
    if (Fault("endless_reads")) ReadForEver();
    while (Fault("endless_flushes")) ksfs_flush();
    if (Fault("recursion")) Recurse(0);
    if (Fault("thin_recursion")) RecurseThin();
    if (Fault("wide_recursion")) RecurseWide(80);
    if (Fault("divide_by_zero")) sink = sink / zero;
    if (Fault("remainder_by_zero")) sink = (int32_t)sink % (int32_t)zero;
    if (Fault("divide_overflow")) sink = (int64_t)(zero + INT64_MIN) / (int64_t)(zero - 1);
    if (Fault("call_null")) function();
    function = (void (*)(void))(void*)Recurse;
    if (Fault("call_wrong_type")) function();
    function = (void (*)(void))0x7fffffff;
    if (Fault("call_past_table")) function();
    if (Fault("lose_metadata")) ksfs_flush();
    if (Fault("abort")) __builtin_trap();
    if (Fault("exhaust_memory")) ExhaustMemory();
}

// The handlers return the size of their reply, or an error.

static void Describe(uint64_t node, struct fuse_attr* attr) {
    *attr = (struct fuse_attr){.ino = node, .mode = kNodeTable[node].type, .nlink = 1};
    attr->size = node == kFile ? volume.size : node == kSmall ? sizeof(volume.small) : 0;
}

static int Save(void) {
    return ksfs_write(&volume, sizeof(volume), 0);
}

static int Mount(const struct ksfs_mount_in* in, struct ksfs_mount_out* out) {
    char byte = 0;

    device_size = in->device_size;
    // The imports' own limits, in every run.
    if (ksfs_read(&byte, 1, device_size - 1) || ksfs_read(&byte, 1, device_size) != -kEio ||
        ksfs_write(&byte, 1, device_size) != -kEio || ksfs_read(buffer.reply, 2, -1) != -kEio ||
        Save() != (in->flags & KSFS_MOUNT_READ_ONLY ? -kErofs : 0)) {
        __builtin_trap();
    }
    if (Fault("log_control_codes")) ksfs_log("a\nb\33[2J%s", 9);
    while (Fault("loop_in_mount")) sink = 1;
    *out = (struct ksfs_mount_out){.version = KSFS_ABI_VERSION,
                                   .flags = KSFS_MOUNT_FOLDS_CASE,
                                   .block_size = VOLUME_BLOCK,
                                   .time_step_ns = 1,
                                   .max_file_size = UINT64_MAX,
                                   .max_time = INT64_MAX};
    if (Fault("mount_version")) out->version++;
    if (Fault("mount_flags")) out->flags = 1 << 20;
    if (Fault("mount_block_odd")) out->block_size = 1000;
    if (Fault("mount_block_small")) out->block_size = 256;
    if (Fault("mount_time_step")) out->time_step_ns = 0;
    if (Fault("mount_time_range")) out->min_time = out->max_time--;
    return sizeof(*out);
}

static int Entry(uint64_t node, struct fuse_entry_out* out) {
    *out = (struct fuse_entry_out){.nodeid = node};
    Describe(node, &out->attr);
    return sizeof(*out);
}

static int Lookup(const char* name, struct fuse_entry_out* out) {
    uint64_t node = kFile;

    if (buffer.in.nodeid == kDir) return Fault("entry_own_parent") ? Entry(kDir, out) : -kEnoent;
    if (name[0] == 'N') return Entry(kNew, out);
    while (node < kNew && !Equal(name, kNodeTable[node].name)) node++;
    if (node == kNew) return -kEnoent;
    if (node == kFile) Misbehave();
    Entry(node, out);
    if (node == kSmall && Fault("entry_changes_type")) out->nodeid = kLink;
    if (node != kFile) return sizeof(*out);
    if (Fault("entry_node_zero")) out->nodeid = 0;
    if (Fault("entry_node_root")) Entry(kRoot, out);
    if (Fault("attr_type")) out->attr.mode = 0170000;
    if (Fault("attr_size")) out->attr.size = -1;
    if (Fault("attr_no_links")) out->attr.nlink = 0;
    if (Fault("attr_nanoseconds")) out->attr.mtimensec = 1000000000;
    if (Fault("header_short")) return sizeof(*out) - 1;
    if (Fault("header_long")) return sizeof(*out) + 1;
    if (Fault("header_restart")) return -kRestart;
    if (Fault("error_for_the_vfs")) return -10;  // ECHILD
    return sizeof(*out);
}

static int List(const struct fuse_read_in* in, struct fuse_dirent* out) {
    if (in->offset) return 0;
    *out = (struct fuse_dirent){.ino = kFile, .off = 1, .namelen = 4};
    __builtin_memcpy(out->name, "file", 4);
    int size = FUSE_DIRENT_SIZE(out);
    if (Fault("list_slash")) out->name[1] = '/';
    if (Fault("list_nul")) out->name[1] = 0;
    if (Fault("list_empty_name")) out->namelen = 0;
    if (Fault("list_long_name")) out->namelen = -1;
    if (Fault("list_type")) out->type = 256;
    if (Fault("list_no_progress")) out->off = 0;
    if (Fault("list_cookie")) out->off = -1;
    if (Fault("list_cut_name")) return size - 8;
    if (Fault("list_cut_header")) return size + 8;
    if (Fault("list_too_much")) return in->size + 8;
    return size;
}

static void FalsifyExtents(struct ksfs_map_out* out) {
    struct ksfs_extent* last = &out->extents[out->count - 1];

    if (Fault("map_past_device")) last->device_offset = device_size - last->length + VOLUME_BLOCK;
    if (Fault("map_wrapping")) last->device_offset = -(uint64_t)VOLUME_BLOCK;
    if (Fault("map_unaligned")) last->device_offset++;
    if (Fault("map_empty")) last->length = 0;
    if (Fault("map_gap")) last->offset += VOLUME_BLOCK;
    if (Fault("map_overlap")) last->offset -= VOLUME_BLOCK;
    if (Fault("map_type")) last->type = 9;
    if (Fault("map_padding")) last->padding = 1;
    if (Fault("map_hole_with_place")) last->type = KSFS_EXTENT_HOLE;
    if (Fault("map_indirect_and_more")) out->extents[0] = (struct ksfs_extent){.type = 3};
    if (Fault("map_valid")) out->valid = volume.size + 1;
    if (Fault("map_none")) out->count = 0;
    if (Fault("map_elsewhere")) {
        out->extents[0] = *last;
        out->count = 1;
    }
}

// From VOLUME_TROUBLE on, one block for each request, which takes a third of a second's budget.
static void Dawdle(const struct ksfs_map_in* in, struct ksfs_extent* last) {
    last->length = VOLUME_TROUBLE - last->offset;
    if (in->offset < VOLUME_TROUBLE) return;
    last->offset = in->offset - in->offset % VOLUME_BLOCK;
    last->length = VOLUME_BLOCK;
    last->device_offset += last->offset - VOLUME_SPLIT;
    for (int i = 0; i < 16; i++) ksfs_flush();
}

// From VOLUME_TROUBLE on, a hole that cannot be filled.
static int MapFullVolume(const struct ksfs_map_in* in, struct ksfs_map_out* out) {
    if (buffer.in.opcode == KSFS_ALLOCATE) return -kEnospc;
    out->valid = volume.valid;
    out->extents[0] = in->offset < VOLUME_TROUBLE
                              ? (struct ksfs_extent){0, VOLUME_TROUBLE, VOLUME_SECOND, 1, 0}
                              : (struct ksfs_extent){VOLUME_TROUBLE, VOLUME_LAP, 0, 2, 0};
    return offsetof(struct ksfs_map_out, extents[1]);
}

static int Map(const struct ksfs_map_in* in, struct ksfs_map_out* out) {
    bool allocates = buffer.in.opcode == KSFS_ALLOCATE;
    struct ksfs_extent* extent = out->extents;

    *out = (struct ksfs_map_out){.count = 1};
    extent->type = KSFS_EXTENT_INDIRECT;
    if (buffer.in.nodeid == kSmall) return offsetof(struct ksfs_map_out, extents[1]);

    if (Fault("no_space")) return MapFullVolume(in, out);
    if (allocates && in->offset + in->length > volume.size) volume.size = in->offset + in->length;
    out->valid = volume.valid;
    out->count = 0;
    if (in->offset < VOLUME_SPLIT) {
        extent[out->count++] = (struct ksfs_extent){0, VOLUME_SPLIT, VOLUME_FIRST, 1, 0};
    }
    // A file larger than the device has the same blocks over and over.
    uint64_t lap = in->offset < VOLUME_SPLIT ? 0 : (in->offset - VOLUME_SPLIT) / VOLUME_LAP;
    extent[out->count++] =
            (struct ksfs_extent){VOLUME_SPLIT + lap * VOLUME_LAP, VOLUME_LAP, VOLUME_SECOND, 1, 0};
    if (Fault("slow_extents")) Dawdle(in, &extent[out->count - 1]);
    FalsifyExtents(out);
    if (allocates && Fault("allocate_hole")) {
        extent->type = KSFS_EXTENT_HOLE;
        extent->device_offset = 0;
    }
    int size = offsetof(struct ksfs_map_out, extents) + out->count * sizeof(*extent);
    if (Fault("map_count")) out->count = -1;
    return size;
}

static int SetAttr(const struct fuse_setattr_in* in, struct fuse_attr_out* out) {
    // One and a half times a second's budget.
    for (int i = 0; Fault("slow_resize") && in->valid & FATTR_SIZE && i < 75; i++) ksfs_flush();
    if (in->valid & FATTR_SIZE && !Fault("size_ignored")) {
        volume.size = in->size;
        if (volume.valid > in->size) volume.valid = in->size;
    }
    Describe(buffer.in.nodeid, &out->attr);
    return sizeof(*out);
}

static int Handle(void* in, void* out) {
    switch (buffer.in.opcode) {
        case KSFS_MOUNT:
            return Mount(in, out);
        case FUSE_GETATTR:
            Describe(Fault("root_is_file") ? kFile : buffer.in.nodeid,
                     &((struct fuse_attr_out*)out)->attr);
            return sizeof(struct fuse_attr_out);
        case FUSE_STATFS:
            *(struct fuse_kstatfs*)out = (struct fuse_kstatfs){
                    .bsize = Fault("statfs_block") ? 0 : 512, .bfree = Fault("statfs_free")};
            return sizeof(struct fuse_statfs_out);
        case FUSE_LOOKUP:
            return Lookup(in, out);
        case FUSE_READDIR:
            return List(in, out);
        case FUSE_READLINK:
            __builtin_memcpy(out, Fault("link_nul") ? "fi\0e" : "file", 4);
            return Fault("link_empty") ? 0 : Fault("link_long") ? 4096 : 4;
        case KSFS_MAP:
        case KSFS_ALLOCATE:
            return Map(in, out);
        case KSFS_SET_VALID:
            if (Fault("abort_in_writeback")) __builtin_trap();
            volume.valid = ((struct ksfs_valid_in*)in)->valid;
            return Fault("valid_refused") ? -kEio : 0;
        case FUSE_READ:
            __builtin_memcpy(out, volume.small, sizeof(volume.small));
            return sizeof(volume.small) + Fault("read_too_much");
        case FUSE_WRITE:
            __builtin_memcpy(volume.small, (struct fuse_write_in*)in + 1, sizeof(volume.small));
            ((struct fuse_write_out*)out)->size = sizeof(volume.small) + Fault("write_size");
            return sizeof(struct fuse_write_out);
        case FUSE_SETATTR:
            return SetAttr(in, out);
        case FUSE_MKNOD:
            Entry(Fault("create_old_node") ? kFile : kNew, out);
            if (Fault("create_wrong_type")) ((struct fuse_entry_out*)out)->attr.mode = kTypeDir;
            return sizeof(struct fuse_entry_out);
        case FUSE_LINK:
            return Entry(Fault("link_other_node") ? kSmall : kFile, out);
        case FUSE_FORGET:
            if (Fault("abort_in_forget")) __builtin_trap();
            while (Fault("loop_in_reclaim")) sink = 1;
            return 0;
        case FUSE_UNLINK:
            return Fault("unasked_reply") ? 8 : 0;
        case FUSE_DESTROY:
            if (Fault("abort_in_unmount")) __builtin_trap();
            return 0;
        case FUSE_FSYNC:
        case FUSE_SYNCFS:
            return Save();
        default:
            return -kEopnotsupp;
    }
}

struct ksfs_buffer* ksfs_start(void) {
    ksfs_read(&volume, sizeof(volume), 0);
    if (Fault("abort_in_start")) __builtin_trap();
    if (Fault("buffer_past_end")) return (void*)(MemoryEnd() - sizeof(buffer) + 8);
    if (Fault("buffer_unaligned")) return (void*)((char*)&buffer + 1);
    return &buffer;
}

void ksfs_handle(void) {
    int result = Handle(buffer.request, buffer.reply);
    bool is_lookup = buffer.in.opcode == FUSE_LOOKUP;

    if (is_lookup && Fault("header_missing")) return;
    buffer.out = (struct fuse_out_header){.len = sizeof(buffer.out) + (result < 0 ? 0 : result),
                                          .error = result < 0 ? result : 0,
                                          .unique = buffer.in.unique};
    if (is_lookup && Fault("header_length_zero")) buffer.out.len = 0;
    if (is_lookup && Fault("header_error_with_data")) buffer.out.error = -kEio;
    if (is_lookup && Fault("header_positive_error")) {
        buffer.out.len = sizeof(buffer.out);
        buffer.out.error = kEio;
    }
}
