"""A result is reused only if everything that made it can be named."""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import sklearn
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.decomposition import PCA
from sklearn.dummy import DummyClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import SVC

import atrlib
from atrlib import identity
from atrlib.cache import Cache
from atrlib.evaluation import adapter

QUICK = "fractal-conjugation"
WORLD = {}


def rows(chips):
    return chips.values.reshape(len(chips), -1)


def answers(run):
    return [set(labels.ravel()) for labels in run.predictions.prediction.values]


class Plain:
    """No scikit-learn base, and nothing that shows where its answer comes from."""

    def __init__(self, source):
        self.answer = lambda: source()

    def fit(self, X, y):
        return self

    def predict(self, X):
        return [self.answer()] * len(X)


class FromFile(ClassifierMixin, BaseEstimator):
    def __init__(self, file="weights.txt"):
        self.file = file

    def fit(self, X, y):
        return self

    def predict(self, X):
        return [Path(self.file).read_text()] * len(X)


def imported_inside():
    from hidden import LABEL

    return LABEL


@pytest.mark.parametrize(
    "make",
    [
        FromFile,
        lambda: Plain(lambda: WORLD["label"]),
        lambda: Plain(imported_inside),
        lambda: FrozenEstimator(DummyClassifier().fit([[0]], [WORLD["label"]])),
    ],
)
def test_whatever_changes_behind_a_users_method_changes_its_run(bench, toy, make, monkeypatch):
    runs = []
    for label in "alpha", "beta", "alpha":
        WORLD["label"] = label
        Path("weights.txt").write_text(label)
        monkeypatch.setitem(sys.modules, "hidden", type("Module", (), {"LABEL": label}))
        runs.append(atrlib.record("demo", {"mine": make()}, *toy))
        assert answers(runs[-1]) == [{label}]
    assert runs[0].name == runs[2].name != runs[1].name


def test_two_plain_objects_in_one_run_keep_their_own_answers(bench, toy):
    methods = {"one": Plain(lambda: "alpha"), "two": Plain(lambda: "gamma")}
    assert answers(atrlib.record("demo", methods, *toy)) == [{"alpha"}, {"gamma"}]


def test_a_refitted_global_behind_a_feature_function_or_a_condition_is_seen(bench, toy):
    pca, scores = PCA(4), []
    mine = atrlib.method(QUICK, features=lambda chip: pca.transform(chip.reshape(1, -1)))
    for WORLD["blank"] in False, True:
        pca.fit(rows(toy[0])[:6] if WORLD["blank"] else rows(toy[0]))
        scores.append(atrlib.record("demo", {"mine": mine}, *toy).predictions.score)
        np.testing.assert_array_equal(scores[-1], atrlib.evaluate(mine, *toy).score)
        run = atrlib.record("demo", QUICK, *toy, [lambda chip, rng: chip * (not WORLD["blank"])])
        assert run.summary.accuracy.item() == (0 if WORLD["blank"] else 100)
    assert not np.allclose(*scores)


@pytest.mark.parametrize(
    ("value", "complete"),
    [
        (atrlib.method("mskd-msrc", epsilon=0.2), True),
        (GridSearchCV(make_pipeline(PCA(3), SVC()), {"svc__C": np.logspace(0, 2, 3)}), True),
        (FunctionTransformer(np.log1p), True),
        (atrlib.condition("gaussian(18, changes='both')").apply, True),
        (FunctionTransformer(rows), False),
        (FunctionTransformer(PCA(1).fit(np.eye(3)).transform), False),
        (KNeighborsClassifier(metric=lambda a, b: 0), False),
        (SVC().fit(np.eye(2), [0, 1]), False),
        (SVC(random_state=np.random.RandomState(0)), False),
        (DummyClassifier(constant=__file__), False),
        (PCA().set_output(transform="pandas"), False),
        (FromFile(), False),
    ],
)
def test_only_literals_and_installed_code_are_complete(value, complete):
    assert identity.Description(value).complete == complete


def test_a_package_on_the_search_path_is_not_taken_for_an_installed_one(tmp_path):
    (tmp_path / "sklearn").symlink_to(Path(sklearn.__file__).parent)
    script = "from sklearn.svm import SVC; from atrlib.identity import Description as D; "
    script += "described = D(SVC()); print(described.complete, described.json['C'])"
    ran = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True)
    assert ran.stdout.split() == [b"False", b"1.0"], ran.stderr


def test_known_and_vouched_methods_are_reused_even_beside_others(bench, toy, monkeypatch):
    answered, answer = [], adapter.answer
    monkeypatch.setattr(
        adapter, "answer", lambda m, *rest: answered.append(type(m).__name__) or answer(m, *rest)
    )
    methods = {"ours": QUICK, "svm": SVC(), "mine": Plain(lambda: WORLD["label"])}
    for WORLD["label"], key, computed, label in [
        ("alpha", None, ["FractalSubspaces", "SVC", "Plain"], "alpha"),
        ("alpha", None, ["Plain"], "alpha"),
        ("alpha", "v1", ["Plain"], "alpha"),
        ("beta", "v1", [], "alpha"),
        ("beta", "v2", ["Plain"], "beta"),
    ]:
        answered.clear()
        run = atrlib.record("demo", methods, *toy, keys=key and {"mine": key})
        assert answered == computed and answers(run)[2] == {label}
    with pytest.raises(ValueError, match="Did you mean 'mine'"):
        atrlib.record("demo", methods, *toy, keys={"mien": "v1"})


@pytest.mark.parametrize(
    "damage",
    [
        lambda folder: (folder / "run.json").write_text("{"),
        lambda folder: (folder / "run.json").write_text("[]"),
        lambda folder: (folder / "run.json").unlink(),
        lambda folder: (folder / "predictions.nc").write_bytes(b"junk"),
        lambda folder: (folder / "predictions.nc").unlink(),
    ],
)
def test_a_damaged_run_is_named_then_set_aside_and_made_again(bench, toy, damage):
    folder = atrlib.record("demo", QUICK, *toy).folder
    shutil.copyfile(folder / "summary.csv", folder / "my notes.txt")
    damage(folder)
    with pytest.raises((ValueError, FileNotFoundError), match=folder.name):
        _ = atrlib.open_run(folder).predictions
    with pytest.warns(UserWarning, match="made again"):
        assert atrlib.record("demo", QUICK, *toy).summary.accuracy.item() == 100
    assert len(list((bench / "results" / ".damaged").glob("*/my notes.txt"))) == 1


def test_the_cache_is_bounded_and_forgets_what_is_damaged(tmp_path, rng):
    cache = Cache(tmp_path, limit_bytes=100_000)
    for key in range(40):
        cache.put(str(key), {"score": rng.random(1000)})
    cache.trim()
    assert 80_000 < sum(file.stat().st_size for file in tmp_path.iterdir()) <= 100_000
    assert not cache.get("0") and cache.get("39")["score"].shape == (1000,)
    content = (tmp_path / "39.npz").read_bytes()
    (tmp_path / "39.npz").write_bytes(content[:900] + b"changed!" + content[908:])
    assert cache.get("39") == {}
