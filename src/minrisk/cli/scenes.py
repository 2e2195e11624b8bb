"""The commands on an image with marked regions. Every command imports this, so it is light."""

from dataclasses import fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from minrisk.cli import images
from minrisk.cli.options.common import Options
from minrisk.cli.options.rules import Apply, Fit, Test
from minrisk.cli.options.table import TableOptions
from minrisk.cli.terminal import aligned, note, say, say_json
from minrisk.core.errors import InputError
from minrisk.files.image_names import PHOTOGRAPHS, is_image

if TYPE_CHECKING:
    import polars as pl

    from minrisk.workflow.scene_rule import SceneRule

_OWN_OPTIONS = "regions", "names", "chromaticity", "smooth", "colours", "confidence"
_UNUSED = *images.FOR_TABLES, "no_group", "no_annotate"


def claims(given: Options) -> bool:
    if not isinstance(given, Fit | Apply | Test):
        return False
    if any(getattr(given, name, None) for name in _OWN_OPTIONS):
        return True
    if not is_image(given.table) or given.table.is_dir():
        return False
    return not given.measuring if isinstance(given, Fit) else _is_for_pixels(given)


def _is_for_pixels(given: Apply | Test) -> bool:
    from minrisk.workflow.storage import load

    return hasattr(load(given.rule), "pixels")


def _marks(given: Fit | Test) -> dict[str, Any]:
    from minrisk.cli.tables import table_of

    images.refuse(given, [*_UNUSED, *getattr(given, "measuring", ())], "pixels")
    if given.regions is None:
        raise InputError(
            f"To classify the pixels of {given.table}, give --regions with a label image, a table "
            "of rectangles or a GeoJSON file."
        )
    regions: Any = given.regions
    reading = (field for field in fields(TableOptions) if field.name not in ("table", "json"))
    if any(getattr(given, field.name) != field.default for field in reading):
        regions = table_of(replace(given, table=regions)).typed()
    return {"regions": regions, "label": given.label, "names": _pairs(given.names)}


def _pairs(text: str | None) -> dict[Any, str]:
    """From A=x,B=y; a word with no key has its place, from 1."""
    words = [word.rpartition("=") for word in text.split(",")] if text else []
    return {key.strip() or k + 1: value.strip() for k, (key, _, value) in enumerate(words)}


def _rule(given: Apply | Test) -> "SceneRule":
    from minrisk.cli import inputs
    from minrisk.workflow.scene_rule import SceneRule

    if not isinstance(rule := inputs.rule_of(given), SceneRule):
        raise InputError(
            f"{given.rule} does not classify pixels. `minrisk fit IMAGE --regions FILE` makes a "
            "rule that does."
        )
    if given.priors != inputs.BATCH:
        return rule
    return rule.with_policy(inputs.for_batch(rule, rule.sample(given.table), given).policy)


def fit(given: Fit) -> None:
    from minrisk.cli.commands.fit import finish
    from minrisk.plots import scenes
    from minrisk.workflow.scene_study import study_scene

    marks, options = _marks(given), images.study_options(given)
    study = study_scene(given.table, **marks, chromaticity=given.chromaticity, **options)
    marked = "A question mark is on any region that looks like another class when it is held out."
    pictures = [
        ("Marked regions", scenes.regions(study).figure, marked),
        ("Map", scenes.scene_map(study.preview).figure, "The rule applied to this image."),
    ]
    source = f"{given.table}, the pixels of {len(study.regions):,} regions"
    finish(study, given, [], pictures, source)


def apply(given: Apply) -> None:
    from minrisk.cli import places, wording

    images.refuse(given, [*_UNUSED, "group"], "a map")
    usual = ".png" if given.table.suffix.lower() in PHOTOGRAPHS else ".tif"
    output = places.check_output(given.output or Path(f"{given.table.stem}-map{usual}"), given)
    if output.suffix.lower() not in (".tif", ".tiff", ".png"):
        raise InputError(f"{output}: a map is written as .tif or .png.")
    confidence = places.check_output(Path(given.confidence), given) if given.confidence else None
    rule, is_png = _rule(given), output.suffix.lower() == ".png"
    path = None if is_png else output
    smooth, colours = given.smooth or 1, _pairs(given.colours)
    result = rule.map(given.table, path, smooth=smooth, colours=colours, confidence=confidence)
    if is_png:
        from minrisk.plots.scenes import save_map

        save_map(result, output)
    pixels, terms = int(result.areas["pixels"].sum()), rule.model.terms_
    saved = f"Saved as {output}" + (f", and the confidence as {confidence}" if confidence else "")
    note(*result.notes, *wording.policy_lines(terms), f"Mapped {pixels:,} pixels. {saved}.")
    if given.json:
        summary = {"pixels": pixels, "areas": result.areas.to_dicts(), "notes": result.notes}
        say_json(summary | wording.policy_json(terms) | {"file": str(output)})
    else:
        say(*_area_lines(result.areas))


def _area_lines(areas: "pl.DataFrame") -> list[str]:
    from minrisk.cli.wording import percent

    rows = [
        (name, code, f"{pixels:,}", percent(share), *(f"{area:,.2f}" for area in hectares))
        for name, code, pixels, share, *hectares in areas.rows()
    ]
    return aligned([areas.columns, *rows])


def test(given: Test) -> None:
    from minrisk.cli.commands.test import finish

    marks, rule, notes = _marks(given), _rule(given), list[str]()
    assessment = rule.test_regions(given.table, **marks, notes=notes)
    finish(rule, assessment, given, notes, str(given.table))
