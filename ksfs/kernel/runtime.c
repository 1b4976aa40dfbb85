// SPDX-License-Identifier: GPL-2.0
/* An instance of a driver: its memory, its stack, its budget and its end. */

#include <linux/mm.h>
#include <linux/sched/mm.h>
#include <linux/sched/signal.h>
#include <linux/sched/task_stack.h>
#include <linux/sizes.h>
#include <linux/vmalloc.h>

#include "ksfs_i.h"

#define KSFS_STEPS_PER_YIELD	16384
/* A request gets another budget for each so many bytes that it allocates or frees. */
#define KSFS_BYTES_PER_BUDGET	(16ULL * SZ_1G)

/*
 * The driver gets the same stack whoever calls it. The reserve is for the last
 * two frames, which Kbuild limits to 1 KiB each, and for the block layer.
 */
#define KSFS_DRIVER_STACK	(THREAD_SIZE * 3 / 8)
#define KSFS_STACK_RESERVE	(THREAD_SIZE * 7 / 16)

struct workqueue_struct *ksfs_workqueue;

/* Fails the mount for good, and returns the error of all its later calls. In any context. */
int ksfs_fail(struct super_block *sb, const char *format, ...)
{
	struct ksfs_mount *mount = ksfs_mount(sb);
	struct va_format cause;
	va_list args;

	if (xchg(&mount->failed, 1))
		return -EIO;
	va_start(args, format);
	cause.fmt = format;
	cause.va = &args;
	pr_err("ksfs (%s): the %s mount has failed: %pV\n", sb->s_id, mount->options.driver,
	       &cause);
	va_end(args);
	return -EIO;
}

u32 ksfs_vm_trap(struct ksfs_vm *vm, enum wasm_trap trap, const char *function)
{
	static const char * const causes[] = {
		[WASM_TRAP_BOUNDS]	= "access out of bounds",
		[WASM_TRAP_DIVISION]	= "division by zero or overflow",
		[WASM_TRAP_STACK]	= "stack overflow",
		[WASM_TRAP_CALL]	= "bad indirect call",
		[WASM_TRAP_ABORT]	= "abort",
	};

	vm->trapped = true;
	ksfs_fail(ksfs_vm_mount(vm)->sb, "%s in %s", causes[trap], function);
	return 0;
}
EXPORT_SYMBOL_GPL(ksfs_vm_trap);

static s64 ksfs_cpu_time(void)
{
	return READ_ONCE(current->se.sum_exec_runtime);
}

/*
 * Returns whether the driver may go on. A fatal signal stops it only while it
 * mounts. Later the volume would be left half changed, and any app that was
 * killed would take the mount from the others.
 */
bool ksfs_vm_yield(struct ksfs_vm *vm, const char *function)
{
	struct ksfs_mount *mount = ksfs_vm_mount(vm);

	cond_resched();
	if (ksfs_cpu_time() > mount->deadline)
		ksfs_fail(mount->sb, "over budget in %s", function);
	else if (!mount->mounted && fatal_signal_pending(current))
		ksfs_fail(mount->sb, "killed in %s", function);
	vm->fuel = KSFS_STEPS_PER_YIELD;
	vm->trapped = ksfs_failed(mount->sb);
	return !vm->trapped;
}
EXPORT_SYMBOL_GPL(ksfs_vm_yield);

/* Maps the old pages anew, with more behind them. Nothing is copied. */
static int ksfs_vm_back(struct ksfs_mount *mount, u64 size)
{
	unsigned long count = size >> PAGE_SHIFT, i;
	struct page **pages;
	void *memory;

	pages = kvmalloc_array(count, sizeof(*pages), GFP_KERNEL | __GFP_NOWARN);
	if (!pages)
		return -ENOMEM;
	for (i = 0; i < mount->nr_pages; i++)
		pages[i] = mount->pages[i];
	for (; i < count; i++) {
		pages[i] = alloc_page(GFP_KERNEL | __GFP_ZERO | __GFP_RETRY_MAYFAIL | __GFP_NOWARN);
		if (!pages[i])
			goto free;
		cond_resched();
	}
	memory = vmap(pages, count, VM_MAP, PAGE_KERNEL);
	if (!memory)
		goto free;

	vunmap(mount->vm.memory);
	kvfree(mount->pages);
	mount->vm.memory = memory;
	mount->pages = pages;
	mount->nr_pages = count;
	return 0;

free:
	while (i-- > mount->nr_pages)
		__free_page(pages[i]);
	kvfree(pages);
	return -ENOMEM;
}

static int ksfs_vm_resize(struct ksfs_mount *mount, u64 size)
{
	u64 cap = min((u64)mount->options.memory_mib * SZ_1M,
		      (u64)mount->driver->max_pages * WASM_PAGE_SIZE);

	/* With room to spare, or growing page by page would take quadratic time. */
	if (size > cap || (size > mount->nr_pages << PAGE_SHIFT &&
			   ksfs_vm_back(mount, min(PAGE_ALIGN(size + size / 8), cap)))) {
		if (__ratelimit(&mount->log_limit))
			pr_warn("ksfs (%s): the driver is refused %llu KiB of memory; memory=%u\n",
				mount->sb->s_id, size / SZ_1K, mount->options.memory_mib);
		return -ENOMEM;
	}
	mount->vm.size = size;
	return 0;
}

u32 ksfs_vm_grow(struct ksfs_vm *vm, u32 pages)
{
	u64 size = vm->size;

	/* A refusal can be slow. */
	vm->fuel = 0;
	if (ksfs_vm_resize(ksfs_vm_mount(vm), size + (u64)pages * WASM_PAGE_SIZE))
		return -1;
	return size / WASM_PAGE_SIZE;
}
EXPORT_SYMBOL_GPL(ksfs_vm_grow);

struct ksfs_call {
	struct work_struct work;
	struct ksfs_mount *mount;
	ksfs_export_t function;
	s64 budget;
	u32 result;
};

static void ksfs_vm_call(struct work_struct *work)
{
	struct ksfs_call *call = container_of(work, struct ksfs_call, work);
	struct ksfs_mount *mount = call->mount;
	/* Reclaim would come back for the lock, to forget an inode. */
	unsigned int flags = memalloc_nofs_save();

	mount->vm.stack_limit = current_stack_pointer - KSFS_DRIVER_STACK;
	mount->vm.fuel = KSFS_STEPS_PER_YIELD;
	mount->deadline = ksfs_cpu_time() + call->budget;
	call->result = call->function(&mount->vm, 0);
	mount->spent = call->budget - (mount->deadline - ksfs_cpu_time());
	memalloc_nofs_restore(flags);
}

/*
 * Calls an export, on a worker's stack if this one is too full. The caller
 * holds mount->lock, and checks ksfs_failed() before and after.
 */
u32 ksfs_vm_run(struct ksfs_mount *mount, ksfs_export_t function, u64 resized)
{
	unsigned long room = current_stack_pointer - (unsigned long)end_of_stack(current);
	u64 extra = min(resized, mount->device_size) / KSFS_BYTES_PER_BUDGET;
	struct ksfs_call call = {
		.mount = mount,
		.function = function,
		.budget = ksfs_budget(mount) * (1 + min_t(u64, extra, U16_MAX)),
	};

	if (room >= KSFS_DRIVER_STACK + KSFS_STACK_RESERVE) {
		ksfs_vm_call(&call.work);
	} else {
		INIT_WORK_ONSTACK(&call.work, ksfs_vm_call);
		queue_work(ksfs_workqueue, &call.work);
		flush_work(&call.work);
		destroy_work_on_stack(&call.work);
	}
	return call.result;
}

int ksfs_vm_create(struct ksfs_mount *mount)
{
	int err = ksfs_vm_resize(mount, (u64)mount->driver->min_pages * WASM_PAGE_SIZE);

	if (err)
		return err;
	mutex_lock(&mount->lock);
	mount->buffer = ksfs_vm_run(mount, mount->driver->start, 0);
	mutex_unlock(&mount->lock);
	/* The memory never shrinks, so one check will do. */
	if (!IS_ALIGNED(mount->buffer, __alignof__(struct ksfs_buffer)) ||
	    mount->buffer + sizeof(struct ksfs_buffer) > mount->vm.size)
		return ksfs_fail(mount->sb, "false address of the buffer");
	return ksfs_failed(mount->sb) ? -EIO : 0;
}

void ksfs_vm_destroy(struct ksfs_mount *mount)
{
	vunmap(mount->vm.memory);
	while (mount->nr_pages)
		__free_page(mount->pages[--mount->nr_pages]);
	kvfree(mount->pages);
}
