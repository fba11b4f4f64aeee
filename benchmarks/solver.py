"""The exact solver beside its peers, every one on a single thread and judged by its duality gap.

The lasso solvers are handed the penalty that gives a residual of epsilon, which a user would have
to search for. Our times include preparing the dictionary; the peers' preparation is left out.
"""

import warnings
from functools import cache

import celer
import numpy as np
import spams
from scipy import sparse
from sklearn.linear_model import lars_path
from threadpoolctl import threadpool_limits

import atrlib
from atrlib.classifiers.base import unit_rows
from atrlib.solvers import duality_gap
from benchmarks.timing import chips, timed

CVXPY_ATOMS = 5000  # On the whole dictionary it takes minutes for each signal.
GRAM_ATOMS = 10_000


@cache
def descriptors(name):
    """The unit descriptors of all the training chips, and of some test chips in random order."""
    train, test = chips()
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


def exact_penalties(signals, atoms, epsilon):
    residuals = signals - atrlib.sparse_code(signals, atoms, epsilon) @ atoms
    return np.abs(residuals @ atoms.T).max(axis=1)


def against_peers(epsilon=0.3, sample=32):
    atoms, signals = descriptors("mskd-matching")
    penalties = exact_penalties(signals[:sample], atoms, epsilon)
    reference = measured(ours, signals[:5000], atoms, epsilon)

    def row(name, count, result):
        names = "ms per signal", "worst gap", "worst excess residual"
        figures = dict(zip(names, result, strict=True))
        return {"solver": name, "signals": count, **figures, "times ours": result[0] / reference[0]}

    yield row(f"atrlib, {len(atoms):,} atoms", len(signals[:5000]), reference)
    yield row("atrlib, the peers' sample", sample, measured(ours, signals[:sample], atoms, epsilon))
    for name, solve in PEERS.items():
        for kind in "float32", "float64":
            cast = signals[:sample].astype(kind), atoms.astype(kind)
            yield row(f"{name}, {kind}", sample, measured(solve, *cast, epsilon, penalties))

    def cone(signals, atoms, epsilon, penalties):
        return atrlib.sparse_code(signals, atoms, epsilon, "cvxpy")

    few = signals[:2], atoms[:CVXPY_ATOMS]
    yield row(f"cvxpy, {CVXPY_ATOMS:,} atoms only", 2, measured(cone, *few, epsilon))
    with threadpool_limits(1):
        blocks = np.array_split(atoms, len(atoms) // 1000)
        seconds, _ = timed(lambda: [(signals[:512] @ b.T).shape for b in blocks], repeats=3)
    yield row("floor: one float32 pass", 512, (1000 * seconds / 512, "", ""))


def across_sizes():
    """Sizes that nothing was tuned on. The peers run in float32, their fastest, on a sample."""
    every_atom, signals = descriptors("sift-matching")
    every_atom = np.vstack([every_atom, descriptors("mskd-matching")[1], signals[10_000:]])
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
                with_gram = lambda *problem, gram=gram: spams_lasso(*problem, gram)  # noqa: E731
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
