/* SPDX-License-Identifier: GPL-2.0 */
/*
 * WebAssembly's instructions, for the code that wasm2kernel writes. These
 * macros hold every check that keeps that code in its sandbox.
 *
 * A trap sets vm->trapped and returns, and each caller tests the flag and
 * returns in turn. With no longjmp(), kCFI, the shadow call stack and KASAN see
 * only ordinary calls.
 */
#ifndef _KSFS_WASM_OPS_H
#define _KSFS_WASM_OPS_H

#define WASM_PAGE_SIZE		65536
#define WASM_MAX_GLOBALS	16
/* Keeps within the shadow call stack, whose frames the stack pointer does not show. */
#define WASM_MAX_DEPTH		100
#define WASM_BYTES_PER_STEP	16

enum wasm_trap {
	WASM_TRAP_BOUNDS,
	WASM_TRAP_DIVISION,
	WASM_TRAP_STACK,
	WASM_TRAP_CALL,
	WASM_TRAP_ABORT,
};

struct ksfs_vm {
	u8 *memory;
	u64 size;
	unsigned long stack_limit;
	/* Steps until the next ksfs_vm_yield(). */
	long fuel;
	bool trapped;
	u64 globals[WASM_MAX_GLOBALS];
};

u32 __cold ksfs_vm_trap(struct ksfs_vm *vm, enum wasm_trap trap, const char *function);
bool ksfs_vm_yield(struct ksfs_vm *vm, const char *function);
u32 ksfs_vm_grow(struct ksfs_vm *vm, u32 pages);

#define WASM_LOCALS							\
	u8 *memory = vm->memory;					\
	u64 size = vm->size

#define WASM_TRAPS							\
trap_bounds:	return ksfs_vm_trap(vm, WASM_TRAP_BOUNDS, __func__);	\
trap_division:	return ksfs_vm_trap(vm, WASM_TRAP_DIVISION, __func__);	\
trap_stack:	return ksfs_vm_trap(vm, WASM_TRAP_STACK, __func__);	\
trap_abort:	return ksfs_vm_trap(vm, WASM_TRAP_ABORT, __func__)

#define WASM_TRAP_IF(condition, label) ({ if (unlikely(condition)) goto label; })

#define WASM_SPEND(steps) ({						\
	vm->fuel -= (steps);						\
	if (unlikely(vm->fuel < 0) && !ksfs_vm_yield(vm, __func__))	\
		return 0;						\
})

#define WASM_STEP() WASM_SPEND(1)

#define WASM_ENTER() ({							\
	WASM_TRAP_IF(depth > WASM_MAX_DEPTH, trap_stack);		\
	WASM_TRAP_IF(current_stack_pointer < vm->stack_limit, trap_stack); \
	WASM_STEP();							\
})

/* After a call, which may have trapped, or moved the memory by growing it. */
#define WASM_RETURNED() ({						\
	if (unlikely(vm->trapped))					\
		return 0;						\
	memory = vm->memory;						\
	size = vm->size;						\
})

/* All three numbers have 32 bits, so their sum does not wrap. */
#define WASM_RANGE(address, offset, length) ({				\
	WASM_TRAP_IF((u64)(address) + (offset) + (length) > size, trap_bounds); \
	memory + (address) + (offset);					\
})

#define WASM_CELL(type, address, offset)				\
	(((struct { type value; } __packed *)WASM_RANGE(address, offset, sizeof(type)))->value)

#define WASM_COPY(to, from, length) ({					\
	u8 *target = WASM_RANGE(to, 0, length);				\
	u8 *source = WASM_RANGE(from, 0, length);			\
									\
	memmove(target, source, length);				\
	WASM_SPEND((length) / WASM_BYTES_PER_STEP);			\
})

#define WASM_FILL(to, byte, length) ({					\
	u8 *target = WASM_RANGE(to, 0, length);				\
									\
	memset(target, (u8)(byte), length);				\
	WASM_SPEND((length) / WASM_BYTES_PER_STEP);			\
})

#define WASM_INIT(to, data) ({						\
	u8 *target = WASM_RANGE(to, 0, sizeof(data));			\
									\
	memcpy(target, data, sizeof(data));				\
})

#define WASM_DIV_U(bits, a, b) ({ WASM_TRAP_IF(!(b), trap_division); (a) / (b); })
#define WASM_REM_U(bits, a, b) ({ WASM_TRAP_IF(!(b), trap_division); (a) % (b); })

/* The smallest number divided by -1 is a fault on x86, even for the remainder. */
#define WASM_DIV_S(bits, a, b) ({					\
	WASM_TRAP_IF(!(b), trap_division);				\
	WASM_TRAP_IF((a) == (u##bits)1 << ((bits) - 1) && (s##bits)(b) == -1, trap_division); \
	(s##bits)(a) / (s##bits)(b);					\
})

#define WASM_REM_S(bits, a, b) ({					\
	WASM_TRAP_IF(!(b), trap_division);				\
	(s##bits)(b) == -1 ? 0 : (s##bits)(a) % (s##bits)(b);		\
})

#define WASM_SHL(bits, a, b)	((a) << ((b) % (bits)))
#define WASM_SHR_U(bits, a, b)	((a) >> ((b) % (bits)))
#define WASM_SHR_S(bits, a, b)	((s##bits)(a) >> ((b) % (bits)))
#define WASM_ROTL(bits, a, b)	(WASM_SHL(bits, a, b) | WASM_SHR_U(bits, a, -(b)))
#define WASM_ROTR(bits, a, b)	(WASM_SHR_U(bits, a, b) | WASM_SHL(bits, a, -(b)))
#define WASM_CLZ(bits, a)	((a) ? __builtin_clzll(a) - (64 - (bits)) : (bits))
#define WASM_CTZ(bits, a)	((a) ? __builtin_ctzll(a) : (bits))
#define WASM_POPCNT(bits, a)	hweight##bits(a)

#endif /* _KSFS_WASM_OPS_H */
