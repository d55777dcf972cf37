"""Standard streams that survive a reader's early exit, as in `ampverify gate ... | head -1`."""

import errno
import io
import sys
from typing import Any


class _PipeWriter(io.FileIO):
    """A file that discards what is written after its reader has closed the pipe."""

    def write(self, data: Any) -> int:
        try:
            return super().write(data)
        except OSError as error:
            if error.errno not in (errno.EPIPE, errno.EINVAL):  # Windows reports EINVAL
                raise
            return len(data)


def ignore_closed_pipes() -> None:
    """Replace standard output and error, so that a closed pipe changes no exit code or file."""
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name)
        if stream is None or stream is not getattr(sys, f"__{name}__") or stream.isatty():
            continue
        buffer = io.BufferedWriter(_PipeWriter(stream.fileno(), "w", closefd=False))
        wrapper = io.TextIOWrapper(buffer, stream.encoding, stream.errors, line_buffering=True)
        setattr(sys, name, wrapper)
