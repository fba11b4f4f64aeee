"""What an audit tests, and the scorecard that its predictions make."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from sklearn.metrics import roc_auc_score, roc_curve

from atrlib.data import protocols
from atrlib.data.chips import coordinate
from atrlib.evaluation.scores import paired_test, select, summarise

CONTROL = "corners-control"
TEST_CONDITIONS = (
    "clean", "target-only", "target-and-shadow", "clutter-swapped", "clutter-swapped('donor')",
    "clutter-only", "shift(10)", "gaussian(22)", "speckle(4)", "impulse(0.1)", "occlusion(0.3)",
    "power(0.5)",
)  # fmt: skip
TRAINING_AMOUNTS = (1, 2, 5, 10, 0.1, 0.3)
DRAWS = 3
PROTOCOLS = ("serial-variants", "depression-30", "depression-45", "depression-30-four")
PARTS = ("robustness", "rendering", *PROTOCOLS, "learning", "rejection")
CONFUSERS = ("2S1", "ZIL131", "SLICY")
REJECTION_WINDOW = 52  # Inside SLICY's 54 x 54, so that padding cannot give it away.


class Part(NamedTuple):
    name: str
    train: xr.DataArray
    test: xr.DataArray
    conditions: Sequence[str] = ("clean",)
    repeats: int = 1


def plan(
    chips: xr.DataArray, other: xr.DataArray | None, protocol: str, parts: Sequence[str], seed: int
) -> Iterator[Part]:
    """Yield each wanted part that these chips can serve."""
    if unknown := sorted(set(parts) - set(PARTS)):
        raise ValueError(f"Unknown audit parts {unknown}; choose from {', '.join(PARTS)}.")
    train, test = protocols.split(chips, protocol, seed=seed)
    if "robustness" in parts:
        yield Part("robustness", train, test, TEST_CONDITIONS)
    if "rendering" in parts and other is not None:
        yield Part("rendering", train, protocols.split(other, train.protocol, seed=seed)[1])
    if "learning" in parts:
        smallest = np.unique(train.label, return_counts=True)[1].min()
        amounts = [f"training({amount})" for amount in TRAINING_AMOUNTS if amount < smallest]
        yield Part("learning", train, test, [*amounts, "clean"], DRAWS)
    if "rejection" in parts and (sets := _rejection_sets(chips, train, test)):
        yield Part("rejection", sets[0], sets[1])
    for name in PROTOCOLS:
        if name in parts and all(side.any() for side in protocols.select(chips, name)):
            yield Part(name, *protocols.split(chips, name))


def _rejection_sets(
    chips: xr.DataArray, train: xr.DataArray, test: xr.DataArray
) -> list[xr.DataArray]:
    if train.protocol == "soc":
        known, tested = protocols.select(chips, "three-class")
        confusers = chips.label.isin(CONFUSERS).values & (coordinate(chips, "depression") == 15)
        confusers |= chips.label.isin(CONFUSERS).values & (coordinate(chips, "subset") == "test")
        top, left = ((side - REJECTION_WINDOW) // 2 for side in chips.shape[1:])
        window = chips[:, top : top + REJECTION_WINDOW, left : left + REJECTION_WINDOW]
        sets = [window[known], window[tested | confusers]]
    elif len(classes := np.unique(train.label)) > 2:
        sets = [train[train.label.isin(classes[: len(classes) * 2 // 3]).values], test]
    else:
        return []
    return [chosen.assign_attrs(protocol="rejection") for chosen in sets]


@dataclass(repr=False)
class Scorecard:
    """The predictions of each part of an audit, and the tables that they give."""

    parts: dict[str, xr.Dataset]

    def table(self) -> pd.DataFrame:
        """Accuracy in each test, with its interval and, under a test condition, a paired p-value."""
        rows = []
        for part, predictions in self.parts.items():
            if part == "rejection":
                continue
            summary = summarise(predictions)
            several = predictions.sizes["condition"] > 1
            rows.append(summary.assign(part=part, test=summary.condition if several else part))
            if part == "robustness":
                rows[-1]["p_against_clean"] = [
                    paired_test(*(select(predictions, m, c) for c in (changed, "clean"))).p
                    for m, changed in zip(summary.method, summary.condition, strict=True)
                ]
            for kind in ("serial", "scene"):
                seen = predictions[f"seen_{kind}"].values
                if 0 < seen.sum() < len(seen) and not several:
                    for word, chosen in ("seen", seen), ("unseen", ~seen):
                        subset = summarise(predictions.isel(chip=chosen))
                        rows.append(subset.assign(part=part, test=f"{part}, {word} {kind}s"))
        return pd.concat(rows, ignore_index=True) if rows else pd.DataFrame()

    def rejection(self) -> pd.DataFrame:
        """The ROC of each method's best class score, for known targets against each confuser."""
        if "rejection" not in self.parts:
            return pd.DataFrame()
        predictions = self.parts["rejection"].isel(condition=0, repeat=0)
        truth, rows = predictions.truth.values, []
        known = np.isin(truth, predictions["class"])
        for method, scores in zip(predictions.method.values, predictions.score.values, strict=True):
            if np.isnan(scores).all():
                continue
            best = np.nan_to_num(scores, nan=np.nanmin(scores)).max(axis=1)
            for confuser in np.unique(truth[~known]):
                chosen = known | (truth == confuser)
                false_alarms, detections, _ = roc_curve(known[chosen], best[chosen])
                area = roc_auc_score(known[chosen], best[chosen])
                rows.append((method, confuser, area, false_alarms, detections))
        return pd.DataFrame(
            rows, columns=["method", "confuser", "auc", "false_alarms", "detections"]
        )

    def by_aspect(self, width: int = 45) -> pd.DataFrame:
        """Accuracy on the clean test chips whose azimuth is known, in sectors of `width` degrees."""
        if "robustness" not in self.parts:
            return pd.DataFrame()
        clean = self.parts["robustness"].sel(condition=["clean"])
        sectors = (clean.azimuth.values + width / 2) % 360 // width * width
        tables = [
            summarise(clean.isel(chip=sectors == sector)).assign(azimuth=sector)
            for sector in np.unique(sectors[np.isfinite(sectors)])
        ]
        return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()

    def flaws(self) -> list[str]:
        """Duplicated chips, departures from a protocol and the like; empty if none was found."""
        return [
            f"{part}: {line}"
            for part, predictions in self.parts.items()
            for line in [*predictions.notes.splitlines(), predictions.deviations]
            if line and not (part == "rejection" and "never trained on" in line)
        ]

    def __repr__(self) -> str:
        lines = []
        if len(table := self.table()):
            wide = table.pivot_table("accuracy", "test", "method", sort=False)
            lines += ["Accuracy, %", wide.to_string(float_format="{:.2f}".format, na_rep="")]
        if len(curves := self.rejection()):
            areas = curves.pivot_table("auc", "confuser", "method")
            lines += [
                "",
                "Rejection, area under the ROC",
                areas.to_string(float_format="{:.3f}".format),
            ]
        return "\n".join([*lines, *self.flaws()])
