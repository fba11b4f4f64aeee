import numpy as np
import pytest
from scipy.constants import speed_of_light
from scipy.io import savemat
from scipy.stats import entropy

import atrlib
from atrlib.data import simulation

FREQUENCIES = np.linspace(11.65e9, 18e9, 128)


def point_returns(x, y, angles):
    turned = np.deg2rad(angles - angles.mean())
    ranges = x * np.cos(turned) + y * np.sin(turned)
    return np.exp(-4j * np.pi * np.outer(FREQUENCIES, ranges) / speed_of_light)


def peak(image):
    where = abs(image).isel(abs(image).argmax(image.dims))
    return *(where[axis].item() for axis in image.dims), where.item()


@pytest.mark.parametrize("aperture", [(-12, 12), (102, 78), (0, 6)])
@pytest.mark.parametrize(("x", "y"), [(0, 0), (0.5, -0.3), (-0.8, 0.6)])
def test_a_point_lands_where_physics_puts_it(x, y, aperture):
    angles = np.linspace(*aperture, 128)
    image = atrlib.isar_image(point_returns(x, y, angles), FREQUENCIES, angles, padding=8)
    assert peak(image) == pytest.approx((x, y, 1), abs=0.03)
    assert peak(image)[:2] == pytest.approx((x, y), abs=0.007)


def test_a_wide_aperture_blurs_without_polar_reformatting():
    angles = np.linspace(-12, 12, 128)
    assert (
        peak(atrlib.isar_image(point_returns(0.8, 0.8, angles), FREQUENCIES, angles, polar=False))[
            2
        ]
        < 0.4
    )


def test_range_compressed_input_gives_the_same_image():
    angles = np.linspace(-3, 3, 64)
    returns = point_returns(0.4, -0.2, angles)
    profiles = np.fft.fftshift(np.fft.ifft(np.fft.ifftshift(returns, axes=0), axis=0), axes=0)
    images = [
        abs(
            atrlib.isar_image(data, FREQUENCIES[[0, -1]], angles, range_compressed=data is profiles)
        )
        for data in (returns, profiles)
    ]
    np.testing.assert_allclose(*images, atol=1e-4)


@pytest.mark.parametrize(
    ("frequencies", "message"),
    [
        (FREQUENCIES / 1e9, "hertz"),
        (FREQUENCIES[:50], "128 frequencies"),
        (FREQUENCIES**1.5, "evenly"),
    ],
)
def test_bad_axes_are_named(frequencies, message):
    with pytest.raises(ValueError, match=message):
        atrlib.isar_image(np.ones((128, 8), complex), frequencies)


def test_a_mat_file_with_two_matrices_needs_a_name(tmp_path):
    savemat(
        file := tmp_path / "sweep.mat", {"hh": np.ones((4, 4)) * 1j, "vv": np.ones((4, 4)) * 2j}
    )
    assert atrlib.read_returns(file, "vv")[0, 0] == 2j
    with pytest.raises(ValueError, match="hh"):
        atrlib.read_returns(file)


def test_the_measured_aircraft_focus_at_their_real_size(real):
    def extent(image):
        return np.ptp(image.range.values[(abs(image) > abs(image).max() / 10).any(image.dims[1])])

    yak = atrlib.read_returns(real("isar-measured/Yak42.mat"))
    assert 28 < extent(atrlib.isar_image(yak, (5.32e9, 5.72e9), range_compressed=True)) < 40
    model = atrlib.read_returns(real("isar-measured/Experiment_data_airplane.mat"))
    image = atrlib.isar_image(model, (215.2e9, 228e9), (0, 299 * 0.01125))
    assert 0.3 < extent(image.sel(range=slice(-1, 1))) < 0.6  # The chamber has echoes further out.


@pytest.fixture(scope="module")
def few():
    return simulation.simulate(images_per_class=2)


def test_the_simulation_is_seeded_and_marked(few):
    assert (
        few.shape == (24, 256, 256)
        and few.origin == "simulated"
        and len(set(few.label.values)) == 12
    )
    assert few.equals(simulation.simulate(images_per_class=2))
    assert not few.equals(simulation.simulate(seed=1, images_per_class=2))


def test_the_noise_lies_27_db_under_a_wing_tip(few):
    assert 10 * np.log10(np.mean(few.values[:, 64:100, 64:192] ** 2)) == pytest.approx(-27, abs=1)


def test_an_aircraft_has_its_span_and_flashes_at_broadside():
    angles = simulation.ANGLE_STEP * np.arange(-63.5, 64)
    image = abs(
        atrlib.isar_image(simulation.turntable_returns("A-10", angles), FREQUENCIES, angles)
    )
    assert np.ptp(image.cross_range.values[(image > 0.7).any("range")]) == pytest.approx(
        17.5 / 48, abs=0.06
    )
    broadside, oblique = np.abs(simulation.turntable_returns("F-104", np.array([90, 50]))).mean(
        axis=0
    )
    assert broadside > 3 * oblique


def moved(returns, frequencies, metres, rng):
    drift = metres * np.linspace(-0.3, 1, returns.shape[1]) ** 2
    phases = 4 * np.pi * np.outer(frequencies, drift) / speed_of_light
    return returns * np.exp(1j * (rng.uniform(0, 2 * np.pi, len(drift)) - phases))


def blur(image):
    return entropy(np.abs(image.values.ravel()) ** 2)


@pytest.mark.parametrize(("name", "aspect"), [("F-15", 140), ("F-14", 90), ("F-4", 30)])
def test_a_moving_aircraft_focuses_as_well_as_a_still_one(rng, name, aspect):
    angles = aspect + simulation.ANGLE_STEP * np.arange(-63.5, 64)
    still = simulation.turntable_returns(name, angles)
    moving = moved(still, FREQUENCIES, 4, rng)
    sharp = blur(atrlib.isar_image(still, FREQUENCIES, angles))
    assert blur(atrlib.isar_image(moving, FREQUENCIES, angles)) > 1.3 * sharp
    focused = atrlib.isar_image(moving, FREQUENCIES, angles, focus=True)
    assert blur(focused) == pytest.approx(sharp, rel=0.02)


def test_a_moving_point_is_centred_at_its_full_height(rng):
    angles = np.linspace(-6, 6, 64)
    moving = 1e-20 * moved(point_returns(0.4, 0.2, angles), FREQUENCIES, -2, rng)
    *place, height = peak(atrlib.isar_image(moving, FREQUENCIES, angles, padding=8, focus=True))
    assert place == pytest.approx([0, 0], abs=0.02) and height * 1e20 == pytest.approx(1, abs=0.03)
    assert not atrlib.isar_image(0 * moving, FREQUENCIES, angles, focus=True).any()


def test_the_moving_yak_focuses_too(real, rng):
    cells, band = atrlib.read_returns(real("isar-measured/Yak42.mat")), (5.32e9, 5.72e9)
    still = np.fft.fftshift(np.fft.fft(np.fft.ifftshift(cells, 0), axis=0), 0)
    focused = atrlib.isar_image(moved(still, np.linspace(*band, 256), 6, rng), band, focus=True)
    assert blur(focused) == pytest.approx(blur(atrlib.isar_image(still, band)), rel=0.02)
