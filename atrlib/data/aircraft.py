"""Planforms of the simulated aircraft, at full scale in metres.

Lengths and spans are close to the real aircraft's; the rest is a plausible sketch. A station is a
distance behind the nose, and an offset a distance to one side of the centre line. Karine et al. name
the F-104, F-117, A-10, F-14, F-15, MiG-29 and Rafale; the other five are our choice.
"""

from typing import NamedTuple


class Surface(NamedTuple):
    """One half of a trapezoidal wing, tailplane or canard, with its root on the centre line."""

    station: float
    root_chord: float
    tip_chord: float
    half_span: float
    sweep: float  # Of the leading edge, in degrees.


class Aircraft(NamedTuple):
    length: float
    half_width: float  # Of the fuselage.
    surfaces: tuple[Surface, ...]
    inlet: tuple[float, float]  # Station and offset.
    nozzle: tuple[float, float]
    fin: tuple[float, float]
    pylons: tuple[tuple[float, float], ...] = ()
    cavity: float = 1.0  # Strength of the inlets and nozzles; grilles and slots lower it.


def _aircraft(
    length: float, half_width: float, surfaces: list[tuple], *parts: tuple, **more: float
) -> Aircraft:
    inlet, nozzle, fin, *pylons = parts
    planform = tuple(Surface(*surface) for surface in surfaces)
    return Aircraft(length, half_width, planform, inlet, nozzle, fin, tuple(pylons), **more)


# fmt: off
AIRCRAFT = {
    "A-10": _aircraft(16.3, 0.8, [(6.2, 3.1, 1.9, 8.75, 4), (13.9, 2.0, 2.0, 2.9, 0)],
                      (9.6, 1.5), (12.9, 1.5), (14.9, 2.9), (6.0, 2.6), (7.0, 4.6), (7.1, 5.9)),
    "F-4": _aircraft(19.2, 1.3, [(6.4, 7.2, 1.2, 5.85, 51), (16.0, 2.7, 0.7, 2.5, 42)],
                     (4.8, 1.1), (15.3, 0.55), (17.0, 0), (8.6, 2.1), (10.4, 3.4)),
    "F-14": _aircraft(19.1, 1.9, [(4.2, 9.0, 3.6, 2.9, 60), (8.6, 4.2, 1.1, 9.75, 20),
                                  (13.2, 4.9, 0.7, 5.0, 46)],
                      (6.6, 1.45), (18.6, 1.45), (16.3, 1.5), (8.4, 2.9)),
    "F-15": _aircraft(19.4, 1.7, [(7.6, 7.0, 1.7, 6.55, 45), (14.3, 4.2, 1.0, 4.3, 45)],
                      (5.6, 1.35), (17.9, 0.65), (16.6, 1.75), (10.2, 2.9)),
    "F-16": _aircraft(15.1, 0.9, [(3.4, 7.0, 3.0, 1.4, 70), (6.4, 5.0, 1.1, 4.7, 40),
                                  (11.7, 3.2, 1.0, 2.8, 38)],
                      (4.3, 0), (14.4, 0), (13.0, 0), (9.6, 4.9), (8.6, 3.0)),
    "F-18": _aircraft(17.1, 1.15, [(3.6, 7.0, 2.6, 1.5, 72), (8.0, 4.6, 1.7, 5.7, 27),
                                   (13.4, 2.9, 0.9, 3.3, 40)],
                      (8.2, 1.05), (16.4, 0.45), (13.2, 1.05), (10.4, 5.9), (9.2, 3.3)),
    "F-104": _aircraft(16.7, 0.75, [(8.6, 3.9, 1.5, 3.3, 27), (14.6, 1.9, 0.6, 1.8, 20)],
                       (6.9, 0.85), (15.6, 0), (15.0, 0), (8.9, 3.45)),
    "F-117": _aircraft(20.1, 1.6, [(0.0, 13.6, 2.0, 6.6, 67), (16.0, 2.6, 1.0, 2.3, 53)],
                       (5.6, 1.4), (15.0, 1.3), (18.4, 1.0), cavity=0.15),
    "Harrier": _aircraft(14.1, 1.15, [(4.4, 3.9, 1.2, 4.65, 36), (11.5, 1.7, 0.5, 2.1, 40)],
                         (2.9, 0.85), (7.2, 1.15), (12.3, 0), (5.9, 2.0), (6.9, 3.2)),
    "MiG-29": _aircraft(17.3, 1.5, [(3.5, 8.0, 3.6, 1.8, 70), (7.6, 5.6, 1.3, 5.7, 42),
                                    (12.6, 3.4, 0.7, 3.9, 46)],
                        (6.9, 0.8), (16.2, 0.9), (14.3, 1.7), (10.0, 2.8), (10.9, 3.9)),
    "Rafale": _aircraft(15.3, 1.05, [(4.2, 2.2, 0.5, 2.5, 45), (5.6, 7.6, 1.4, 5.2, 48)],
                        (5.5, 0.8), (14.8, 0.5), (13.2, 0), (10.8, 5.4), (8.8, 2.6)),
    "Tornado": _aircraft(16.7, 1.2, [(5.9, 4.6, 1.2, 4.3, 62), (11.9, 3.9, 0.8, 3.4, 48)],
                         (5.5, 1.05), (15.9, 0.5), (14.0, 0), (9.0, 2.2)),
}
# fmt: on
