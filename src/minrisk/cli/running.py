"""Running a command, and ending it cleanly when something goes wrong."""

import importlib
import os
import signal
import sys

import typer

from minrisk.cli import terminal
from minrisk.cli.options.common import Options
from minrisk.core.errors import InputError


def run(command: str, given: Options) -> None:
    try:
        with terminal.showing_progress():
            module = importlib.import_module(f"minrisk.cli.commands.{command}")
            if sys.platform != "win32":  # once Polars is loaded, a wait for input ignores Ctrl-C
                signal.siginterrupt(signal.SIGINT, True)
            module.run(given)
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
