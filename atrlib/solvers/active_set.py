"""Minimise ||x||_1 subject to ||y - Ax|| <= epsilon over a pool of atoms, from a warm start.

On a support with signs s and QR factors A = QR the minimiser has a closed form:

    z = R^-T s,   lambda = sqrt(epsilon^2 - ||y - QQ^T y||^2) / ||z||,   x = R^-1 (Q^T y - lambda z)

and lambda = 0 (least squares) while the support cannot yet reach epsilon. The method walks towards
that point, drops any atom whose coefficient reaches zero, and then adds an atom that correlates with
the residual by more than lambda. Every step lowers the objective, so it ends, and at the optimum.
"""

import numpy as np

from atrlib.compiled import kernel

# An atom may exceed lambda by this share, which bounds the relative duality gap.
TOLERANCE = 1e-8
# Below this share of a vector's norm, a component of it is rounding error.
NOISE = 1e-13
STALLED = -1.0


@kernel
def improve(
    atoms: np.ndarray,
    largest_norm: float,
    signals: np.ndarray,
    epsilons: np.ndarray,
    rows: np.ndarray,
    pools: np.ndarray,
    pool_sizes: np.ndarray,
    supports: np.ndarray,
    coefficients: np.ndarray,
    sizes: np.ndarray,
    residuals: np.ndarray,
    penalties: np.ndarray,
) -> None:
    """Make the code of each signal in `rows` optimal over its support and its pool, in place.

    A signal's penalty is its lambda: zero if it is still infeasible, STALLED if rounding cycles.
    """
    dimensions, most = atoms.shape[1], supports.shape[1]
    basis, triangle = np.empty((most, dimensions)), np.empty((most, most))
    signs, scratch = np.empty(most), np.empty((3, most))
    violators = np.empty(pools.shape[1], dtype=np.int32)
    for position in range(len(rows)):
        row = rows[position]
        support, code, residual = supports[row], coefficients[row], residuals[row]
        size, penalty = sizes[row], penalties[row]
        for k in range(size):
            _extend(basis, triangle, k, atoms[support[k]])
            signs[k] = 1.0 if code[k] > 0 else -1.0

        # Only the last violators are priced again, and the whole pool when they run out.
        candidates, count, whole_pool = pools[position], pool_sizes[position], True
        for _ in range(1000 * most):
            noise = 10 * NOISE * largest_norm * _dot(residual, residual) ** 0.5
            limit = penalty * (1 + TOLERANCE) + noise
            best, strongest, violating = 0, 0.0, 0
            for i in range(count):
                atom = candidates[i]
                correlation = 0.0
                for j in range(dimensions):
                    correlation += atoms[atom, j] * residual[j]
                violators[violating] = atom
                violating += abs(correlation) > limit
                if abs(correlation) > abs(strongest):
                    best, strongest = atom, correlation
            if violating:
                _extend(basis, triangle, size, atoms[best])
                support[size], code[size], signs[size] = best, 0.0, 1.0 if strongest > 0 else -1.0
                size, penalty = _descend(
                    signals[row], epsilons[row], size + 1, support, code, signs,
                    basis, triangle, residual, scratch,
                )  # fmt: skip
                if size == most:
                    penalty = STALLED
                    break
                candidates, count, whole_pool = violators, violating, False
            elif whole_pool:
                break
            else:
                candidates, count, whole_pool = pools[position], pool_sizes[position], True
        else:
            penalty = STALLED
        sizes[row], penalties[row] = size, penalty


@kernel
def _descend(
    signal: np.ndarray,
    epsilon: float,
    size: int,
    support: np.ndarray,
    code: np.ndarray,
    signs: np.ndarray,
    basis: np.ndarray,
    triangle: np.ndarray,
    residual: np.ndarray,
    scratch: np.ndarray,
) -> tuple[int, float]:
    """Move the code to the minimiser on its support; return the support's size and lambda."""
    projection, z, target = scratch[0], scratch[1], scratch[2]
    while True:
        for j in range(len(signal)):
            residual[j] = signal[j]
        distance = _project_out(basis, size, residual, projection)
        z_norm = 0.0
        for k in range(size):
            value = signs[k]
            for i in range(k):
                value -= triangle[k, i] * z[i]
            z[k] = value / triangle[k, k]
            z_norm += z[k] ** 2
        penalty = (max(epsilon**2 - distance**2, 0.0) / z_norm) ** 0.5
        for k in range(size):
            target[k] = projection[k] - penalty * z[k]
        for k in range(size - 1, -1, -1):
            target[k] /= triangle[k, k]
            for i in range(k):
                target[i] -= triangle[k, i] * target[k]

        step, leaving = 1.0, -1
        for k in range(size):
            if signs[k] * target[k] <= 0:
                reach = code[k] / (code[k] - target[k]) if signs[k] * code[k] > 0 else 0.0
                if reach <= step:
                    step, leaving = reach, k
        if leaving < 0:
            for k in range(size):
                code[k] = target[k]
                for j in range(len(signal)):
                    residual[j] += penalty * z[k] * basis[k, j]
            return size, penalty

        for k in range(size):
            code[k] += step * (target[k] - code[k])
        size -= 1
        for k in range(leaving, size):
            support[k], code[k], signs[k] = support[k + 1], code[k + 1], signs[k + 1]
        _shrink(basis, triangle, size, leaving)


@kernel
def _extend(basis: np.ndarray, triangle: np.ndarray, size: int, atom: np.ndarray) -> None:
    """Append an atom to the factors. Row k of `triangle` is column k of R."""
    vector = basis[size]
    for j in range(len(atom)):
        vector[j] = atom[j]
    length = _dot(vector, vector) ** 0.5
    distance = _project_out(basis, size, vector, triangle[size])
    # A dependent atom gets a vanishing pivot, which makes the next step a simplex exchange.
    pivot = max(distance, NOISE**2 * length)
    triangle[size, size] = pivot
    for j in range(len(atom)):
        vector[j] /= pivot


@kernel
def _shrink(basis: np.ndarray, triangle: np.ndarray, size: int, leaving: int) -> None:
    """Remove one column from the factors, by Givens rotations."""
    for k in range(leaving, size):
        for i in range(k + 2):
            triangle[k, i] = triangle[k + 1, i]
    for k in range(leaving, size):
        length = (triangle[k, k] ** 2 + triangle[k, k + 1] ** 2) ** 0.5
        cos, sin = triangle[k, k] / length, triangle[k, k + 1] / length
        for i in range(k, size):
            a, b = triangle[i, k], triangle[i, k + 1]
            triangle[i, k], triangle[i, k + 1] = cos * a + sin * b, cos * b - sin * a
        upper, lower = basis[k], basis[k + 1]
        for j in range(len(upper)):
            upper[j], lower[j] = cos * upper[j] + sin * lower[j], cos * lower[j] - sin * upper[j]


@kernel
def _project_out(basis: np.ndarray, size: int, vector: np.ndarray, weights: np.ndarray) -> float:
    """Make `vector` orthogonal to the basis, in place; return the norm that is left."""
    before = left = _dot(vector, vector)
    for k in range(size):
        weights[k] = 0.0
    for _ in range(2):
        for k in range(size):
            weight = 0.0
            for j in range(len(vector)):
                weight += basis[k, j] * vector[j]
            for j in range(len(vector)):
                vector[j] -= weight * basis[k, j]
            weights[k] += weight
        left = _dot(vector, vector)
        if left > 0.01 * before:  # Too little cancelled to need a second sweep.
            break
    if left <= NOISE**2 * before:
        for j in range(len(vector)):
            vector[j] = 0.0
        return 0.0
    return left**0.5


@kernel
def _dot(a: np.ndarray, b: np.ndarray) -> float:
    total = 0.0
    for j in range(len(a)):
        total += a[j] * b[j]
    return total
