"""A widget that steps through the chips of any run, and shows why each got its label."""

import html
from typing import Any

import ipywidgets as widgets
import numpy as np
import pandas as pd
import xarray as xr
from IPython.display import display
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from atrlib import features, workbench
from atrlib.evaluation import select
from atrlib.figures import words
from atrlib.figures.images import draw_image
from atrlib.figures.replay import Replay
from atrlib.figures.style import COLOURS, Plot, caption, styled, wrapped
from atrlib.figures.tables import Results, predictions_of
from atrlib.figures.viewpoints import Viewpoint
from atrlib.runs.store import open_run

TRUE, CHOSEN, OTHER = COLOURS[2], COLOURS[1], "0.6"
NEIGHBOURS, CLASSES_SHOWN, CONFUSIONS_LISTED = 3, 12, 8
WIDTH = 8.5  # Inches.


class Explorer:
    """Step through a run's errors, for any of its methods. It shows itself in a notebook.

    results: a run, its folder, or predictions.
    train, test: the run's chips, if they did not come from files that are still there.

    >>> Explorer("recognition/eba49501e3dd")
    >>> Explorer(predictions, train, test).plot(17, "mine")  # one chip, as a figure
    """

    def __init__(
        self,
        results: Results | workbench.PathLike,
        train: xr.DataArray | None = None,
        test: xr.DataArray | None = None,
    ) -> None:
        if isinstance(results, xr.DataArray):
            raise ValueError(
                "Give a run or predictions first: Explorer(run), with any chips after."
            )
        opened = results if isinstance(results, Results) else open_run(results)
        self.predictions = predictions_of(opened)
        self._replay = Replay(self.predictions, train, test)
        self._viewpoint: Any = None  # The last one, which keeps its features and its fit.
        self.widget = self._build_widget()

    def _ipython_display_(self) -> None:
        display(self.widget)

    def lists(
        self, method: str | None = None, condition: str | None = None, repeat: int = 0
    ) -> dict[str, np.ndarray]:
        """The positions of a method's errors, of its commonest confusions and of all its chips."""
        case = select(self.predictions, method, condition).sel(repeat=repeat)
        tested, truth, guess = case.tested.values, case.truth.values, case.prediction.values
        # Fold by fold, since each has its own training chips to search.
        order = np.argsort(np.asarray(case.get("fold", np.zeros(len(truth)))), kind="stable")
        wrong = order[(tested & (guess != truth))[order]]
        kinds = pd.Series(wrong).groupby([truth[wrong], guess[wrong]])
        commonest = sorted(kinds, key=lambda kind: -len(kind[1]))[:CONFUSIONS_LISTED]
        found = {"Errors": wrong, "All chips": order[tested[order]]}
        found |= {f"{true} taken for {said}": chips.values for (true, said), chips in commonest}
        return {name: chips for name, chips in found.items() if len(chips)}

    @styled
    def plot(
        self,
        index: int,
        method: str | None = None,
        condition: str | None = None,
        repeat: int = 0,
        explain: bool = False,
    ) -> Figure:
        """One chip with the method's window, its class scores and the nearest training chips.

        `explain` adds which pixels counted, for a method that can say; it is fitted again for that.
        """
        case = select(self.predictions, method, condition).sel(repeat=repeat).isel(chip=index)
        if not case.tested:
            raise ValueError(f"Chip {index} was not tested there.")
        train, chip, note = self._replay.trial(case.condition.item(), repeat, index)
        viewpoint = self._viewpoint
        if not (viewpoint and viewpoint.name == case.method.item() and viewpoint.train is train):
            viewpoint = self._viewpoint = Viewpoint(case, train)
        truth, guess, scores = case.truth.item(), case.prediction.item(), case.score.to_series()
        judged = guess in scores.index
        explain = explain and judged and hasattr(viewpoint.model, "explain")

        figure = Plot(figsize=(WIDTH, 6.1), layout="constrained")
        verdict = "right" if guess == truth else f"taken for {guess}" if judged else "not judged"
        twin = "It has a twin in training." if case.get("twinned", False) else ""
        lines = f"{truth}, {verdict}", case.path.item() or f"Chip {index}", f"{twin} {note}"
        figure.suptitle("\n".join(wrapped(line, WIDTH, 9) for line in lines).strip(), size=9)
        upper, lower = figure.subfigures(2, height_ratios=[1.5, 1], squeeze=False).flat
        axes = upper.subplots(1, 2 + explain)
        draw_image(axes[0], _picture(chip), words.condition_words(case.condition.item()))
        keys = viewpoint.draw(axes[0], chip)
        if explain:
            keys += _draw_relevance(axes[1], viewpoint.explain(chip))
        keys += _draw_scores(axes[-1], scores.dropna(), truth, guess)
        upper.legend(handles=keys, loc="outside lower center", ncols=len(keys), fontsize=8)

        others = scores.dropna().drop(truth, errors="ignore")
        classes = {truth: ("true", TRUE)}
        if judged and guess != truth:
            classes[guess] = "chosen", CHOSEN
        elif len(others):
            classes[others.idxmax()] = "runner-up", "0.3"
        _draw_neighbours(lower, viewpoint, chip, classes)
        return figure

    def _build_widget(self) -> widgets.Widget:
        self.controls = controls = {
            dim: widgets.Dropdown(options=self.predictions[dim].values.tolist(), description=name)
            for dim, name in {
                "method": "Method",
                "condition": "Condition",
                "repeat": "Repeat",
            }.items()
        }
        cases = list(controls.values())
        controls["list"] = chosen = widgets.Dropdown(description="Show")
        controls["step"] = step = widgets.IntSlider(1, min=1, continuous_update=False)
        controls["previous"] = widgets.Button(description="Previous")
        controls["next"] = widgets.Button(description="Next")
        controls["explain"] = explain = widgets.Checkbox(description="What counted (fits again)")
        controls["picture"] = picture = widgets.Image(format="png", width=round(105 * WIDTH))
        controls["status"] = status = widgets.HTML()
        picture.layout.max_width = "100%"
        lists: dict[str, np.ndarray] = {}

        def show(_: Any = None) -> None:
            chips = lists[chosen.value]
            method, condition, repeat = (control.value for control in cases)
            controls["previous"].disabled = step.value == 1
            controls["next"].disabled = step.value == len(chips)
            status.value = "Working..."
            try:
                figure: Any = self.plot(
                    chips[step.value - 1], method, condition, repeat, explain.value
                )
            except Exception as error:  # Or it would go to JupyterLab's log, where nobody looks.
                status.value, picture.value = html.escape(f"{type(error).__name__}: {error}"), b""
                raise
            picture.value = figure._repr_png_()
            explain.layout.display = None if hasattr(self._viewpoint.model, "explain") else "none"
            about = caption(self.predictions.attrs)
            status.value = html.escape(f"{step.value} of {len(chips)}; {about}")

        def open_list(_: Any = None) -> None:
            step.unobserve(show, "value")
            step.value, step.max = 1, len(lists[chosen.value])
            step.observe(show, "value")
            show()

        def open_case(_: Any = None) -> None:
            lists.clear()
            lists.update(self.lists(*(control.value for control in cases)))
            if not lists:
                status.value, picture.value = "The method did not run under this condition.", b""
                return
            chosen.unobserve(open_list, "value")
            chosen.options = [(f"{name} ({len(chips)})", name) for name, chips in lists.items()]
            chosen.index = 0
            chosen.observe(open_list, "value")
            open_list()

        for control, react in [(step, show), (explain, show), (chosen, open_list)]:
            control.observe(react, "value")
        for control in cases:
            control.observe(open_case, "value")
        controls["previous"].on_click(lambda _: setattr(step, "value", step.value - 1))
        controls["next"].on_click(lambda _: setattr(step, "value", step.value + 1))
        open_case()
        rows = (
            [cases[0], *(control for control in cases[1:] if len(control.options) > 1), chosen],
            [controls["previous"], controls["next"], step, explain],
        )
        wrapping = [widgets.HBox(row, layout={"flex_flow": "row wrap"}) for row in rows]
        return widgets.VBox([*wrapping, status, picture])


def _picture(chip: xr.DataArray) -> np.ndarray:
    return features.grey_levels(features.magnitudes(chip.values[features.valid_area(chip.values)]))


def _draw_scores(axis: Any, scores: pd.Series, truth: str, guess: str) -> list[Patch]:
    if scores.empty:
        axis.text(0.5, 0.5, "The method gave this chip no class scores.", ha="center")
        axis.set_axis_off()
        return []
    behind = (scores.max() - scores).sort_values(kind="stable")
    behind = behind[(np.arange(len(behind)) < CLASSES_SHOWN) | behind.index.isin([truth, guess])]
    colours = [
        TRUE if name == truth else CHOSEN if name == guess else OTHER for name in behind.index
    ]
    places = range(len(behind))
    axis.hlines(places, 0, behind, colors=colours, linewidth=2)
    axis.scatter(behind, places, s=35, c=colours, zorder=3, clip_on=False)
    for place, (name, gap) in enumerate(behind.items()):
        roles = [role for role, label in (("true", truth), ("chosen", guess)) if label == name]
        if roles:
            label = " and ".join(roles) + (f", {gap:.3g} behind" if gap else "")
            axis.annotate(label, (gap, place), (7, 0), textcoords="offset points", va="center")
    axis.set_yticks(places, behind.index)
    axis.set(xlim=(0, 1.45 * behind.max() or 1), ylim=(len(behind) - 0.5, -0.5))
    axis.set(title="Class scores", xlabel="Score behind the best class")
    keys = [Patch(color=TRUE, label="true class"), Patch(color=CHOSEN, label="chosen class")]
    return keys[:1] if truth == guess else keys


def _draw_relevance(axis: Any, found: Any) -> list[Patch]:
    draw_image(axis, np.sqrt(found.window), "What counted")
    strength = found.relevance.clip(0) / max(found.relevance.max(), 1e-12)
    axis.imshow(np.ones_like(strength), cmap="autumn", vmin=0, vmax=2, alpha=0.8 * strength)
    return [Patch(color="#FF8000", label="blanking this cuts the chosen class's lead")]


def _draw_neighbours(area: Any, viewpoint: Viewpoint, chip: xr.DataArray, classes: dict) -> None:
    area.suptitle(f"The nearest training chips, with their likeness {viewpoint.measure}")
    rows = area.subplots(1, 2 * NEIGHBOURS).reshape(2, -1)
    for axis in rows.flat:
        axis.set_axis_off()
    for row, (label, (role, colour)) in zip(rows, classes.items(), strict=False):
        nearest = viewpoint.nearest(chip, label, NEIGHBOURS)
        if not nearest:
            row[1].set_title(f"No chip of {label} ({role}) can be compared.", color=colour)
        for axis, (near, likeness) in zip(row, nearest, strict=False):
            draw_image(axis, _picture(near))
            file = str(near.coords["path"].item() if "path" in near.coords else "").split("/")[-1]
            lines = (
                f"{label} ({role})",
                f"{likeness:.3f}",
                file if len(file) < 25 else f"..{file[-22:]}",
            )
            axis.set_title("\n".join(lines), color=colour, size=7)
