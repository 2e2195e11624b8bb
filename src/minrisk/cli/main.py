"""The list of commands. The work is imported late, so that `--help` is quick."""

import atexit
import gc
import inspect
from typing import Annotated, Any

import typer

import minrisk
from minrisk.cli.options.cluster import Cluster
from minrisk.cli.options.common import Options
from minrisk.cli.options.features import Features
from minrisk.cli.options.objects import Measure
from minrisk.cli.options.rules import Apply, Fit, Show, Test

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


def _print_version(is_asked: bool) -> None:
    if is_asked:
        print(f"minrisk {minrisk.__version__}")
        raise typer.Exit


@app.callback()
def _about(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Decision rules from labelled measurements, with an honest error."""


def _register(options: type[Options]) -> None:
    """Add the command that is named after its options."""
    name = options.__name__.lower()

    def command(**given: Any) -> None:
        from minrisk.cli.running import run

        run(name, options(**given))

    # Typer reads the signature. --json comes first there, from the base class.
    common, *own = inspect.signature(options).parameters.values()
    vars(command)["__signature__"] = inspect.Signature([*own, common])
    app.command(name, help=options.__doc__)(command)


for _options in Fit, Apply, Test, Show, Features, Cluster, Measure:
    _register(_options)


def main() -> None:
    # A command makes few cycles, and scanning the libraries' objects takes a fifth of a small job.
    gc.set_threshold(1_000_000)
    atexit.register(gc.freeze)
    app(prog_name="minrisk")
