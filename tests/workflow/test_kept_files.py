"""Rule files of format 1 go on opening, and give the answers that they gave when written."""

import json
import re
import zipfile

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import BaseEstimator

import minrisk as mr
from minrisk.workflow.savable import MODULES

from rule_fixtures import FOLDER, RECIPES, answers

FILES = sorted(FOLDER.glob("*.minrisk"))


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_a_kept_file_gives_its_answers(path):
    record = json.loads(path.with_suffix(".json").read_text())
    estimator = mr.load(path)
    assert type(estimator).__name__ == path.stem.split("-")[0]
    found = answers(estimator, record["asked"])
    for name, expected in record["answers"].items():
        if np.asarray(expected).dtype.kind == "f":
            assert_allclose(found[name], expected, rtol=1e-5, atol=1e-6, err_msg=name)
        else:
            assert found[name] == expected


def test_every_savable_class_is_in_a_kept_file():
    held = set()
    for path in FILES:
        with zipfile.ZipFile(path) as archive:
            held.update(re.findall(r'"class": "(\w+)"', archive.read("rule.json").decode()))
    assert set(MODULES) == held, "Add a recipe to tests/rule_fixtures.py, and run it."


def test_every_public_estimator_has_a_file_of_its_own():
    public = [getattr(module, name) for module in (mr, mr.densities) for name in module.__all__]
    kinds = [kind for kind in public if isinstance(kind, type) and issubclass(kind, BaseEstimator)]
    assert {kind.__name__ for kind in kinds} - {"Density"} <= set(RECIPES)
    assert set(RECIPES) <= {path.stem for path in FILES}, "Run tests/rule_fixtures.py."
