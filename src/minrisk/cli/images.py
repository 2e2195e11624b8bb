"""What the commands on objects and on scenes share. Every command imports this, so it is light."""

from collections.abc import Iterable
from typing import Any

from minrisk.cli.options.common import Options
from minrisk.cli.options.rules import Fit
from minrisk.core.errors import InputError

FOR_TABLES = "scheduler", "memory", "per_group", "text", "keep"


def refuse(given: Options, names: Iterable[str], subject: str) -> None:
    """An option that would have no effect is a misunderstanding, so it is not passed over."""
    for name in names:
        if getattr(given, name, None):
            raise InputError(f"--{name.replace('_', '-')} does not apply to {subject}.")


def study_options(given: Fit) -> dict[str, Any]:
    """As for a table, with the features and the group as they were typed."""
    from minrisk.cli.commands import fit

    fit.outputs(given)
    features, ignore = (
        [name.strip() for word in words or () if word for name in word.split(",")]
        for words in ([given.features], given.ignore)
    )
    group = False if given.no_group else given.group
    return fit.study_options(given) | {"features": features, "ignore": ignore, "group": group}
