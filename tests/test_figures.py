"""Plots and tables, read back from what was drawn or written."""

import re
import shutil
import subprocess
import warnings

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from matplotlib import font_manager
from matplotlib.text import Text
from scipy import stats

import atrlib
from atrlib import figures
from atrlib.evaluation.scorecard import Scorecard
from atrlib.figures import images

HOSTILE = ["<script>alert(1)</script>", r"$\input{x}_&%", "=1+1|b"]


def made(guesses, truth="aaaaabbbbb", conditions=("clean",), **attrs):
    """Predictions of one-letter classes. A dot is an untested chip, and ? an unjudged one."""
    rows = [[text] if isinstance(text, str) else text for text in guesses.values()]
    letters = np.array([[[list(text)] for text in row] for row in rows])
    cell, classes = ("method", "condition", "repeat"), sorted(set(truth))
    return xr.Dataset(
        {
            "tested": ((*cell, "chip"), letters != "."),
            "truth": ("chip", list(truth)),
            "prediction": ((*cell, "chip"), np.where(letters == "?", "unknown", letters)),
            "score": ((*cell, "chip", "class"), np.full((*letters.shape, len(classes)), np.nan)),
            "features": ((*cell, "chip"), np.ones(letters.shape)),
            "training_chips": (cell, np.full(letters.shape[:3], 20.0)),
        },
        {
            "method": list(guesses),
            "family": ("method", list(guesses)),
            "settings": ("method", ["{}"] * len(guesses)),
            "condition": list(conditions),
            "repeat": [0],
            "class": classes,
            "path": ("chip", [f"{index}.png" for index in range(len(truth))]),
        },
        {"data": "toy", "origin": "simulated", "protocol": "custom", "seed": 0}
        | {"deviations": "", "notes": ""}
        | attrs,
    )


def texts(figure):
    return [
        " ".join(text.get_text().split()) for text in figure.findobj(Text) if text.get_visible()
    ]


@pytest.fixture(scope="module")
def pair():
    return made({"good": "aaaaabbbbb", "poor": "abbbbbaaa?"})


@pytest.fixture(scope="module")
def card(toy):
    train, test = toy
    test = test.copy().assign_coords(azimuth=("chip", [*test.azimuth.values[:6], *[np.nan] * 9]))
    test[[3, 9]] = np.reshape([0, 1], (2, 1, 1))
    robustness = atrlib.evaluate("fractal-ssm", train, test, ["clean", "gaussian(18)"])
    flaw = "Chips in both sets (20): " + "; ".join(["TRAIN/17_DEG/BMP2/SN_9563/HB03787.000"] * 20)
    return Scorecard({"robustness": robustness.assign_attrs(notes=flaw)})


def test_users_text_stays_text_in_tables(tmp_path):
    table = pd.DataFrame({"class": HOSTILE, "score": [-1.5, np.nan, 2.0]})
    figures.save_table(table, tmp_path / "t")
    assert r"\$\textbackslash{}input\{x\}\_\&\% &  \\" in (tmp_path / "t.tex").read_text()
    assert r"| =1+1\|b | 2.00 |" in (tmp_path / "t.md").read_text()
    assert (tmp_path / "t.csv").read_text().splitlines()[1:] == [
        f"{HOSTILE[0]},-1.5",
        f"{HOSTILE[1]},",
        "'=1+1|b,2",
    ]
    shown = figures.paper_table(made({HOSTILE[0]: "aaaaabbbbb"}, data=HOSTILE[0]))._repr_html_()
    assert "<script" not in shown and shown.count("&lt;script&gt;") == 2


def test_a_paper_table_marks_the_best_and_tests_methods_from_separate_runs(tmp_path):
    runs = made({"poor": "abbbbbaaa?"}), made({"good": "aaaaabbbbb"})
    table = figures.paper_table(runs, against="good")
    assert table.loc["poor"].tolist() == ["20.0", "5.7\N{EN DASH}51.0", f"{2 * 0.5**8:.3f}"]
    figures.save_table(table.iloc[::-1].rename({"good": "Ours"}), tmp_path / "t")
    latex = (tmp_path / "t.tex").read_text()
    assert re.findall(r"(\w+) & \\textbf\{(.*?)\}", latex) == [("Ours", "100.0")]
    assert "toy (simulated)" in latex and "| Ours | **100.0** |" in (tmp_path / "t.md").read_text()
    with pytest.raises(ValueError, match="Did you mean 'good'"):
        figures.paper_table(runs, against="god")


def test_a_paper_table_stars_only_the_significant_differences():
    predictions = made(
        {"good": ["aaaaabbbbb"] * 2, "poor": ["aaaaabbbba", "abbbbbaaaa"]},
        conditions=["clean", "gaussian(18)"],
    )
    table = figures.paper_table(predictions, against="good")
    assert table.loc["poor"].to_dict() == {"clean": "90.0", "18 dB noise": "20.0*"}


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_tables_and_a_figure_compile_within_a_journals_column(tmp_path, pair):
    names = [*HOSTILE, "[1] a method with a long name", *"cdefg"]
    conditions = [f"gaussian({level}, peak='saturated')" for level in range(8)]
    wide = made({name: ["aaaaabbbba"] * 8 for name in names}, conditions=conditions)
    figures.save_table(figures.paper_table(pair, "good"), tmp_path / "one")
    figures.save_table(figures.paper_table(wide, "c", intervals=True), tmp_path / "wide")
    figures.save_figure(figures.plot_scores(pair, width=figures.COLUMN), tmp_path / "plot")
    (tmp_path / "paper.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs,graphicx}\setlength{\textwidth}{3.51in}"
        r"\begin{document}\input{one}\input{wide}\noindent\includegraphics{plot}\end{document}"
    )
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0 and "Overfull" not in done.stdout, done.stdout


def test_a_method_that_missed_a_condition_is_left_out_of_it():
    guesses = {"frozen": ["aaaaabbbbb", ".........."], "m": ["aaaaabbbba"] * 2}
    predictions = made(guesses, conditions=["clean", "training(2)"])
    tests = figures.comparisons(predictions, [("frozen", "m")])
    assert tests[["condition", "wins"]].to_numpy().tolist() == [["clean", 1]]
    assert figures.paper_table(predictions, "frozen").loc["frozen"].tolist() == ["100.0", ""]
    shown = texts(figures.plot_confusion(predictions, None, "training(2)"))
    assert "m: training: 2 a class" in shown and not any("frozen" in text for text in shown)


def test_the_twin_free_score_stands_beside_the_full_one(capsys):
    predictions = made({"m": "aaaaabbbaa"}).assign_coords(twinned=("chip", np.arange(10) < 6))
    row = figures.paper_table(predictions).loc["m"]
    assert (row["Accuracy, %"], row["Without twins"]) == ("80.0", "50.0")
    assert figures.leaderboard([predictions]).iloc[0].tolist() == [80, 50]
    assert "without twins" in texts(figures.plot_scores(predictions))
    figures.report_scores(predictions)
    assert re.search(r"80\.00 \(.*\) +50\.00", capsys.readouterr().out)


def test_precision_recall_and_f1_leave_out_untested_chips():
    table = figures.class_table(made({"m": "aaab?bbba."}))
    assert table.loc["a"].tolist() == pytest.approx([75, 60, 200 / 3, 5])
    assert table.loc["b"].tolist() == pytest.approx([75, 75, 75, 4])
    assert table.iloc[-1].tolist() == pytest.approx([75, 67.5, 425 / 6, 9])


def test_a_leaderboard_shows_every_differing_run_on_one_protocol():
    runs = [
        made({"m": "aaaaabbbbb"}),
        made({"m": "aaaaabbbbb"}),  # The same result twice is shown once.
        made({"m": "aaaaabbbba"}, seed=1),
        made({"m": "aaaaabbbaa"}, seed=1),
        made({"m": "aaaaaaaaaa"}, loading='{"source": "toy", "size": 16}'),
        made({"m": "aaaabbbb"}, "aaaabbbb"),
    ]
    assert figures.leaderboard(runs).droplevel([0, 1]).stack().dropna().to_dict() == {
        ("m [seed 0]", "custom, 10 test chips"): 100,
        ("m [seed 1, result 3]", "custom, 10 test chips"): 90,
        ("m [seed 1, result 4]", "custom, 10 test chips"): 80,
        ("m [size = 16]", "custom, 10 test chips"): 50,
        ("m", "custom, 8 test chips"): 100,
    }


def test_the_roc_is_of_the_tested_and_scored_chips_of_its_condition(rng):
    truth = "a" * 40 + "b" * 40
    guesses = ["a" * 80, "." * 10 + "a" * 60 + "." * 10]
    predictions = made({"m": guesses, "mute": guesses}, truth, ["clean", "gaussian(18)"])
    lead = rng.normal(size=80) + (np.arange(80) >= 40) - 3
    lead[12] = np.nan
    predictions.score[0, 0, 0] = np.c_[np.zeros(80), np.arange(80)]
    predictions.score[0, 1, 0] = np.c_[np.zeros(80), lead]
    wins = stats.mannwhitneyu(lead[40:70], lead[10:40], nan_policy="omit").statistic

    figure = figures.plot_roc(predictions, condition="gaussian(18)")
    assert f"m (area {wins / (30 * 29):.4f}, 1 unscored left out)" in texts(figure)
    assert figure.axes[0].get_xlim()[1] == 100
    assert figures.plot_roc(predictions).axes[0].get_xlim()[1] == 5
    with pytest.raises(ValueError, match="mute has no scores"):
        figures.plot_roc(predictions, ["m", "mute"])


def test_a_confusion_matrix_names_its_condition_and_unit():
    both = made({"m": ["aaaaabbbbb", "aaabbbbbb?"]}, conditions=["clean", "gaussian(18)"])
    figure = figures.plot_confusion(both, condition="gaussian(18)")
    assert {"m: 18 dB noise", "Predicted, % of each true class"} <= set(texts(figure))
    cells = {text.get_position(): text.get_text() for text in figure.axes[0].texts}
    assert cells == {(0, 0): "60", (1, 0): "40", (1, 1): "80", (2, 1): "20"}


def test_folds_are_drawn_apart():
    folds = [made({"m": "aaaaabbbbb"[: 10 - n] + "a" * n}) for n in range(3)]
    (dots,) = figures.plot_scores(figures.scores(folds)).axes[0].lines
    assert dots.get_xdata().tolist() == [100, 90, 80] and len(set(dots.get_ydata())) == 3
    line, _ = figures.plot_lines(figures.scores(folds), "training_chips").axes[0].lines
    assert line.get_xydata().tolist() == [[20, 90]]

    pooled = made({"m": "aaaaabbbaa"}).assign_coords(fold=("chip", [0] * 5 + [1] * 5))
    dot, ticks = figures.plot_scores(pooled).axes[0].lines
    assert list(ticks.get_xdata()) == [100, 60] and dot.get_ydata()[0] not in ticks.get_ydata()


def test_every_plot_takes_a_width_a_title_and_axes(toy, card):
    scored = card.parts["robustness"]
    plots = [
        lambda **how: figures.plot_scores(scored, **how),
        lambda **how: figures.plot_lines(figures.scores(scored), "unjudged", **how),
        lambda **how: figures.plot_confusion(scored, **how),
        lambda **how: figures.plot_roc(scored, positive="beta", **how),
        lambda **how: figures.plot_scorecard(card, **how),
        lambda **how: images.plot_samples(toy[0], **how),
        lambda **how: images.plot_partition(toy[0][0], **how),
    ]
    for plot in plots:
        figure = plot(width=4.2, title=False)
        assert figure.get_figwidth() == 4.2 and not any("simulated" in t for t in texts(figure))
        theirs, axes = plt.subplots(1, 2)
        assert plot(ax=axes[1], title="Mine") is theirs and any("Mine" in t for t in texts(theirs))
        assert not axes[0].has_data() and any(axis.has_data() for axis in theirs.axes)
        plt.close(theirs)


@pytest.mark.parametrize("width", [figures.COLUMN, figures.PAGE])
def test_a_scorecard_shows_counts_and_chance_and_keeps_its_words_on_the_page(card, width):
    figure = figures.plot_scorecard(card, width=width)
    figure.draw_without_rendering()
    assert {"18 dB noise (15)", "Aspect (6 of 15 chips)", "chance"} <= set(texts(figure))
    tests = figure.axes[0]
    assert tests.child_axes[0].get_yticklabels()[0].get_text() == "2"
    assert tests.collections[-1].get_segments()[0][0, 0] == pytest.approx(100 / 3)
    assert any("Chips in both sets" in text for text in texts(figure))
    drawn = figure.get_tightbbox()
    assert min(drawn.min) >= 0 and (drawn.max <= figure.get_size_inches()).all()


def test_a_scorecard_draws_confidence(card, monkeypatch):
    bins = {"method": "fractal-ssm", "confidence": [60, 95], "accuracy": [50, 90], "chips": [4, 10]}
    curve = {"method": "fractal-ssm", "answered": [50, 100], "accuracy": [100, 80]}
    monkeypatch.setattr(Scorecard, "reliability", lambda _: pd.DataFrame(bins))
    monkeypatch.setattr(Scorecard, "coverage", lambda _: pd.DataFrame(curve))
    panels = {axis.get_title(): axis for axis in figures.plot_scorecard(card).axes}
    assert panels["Reliability (14 chips)"].lines[1].get_xydata().tolist() == [[60, 50], [95, 90]]
    assert panels["Abstaining (14 chips)"].lines[0].get_xydata().tolist() == [[50, 100], [100, 80]]


def test_chinese_class_names_get_a_font_that_has_them(tmp_path):
    installed = map(font_manager.get_font, font_manager.findSystemFonts())
    if not any(font.get_char_index(ord("飞")) for font in installed):
        pytest.skip("needs a Chinese font")
    with warnings.catch_warnings():
        warnings.filterwarnings("error", "Glyph")
        figures.save_figure(figures.plot_confusion(made({"机": "飞船"}, "飞船")), tmp_path / "f")
    assert (tmp_path / "f.pdf").stat().st_size < 100_000  # Only the characters used are embedded.


@pytest.mark.parametrize(
    ("code", "label"),
    [
        ("gaussian(18, changes='both')", "18 dB noise, training chips too"),
        ("gaussian(psnr=22, peak='saturated')", "22 dB noise, saturated peak"),
        ("impulse(0.005)", "0.5% impulse noise"),
        ("training(0.1)", "training: 10% of the chips"),
        ("training(5)", "training: 5 a class"),
        ("mine:blur(2)", "mine:blur(2)"),
        ("gaussian", "gaussian"),
    ],
)
def test_conditions_in_words(code, label):
    assert figures.condition_words(code) == label


def test_a_plots_labels_are_words():
    conditions = ["clean", "gaussian(18, changes='both')"]
    name = "mskd-msrc(mask='background', doubled=True)"
    shown = texts(figures.plot_scores(made({name: ["aaaaabbbbb"] * 2}, conditions=conditions)))
    assert {"18 dB noise", "mskd-msrc, background mask, doubled"} <= set(shown)
    assert "toy (simulated), custom, conditions on training chips too" in shown


def test_show_run_gives_the_scores_once_and_draws_a_run_once(bench, toy, capsys):
    run = atrlib.record("demo", "fractal-ssm", *toy)
    capsys.readouterr()
    figures.show_run(run)
    assert capsys.readouterr().out.count("100.00 (") == 1
    files = {file.name: file.stat().st_mtime_ns for file in (run.folder / "figures").iterdir()}
    assert {"scores.tex", "scores.pdf", "confusion.png"} <= set(files)
    figures.show_run(run)
    assert files == {f.name: f.stat().st_mtime_ns for f in (run.folder / "figures").iterdir()}
