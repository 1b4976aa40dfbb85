# SPDX-License-Identifier: Apache-2.0
"""The patched fs/fuse, built as a module that replaces the stock kernel's built-in driver."""

import re
import sys
from pathlib import Path

from tools import cache, linux, paths, series
from tools.process import JOBS, DevError, progress, run

# Read in place of fs/fuse/Makefile. The built-in driver owns the name and the exported symbols.
_KBUILD = """\
include $(src)/Makefile
obj-y :=
obj-m := fuse_ext.o
fuse_ext-y := $(fuse-y)
ccflags-y += -Werror -D__DISABLE_EXPORTS
ccflags-$(CONFIG_FUSE_EXTFUSE) += -DCONFIG_FUSE_EXTFUSE=1
LINUXINCLUDE := -I$(src)/../../include -I$(src)/../../include/uapi $(LINUXINCLUDE)
"""


def path(*, extfuse: bool = True) -> Path:
    return paths.out_dir() / ("kernel" if extfuse else "kernel-extfuse-off") / "fuse_ext.ko"


def build(*, extfuse: bool = True) -> None:
    """Brings path() up to date. The caller holds the lock on the output directory."""
    module = path(extfuse=extfuse)
    headers = linux.headers()
    tree = module.parent / headers.name.removeprefix("linux-headers-")

    def compile_module() -> None:
        with progress(f"building the FUSE driver{'' if extfuse else ' without ExtFUSE'}"):
            _update_sources(tree)
            linked = tree / "fs/fuse" / module.name
            # An interrupted build can leave it linked but without BTF.
            linked.unlink(missing_ok=True)
            make = ["make", "-s", f"-j{JOBS}", "-C", str(headers), f"M={linked.parent}", "W=1"]
            make += [f"CONFIG_FUSE_EXTFUSE={'y' if extfuse else 'n'}", "modules"]
            output = run(make, failure="the FUSE driver does not compile")
            # kernel-doc, objtool, modpost and resolve_btfids warn and still succeed.
            if "warn" in output.lower():
                raise DevError("the FUSE driver builds with warnings", output)
            sys.stderr.write(output)
            stripped = module.with_suffix(".new")
            run(["strip", "--strip-debug", "-o", stripped, linked])
            stripped.replace(module)

    patches = [patch.read_bytes() for patch in series.patches(linux.DEFAULT_VERSION)]
    key = cache.digest(headers, _KBUILD, series.new_files(), patches)
    cache.if_changed(module.with_suffix(".stamp"), key, compile_module)


def _update_sources(tree: Path) -> None:
    version = linux.DEFAULT_VERSION
    pristine = series.pristine_tree(version)
    patched = series.patched_tree(pristine, version)
    # Other headers must be those that Debian built its kernel with.
    files = {n: c for n, c in patched.items() if n.startswith("fs/fuse/") or c != pristine.get(n)}
    files["fs/fuse/Kbuild"] = _KBUILD.encode()
    # The boot option that disables the built-in driver's init function would match ours by name.
    files["fs/fuse/inode.c"] = re.sub(rb"\bfuse_init\b", b"fuse_ext_init", files["fs/fuse/inode.c"])
    series.replace_files(tree, files)
