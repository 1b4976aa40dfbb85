# SPDX-License-Identifier: Apache-2.0
from sdcardfs_perf.table import Cost, side_by_side


def test_tiers_stand_beside_the_baseline():
    costs = {
        "ext4": {"OBB, cold": Cost(200_000_000), "loose, warm": Cost(50_040_000)},
        "bpf": {"loose, warm": Cost(52_542_000, 0), "OBB, cold": Cost(202_000_000, 7)},
        "none": {"OBB, cold": Cost(2_500_000_000, 12345), "loose, warm": Cost(100_080_000, 900)},
    }
    assert side_by_side(costs, "ext4").splitlines() == [
        "            | ext4   | bpf                 | none",
        "workload    | Minstr | Minstr  ratio  reqs |  Minstr   ratio    reqs",
        "----------- | ------ | ------------------- | -----------------------",
        "OBB, cold   |  200.0 |  202.0  1.01x     7 | 2,500.0  12.50x  12,345",
        "loose, warm |   50.0 |   52.5  1.05x     0 |   100.1   2.00x     900",
    ]


def test_a_long_title_widens_its_group_and_no_daemon_is_not_zero():
    costs = {"a long baseline": {"w": Cost(1_000_000)}, "bind": {"w": Cost(1_000_000)}}
    assert side_by_side(costs, "a long baseline").splitlines() == [
        "         | a long baseline | bind",
        "workload |          Minstr | Minstr  ratio  reqs",
        "-------- | --------------- | -------------------",
        "w        |             1.0 |    1.0  1.00x     -",
    ]
