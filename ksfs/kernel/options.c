// SPDX-License-Identifier: GPL-2.0
/* Mount options. */

#include <linux/cred.h>
#include <linux/seq_file.h>

#include "ksfs_i.h"

#define KSFS_DEFAULT_MEMORY_MIB		256
#define KSFS_MAX_MEMORY_MIB		2048
#define KSFS_DEFAULT_BUDGET_SECONDS	10
#define KSFS_MAX_BUDGET_SECONDS		3600

enum { OPT_DRIVER, OPT_UID, OPT_GID, OPT_FMASK, OPT_DMASK, OPT_MEMORY, OPT_BUDGET };

const struct fs_parameter_spec ksfs_parameters[] = {
	fsparam_string("driver", OPT_DRIVER),
	fsparam_u32("uid", OPT_UID),
	fsparam_u32("gid", OPT_GID),
	fsparam_u32oct("fmask", OPT_FMASK),
	fsparam_u32oct("dmask", OPT_DMASK),
	fsparam_u32("memory", OPT_MEMORY),
	fsparam_u32("budget", OPT_BUDGET),
	{}
};

void ksfs_default_options(struct ksfs_options *options)
{
	options->uid = current_uid();
	options->gid = current_gid();
	options->fmask = current_umask();
	options->dmask = current_umask();
	options->memory_mib = KSFS_DEFAULT_MEMORY_MIB;
	options->budget_seconds = KSFS_DEFAULT_BUDGET_SECONDS;
}

int ksfs_parse_param(struct fs_context *fc, struct fs_parameter *param)
{
	struct ksfs_options *options = fc->fs_private;
	struct fs_parse_result result;
	int option = fs_parse(fc, ksfs_parameters, param, &result);
	bool good;

	switch (option) {
	case OPT_DRIVER:
		good = strscpy_pad(options->driver, param->string, sizeof(options->driver)) > 0;
		break;
	case OPT_UID:
		options->uid = make_kuid(current_user_ns(), result.uint_32);
		good = uid_valid(options->uid);
		break;
	case OPT_GID:
		options->gid = make_kgid(current_user_ns(), result.uint_32);
		good = gid_valid(options->gid);
		break;
	case OPT_FMASK:
		options->fmask = result.uint_32;
		good = result.uint_32 <= 0777;
		break;
	case OPT_DMASK:
		options->dmask = result.uint_32;
		good = result.uint_32 <= 0777;
		break;
	case OPT_MEMORY:
		options->memory_mib = result.uint_32;
		good = result.uint_32 && result.uint_32 <= KSFS_MAX_MEMORY_MIB;
		break;
	case OPT_BUDGET:
		options->budget_seconds = result.uint_32;
		good = result.uint_32 && result.uint_32 <= KSFS_MAX_BUDGET_SECONDS;
		break;
	default:
		return option;
	}
	return good ? 0 : invalfc(fc, "bad value for %s", param->key);
}

int ksfs_show_options(struct seq_file *seq, struct dentry *root)
{
	const struct ksfs_options *options = &ksfs_mount(root->d_sb)->options;

	seq_printf(seq, ",driver=%s,uid=%u,gid=%u,fmask=%04o,dmask=%04o,memory=%u,budget=%u",
		   options->driver, from_kuid_munged(&init_user_ns, options->uid),
		   from_kgid_munged(&init_user_ns, options->gid), options->fmask, options->dmask,
		   options->memory_mib, options->budget_seconds);
	return 0;
}
