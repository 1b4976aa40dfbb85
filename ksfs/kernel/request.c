// SPDX-License-Identifier: GPL-2.0
/* Passing a request to the driver, and checking the form of its reply. */

#include "ksfs_i.h"

#define KSFS_SYNC_DELAY	(5 * HZ)

/* Other errors mean something to the VFS, or would make callers retry for ever. */
static int ksfs_filter_error(int error)
{
	switch (-error) {
	case EACCES:
	case EBUSY:
	case EEXIST:
	case EFBIG:
	case EILSEQ:
	case EINVAL:
	case EISDIR:
	case EMLINK:
	case ENAMETOOLONG:
	case ENOENT:
	case ENOMEM:
	case ENOSPC:
	case ENOTDIR:
	case ENOTEMPTY:
	case EOPNOTSUPP:
	case EPERM:
	case EROFS:
		return error;
	default:
		return -EIO;
	}
}

static bool ksfs_may_change_volume(u32 opcode)
{
	switch (opcode) {
	case FUSE_LOOKUP:
	case FUSE_GETATTR:
	case FUSE_READLINK:
	case FUSE_READ:
	case FUSE_READDIR:
	case FUSE_STATFS:
	case FUSE_SYNCFS:
	case FUSE_DESTROY:
	case KSFS_MOUNT:
	case KSFS_MAP:
		return false;
	default:
		return true;
	}
}

/* It moves when the memory grows. */
static struct ksfs_buffer *ksfs_buffer(struct ksfs_mount *mount)
{
	return (struct ksfs_buffer *)(mount->vm.memory + mount->buffer);
}

static int ksfs_put_request(struct ksfs_mount *mount, const struct ksfs_request *request)
{
	struct ksfs_buffer *buffer = ksfs_buffer(mount);
	size_t size = 0, i;

	for (i = 0; i < ARRAY_SIZE(request->in) && request->in[i].data; i++) {
		if (WARN_ON_ONCE(request->in[i].size > sizeof(buffer->request) - size))
			return -EIO;
		memcpy(buffer->request + size, request->in[i].data, request->in[i].size);
		size += request->in[i].size;
	}
	buffer->in = (struct fuse_in_header) {
		.len = sizeof(buffer->in) + size,
		.opcode = request->opcode,
		.unique = ++mount->unique,
		.nodeid = request->nodeid,
	};
	return 0;
}

static int ksfs_get_reply(struct ksfs_mount *mount, const struct ksfs_request *request)
{
	const struct ksfs_buffer *buffer = ksfs_buffer(mount);
	struct fuse_out_header out = buffer->out;
	size_t expected = out.error ? 0 : request->out_size;
	/* Huge, if the length is below the header's. */
	size_t size = out.len - sizeof(out);

	if (out.unique != mount->unique || out.error > 0 || out.error <= -ERESTARTSYS ||
	    size > expected || (size < expected && !request->out_varies))
		return ksfs_fail(mount->sb, "false header in the reply to request %u",
				 request->opcode);
	if (out.error)
		return ksfs_filter_error(out.error);
	if (size)
		memcpy(request->out, buffer->reply, size);
	return size;
}

/*
 * Returns the size of the reply, or an error. The caller's own thread runs the
 * driver, after those who came first. The reply's content is yet to be checked.
 */
int ksfs_request(struct super_block *sb, const struct ksfs_request *request)
{
	struct ksfs_mount *mount = ksfs_mount(sb);
	int ret;

	if (request->must_run)
		mutex_lock(&mount->lock);
	else if (mutex_lock_killable(&mount->lock))
		return -EINTR;

	ret = ksfs_failed(sb) ? -EIO : ksfs_put_request(mount, request);
	if (!ret) {
		ksfs_vm_run(mount, mount->driver->handle, request->resized);
		if (request->spent)
			*request->spent += mount->spent;
		ret = ksfs_failed(sb) ? -EIO : ksfs_get_reply(mount, request);
	}
	mutex_unlock(&mount->lock);

	if (!mount->read_only && ksfs_may_change_volume(request->opcode) &&
	    !delayed_work_pending(&mount->sync_work))
		queue_delayed_work(system_unbound_wq, &mount->sync_work, KSFS_SYNC_DELAY);
	return ret;
}

/* For a request with no arguments and an empty reply. */
int ksfs_notify(struct super_block *sb, u32 opcode, u64 nodeid)
{
	struct ksfs_request request = { .opcode = opcode, .nodeid = nodeid, .must_run = true };

	return ksfs_request(sb, &request);
}
