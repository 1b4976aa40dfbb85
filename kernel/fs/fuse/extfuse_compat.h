/* SPDX-License-Identifier: GPL-2.0 */
/*
 * ExtFUSE: all that differs between Linux 6.1, 6.6 and 6.12, and between those
 * and Android's branches of them.
 *
 * The other files are written for 6.12.  A helper that stable kernels may gain
 * in any release gets a name of ours, so that the two cannot clash.
 */
#ifndef _FS_FUSE_EXTFUSE_COMPAT_H
#define _FS_FUSE_EXTFUSE_COMPAT_H

#include "fuse_i.h"

#include <linux/bpf.h>
#include <linux/btf.h>
#include <linux/btf_ids.h>
#include <linux/file.h>
#include <linux/fsnotify_backend.h>
#include <linux/posix_acl_xattr.h>
#include <linux/splice.h>
#include <linux/version.h>

#define EXTFUSE_SINCE(major, minor) \
	(LINUX_VERSION_CODE >= KERNEL_VERSION(major, minor, 0))

/* Exempts a variable from CONFIG_INIT_STACK_ALL_ZERO */
#ifndef __uninitialized
#if __has_attribute(__uninitialized__)
#define __uninitialized	__attribute__((__uninitialized__))
#else
#define __uninitialized
#endif
#endif

/* Scope-based locking, which 6.1 gained in 6.1.79 */

#if !__has_include("linux/cleanup.h")
#pragma GCC diagnostic ignored "-Wdeclaration-after-statement"

#define EXTFUSE_GUARD(name, type, lock, unlock)				\
static inline void *extfuse_hold_##name(typeof(type) *l) { lock; return l; }	\
static inline void extfuse_drop_##name(void **p) { typeof(type) *l = *p; unlock; }

EXTFUSE_GUARD(mutex, struct mutex, mutex_lock(l), mutex_unlock(l))
EXTFUSE_GUARD(rwsem_read, struct rw_semaphore, down_read(l), up_read(l))
EXTFUSE_GUARD(rwsem_write, struct rw_semaphore, down_write(l), up_write(l))
EXTFUSE_GUARD(spinlock, spinlock_t, spin_lock(l), spin_unlock(l))

static inline void *extfuse_hold_rcu(void)
{
	rcu_read_lock();
	return NULL;
}

static inline void extfuse_drop_rcu(void **p)
{
	rcu_read_unlock();
}

#define guard(name)							\
	void *__UNIQUE_ID(guard) __maybe_unused				\
	__attribute__((__cleanup__(extfuse_drop_##name))) = extfuse_hold_##name
#endif

/* Idmapped mounts, ACLs and locks */

#if EXTFUSE_SINCE(6, 3)
#include <linux/filelock.h>

#define extfuse_idmap_of(path)	mnt_idmap((path)->mnt)

static inline ssize_t extfuse_getxattr(const struct path *path,
				       const char *name, void *value,
				       size_t size)
{
	struct mnt_idmap *idmap = mnt_idmap(path->mnt);
	struct posix_acl *acl;
	ssize_t len;

	if (!is_posix_acl_xattr(name))
		return vfs_getxattr(idmap, path->dentry, name, value, size);

	acl = vfs_get_acl(idmap, path->dentry, name);
	if (IS_ERR(acl))
		return PTR_ERR(acl);
	len = posix_acl_to_xattr(&init_user_ns, acl, value, size);
	posix_acl_release(acl);
	return len;
}
#else
#define mnt_idmap		user_namespace
#define extfuse_idmap_of(path)	mnt_user_ns((path)->mnt)

#define is_posix_acl_xattr(name) str_has_prefix(name, "system.posix_acl_")

static inline ssize_t extfuse_getxattr(const struct path *path,
				       const char *name, void *value,
				       size_t size)
{
	return vfs_getxattr(mnt_user_ns(path->mnt), path->dentry, name, value,
			    size);
}
#endif

#if EXTFUSE_SINCE(6, 2)
#define extfuse_default_acl(inode)	get_inode_acl(inode, ACL_TYPE_DEFAULT)

static inline int extfuse_set_default_acl(const struct path *path,
					  const void *value, size_t size)
{
	struct posix_acl *acl = posix_acl_from_xattr(&init_user_ns, value, size);
	int err;

	if (IS_ERR(acl))
		return PTR_ERR(acl);

	err = vfs_set_acl(extfuse_idmap_of(path), path->dentry,
			  XATTR_NAME_POSIX_ACL_DEFAULT, acl);
	posix_acl_release(acl);
	return err;
}
#else
#define extfuse_default_acl(inode)	get_acl(inode, ACL_TYPE_DEFAULT)

static inline int extfuse_set_default_acl(const struct path *path,
					  const void *value, size_t size)
{
	return vfs_setxattr(extfuse_idmap_of(path), path->dentry,
			    XATTR_NAME_POSIX_ACL_DEFAULT, value, size, 0);
}
#endif

static inline void extfuse_set_rename_idmap(struct renamedata *rd,
					    struct mnt_idmap *idmap)
{
#if EXTFUSE_SINCE(6, 3)
	rd->old_mnt_idmap = idmap;
	rd->new_mnt_idmap = idmap;
#else
	rd->old_mnt_userns = idmap;
	rd->new_mnt_userns = idmap;
#endif
}

#if EXTFUSE_SINCE(6, 12)
#define extfuse_allows_idmap(sb)	(!((sb)->s_iflags & SB_I_NOIDMAP))
#else
#define extfuse_allows_idmap(sb)	false
#endif

/* A member of a struct file_lock, as in extfuse_lock_field(fl, owner) */
#if EXTFUSE_SINCE(6, 9)
#define extfuse_lock_field(fl, name)	((fl)->c.flc_##name)
#else
#define extfuse_lock_field(fl, name)	((fl)->fl_##name)
#endif

/* The children of a dentry */

#if !EXTFUSE_SINCE(6, 8)
static inline struct dentry *d_first_child(struct dentry *dentry)
{
	return list_first_entry_or_null(&dentry->d_subdirs, struct dentry,
					d_child);
}

static inline struct dentry *d_next_sibling(struct dentry *dentry)
{
	if (list_is_last(&dentry->d_child, &dentry->d_parent->d_subdirs))
		return NULL;
	return list_next_entry(dentry, d_child);
}
#endif

/* fsnotify */

/* For a group whose marks are destroyed when reclaim evicts an inode */
#ifdef FSNOTIFY_GROUP_NOFS
#define EXTFUSE_GROUP_NOFS	FSNOTIFY_GROUP_NOFS
#else
#define EXTFUSE_GROUP_NOFS	0
#endif

#if !EXTFUSE_SINCE(6, 10)
#define fsnotify_find_inode_mark(inode, group) \
	fsnotify_find_mark(&(inode)->i_fsnotify_marks, group)
#endif

/* Who made an inotify or fanotify instance, or INVALID_UID for other groups */
static inline kuid_t extfuse_group_owner(const struct fsnotify_group *group)
{
	if (!(group->flags & FSNOTIFY_GROUP_USER))
		return INVALID_UID;
#ifdef CONFIG_INOTIFY_USER
	if (group->ops->handle_inode_event)
		return group->inotify_data.ucounts->uid;
#endif
#ifdef CONFIG_FANOTIFY
	if (group->ops->handle_event)
		return group->fanotify_data.ucounts->uid;
#endif
	return INVALID_UID;
}

/* Android's kernels put an inotify watch on the path that this hook gives */
#if __has_include("linux/android_kabi.h") || defined(HAVE_D_CANONICAL_PATH)
#define EXTFUSE_HAS_CANONICAL_PATH		true
#define extfuse_set_canonical_path(ops, hook)	((ops)->d_canonical_path = (hook))
#else
#define EXTFUSE_HAS_CANONICAL_PATH		false
#define extfuse_set_canonical_path(ops, hook)	((void)(hook))
#endif

/* Backing files */

#if EXTFUSE_SINCE(6, 8)
#include <linux/backing-file.h>

/* Mappings of the result show the name that @file has */
static inline struct file *extfuse_open_for(struct file *file,
					    const struct path *path)
{
	/* Before 6.12.95, this took only the path of the user's file */
	struct file *(*by_path)(const struct path *user_path, int flags,
				const struct path *real_path,
				const struct cred *cred);
	const void *user = file;

	if (__same_type(&backing_file_open, by_path))
		user = &file->f_path;
	return backing_file_open(user, file->f_flags, path, current_cred());
}

static inline int extfuse_map_file(struct file *backing_file,
				   struct vm_area_struct *vma,
				   const struct cred *cred)
{
	struct backing_file_ctx ctx = { .cred = cred, .user_file = vma->vm_file };

	return backing_file_mmap(backing_file, vma, &ctx);
}

#define extfuse_submit_write	vfs_iocb_iter_write
#define extfuse_end_write	kiocb_end_write
#else
static inline struct file *extfuse_open_for(struct file *file,
					    const struct path *path)
{
	return dentry_open(path, file->f_flags, current_cred());
}

static inline int extfuse_map_file(struct file *backing_file,
				   struct vm_area_struct *vma,
				   const struct cred *cred)
{
	const struct cred *old_cred;
	int err;

	if (!backing_file->f_op->mmap)
		return -ENODEV;

	vma_set_file(vma, backing_file);
	old_cred = override_creds(cred);
	err = call_mmap(backing_file, vma);
	revert_creds(old_cred);
	return err;
}

static inline void extfuse_end_write(struct kiocb *iocb)
{
	struct super_block *sb = file_inode(iocb->ki_filp)->i_sb;

	__sb_writers_acquired(sb, SB_FREEZE_WRITE);
	sb_end_write(sb);
}

/* After -EIOCBQUEUED, no freeze can begin until extfuse_end_write() */
static inline ssize_t extfuse_submit_write(struct file *file,
					   struct kiocb *iocb,
					   struct iov_iter *from)
{
	struct super_block *sb = file_inode(file)->i_sb;
	ssize_t ret;

	sb_start_write(sb);
	__sb_writers_release(sb, SB_FREEZE_WRITE);
	ret = vfs_iocb_iter_write(file, iocb, from);
	if (ret != -EIOCBQUEUED)
		extfuse_end_write(iocb);
	return ret;
}
#endif

#if !EXTFUSE_SINCE(6, 5)
static inline ssize_t vfs_splice_read(struct file *in, loff_t *ppos,
				      struct pipe_inode_info *pipe, size_t len,
				      unsigned int flags)
{
	if (!in->f_op->splice_read)
		return -EINVAL;
	return rw_verify_area(READ, in, ppos, len) ?:
	       in->f_op->splice_read(in, ppos, pipe, len, flags);
}
#endif

/* FUSE */

#if !EXTFUSE_SINCE(6, 6)
#define FUSE_STATX	52
#endif

static inline void extfuse_refuse_acls(struct super_block *sb)
{
	/* FUSE sets this on every mount, only to apply the umask by itself */
	sb->s_flags &= ~SB_POSIXACL;
#if !EXTFUSE_SINCE(6, 2)
	sb->s_xattr = fuse_no_acl_xattr_handlers;
#endif
}

/* Later stable releases can leave out the room for FUSE_RELEASE */
static inline struct fuse_file *extfuse_fuse_file_alloc(struct fuse_mount *fm)
{
	struct fuse_file *(*plain)(struct fuse_mount *fm);
	struct fuse_file *(*choosing)(struct fuse_mount *fm, bool release);
	void *alloc = fuse_file_alloc;

	plain = alloc;
	choosing = alloc;
	return __same_type(&fuse_file_alloc, plain) ? plain(fm) :
						      choosing(fm, false);
}

/* Later stable releases also take a count of evictions, which can be left out */
static inline struct inode *extfuse_fuse_iget(struct super_block *sb, u64 nodeid,
					      struct fuse_attr *attr)
{
	struct inode *(*plain)(struct super_block *sb, u64 nodeid, int generation,
			       struct fuse_attr *attr, u64 valid, u64 version);
	struct inode *(*counting)(struct super_block *sb, u64 nodeid,
				  int generation, struct fuse_attr *attr,
				  u64 valid, u64 version, u64 evict_ctr);
	void *iget = fuse_iget;

	plain = iget;
	counting = iget;
	return __same_type(&fuse_iget, plain) ? plain(sb, nodeid, 0, attr, 0, 0) :
			counting(sb, nodeid, 0, attr, 0, 0, 0);
}

static inline int extfuse_lookup_name(struct inode *dir,
				      const struct qstr *name,
				      struct fuse_entry_out *outarg,
				      struct inode **inode)
{
#if __has_include("linux/android_fuse.h")
	/* Without the dentry, the server cannot make this a FUSE-BPF inode */
	return fuse_lookup_name(dir->i_sb, get_node_id(dir), name, outarg, NULL,
				inode);
#else
	return fuse_lookup_name(dir->i_sb, get_node_id(dir), name, outarg, inode);
#endif
}

static inline bool extfuse_uses_fuse_bpf(struct inode *inode)
{
#ifdef CONFIG_FUSE_BPF
	return get_fuse_inode(inode)->backing_inode || get_fuse_inode(inode)->bpf;
#else
	return false;
#endif
}

/* BPF */

#ifndef __bpfcall
#define __bpfcall	__nocfi
#endif

#ifndef __bpf_kfunc
#define __bpf_kfunc	__used noinline
#endif

#ifndef __bpf_kfunc_start_defs
#define __bpf_kfunc_start_defs()					\
	__diag_push();							\
	__diag_ignore_all("-Wmissing-prototypes", "BTF declares kfuncs")
#define __bpf_kfunc_end_defs()	__diag_pop()
#endif

#ifndef BTF_KFUNCS_START
#define BTF_KFUNCS_START	BTF_SET8_START
#define BTF_KFUNCS_END		BTF_SET8_END
#endif

/*
 * 6.1 does not count a struct_ops context as trusted.  It still takes only a
 * kernel pointer of that type, and a program can come by no other.
 */
#if EXTFUSE_SINCE(6, 2)
#define EXTFUSE_KF_TRUSTED	KF_TRUSTED_ARGS
#else
#define EXTFUSE_KF_TRUSTED	0
#endif

#if EXTFUSE_SINCE(6, 10)
#define extfuse_base_func_proto	bpf_base_func_proto
#else
static inline const struct bpf_func_proto *
extfuse_base_func_proto(enum bpf_func_id id, const struct bpf_prog *prog)
{
	if (id == BPF_FUNC_get_current_pid_tgid)
		return &bpf_get_current_pid_tgid_proto;
	return bpf_base_func_proto(id);
}
#endif

/* The parameters of ->reg() and ->unreg() */
#if EXTFUSE_SINCE(6, 11)
#define EXTFUSE_REG_PARAMS(kdata)	void *kdata, struct bpf_link *link
#else
#define EXTFUSE_REG_PARAMS(kdata)	void *kdata
#endif

/* Members of struct bpf_struct_ops.  In 6.1 no such program can be sleepable. */
#if EXTFUSE_SINCE(6, 9)
#define extfuse_prog_sleepable(prog)	((prog)->sleepable)
#define EXTFUSE_LATER_OPS(check, stubs) \
	.check_member = (check), .cfi_stubs = (stubs), .owner = THIS_MODULE
#elif EXTFUSE_SINCE(6, 3)
#define extfuse_prog_sleepable(prog)	((prog)->aux->sleepable)
#define EXTFUSE_LATER_OPS(check, stubs)	.check_member = (check)
#else
#define extfuse_prog_sleepable(prog)	((prog)->aux->sleepable)
#define EXTFUSE_LATER_OPS(check, stubs)	.check_member = NULL
#endif

/* Before 6.9, kernel/bpf/bpf_struct_ops_types.h lists the type instead */
#if !EXTFUSE_SINCE(6, 9)
#define register_bpf_struct_ops(st_ops, type)	0
#endif

#endif /* _FS_FUSE_EXTFUSE_COMPAT_H */
