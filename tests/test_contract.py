"""Every estimator enters `evaluate` by the same door."""

import json

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from samples import toy_chips
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import VotingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV, RandomizedSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

import atrlib
from atrlib import figures, progress, specs

QUICK = "fractal-conjugation"
SEEN = []


def rows(chips):
    return chips.values.reshape(len(chips), -1)


def relabelled(sets, labels):
    return [c.assign_coords(label=("chip", np.repeat(labels, len(c) // 3))) for c in sets]


class Spy(ClassifierMixin, BaseEstimator):
    def __init__(self, reads=()):
        self.reads = reads

    def fit(self, X, y):
        self.classes_ = np.unique(y)
        return self

    def predict_proba(self, X):
        SEEN.append(X)
        return np.tile(np.linspace(1, 0, len(self.classes_)), (len(X), 1))

    def predict(self, X):
        return self.classes_[self.predict_proba(X).argmax(axis=1)]


def test_a_wrapper_passes_the_depression_on(toy):
    train, test = (
        chips.assign_coords(depression=chips.depression.fillna(angle), geometry="slant")
        for chips, angle in zip(toy, (17, 45), strict=True)
    )
    ours = atrlib.method("outline-kernel")
    methods = {"bare": ours, "piped": make_pipeline(ours), "flat": "outline-kernel(project=False)"}
    bare, piped, flat = atrlib.evaluate(methods, train, test).score.values
    np.testing.assert_array_equal(bare, piped)
    assert np.abs(bare - flat).max() > 0.05
    unstated = atrlib.evaluate(ours, train.drop_vars("geometry"), test.drop_vars("geometry"))
    np.testing.assert_array_equal(unstated.score[0], flat)


@pytest.mark.parametrize(
    "wrap",
    [
        lambda ours: CalibratedClassifierCV(ours, cv=2),
        lambda ours: RandomizedSearchCV(ours, {"blocks": [8, 16, 32]}, n_iter=2, cv=2),
        lambda ours: VotingClassifier([("a", ours), ("b", atrlib.method("fractal-svm"))]),
        lambda ours: VotingClassifier([("a", ours), ("b", ours), ("svm", SVC())]),
    ],
)
def test_scikit_learns_wrappers_work_round_ours(toy, wrap):
    assert (
        atrlib.summarise(atrlib.evaluate(wrap(atrlib.method(QUICK)), *toy)).accuracy.item() == 100
    )


@pytest.mark.parametrize(
    ("reads", "shape", "kind", "coordinates"),
    [
        ((), (15, 2 * 64 * 64), "f", None),
        ("phase", (15, 2 * 64 * 64), "c", None),
        (("images",), (15, 2, 64, 64), "c", None),
        (("images", "geometry"), (15, 2, 64, 64), "c", {"depression", "geometry"}),
    ],
)
@pytest.mark.filterwarnings("ignore:Methods that got magnitudes")
def test_anyone_can_ask_for_bands_phase_and_geometry(toy, reads, shape, kind, coordinates):
    sets = [xr.concat([c * 1j, c], "channel").transpose("chip", ...) for c in toy]
    SEEN.clear()
    result = atrlib.evaluate(make_pipeline(Spy(reads)), *sets, ["speckle(4)"])
    assert (SEEN[0].shape, SEEN[0].dtype.kind) == (shape, kind)
    assert (set(SEEN[0].coords) if hasattr(SEEN[0], "coords") else None) == coordinates
    assert ("magnitudes alone" in result.notes) == (kind == "f")


def test_inference_runs_about_once(toy):
    SEEN.clear()
    atrlib.evaluate(Spy(), toy[0], toy_chips(seed=2, per_class=40))
    assert 120 < sum(map(len, SEEN)) < 130


@pytest.mark.parametrize("threshold", [1e-9, 0.5, 1 - 1e-9])
def test_labels_are_those_of_predict_even_against_the_scores(toy, threshold):
    train, test = (chips[chips.label != "gamma"] for chips in toy)
    model = FixedThresholdClassifier(LogisticRegression(C=1e-4), threshold=threshold)
    found = atrlib.evaluate(model, train, test).prediction.values.ravel()
    np.testing.assert_array_equal(found, model.fit(rows(train), train.label).predict(rows(test)))


def test_class_positions_are_an_error_and_not_a_score_of_zero(toy):
    class Positions(Spy):
        def predict(self, X):
            return self.predict_proba(X).argmax(axis=1)

    with pytest.raises(ValueError, match="not among the training labels"):
        atrlib.evaluate(Positions(), *toy)


@pytest.mark.parametrize(
    ("labels", "blank"),
    [
        ([0, 1, 2], -1),
        (np.uint8([0, 1, 2]), -1),
        ([-1, 0, 1], -2),
        (["unknown", "b", "c"], "unknown?"),
    ],
)
@pytest.mark.filterwarnings("ignore:.*could not be judged")
def test_labels_keep_their_type_beside_a_blank_chip(toy, labels, blank):
    train, test = (chips.copy() for chips in relabelled(toy, labels))
    train[0] = test[0] = 0
    search = GridSearchCV(atrlib.method(QUICK), {"blocks": [16, 32]}, scoring="accuracy", cv=2)
    found = search.fit(train, train.label.values).predict(test)
    assert search.best_score_ == pytest.approx(35 / 36) and found[0] == blank
    assert accuracy_score(test.label, found) == pytest.approx(14 / 15)


def test_a_class_named_unknown_is_a_class_for_everyone(toy):
    train, test = (chips.copy() for chips in relabelled(toy, ["unknown", "b", "c"]))
    test[0] = 0
    methods = {"ours": QUICK, "piped": make_pipeline(atrlib.method(QUICK)), "spy": Spy()}
    summary = atrlib.summarise(atrlib.evaluate(methods, train, test))
    assert summary.accuracy.tolist() == pytest.approx([1400 / 15, 1400 / 15, 100 / 3])
    assert summary.unjudged.tolist() == [1, 1, 0]


def test_a_users_subclass_with_a_classifier_of_its_own_is_recorded(bench, toy):
    class Nearest:
        def __init__(self, features, labels):
            self.model = KNeighborsClassifier(1).fit(features, labels)
            self.scores, self.diagnostics = self.model.predict_proba, dict

    class Mine(type(atrlib.method("fractal-svm")).__base__):
        def learn(self, features, labels):
            return Nearest(features, labels)

    assert atrlib.record("demo", Mine(), *toy).summary.accuracy.item() == 100


def test_settings_are_columns_and_tuned_ones_are_kept(toy):
    search = GridSearchCV(KNeighborsClassifier(), {"n_neighbors": [1]}, cv=2)
    result = atrlib.evaluate({"a": f"{QUICK}(blocks=8)", "b": search}, *toy)
    table = figures.scores(result)
    assert table.family.tolist() == [QUICK, "GridSearchCV"] and table.blocks[0] == 8
    assert json.loads(result.tuned.values[1, 0, 0]) == [{"n_neighbors": 1}]


def test_a_list_of_methods_splits_outside_brackets_and_quotes():
    listed = ["a:MLP(sizes=(64, 32), alpha=0.1)", "b(text='),', more=[1, {2: 3}])", "it's"]
    assert specs.split_list(", ".join(listed)) == listed


def test_a_misspelt_argument_of_the_audit_is_refused(toy):
    with pytest.raises(TypeError, match="protcol"):
        atrlib.audit(QUICK, toy[0], protcol="x")


def test_a_frozen_model_skips_what_needs_refitting(toy):
    model = atrlib.frozen(atrlib.method(QUICK).fit(toy[1], toy[1].label))
    card = atrlib.audit({"frozen": model, "fresh": QUICK}, toy[0], parts=["learning", "confidence"])
    assert card.parts["learning"].method.values.tolist() == ["fresh"]
    assert atrlib.summarise(card.parts["confidence"]).accuracy.tolist() == [100, 100]
    summary = atrlib.summarise(atrlib.evaluate(model, *toy, ["clean", "training(1)"]))
    assert summary.condition.tolist() == ["clean"]


def test_predictions_from_a_file_join_tables_and_paired_tests(bench, toy):
    test, wrong = toy[1], ["beta"] * 3
    table = pd.DataFrame({"path": "D:\\chips\\" + test.path.values, "label": test.label.values})
    table.loc[:2, "label"] = wrong
    table = table.join(pd.get_dummies(table.label, "score", " ", dtype=float))
    table[::-1].to_csv("theirs.csv", sep=";", index=False)
    methods = {"ours": QUICK, "theirs": atrlib.read_predictions("theirs.csv", test)}
    result = atrlib.record("demo", methods, *toy).predictions
    assert result.prediction.values[1, 0, 0].tolist() == table.label.tolist()
    assert result.score.values[1, 0, 0, 0].tolist() == [0, 1, 0]
    assert atrlib.paired_test(result.isel(method=0), result.isel(method=1)) == (20, 3, 0, 0.25)
    with pytest.raises(ValueError, match="changes their pixels"):
        atrlib.evaluate(methods, *toy, ["speckle(4)"])
    table[1:][["path", "label"]].to_csv("theirs.csv", index=False)
    assert len(atrlib.evaluate(atrlib.read_predictions("theirs.csv", test), toy[0], test[1:]).chip)
    with pytest.raises(ValueError, match="lacks 1 of"):
        atrlib.evaluate(atrlib.read_predictions("theirs.csv", test), *toy)


def test_long_work_names_its_method_once_in_a_log(toy, monkeypatch, capsys):
    class Slow(Spy):
        def fit(self, X, y):
            import time

            time.sleep(1.5)
            return super().fit(X, y)

    monkeypatch.setattr(progress, "DELAY_SECONDS", 1)
    atrlib.evaluate({"mine": Slow()}, *toy)
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith("trials 0/1") and "\r" not in line
    assert str(progress.Task("trials", 2, 1, [progress.Task("mine")])) == "trials 1/2: mine"


def test_a_files_labels_stand_against_its_scores_however_it_was_saved(toy, tmp_path):
    test = toy[1]
    rows = [f"{chip.path.item()};{chip.label.item()};0,1;0,2;0,7" for chip in test]
    header = "Path;Label;SCORE ALPHA;SCORE BETA;SCORE GAMMA"
    (file := tmp_path / "theirs.csv").write_text("\n".join([header, *rows]))
    result = atrlib.evaluate({"theirs": atrlib.read_predictions(file, test)}, *toy)
    assert atrlib.summarise(result).accuracy.item() == 100
    np.testing.assert_allclose(result.score.squeeze(), [[0.1, 0.2, 0.7]] * len(test))


def test_a_model_that_abstains_on_weak_scores_is_not_given_labels(toy):
    class Shy(KNeighborsClassifier):
        def decision_function(self, X):
            brightness = np.asarray(X).mean(axis=1, keepdims=True)
            return brightness + self.predict_proba(X) * 1000 / brightness**2

        def predict(self, X):
            return np.where(
                np.asarray(X).mean(axis=1) < darkest + 1e-3, "unknown", super().predict(X)
            )

    darkest = toy[1].values.reshape(len(toy[1]), -1).mean(axis=1).min()
    assert atrlib.summarise(atrlib.evaluate(Shy(1), *toy)).unjudged.item() == 1
