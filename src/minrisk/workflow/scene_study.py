"""The study of an image's marked regions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import polars as pl

from minrisk.core.arrays import Integers
from minrisk.core.errors import listed
from minrisk.evaluation.scores import HeldOut
from minrisk.workflow.study import Study, study

if TYPE_CHECKING:
    from minrisk.files.images import ImageSource, Picture
    from minrisk.vision.maps import SceneMap
    from minrisk.workflow.marked import Marked
    from minrisk.workflow.scene_rule import SceneRule

_LEAST_TO_JUDGE = 5  # pixels
_MOST_NAMED = 10
_FEWEST_REGIONS = 5


class View(NamedTuple):
    """Every `step`-th pixel each way, and the place of the class that marks it, or -1."""

    picture: "Picture"
    classes: Integers
    step: int


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class SceneStudy(Study):
    """A `Study` whose rule maps images.

    Attributes
    ----------
    regions : Polars frame
        Each `region`, numbered from 1, with its `class`, `pixels`, a point `x`, `y` inside it, its
        held-out `error`, and the other class that it `looks_like`, if most of it does.
    view, preview : View and SceneMap
        A small copy of the image with its marks, and the rule's map of that.
    """

    rule: "SceneRule"
    regions: pl.DataFrame
    view: View
    preview: "SceneMap"

    @cached_property
    def findings(self) -> list[str]:
        """The regions that look like another class, and the classes with too few regions."""
        return [*_suspects(self.regions), *_scarce(self.regions)]


def study_scene(
    image: "ImageSource",
    regions: Any,
    *,
    label: str | None = None,
    group: str | None = None,
    names: Mapping[Any, str] | None = None,
    chromaticity: bool = False,
    features: Sequence[str | int] | None = None,
    ignore: Sequence[str | int] = (),
    **options: Any,
) -> SceneStudy:
    """Compare classifiers on the pixels of marked regions, holding out whole regions.

    Parameters
    ----------
    image : path, or (height, width, bands) array
    regions : path, array or data frame
        A label image in which 0 is unmarked, a table of rectangles, or a GeoJSON file.
    label, group : str, optional
        The column or property that holds the class; and one whose regions are held out together.
    names : {value: name}, optional
        Names for the values that mark the classes.
    chromaticity : bool
        Whether to use each band's share of their sum, against uneven light.
    features, ignore : names or numbers from 1, optional
        The only bands to use, or those to leave out.
    **options
        As for `study`: `method`, `policy`, `cv` and so on.

    Examples
    --------
    >>> import numpy as np
    >>> image = np.random.default_rng(0).normal(50, 5, (20, 30, 2))
    >>> image[:, 15:] += 40
    >>> marks = np.zeros((20, 30), int)
    >>> marks[::4, :10], marks[::4, 20:] = 1, 2
    >>> found = study_scene(image, marks, names={1: "sea", 2: "land"}, method="linear")
    >>> len(found.regions), found.rule.map(image)
    (10, SceneMap(sea 50.0%, land 50.0%, unknown 0.0%))
    """
    # These need the extra, which naming this function must not.
    from minrisk.files.images import open_image
    from minrisk.vision.maps import map_picture
    from minrisk.vision.marks import VIEW_SIDE
    from minrisk.vision.pixels import Pixels
    from minrisk.workflow.marked import marked_pixels
    from minrisk.workflow.scene_rule import SceneRule

    notes: list[str] = []
    with open_image(image) as opened:
        pixels, seed = Pixels.of(opened, chromaticity), options.get("random_state", 0)
        marked = marked_pixels(opened, regions, pixels, label, group, names, notes, seed=seed)
        picture, step = opened.preview(VIEW_SIDE), opened.step_for(VIEW_SIDE)
        numbered = {str(j + 1): name for j, name in enumerate(pixels.names)}
        for role, bands in ("features", features or pixels.names), ("ignore", ignore):
            options[role] = [numbered.get(str(band), str(band)) for band in bands]
        options = dict[str, Any](quick=True, copies=False, group="region") | options
        found = study(marked.table, "class", **options)
        codes = marked.codes(found.rule.classes_)
        rule = SceneRule(**vars(found.rule), pixels=pixels, codes=codes)
        preview = map_picture(picture, rule._mapper(opened), step)
    table = _by_region(marked, found.held_out)
    places = pl.format("x={}, y={}", pl.Series(marked.marks.x), pl.Series(marked.marks.y))
    problem = replace(found.problem, identifier=pl.select(pixel=places).to_series())
    found = replace(found, rule=rule, problem=problem, notes=[*notes, *found.notes])
    view = View(picture, marked.shown(rule.classes_), step)
    return SceneStudy(**vars(found), regions=table, view=view, preview=preview)


def _by_region(marked: "Marked", scores: HeldOut) -> pl.DataFrame:
    marks, guess = marked.marks, pl.col("guess")
    places = {"region": marks.region + 1, "pixels": marks.sizes[marks.region]}
    guesses = marked.table["class"].clear(len(marks.x)).scatter(scores.rows, scores.predicted)
    table = marked.table.select("class", **places, x=marks.x, y=marks.y, guess=guesses)
    middle = sum((pl.col(axis) - pl.col(axis).mean()) ** 2 for axis in "xy").arg_min()  # type: ignore[union-attr]
    usual = guess.drop_nulls().mode().min()
    is_alike = ((guess == usual).mean() > 0.5) & (guess.count() >= _LEAST_TO_JUDGE)
    return (
        table.group_by("region")
        .agg(
            pl.col("class", "pixels").first(),
            pl.col("x", "y").get(middle),
            error=(guess != pl.col("class")).mean(),
            looks_like=pl.when(is_alike & (usual != pl.col("class").first())).then(usual),
        )
        .sort("region")
    )


def _suspects(regions: pl.DataFrame) -> list[str]:
    suspects = regions.drop_nulls("looks_like").sort("error", "pixels", descending=True)
    notes = [
        f"Region {number}, at x={x}, y={y}, is marked {str(label)!r} but looks like "
        f"{str(other)!r}: {error:.0%} of it is misclassified. Check its class."
        for number, label, _, x, y, error, other in suspects.head(_MOST_NAMED).rows()
    ]
    rest = len(suspects) - _MOST_NAMED
    return notes + [f"More regions look like another class: {rest:,}."] * (rest > 0)


def _scarce(regions: pl.DataFrame) -> list[str]:
    few = regions.group_by("class").len().filter(pl.col("len") < _FEWEST_REGIONS)["class"].sort()
    return [
        f"There are under {_FEWEST_REGIONS} regions of {listed(few, 10)}, so the error is a rough "
        "guide. Many small regions, spread over the image, tell more than a few large ones."
    ] * (len(few) > 0)
