"""Results to standard output, and notes and progress to standard error. Text stays text."""

import json
import sys
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from rich.cells import cell_len
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

from minrisk.core.progress import reporting_to
from minrisk.kernels.compiler import on_compile

_QUIET_SECONDS = 5  # between lines of progress in a log


def inert(text: object) -> str:
    """Text with its control codes spelt out, so that a terminal does not act on them."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(text))


def say(*lines: str) -> None:
    encoding = sys.stdout.encoding or "utf-8"
    for line in lines:
        print(inert(line).encode(encoding, "backslashreplace").decode(encoding))


def say_json(result: dict[str, Any]) -> None:
    print(json.dumps(result))


def note(*lines: str) -> None:
    for line in lines:
        print(inert(line), file=sys.stderr)


def fail(message: str) -> None:
    note(f"Error: {message}")


def aligned(rows: Iterable[Sequence[object]]) -> list[str]:
    """The lines of a table: the first column to the left, the others to the right."""
    cells = [[inert(cell) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    lines = []
    for first, *rest in cells:
        padded = (
            " " * (w - cell_len(cell)) + cell for cell, w in zip(rest, widths[1:], strict=True)
        )
        lines.append("  ".join(["", first + " " * (widths[0] - cell_len(first)), *padded]).rstrip())
    return lines


@contextmanager
def showing_progress() -> Iterator[None]:
    """Bars on a terminal; elsewhere a line every few seconds."""
    console = Console(stderr=True)
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeElapsedColumn(),
    )
    bars = Progress(*columns, console=console, transient=True, redirect_stdout=False)
    tasks: dict[str, Any] = {}
    states: dict[str, str] = {}
    last_line = time.monotonic()

    def listen(task: str, done: int, total: int) -> None:
        nonlocal last_line
        states[task] = f"{task} {done} of {total}"
        if done == total:
            del states[task]
        if console.is_terminal:
            if task not in tasks:
                tasks[task] = bars.add_task(task)
            bars.update(tasks[task], completed=done, total=total, visible=done < total)
            (bars.start if states else bars.stop)()
        elif states and time.monotonic() > last_line + _QUIET_SECONDS:
            note(f"Working: {', '.join(states.values())}")
            last_line = time.monotonic()

    def announce() -> None:
        note("Compiling for this machine, which takes a few seconds the first time.")

    try:
        with reporting_to(listen), on_compile(announce):
            yield
    finally:
        if console.is_terminal:
            bars.stop()
