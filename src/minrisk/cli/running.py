"""Running a command, and ending it cleanly when something goes wrong."""

import importlib
import os
import signal
import sys
from collections.abc import Callable
from typing import Any, cast

import typer

from minrisk.cli import objects, scenes, streams, terminal
from minrisk.cli.options.common import Options
from minrisk.core.errors import InputError


def _for_input(command: str, given: Options, usual: Callable[[Any], None]) -> Callable[[Any], None]:
    """Images, and tables too large to hold, have their own forms of the commands."""
    for kind in scenes, objects, streams:
        if hasattr(kind, command) and kind.claims(given):
            return cast(Callable[[Any], None], getattr(kind, command))
    return usual


def run(command: str, given: Options) -> None:
    try:
        with terminal.showing_progress():
            module = importlib.import_module(f"minrisk.cli.commands.{command}")
            if sys.platform != "win32":  # once Polars is loaded, a wait for input ignores Ctrl-C
                signal.siginterrupt(signal.SIGINT, True)
            _for_input(command, given, module.run)(given)
        sys.stdout.flush()
    except InputError as error:
        terminal.fail(str(error))
        raise typer.Exit(2) from None
    except MemoryError:
        terminal.fail("There is not enough memory. Use fewer rows or columns.")
        raise typer.Exit(2) from None
    except BrokenPipeError:  # the reader has seen enough, as `head` does
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except OSError as error:
        terminal.fail(f"The result cannot be written: {error.strerror}.")
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise typer.Exit(2) from None
