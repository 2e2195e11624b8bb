import io
import json
import zipfile

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import LogisticRegression

import minrisk as mr
from minrisk.workflow.storage import _checksum

from datasets import PENGUINS, blobs


@pytest.fixture(scope="module")
def content(tmp_path_factory):
    path = tmp_path_factory.mktemp("rule") / "rule"
    mr.save(mr.study(mr.read(PENGUINS)).rule, path)
    return path.read_bytes()


def edited(content, path, change=lambda document: None, members=None, resealed=True):
    with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(path, "w") as new:
        document = json.loads(old.read("rule.json"))
        change(document)
        for name in old.namelist()[:-1]:
            new.writestr(name, (members or {}).get(name) or old.read(name))
        if resealed:
            document["checksum"] = _checksum(document["content"], new)
        new.writestr("rule.json", json.dumps(document))
    return path


def npy(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


def test_the_file_is_json_and_plain_arrays(content):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        *arrays, first = archive.namelist()
        assert json.loads(archive.read(first))["version"] == 1
        assert all(np.load(archive.open(name), allow_pickle=False).size for name in arrays)


def test_the_same_table_gives_the_same_bytes(content, tmp_path):
    mr.save(mr.study(mr.read(PENGUINS)).rule, tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == content


def test_learning_goes_on_after_loading(tmp_path):
    X, y = blobs(gaps=0.05)
    mr.save(mr.QuadraticDiscriminant().fit(X[:50], y[:50]), tmp_path / "rule")
    resumed = mr.load(tmp_path / "rule").partial_fit(X[50:], y[50:])
    assert_allclose(
        resumed.covariance_, mr.QuadraticDiscriminant().fit(X, y).covariance_, atol=1e-6
    )


def test_a_known_model(tmp_path):
    known = mr.BayesClassifier.known(mr.densities.Gaussian.known([0, 1], [1, 4]), {0: 0.3, 1: 0.7})
    mr.save(mr.MinimumRisk.known(known), tmp_path / "rule")
    assert_allclose(mr.load(tmp_path / "rule").predict_proba([[2]]), known.predict_proba([[2]]))


def test_a_newer_file(content, tmp_path):
    with pytest.raises(mr.InputError, match="version 2, from a newer minrisk"):
        mr.load(edited(content, tmp_path / "rule", lambda document: document.update(version=2)))


def test_only_listed_classes_are_built(content, tmp_path):
    def change(document):
        document["content"]["class"] = "Path"

    with pytest.raises(mr.InputError, match="holds a 'Path'"):
        mr.load(edited(content, tmp_path / "rule", change))


def test_a_pickled_array_is_refused(content, tmp_path):
    with pytest.raises(mr.InputError, match="damaged"):
        mr.load(edited(content, tmp_path / "rule", members={"0.npy": npy(np.array([{}], object))}))


def test_foreign_and_absent_files(tmp_path):
    np.savez(tmp_path / "arrays.npz", a=1)
    (tmp_path / "empty").touch()
    for path in PENGUINS, tmp_path / "arrays.npz", tmp_path / "empty":
        with pytest.raises(mr.InputError, match="is not a minrisk rule file"):
            mr.load(path)
    with pytest.raises(mr.InputError, match="cannot be read: No such file"):
        mr.load(tmp_path / "absent")


def test_a_truncated_file(content, tmp_path):
    for size in 10, len(content) // 2, len(content) - 1:
        (tmp_path / "rule").write_bytes(content[:size])
        with pytest.raises(mr.InputError, match="truncated or damaged"):
            mr.load(tmp_path / "rule")


def test_a_changed_byte_is_refused_or_harmless(content, tmp_path):
    random, table, path = np.random.default_rng(0), mr.read(PENGUINS), tmp_path / "rule"
    path.write_bytes(content)
    expected = mr.load(path).predict_proba(table)
    for at in random.integers(len(content), size=100):
        path.write_bytes(content[:at] + bytes([content[at] ^ 0x55]) + content[at + 1 :])
        try:
            rule = mr.load(path)
        except mr.InputError:
            continue
        assert_allclose(rule.predict_proba(table), expected)


def test_an_array_of_the_wrong_shape_is_refused_on_loading(content, tmp_path):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        arrays = {name: np.load(archive.open(name)) for name in archive.namelist()[:-1]}
    for name, array in arrays.items():
        with pytest.raises(mr.InputError, match="damaged"):
            mr.load(edited(content, tmp_path / "rule", members={name: npy(array[..., 1:])}))


@pytest.mark.parametrize("seed", range(30))
def test_any_edit_is_refused_on_loading(content, tmp_path, seed):
    random = np.random.default_rng(seed)

    def change(document):
        holder, key = document, "content"
        while isinstance(holder[key], dict | list) and holder[key] and random.random() < 0.9:
            holder = holder[key]
            keys = list(holder) if isinstance(holder, dict) else range(len(holder))
            key = keys[random.integers(len(keys))]
        holder[key] = [-7, "x", [[]], {"a": 1}, 1e300][seed % 5]

    with pytest.raises(mr.InputError, match="edited or damaged"):
        mr.load(edited(content, tmp_path / "rule", change, resealed=False))


def test_zipping_anew_is_harmless_but_a_swollen_file_is_refused(content, tmp_path):
    path = edited(content, tmp_path / "rule", resealed=False)
    assert mr.load(path).rows == 344
    with zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("padding", bytes(10**8))
    with pytest.raises(mr.InputError, match="unpacks to more"):
        mr.load(path)


def test_what_cannot_be_saved_leaves_no_file(tmp_path):
    foreign = mr.MinimumRisk(LogisticRegression()).fit(*blobs())
    for thing, message in (
        (foreign, "LogisticRegression cannot be saved"),
        (mr.NaiveBayes(), "not fitted"),
    ):
        with pytest.raises(mr.InputError, match=message):
            mr.save(thing, tmp_path / "rule")
    assert not list(tmp_path.iterdir())
