"""One offline, printable HTML file for a study, a ranking of features or a clustering."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from minrisk.core.errors import InputError
from minrisk.files.output import replacing
from minrisk.report.pictures import Picture
from minrisk.report.rendering import render
from minrisk.workflow.provenance import Provenance
from minrisk.workflow.study import Study

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from minrisk.workflow.clusters import Clustering
    from minrisk.workflow.ranking import Ranking


def write_report(
    result: "Study | Ranking | Clustering",
    path: str | os.PathLike[str],
    *,
    command: str | None = None,
    source: str | os.PathLike[str] | None = None,
    pictures: Sequence[tuple[str, "Figure", str]] = (),
) -> None:
    """Write a result as one HTML file, which loads nothing else and runs no script.

    Parameters
    ----------
    result : what `study`, `rank_features` or `cluster` returns
    path : str or path
    command : str, optional
        The command that gave the result, to be quoted under Methods.
    source : str or path, optional
        Where the rows came from. If it is a file, its hash is given.
    pictures : list of (title, Matplotlib figure, caption)
        More figures, shown under the summary.

    Examples
    --------
    >>> import minrisk as mr
    >>> X = [[0.1], [0.5], [0.9], [1.2], [5.2], [5.5], [6.1], [6.3]]
    >>> path = getfixture("tmp_path") / "sizes.html"
    >>> write_report(mr.study(X, ["low"] * 4 + ["high"] * 4), path)
    """
    origin = None if source is None else Path(source)
    if origin and origin.is_file() and Path(path).exists() and origin.samefile(path):
        raise InputError(f"{path} is the source of the rows. Give the report another name.")
    template, values = _page(result)
    provenance = Provenance.of(command, origin, *values.pop("rows"))
    extra = [Picture(*picture) for picture in pictures]
    page = render(template, **values, provenance=provenance, pictures=extra)
    with replacing(path) as file:
        file.write(page.encode(errors="replace"))  # a file's name need not be valid text


def _page(result: object) -> tuple[str, dict[str, Any]]:
    """Each kind is imported only when the one before is ruled out, to spare `fit` the time."""
    if isinstance(result, Study):
        from minrisk.report.studies import study_page

        return "study.html", study_page(result)
    from minrisk.report.surveys import clustering_page, ranking_page
    from minrisk.workflow.clusters import Clustering
    from minrisk.workflow.ranking import Ranking

    if isinstance(result, Ranking):
        return "ranking.html", ranking_page(result)
    if isinstance(result, Clustering):
        return "clustering.html", clustering_page(result)
    raise InputError(
        f"Give what study, rank_features or cluster returns, not a {type(result).__name__}."
    )
