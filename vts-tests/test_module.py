# SPDX-License-Identifier: Apache-2.0
"""The VTS module with nothing but what Android.bp packs. Two boots; needs ./dev build."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

from tools import paths

TEST = "vts_sdcardfs_ext_test"


@pytest.fixture(scope="module")
def run_module(tmp_path_factory):
    module = tmp_path_factory.mktemp("module")
    blueprint = Path(__file__).with_name("Android.bp").read_text()
    lists = "".join(re.findall(r"data(?:_bins)?: \[[^]]*", blueprint))
    for name in (TEST, *re.findall(r'":?(.*?)"', lists)):
        built = "etc/bpf/sdcardfsExt.bpf" if name == "sdcardfs_ext_bpf_object" else f"bin/{name}"
        shutil.copy(paths.out_dir() / built, module)

    def run(*guest):
        script = f"""
            cp -r {module} /data/local/tmp/module && chmod 755 /data/local/tmp/module || exit
            for tier in bpf passthrough; do
                env -i PATH=/usr/bin:/usr/sbin SDCARDFS_EXT_EXPECTED_ACCEL=$tier \\
                    /data/local/tmp/module/{TEST} --gtest_filter='BootedTest.*:RefusalsTest.*/bpf*'
                echo "expecting $tier: status $?"
            done"""
        command = [paths.ROOT / "dev", "vm", "--no-build", "--cpus", "1", *guest]
        command += ["--", "sh", "-c", script]
        return subprocess.run(
            command, cwd=module, capture_output=True, text=True, check=True
        ).stdout

    return run


def test_passes_on_the_patched_kernel_and_loads_its_own_programs(run_module):
    output = run_module("--no-loader")
    assert "expecting bpf: status 0" in output, output
    assert "SKIPPED" not in output, output


def test_fails_on_the_stock_kernel_if_the_product_expects_bpf(run_module):
    output = run_module("--kernel", "stock")
    assert "expecting bpf: status 1" in output, output
    assert len(re.findall("the product expects the bpf tier.*kernel has no ExtFUSE", output)) == 2
    assert "expecting passthrough: status 0" in output, output
