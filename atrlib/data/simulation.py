"""`isar-sim`: a seeded turntable simulation with the radar settings of Karine et al. 2018.

Each aircraft is a set of scattering points. Edges are sampled finely enough that their flashes, and
the diffraction at their ends, arise from the coherent sum. It is not an electromagnetic solver:
there is no polarisation, and no multiple bounce outside the ducts.

The paper gives the band, the scale, the number and size of the images, and seven of the aircraft.
The rest is our choice, and nothing was adjusted toward the paper's scores. Aspects are 2.2 degrees
apart, pixels are 1.2 cm square, and an aircraft fills about 35 of them. We set the noise by looking
at the images: the planforms are clear, and most keypoints of OpenCV's doubled SIFT still fall in the
background, as the paper says of its own. With 14 dB more noise the aircraft are lost.
"""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from scipy.constants import speed_of_light

from atrlib import identity, parallel
from atrlib.compiled import jit
from atrlib.data.aircraft import AIRCRAFT, Aircraft
from atrlib.data.chips import centred, make_chips
from atrlib.data.isar import Imager

SCALE = 1 / 48
FREQUENCIES = np.linspace(11.65e9, 18e9, 128)
PULSES = 128
# This step gives square pixels, and an aperture of 24.7 degrees.
ANGLE_STEP = np.rad2deg(np.diff(FREQUENCIES).mean() / FREQUENCIES.mean())
IMAGES_PER_CLASS = 162
# Receiver noise in each sample. In the image a wing tip, of amplitude 1, stands 27 dB above it.
NOISE = 4.2
EDGE_STEP = speed_of_light / FREQUENCIES[-1] / 4 / SCALE  # A quarter wavelength, at full scale.


class Points(NamedTuple):
    """Scatterers at full scale. Complex numbers hold (station, offset) pairs."""

    positions: np.ndarray
    amplitudes: np.ndarray
    facing: np.ndarray  # Unit vectors; zero for a point that scatters all round.
    lobes: np.ndarray  # Power of the cosine by which the return falls away from `facing`.
    delays: np.ndarray  # Extra one-way path, inside a duct.


def simulate(
    seed: int = 0,
    images_per_class: int = IMAGES_PER_CLASS,
    shape: tuple[int, int] | None = None,
    keep_phase: bool = False,
) -> xr.DataArray:
    """Image every aircraft at evenly spaced aspects round the circle; azimuth 0 is nose-on."""
    shape = shape or (2 * len(FREQUENCIES), 2 * PULSES)
    starts = np.rint(np.arange(images_per_class) * 360 / images_per_class / ANGLE_STEP).astype(int)
    pulses = np.unique(starts[:, None] + np.arange(PULSES))
    imager = Imager((len(FREQUENCIES), PULSES), FREQUENCIES, ANGLE_STEP * np.arange(PULSES))
    dtype = np.complex64 if keep_phase else np.float32
    pixels = np.empty((len(AIRCRAFT), images_per_class, *shape), dtype)

    def image_aircraft(block: list[tuple[str, np.ndarray]]) -> None:
        for name, images in block:
            returns = turntable_returns(name, (pulses - (PULSES - 1) / 2) * ANGLE_STEP)
            rng = identity.seeded(seed, name)
            for image, start in zip(images, np.searchsorted(pulses, starts), strict=True):
                # Each image has noise of its own, or the background would identify the sweep.
                noise = rng.standard_normal((len(FREQUENCIES), 2 * PULSES), dtype=np.float32)
                noise *= NOISE / 2**0.5
                formed = imager(returns[:, start : start + PULSES] + noise.view(np.complex64))
                image[:] = centred(formed if keep_phase else np.abs(formed), shape)

    list(
        parallel.map_blocks(image_aircraft, list(zip(AIRCRAFT, pixels, strict=True)), 1, local=True)
    )
    facts = [
        {"label": name, "azimuth": start * ANGLE_STEP, "path": f"{name}/{index:03d}"}
        for name in AIRCRAFT
        for index, start in enumerate(starts)
    ]
    return make_chips(pixels.reshape(-1, *shape), facts, data="isar-sim", origin="simulated")


def turntable_returns(name: str, angles: np.ndarray) -> np.ndarray:
    """The noise-free (frequency, angle) returns of one aircraft."""
    aircraft = AIRCRAFT[name]
    points = _scatterers(name)
    # From the radar towards the aircraft.
    looks = np.exp(1j * np.deg2rad(angles)).astype(np.complex64)[:, None]
    facing_radar = (-points.facing * looks.conj()).real.clip(0)
    amplitudes = (
        points.amplitudes * facing_radar**points.lobes * _unshadowed(aircraft, points, looks)
    )
    ranges = SCALE * (
        ((points.positions - aircraft.length / 2) * looks.conj()).real + points.delays
    )
    wavenumbers = 4 * np.pi * FREQUENCIES / speed_of_light
    first, step = -float(wavenumbers[0]) * ranges, float(wavenumbers[0] - wavenumbers[1]) * ranges
    phasors = amplitudes * np.cos(first), amplitudes * np.sin(first)
    return _sweep(*phasors, np.cos(step), np.sin(step), len(FREQUENCIES))


@jit
def _sweep(
    real: np.ndarray, imag: np.ndarray, cosines: np.ndarray, sines: np.ndarray, count: int
) -> np.ndarray:
    """Sum the phasors, turning each by its step from one frequency to the next.

    Their real and imaginary parts lie apart so that the loop is vectorised.
    """
    returns = np.empty((count, len(real)), dtype=np.complex64)
    for angle in range(len(real)):
        x, y, cosine, sine = real[angle], imag[angle], cosines[angle], sines[angle]
        for frequency in range(count):
            sum_x = sum_y = np.float32(0)
            for n in range(len(x)):
                sum_x, sum_y = sum_x + x[n], sum_y + y[n]
                x[n], y[n] = x[n] * cosine[n] - y[n] * sine[n], x[n] * sine[n] + y[n] * cosine[n]
            returns[frequency, angle] = complex(sum_x, sum_y)
    return returns


def _unshadowed(aircraft: Aircraft, points: Points, looks: np.ndarray) -> np.ndarray:
    """The share of each return that gets past the fuselage, taken as an ellipse."""

    def on_unit_circle(vectors: np.ndarray) -> np.ndarray:
        return vectors.real / (aircraft.length / 2) + 1j * vectors.imag / aircraft.half_width

    start, ray = on_unit_circle(points.positions - aircraft.length / 2), on_unit_circle(-looks)
    along = -(start * ray.conj()).real / np.abs(ray) ** 2
    clearance = np.abs(start + along * ray)
    hidden = (along > 0) & (np.abs(start) > 1.02)
    # A model only a few wavelengths thick casts a soft, partial shadow.
    return 1 - 0.7 * np.clip(2 * (1 - clearance), 0, 1) * hidden


def _scatterers(name: str) -> Points:
    aircraft, parts = AIRCRAFT[name], []

    def add(
        positions: Any, amplitude: Any, facing: Any = 0, lobe: float = 0, delay: Any = 0
    ) -> None:
        columns = np.broadcast_arrays(
            *map(np.atleast_1d, (positions, amplitude, facing, lobe, delay))
        )
        parts.append(Points(*columns))

    def add_edge(start: complex, end: complex, strength: float, outside: float = 0) -> None:
        """An edge whose outward side is to the left of the way from start to end."""
        count = int(abs(end - start) / EDGE_STEP) + 1
        samples = start + (end - start) * (np.arange(count) + 0.5) / count
        normal = 1j * (end - start) / abs(end - start)
        add(samples[samples.imag > outside], strength * abs(end - start) / count, normal, lobe=1)

    length, width = aircraft.length, aircraft.half_width
    outline = [
        0,
        0.12 * length + 0.5j * width,
        0.35 * length + 1j * width,
        0.8 * length + 1j * width,
        length + 0.5j * width,
    ]
    for start, end in pairwise(outline):
        add_edge(start, end, strength=5)
    add(0j, 0.5)
    add(0.22 * length + 0.3j, 0.6)  # The cockpit.

    # The airframe is fixed by its name: the seed changes the noise, never the aircraft.
    rng = identity.seeded("airframe", name)
    for root, root_chord, tip_chord, half_span, sweep in aircraft.surfaces:
        tip = root + half_span * (np.tan(np.deg2rad(sweep)) + 1j)
        add_edge(root, tip, strength=3, outside=width)
        add_edge(tip, tip + tip_chord, strength=2)
        add_edge(tip + tip_chord, root + root_chord, strength=1.5, outside=width)
        add([tip, tip + tip_chord], 1.0)
        # Hinges, panel gaps and fairings: weak, wide-angle, and spread over the skin.
        span, chord = rng.random((2, int(half_span * (root_chord + tip_chord) / 2)))
        details = (
            root + span * (tip - root) + chord * (root_chord + span * (tip_chord - root_chord))
        )
        add(details, rng.rayleigh(0.35, len(span)), np.exp(2j * np.pi * rng.random(len(span))), 0.5)

    # A duct returns from its rim and then, later and later, from the bounces inside it.
    bounces = np.array([0, 1.2, 2.5, 4.0])
    add(complex(*aircraft.inlet), aircraft.cavity * np.array([2.0, 2.4, 1.5, 0.7]), -1, 3, bounces)
    add(
        complex(*aircraft.nozzle),
        aircraft.cavity * np.array([2.0, 2.0, 0.9]),
        1,
        3,
        bounces[:3] / 2,
    )
    fin = complex(*aircraft.fin)
    add_edge(fin - 1.2, fin + 1.2, strength=5, outside=-1)
    add([fin - 1.2, fin + 1.2], 0.5)
    for pylon in aircraft.pylons:
        add([complex(*pylon), complex(*pylon) + 2.2], 0.9)

    half = Points(*map(np.concatenate, zip(*parts, strict=True)))
    mirrored = half._replace(positions=half.positions.conj(), facing=half.facing.conj())
    whole = map(np.concatenate, zip(half, mirrored, strict=True))
    return Points(*(part.astype("c8" if np.iscomplexobj(part) else "f4") for part in whole))
