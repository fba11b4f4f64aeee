import os
import subprocess
import sys
from functools import cache

import numpy as np
import pytest
from numba.core.codegen import get_host_cpu_features
from scipy import sparse
from scipy.linalg import null_space
from threadpoolctl import threadpool_limits

from atrlib import sparse_code
from atrlib.solvers import Dictionary, InfeasibleError, duality_gap, scan


def unit(rows):
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def gaussian(rng, count, dimensions):
    return unit(rng.normal(size=(count, dimensions)))


def sift_like(rng, count, dimensions):
    return unit(rng.gamma(0.6, size=(count, dimensions)) + 1e-3).astype(np.float32)


def duplicates(rng, count, dimensions):
    atoms = gaussian(rng, count, dimensions)
    return rng.permutation(np.vstack([atoms, atoms, -atoms, np.repeat(atoms[:1], 300, axis=0)]))


def near_duplicates(rng, count, dimensions):
    atoms = gaussian(rng, count, dimensions)
    return np.vstack([atoms + 10.0**-k * rng.normal(size=atoms.shape) for k in (3, 6, 8, 11, 15)])


def ties(rng, count, dimensions):
    return np.vstack([np.eye(dimensions), rng.integers(-1, 2, size=(count, dimensions))])


def uneven_norms(rng, count, dimensions):
    atoms = gaussian(rng, count, dimensions) * 10 ** rng.uniform(-2, 2, size=(count, 1))
    return np.vstack([atoms, np.zeros(dimensions)])


FAMILIES = [gaussian, sift_like, duplicates, near_duplicates, ties, uneven_norms]


def problem(family, seed):
    rng = np.random.default_rng(seed)
    dimensions = int(rng.choice([2, 7, 16, 33, 128]))
    atoms = family(rng, int(rng.integers(3, 12)) * dimensions, dimensions)
    signals = [gaussian(rng, 4, dimensions), family(rng, 4, dimensions)[:4], atoms[:2]]
    return np.vstack([*signals, np.ones(dimensions), atoms[0] + atoms[-1]]).astype(float), atoms


@pytest.fixture(autouse=True, scope="module")
def one_thread():
    """On a busy machine, BLAS threads wait for each other far longer than these products take."""
    with threadpool_limits(1):
        yield


@pytest.fixture(params=[0, 10**6], ids=["scanned", "priced directly"])
def either_search(request, monkeypatch):
    monkeypatch.setattr("atrlib.solvers.dictionary.FEW_ATOMS", request.param)


def assert_optimal(signals, atoms, epsilon):
    codes = sparse_code(signals, atoms, epsilon)
    assert codes.shape == (len(signals), len(atoms))
    assert np.linalg.norm(signals - codes @ atoms, axis=1).max() <= epsilon * (1 + 1e-7)
    assert np.abs(duality_gap(signals, atoms, codes, epsilon)).max() < 1e-6


@pytest.mark.parametrize("epsilon", [0.6, 0.3, 0.05, 1e-4])
@pytest.mark.parametrize("family", FAMILIES)
def test_codes_are_feasible_with_no_duality_gap(family, epsilon, either_search):
    for seed in range(6):
        assert_optimal(*problem(family, seed), epsilon)


def test_a_dictionary_far_larger_than_any_pool():
    rng = np.random.default_rng(0)
    assert_optimal(sift_like(rng, 300, 128), sift_like(rng, 20_000, 128), 0.4)


@pytest.mark.parametrize("epsilon", [0, 1e-12, 1e-8])
@pytest.mark.parametrize("family", FAMILIES)
def test_tiny_epsilon_agrees_with_linear_programming(family, epsilon, either_search):
    from scipy.optimize import linprog

    rng = np.random.default_rng(1)
    atoms = family(rng, 60, 12).astype(float)
    signals = np.vstack([gaussian(rng, 2, 12), atoms[3], atoms[1] - 2 * atoms[20]])
    codes = sparse_code(signals, atoms, epsilon)
    assert np.linalg.norm(signals - codes @ atoms, axis=1).max() < 1e-7
    both_signs = np.vstack([atoms, -atoms]).T
    optima = [linprog(np.ones(2 * len(atoms)), A_eq=both_signs, b_eq=y).fun for y in signals]
    np.testing.assert_allclose(abs(codes).sum(axis=1), optima, rtol=1e-6, atol=1e-6)
    assert np.abs(duality_gap(signals, atoms, codes, epsilon)).max() < 1e-6


@pytest.mark.parametrize("kind", [np.float32, np.float64])
def test_atoms_of_vastly_different_norms(kind, either_search):
    """The three long atoms cost nothing, so the rest is the problem with their span taken out."""
    for rng in map(np.random.default_rng, range(5)):
        long, short = 1e6 * gaussian(rng, 3, 21), 1e-6 * gaussian(rng, 297, 21)
        atoms, signals = np.vstack([long, short]).astype(kind), gaussian(rng, 3, 21)
        codes = sparse_code(signals, atoms, 0.1)
        assert np.linalg.norm(signals - codes @ atoms, axis=1).max() <= 0.1 * (1 + 1e-7)
        rest = null_space(atoms[:3].astype(float))
        expected = 1e6 * sparse_code(signals @ rest, 1e6 * (atoms[3:] @ rest), 0.1, "cvxpy")
        np.testing.assert_allclose(abs(codes).sum(axis=1), abs(expected).sum(axis=1), rtol=1e-5)


@pytest.mark.parametrize("family", FAMILIES)
def test_the_cone_program_finds_the_same_optimum(family):
    rng = np.random.default_rng(2)
    atoms, signals = family(rng, 60, 16), gaussian(rng, 3, 16)
    fast, cone = (sparse_code(signals, atoms, 0.3, solver) for solver in ("active-set", "cvxpy"))
    np.testing.assert_allclose(abs(fast).sum(axis=1), abs(cone).sum(axis=1), rtol=1e-5)
    np.testing.assert_allclose(fast @ atoms, cone @ atoms, atol=1e-3)


def test_an_orthonormal_dictionary_soft_thresholds():
    codes = sparse_code([3.0, -2.0, 0.5], np.eye(3), epsilon=1.5)
    np.testing.assert_allclose(codes.toarray(), [[2, -1, 0]])


def test_the_gap_exposes_a_code_that_is_not_optimal():
    signals, atoms = problem(gaussian, 0)
    assert duality_gap(signals, atoms, sparse_code(signals, atoms, 0.2), 0.3).min() > 0.01
    worse = sparse.csr_array(signals @ np.linalg.pinv(atoms))
    assert duality_gap(signals, atoms, worse, 0).min() > 0.01


def test_a_signal_within_epsilon_of_zero_has_an_empty_code():
    assert sparse_code([[0, 0], [3, 4], [1, 1]], np.eye(2), epsilon=5).nnz == 0
    assert sparse_code(np.empty((0, 2)), np.eye(2)).shape == (0, 2)


def test_fewer_atoms_than_dimensions(either_search):
    rng = np.random.default_rng(3)
    atoms = gaussian(rng, 5, 40)
    assert_optimal(rng.normal(size=(20, 5)) @ atoms + 0.1 * gaussian(rng, 20, 40), atoms, 0.15)


@pytest.mark.parametrize("solver", ["active-set", "cvxpy"])
@pytest.mark.parametrize("atoms", [[[1, 0, 0], [1, 1, 0], [2, 1, 0], [0, 1, 0]], [[0, 0, 0]]])
def test_an_infeasible_problem_is_an_error(solver, atoms, either_search):
    with pytest.raises(InfeasibleError, match="infeasible"):
        sparse_code([[1, 2, 1]], atoms, 0.5, solver)


@pytest.mark.parametrize("scale", [1e-25, 1e25])
def test_the_units_do_not_matter(scale, either_search):
    signals, atoms = (rows.astype(np.float32) for rows in problem(gaussian, 4))
    scaled = sparse_code(signals * scale, atoms * scale, 0.3 * scale)
    np.testing.assert_allclose(scaled.toarray(), sparse_code(signals, atoms).toarray(), atol=1e-4)


def test_a_code_does_not_depend_on_its_neighbours(either_search):
    rng = np.random.default_rng(5)
    dictionary, signals = Dictionary(sift_like(rng, 3000, 64)), sift_like(rng, 30, 64)
    together = sparse_code(signals, dictionary)
    assert all(
        (sparse_code(y, dictionary) != together[[i]]).nnz == 0 for i, y in enumerate(signals)
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([[np.nan, 1]], np.eye(2)), "Row 0 of the signals"),
        (([[1, 1]], [[1, 0], [np.inf, 1]]), "Row 1 of the dictionary"),
        (([[1, 1, 1]], np.eye(2)), "dimensions"),
        (([[1j, 1]], np.eye(2)), "real"),
        (([[1, 1]], np.empty((0, 2))), "no atoms"),
        (([[1, 1]], np.eye(2), -0.1), "epsilon"),
        (([[1, 1]], np.eye(2), 0.3, "lars"), "Unknown solver"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises(ValueError, match=message):
        sparse_code(*arguments)


@pytest.mark.parametrize("family", FAMILIES)
def test_the_scan_bounds_every_atom_that_it_leaves_out(family):
    for seed in range(8):
        signals, atoms = problem(family, seed)
        dictionary = Dictionary(atoms)
        exact = np.abs(signals @ atoms.T)
        lists, lengths, bounds = scan.nominate(dictionary.tiles, signals, exact.max(axis=1) / 2, 8)
        best = dictionary.most_correlated(signals)
        for row, correlations in enumerate(exact):
            assert (np.delete(correlations, lists[row, : lengths[row]]) <= bounds[row]).all()
            assert correlations[best[row]] == pytest.approx(correlations.max(), rel=1e-12)


@pytest.mark.parametrize("family", FAMILIES)
def test_the_plain_scan_takes_over_with_the_same_answers(family, monkeypatch):
    def missing(*_):
        raise AttributeError("numba has changed")

    monkeypatch.setattr("atrlib.solvers.dictionary.FEW_ATOMS", 0)
    signals, atoms = problem(family, 2)
    fast = sparse_code(signals, atoms)
    monkeypatch.setattr(scan, "_scan", missing)
    monkeypatch.setattr(scan, "_scan_compiles", cache(scan._scan_compiles.__wrapped__))
    with pytest.warns(UserWarning, match="numba has changed"):
        plain = sparse_code(signals, atoms)
    np.testing.assert_allclose(plain @ atoms, fast @ atoms, atol=1e-6)
    np.testing.assert_allclose(abs(plain).sum(axis=1), abs(fast).sum(axis=1), rtol=1e-7)
    test_the_scan_bounds_every_atom_that_it_leaves_out(family)


def test_the_fast_scan_compiles_with_this_numba():
    assert scan._scan_compiles()


@pytest.mark.parametrize("features", ["", "+avx2"])
def test_the_scan_on_an_older_processor(features, tmp_path):
    if features not in get_host_cpu_features():
        pytest.skip("This processor is older still.")
    test = f"{__file__}::test_the_scan_bounds_every_atom_that_it_leaves_out"
    older = {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": features}
    settings = os.environ | older | {"NUMBA_CACHE_DIR": str(tmp_path)}
    subprocess.run([sys.executable, "-m", "pytest", "-q", test], env=settings, check=True)
