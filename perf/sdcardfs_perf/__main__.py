# SPDX-License-Identifier: Apache-2.0
"""python3 -m sdcardfs_perf"""

import sys

from sdcardfs_perf.cli import main

sys.exit(main())
