"""A dictionary prepared once for exact sparse coding and nearest-atom search."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from atrlib.compiled import kernel
from atrlib.solvers import active_set, scan

BLOCK = 256  # Signals that share one reading of the dictionary.
# Early residuals are poor guides and deserve few atoms; the last must list all that lie near lambda.
FIRST_POOL, POOL_GROWTH, USUAL_POOL = 64, 4, 1024
# A smaller epsilon, as a share of the signal's norm, cannot be told from rounding error.
SMALLEST_EPSILON = 1e-10


class InfeasibleError(ValueError):
    """No combination of the atoms comes within epsilon of a signal."""


def as_rows(values: ArrayLike, name: str) -> np.ndarray:
    """Check a matrix of row vectors; float32 stays, and any other real type becomes float64."""
    rows = np.asarray(values.toarray() if sparse.issparse(values) else values)  # type: ignore[union-attr]
    if rows.ndim != 2 or rows.shape[1] == 0 or rows.dtype.kind not in "biuf":
        raise ValueError(
            f"The {name} must be a 2-D array of real numbers with one vector in each row; "
            f"got shape {rows.shape} of {rows.dtype}."
        )
    return np.require(rows, np.float32 if rows.dtype == np.float32 else np.float64, ["C", "W"])


def row_norms(rows: np.ndarray, name: str) -> np.ndarray:
    norms = np.sqrt(np.einsum("ij,ij->i", rows, rows, dtype=np.float64))
    if not np.isfinite(norms).all():
        raise ValueError(f"Row {np.isfinite(norms).argmin()} of the {name} is not finite.")
    return norms


class Dictionary:
    """Atoms, one in each row. Every answer is exact and independent of the other signals."""

    def __init__(self, atoms: ArrayLike) -> None:
        self.atoms = as_rows(atoms, "dictionary")
        if len(self.atoms) == 0:
            raise ValueError("The dictionary has no atoms.")
        self.largest_norm = float(row_norms(self.atoms, "dictionary").max())
        self.tiles = scan.pack(self.atoms, self.largest_norm)

    def code(self, signals: np.ndarray, epsilon: float, strict: bool = True) -> sparse.csr_array:
        """Solve min ||x||_1 subject to ||y - xA|| <= epsilon for each row y of `signals`."""
        codes = [self._code_block(block, epsilon, strict) for block in _blocks(signals)]
        return sparse.vstack(codes, format="csr")

    def most_correlated(self, signals: np.ndarray) -> np.ndarray:
        """Return for each row the index of the atom with the largest |inner product|."""
        return np.concatenate([self._most_correlated_block(block) for block in _blocks(signals)])

    def _code_block(self, signals: np.ndarray, epsilon: float, strict: bool) -> sparse.csr_array:
        count, most = len(signals), min(self.atoms.shape) + 1
        norms = np.linalg.norm(signals, axis=1)
        epsilons = np.maximum(epsilon, SMALLEST_EPSILON * norms)
        supports, coefficients = np.zeros((count, most), np.int32), np.zeros((count, most))
        sizes, residuals, penalties = np.zeros(count, np.int64), signals.copy(), np.zeros(count)

        # A signal's pool size follows from its own history, so its neighbours cannot change a bit.
        wanted = np.where(norms > epsilons, FIRST_POOL, 0)
        while wanted.any():
            size = wanted[wanted > 0].min()
            rows = np.flatnonzero(wanted == size)
            before = residuals[rows]
            pools, pool_sizes, bounds = scan.nominate(self.tiles, before, penalties[rows], size)
            active_set.improve(
                self.atoms, self.largest_norm, signals, epsilons, rows, pools, pool_sizes,
                supports, coefficients, sizes, residuals, penalties,
            )  # fmt: skip
            if (penalties == active_set.STALLED).any():
                raise ArithmeticError("The atoms are too nearly dependent for so small an epsilon.")
            # No atom outside the pool can have gained more correlation than the residual moved.
            moved = np.linalg.norm(residuals[rows] - before, axis=1)
            proved = bounds + self.largest_norm * moved <= penalties[rows]
            grow = (size < USUAL_POOL) | (moved == 0)
            wanted[rows] = np.where(proved, 0, np.where(grow, POOL_GROWTH * size, size))

        distances = np.linalg.norm(residuals, axis=1)
        short = (penalties == 0) & (distances > epsilons * (1 + active_set.TOLERANCE))
        if strict and short.any():
            raise InfeasibleError(
                f"The problem is infeasible: a signal lies {distances[short].max():.4g} from the "
                f"span of the atoms, and epsilon is {epsilon:.4g}. Raise epsilon or add atoms."
            )
        used = np.arange(most) < sizes[:, None]
        codes = sparse.csr_array(
            (coefficients[used], supports[used], np.r_[0, sizes.cumsum()]), (count, len(self.atoms))
        )
        return codes.sorted_indices()

    def _most_correlated_block(self, signals: np.ndarray) -> np.ndarray:
        best, strengths = np.zeros(len(signals), np.int64), np.zeros(len(signals))
        rows, wanted = np.arange(len(signals)), FIRST_POOL
        while rows.size:
            pools, sizes, bounds = scan.nominate(self.tiles, signals[rows], strengths[rows], wanted)
            _pick_strongest(self.atoms, signals, rows, pools, sizes, best, strengths)
            rows, wanted = rows[bounds > strengths[rows]], POOL_GROWTH * wanted
        return best


def _blocks(signals: np.ndarray) -> Iterator[np.ndarray]:
    for start in range(0, max(len(signals), 1), BLOCK):
        yield signals[start : start + BLOCK].astype(np.float64)


@kernel
def _pick_strongest(
    atoms: np.ndarray,
    signals: np.ndarray,
    rows: np.ndarray,
    pools: np.ndarray,
    sizes: np.ndarray,
    best: np.ndarray,
    strengths: np.ndarray,
) -> None:
    for position, row in enumerate(rows):
        for atom in pools[position, : sizes[position]]:
            correlation = 0.0
            for j in range(atoms.shape[1]):
                correlation += atoms[atom, j] * signals[row, j]
            if abs(correlation) > strengths[row]:
                best[row], strengths[row] = atom, abs(correlation)
