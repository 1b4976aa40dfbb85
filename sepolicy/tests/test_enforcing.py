# SPDX-License-Identifier: Apache-2.0
"""The shipped rules with SELinux enforcing. One boot of the guest; needs ./dev build."""

import json
import re
import subprocess

import pytest

from sepolicy.tests import policy
from tools import apt, paths
from tools.process import DevError

STAGES = ("loader", "bpf", "passthrough", "none", "views", "adb", "bugreport")

# The daemon goes on without these locks, so the denial is all that shows.
LOCKS = "allow sdcardd { storage_file storage_stub_file }:dir"

# For the start of each rule, a stage that cannot pass without it.
NEEDED_BY = {
    "allow bpfloader sysfs_sdcardfs_ext_btf:file": "loader",
    "allow sdcardctl sdcardd:unix_stream_socket": "none",
    "allow sdcardctl { fuse mnt_sdcardfs_ext_file mnt_user_file storage_file }:dir": "none",
    "allow sdcardctl { mnt_user_file storage_file }:lnk_file": "adb",
    "allow sdcardctl { adbd shell }:fd": "adb",
    "allow sdcardctl adbd:unix_stream_socket": "adb",
    "allow sdcardctl devpts:chr_file": "adb",
    "allow sdcardctl shell:fifo_file": "adb",
    "allow sdcardctl shell_data_file:file": "adb",
    "allow sdcardctl dumpstate:fd": "bugreport",
    "allow sdcardd labeledfs:filesystem": "bugreport",
    "allow sdcardd self:capability": "bpf",
    "allow sdcardd appdomain:dir": "none",
    "allow sdcardd appdomain:file": "none",
    "allow sdcardd domain:fd": "passthrough",
    "allow sdcardd fuse:dir": "none",
    "allow sdcardd media_rw_data_file:dir": "none",
    "allow sdcardd media_userdir_file:dir": "views",
    "allow sdcardd mnt_sdcardfs_ext_file:dir": "none",
    "allow sdcardd mnt_user_file:dir": "none",
    "allow sdcardd sdcardfs_ext_config_file:dir": "none",
    "allow sdcardd sdcardfs_ext_config_file:file": "none",
    "allow sdcardd sdcardfs_ext_data_file:dir": "bpf",
    "allow sdcardd sdcardfs_ext_data_file:file": "bpf",
    LOCKS: "views",
    "allow sdcardd system_data_file:dir": "none",
    "allow sdcardd user_profile_data_file:dir": "none",
    "allow vold mnt_sdcardfs_ext_file:dir": "none",
    "allow vold sdcardfs_ext_config_file:dir": "none",
    "allow vold sdcardfs_ext_config_file:file": "none",
}
NOT_RUN = {
    # For kernels older than the guest's.
    "allow appdomain sdcardd:fd",
}


@pytest.fixture(scope="module", autouse=True)
def _packages():
    apt.install(policy.PACKAGES)


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    work = tmp_path_factory.mktemp("sepolicy")
    shipped = str(policy.build(work / "shipped.bin"))
    runs = [[stage, shipped, stage] for stage in (*STAGES, "trespass")]
    for number, (rule, stage) in enumerate(NEEDED_BY.items()):
        run = [rule, str(policy.build(work / f"{number}.bin", without=rule)), stage]
        # The programs load only once.
        runs.insert(0 if stage == "loader" else len(runs), run)
    contexts = str(policy.file_contexts(work / "file_contexts"))
    plan = work / "plan.json"
    plan.write_text(json.dumps({"policy": shipped, "file_contexts": contexts, "runs": runs}))

    command = [paths.ROOT / "dev", "vm", "--no-build", "--no-loader", "--timeout", "600"]
    command += ["--boot-arg", "security=selinux", "--"]
    command += ["env", f"PYTHONPATH={paths.ROOT}", "python3", "-m", "sepolicy.tests.scenario", plan]
    # The guest shows its working directory, wherever that is.
    guest = subprocess.run(command, cwd=work, stdout=subprocess.PIPE, check=True)
    return json.loads(guest.stdout)


@pytest.mark.parametrize("stage", STAGES)
def test_passes_with_no_denial(results, stage):
    assert results[stage] == {"error": None, "denials": []}


@pytest.mark.parametrize("rule", NEEDED_BY)
def test_fails_without_the_rule(results, rule):
    source, targets, tclass = re.fullmatch(r"allow (\w+) (.*):(\w+)", rule).groups()
    targets = re.sub(r"\w*domain", "untrusted_app", targets.replace("self", source))
    missing = tuple(f"{source} {target}:{tclass} " for target in re.findall(r"\w+", targets))
    assert results[rule]["error"] or rule == LOCKS
    assert any(denial.startswith(missing) for denial in results[rule]["denials"])


def test_every_rule_is_accounted_for():
    rules = re.findall(r"^allow [^:]*:\w+", policy.shipped_rules(), re.MULTILINE)
    assert sorted(rules) == sorted([*NEEDED_BY, *NOT_RUN])


def test_it_is_selinux_that_keeps_apps_out(results):
    assert results["trespass"]["error"] is None
    assert {denial.split(" {")[0] for denial in results["trespass"]["denials"]} == {
        "untrusted_app sdcardd:unix_stream_socket",
        "untrusted_app mnt_sdcardfs_ext_file:dir",
        "untrusted_app sdcardfs_ext_config_file:dir",
        "untrusted_app sdcardfs_ext_data_file:dir",
    }


@pytest.mark.parametrize(
    "rule",
    [
        "allow sdcardd fs_bpf_sdcardfs_ext:file write;",
        "allow shell sdcardd:unix_stream_socket connectto;",
        "allow untrusted_app mnt_sdcardfs_ext_file:dir search;",
        "allow untrusted_app sdcardfs_ext_data_file:file write;",
    ],
)
def test_a_neverallow_refuses(tmp_path, rule):
    with pytest.raises(DevError) as failure:
        policy.build(tmp_path / "policy.bin", adding=rule)
    assert "neverallow" in failure.value.output
