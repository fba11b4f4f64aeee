import numpy as np
import pandas as pd
import pytest

import atrlib
from atrlib import figures
from atrlib.figures.explorer import Explorer
from atrlib.figures.report import write_report

HOSTILE = ["<script>alert(1)</script>", r"$\input{x}_&%", "=1+1|b"]


def test_users_text_stays_text_in_tables(tmp_path):
    figures.save_table(
        pd.DataFrame({"class": HOSTILE, "score": [-1.5, np.nan, 2.0]}), tmp_path / "t"
    )
    assert r"\$\textbackslash{}input\{x\}\_\&\% &  \\" in (tmp_path / "t.tex").read_text()
    assert r"| =1+1\|b | 2.00 |" in (tmp_path / "t.md").read_text()
    assert (tmp_path / "t.csv").read_text().splitlines()[1:] == [
        f"{HOSTILE[0]},-1.5",
        f"{HOSTILE[1]},",
        "'=1+1|b,2",
    ]


def test_users_text_stays_text_in_the_report_and_its_plots(bench, toy):
    train, test = (
        chips.assign_coords(label=("chip", np.repeat(HOSTILE, len(chips) // 3))).assign_attrs(
            data=HOSTILE[0], notes=HOSTILE[0]
        )
        for chips in toy
    )
    run = atrlib.record("demo", dict.fromkeys(HOSTILE, "fractal-ssm"), train, test)
    write_report([run], bench / "report.html")
    page = (bench / "report.html").read_text()
    assert "<script" not in page and "&lt;script&gt;" in page
    assert (
        f'href="#{run.name}"' in page
        and "(simulated)" in page
        and "http" not in page.split("base64")[0]
    )


@pytest.mark.parametrize(("protocol", "expected"), [("soc", 80.35), ("soc (non-standard)", np.nan)])
def test_a_published_figure_appears_only_beside_the_standard_protocol(toy, protocol, expected):
    sets = [
        chips.assign_coords(label=("chip", np.repeat(["D7", "T62", "T72"], len(chips) // 3)))
        for chips in toy
    ]
    predictions = atrlib.evaluate("mskd-msrc", *sets).assign_attrs(protocol=protocol)
    np.testing.assert_equal(figures.scores(predictions).published.item(), expected)


def test_an_explanation_points_at_the_target_and_at_chips_of_its_class(toy):
    found = atrlib.method().fit(toy[0], toy[0].label).explain(toy[1][7])
    assert found.label == "beta" and set(toy[0].label.values[found.neighbours]) == {"beta"}
    assert found.relevance.shape == found.window.shape
    assert np.abs(np.subtract(divmod(found.relevance.argmax(), 72), 36)).max() < 14


def test_the_explorer_steps_to_an_error_even_a_blank_one(toy):
    test = toy[1].copy()
    test[3] = 0
    controls, picture = Explorer(toy[0], test).widget.children
    group, _, forward, step = controls.children
    pictures = [bytes(picture.value)]
    forward.click()
    pictures.append(bytes(picture.value))
    group.value = "Errors of mskd-msrc"
    assert step.max == 0 and len({*pictures, bytes(picture.value)}) == 3
