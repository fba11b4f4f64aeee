"""Methods by name."""

from collections.abc import Callable
from functools import partial
from typing import Any

from sklearn.base import clone

from atrlib import specs
from atrlib.estimators.base import Recogniser
from atrlib.estimators.control import CornerCorrelation
from atrlib.estimators.fractal import FractalSubspaces, FractalSvm
from atrlib.estimators.keypoints import KeypointMatching, KeypointSparse
from atrlib.estimators.network import AConvNet
from atrlib.estimators.outlines import OutlineKernel
from atrlib.estimators.saving import load_model, save_model

__all__ = ["METHODS", "load_model", "method", "save_model"]

METHODS: dict[str, Callable[..., Recogniser]] = {
    "outline-kernel": OutlineKernel,
    "sift-matching": partial(KeypointMatching, mask=None),
    "mskd-matching": KeypointMatching,
    "sift-msrc": partial(KeypointSparse, mask=None),
    "mskd-msrc": KeypointSparse,
    "fractal-ssm": FractalSubspaces,
    "fractal-conjugation": partial(FractalSubspaces, support=None),
    "fractal-svm": FractalSvm,
    "aconvnet": AConvNet,
    "corners-control": CornerCorrelation,
}
RECOMMENDED = "outline-kernel"


def method(name: str = RECOMMENDED, **settings: Any) -> Any:
    """Make an unfitted estimator; with no name, the recommended one.

    The name may carry settings, "mskd-msrc(epsilon=0.2)", or be the import path of an estimator,
    its class or a function that returns one, "sklearn.svm:SVC(C=10)".
    """
    name, arguments, written = specs.parse(name)
    if arguments:
        raise ValueError(f"Give the settings of {name} by name, as in epsilon=0.2.")
    settings = written | settings
    if isinstance(settings.get("features"), str):
        settings["features"] = specs.import_object(settings["features"])
    maker: Any = specs.look_up(name, METHODS, "method")
    if name in METHODS and (
        unknown := sorted(settings.keys() - (known := maker().get_params()).keys())
    ):
        raise ValueError(
            f"{name} has no setting {unknown[0]!r}.{specs.suggestion(unknown[0], known)}"
        )
    if hasattr(maker, "fit") and not isinstance(maker, type):
        estimator = clone(maker).set_params(**settings)
    else:
        estimator = maker(**settings)
    if isinstance(estimator, Recogniser):
        estimator.check_settings()
    return estimator
