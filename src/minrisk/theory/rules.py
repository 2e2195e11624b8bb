"""Any rule, as a function from rows to the numbers of its actions."""

from typing import Any

import numpy as np

from minrisk.core.arrays import Floats, Integers, Labels
from minrisk.core.errors import InputError, listed
from minrisk.theory.grid import Choice


def require_same_columns(model: Any, rule: Any) -> None:
    d, names = model.n_features_in_, getattr(model, "feature_names_in_", None)
    if (columns := getattr(rule, "n_features_in_", d)) != d:
        raise InputError(f"The rule takes {columns} columns, but the model has {d}.")
    if names is not None and list(own := getattr(rule, "feature_names_in_", names)) != list(names):
        raise InputError(f"The rule takes {listed(own)}, but the model has {listed(names)}.")


def as_choice(rule: Any, actions: Labels) -> Choice:
    """Wrap an object with `predict`, or a function of rows, and check what it returns."""
    decide, names = getattr(rule, "predict", rule), getattr(rule, "feature_names_in_", None)
    if not callable(decide):
        raise InputError(f"A rule has `predict` or is a function of rows; got {rule!r}.")
    places = {action: place for place, action in enumerate(actions.tolist())}
    places = {str(action): place for action, place in places.items()} | places

    def choose(rows: Floats) -> Integers:
        # A copy, since a rule may work in place.
        answers = np.asarray(decide(rows.copy() if names is None else _frame(rows, names)))
        if answers.shape not in ((len(rows),), (len(rows), 1)):
            raise InputError(
                f"A rule gives one answer a row; for {len(rows)} rows it gave {answers.shape}."
            )
        items = answers.ravel().tolist()
        if strangers := sorted(set(items) - places.keys(), key=str):
            raise InputError(
                f"The rule chose {listed(strangers, 5)}, but only {listed(actions)} have a cost. "
                "For actions that are not classes, give `rule_risk` a loss that names them."
            )
        return np.fromiter(map(places.__getitem__, items), np.int64, len(items))

    return choose


def _frame(rows: Floats, names: Labels) -> Any:
    """A rule that was fitted on named columns may pick them by name."""
    import polars as pl

    return pl.DataFrame(rows, schema=list(names), orient="row")
