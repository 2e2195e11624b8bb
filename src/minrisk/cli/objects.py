"""The commands on pictures of objects. Every command imports this, so it is light."""

import os
import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from minrisk.cli import images
from minrisk.cli.options.common import Options
from minrisk.cli.options.objects import Measure
from minrisk.cli.options.rules import Apply, Fit, Test
from minrisk.cli.terminal import note
from minrisk.core.errors import InputError
from minrisk.core.progress import steps
from minrisk.files.folders import files_of
from minrisk.files.image_names import is_image
from minrisk.vision.folders import ANNOTATED, PLACE, pictures_under

if TYPE_CHECKING:
    import polars as pl

    from minrisk.vision.objects import Collection, Objects
    from minrisk.workflow.object_rule import ObjectRule

_SUBJECT = "pictures. Use it on the table that `minrisk measure` makes of them"


def claims(given: Options) -> bool:
    if not isinstance(given, Fit | Apply | Test):
        return False
    if not given.table.is_dir():
        return is_image(given.table) or (isinstance(given, Fit) and bool(given.measuring))
    # A chart may lie among tables, and a list among pictures: the majority tells.
    tables = len(files_of(given.table))
    return any(count > tables for count, _ in enumerate(pictures_under(given.table), 1))


def fit(given: Fit) -> None:
    from minrisk.cli.commands.fit import finish
    from minrisk.plots.pictures import report_pictures
    from minrisk.vision.objects import Measuring
    from minrisk.workflow.object_rule import study_objects

    if not given.table.is_dir():
        raise InputError(
            f"{given.table} is not a folder of pictures, as the options for objects need."
        )
    given = replace(given, name=given.name or given.table.resolve().name)
    images.refuse(given, images.FOR_TABLES, _SUBJECT)
    options = images.study_options(given)
    found = Measuring(**given.measuring).find_all(given.table)
    note(found.summary, *found.notes)
    study = study_objects(found, **options)
    finish(study, given, found.notes, report_pictures(found, study))


def _measured(given: Apply | Test) -> "tuple[ObjectRule, Collection]":
    from minrisk.cli import inputs
    from minrisk.workflow.object_rule import ObjectRule

    images.refuse(given, [*images.FOR_TABLES, "group"], _SUBJECT)
    if not isinstance(rule := inputs.rule_of(given), ObjectRule):
        raise InputError(
            f"{given.rule} does not know how to measure objects. `minrisk fit FOLDER` makes a rule "
            "that does; or apply this one to the table from `minrisk measure`."
        )
    found = rule.measuring.find_all(given.table)
    note(found.summary)
    if not (table := found.table).is_empty():
        rule = rule.with_policy(inputs.for_batch(rule, table, given).policy)
    return rule, found


def apply(given: Apply) -> None:
    from minrisk.cli import wording
    from minrisk.cli.commands.apply import finish
    from minrisk.workflow.rule import with_decisions

    picture = None
    if given.output and given.output.suffix.lower() == ".png" and not given.table.is_dir():
        picture, given = given.output, replace(given, output=None)
    table_output(given)
    rule, found = _measured(given)
    decision = rule.decide(table := found.table, notes := found.notes)
    result = with_decisions(table, decision)
    note(*notes, *wording.policy_lines(decision.terms))
    if not given.no_annotate:
        parts, empty = result.partition_by("image", as_dict=True), result.clear()
        decided = [replace(p, table=parts.get((str(p.image),), empty)) for p in found.pictures]
        annotate(decided, given, picture)
    write_rows(result, given)
    rows = result.select(*PLACE, *result.columns[table.width :])
    extras = {"decisions": rows.to_dicts()} if given.json and not given.output else {}
    finish(decision.counts, decision.terms, given, notes, **extras)


def test(given: Test) -> None:
    from minrisk.cli.commands.test import finish
    from minrisk.workflow.object_rule import labelled

    rule, found = _measured(given)
    assessment = rule.test(labelled(found), notes=(notes := found.notes))
    finish(rule, assessment, given, notes, str(given.table))


def table_output(given: Apply | Measure) -> None:
    """Refuse a place for the rows before any work is done."""
    from minrisk.cli.places import check_output
    from minrisk.files.output import keeps_types

    if given.output:
        keeps_types(check_output(given.output, given))
        if is_image(given.output):
            raise InputError(f"{given.output} is a picture's name. Give a table's, such as a.csv.")


def write_rows(table: "pl.DataFrame", given: Apply | Measure) -> None:
    from minrisk.files.output import write_table

    if given.output or not given.json:
        write_table(table, given.output or sys.stdout.buffer)


def annotate(
    pictures: "Sequence[Objects]", given: Apply | Measure, target: Path | None = None
) -> None:
    """Draw each picture with its objects, beside the table; several go in a folder there."""
    from minrisk.cli.places import check_output
    from minrisk.plots.pictures import save_objects

    paths = [Path(os.path.abspath(found.image)) for found in pictures]  # noqa: PTH100
    root = Path(os.path.commonpath([path.parent for path in paths]))
    folder = given.output.parent if given.output else Path()
    if len(paths) > 1:
        folder /= f"{root.name or 'pictures'}-annotated"
    stems = Counter(path.with_suffix("") for path in paths)
    for found, path in zip(steps("annotated pictures", pictures), paths, strict=True):
        name = path.stem if stems[path.with_suffix("")] == 1 else path.name
        place = target or folder / path.parent.relative_to(root) / (name + ANNOTATED)
        if target is None:
            place.parent.mkdir(parents=True, exist_ok=True)
        save_objects(found, check_output(place, given))
    note(f"Marked the objects in {folder if len(paths) > 1 else place}.")
