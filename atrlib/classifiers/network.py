"""A-ConvNet (Chen, Wang, Xu and Jin, IEEE TGRS 54(8), 2016). Needs the torch extra."""

import io
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from atrlib import identity, parallel
from atrlib.classifiers.base import Classifier

INPUT_SIDE = 88
BATCH = 32


@dataclass(eq=False)
class ConvolutionalNetwork(Classifier):
    """Trained on random crops for a fixed number of epochs, and tested on the centre crop."""

    weights: np.ndarray
    classes: int

    @classmethod
    def fit(
        cls, images: np.ndarray, labels: np.ndarray, epochs: int, seed: int
    ) -> "ConvolutionalNetwork":
        torch, classes = _torch(), int(labels.max()) + 1
        key = identity.digest(identity.environment(), images, labels, int(epochs), int(seed))
        crops = sliding_window_view(images, (INPUT_SIDE, INPUT_SIDE), axis=(1, 2))
        batches = -(-len(images) // BATCH)
        with torch.random.fork_rng(), parallel.progress_bar("Training", epochs, "epoch") as bar:
            torch.manual_seed(seed)
            network = _network(classes)
            optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.05)
            schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 2e-3, epochs * batches + 1)
            bar.update(done := _resume(key, parts := (network, optimiser, schedule)))
            for epoch in range(done, epochs):
                rng = np.random.default_rng([seed, epoch])  # So that a resumed fit draws the same.
                torch.manual_seed(rng.integers(2**31))
                for batch in np.array_split(rng.permutation(len(images)), batches):
                    top, left = rng.integers(crops.shape[1], size=(2, len(batch)))
                    outputs = network(torch.from_numpy(crops[batch, top, left])[:, None])
                    targets = torch.from_numpy(labels[batch].astype(np.int64))
                    optimiser.zero_grad()
                    torch.nn.functional.cross_entropy(
                        outputs, targets, label_smoothing=0.1
                    ).backward()
                    optimiser.step()
                    schedule.step()
                _checkpoint(key, parts, epoch + 1)
                bar.update()
        flat = torch.cat([weights.detach().flatten() for weights in network.parameters()])
        return cls(flat.numpy(), classes)

    def scores(self, features: list[np.ndarray]) -> np.ndarray:
        torch, network = _torch(), _network(self.classes).eval()
        torch.nn.utils.vector_to_parameters(torch.tensor(self.weights), network.parameters())
        middle = slice(start := (len(features[0]) - INPUT_SIDE) // 2, start + INPUT_SIDE)
        with torch.no_grad():
            outputs = network(torch.from_numpy(np.stack(features)[:, None, middle, middle]))
        return outputs.log_softmax(dim=1).double().numpy()


def _checkpoint(key: str, parts: tuple, epochs_done: int) -> None:
    if cache := parallel.resources().cache:
        _torch().save([part.state_dict() for part in parts], stream := io.BytesIO())
        cache.put({key: [np.array(epochs_done), np.frombuffer(stream.getvalue(), np.uint8)]})


def _resume(key: str, parts: tuple) -> int:
    """Restore an interrupted training from the cache, and return the epochs that it had done."""
    cache = parallel.resources().cache
    if not cache or not (entry := cache.get([key]).get(key)):
        return 0
    states = _torch().load(io.BytesIO(entry[1].tobytes()), weights_only=True)
    for part, state in zip(parts, states, strict=True):
        part.load_state_dict(state)
    return int(entry[0])


def _network(classes: int) -> Any:
    torch = _torch()
    nn = torch.nn
    network = nn.Sequential(
        *(nn.Conv2d(1, 16, 5), nn.MaxPool2d(2), nn.ReLU()),
        *(nn.Conv2d(16, 32, 5), nn.MaxPool2d(2), nn.ReLU()),
        *(nn.Conv2d(32, 64, 6), nn.MaxPool2d(2), nn.ReLU()),
        *(nn.Conv2d(64, 128, 5), nn.ReLU(), nn.Dropout(0.5)),
        *(nn.Conv2d(128, classes, 3), nn.Flatten()),
    )
    for layer in network[:-2]:
        if isinstance(layer, nn.Conv2d):
            nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")
    return network.to(memory_format=torch.channels_last)


def _torch() -> Any:
    try:
        import torch
    except ImportError as error:
        raise ImportError("aconvnet needs the torch extra: pip install '.[torch]'") from error
    torch.set_num_threads(1)  # Sums are then in one order, whatever the machine's cores.
    return torch
