/* SPDX-License-Identifier: GPL-2.0 */
/* All that a driver's module sees of the kernel. */
#ifndef _KSFS_WASM_H
#define _KSFS_WASM_H

#include <linux/bitops.h>
#include <linux/build_bug.h>
#include <linux/module.h>
#include <linux/string.h>

#include "wasm_ops.h"

typedef u32 (*ksfs_export_t)(struct ksfs_vm *vm, u32 depth);

struct ksfs_driver {
	const char *name;
	struct module *owner;
	/* In units of WASM_PAGE_SIZE. */
	u32 min_pages;
	u32 max_pages;
	ksfs_export_t start;
	ksfs_export_t handle;
	struct list_head list;
};

int ksfs_register_driver(struct ksfs_driver *driver);
void ksfs_unregister_driver(struct ksfs_driver *driver);

u32 ksfs_import_read(struct ksfs_vm *vm, u32 address, u32 length, u64 offset);
u32 ksfs_import_write(struct ksfs_vm *vm, u32 address, u32 length, u64 offset);
u32 ksfs_import_flush(struct ksfs_vm *vm);
u64 ksfs_import_clock(struct ksfs_vm *vm);
void ksfs_import_log(struct ksfs_vm *vm, u32 address, u32 length);

#define KSFS_DRIVER(_name, _min_pages, _max_pages, _start, _handle)	\
	static struct ksfs_driver driver = {				\
		.name = _name,						\
		.owner = THIS_MODULE,					\
		.min_pages = _min_pages,				\
		.max_pages = _max_pages,				\
		.start = _start,					\
		.handle = _handle,					\
	};								\
	static int __init ksfs_driver_init(void)			\
	{								\
		return ksfs_register_driver(&driver);			\
	}								\
	static void __exit ksfs_driver_exit(void)			\
	{								\
		ksfs_unregister_driver(&driver);			\
	}								\
	module_init(ksfs_driver_init);				\
	module_exit(ksfs_driver_exit);				\
	MODULE_ALIAS("ksfs-" _name);					\
	MODULE_DESCRIPTION("Sandboxed " _name " driver for kSFS");	\
	MODULE_LICENSE("GPL")

#endif /* _KSFS_WASM_H */
