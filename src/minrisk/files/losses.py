"""A loss table from a file, in which the corner cell says which way round it is."""

import os
import re

import polars as pl

from minrisk.core.errors import CellError, InputError, listed
from minrisk.files.cells import numbers
from minrisk.files.tables import open_table

_CORNERS = ("truth", "action")
_REMARKS = re.compile("(?i)(remark|note|comment|description|reason)s?")


def read_loss(path: str | os.PathLike[str]) -> dict[str, dict[str, float]]:
    """Read {truth: {action: cost}} from a table.

    The corner cell names what the rows are: `truth` for a row to each true class and a column to
    each action, or `action` for the other way round.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "loss.csv")
    ...     _ = path.write_text("truth,ship,scrap\\ngood,0,1\\nbad,20,0\\n")
    ...     read_loss(path)
    {'good': {'ship': 0.0, 'scrap': 1.0}, 'bad': {'ship': 20.0, 'scrap': 0.0}}
    """
    try:
        table = open_table(path, header=True)
    except InputError as error:  # the options that settle a doubt are for the table of data
        message = re.sub(
            r"(?<=\. )[^.]*\b[a-z]+=['A-Z].*", "Save the costs alone, as plain CSV.", str(error)
        )
        raise InputError(message) from None
    corner = next((name for name in table.names if name.lower() in _CORNERS), table.names[0])
    columns = [
        name
        for name, column in table.columns.items()
        if name != corner and not (_REMARKS.fullmatch(name) and column.values.dtype == pl.String)
    ]
    if corner.lower() not in _CORNERS or not columns:
        raise InputError(
            f"{path}: the top left cell must be 'truth' if each row is a true class, or 'action' "
            f"if each row is an action, with the costs to its right. It is {corner!r}."
        )
    typed = table.typed([corner])
    rows = typed.get_column(corner).to_list()
    for row, name in enumerate(rows):
        if name is None or name in rows[:row]:
            raise InputError(
                f"{table.place(row)}: each row needs a name of its own. Name or remove it."
            )
    if repeated := [name for name in columns if name.endswith("_2") and name[:-2] in columns]:
        raise InputError(f"{path}: the column {repeated[0][:-2]!r} is there twice.")
    costs = {}
    for name in columns:
        try:
            values = numbers(typed.get_column(name))
            if (is_bad := ~values.is_finite().fill_null(False)).any():
                classes = listed(rows if corner.lower() == "truth" else columns)
                problem = f"the cost is missing. Give one for each of the classes {classes}."
                raise CellError(is_bad.arg_true()[0], name, problem)
        except CellError as error:
            raise InputError(error.at(table.place(error.row))) from None
        costs[name] = dict(zip(rows, values.to_list(), strict=True))
    if corner.lower() == "action":
        return costs
    return {truth: {action: costs[action][truth] for action in columns} for truth in rows}
