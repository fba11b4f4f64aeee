"""The public entry to the solvers, and the certificate that judges any of them."""

from functools import partial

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

    `signals` is (signals, dimensions) and `dictionary` is (atoms, dimensions); neither is
    normalised here. Returns the (signals, atoms) codes, optimal over the whole dictionary.
    Raises InfeasibleError if a signal lies further than epsilon from the span of the atoms.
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

    The bound is the dual objective y.u - epsilon ||u|| at u = r / max|Ar|, for the residual r.
    It says nothing of feasibility: a code whose residual exceeds epsilon can have a negative gap.
    """
    signals, atoms = np.asarray(signals, dtype=float), np.asarray(atoms, dtype=float)
    residuals = signals - codes @ atoms
    peaks = np.concatenate(
        [np.abs(residuals[i : i + 64] @ atoms.T).max(axis=1) for i in range(0, len(signals), 64)]
    )
    dual = (signals * residuals).sum(axis=1) - epsilon * np.linalg.norm(residuals, axis=1)
    bound = np.divide(dual.clip(0), peaks, out=np.zeros_like(dual), where=peaks > 0)
    primal = abs(codes).sum(axis=1)
    return (primal - bound) / np.maximum(np.maximum(primal, bound), np.finfo(float).tiny)
