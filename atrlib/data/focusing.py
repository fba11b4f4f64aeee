"""Take a target's own motion out of its returns: a smooth drift in range, and a phase a pulse."""

from collections.abc import Callable

import numpy as np
from scipy import fft

DEGREE = 3  # Of the drift, in time.
OVERSAMPLING = 4
MEMORY = 0.9  # Of the running mean, since a turning target's profile changes.
ROUNDS, MOMENTUM = 40, 0.7
BRIGHT = 10  # Times the mean power. Brighter pixels gain no more weight, or flashes would rule.

Transform = Callable[[np.ndarray], np.ndarray]


def focused(samples: np.ndarray, form: Transform, back: Transform) -> np.ndarray:
    """Correct (frequency, pulse) returns so that `form` gives the sharpest image.

    `back` takes an image to returns again. Where the target was is lost, so it is centred.
    """
    peak = np.abs(samples).max() or 1
    samples = (samples / peak).astype(np.complex64)
    rows, pulses = samples.shape
    ramp = 2 * np.pi * (np.arange(rows) - (rows - 1) / 2)[:, None] / rows  # Phase, per range cell.
    trend = np.polynomial.legendre.legvander(np.linspace(-1, 1, pulses), min(DEGREE, pulses - 1))
    samples = samples * _phasors(ramp * _drift(samples, trend))
    steps = np.angle((samples[:, 1:] * samples[:, :-1].conj()).sum(axis=0))
    samples[:, 1:] *= _phasors(-steps.cumsum())

    phases = shifts = np.zeros(pulses)
    for _ in range(ROUNDS):
        image = form(samples)
        power = image.real**2 + image.imag**2
        # Each pulse moves to agree with the image's bright parts, which gathers power into them.
        agreement = back(image * (power / (power + (BRIGHT * power.mean() or 1)))) * samples.conj()
        turn = np.angle(agreement.sum(axis=0))
        agreement *= _phasors(-turn)
        slope, curvature = (
            (ramp * agreement.imag).sum(axis=0),
            (ramp**2 * abs(agreement)).sum(axis=0),
        )
        shift = trend @ np.linalg.lstsq(trend.T * curvature @ trend, slope @ trend)[0]
        phases, shifts = turn + MOMENTUM * phases, shift + MOMENTUM * shifts
        samples *= _phasors(phases + ramp * shifts)
    return samples * peak


def _drift(samples: np.ndarray, trend: np.ndarray) -> np.ndarray:
    """The target's range at each pulse, in cells, by aligning each profile with those before it."""
    rows, pulses = samples.shape
    cells = OVERSAMPLING * rows
    profiles = np.abs(fft.ifft(samples.T * np.hamming(rows).astype(np.float32), cells))
    spectra, turns = fft.rfft(profiles), 2j * np.pi * fft.rfftfreq(cells)
    mean, lags = spectra[0], np.zeros(pulses)
    for pulse in range(1, pulses):
        lags[pulse] = fft.irfft(spectra[pulse] * mean.conj()).argmax()
        mean = MEMORY * mean + spectra[pulse] * np.exp(turns * lags[pulse])
    lags = np.unwrap(lags, period=cells)
    lags = trend @ np.linalg.lstsq(trend, lags)[0]
    # The first harmonic of the aligned power says where the middle of the target is.
    middle = np.angle(fft.rfft(profiles**2)[:, 1] @ np.exp(turns[1] * lags))
    return (lags - middle / (2 * np.pi) * cells) / OVERSAMPLING


def _phasors(angles: np.ndarray) -> np.ndarray:
    angles = angles.astype(np.float32)
    return np.cos(angles) + np.complex64(1j) * np.sin(angles)
