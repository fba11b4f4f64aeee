import cv2
import numpy as np
import pytest
from samples import toy_chip

from atrlib import features
from atrlib.data import sarbake_masks
from atrlib.evaluation.masks import MaskAgreement
from atrlib.features.fractal import MAX_CONTRAST
from atrlib.features.outlines import suited_zoom
from atrlib.features.saliency import normalise


def test_grey_levels_ignore_gain_padding_and_prior_saturation(rng):
    raw = rng.rayleigh(size=(128, 128)).astype(np.float32)
    grey = features.grey_levels(raw)
    np.testing.assert_allclose(grey, (255 * raw / np.percentile(raw, 99.3)).clip(0, 255), atol=0.2)
    np.testing.assert_allclose(features.grey_levels(raw * 1e-6), grey, atol=1e-3)
    np.testing.assert_allclose(features.grey_levels(raw.clip(0, 3.5)), grey)
    np.testing.assert_allclose(features.grey_levels(np.pad(raw, 40))[40:-40, 40:-40], grey)


@pytest.mark.parametrize("shape", [(128, 128), (54, 54), (193, 100), (600, 520)])
def test_saliency_peaks_on_a_bright_target_at_any_size(rng, shape):
    image = rng.rayleigh(10, shape)
    row, col = shape[0] // 3, 2 * shape[1] // 3
    image[row - 5 : row + 5, col - 5 : col + 5] += 150
    saliency = features.saliency_map(image)
    assert np.hypot(*np.subtract(np.unravel_index(saliency.argmax(), shape), (row, col))) < 6
    mask = features.salient_mask(saliency)
    assert mask[row - 4 : row + 4, col - 4 : col + 4].all() and mask.mean() < 0.3


def test_an_odd_orientation_pops_out_at_equal_intensity():
    rows, cols = np.mgrid[:256, :256]
    odd = (abs(rows - 160) < 24) & (abs(cols - 96) < 24)
    saliency = features.saliency_map(1 + np.cos(np.pi / 8 * (np.where(odd, rows, cols) + 0.5)))
    assert saliency[odd].mean() > 3 * saliency[~odd].mean()


def test_the_normalisation_operator_has_its_closed_form():
    maps = np.zeros((9, 9, 2), np.float32)
    maps[1, 1], maps[5, 5, 1], maps[7, 2, 1] = 4, 3, 2
    np.testing.assert_allclose(normalise(maps)[1, 1], [1, (1 - (0.75 + 0.5) / 2) ** 2])


def test_a_flat_image_has_no_saliency_and_no_keypoints():
    flat = np.full((64, 64), 90.0)
    assert not features.saliency_map(flat).any()
    assert features.sift_keypoints(flat).descriptors.shape == (0, 128)


def test_the_two_readings_of_the_mask(rng):
    grey = features.grey_levels(toy_chip(0, rng, 128) + rng.rayleigh(30, (128, 128)))
    mask = np.pad(np.ones((40, 40), bool), 44)
    every, inside = features.sift_keypoints(grey), features.sift_keypoints(grey, mask)
    within = mask[tuple(np.floor(every.frames[:, :2] + 0.5).astype(int).T)]
    assert 0 < within.sum() < len(within)
    np.testing.assert_array_equal(inside.descriptors, every.descriptors[within])
    zeroed = features.sift_keypoints(grey, mask, "background")
    np.testing.assert_array_equal(
        zeroed.descriptors, features.sift_keypoints(grey * mask).descriptors
    )


@pytest.mark.parametrize(
    "render", [lambda x: x / 900, lambda x: (x / 8).round(), lambda x: x.clip(0, 120)]
)
def test_localisation_follows_the_target_in_raw_dark_and_stretched_chips(rng, render):
    chip = toy_chip(1, rng, 128)
    before = features.centre_of_mass(np.sqrt(features.grey_levels(chip)))
    moved = np.sqrt(features.grey_levels(render(np.roll(chip, (17, -23), axis=(0, 1)))))
    np.testing.assert_allclose(features.centre_of_mass(moved), np.add(before, (17, -23)), atol=1)
    np.testing.assert_allclose(features.centre_of_mass(features.localise(moved)), 31.5, atol=0.6)


@pytest.mark.parametrize("degrees", [-70, -20, 0, 45, 85])
def test_the_orientation_of_a_bar(rng, degrees):
    bar = cv2.ellipse(np.ones((128, 128)), ((70, 55), (40, 12), degrees), 8, -1)
    assert features.orientation(bar * rng.rayleigh(size=bar.shape)) == pytest.approx(degrees, abs=5)


def test_segmentation_finds_the_target_and_its_shadow(rng):
    truth = np.zeros((128, 128), int)
    truth[60:80, 50:80], truth[30:60, 50:80] = 1, 2
    found = features.segment(np.array([20, 150, 3])[truth] * rng.rayleigh(size=truth.shape))
    for region in 1, 2:
        assert ((found == region) & (truth == region)).sum() > 0.65 * (
            (found == region) | (truth == region)
        ).sum()


def test_our_masks_agree_with_sarbake(real, mstar):
    real("mstar-masks.npz")
    chips = mstar[mstar.depression == 17][::25]
    agreement = MaskAgreement(sarbake_masks(chips))(chips).mean("chip")
    assert agreement.mask_recall.sel(mask="saliency, Otsu") > 85
    assert agreement.mask_area.sel(mask="saliency, Otsu") < 15
    assert (agreement.mask_overlap.sel(mask=["audit target", "audit shadow"]) > 50).all()


@pytest.mark.parametrize(("side", "blocks"), [(8, 4), (16, 4), (12, 4)])
def test_the_coder_finds_the_best_of_all_maps(rng, side, blocks):
    image, step = rng.random((side, side)), side // blocks
    code, shrunk = features.fractal_encode(image, blocks), features.block_means(image, side // 2)
    domains = [
        shrunk[r : r + step, c : c + step]
        for r in range(0, side // 2, step)
        for c in range(0, side // 2, step)
    ]
    turned = [np.rot90(face, k).ravel() for d in domains for face in (d, d.T) for k in range(4)]
    collage = features.fractal_decode(code, side, iterations=1, start=image)
    for row, col in np.ndindex(blocks, blocks):
        cell = np.s_[row * step : (row + 1) * step, col * step : (col + 1) * step]
        block = image[cell].ravel()
        slopes = [np.clip(np.polyfit(d, block, 1)[0], -MAX_CONTRAST, MAX_CONTRAST) for d in turned]
        least = min(np.var(block - slope * d) for slope, d in zip(slopes, turned, strict=True))
        assert np.mean((collage[cell] - image[cell]) ** 2) == pytest.approx(least, abs=1e-6)


def test_decoding_converges_from_any_start_and_reconstructs_the_chip(rng):
    chip = cv2.GaussianBlur(toy_chip(2, rng), (0, 0), 0.6)
    code = features.fractal_encode(chip)
    attractor = features.fractal_decode(code, 64)
    assert np.abs(code.contrast).max() < 1
    for start in rng.normal(size=(64, 64)) * 1e4, np.full((7, 7), -5.0):
        np.testing.assert_allclose(
            features.fractal_decode(code, 64, start=start), attractor, atol=0.01
        )
    blocky = np.kron(features.block_means(chip, 32), np.ones((2, 2)))
    assert np.std(attractor - chip) < np.std(blocky - chip) / 2
    assert features.fractal_decode(code, 100).shape == (100, 100)


@pytest.mark.parametrize("blocks", [4, 16, 32, 64])
def test_at_one_pixel_a_block_the_attractor_is_the_block_means(rng, blocks):
    chip = toy_chip(0, rng)
    means = chip.reshape(blocks, 64 // blocks, blocks, -1).mean(axis=(1, 3))
    np.testing.assert_allclose(
        features.fractal_decode(features.fractal_encode(chip, blocks)), means, atol=0.01
    )


@pytest.mark.parametrize(
    ("side", "radius", "zoom"),
    [(128, 15, 1), (256, 45, 3), (64, 7.5, 0.5), (32, 8, 1), (128, 5, 1)],
    ids=["suited", "large", "coarse", "tightly cropped", "already at the largest size"],
)
def test_the_zoom_brings_targets_to_the_size_of_the_grid(rng, side, radius, zoom):
    disc = np.hypot(*np.indices((side, side)) - side // 2) <= radius
    chips = np.where(disc, 30, 1) * rng.rayleigh(size=(8, side, side))
    assert suited_zoom(list(chips)) == pytest.approx(zoom, rel=0.1)


def test_the_undoubled_detector_finds_opencvs_keypoints_less_its_doubled_octave(rng):
    grey = features.grey_levels(cv2.GaussianBlur(rng.rayleigh(size=(161, 200)), (0, 0), 1.5) ** 3)
    found = cv2.SIFT.create().detect(np.rint(grey).astype(np.uint8))
    theirs = np.array([(*p.pt[::-1], p.size) for p in found if p.octave % 256 != 255])
    ours = features.sift_keypoints(grey).frames[:, :3]
    distances = np.linalg.norm(ours[:, None] - theirs, axis=2)
    assert min(np.mean(distances.min(axis=axis) < 1.5) for axis in (0, 1)) > 0.7
    assert len(features.sift_keypoints(grey, doubled=True).frames) == len(found) > 1.2 * len(ours)


def test_padding_is_trimmed_but_a_black_background_is_not(rng):
    chip = rng.random((2, 20, 30)) + 1
    padded = np.pad(chip, [(0, 0), (3, 0), (5, 7)])
    np.testing.assert_array_equal(padded[features.valid_area(padded)], chip)
    disc = rng.random((64, 64)) * (np.hypot(*np.ogrid[-32:32, -32:32]) < 20)
    assert disc[features.valid_area(disc)].shape == (64, 64)
