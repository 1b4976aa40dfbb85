// SPDX-License-Identifier: GPL-2.0

// Names. libexfat changes them by path, and the kernel by directory and name. So this file stands
// in for libexfat's lookup.c, and resolves the only two paths that it ever passes.

#include <errno.h>
#include <string.h>

#include "attributes.h"
#include "driver.h"
#include "volume.h"

struct path {
    struct exfat_node* directory;
    struct name name;
    struct exfat_node* node;  // If there is one of that name.
};

// What exfat_lookup() finds, and what exfat_split() does.
static struct exfat_node* source;
static const struct path* target;

static bool has_name(const struct exfat_node* node, const struct name* name) {
    // Most names differ in length.
    if (le16_to_cpu(node->name[name->length])) return false;
    for (uint32_t i = name->length; i--;) {
        const uint16_t unit = le16_to_cpu(node->name[i]);
        if (!unit || volume.upcase[unit] != volume.upcase[name->units[i]]) return false;
    }
    return true;
}

static struct exfat_node* find(const struct path* path) {
    struct exfat_node* node = path->directory->child;
    while (node && !has_name(node, &path->name)) node = node->next;
    return node;
}

static int read_directory(struct exfat_node* directory) {
    if (!is_directory(directory)) return -ENOTDIR;
    return exfat_cache_directory(&volume, directory);
}

static int resolve(const struct place* place, struct path* path) {
    path->directory = node_of(place->directory);
    path->name = place->name;
    const int error = read_directory(path->directory);
    if (error) return error;

    // Windows and Linux drop trailing dots, and could not open a file that had them.
    path->node = find(path);
    struct name* name = &path->name;
    while (!path->node && name->length && name->units[name->length - 1] == '.') name->length--;
    if (name->length && name->length != place->name.length) path->node = find(path);
    return 0;
}

static int resolve_existing(const struct place* place, struct path* path) {
    const int error = resolve(place, path);
    return error || path->node ? error : -ENOENT;
}

static int resolve_new(const struct place* place, struct path* path) {
    const int error = resolve(place, path);
    if (error) return error;
    for (uint32_t i = 0; i < path->name.length; i++) {
        const uint16_t unit = path->name.units[i];
        if (unit < ' ' || (unit < 0x80 && strchr("\"*:<>?\\|", unit))) return -EINVAL;
    }
    return path->name.length ? 0 : -EINVAL;
}

int exfat_lookup(struct exfat*, struct exfat_node** node, const char*) {
    // exfat_mkdir() asks for what it has just made.
    *node = exfat_get_node(source ? source : find(target));
    return 0;
}

int exfat_split(struct exfat*, struct exfat_node** parent, struct exfat_node** node, le16_t* name,
                const char*) {
    memset(name, 0, (EXFAT_NAME_MAX + 1) * sizeof(*name));
    memcpy(name, target->name.units, target->name.length * sizeof(*name));
    *parent = exfat_get_node(target->directory);
    *node = target->node ? exfat_get_node(target->node) : NULL;
    return 0;
}

int driver_lookup(const struct place* place, struct fuse_attr* attr) {
    struct path path;
    const int error = resolve_existing(place, &path);
    if (!error) describe(path.node, attr);
    return error;
}

int driver_list(uint64_t id, struct listing* listing) {
    struct exfat_node* directory = node_of(id);
    int error = read_directory(directory);
    for (struct exfat_node* node = directory->child; node && !error; node = node->next) {
        const struct listed entry = {
                .cookie = node->entry_offset / sizeof(struct exfat_entry) + 1,
                .id = id_of(node),
                .type = is_directory(node) ? S_IFDIR : S_IFREG,
        };
        const uint16_t* name = (const uint16_t*)node->name;
        error = listing_add(listing, entry, name, exfat_utf16_length(node->name));
    }
    return error;
}

int driver_create(const struct place* place, const struct new_node* new, struct fuse_attr* attr) {
    if (new->type != S_IFREG&& new->type != S_IFDIR) return -EPERM;
    struct path path;
    int error = resolve_new(place, &path);
    if (!error) error = begin_update(path.directory);
    if (error) return error;

    source = NULL;
    target = &path;
    error = new->type == S_IFDIR ? exfat_mkdir(&volume, "") : exfat_mknod(&volume, "");
    if (error) return error;
    struct exfat_node* node = find(&path);
    // Spares reading a cluster of zeros.
    node->is_cached = is_directory(node);
    describe(node, attr);
    return 0;
}

int driver_link(uint64_t, const struct place*, struct fuse_attr*) {
    return -EPERM;
}

static int remove_node(struct exfat_node* node, bool directory, uint64_t* orphan) {
    int error = begin_update(node->parent);
    if (error) return error;
    error = directory ? exfat_rmdir(&volume, node) : exfat_unlink(&volume, node);
    if (node->is_unlinked) *orphan = id_of(node);
    return error;
}

int driver_remove(const struct place* place, bool directory, uint64_t* orphan) {
    struct path path;
    const int error = resolve_existing(place, &path);
    return error ? error : remove_node(path.node, directory, orphan);
}

static int touch(struct exfat_node* directory) {
    const int error = begin_update(directory);
    if (!error) exfat_update_mtime(directory);
    return error;
}

int driver_rename(const struct place* from, const struct place* to, uint64_t* orphan) {
    struct path old, new;
    int error = resolve_existing(from, &old);
    if (!error) error = resolve_new(to, &new);
    // exfat_rename() would free the clusters of a file that is still open. The entry that this
    // frees is as long as the new one, so that cannot run out of space.
    if (!error && new.node&& new.node != old.node) {
        error = remove_node(new.node, is_directory(old.node), orphan);
        new.node = NULL;
    }
    if (!error) error = begin_update(new.directory);
    if (error) return error;

    source = old.node;
    target = &new;
    error = exfat_rename(&volume, "", "");
    if (!error) error = touch(new.directory);
    return error ? error : touch(old.directory);
}
