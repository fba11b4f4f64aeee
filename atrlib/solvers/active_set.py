"""Minimise ||x||_1 subject to ||y - Ax|| <= epsilon over a pool of atoms, from a warm start.

On a support with signs s and QR factors A = QR the minimiser has a closed form:

    z = R^-T s,   lambda = sqrt(epsilon^2 - ||y - QQ^T y||^2) / ||z||,   x = R^-1 (Q^T y - lambda z)

and lambda = 0 (least squares) while the support cannot yet reach epsilon. The method walks towards
that point, drops any atom whose coefficient reaches zero, and then adds an atom that correlates with
the residual by more than lambda. Every step lowers the objective, so it ends, and at the optimum.
"""

from typing import NamedTuple

import numpy as np

from atrlib.compiled import aligned_zeros, inner_jit, jit

# An atom may exceed lambda by this share, which bounds the relative duality gap.
TOLERANCE = 1e-8
# Below this share of a vector's norm, a component of it is rounding error.
NOISE = 1e-13
STALLED = -1.0
# An updated vector is computed afresh once its squared norm falls to this share of its peak.
CANCELLED = 1e-4
# After the whole pool is priced, only atoms with this share of the worst violation are followed.
FOLLOWED = 0.25


class Factors(NamedTuple):
    """The terms of the closed form, updated as atoms come and go."""

    basis: np.ndarray  # Row k is column k of Q.
    triangle: np.ndarray  # Row k is column k of R.
    signs: np.ndarray
    projection: np.ndarray  # Q^T y
    z: np.ndarray
    remainder: np.ndarray  # y - QQ^T y
    direction: np.ndarray  # Qz, so that the residual is remainder + lambda * direction.
    peaks: np.ndarray  # The largest squared norms of those two since they were computed afresh.
    scratch: np.ndarray


def workspace(atoms: np.ndarray, most: int) -> tuple[Factors, np.ndarray]:
    """Room for the factors of up to `most` atoms, and for a residual in the atoms' precision."""
    dimensions = atoms.shape[1]
    rows = aligned_zeros((most + 2, dimensions))
    signs, projection, z, scratch = np.empty((4, most))
    triangle, peaks = np.empty((most, most)), np.empty(2)
    factors = Factors(rows[2:], triangle, signs, projection, z, rows[0], rows[1], peaks, scratch)
    return factors, aligned_zeros((dimensions,), atoms.dtype)


@jit
def improve(
    atoms: np.ndarray,
    largest_norm: float,
    signals: np.ndarray,
    epsilons: np.ndarray,
    rows: np.ndarray,
    pools: np.ndarray,
    pool_sizes: np.ndarray,
    patience: int,
    supports: np.ndarray,
    coefficients: np.ndarray,
    sizes: np.ndarray,
    residuals: np.ndarray,
    penalties: np.ndarray,
    factors: Factors,
    rough: np.ndarray,
) -> np.ndarray:
    """Improve the code of each signal in `rows`, in place, by adding up to `patience` atoms.

    Returns whether each is now optimal over its support and its pool. A signal's penalty is its
    lambda: zero if it is still infeasible, STALLED if rounding has overfilled its support.
    """
    optimal = np.zeros(len(rows), np.bool_)
    followed, prices = np.empty(pools.shape[1], np.int32), np.empty(pools.shape[1] + 3)
    for position in range(len(rows)):
        row = rows[position]
        support, code, residual = supports[row], coefficients[row], residuals[row]
        signal, size, penalty = signals[row], sizes[row], penalties[row]
        for k in range(size):
            _extend(factors, k, atoms[support[k]], code[k])
        _recompute(factors, size, signal)

        pool, count = pools[position, : pool_sizes[position]], 0
        for _ in range(patience):
            best, price, count = _entering(
                atoms, largest_norm, pool, followed, count, residual, penalty, rough, prices
            )
            if best < 0:
                optimal[position] = True
                break
            support[size], code[size] = best, 0.0
            _extend(factors, size, atoms[best], price)
            _include(factors, size)
            size, penalty = _descend(
                factors, size + 1, signal, epsilons[row], support, code, residual
            )
            if size == len(support):
                penalty = STALLED
                break
        sizes[row], penalties[row] = size, penalty
    return optimal


@inner_jit
def _entering(
    atoms: np.ndarray,
    largest_norm: float,
    pool: np.ndarray,
    followed: np.ndarray,
    count: int,
    residual: np.ndarray,
    penalty: float,
    rough: np.ndarray,
    prices: np.ndarray,
) -> tuple[int, float, int]:
    """Return an atom that correlates by more than lambda (or -1), its sign, and the new `count`.

    The first `count` of `followed` violated at the last step. The pool is priced once none does.
    """
    length = _dot(residual, residual) ** 0.5
    if length == 0:
        return -1, 0.0, 0
    for j in range(len(residual)):
        rough[j] = residual[j] * (1 / length)
    limit = penalty * (1 + TOLERANCE) / length
    precision = np.finfo(rough.dtype)
    doubt = (len(rough) + 2) * (precision.eps * largest_norm + precision.tiny)
    doubt += 10 * NOISE * largest_norm

    listed, cut = followed[:count], limit
    strongest = _price(atoms, listed, rough, prices)
    if strongest <= limit + doubt:
        listed = pool
        strongest = _price(atoms, listed, rough, prices)
        if strongest <= limit + doubt:  # Too close to call in the atoms' precision.
            strongest = 0.0
            for i in range(len(listed)):
                if abs(prices[i]) >= limit - doubt:
                    prices[i] = _exact_price(atoms[listed[i]], residual, length, limit)
                    strongest = max(strongest, abs(prices[i]))
            if strongest <= limit:
                return -1, 0.0, 0
        cut += FOLLOWED * (strongest - limit)

    best = 0
    while abs(prices[best]) != strongest:
        best += 1
    atom, count = listed[best], 0
    for i in range(len(listed)):
        followed[count] = listed[i]
        count += abs(prices[i]) >= cut
    return atom, prices[best], count


@inner_jit
def _exact_price(atom: np.ndarray, residual: np.ndarray, length: float, limit: float) -> float:
    """The atom's correlation, or just `limit` if it is past that by its own rounding error alone."""
    price = _dot(atom, residual) / length
    if abs(price) <= limit:
        return price
    squares = 0.0
    for j in range(len(atom)):
        squares += np.float64(atom[j]) ** 2
    return price if abs(price) > limit + 10 * NOISE * squares**0.5 else limit


@inner_jit
def _price(atoms: np.ndarray, listed: np.ndarray, vector: np.ndarray, prices: np.ndarray) -> float:
    """Write the listed atoms' correlations to `prices`; return the largest in size."""
    last, strongest = len(listed) - 1, 0.0
    for i in range(0, len(listed), 4):
        a, b, c, d = prices[i], prices[i + 1], prices[i + 2], prices[i + 3] = _four_dots(
            atoms, listed[i], listed[min(i + 1, last)], listed[min(i + 2, last)],
            listed[min(i + 3, last)], vector,
        )  # fmt: skip
        strongest = max(strongest, max(max(abs(a), abs(b)), max(abs(c), abs(d))))
    return strongest


@inner_jit
def _descend(
    factors: Factors,
    size: int,
    signal: np.ndarray,
    epsilon: float,
    support: np.ndarray,
    code: np.ndarray,
    residual: np.ndarray,
) -> tuple[int, float]:
    """Move the code to the minimiser on its support; return the support's size and lambda."""
    _, triangle, signs, projection, z, remainder, direction, peaks, target = factors
    while True:
        distance, z_norm = _dot(remainder, remainder), _dot(z[:size], z[:size])
        peaks[0], peaks[1] = max(peaks[0], distance), max(peaks[1], z_norm)
        if distance < CANCELLED * peaks[0] or z_norm < CANCELLED * peaks[1]:
            distance, z_norm = _recompute(factors, size, signal)
        penalty = (max(epsilon**2 - distance, 0.0) / z_norm) ** 0.5
        for k in range(size):
            target[k] = projection[k] - penalty * z[k]
        _back_substitute(triangle, size, target)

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
                residual[j] = remainder[j] + penalty * direction[j]
            return size, penalty

        for k in range(size):
            code[k] += step * (target[k] - code[k])
        size -= 1
        for k in range(leaving, size):
            support[k], code[k], signs[k] = support[k + 1], code[k + 1], signs[k + 1]
        _shrink(factors, size, leaving)


@inner_jit
def _back_substitute(triangle: np.ndarray, size: int, values: np.ndarray) -> None:
    for k in range(size - 1, -1, -1):
        value = values[k] * (1 / triangle[k, k])
        values[k] = value
        _add(values[:k], -value, triangle[k])


@inner_jit
def _extend(factors: Factors, size: int, atom: np.ndarray, sign: float) -> None:
    """Append an atom to Q and R."""
    vector = factors.basis[size]
    for j in range(len(atom)):
        vector[j] = atom[j]
    length = _dot(vector, vector) ** 0.5
    distance = _project_out(factors.basis, size, vector, factors.triangle[size])
    # A dependent atom gets a vanishing pivot, which makes the next step a simplex exchange.
    pivot = max(distance, NOISE**2 * length)
    factors.triangle[size, size], factors.signs[size] = pivot, 1.0 if sign > 0 else -1.0
    for j in range(len(atom)):
        vector[j] *= 1 / pivot


@inner_jit
def _include(factors: Factors, k: int) -> None:
    """Bring the other terms up to date with column k of Q and R."""
    basis, triangle, signs, projection, z, remainder, direction, _, _ = factors
    projection[k] = _dot(basis[k], remainder)
    z[k] = (signs[k] - _dot(triangle[k, :k], z)) / triangle[k, k]
    _add(remainder, -projection[k], basis[k])
    _add(direction, z[k], basis[k])


@inner_jit
def _recompute(factors: Factors, size: int, signal: np.ndarray) -> tuple[float, float]:
    """Compute the other terms afresh from Q and R; return the two squared norms."""
    basis, _, _, projection, z, remainder, direction, peaks, _ = factors
    for j in range(len(signal)):
        remainder[j], direction[j] = signal[j], 0.0
    for k in range(size):
        _include(factors, k)
    for j in range(len(signal)):
        remainder[j] = signal[j]
    peaks[0] = _project_out(basis, size, remainder, projection) ** 2
    peaks[1] = _dot(z[:size], z)
    return peaks[0], peaks[1]


@inner_jit
def _shrink(factors: Factors, size: int, leaving: int) -> None:
    """Remove one column from the factors, by Givens rotations."""
    basis, triangle, _, projection, z, remainder, direction, _, _ = factors
    for k in range(leaving, size):
        to, source = triangle[k], triangle[k + 1]
        for i in range(k + 2):
            to[i] = source[i]
    for k in range(leaving, size):
        length = (triangle[k, k] ** 2 + triangle[k, k + 1] ** 2) ** 0.5
        cos, sin = triangle[k, k] / length, triangle[k, k + 1] / length
        left, right = triangle[k:size, k], triangle[k:size, k + 1]
        for i in range(size - k):
            left[i], right[i] = _turn(left[i], right[i], cos, sin)
        projection[k], projection[k + 1] = _turn(projection[k], projection[k + 1], cos, sin)
        z[k], z[k + 1] = _turn(z[k], z[k + 1], cos, sin)
        upper, lower = basis[k], basis[k + 1]
        for j in range(len(upper)):
            upper[j], lower[j] = _turn(upper[j], lower[j], cos, sin)
    _add(remainder, projection[size], basis[size])
    _add(direction, -z[size], basis[size])


@inner_jit
def _project_out(basis: np.ndarray, size: int, vector: np.ndarray, weights: np.ndarray) -> float:
    """Make `vector` orthogonal to the basis, in place; return the norm that is left."""
    before = left = _dot(vector, vector)
    for k in range(size):
        weights[k] = 0.0
    for _ in range(2):
        for k in range(0, size - 3, 4):
            four = _four_dots(basis, k, k + 1, k + 2, k + 3, vector)
            _subtract_four(vector, four, basis, k)
            for i, weight in enumerate(four):
                weights[k + i] += weight
        for k in range(size - size % 4, size):
            weight = _dot(basis[k], vector)
            _add(vector, -weight, basis[k])
            weights[k] += weight
        left = _dot(vector, vector)
        if left > 0.01 * before:  # Too little cancelled to need a second sweep.
            break
    if left <= NOISE**2 * before:
        for j in range(len(vector)):
            vector[j] = 0.0
        return 0.0
    return left**0.5


@inner_jit
def _four_dots(
    rows: np.ndarray, first: int, second: int, third: int, fourth: int, vector: np.ndarray
) -> tuple[float, float, float, float]:
    """Four at a time share the loads of `vector`, and hide each other's latency."""
    a = b = c = d = rows.dtype.type(0)
    for j in range(len(vector)):
        a += rows[first, j] * vector[j]
        b += rows[second, j] * vector[j]
        c += rows[third, j] * vector[j]
        d += rows[fourth, j] * vector[j]
    return a, b, c, d


@inner_jit
def _subtract_four(vector: np.ndarray, weights: tuple, rows: np.ndarray, k: int) -> None:
    a, b, c, d = weights
    first, second, third, fourth = rows[k], rows[k + 1], rows[k + 2], rows[k + 3]
    for j in range(len(vector)):
        vector[j] -= a * first[j] + b * second[j] + c * third[j] + d * fourth[j]


@inner_jit
def _dot(a: np.ndarray, b: np.ndarray) -> float:
    total = 0.0
    for j in range(len(a)):
        total += a[j] * b[j]
    return total


@inner_jit
def _add(total: np.ndarray, weight: float, vector: np.ndarray) -> None:
    for j in range(len(total)):
        total[j] += weight * vector[j]


@inner_jit
def _turn(a: float, b: float, cos: float, sin: float) -> tuple[float, float]:
    return cos * a + sin * b, cos * b - sin * a
