// SPDX-License-Identifier: GPL-2.0
/*
 * ExtFUSE: listing a backing directory without the server.
 *
 * Positions come from the backing file system.  So a listing can go on in the
 * backing directory from wherever a snapshot, or a seek, has left it.
 *
 * A directory that is listed twice with no change in between gets a snapshot,
 * which spares the file system's hashing and sorting from then on.
 */

#include "extfuse_i.h"

#include <linux/compat.h>
#include <linux/sizes.h>

#define EXTFUSE_SNAPSHOT_FIRST	SZ_4K
#define EXTFUSE_SNAPSHOT_LIMIT	SZ_1M

struct extfuse_recorder {
	struct dir_context ctx;
	struct extfuse_snapshot *snapshot;
	/* Of the whole allocation */
	size_t room;
	bool full;
};

/* Stands between a hashed directory and the caller's @outer */
struct extfuse_swapper {
	struct dir_context ctx;
	struct dir_context *outer;
};

/*
 * ext4's positions are a major hash of 31 bits above a minor one of 32.  A 32-bit
 * program that is emulated makes 64-bit calls, but keeps only the low half.  So
 * the major hash goes there, which is all that ext4 gives to a 32-bit call.  The
 * minor one loses a bit, to keep both the position and its low half positive.
 */
static loff_t extfuse_pos_of_hash(loff_t hash)
{
	return hash >> 32 | (hash >> 1 & S32_MAX) << 32;
}

static loff_t extfuse_hash_of_pos(loff_t pos)
{
	loff_t major = pos & S32_MAX;

	return major == S32_MAX ? S64_MAX : major << 32 | pos >> 32 << 1;
}

static bool extfuse_swap(struct dir_context *ctx, const char *name, int len,
			 loff_t hash, u64 ino, unsigned int type)
{
	struct dir_context *outer = container_of(ctx, struct extfuse_swapper, ctx)->outer;

	outer->pos = extfuse_pos_of_hash(hash);
	return dir_emit(outer, name, len, ino, type);
}

/* Many directories are opened only for their descriptor, so this waits for a use */
struct file *extfuse_backing_dir(struct file *file)
{
	struct fuse_file *ff = file->private_data;
	struct inode *dir = file_inode(file);
	struct extfuse_backing *backing;
	struct file *backing_file, *first;
	const struct cred *old_cred;
	struct path path;
	int err;

	/* Pairs with the cmpxchg() below */
	backing_file = smp_load_acquire(&ff->extfuse_backing);
	if (backing_file)
		return backing_file;

	backing = extfuse_borrow_path(dir, &path);
	old_cred = extfuse_act_as_server(dir);
	err = inode_permission(extfuse_idmap_of(&path), d_inode(path.dentry),
			       MAY_OPEN | MAY_READ);
	backing_file = err ? ERR_PTR(err) :
		dentry_open(&path, O_RDONLY | O_DIRECTORY | O_LARGEFILE,
			    current_cred());
	if (!IS_ERR(backing_file))
		ff->extfuse_hashed = vfs_llseek(backing_file, 0, SEEK_END) == S64_MAX;
	revert_creds(old_cred);
	extfuse_backing_put(backing);
	if (IS_ERR(backing_file))
		return backing_file;

	first = cmpxchg(&ff->extfuse_backing, NULL, backing_file);
	if (first)
		fput(backing_file);
	return first ?: backing_file;
}

/* f_pos_lock of @file keeps other listers away from its backing file too */
static int extfuse_iterate(struct file *file, struct dir_context *ctx)
{
	struct file *backing_file = extfuse_backing_dir(file);
	struct extfuse_swapper swapper = { .ctx.actor = extfuse_swap, .outer = ctx };
	struct fuse_file *ff = file->private_data;
	const struct cred *old_cred;
	loff_t pos, ret = 0;
	bool hashed;

	if (IS_ERR(backing_file))
		return PTR_ERR(backing_file);

	hashed = ff->extfuse_hashed && !in_compat_syscall();
	/* If its first read is at the end, ext4 starts there after a rewind too */
	if (hashed && extfuse_hash_of_pos(ctx->pos) == S64_MAX)
		return 0;

	pos = hashed ? extfuse_pos_of_hash(backing_file->f_pos) : backing_file->f_pos;

	old_cred = extfuse_act_as_server(file_inode(file));
	if (pos != ctx->pos || !pos) {
		pos = hashed ? extfuse_hash_of_pos(ctx->pos) : ctx->pos;
		ret = vfs_llseek(backing_file, pos, SEEK_SET);
	}
	if (ret >= 0) {
		ret = iterate_dir(backing_file, hashed ? &swapper.ctx : ctx);
		if (hashed)
			ctx->pos = extfuse_pos_of_hash(backing_file->f_pos);
	}
	revert_creds(old_cred);

	/* A directory that has been removed is empty */
	return ret == -ENOENT ? 0 : ret;
}

/* Unlike in a reply of the server, dirent->off is the entry's own position */
static bool extfuse_record(struct dir_context *ctx, const char *name, int len,
			   loff_t pos, u64 ino, unsigned int type)
{
	struct extfuse_recorder *recorder = container_of(ctx, typeof(*recorder), ctx);
	struct extfuse_snapshot *snapshot = recorder->snapshot;
	size_t size = FUSE_DIRENT_ALIGN(FUSE_NAME_OFFSET + len);
	struct fuse_dirent *dirent;

	/* Leave room for the entry that marks the end */
	if (struct_size(snapshot, entries, snapshot->size + size + FUSE_NAME_OFFSET) >
	    recorder->room) {
		recorder->full = true;
		return false;
	}

	dirent = (void *)snapshot->entries + snapshot->size;
	dirent->ino = ino;
	dirent->off = pos;
	dirent->namelen = len;
	dirent->type = type;
	memcpy(dirent->name, name, len);
	snapshot->size += size;
	return true;
}

static int extfuse_recorder_resize(struct extfuse_recorder *recorder, size_t room)
{
	struct extfuse_snapshot *new, *old = recorder->snapshot;

	new = kvmalloc(room, GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
	if (!new)
		return -ENOMEM;

	new->size = old ? old->size : 0;
	if (old)
		memcpy(new->entries, old->entries, old->size);
	kvfree(old);
	recorder->snapshot = new;
	recorder->room = room;
	return 0;
}

/* Read the whole directory.  Gives -EFBIG if it is too large. */
static int extfuse_record_all(struct file *file, struct extfuse_recorder *recorder)
{
	int err = extfuse_recorder_resize(recorder, EXTFUSE_SNAPSHOT_FIRST);

	while (!err) {
		size_t before = recorder->snapshot->size;

		recorder->full = false;
		err = extfuse_iterate(file, &recorder->ctx);
		if (err)
			break;

		if (recorder->full)
			err = recorder->room >= EXTFUSE_SNAPSHOT_LIMIT ? -EFBIG :
			      extfuse_recorder_resize(recorder, 2 * recorder->room);
		else if (recorder->snapshot->size == before)
			break;
	}
	return err;
}

/* @version is from before the call, so a change during it voids the result */
static struct extfuse_snapshot *extfuse_snapshot_make(struct file *file,
						      unsigned long version)
{
	struct extfuse_recorder recorder = { .ctx.actor = extfuse_record };
	int err = extfuse_record_all(file, &recorder);
	struct extfuse_snapshot *snapshot;
	static atomic64_t last_serial;

	if (err == -EFBIG) {
		recorder.snapshot->size = 0;
		err = extfuse_recorder_resize(&recorder, sizeof(*snapshot));
	} else if (!err) {
		struct fuse_dirent *end;

		end = (void *)recorder.snapshot->entries + recorder.snapshot->size;
		end->off = recorder.ctx.pos;
		end->namelen = 0;
	}

	snapshot = recorder.snapshot;
	if (err) {
		kvfree(snapshot);
		return NULL;
	}
	refcount_set(&snapshot->count, 1);
	snapshot->version = version;
	snapshot->serial = atomic64_inc_return(&last_serial);
	return snapshot;
}

static struct extfuse_snapshot *extfuse_snapshot_for(struct file *file, loff_t pos)
{
	struct inode *dir = file_inode(file);
	struct extfuse_snapshot *snapshot;
	unsigned long version;

	/* ext4, for one, gives such a caller other positions */
	if (in_compat_syscall())
		return NULL;
	/* Only a directory on a disk is slow, and has positions that outlast a change */
	if (!get_fuse_inode(dir)->extfuse_dentry->d_sb->s_bdev)
		return NULL;

	snapshot = extfuse_snapshot_get(dir);
	if (snapshot || pos)
		return snapshot;

	version = extfuse_dir_version(dir);
	if (version && extfuse_listed_before(dir, version))
		snapshot = extfuse_snapshot_make(file, version);
	extfuse_snapshot_set(dir, snapshot);
	return snapshot;
}

/* Returns false if @snapshot cannot say what is at the position */
static bool extfuse_replay(const struct extfuse_snapshot *snapshot,
			   struct fuse_file *ff, struct dir_context *ctx)
{
	const struct fuse_dirent *dirent;
	size_t offset = 0;

	if (!snapshot->size)
		return false;
	if (ctx->pos) {
		/* Two snapshots of one version can differ, if a change raced */
		if (ff->readdir.version != snapshot->serial ||
		    ff->readdir.pos != ctx->pos)
			return false;
		offset = ff->readdir.cache_off;
	}

	for (; ; offset += FUSE_DIRENT_SIZE(dirent)) {
		dirent = (const void *)snapshot->entries + offset;
		ctx->pos = dirent->off;
		if (!dirent->namelen ||
		    !dir_emit(ctx, dirent->name, dirent->namelen, dirent->ino,
			      dirent->type))
			break;
	}
	ff->readdir.version = snapshot->serial;
	ff->readdir.pos = ctx->pos;
	ff->readdir.cache_off = offset;
	return true;
}

int extfuse_list(struct file *file, struct dir_context *ctx)
{
	struct extfuse_snapshot *snapshot = extfuse_snapshot_for(file, ctx->pos);
	struct extfuse_conn *conn = extfuse_conn_of(file_inode(file));
	bool replayed;

	if (!ctx->pos)
		extfuse_log(conn, NULL, file->f_path.dentry, FUSE_READDIR, 0);
	replayed = snapshot && extfuse_replay(snapshot, file->private_data, ctx);
	extfuse_snapshot_put(snapshot);
	extfuse_count_served(conn, FUSE_READDIR);
	return replayed ? 0 : extfuse_iterate(file, ctx);
}
