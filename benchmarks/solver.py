"""The exact solver beside its peers, every one on a single thread and judged by its duality gap.

The lasso solvers are handed the penalty that gives a residual of epsilon, which a user would have
to search for. Our times include preparing the dictionary; the peers' preparation is left out.
"""

import warnings
from functools import cache, partial

import celer
import numpy as np
import spams
from scipy import sparse
from sklearn.linear_model import lars_path
from threadpoolctl import threadpool_limits

import atrlib
from atrlib.classifiers.base import unit_rows
from atrlib.solvers import duality_gap
from benchmarks.inputs import default_sets
from benchmarks.timing import timed

DOUBLED = "mskd-matching(doubled=True)"
GRAM_ATOMS = 10_000  # On more, a Gram matrix does not fit, and cvxpy takes minutes for each signal.


@cache
def descriptors(name, scale):
    """The unit descriptors of all the training chips, and of some test chips in random order."""
    train, test = default_sets(scale)
    atoms, signals = (
        unit_rows(atrlib.method(name).fit(side, side.label).classifier_.descriptors)
        for side in (train, test[::4])
    )
    rng = np.random.default_rng(0)
    return rng.permutation(atoms), rng.permutation(signals)


def spams_lasso(signals, atoms, epsilon, penalties, gram=None):
    given = {} if gram is None else {"Q": gram.T, "q": (signals @ atoms.T).T}
    given = given or {"D": atoms.T}
    return spams.lasso(signals.T, lambda1=epsilon**2, mode=1, numThreads=1, **given).T


def spams_singly(signals, atoms, epsilon, penalties):
    """One signal to a call stops SPAMS from building a Gram matrix that would not fit."""
    return sparse.vstack([spams_lasso(y[None], atoms, epsilon, None) for y in signals])


def lars(signals, atoms, epsilon, penalties):
    options = {"method": "lasso", "return_path": False, "max_iter": 5000}
    return [
        lars_path(atoms.T, y, alpha_min=penalty / len(y), **options)[2]
        for y, penalty in zip(signals, penalties, strict=True)
    ]


def celer_lasso(signals, atoms, epsilon, penalties):
    # In float32 a tighter tolerance is never met, and the search runs to its limit.
    options = {"tol": 1e-5 if atoms.dtype == np.float32 else 1e-8, "max_epochs": 2000}
    return [
        celer.celer_path(atoms.T, y, "lasso", alphas=[penalty / len(y)], **options)[1][:, 0]
        for y, penalty in zip(signals, penalties, strict=True)
    ]


PEERS = {"SPAMS": spams_singly, "scikit-learn LARS": lars, "celer": celer_lasso}


def measured(solve, signals, atoms, epsilon, penalties=None):
    """Milliseconds for each signal, the worst gap, and the worst residual over epsilon."""
    with threadpool_limits(1), atrlib.computing(workers=1), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        seconds, codes = timed(solve, signals, atoms, epsilon, penalties)
    codes = sparse.csr_array(codes if sparse.issparse(codes) else np.array(codes))[:256].astype(
        float
    )
    residuals = np.linalg.norm(signals[:256] - codes @ atoms, axis=1)
    gap = np.abs(duality_gap(signals[:256], atoms, codes, epsilon)).max()
    return 1000 * seconds / len(signals), float(gap), float(residuals.max() / epsilon - 1)


def ours(signals, atoms, epsilon, penalties):
    return atrlib.sparse_code(signals, atoms, epsilon)


def cone(signals, atoms, epsilon, penalties):
    return atrlib.sparse_code(signals, atoms, epsilon, "cvxpy")


def exact_penalties(signals, atoms, epsilon):
    residuals = signals - atrlib.sparse_code(signals, atoms, epsilon) @ atoms
    return np.abs(residuals @ atoms.T).max(axis=1)


def against_peers(scale, epsilon=0.3):
    doubled, usual = (descriptors(name, scale) for name in (DOUBLED, "mskd-matching"))
    for atoms, signals in doubled, usual, (usual[0][:1000].copy(), usual[1]):
        yield from _on_one_dictionary(atoms, signals[:5000], epsilon)


def _on_one_dictionary(atoms, signals, epsilon):
    small = len(atoms) <= GRAM_ATOMS
    sample = signals[: 128 if small else 24]
    penalties = exact_penalties(sample, atoms, epsilon)
    reference = min(measured(ours, signals, atoms, epsilon) for _ in range(2))

    def row(name, count, result):
        names = "ms per signal", "worst gap", "worst excess residual"
        about = {"atoms": f"{len(atoms):,}", "solver": name, "signals": count}
        return (
            about | dict(zip(names, result, strict=True)) | {"times ours": result[0] / reference[0]}
        )

    yield row("atrlib", len(signals), reference)
    yield row("atrlib, the peers' sample", len(sample), measured(ours, sample, atoms, epsilon))
    for name, solve in PEERS.items():
        for kind in "float32", "float64":
            cast = sample.astype(kind), atoms.astype(kind)
            yield row(f"{name}, {kind}", len(sample), measured(solve, *cast, epsilon, penalties))
    if small:
        with_gram = partial(spams_lasso, gram=atoms @ atoms.T)
        best = min(measured(with_gram, signals, atoms, epsilon) for _ in range(2))
        yield row("SPAMS with Gram, float32", len(signals), best)
        yield row("cvxpy", 2, measured(cone, signals[:2], atoms, epsilon))


def across_sizes(scale):
    """Sizes that nothing was tuned on. The peers run in float32, their fastest, on a sample."""
    every_atom, signals = descriptors("sift-matching(doubled=True)", scale)
    every_atom = np.vstack([every_atom, descriptors(DOUBLED, scale)[1], signals[10_000:]])
    for count in 1000, 10_000, 100_000, 500_000:
        atoms = every_atom[:count].copy()
        gram = atoms @ atoms.T if count <= GRAM_ATOMS else None
        for epsilon in 0.05, 0.2, 0.4:
            sample = signals[: 16 if gram is not None else 3]
            penalties = exact_penalties(sample, atoms, epsilon)
            peers = {
                name: measured(PEERS[name], sample, atoms, epsilon, penalties)
                for name in ("SPAMS", "scikit-learn LARS")
            }
            if gram is not None:
                with_gram = partial(spams_lasso, gram=gram)
                peers["SPAMS with Gram"] = measured(with_gram, signals[:256], atoms, epsilon)
            fastest = min(peers, key=lambda name: peers[name][0])
            few = min(measured(ours, signals[:16], atoms, epsilon) for _ in range(3))
            batch = int(np.clip(3000 / few[0], 256, 10_000))
            many = measured(ours, signals[:batch], atoms, epsilon)
            yield {
                "atoms": len(atoms),
                "epsilon": epsilon,
                "fastest peer": fastest,
                "its ms": peers[fastest][0],
                "its gap": peers[fastest][1],
                "our ms": many[0],
                "our gap": many[1],
                "speed-up, 16 signals": peers[fastest][0] / few[0],
                "batch": batch,
                "speed-up, batch": peers[fastest][0] / many[0],
            }
