"""Whole processes, timed. This imports little, since a child inherits its parent's peak memory."""

import os
import subprocess
import sys
import time


def run(folder, *words):
    """Run Python with these arguments. Gives the seconds, and the most megabytes held."""
    start = time.perf_counter()
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    child = subprocess.Popen([sys.executable, *words], cwd=folder, **quiet)
    _, status, usage = os.wait4(child.pid, 0)
    assert status == 0, words
    return time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e6
