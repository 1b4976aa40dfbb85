# SPDX-License-Identifier: Apache-2.0
"""Other people's figures, to stand beside ours. Theirs are all wall time on their machines."""

EXTFUSE = (
    "Bijlani and Ramachandran, “Extension Framework for File Systems in User space”, "
    "USENIX ATC 2019, Table 7, on a HiKey620"
)
# The game, and (milliseconds, the daemon's peak CPU in per cent)
# with the sdcard daemon as it was and with ExtFUSE.
LAUNCHES = (
    ("Disney Palace Pets, 374 MB", (2235, 20.0), (1766, 2.9)),
    ("Dead Effect, 1.1 GB", (8895, 20.5), (4579, 3.2)),
)

SERIES = "Balsini, cover letter of the FUSE passthrough series, v11, on a RAM disk"
# MiB/s with plain FUSE, with passthrough, and on ext4.
FIO = {
    "fio-read": (471, 1791, 1839),
    "fio-write": (95, 1068, 1322),
    "fio-randread": (25, 860, 1135),
    "fio-randwrite": (76, 813, 1005),
}

STUDY = (
    "Vangoor et al., “Performance and Resource Utilization of FUSE User-Space File Systems”, "
    "ACM TOS 2019, Table 6, optimised Stackfs on an SSD"
)
# Throughput, in per cent more than ext4's.
_BY_IO_SIZE = {
    "seq-rd-1th-1f": (-0.9, 0.3, 1.7, -0.3),
    "seq-rd-32th-1f": (2.1, 2.2, 2.0, -0.4),
    "seq-rd-32th-32f": (-0.2, -1.8, -0.2, -2.1),
    "rnd-rd-1th-1f": (-39.8, -25.2, -12.4, -1.5),
    "rnd-rd-32th-1f": (-27.6, -1.9, -2.6, -1.9),
    "seq-wr-1th-1f": (0.1, 0.1, 0.1, -0.1),
    "seq-wr-32th-32f": (0.2, 0.1, 0.2, 0.2),
    "rnd-wr-1th-1f": (-27.0, -13.0, -0.7, -0.3),
    "rnd-wr-32th-1f": (-26.6, -13.0, 0.0, -0.3),
}
_STACKFS = {
    **{
        f"{name}-{kib}k": change
        for name, changes in _BY_IO_SIZE.items()
        for kib, change in zip((4, 32, 128, 1024), changes, strict=True)
    },
    "files-cr-1th": -83.3,
    "files-cr-32th": -62.6,
    "files-rd-1th": -60.3,
    "files-rd-32th": -33.0,
    "files-del-1th": -60.7,
    "files-del-32th": -52.6,
    "file-server": -1.5,
    "mail-server": -32.5,
    "web-server": -17.3,
}

# By group: the columns to add to our table, each with costs relative to ext4's by workload.
RATIOS = {
    "fio": {
        "series: FUSE": {name: ext4 / fuse for name, (fuse, _, ext4) in FIO.items()},
        "series: passthrough": {name: ext4 / ours for name, (_, ours, ext4) in FIO.items()},
    },
    "study": {"study: Stackfs": {name: 100 / (100 + more) for name, more in _STACKFS.items()}},
}
SOURCES = {"fio": SERIES, "study": STUDY}
