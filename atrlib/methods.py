"""Methods by name."""

from collections.abc import Callable
from functools import partial
from typing import Any

from sklearn.base import clone

from atrlib import specs
from atrlib.estimators.base import Recogniser
from atrlib.estimators.control import CornerCorrelation, SizeControl
from atrlib.estimators.fractal import FractalSubspaces, FractalSvm
from atrlib.estimators.keypoints import KeypointMatching, KeypointSparse
from atrlib.estimators.multiview import MultiviewKernel
from atrlib.estimators.network import AConvNet, Network, ResNet
from atrlib.estimators.outlines import OutlineKernel
from atrlib.estimators.saving import CODE_SETTINGS, load_model, save_model

__all__ = ["METHODS", "load_model", "method", "save_model"]

METHODS: dict[str, Callable[..., Recogniser]] = {
    "multiview-kernel": MultiviewKernel,
    "outline-kernel": OutlineKernel,
    "sift-matching": partial(KeypointMatching, mask=None),
    "mskd-matching": KeypointMatching,
    "sift-msrc": partial(KeypointSparse, mask=None),
    "mskd-msrc": KeypointSparse,
    "fractal-ssm": FractalSubspaces,
    "fractal-conjugation": partial(FractalSubspaces, support=None),
    "fractal-svm": FractalSvm,
    "aconvnet": AConvNet,
    "resnet18": ResNet,
    "network": Network,
    "corners-control": CornerCorrelation,
    "size-control": SizeControl,
}
RECOMMENDED = "multiview-kernel"


def method(name: str = RECOMMENDED, **settings: Any) -> Any:
    """Make an unfitted estimator; with no name, the recommended one.

    The name may carry settings, "mskd-msrc(epsilon=0.2)", or be the import path of an estimator,
    its class or a function that returns one, "sklearn.svm:SVC(C=10)". Each built-in method's
    docstring lists its settings.

    >>> model = atrlib.method("mskd-msrc", epsilon=0.2).fit(train, train.label)
    """
    name, arguments, written = specs.parse(name)
    if arguments:
        raise ValueError(f"Give the settings of {name} by name, as in epsilon=0.2.")
    settings = written | settings
    for key in CODE_SETTINGS if name in METHODS else ():
        if isinstance(settings.get(key), str):
            settings[key] = specs.import_object(settings[key])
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


def family(class_name: str, settings: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    """A built-in class's name in METHODS that leaves the fewest settings to spell out, and those."""
    readings = [
        (name, {key: value for key, value in settings.items() if value != getattr(usual, key)})
        for name, make in METHODS.items()
        if type(usual := make()).__name__ == class_name
    ]
    return min(readings, key=lambda reading: len(reading[1]), default=(class_name, settings))
