"""Methods x chips x conditions, to predictions, to scores."""

from atrlib.evaluation.answers import read_predictions
from atrlib.evaluation.conditions import Condition, condition
from atrlib.evaluation.evaluating import evaluate
from atrlib.evaluation.scores import (
    confusion,
    paired_test,
    refusals,
    select,
    settings_table,
    summarise,
)

__all__ = [
    "Condition",
    "condition",
    "confusion",
    "evaluate",
    "paired_test",
    "read_predictions",
    "refusals",
    "select",
    "settings_table",
    "summarise",
]
