# SPDX-License-Identifier: Apache-2.0
"""The cost of a file does not grow with its directory. pytest -s shows the figures."""

import pytest

from tools import apt

# The first is only to warm the caches.
COUNTS = "100 5000 50000"


@pytest.mark.full
@pytest.mark.parametrize("lower", ["plain", "casefolded"])
def test_ten_times_the_files_cost_about_ten_times_the_instructions(guest, tier, lower):
    apt.install(["python3"])
    fold = "format_casefolded_without_scans" if lower == "casefolded" else ":"
    workload = f"as 10057 /usr/bin/python3 -IS large_directory.py $own {COUNTS}"
    output = guest(f"{fold}; start {tier}; {workload}", count=True)

    _, few, many = ([int(field) for field in line.split()] for line in output.splitlines())
    ratios = [large / small for small, large in zip(few, many, strict=True)]
    total = sum(many) / sum(few)
    print(f"\n{tier}, {lower}: create, list, delete", *(f"{ratio:.1f}" for ratio in ratios), end="")
    print(f"; all {total:.1f}; {sum(many) // 50000} instructions a file")
    assert 8 < total < 12
    assert max(ratios) < 15
