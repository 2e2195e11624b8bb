"""A rule for objects in pictures, which remembers how to find and measure them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import polars as pl

from minrisk.core.arrays import Data
from minrisk.core.errors import InputError, listed
from minrisk.decision.decision import Decision
from minrisk.evaluation.assessment import Assessment
from minrisk.vision.folders import PLACE, names_files
from minrisk.vision.objects import Collection, Measuring, Objects
from minrisk.workflow.rule import Rule, with_decisions
from minrisk.workflow.study import Study, study

_TO_FIND = "Try --whole, which takes each picture as one object, or a lower --contrast."


@dataclass(frozen=True, eq=False, repr=False)
class ObjectRule(Rule):
    """A `Rule` that also takes pictures and folders, by name, wherever it takes a table."""

    measuring: Measuring = field(kw_only=True)

    def _rows(self, table: Data, notes: list[str] | None = None) -> Data:
        return self.measuring.find_all(table, notes).table if names_files(table) else table

    def decide(self, table: Data, notes: list[str] | None = None) -> Decision:
        """The decision on each object. An empty picture has none."""
        rows = self._rows(table, notes)
        if isinstance(rows, pl.DataFrame) and rows.is_empty():
            return Decision.blank(self.model.terms_, 0, self.columns.coded)
        return super().decide(rows, notes)

    def estimate_priors(self, table: Data) -> dict[Any, float]:
        return super().estimate_priors(self._rows(table))

    def apply(self, table: Data) -> pl.DataFrame:
        """A row for each object: its place and measurements, and then the decision."""
        return super().apply(self._rows(table))

    def test(self, table: Data, y: Data = None, notes: list[str] | None = None) -> Assessment:
        """Decide the objects in a folder that has a sub-folder for each class."""
        if names_files(table):
            table = labelled(self.measuring.find_all(table, notes))
        return super().test(table, y, notes)

    def inspect(self, image: Data) -> Objects:
        """The objects in one file or array, with decisions in their table, for `plots.objects`."""
        found = self.measuring.find(image)
        return replace(found, table=with_decisions(found.table, self.decide(found.table)))


def labelled(found: Collection) -> pl.DataFrame:
    """The table of objects, which must have classes."""
    if not any(found.classes):
        raise InputError(
            "The pictures have no classes. Put each in a sub-folder named for its own."
        )
    if (table := found.table).is_empty():
        raise InputError(f"No object stands out from its background. {_TO_FIND}")
    return table


def study_objects(
    images: Data,
    measuring: Measuring | None = None,
    *,
    features: Sequence[str] | None = None,
    **options: Any,
) -> Study:
    """Measure the objects in a folder that has a sub-folder for each class, and `study` them.

    The objects of one picture are held out together. The result's `rule` is an `ObjectRule`.

    Parameters
    ----------
    images : folder, list of folders and files, or what `Measuring.find_all` gave
    measuring : Measuring, optional
        How to find the objects.
    features : names, optional
        The only measurements to use, such as "brightness" and "graininess".
    **options
        As for `study`: `method`, `policy`, `cv` and so on.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> from PIL import Image
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     for shade in 90, 95, 100, 200, 205, 210:
    ...         path = pathlib.Path(folder, "dark" if shade < 150 else "pale", f"{shade}.png")
    ...         path.parent.mkdir(exist_ok=True)
    ...         picture = Image.new("L", (60, 40))
    ...         picture.paste(shade, (10, 10, 40, 30))
    ...         picture.save(path)
    ...     rule = study_objects(folder, features=["brightness"], method="linear").rule
    ...     rule.predict(path).tolist()
    ['pale']
    """
    notes: list[str] = []
    found = images
    if not isinstance(found, Collection):
        found = (measuring or Measuring()).find_all(images, notes)
    table = labelled(found)
    counts = dict(table.group_by("class").agg(pl.col("image").n_unique()).drop_nulls().rows())
    if absent := sorted(set(filter(None, found.classes)) - set(counts)):
        raise InputError(f"No object was found in any picture of {listed(absent)}. {_TO_FIND}")
    alone = sorted(name for name, count in counts.items() if count == 1)
    if options.get("group") is None:
        options["group"] = False if alone else "image"
        notes += [
            f"There is only one picture of {listed(alone)}, so objects are held out one by one. "
            "The error then ignores changes of light and focus, and may be too low."
        ] * bool(alone)
    measured = [c.name for c in table.drop(*PLACE, "class") if c.count()]
    result = study(table, "class", features=features or measured, **options)
    rule = ObjectRule(**vars(result.rule), measuring=found.measuring)
    rows = table if result.problem.rows is None else table[result.problem.rows]
    names = rows.select(object=pl.format("{} #{}", "image", "object")).to_series()
    problem = replace(result.problem, identifier=names)
    return replace(result, rule=rule, problem=problem, notes=[*notes, *result.notes])
