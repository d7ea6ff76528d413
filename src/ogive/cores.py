"""How many threads to use."""

import os
from functools import cache


@cache
def thread_count() -> int:
    """The cores that this process may use, or OGIVE_THREADS."""
    if (wanted := os.environ.get("OGIVE_THREADS", "")).isdecimal():
        return max(int(wanted), 1)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
