/* SPDX-License-Identifier: ((GPL-2.0 WITH Linux-syscall-note) OR Apache-2.0) */
/*
 * ExtFUSE: BPF extensions for FUSE file systems.
 *
 * See Documentation/filesystems/extfuse.rst.
 */
#ifndef _UAPI_LINUX_EXTFUSE_H
#define _UAPI_LINUX_EXTFUSE_H

#include <linux/ioctl.h>
#include <linux/types.h>

/* A kernel accepts programs and servers of its own and every earlier version */
#define EXTFUSE_VERSION		2

#define EXTFUSE_OPS_NAME_LEN	16
#define EXTFUSE_CONN_WORDS	3
#define EXTFUSE_CONTROL_MAX	256
#define EXTFUSE_NAME_SIZE	256
#define EXTFUSE_OPCODES		64

/* Everything below an inode with this tag has the same tag */
#define EXTFUSE_TAG_INHERIT	(1U << 0)

/**
 * struct extfuse_tag - what a file's place in the backing tree means
 * @id:    opaque to the kernel
 * @kind:  opaque to the kernel
 * @flags: EXTFUSE_TAG_*
 */
struct extfuse_tag {
	__u64	id;
	__u32	kind;
	__u32	flags;
};

/* What a callback returns, if not a negative errno */
enum extfuse_verdict {
	EXTFUSE_SERVER	= 0,	/* leave the answer to the server */
	EXTFUSE_DONE	= 1,	/* allowed, or answered */
	EXTFUSE_BACKING	= 2,	/* ->request(): use the backing inode */
	EXTFUSE_AGAIN	= 3,	/* ->release(): there is more to free */
	EXTFUSE_IF_FOUND = 4,	/* a lookup: as BACKING, but the server gets a miss */
};

/*
 * Added to a verdict of ->gate(), or on an offer: it holds for any inode with the
 * same context, until the next control message.
 */
#define EXTFUSE_KEEP		0x100

/* extfuse_ctx.flags */
#define EXTFUSE_F_EXEC		(1U << 0)
#define EXTFUSE_F_WRITE		(1U << 1)
#define EXTFUSE_F_READ		(1U << 2)
/* From access(2) or chdir(2): no operation follows that has its own check */
#define EXTFUSE_F_QUERY		(1U << 3)
/* The tag is the one that the name would have; there is no inode */
#define EXTFUSE_F_NO_INODE	(1U << 4)
/* Truncation through a file that is open for writing */
#define EXTFUSE_F_FILE		(1U << 5)
/* An offer to use the backing inode, for which no message exists yet */
#define EXTFUSE_F_BACKED	(1U << 6)
/* A change of mode, owner or group */
#define EXTFUSE_F_OWNER		(1U << 7)
/* In an offer on a name: the backing directory ignores case */
#define EXTFUSE_F_FOLDED	(1U << 8)
/* In an offer of FUSE_RENAME: the two files are to change places */
#define EXTFUSE_F_EXCHANGE	(1U << 9)

/*
 * Node ids from here up are the kernel's own, for inodes that it made without the
 * server.  A FUSE_LOOKUP of "." in one asks the server for a node of that file.
 */
#define EXTFUSE_FIRST_OWN_NODE	0xffff000000000000ULL

/**
 * struct extfuse_ctx - the read-only argument of every callback
 * @conn_id:    identifies the connection; never reused
 * @conn_data:  set when binding, and by ->control()
 * @nodeid:     the inode, or its directory under EXTFUSE_F_NO_INODE
 * @tag:        the inode's tag
 * @parent_tag: its directory's tag
 * @opcode:     enum fuse_opcode
 * @flags:      EXTFUSE_F_*
 * @uid:        the caller's fsuid
 * @gid:        the caller's fsgid
 * @type:       the S_IFMT bits of the inode, or of the one to be created
 * @error:      ->reply() only: zero, or the server's negative errno
 * @mode:       the backing inode's permission bits, except for FUSE_LOOKUP
 * @padding:    zero
 * @reserved:   zero
 * @not_plain_data: NULL
 *
 * Fields that do not apply are zero.  Later versions only append.
 */
struct extfuse_ctx {
	__u64			conn_id;
	__u64			conn_data[EXTFUSE_CONN_WORDS];
	__u64			nodeid;
	struct extfuse_tag	tag;
	struct extfuse_tag	parent_tag;
	__u32			opcode;
	__u32			flags;
	__u32			uid;
	__u32			gid;
	__u32			type;
	__s32			error;
	__u32			mode;
	__u32			padding;
	/*
	 * Were it all scalars, the verifier would let kfuncs take a copy on the
	 * program's stack for the context.
	 */
	union {
		__u64		reserved;
		void		*not_plain_data;
	};
};

/* What bpf_extfuse_read() copies from */
enum extfuse_source {
	EXTFUSE_SRC_NAME,
	EXTFUSE_SRC_MESSAGE,
	EXTFUSE_SRC_IN0,
	EXTFUSE_SRC_IN1,
	EXTFUSE_SRC_IN2,
	EXTFUSE_SRC_OUT0,
	EXTFUSE_SRC_OUT1,
	EXTFUSE_SRC_BRANCH,
	EXTFUSE_SRC_BACKING,
};

#define EXTFUSE_ATTR_UID	(1U << 0)
#define EXTFUSE_ATTR_GID	(1U << 1)
#define EXTFUSE_ATTR_MODE	(1U << 2)
#define EXTFUSE_ATTR_NLINK	(1U << 3)

/* Attributes that a program shows in place of the backing inode's */
struct extfuse_attr {
	__u32	valid;
	__u32	uid;
	__u32	gid;
	__u32	mode;
	__u32	nlink;
};

#define EXTFUSE_NEW_UID		(1U << 0)
#define EXTFUSE_NEW_GID		(1U << 1)
#define EXTFUSE_NEW_MODE	(1U << 2)
#define EXTFUSE_NEW_PROJECT	(1U << 3)
/* Whatever a set-group-ID directory or a default ACL would make of them */
#define EXTFUSE_NEW_EXACT_GID	(1U << 4)
#define EXTFUSE_NEW_EXACT_MODE	(1U << 5)
/* FS_XFLAG_PROJINHERIT, for a directory that is given a project */
#define EXTFUSE_NEW_PROJINHERIT	(1U << 6)

/* The header, and eight entries */
#define EXTFUSE_ACL_WORDS	17

/**
 * struct extfuse_new - how the kernel is to make a file or directory
 * @valid:       EXTFUSE_NEW_*
 * @uid:         the fsuid to make it with, in place of the server's
 * @gid:         the fsgid to make it with, in place of the server's
 * @mode:        in place of the caller's mode and umask
 * @project:     its project id
 * @acl_size:    bytes of @default_acl, or zero to leave that as it is inherited
 * @default_acl: a directory's "system.posix_acl_default"
 */
struct extfuse_new {
	__u32	valid;
	__u32	uid;
	__u32	gid;
	__u32	mode;
	__u32	project;
	__u32	acl_size;
	__le32	default_acl[EXTFUSE_ACL_WORDS];
};

/* The most that a program can give for each of the names of a FUSE_RENAME */
#define EXTFUSE_RENAME_KEY_SIZE	32

/* For extfuse_ops.offers */
#define EXTFUSE_OFFER(opcode)	(1ULL << (opcode))

/**
 * struct extfuse_ops - the struct_ops type; every callback is optional
 * @derive:  gives the tag of a name in a directory
 * @gate:    allows or refuses an operation, on cache hits too
 * @request: answers, refuses or routes a request
 * @reply:   sees the server's reply to a request
 * @control: takes a message from the server
 * @release: frees what the programs keep for a connection
 * @version: EXTFUSE_VERSION
 * @name:    what a server binds to; unique
 * @offers:  the operations to offer to @request besides getattr and opens
 */
struct extfuse_ops {
	int (*derive)(struct extfuse_ctx *ctx);
	int (*gate)(struct extfuse_ctx *ctx);
	int (*request)(struct extfuse_ctx *ctx);
	int (*reply)(struct extfuse_ctx *ctx);
	int (*control)(struct extfuse_ctx *ctx);
	int (*release)(struct extfuse_ctx *ctx);
	__u32 version;
	char name[EXTFUSE_OPS_NAME_LEN];
	__u64 offers;
};

/* extfuse_bind.flags: root_fd and root_tag are set */
#define EXTFUSE_BIND_BACKING	(1U << 0)
/* The file system has no POSIX ACLs */
#define EXTFUSE_BIND_NO_ACL	(1U << 1)

/* Callers are checked against the owners and modes that the programs show */
#define EXTFUSE_BIND_SHOWN	(1U << 2)

struct extfuse_bind {
	__u32			version;
	__u32			flags;
	char			name[EXTFUSE_OPS_NAME_LEN];
	__u64			conn_data[EXTFUSE_CONN_WORDS];
	struct extfuse_tag	root_tag;
	__s32			root_fd;
	__u32			padding;
};

/* With the backing tree that was bound, which is layer 0 */
#define EXTFUSE_MAX_LAYERS	64

/* The inode number that a union shows for a file of one of its layers */
#define EXTFUSE_UNION_INO(layer, ino)	((__u64)(layer) << 56 ^ (ino))

/**
 * struct extfuse_layers - more backing trees, which make a union
 * @timeout_ms: for how long a change in a layer may go unnoticed
 * @count:      entries of @root_fds
 * @root_fds:   the roots of layers 1 and up
 */
struct extfuse_layers {
	__u32	timeout_ms;
	__u32	count;
	__s32	root_fds[EXTFUSE_MAX_LAYERS - 1];
};

struct extfuse_control {
	__u32	size;
	__u32	padding;
	__u8	message[EXTFUSE_CONTROL_MAX];
};

struct extfuse_open {
	__u64	nodeid;
	__u32	flags;		/* O_PATH, O_RDONLY, O_WRONLY or O_RDWR */
	__u32	padding;
};

struct extfuse_find {
	__u64	nodeid;		/* the directory's, and on return the entry's */
	char	name[EXTFUSE_NAME_SIZE];
};

/* extfuse_stats.flags: the programs were unregistered */
#define EXTFUSE_STATS_DETACHED	(1U << 0)

/* Operations that ended in the kernel, by enum fuse_opcode */
struct extfuse_stats {
	__u32	flags;
	__u32	padding;
	__u64	served[EXTFUSE_OPCODES];
	__u64	refused[EXTFUSE_OPCODES];
};

#define EXTFUSE_AUDIT_ANY_UID	0xffffffffU

/* extfuse_audit.flags: record only what the gate refuses */
#define EXTFUSE_AUDIT_REFUSALS	(1U << 0)

struct extfuse_audit {
	__u32	uid;
	__u32	flags;
};

/* For extfuse_log.opcodes.  FUSE_SETUPMAPPING stands for mmap(2). */
#define EXTFUSE_LOGGABLE \
	(1ULL << FUSE_LOOKUP | 1ULL << FUSE_ACCESS | 1ULL << FUSE_GETATTR |	\
	 1ULL << FUSE_OPEN | 1ULL << FUSE_READ | 1ULL << FUSE_WRITE |		\
	 1ULL << FUSE_LSEEK | 1ULL << FUSE_FALLOCATE | 1ULL << FUSE_FSYNC |	\
	 1ULL << FUSE_GETLK | 1ULL << FUSE_SETLK |			\
	 1ULL << FUSE_SETUPMAPPING | 1ULL << FUSE_RELEASE |			\
	 1ULL << FUSE_OPENDIR | 1ULL << FUSE_READDIR | 1ULL << FUSE_FSYNCDIR)

/* For extfuse_log.queue_size */
#define EXTFUSE_LOG_MIN		(8U << 10)
#define EXTFUSE_LOG_MAX		(256U << 20)

struct extfuse_log {
	__u64	opcodes;	/* a bit for each enum fuse_opcode to record */
	__u32	uid;		/* or EXTFUSE_AUDIT_ANY_UID */
	__u32	queue_size;	/* in bytes, rounded down to a power of two */
};

/**
 * struct extfuse_event - what is read from an audit descriptor
 * @time:     CLOCK_REALTIME in nanoseconds
 * @dropped:  events lost to a full queue since the one before
 * @opcode:   enum fuse_opcode, or zero if the event only carries @dropped
 * @uid:      the caller's fsuid
 * @pid:      its process, in the pid namespace of the connection
 * @error:    zero, or the negative errno that it was refused with
 * @path_len: bytes that follow: the path in the mount, or none if too long
 * @padding:  zero
 */
struct extfuse_event {
	__u64	time;
	__u64	dropped;
	__u32	opcode;
	__u32	uid;
	__u32	pid;
	__s32	error;
	__u32	path_len;
	__u32	padding;
};

/* ioctls on /dev/fuse, under FUSE_DEV_IOC_MAGIC */
#define EXTFUSE_IOC_MAGIC	229
#define EXTFUSE_IOC_BIND	_IOW(EXTFUSE_IOC_MAGIC, 64, struct extfuse_bind)
#define EXTFUSE_IOC_CONTROL	_IOW(EXTFUSE_IOC_MAGIC, 65, struct extfuse_control)
#define EXTFUSE_IOC_OPEN	_IOW(EXTFUSE_IOC_MAGIC, 66, struct extfuse_open)
#define EXTFUSE_IOC_STATS	_IOR(EXTFUSE_IOC_MAGIC, 67, struct extfuse_stats)
#define EXTFUSE_IOC_AUDIT	_IOW(EXTFUSE_IOC_MAGIC, 68, struct extfuse_audit)
#define EXTFUSE_IOC_FIX		_IOW(EXTFUSE_IOC_MAGIC, 69, __u64) /* a node id */
#define EXTFUSE_IOC_FIND	_IOWR(EXTFUSE_IOC_MAGIC, 70, struct extfuse_find)
#define EXTFUSE_IOC_LAYERS	_IOW(EXTFUSE_IOC_MAGIC, 71, struct extfuse_layers)
#define EXTFUSE_IOC_LOG		_IOW(EXTFUSE_IOC_MAGIC, 72, struct extfuse_log)

/*
 * Questions from the kernel, sent as FUSE_IOCTL requests that carry a struct
 * extfuse_question.  The numbers encode no size, so the same ioctl from a user
 * of the file system arrives without one and cannot pose as the kernel's.
 */
#define EXTFUSE_ASK_GATE	_IO(EXTFUSE_IOC_MAGIC, 80) /* no data */
#define EXTFUSE_ASK_TAG		_IO(EXTFUSE_IOC_MAGIC, 81) /* an extfuse_tag */
#define EXTFUSE_ASK_NAME	_IO(EXTFUSE_IOC_MAGIC, 82) /* [/]name, no NUL */
#define EXTFUSE_ASK_MOVED	_IO(EXTFUSE_IOC_MAGIC, 83) /* no data */

struct extfuse_question {
	char			name[EXTFUSE_NAME_SIZE];
	struct extfuse_ctx	ctx;
};

#endif /* _UAPI_LINUX_EXTFUSE_H */
