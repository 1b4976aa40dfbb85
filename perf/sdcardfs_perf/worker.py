# SPDX-License-Identifier: Apache-2.0
"""The part of a run that is inside the guest, or in the host's private mount namespace.

It prints each event as a line of JSON. The parent keeps the files and tells the time, since the
guest can do neither.
"""

import json
import signal
import sys
from typing import Any

from sdcardfs_perf import measure, options
from sdcardfs_perf.process import PerfError, Shell, describe


def _emit(kind: str, content: Any) -> None:
    print(json.dumps([kind, content]), flush=True)


def _interrupt(*_: object) -> None:
    # Ctrl-C comes from the terminal and again from the parent. The second must not end the cleanup.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    raise KeyboardInterrupt


def main() -> int:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, _interrupt)
    try:
        measure.measure(Shell(), options.parse(sys.argv[1:]), _emit)
    except (PerfError, OSError) as error:
        _emit("failure", describe(error))
        return 1
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    return 0


if __name__ == "__main__":
    sys.exit(main())
