"""The public entry to the solvers, and the certificate that judges any of them."""

from functools import partial
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from atrlib import parallel
from atrlib.solvers.dictionary import BLOCK, Dictionary, as_rows, row_norms, stacked
from atrlib.solvers.reference import cone_program

SOLVERS = {"active-set": Dictionary.code, "cvxpy": cone_program}


def sparse_code(
    signals: ArrayLike,
    dictionary: ArrayLike | Dictionary,
    epsilon: float = 0.3,
    solver: str = "active-set",
) -> sparse.csr_array:
    """Solve min ||x||_1 subject to ||y - x @ dictionary||_2 <= epsilon for each signal y.

    Parameters
    ----------
    signals
        (signals, dimensions), or one signal. They are not normalised here.
    dictionary
        (atoms, dimensions), not normalised either. A `Dictionary` saves preparing it each time.
    epsilon
        The largest residual, in the signals' units.
    solver
        "active-set", or "cvxpy" for the slow reference.

    Returns
    -------
    The sparse (signals, atoms) codes, optimal over the whole dictionary. A signal further than
    epsilon from the span of the atoms raises InfeasibleError.

    Examples
    --------
    >>> sparse_code([3.0, -2.0, 0.5], np.eye(3), epsilon=1.5).toarray()
    array([[ 2., -1.,  0.]])
    """
    rows = as_rows(np.atleast_2d(signals) if np.ndim(signals) == 1 else signals, "signals")
    row_norms(rows, "signals")
    if not isinstance(dictionary, Dictionary):
        dictionary = Dictionary(dictionary)
    if rows.shape[1] != dictionary.atoms.shape[1]:
        raise ValueError(
            f"Signals have {rows.shape[1]} dimensions and atoms {dictionary.atoms.shape[1]}; "
            "both go in rows."
        )
    solve = partial(code_block, dictionary=dictionary, epsilon=epsilon, solver=solver)
    block_size = BLOCK if solver == "active-set" else len(rows)  # cvxpy is not thread-safe.
    return stacked(list(parallel.map_blocks(solve, rows, block_size)) or [solve(rows)])


def code_block(
    signals: np.ndarray, dictionary: Dictionary, epsilon: float, solver: str, strict: bool = True
) -> sparse.csr_array:
    """Code checked signals on one thread. Unless `strict`, one out of reach gets its closest code."""
    if solver not in SOLVERS:
        raise ValueError(f"Unknown solver {solver!r}; choose from {', '.join(SOLVERS)}.")
    if not 0 <= epsilon < np.inf:
        raise ValueError(f"epsilon must be a finite number of at least 0, not {epsilon!r}.")
    return SOLVERS[solver](dictionary, signals, float(epsilon), strict)


def duality_gap(
    signals: np.ndarray, atoms: np.ndarray, codes: sparse.csr_array, epsilon: float
) -> np.ndarray:
    """Return for each code (||x||_1 - a lower bound on the optimum) / ||x||_1, in float64.

    Any u with max|Au| <= 1 gives the bound y.u - epsilon ||u||. Two are tried: the residual, and
    the u that correlates with the code's atoms by their signs, which serves where epsilon is so
    small that the residual is rounding error. It says nothing of feasibility: a code whose residual
    exceeds epsilon can have a negative gap.
    """
    signals, atoms = np.asarray(signals, dtype=float), np.asarray(atoms, dtype=float)
    codes = sparse.csr_array(codes)
    from_signs = np.zeros_like(signals)
    for row, (start, end) in enumerate(pairwise(codes.indptr)):
        used, signs = atoms[codes.indices[start:end]], np.sign(codes.data[start:end])
        from_signs[row] = np.linalg.lstsq(used, signs)[0]
    bound = np.maximum(
        _dual_bound(signals, atoms, signals - codes @ atoms, epsilon),
        _dual_bound(signals, atoms, from_signs, epsilon),
    )
    primal = abs(codes).sum(axis=1)
    return (primal - bound) / np.maximum(np.maximum(primal, bound), np.finfo(float).tiny)


def _dual_bound(
    signals: np.ndarray, atoms: np.ndarray, directions: np.ndarray, epsilon: float
) -> np.ndarray:
    blocks = (directions[start : start + 64] for start in range(0, len(directions), 64))
    peaks = np.concatenate([np.abs(block @ atoms.T).max(axis=1) for block in blocks])
    dual = (signals * directions).sum(axis=1) - epsilon * np.linalg.norm(directions, axis=1)
    return np.divide(dual.clip(0), peaks, out=np.zeros_like(dual), where=peaks > 0)
