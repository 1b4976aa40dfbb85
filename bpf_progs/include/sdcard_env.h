/* SPDX-License-Identifier: (GPL-2.0 OR Apache-2.0) */
/*
 * How the rules look up facts (see struct sdcard_fact): in a BPF map in the
 * kernel, or in the daemon's own tables.
 */
#ifndef SDCARD_ENV_H
#define SDCARD_ENV_H

#include "sdcard_policy.h"

/* Whoever includes this file defines the structure and the three functions */
struct sdcard_env;
/* The value of @fact, zero if it has none, or SDCARD_UNKNOWN */
static __u32 sdcard_env_fact(struct sdcard_env *env, struct sdcard_fact fact);
static bool sdcard_env_in_group(struct sdcard_env *env, __u32 gid);
/* A refusal rests on @fact, for which MediaProvider may have a newer value */
static void sdcard_env_doubt(struct sdcard_env *env, struct sdcard_fact fact);

static __sdcard_inline __u32 sdcard_ask(struct sdcard_env *env,
					enum sdcard_table table, __u64 name,
					__u32 uid)
{
	struct sdcard_fact fact = { .name = name, .uid = uid, .table = table };

	return sdcard_env_fact(env, fact);
}

#endif /* SDCARD_ENV_H */
