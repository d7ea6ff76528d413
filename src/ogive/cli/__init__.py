"""The `ogive` command."""

import atexit
import gc
import os
import sys
from collections.abc import Sequence

__all__ = ["main"]

_INTERRUPTED, _BROKEN_PIPE = 130, 141
_YOUNG_OBJECTS = 500_000  # more than the imports make, so that they set off no search for garbage


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the `ogive` command with these arguments, or with the process's own."""
    if arguments is None:
        atexit.register(gc.freeze)  # sweeping every module for garbage on the way out takes longer than a small fit
        gc.set_threshold(_YOUNG_OBJECTS)
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # fits use their own threads, and idle ones slow the imports
    try:
        from ogive.cli.program import run  # in here, so that Ctrl+C is quiet during imports too

        run(arguments)
        sys.stdout.flush()
    except KeyboardInterrupt:
        sys.exit(_INTERRUPTED)
    except OSError as error:  # such as a closed pipe or a full disk
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # else Python fails again as it exits
        sys.exit(_BROKEN_PIPE if isinstance(error, BrokenPipeError) else f"Error: {error}")
