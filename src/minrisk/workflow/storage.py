"""The rule file: a zip of one JSON document and NumPy arrays. Nothing in it is ever run.

Only the classes listed in `savable` can be built, and only from their named parameters: a value's
fields, or an estimator's constructor parameters and the fitted attributes that it lists as
`_stored`. Whatever derives from those is worked out again on loading.
"""

import dataclasses
import importlib
import io
import json
import math
import os
import zipfile
import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from minrisk.core.errors import InputError
from minrisk.core.extras import MissingExtraError
from minrisk.core.inputs import COLUMN_NAMES
from minrisk.files.output import replacing
from minrisk.workflow.savable import MODULES

FORMAT = "minrisk"
VERSION = 1
MOST_BYTES = 2**33
_MOST_JSON_BYTES = 2**26
_MOST_GROWTH = 20  # `save` does not compress, but someone may zip the file anew
_DOCUMENT = "rule.json"


def save(rule: Any, path: str | os.PathLike[str]) -> None:
    """Write a rule file, whole or not at all. The same rule always gives the same bytes.

    Parameters
    ----------
    rule : Rule, or any fitted minrisk estimator
        One that holds a function, or an object of another library, raises `InputError`.
    path : path
        By convention it ends in ".minrisk". The file may hold training rows.

    Examples
    --------
    >>> import tempfile
    >>> import minrisk as mr
    >>> rule = mr.LinearDiscriminant().fit([[0], [1], [5], [6]], ["low", "low", "high", "high"])
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     mr.save(rule, f"{folder}/levels.minrisk")
    ...     mr.load(f"{folder}/levels.minrisk").predict([[2], [4]]).tolist()
    ['low', 'high']
    """
    if isinstance(rule, BaseEstimator) and not hasattr(rule, "n_features_in_"):
        raise InputError(f"This {type(rule).__name__} is not fitted yet, so it cannot be saved.")
    arrays: list[Any] = []
    content = _encode(rule, arrays)
    if not isinstance(content, dict) or "class" not in content:
        raise InputError(f"A {type(rule).__name__} is not a rule or an estimator.")
    if sum(array.nbytes for array in arrays) > MOST_BYTES:
        raise InputError(f"A rule file holds {MOST_BYTES >> 30} GiB at most: use fewer rows.")
    with replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        # A bare ZipInfo has a fixed date.
        for number, array in enumerate(arrays):
            with archive.open(zipfile.ZipInfo(f"{number}.npy"), "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)
        document = {"format": FORMAT, "version": VERSION, "content": content}
        text = json.dumps(document | {"checksum": _checksum(content, archive)}, indent=1)
        if len(text) > _MOST_JSON_BYTES:
            raise InputError("The rule has too many names and labels to be saved.")
        archive.writestr(zipfile.ZipInfo(_DOCUMENT), text)


def _checksum(content: Any, archive: zipfile.ZipFile) -> int:
    """The zip checks each member. This ties them together, so that an edit shows on loading."""
    arrays = {m.filename: m.CRC for m in archive.infolist() if m.filename.endswith(".npy")}
    return zlib.crc32(json.dumps([content, arrays], sort_keys=True).encode())


def _encode(value: Any, arrays: list[Any]) -> Any:
    def each(names: Any) -> dict[str, Any]:
        return {name: _encode(getattr(value, name), arrays) for name in names}

    kind = type(value).__name__
    if MODULES.get(kind) == type(value).__module__:
        if not isinstance(value, BaseEstimator):
            names = getattr(value, "_fields", None) or [f.name for f in dataclasses.fields(value)]
            return {"class": kind, "parameters": each(names)}
        record = {"class": kind, "parameters": each(value.get_params(deep=False))}
        if value.__sklearn_is_fitted__():
            record["fitted"] = each(
                [*value._stored, *filter(vars(value).__contains__, COLUMN_NAMES)]
            )
        return record
    if isinstance(value, np.ndarray):
        if value.dtype.kind == "O":
            return {"objects": _encode(value.tolist(), arrays)}
        arrays.append(np.asarray(value, order="C"))
        return {"array": f"{len(arrays) - 1}.npy", "shape": list(value.shape)}
    if isinstance(value, np.generic):
        return _encode(value.item(), arrays)
    if isinstance(value, Mapping):
        return {"mapping": _encode(list(value.items()), arrays)}
    if isinstance(value, list | tuple):
        return [_encode(item, arrays) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return {"float": str(value)}
    if isinstance(value, str | int | float | None):
        return value
    raise InputError(f"A {kind} cannot be saved: a rule file holds only minrisk's own estimators.")


def load(path: str | os.PathLike[str]) -> Any:
    """Read the rule or estimator that `save` wrote. No code from the file is run.

    Raises
    ------
    InputError
        If the file is absent, damaged, edited, of another kind, or of a newer format.
    """
    try:
        with open(path, "rb") as file:  # noqa: PTH123
            starts_as_zip = file.read(2) == b"PK"
            try:
                with zipfile.ZipFile(file) as archive:
                    return _read(archive, os.fstat(file.fileno()).st_size)
            except _Refusal as refusal:
                raise InputError(f"{path} {refusal}") from None
            except MissingExtraError:
                raise
            except Exception as error:  # a damaged zip, array or document can raise anything
                if not starts_as_zip:
                    raise InputError(f"{path} {_FOREIGN}") from None
                advice = "Copy it again, or fit the rule again."
                raise InputError(f"{path} is truncated or damaged. {advice}") from error
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from None


class _Refusal(Exception):
    pass


_FOREIGN = "is not a minrisk rule file. `minrisk fit` and `minrisk.save` write them."


def _read(archive: zipfile.ZipFile, size: int) -> Any:
    if _DOCUMENT not in archive.namelist():
        raise _Refusal(_FOREIGN)
    unpacked = sum(member.file_size for member in archive.infolist())
    if (
        unpacked > min(MOST_BYTES, _MOST_GROWTH * size) + _MOST_JSON_BYTES
        or archive.getinfo(_DOCUMENT).file_size > _MOST_JSON_BYTES
    ):
        raise _Refusal("unpacks to more than a rule file may hold.")
    document = json.loads(archive.read(_DOCUMENT))
    if document.get("format") != FORMAT:
        raise _Refusal(_FOREIGN)
    if document["version"] > VERSION:
        raise _Refusal(
            f"has format version {document['version']}, from a newer minrisk. This one reads "
            f"version {VERSION}: upgrade minrisk to open it."
        )
    if document["checksum"] != _checksum(document["content"], archive):
        raise _Refusal("was edited or damaged after it was saved. Fit the rule again.")
    return _decode(document["content"], archive)


def _decode(value: Any, archive: zipfile.ZipFile) -> Any:
    match value:
        case list():
            return [_decode(item, archive) for item in value]
        case {"array": name, "shape": shape}:
            array = np.lib.format.read_array(io.BytesIO(archive.read(name)), allow_pickle=False)
            if list(array.shape) != shape:
                raise ValueError(f"{name} has the wrong shape")
            return array
        case {"objects": items}:
            return np.array(_decode(items, archive), object)
        case {"mapping": pairs}:
            return dict(_decode(pairs, archive))
        case {"float": text}:
            return float(text)
        case {"class": kind, "parameters": parameters}:
            if kind not in MODULES:
                raise _Refusal(
                    f"holds a {kind!r}, which this minrisk lacks. It may need an upgrade."
                )
            build = getattr(importlib.import_module(MODULES[kind]), kind)
            built = build(**{name: _decode(item, archive) for name, item in parameters.items()})
            if fitted := value.get("fitted"):
                for name in [*built._stored, *filter(fitted.__contains__, COLUMN_NAMES)]:
                    setattr(built, name, _decode(fitted[name], archive))
                getattr(built, "_restore", lambda: None)()
            return built
        case dict():
            raise ValueError("an unknown kind of value")
    return value
