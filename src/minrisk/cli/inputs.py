"""From the words of a command line to tables, rules and policies."""

import contextlib
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import polars as pl

from minrisk.core.errors import CellError, InputError
from minrisk.decision.policy import Policy
from minrisk.files.losses import read_loss
from minrisk.files.tables import Table, open_table
from minrisk.workflow.names import Matcher
from minrisk.workflow.rule import Rule
from minrisk.workflow.storage import load

BATCH = "batch"


def table_of(given: SimpleNamespace, *, keep_empty: bool = False) -> Table:
    separator = "\t" if given.separator in ("tab", "\\t") else given.separator
    options = {"separator": separator, "decimal": given.decimal, "header": given.header}
    try:
        return open_table(given.table, keep_empty=keep_empty, **options)
    except InputError as error:  # the remedies, as a command line spells them
        message = re.sub(r"\b(separator|decimal)=('.+?')", r"--\1 \2", str(error))
        message = message.replace("header=True", "--header").replace("header=False", "--no-header")
        raise InputError(message) from None


@contextlib.contextmanager
def about(table: Table, given: SimpleNamespace) -> Iterator[None]:
    """Say which file, and which line of it, an error concerns."""
    try:
        yield
    except CellError as error:
        place = f"{table.place(error.row)} (row {error.row + 1})"
        advice = " If the column holds categories, give --text." * (
            "not a number" in error.problem and "text" in vars(given)
        )
        raise InputError(error.at(place) + advice) from None
    except InputError as error:
        raise InputError(f"{table.path}: {error}") from None
    except (TypeError, ValueError) as error:
        if not getattr(given, "settings", None):
            raise
        raise InputError(f"--set {' '.join(given.settings)} cannot be used: {error}") from None


def column_named(table: Table, word: str) -> str:
    """A column's name, given that or its number."""
    names = table.cells.columns
    is_number = word.isdecimal() and 1 <= int(word) <= len(names)
    return Matcher(names)(word) or (names[int(word) - 1] if is_number else word)


def columns_named(table: Table, words: Sequence[str]) -> list[str]:
    """Each word is a column, or several with commas between."""
    parts = (word.split(",") if word not in table.cells.columns else [word] for word in words)
    return [column_named(table, name.strip()) for part in parts for name in part]


def typed(table: Table, label: str | None, text: Sequence[str] = ()) -> pl.DataFrame:
    """The table with its numbers read. Among labels that are text, NA and None can be classes."""
    frame, column = table.typed(), Matcher(table.cells.columns)
    is_text = False
    if label is not None and label in frame.columns:  # as text, 1.1 and 1.10 are merged aloud
        is_whole = frame.schema[label].is_numeric() and (frame[label] % 1 == 0).all()
        is_text = not is_whole and frame[label].null_count() == table.cells[label].null_count()
        is_text = is_text or frame.schema[label] == pl.String
    return table.typed([*filter(None, map(column, text)), *([label] if label and is_text else [])])


def _pairs(words: Sequence[str], option: str, example: str) -> dict[str, Any]:
    pairs = {}
    for word in words:
        name, equals, value = (part.strip() for part in word.rpartition("="))
        if not equals or name in pairs:
            raise InputError(f"{option} takes each name once, as in {example}, not {word!r}.")
        pairs[name] = _value(value)
    return pairs


def _value(word: str) -> Any:
    for kind in int, float:
        with contextlib.suppress(ValueError):
            return kind(word)
    return {"true": True, "yes": True, "false": False, "no": False}.get(word.lower(), word)


def settings_of(words: Sequence[str] | None) -> dict[str, Any]:
    return _pairs(words or (), "--set", "n_neighbors=1")


def policy_of(given: SimpleNamespace, saved: Policy) -> Policy:
    """The saved policy, with each part that an option gives replaced."""
    names = "reject_cost", "max_review", "unknown", "otherwise"
    changes = {name: getattr(given, name) for name in names if getattr(given, name) is not None}
    if given.loss is not None:
        changes["loss"] = read_loss(given.loss)
    if given.priors == "equal" or (given.priors == BATCH and "rule" not in vars(given)):
        changes["priors"] = given.priors
    elif given.priors not in (None, BATCH):
        pairs = _pairs(given.priors.split(","), "--priors", "good=0.9,bad=0.1")
        try:
            changes["priors"] = {name: float(value) for name, value in pairs.items()}
        except (TypeError, ValueError):
            raise InputError(f"--priors takes numbers from 0 to 1, not {given.priors!r}.") from None
    return replace(saved, **changes) if changes else saved


def rule_of(given: SimpleNamespace) -> Rule:
    rule = load(given.rule)
    if not isinstance(rule, Rule):
        raise InputError(
            f"{given.rule} holds a {type(rule).__name__}, which knows no table's columns. "
            "Open it with minrisk.load, or save the rule of a study."
        )
    return rule.with_policy(policy_of(given, rule.policy))


def check_output(path: Path, given: SimpleNamespace) -> Path:
    """Refuse, before any work, to write over an input or into a folder that is not there."""
    for source in filter(None, map(vars(given).get, ("table", "rule", "loss"))):
        if path.exists() and source.exists() and path.samefile(source):
            raise InputError(f"{path} is an input, and would be lost. Give another name with -o.")
    if not path.absolute().parent.is_dir():
        raise InputError(f"{path} cannot be written: there is no folder {path.parent}.")
    return path
