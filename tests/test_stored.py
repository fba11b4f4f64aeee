"""Files that atrlib 0.1.0 wrote from made-up chips, and the answers that it gave with them."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import atrlib
from atrlib import figures
from atrlib.data import manifests

STORED = Path(__file__).parent / "stored"


@pytest.mark.parametrize("name", sorted({f.stem for f in STORED.glob("*.npz")} - {"answers"}))
def test_a_model_of_format_1_gives_the_same_answers_and_saves_again(name, tmp_path):
    if name == "aconvnet":
        pytest.importorskip("torch", reason="needs the torch extra")
    answers = np.load(STORED / "answers.npz")
    atrlib.save_model(old := atrlib.load_model(STORED / f"{name}.npz"), tmp_path / "new.npz")
    for model in old, atrlib.load_model(tmp_path / "new.npz"):
        judged = model.judge(answers["chips"])
        np.testing.assert_array_equal(judged.labels, answers[f"{name} labels"])
        if name != "fractal-ssm":  # Its scores are no longer bare votes.
            np.testing.assert_allclose(judged.scores, answers[f"{name} scores"], atol=0.02)


def test_a_run_of_format_1_opens_whole_with_its_settings():
    run = atrlib.open_run(STORED / "run")
    table, written = figures.scores(run), pd.read_csv(run.folder / "summary.csv")
    assert table.accuracy.tolist() == pytest.approx(written.accuracy.tolist(), abs=0.0051)
    assert table.family.unique().tolist() == ["mskd-msrc", "fractal-ssm", "SVC"]
    assert (table.epsilon[0], table.doubled[0], table.C[4]) == (0.2, True, 1)
    assert run.predictions.score.notnull().all()


def test_a_damaged_model_is_named(tmp_path, rng):
    whole = (STORED / "fractal-svm.npz").read_bytes()
    for start in range(0, len(whole) - 400, len(whole) // 12):
        for damaged in whole[:start], whole[:start] + rng.bytes(400) + whole[start + 400 :]:
            (tmp_path / "model.npz").write_bytes(damaged)
            with pytest.raises(ValueError, match=r"Cannot open .*model\.npz"):
                atrlib.load_model(tmp_path / "model.npz")


def test_an_older_copy_of_a_manifest_gains_new_keys_but_a_namesake_does_not(bench):
    copy = bench / "data_manifest" / "mstar.toml"
    copy.write_text(copy.read_text("utf-8").replace('geometry = "slant"\n', ""), "utf-8")
    (bench / "data_manifest" / "sample.toml").write_text('path = "mine"')
    (bench / "data_manifest" / "papers.toml").write_text("")
    assert manifests.read("mstar")["geometry"] == "slant"
    assert manifests.read("sample") == {"path": "mine"}
    assert figures.papers()["linear_copies"] == ["mstar-linear"]
