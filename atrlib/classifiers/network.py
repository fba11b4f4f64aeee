"""One seeded recipe that trains any PyTorch module. Needs the torch extra."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from atrlib import progress
from atrlib.classifiers.base import Classifier

BATCH = 32
WEIGHT_DECAY, LABEL_SMOOTHING = 0.05, 0.1


@dataclass(frozen=True)
class Recipe:
    """AdamW with a one-cycle rate, on random crops. The last epoch's weights are the ones kept."""

    epochs: int
    jitter: int
    rate: float
    seed: int
    threads: int
    fused: bool

    def train(self, build: Callable[[], Any], images: np.ndarray, labels: np.ndarray) -> Any:
        """`images` are (chips, channels, rows, cols), with a margin of `jitter` on each side."""
        shape = np.subtract(images.shape[2:], 2 * self.jitter)
        crops = np.moveaxis(sliding_window_view(images, tuple(shape), axis=(2, 3)), 1, 3)
        batches, classes = math.ceil(len(images) / BATCH), int(labels.max()) + 1
        with borrowed_torch(self.threads) as torch, progress.task("epoch", self.epochs) as task:
            torch.manual_seed(self.seed)
            network = build().to(device())
            if (found := outputs(network, crops[:2, 0, 0]).shape[1:]) != (classes,):
                raise ValueError(f"The module gives {found} scores for {classes} classes.")
            optimiser = torch.optim.AdamW(
                network.parameters(), weight_decay=WEIGHT_DECAY, fused=self.fused
            )
            steps = self.epochs * batches + 1
            schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, self.rate, steps)
            loss = torch.nn.CrossEntropyLoss(label_smoothing=LABEL_SMOOTHING)
            network.train()
            for epoch in range(self.epochs):
                rng = np.random.default_rng([self.seed, epoch])
                torch.manual_seed(rng.integers(2**31))
                for batch in np.array_split(rng.permutation(len(images)), batches):
                    top, left = rng.integers(crops.shape[1], size=(2, len(batch)))
                    inputs = torch.tensor(crops[batch, top, left], device=device())
                    targets = torch.tensor(labels[batch], dtype=torch.long, device=device())
                    optimiser.zero_grad()
                    with torch.enable_grad():
                        loss(network(inputs), targets).backward()
                    optimiser.step()
                    schedule.step()
                task.done += 1
        return network


@dataclass(eq=False)
class ConvolutionalNetwork(Classifier):
    """A trained module's state as one vector. A class scores its log-probability."""

    weights: np.ndarray
    classes: int

    @classmethod
    def of(cls, network: Any, classes: int) -> "ConvolutionalNetwork":
        state = [values.cpu().float().numpy().ravel() for values in network.state_dict().values()]
        fitted = cls(np.concatenate(state), classes)
        fitted.network = network
        return fitted

    def rebuild(self, build: Callable[[], Any], example: np.ndarray) -> None:
        """Pour the weights into a new module. Lazy layers take their sizes from `example`."""
        with borrowed_torch() as torch:
            self.network = build().to(device())
            outputs(self.network, example)
            state = list(self.network.state_dict().values())
            if sum(sizes := [values.numel() for values in state]) != len(self.weights):
                raise ValueError("the module is not the one that was trained")
            for values, saved in zip(state, torch.tensor(self.weights).split(sizes), strict=True):
                values.copy_(saved.view(values.shape))

    def scores(self, features: list[np.ndarray]) -> np.ndarray:
        from scipy.special import log_softmax

        with borrowed_torch():
            return log_softmax(outputs(self.network, np.stack(features)), axis=1)


def outputs(network: Any, images: np.ndarray) -> np.ndarray:
    """Run a module for inference, on whatever device holds it."""
    import torch

    place = next(network.parameters(), torch.empty(0)).device
    with torch.no_grad():
        return network.eval()(torch.tensor(images, device=place)).cpu().double().numpy()


def device() -> str:
    import torch

    if torch.cuda.is_available():
        return "cuda"
    return "mps" if torch.backends.mps.is_available() else "cpu"


@contextmanager
def borrowed_torch(threads: int = 1) -> Iterator[Any]:
    """Yield torch, set to repeat its results, and put its global settings back afterwards."""
    import torch

    cudnn = torch.backends.cudnn
    before = torch.get_num_threads(), cudnn.deterministic, cudnn.benchmark
    torch.set_num_threads(threads)
    cudnn.deterministic, cudnn.benchmark = True, False
    try:
        with torch.random.fork_rng(range(torch.cuda.device_count())):
            yield torch
    finally:
        torch.set_num_threads(before[0])
        cudnn.deterministic, cudnn.benchmark = before[1:]
