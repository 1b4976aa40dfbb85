# SPDX-License-Identifier: Apache-2.0
"""One output stream of the guest's command."""

from collections.abc import Callable

Sink = Callable[[bytes], None]


class Stream:
    """Passes bytes on as they come, up to the marker that init.sh sends with the exit status."""

    def __init__(self, sink: Sink, end_marker: bytes) -> None:
        self.status: int | None = None
        self._sink = sink
        self._marker = end_marker
        self._held = b""

    def feed(self, data: bytes) -> None:
        data = self._held + data
        end = data.find(self._marker)
        if end < 0:
            # Hold back only what could be the start of the marker.
            starts = range(max(len(data) - len(self._marker), 0), len(data) + 1)
            end = next(start for start in starts if self._marker.startswith(data[start:]))
        elif data.endswith(b"\n"):
            self.status = int(data[end + len(self._marker) :])
        self._held = data[end:]
        if end:
            self._sink(data[:end])
