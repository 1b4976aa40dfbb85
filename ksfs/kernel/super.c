// SPDX-License-Identifier: GPL-2.0
/* The file system type, and the life of a mount. */

#include <linux/buffer_head.h>
#include <linux/log2.h>
#include <linux/slab.h>
#include <linux/statfs.h>

#include "ksfs_i.h"

#define KSFS_MAX_LINKS	65000

static struct kmem_cache *ksfs_inode_cache;

static struct inode *ksfs_alloc_inode(struct super_block *sb)
{
	struct ksfs_inode *ki = alloc_inode_sb(sb, ksfs_inode_cache, GFP_KERNEL);

	if (!ki)
		return NULL;
	memset_after(ki, 0, inode);
	mutex_init(&ki->map_lock);
	return &ki->inode;
}

static void ksfs_free_inode(struct inode *inode)
{
	kmem_cache_free(ksfs_inode_cache, ksfs_inode(inode));
}

static int ksfs_statfs(struct dentry *dentry, struct kstatfs *stat)
{
	struct super_block *sb = dentry->d_sb;
	struct fuse_statfs_out out;
	struct ksfs_request request = {
		.opcode = FUSE_STATFS,
		.nodeid = FUSE_ROOT_ID,
		.out = &out,
		.out_size = sizeof(out),
	};
	int ret = ksfs_request(sb, &request);

	if (ret < 0)
		return ret;
	if (!is_power_of_2(out.st.bsize) || out.st.bfree > out.st.blocks ||
	    out.st.bavail > out.st.bfree)
		return ksfs_fail(sb, "false statistics");
	stat->f_type = KSFS_SUPER_MAGIC;
	stat->f_bsize = out.st.bsize;
	stat->f_blocks = out.st.blocks;
	stat->f_bfree = out.st.bfree;
	stat->f_bavail = out.st.bavail;
	stat->f_files = out.st.files;
	stat->f_ffree = out.st.ffree;
	stat->f_namelen = min_t(u32, out.st.namelen, KSFS_MAX_NAME);
	stat->f_fsid = u64_to_fsid(huge_encode_dev(sb->s_dev));
	return 0;
}

static int ksfs_sync_fs(struct super_block *sb, int wait)
{
	if (!wait)
		return 0;
	return ksfs_notify(sb, FUSE_SYNCFS, FUSE_ROOT_ID) ?: ksfs_flush_device(sb);
}

/* Gets what the driver holds back into the device's cache, which the flusher writes. */
static void ksfs_sync_work(struct work_struct *work)
{
	struct ksfs_mount *mount = container_of(work, struct ksfs_mount, sync_work.work);

	ksfs_notify(mount->sb, FUSE_SYNCFS, FUSE_ROOT_ID);
}

static void ksfs_put_super(struct super_block *sb)
{
	int err;

	flush_work(&ksfs_mount(sb)->forget_work);
	cancel_delayed_work_sync(&ksfs_mount(sb)->sync_work);
	err = ksfs_notify(sb, FUSE_DESTROY, FUSE_ROOT_ID) ?: ksfs_flush_device(sb);
	/* A driver that was started writable may still try to write. */
	if (err && !sb_rdonly(sb))
		ksfs_fail(sb, "error %d while unmounting", err);
}

static void ksfs_umount_begin(struct super_block *sb)
{
	ksfs_fail(sb, "stopped by umount -f");
}

static const struct super_operations ksfs_super_operations = {
	.alloc_inode	= ksfs_alloc_inode,
	.free_inode	= ksfs_free_inode,
	.write_inode	= ksfs_write_inode,
	.evict_inode	= ksfs_evict_inode,
	.put_super	= ksfs_put_super,
	.sync_fs	= ksfs_sync_fs,
	.statfs		= ksfs_statfs,
	.umount_begin	= ksfs_umount_begin,
	.show_options	= ksfs_show_options,
};

static bool ksfs_volume_is_sound(const struct ksfs_mount_in *in, const struct ksfs_mount_out *out)
{
	return out->version == KSFS_ABI_VERSION &&
	       !(out->flags & ~(KSFS_MOUNT_READ_ONLY | KSFS_MOUNT_FOLDS_CASE)) &&
	       is_power_of_2(out->block_size) && out->block_size >= in->sector_size &&
	       out->time_step_ns && out->time_step_ns <= NSEC_PER_SEC &&
	       out->min_time <= out->max_time;
}

static int ksfs_set_block_size(struct super_block *sb, u32 size)
{
	if (!sb_set_blocksize(sb, size))
		return -EINVAL;
	ksfs_mount(sb)->device_size = round_down(bdev_nr_bytes(sb->s_bdev), (u64)size);
	return 0;
}

static void ksfs_refuse_writes(struct ksfs_mount *mount, bool refuse)
{
	mutex_lock(&mount->lock);
	mount->refuses_writes = refuse;
	mutex_unlock(&mount->lock);
}

static int ksfs_mount_volume(struct super_block *sb)
{
	struct ksfs_mount *mount = ksfs_mount(sb);
	struct ksfs_mount_in in = {
		.version = KSFS_ABI_VERSION,
		.flags = mount->read_only ? KSFS_MOUNT_READ_ONLY : 0,
		.device_size = mount->device_size,
		.sector_size = sb->s_blocksize,
	};
	struct ksfs_mount_out out;
	struct ksfs_request request = {
		.opcode = KSFS_MOUNT,
		.in = { KSFS_ARG(in) },
		.out = &out,
		.out_size = sizeof(out),
	};
	int ret = ksfs_request(sb, &request);

	if (ret < 0)
		return ret;
	mount->mounted = true;
	if (!ksfs_volume_is_sound(&in, &out))
		return ksfs_fail(sb, "false description of the volume");
	if (out.flags & KSFS_MOUNT_READ_ONLY && !mount->read_only) {
		pr_warn("ksfs (%s): the driver mounts the volume read-only\n", sb->s_id);
		mount->read_only = true;
		ksfs_refuse_writes(mount, true);
		sb->s_flags |= SB_RDONLY;
	}
	if (out.flags & KSFS_MOUNT_FOLDS_CASE)
		sb->s_d_op = &ksfs_folding_dentry_operations;
	sb->s_maxbytes = min(out.max_file_size, KSFS_MAX_OFFSET);
	sb->s_time_gran = out.time_step_ns;
	sb->s_time_min = out.min_time;
	sb->s_time_max = out.max_time;
	/* No buffer of the device's cache then holds both metadata and file data. */
	return ksfs_set_block_size(sb, min_t(u32, out.block_size, PAGE_SIZE));
}

static int ksfs_make_root(struct super_block *sb)
{
	struct inode *root = ksfs_iget_root(sb);

	if (IS_ERR(root))
		return PTR_ERR(root);
	sb->s_root = d_make_root(root);
	return sb->s_root ? 0 : -ENOMEM;
}

/* After a failure, ksfs_kill_sb() frees what there is. */
static int ksfs_fill_super(struct super_block *sb, struct fs_context *fc)
{
	struct ksfs_mount *mount = kzalloc(sizeof(*mount), GFP_KERNEL);
	int err;

	if (!mount)
		return -ENOMEM;
	mount->sb = sb;
	mount->options = *(struct ksfs_options *)fc->fs_private;
	mount->read_only = sb_rdonly(sb);
	mount->refuses_writes = mount->read_only;
	mutex_init(&mount->lock);
	mutex_init(&mount->flush_lock);
	ratelimit_default_init(&mount->log_limit);
	ratelimit_set_flags(&mount->log_limit, RATELIMIT_MSG_ON_RELEASE);
	INIT_DELAYED_WORK(&mount->sync_work, ksfs_sync_work);
	init_llist_head(&mount->forgets);
	INIT_WORK(&mount->forget_work, ksfs_forget_work);
	sb->s_fs_info = mount;
	sb->s_op = &ksfs_super_operations;
	sb->s_magic = KSFS_SUPER_MAGIC;
	sb->s_max_links = KSFS_MAX_LINKS;
	/* The card decides what is a device node. */
	sb->s_iflags |= SB_I_NODEV;
	sb->s_flags |= SB_NOSEC;

	mount->driver = ksfs_get_driver(mount->options.driver);
	if (!mount->driver) {
		errorfc(fc, "there is no driver %s", mount->options.driver);
		return -ENODEV;
	}
	err = ksfs_set_block_size(sb, bdev_logical_block_size(sb->s_bdev)) ?:
	      ksfs_vm_create(mount) ?: ksfs_mount_volume(sb) ?: ksfs_make_root(sb);
	if (err && mount->mounted)
		ksfs_put_super(sb);
	return err;
}

static void ksfs_kill_sb(struct super_block *sb)
{
	struct ksfs_mount *mount = ksfs_mount(sb);

	kill_block_super(sb);
	if (!mount)
		return;
	ksfs_vm_destroy(mount);
	if (mount->driver)
		ksfs_put_driver(mount->driver);
	kfree(mount);
}

static int ksfs_get_tree(struct fs_context *fc)
{
	struct ksfs_options *options = fc->fs_private;

	if (!options->driver[0])
		return invalfc(fc, "the option driver is required");
	return get_tree_bdev(fc, ksfs_fill_super);
}

static int ksfs_reconfigure(struct fs_context *fc)
{
	struct super_block *sb = fc->root->d_sb;
	struct ksfs_mount *mount = ksfs_mount(sb);
	bool read_only = (fc->sb_flags_mask & SB_RDONLY ? fc->sb_flags : sb->s_flags) & SB_RDONLY;
	int err;

	if (memcmp(fc->fs_private, &mount->options, sizeof(mount->options)))
		return invalfc(fc, "a remount cannot change options");
	if (mount->read_only && !read_only)
		return -EROFS;
	err = sync_filesystem(sb);
	/* A failed mount must still go read-only, as at shutdown. */
	if (err && !ksfs_failed(sb))
		return err;
	ksfs_refuse_writes(mount, read_only);
	/* What the driver wrote since the sync. */
	ksfs_flush_device(sb);
	return 0;
}

static void ksfs_free_context(struct fs_context *fc)
{
	kfree(fc->fs_private);
}

static const struct fs_context_operations ksfs_context_operations = {
	.parse_param	= ksfs_parse_param,
	.get_tree	= ksfs_get_tree,
	.reconfigure	= ksfs_reconfigure,
	.free		= ksfs_free_context,
};

static int ksfs_init_context(struct fs_context *fc)
{
	struct ksfs_options *options = kzalloc(sizeof(*options), GFP_KERNEL);

	if (!options)
		return -ENOMEM;
	if (fc->purpose == FS_CONTEXT_FOR_RECONFIGURE)
		*options = ksfs_mount(fc->root->d_sb)->options;
	else
		ksfs_default_options(options);
	fc->fs_private = options;
	fc->ops = &ksfs_context_operations;
	return 0;
}

/* Without FS_USERNS_MOUNT, only root of the first user namespace mounts. */
static struct file_system_type ksfs_type = {
	.owner		= THIS_MODULE,
	.name		= "ksfs",
	.init_fs_context = ksfs_init_context,
	.parameters	= ksfs_parameters,
	.kill_sb	= ksfs_kill_sb,
	.fs_flags	= FS_REQUIRES_DEV,
};
MODULE_ALIAS_FS("ksfs");

static void ksfs_init_once(void *object)
{
	struct ksfs_inode *ki = object;

	inode_init_once(&ki->inode);
}

static int __init ksfs_init(void)
{
	int err = -ENOMEM;

	ksfs_inode_cache = kmem_cache_create("ksfs_inode", sizeof(struct ksfs_inode), 0,
					     SLAB_RECLAIM_ACCOUNT | SLAB_ACCOUNT, ksfs_init_once);
	if (!ksfs_inode_cache)
		return -ENOMEM;
	ksfs_workqueue = alloc_workqueue("ksfs", WQ_UNBOUND | WQ_MEM_RECLAIM, 0);
	if (!ksfs_workqueue)
		goto destroy_cache;
	err = register_filesystem(&ksfs_type);
	if (err)
		goto destroy_workqueue;
	return 0;

destroy_workqueue:
	destroy_workqueue(ksfs_workqueue);
destroy_cache:
	kmem_cache_destroy(ksfs_inode_cache);
	return err;
}

static void __exit ksfs_exit(void)
{
	unregister_filesystem(&ksfs_type);
	destroy_workqueue(ksfs_workqueue);
	/* Inodes are freed after a grace period. */
	rcu_barrier();
	kmem_cache_destroy(ksfs_inode_cache);
}

module_init(ksfs_init);
module_exit(ksfs_exit);
MODULE_DESCRIPTION("File systems with their driver in a WebAssembly sandbox");
MODULE_LICENSE("GPL");
