"""`minrisk measure`."""

from minrisk.cli.objects import annotate, table_output, write_rows
from minrisk.cli.options.objects import Measure
from minrisk.cli.terminal import note, say_json
from minrisk.vision.objects import Measuring


def run(given: Measure) -> None:
    table_output(given)
    found = Measuring(**given.measuring).find_all(given.images)
    write_rows(table := found.table, given)
    note(*found.notes, found.summary + (f" Saved as {given.output}." if given.output else ""))
    if given.annotate:
        annotate(found.pictures, given)
    if given.json:
        counts = {"rows": len(table), "pictures": len(found.pictures), "columns": table.columns}
        listing = {} if given.output else {"objects": table.to_dicts()}
        say_json(counts | {"notes": found.notes} | listing)
