"""The tables that an audit's predictions make. Rates are in per cent."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr
from sklearn.metrics import roc_auc_score, roc_curve

from atrlib.evaluation.audit import CONTROLS
from atrlib.evaluation.scores import paired_test, select, summarise

BINS = 10


@dataclass(repr=False)
class Scorecard:
    """The predictions of each part of an audit, and the tables that they give."""

    parts: dict[str, xr.Dataset]

    def table(self) -> pd.DataFrame:
        """Accuracy in each test, with its interval and, under a test condition, a paired p-value."""
        rows = []
        for part, predictions in self.parts.items():
            if part in ("rejection", "confidence"):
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
        """The ROC of each method's best class score, for known targets against each confuser.

        For a method with `knows`, also the shares of known targets `kept` and confusers `refused`.
        """
        if "rejection" not in self.parts:
            return pd.DataFrame()
        predictions = self.parts["rejection"].isel(condition=0, repeat=0)
        truth, rows = predictions.truth.values, []
        known = np.isin(truth, predictions["class"])
        accepted = predictions.get("known", predictions.features * np.nan).values
        for method, scores, knows in zip(
            predictions.method.values, predictions.score.values, 100 * accepted, strict=True
        ):
            if np.isnan(scores).all():
                continue
            best = np.nan_to_num(scores, nan=np.nanmin(scores)).max(axis=1)
            for confuser in np.unique(truth[~known]):
                refused = 100 - knows[truth == confuser].mean()
                if not known.any():  # Then there is no curve, and nothing to keep.
                    rows.append(
                        (method, confuser, np.nan, np.nan, refused, np.empty(0), np.empty(0))
                    )
                    continue
                chosen = known | (truth == confuser)
                false_alarms, detections, _ = roc_curve(known[chosen], best[chosen])
                area = roc_auc_score(known[chosen], best[chosen])
                shares = knows[known].mean(), refused
                rows.append((method, confuser, area, *shares, false_alarms, detections))
        columns = ["method", "confuser", "auc", "kept", "refused", "false_alarms", "detections"]
        return pd.DataFrame(rows, columns=columns)

    def reliability(self, condition: str | None = None) -> pd.DataFrame:
        """Mean `confidence` (the best class's probability) and `accuracy`, in ten bins of the first."""
        tables = [
            table.groupby((table.confidence * BINS // 100).clip(upper=BINS - 1))
            .agg(
                confidence=("confidence", "mean"),
                accuracy=("right", "mean"),
                chips=("right", "size"),
            )
            .assign(method=method)
            for method, table in self._confidences(condition)
        ]
        return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()

    def calibration(self, condition: str | None = None) -> pd.Series:
        """Each method's expected calibration error: the mean gap between those two, in points."""
        if (bins := self.reliability(condition)).empty:
            return pd.Series()
        gaps = (bins.confidence - bins.accuracy).abs() * bins.chips
        return gaps.groupby(bins.method).sum() / bins.chips.groupby(bins.method).sum()

    def coverage(self) -> pd.DataFrame:
        """`accuracy` against the share `answered`, the most confident chips first."""
        tables = []
        for method, table in self._confidences():
            running = table.sort_values("confidence", ascending=False).right.expanding().mean()
            counts = np.unique(np.ceil(np.linspace(0.05, 1, 20) * len(table)).astype(int))
            curve = {"answered": 100 * counts / len(table), "accuracy": running.values[counts - 1]}
            tables.append(pd.DataFrame({"method": method} | curve))
        return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()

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
        first_part: dict[str, str] = {}
        for part, predictions in self.parts.items():
            for line in [*predictions.notes.splitlines(), predictions.deviations]:
                if line and not (part == "rejection" and "never trained on" in line):
                    first_part.setdefault(line, part)
        blind = [
            f"{name} is blind here: most chips look alike to it, so its score rules out no leak."
            for name in self.blind_controls()
        ]
        return [*(f"{part}: {line}" for line, part in first_part.items()), *blind]

    def blind_controls(self) -> list[str]:
        """Controls that could not tell most chips apart, as where the corners are black.

        Chips of one size are no case of it: then size cannot leak.
        """
        if (robustness := self.parts.get("robustness")) is None:
            return []
        present = [name for name in CONTROLS if name in robustness.method]
        unseen = {
            name: select(robustness, name, "clean").score.isnull().all("class") for name in present
        }
        return [name for name in present if unseen[name].mean() > 0.5]

    def _confidences(self, condition: str | None = None) -> Iterator[tuple[str, pd.DataFrame]]:
        predictions = self.parts.get("confidence", xr.Dataset())
        for method in predictions.method.values if "probability" in predictions else ():
            case = select(predictions, method, condition).isel(repeat=0)
            best = np.max(
                case.probability.values, axis=1, initial=0, where=case.probability.notnull().values
            )
            table = pd.DataFrame({"confidence": best, "right": case.prediction == case.truth})
            if best.any():
                yield str(method), 100 * table[best > 0].astype(float)

    def __repr__(self) -> str:
        lines = []
        if len(table := self.table()):
            wide = table.pivot_table("accuracy", "test", "method", sort=False)
            lines += ["Accuracy, %", wide.to_string(float_format="{:.2f}".format, na_rep="")]
            lines += [f"Chance, the share of the largest class, is {table.chance.iloc[0]:.2f}."]
        confidence = self.parts.get("confidence", xr.Dataset())
        for condition in confidence.indexes.get("condition", ()):
            for method, error in self.calibration(condition).items():
                lines += [
                    f"Expected calibration error of {method}, {condition}: {error:.2f} points."
                ]
        if len(curves := self.rejection()):
            areas = curves.pivot_table("auc", "confuser", "method")
            lines += [
                "",
                "Rejection, area under the ROC",
                areas.to_string(float_format="{:.3f}".format),
            ]
        return "\n".join([*lines, *self.flaws()])
