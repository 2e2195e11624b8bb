"""Pictures in folders, and the classes that the folders give them. Every command imports this."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from minrisk.core.errors import InputError
from minrisk.files.image_names import is_image

PLACE = ("image", "object", "x", "y", "cut")
"""The columns that say where an object is. They measure nothing."""
ANNOTATED = "-annotated.png"


def names_files(given: Any) -> bool:
    """Whether this is the name of a file or a folder, or a list of them."""
    each = given if isinstance(given, list | tuple) and given else [given]
    return all(isinstance(item, str | os.PathLike) for item in each)


def pictures_under(folder: Path) -> Iterator[Path]:
    """In order of name, without hidden files or our own annotated copies."""
    seen = {os.path.realpath(folder)}
    for parent, folders, files in os.walk(folder, followlinks=True):
        real = {os.path.realpath(Path(parent, name)): name for name in sorted(folders)}
        folders[:] = [name for path, name in real.items() if path not in seen and name[0] != "."]
        seen.update(real)
        names = (name for name in sorted(files) if name[0] != "." and not name.endswith(ANNOTATED))
        yield from filter(is_image, (Path(parent, name) for name in names))


def labelled_pictures(images: Any) -> dict[Path, str | None]:
    """Each picture, and its class: the sub-folder that it is in, of a folder that was given.

    Pictures that were given from several folders have those folders' names for classes.
    """
    given = [Path(path) for path in (images if isinstance(images, list | tuple) else [images])]
    classes: dict[Path, str | None] = {}
    for path in given:
        if not path.is_dir():
            classes.setdefault(path, None)
        elif not (found := list(pictures_under(path))):
            raise InputError(f"{path} holds no pictures, such as PNG, JPEG or TIFF files.")
        else:
            inner = ((picture, picture.relative_to(path).parts[:-1]) for picture in found)
            classes |= {picture: folders[0] if folders else None for picture, folders in inner}
    parents = {path: path.parent.resolve().name for path, name in classes.items() if name is None}
    return classes | parents if len(set(parents.values())) > 1 else classes
