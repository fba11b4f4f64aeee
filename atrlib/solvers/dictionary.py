"""A dictionary prepared once for exact sparse coding and nearest-atom search."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from atrlib.compiled import aligned_zeros, jit
from atrlib.solvers import active_set, scan

BLOCK = 256  # Signals that share one reading of the dictionary.
# Early residuals are poor guides and deserve few atoms; the last must list all that lie near lambda.
FIRST_POOL, POOL_GROWTH, USUAL_POOL = 64, 2, 512
# A pool goes stale as the residual moves, so only so many atoms are added before the next scan.
PATIENCE = 64
FEW_ATOMS = 512  # So few are quicker to price directly than to scan.
STEPS_FOR_EACH_ATOM = 1000  # Past this, rounding must be making the search cycle.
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
    norms = _norms(rows)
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
        if len(self.atoms) <= FEW_ATOMS:
            given, self.atoms = self.atoms, aligned_zeros(self.atoms.shape, self.atoms.dtype)
            self.atoms[:] = given

    @cached_property
    def tiles(self) -> scan.Tiles:
        return scan.pack(self.atoms, self.largest_norm)

    def code(self, signals: np.ndarray, epsilon: float, strict: bool = True) -> sparse.csr_array:
        """Solve min ||x||_1 subject to ||y - xA|| <= epsilon for each row y of `signals`."""
        codes = [self._code_block(block, epsilon, strict) for block in _blocks(signals)]
        return stacked(codes)

    def most_correlated(self, signals: np.ndarray) -> np.ndarray:
        """Return for each row the index of the atom with the largest |inner product|."""
        return np.concatenate([self._most_correlated_block(block) for block in _blocks(signals)])

    def _code_block(self, signals: np.ndarray, epsilon: float, strict: bool) -> sparse.csr_array:
        count, most = len(signals), min(self.atoms.shape) + 1
        norms = np.linalg.norm(signals, axis=1)
        epsilons = np.maximum(epsilon, SMALLEST_EPSILON * norms)
        supports, coefficients = np.zeros((count, most), np.int32), np.zeros((count, most))
        sizes, residuals, penalties = np.zeros(count, np.int64), signals.copy(), np.zeros(count)
        workspace = active_set.workspace(self.atoms, most)

        # A signal's pool size follows from its own history, so its neighbours cannot change a bit.
        total = len(self.atoms)
        first = max(FIRST_POOL, total // 1024) if total > FEW_ATOMS else total
        wanted = np.where(norms > epsilons, first, 0)
        steps_left = np.full(count, STEPS_FOR_EACH_ATOM * most)
        while wanted.any():
            size = wanted[wanted > 0].min()
            rows = np.flatnonzero(wanted == size)
            before = residuals[rows]
            pools, pool_sizes, bounds = self._nominate(before, penalties[rows], size)
            patience = min(size // 4, PATIENCE) if size < total else 10 * most
            optimal = active_set.improve(
                self.atoms, self.largest_norm, signals, epsilons, rows, pools, pool_sizes, patience,
                supports, coefficients, sizes, residuals, penalties, *workspace,
            )  # fmt: skip
            steps_left[rows] -= np.where(optimal, 0, patience)
            if (penalties == active_set.STALLED).any() or (steps_left < 0).any():
                raise ArithmeticError("The atoms are too nearly dependent for so small an epsilon.")
            # No atom outside the pool can have gained more correlation than the residual moved.
            moved = np.linalg.norm(residuals[rows] - before, axis=1)
            proved = optimal & (bounds + self.largest_norm * moved <= penalties[rows])
            grown = np.where((size < USUAL_POOL) | (moved == 0), POOL_GROWTH * size, size)
            wanted[rows] = np.where(proved, 0, np.minimum(grown, total))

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
        codes.sort_indices()
        return codes

    def _nominate(
        self, vectors: np.ndarray, floors: np.ndarray, wanted: int
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        count, total = len(vectors), len(self.atoms)
        if wanted < total:
            return scan.nominate(self.tiles, vectors, floors, wanted)
        every_atom = np.tile(np.arange(total, dtype=np.int32), (count, 1))
        return every_atom, np.full(count, total), np.full(count, -np.inf)

    def _most_correlated_block(self, signals: np.ndarray) -> np.ndarray:
        best, strengths = np.zeros(len(signals), np.int64), np.zeros(len(signals))
        rows, wanted = np.arange(len(signals)), FIRST_POOL
        while rows.size:
            pools, sizes, bounds = scan.nominate(self.tiles, signals[rows], strengths[rows], wanted)
            _pick_strongest(self.atoms, signals, rows, pools, sizes, best, strengths)
            rows, wanted = rows[bounds > strengths[rows]], POOL_GROWTH * wanted
        return best


def stacked(codes: list[sparse.csr_array]) -> sparse.csr_array:
    return codes[0] if len(codes) == 1 else sparse.vstack(codes, format="csr")


def _blocks(signals: np.ndarray) -> Iterator[np.ndarray]:
    for start in range(0, max(len(signals), 1), BLOCK):
        yield signals[start : start + BLOCK].astype(np.float64)


@jit
def _norms(rows: np.ndarray) -> np.ndarray:
    norms = np.empty(len(rows))
    for i, row in enumerate(rows):
        total = 0.0
        for j in range(len(row)):
            total += np.float64(row[j]) ** 2
        norms[i] = total**0.5
    return norms


@jit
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
