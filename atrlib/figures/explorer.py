"""A widget that steps through test chips and shows how each was judged."""

from typing import Any

import ipywidgets as widgets
import numpy as np
import xarray as xr

from atrlib import features, parallel
from atrlib.classifiers.base import unit_rows
from atrlib.estimators.fractal import FractalImage
from atrlib.figures.images import chip_name, draw_image
from atrlib.figures.style import COLOURS, Sheet, styled
from atrlib.methods import RECOMMENDED, method

SPARSE = "mskd-msrc"
SOURCES = 4


class Explorer:
    """Fits MSKD-MSRC and the recommended method. Show `widget`, or call `plot` for one chip."""

    def __init__(self, train: xr.DataArray, test: xr.DataArray) -> None:
        self.train, self.test = train, test
        with parallel.computing(progress=True):
            self.models = {
                name: method(name).fit(train, train.label) for name in (SPARSE, RECOMMENDED)
            }
            self.judged = {name: model.judge(test) for name, model in self.models.items()}
        self.widget = self._build_widget()

    @styled
    def plot(self, index: int) -> Any:
        chip = self.test[index]
        verdicts = ", ".join(
            f"{name}: {judged.labels[index]}" for name, judged in self.judged.items()
        )
        title = f"Test chip {index} is {chip_name(chip)}. {verdicts}"
        sheet = Sheet(9, 6.4, title, rows=3, cols=1 + SOURCES)
        figure, axes = sheet.figure, np.array(sheet.axes)
        for axis in axes:
            axis.set_axis_off()
        top, middle, bottom = axes.reshape(3, -1)
        grey = features.grey_levels(chip.values)
        fractal = FractalImage()
        draw_image(top[0], grey, "Chip")
        draw_image(top[1], features.saliency_map(grey), "Saliency")
        draw_image(
            top[4],
            fractal.extract(fractal.prepare(chip.values, np.nan)).reshape(fractal.blocks, -1),
            "Fractal image",
        )
        if self.judged[SPARSE].feature_counts[index]:
            self._draw_sparse(index, top[2], top[3], middle)
        if self.judged[RECOMMENDED].feature_counts[index]:
            found = self.models[RECOMMENDED].explain(chip, SOURCES)
            draw_image(bottom[0], np.sqrt(found.window), f"What counted for {RECOMMENDED}")
            strength = found.relevance.clip(0) / max(found.relevance.max(), 1e-12)
            bottom[0].imshow(
                np.ones_like(strength), cmap="autumn", vmin=0, vmax=2, alpha=0.8 * strength
            )
            for axis, near in zip(bottom[1:], self.train[found.neighbours], strict=False):
                draw_image(axis, features.grey_levels(near.values), f"Nearest: {near.label.item()}")
        return figure

    def _draw_sparse(
        self, index: int, points_axis: Any, residual_axis: Any, source_axes: Any
    ) -> None:
        model = self.models[SPARSE]
        extractor, fitted = model.extractor(), model.classifier_

        def keypoints(chip: xr.DataArray) -> tuple[np.ndarray, features.Keypoints]:
            prepared = extractor.prepare(chip.values, np.nan)
            return prepared[0], extractor.keypoints(prepared)

        grey, found = keypoints(self.test[index])
        draw_image(points_axis, grey, f"{len(found.frames)} salient keypoints", found.frames)
        residual_axis.set_axis_on()
        residual_axis.barh(model.classes_, -self.judged[SPARSE].scores[index], color=COLOURS[0])
        residual_axis.set(title="Mean residual", ylim=(len(model.classes_) - 0.5, -0.5))

        weights = abs(fitted.code(unit_rows(found.descriptors))).sum(axis=0)
        by_chip = np.bincount(fitted.source, weights)
        for axis, source in zip(source_axes, np.argsort(-by_chip), strict=False):
            chip = self.train[model.training_chips_[source]]
            grey, atoms = keypoints(chip)
            share = by_chip[source] / by_chip.sum()
            title = f"{chip.label.item()} atoms: {share:.0%}"
            draw_image(axis, grey, title, atoms.frames[weights[fitted.source == source] > 0])

    def _build_widget(self) -> widgets.Widget:
        choices = {"All chips": np.arange(len(self.test))} | {
            f"Errors of {name}": np.flatnonzero(judged.labels != self.test.label.values)
            for name, judged in self.judged.items()
        }
        options = [
            (f"{name} ({len(chips)})", name) for name, chips in choices.items() if len(chips)
        ]
        group = widgets.Dropdown(options=options)
        step = widgets.IntSlider(max=len(self.test) - 1, continuous_update=False)
        back, forward = widgets.Button(description="Previous"), widgets.Button(description="Next")
        picture = widgets.Image(format="png", layout={"max_width": "100%"})

        def show(_: Any = None) -> None:
            step.max = len(choices[group.value]) - 1
            picture.value = self.plot(int(choices[group.value][step.value]))._repr_png_()

        group.observe(show, "value")
        step.observe(show, "value")
        back.on_click(lambda _: setattr(step, "value", step.value - 1))
        forward.on_click(lambda _: setattr(step, "value", step.value + 1))
        show()
        return widgets.VBox([widgets.HBox([group, back, forward, step]), picture])
