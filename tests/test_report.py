"""The report, as text and in a real browser."""

import re
import shutil

import numpy as np
import pytest
from sklearn.dummy import DummyClassifier

import atrlib
from atrlib import workbench
from atrlib.figures.report import write_report

HOSTILE = ["<script>alert(1)</script>", r"$\input{x}_&%", "a_very_long_name_" * 4]
# Each piece of text with a digit that lies outside the window, outside its cell, or in a box that scrolls.
CLIPPED = """() => {
  const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT), clipped = [];
  let seen = 0;
  while (walker.nextNode()) {
    const text = walker.currentNode, range = document.createRange();
    range.selectNodeContents(text);
    const box = range.getBoundingClientRect();
    if (!/\\d/.test(text.data) || !box.width) continue;
    seen++;
    let out = box.left < 0 || box.right > document.documentElement.clientWidth;
    for (let up = text.parentElement; up; up = up.parentElement) {
      const room = up.getBoundingClientRect();
      if (up.matches("td, th, section") || getComputedStyle(up).overflowX != "visible")
        out ||= box.left < room.left - 1 || box.right > room.right + 1;
    }
    if (out) clipped.push(text.data);
  }
  return [seen, clipped];
}"""


@pytest.fixture(scope="module")
def own_report(toy, tmp_path_factory):
    """A user's runs, with awkward names: two methods in separate runs, and a rejection test."""
    folder = tmp_path_factory.mktemp("results")
    train, test = (
        chips.assign_coords(label=("chip", np.repeat(HOSTILE, len(chips) // 3))).assign_attrs(
            data=HOSTILE[0], notes=HOSTILE[0]
        )
        for chips in toy
    )
    known = train[:24].assign_attrs(protocol="rejection"), test.assign_attrs(protocol="rejection")
    runs = [
        atrlib.record("mine", {HOSTILE[2]: DummyClassifier()}, train, test, results=folder),
        atrlib.record(
            "ours",
            {HOSTILE[0]: "fractal-ssm"},
            train,
            test,
            ["gaussian(-9)", "clean"],
            results=folder,
        ),
    ]
    with pytest.warns(UserWarning, match="never trained on"):
        runs.append(atrlib.record("audit-rejection", "fractal-ssm", *known, results=folder))
    write_report(runs, folder / "report.html")
    return folder / "report.html"


def test_users_text_stays_text_and_the_page_stands_alone(own_report):
    page = re.sub('base64,[^"]*', "", own_report.read_text("utf-8"))
    assert "<script" not in page and "&lt;script&gt;" in page
    assert "(simulated)" in page and "http" not in page


def test_the_best_comes_first_and_links_to_the_matrix_of_its_own_condition(own_report):
    page = own_report.read_text("utf-8")
    board = page.partition('id="leaderboards"')[2].partition("</table>")[0]
    links = re.findall(r'href="#(.*?)">(.*?)<', board)
    assert [score for _, score in links] == ["100.0", "33.3"]
    assert "clean: 100.00" in re.search(f'id="{links[0][0]}"><h4>(.*?)</h4>', page)[1]
    assert f"p&nbsp;=\N{NO-BREAK SPACE}{2 * 0.5**10:.3f}" in page
    assert "Optimistic.</b> The chips are simulated" in board + page


def test_a_rejection_run_has_areas_and_no_accuracy(own_report):
    section = own_report.read_text("utf-8").partition('id="audit-rejection/')[2]
    assert "<th>Area" in section and "Accuracy" not in section and "66.67" not in section


def test_no_number_is_clipped_in_a_browser(own_report, tmp_path):
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs chromium")
    write_report(atrlib.published(results=workbench.TEMPLATE / "results"), tmp_path / "ours.html")
    assert not re.search(r">\s*nan\b", (tmp_path / "ours.html").read_text("utf-8"))
    with playwright.sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=chromium).new_page()
        for file in own_report, tmp_path / "ours.html":
            page.goto(file.as_uri())
            assert page.evaluate("document.documentElement.scrollHeight") < 4000
            page.evaluate("document.querySelectorAll('details').forEach(d => d.open = true)")
            for width in 390, 1280, 1920:
                page.set_viewport_size({"width": width, "height": 900})
                seen, clipped = page.evaluate(CLIPPED)
                assert seen > 20 and not clipped, (width, clipped[:10])
                assert page.locator(".headline td a").first.is_visible()
        page.add_style_tag(content="table { min-width: 2000px }")
        assert page.evaluate(CLIPPED)[1]  # The check can fail.
