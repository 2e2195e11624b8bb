"""The commands and their options. The work is imported late, so that `--help` is quick."""

import atexit
import gc
import os
import sys
from types import SimpleNamespace
from typing import Annotated, Any

import typer

import minrisk
from minrisk.cli import options as o
from minrisk.core.errors import InputError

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


def _run(command: str, arguments: dict[str, Any]) -> None:
    from minrisk.cli import commands, terminal

    try:
        with terminal.showing_progress():
            getattr(commands, command)(SimpleNamespace(**arguments))
        sys.stdout.flush()
    except InputError as error:
        terminal.fail(str(error))
        raise typer.Exit(2) from None
    except BrokenPipeError:  # the reader has seen enough, as `head` does
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except OSError as error:
        terminal.fail(f"The result cannot be written: {error.strerror}.")
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise typer.Exit(2) from None


@app.command()
def fit(
    table: o.TableFile,
    label: o.Label = None,
    group: o.Group = None,
    ignore: o.Ignore = None,
    features: o.Features = None,
    text: o.Text = None,
    method: o.Method = None,
    settings: o.Settings = None,
    split: o.Split = "10",
    seed: o.Seed = 0,
    name: o.Name = None,
    loss: o.Loss = None,
    priors: o.Priors = None,
    reject_cost: o.RejectCost = None,
    max_review: o.MaxReview = None,
    unknown: o.Unknown = None,
    otherwise: o.Otherwise = None,
    separator: o.Separator = None,
    decimal: o.Decimal = None,
    header: o.Header = None,
    json: o.Json = False,
) -> None:
    """Compare methods on a labelled table, and save the best as a rule."""
    _run("fit", locals())


@app.command()
def apply(
    rule: o.RuleFile,
    table: o.TableFile,
    output: o.Output = None,
    loss: o.Loss = None,
    priors: o.Priors = None,
    reject_cost: o.RejectCost = None,
    max_review: o.MaxReview = None,
    unknown: o.Unknown = None,
    otherwise: o.Otherwise = None,
    separator: o.Separator = None,
    decimal: o.Decimal = None,
    header: o.Header = None,
    json: o.Json = False,
) -> None:
    """Decide every row of a table."""
    _run("apply", locals())


@app.command()
def test(
    rule: o.RuleFile,
    table: o.TableFile,
    label: o.Label = None,
    loss: o.Loss = None,
    priors: o.Priors = None,
    reject_cost: o.RejectCost = None,
    max_review: o.MaxReview = None,
    unknown: o.Unknown = None,
    otherwise: o.Otherwise = None,
    separator: o.Separator = None,
    decimal: o.Decimal = None,
    header: o.Header = None,
    json: o.Json = False,
) -> None:
    """Measure a rule's error and cost on a labelled table."""
    _run("test", locals())


@app.command()
def show(
    rule: o.RuleFile,
    name: o.Name = None,
    loss: o.Loss = None,
    priors: o.Priors = None,
    reject_cost: o.RejectCost = None,
    max_review: o.MaxReview = None,
    unknown: o.Unknown = None,
    otherwise: o.Otherwise = None,
    json: o.Json = False,
) -> None:
    """Describe a rule; with -o, save it under a changed policy."""
    _run("show", locals())


def main() -> None:
    # A command makes few cycles, and scanning the libraries' objects takes a fifth of a small job.
    gc.set_threshold(1_000_000)
    atexit.register(gc.freeze)
    app(prog_name="minrisk")
