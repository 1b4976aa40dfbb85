// SPDX-License-Identifier: GPL-2.0
/*
 * Stand-in for FUSE_CANONICAL_PATH: on each open() and inotify_add_watch(), the
 * server is asked which file the events belong to.
 *
 * Like android15-6.6, this keeps asking a server that answers ENOSYS, so a
 * server cannot hide the requests from a test by not knowing the opcode.
 */

#include "standin.h"

#include <linux/namei.h>

struct standin_answer {
	char name[PATH_MAX];
	struct path *lower;
};

/* Returns 0 with a reference in @lower, or -ENOSYS to go on using @path */
int standin_canonical_path(const struct path *path, struct path *lower)
{
	struct standin_answer *answer = kzalloc(sizeof(*answer), GFP_KERNEL);
	struct fuse_args args = {
		.opcode = STANDIN_CANONICAL_PATH,
		.nodeid = get_node_id(d_inode(path->dentry)),
		.out_numargs = 1,
		.out_argvar = true,
		.out_args[0].size = PATH_MAX - 1,
		.out_args[0].value = answer,
	};
	ssize_t ret;

	if (!answer)
		return -ENOMEM;

	answer->lower = lower;
	ret = fuse_simple_request(get_fuse_mount_super(path->dentry->d_sb), &args);
	kfree(answer);
	return ret < 0 ? ret : 0;
}

/* In the server's write(), since the name is one of its mount namespace */
void standin_resolve_reply(struct fuse_req *req)
{
	struct standin_answer *answer = req->args->out_args[0].value;

	if (req->in.h.opcode == STANDIN_CANONICAL_PATH && !req->out.h.error)
		req->out.h.error = kern_path(answer->name, 0, answer->lower);
}
