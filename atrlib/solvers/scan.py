"""Find the atoms that correlate most with many vectors, in 8-bit arithmetic with an error bound.

The scan only nominates atoms. Whatever it leaves out is proved to lie under a bound, and whatever
it nominates is priced again in float64, so rounding never reaches an answer.
"""

import warnings
from functools import cache
from math import ceil
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from atrlib.compiled import aligned_zeros, jit

TILE = 32  # Atoms and...
GROUP = 4  # ...vectors whose correlations stay in registers together.
QUAD = 4  # Dimensions that one instruction multiplies and sums.
LARGEST = 32767  # Correlations are summed in 16 bits.
OFFSET = 128  # Atoms are stored unsigned, as the byte multiplication requires.
BIN_SHIFT = 6


class Tiles(NamedTuple):
    """A dictionary rounded to bytes."""

    data: np.ndarray  # (tiles, dimensions / QUAD, TILE, QUAD) uint8
    atoms: int
    scale: float  # Bytes per unit.
    norm: float  # Largest norm of a rounded atom, in bytes.
    error: float  # Largest norm of an atom's rounding error, in bytes.


def pack(atoms: np.ndarray, largest_norm: float) -> Tiles:
    """Round (atoms, dimensions) rows to bytes, laid out in the order that the scan reads them."""
    count, dimensions = atoms.shape
    largest_entry = max(float(atoms.max()), -float(atoms.min()))
    # Equal norms for atoms and vectors share the 16 bits with the least total error.
    scale = min(LARGEST**0.5 / largest_norm, (OFFSET - 1) / largest_entry) if largest_norm else 1.0
    data = aligned_zeros((ceil(count / TILE), ceil(dimensions / QUAD), TILE, QUAD), np.uint8)
    data[-1] = OFFSET  # The last tile may not be full.
    norm, error = _round_atoms(atoms, scale, data)
    return Tiles(data, count, scale, max(norm, 1.0), error)


def nominate(
    tiles: Tiles, vectors: np.ndarray, floors: np.ndarray, wanted: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each float64 row, list up to `2 * wanted` atoms with the largest |correlation|.

    Atoms proved to lie under the row's floor are not listed. Returns the lists, their lengths, and
    for each row a bound on the |correlation| of every atom that is not listed.
    """
    count = len(vectors)
    padded = ceil(count / GROUP) * GROUP
    rounded = np.zeros((padded, QUAD * tiles.data.shape[1]), dtype=np.int8)
    starts = np.zeros(padded, dtype=np.int16)
    scales, errors = _round_vectors(vectors, tiles.norm, tiles.error, rounded, starts)
    scales *= tiles.scale

    limits = np.full(padded, LARGEST, dtype=np.int16)
    limits[:count] = np.clip(np.floor(floors * scales - errors) - 1, -1, LARGEST)
    lists = np.empty((padded, 2 * wanted), dtype=np.int32)
    lengths = np.zeros(padded, dtype=np.int64)
    if _scan_compiles():
        _scan(
            tiles.data, tiles.atoms, rounded, starts, limits, lists, np.empty_like(lists), lengths
        )
    else:
        _scan_plainly(tiles, rounded, limits, lists, lengths)
    limits = limits[:count]
    return lists, lengths, np.where(limits < 0, -np.inf, (limits + errors) / scales)


@cache
def _scan_compiles() -> bool:
    """`_correlate` rests on private parts of numba, which can go in any way in any release."""
    data, rounded = np.zeros((0, 1, TILE, QUAD), np.uint8), np.zeros((0, QUAD), np.int8)
    shorts, lists = np.zeros(0, np.int16), np.zeros((0, 2), np.int32)
    try:
        _scan(data, 0, rounded, shorts, shorts, lists, lists, np.zeros(0, np.int64))
    except Exception as error:
        message = f"This numba cannot compile the fast scan, so sparse coding is slower: {error}"
        warnings.warn(message, stacklevel=1)
        return False
    return True


def _scan_plainly(
    tiles: Tiles, rounded: np.ndarray, limits: np.ndarray, lists: np.ndarray, lengths: np.ndarray
) -> None:
    """What `_scan` does, in NumPy. float32 holds these sums exactly."""
    atoms = tiles.data.swapaxes(1, 2).reshape(-1, rounded.shape[1])[: tiles.atoms]
    atoms, wanted = atoms - np.float32(OFFSET), lists.shape[1] // 2
    for first in range(0, len(rounded), TILE):
        for row, strengths in enumerate(np.abs(rounded[first : first + TILE] @ atoms.T), first):
            if len(above := strengths[strengths > limits[row]]) > wanted:
                limits[row] = np.partition(above, -wanted - 1)[-wanted - 1]
            listed = np.flatnonzero(strengths > limits[row])
            lists[row, : len(listed)], lengths[row] = listed, len(listed)


@jit
def _round_atoms(atoms: np.ndarray, scale: float, data: np.ndarray) -> tuple[float, float]:
    largest_norm = largest_error = 0.0
    row = np.full(QUAD * data.shape[1], OFFSET, dtype=np.uint8)
    row_quads, data_quads = row.view(np.uint32), data.view(np.uint32)
    for atom in range(len(atoms)):
        norm = error = 0.0
        for i in range(atoms.shape[1]):
            exact = atoms[atom, i] * scale
            value = np.rint(exact)
            row[i] = np.int32(value) + OFFSET
            norm += value * value
            error += (value - exact) ** 2
        for quad in range(len(row_quads)):
            data_quads[atom // TILE, quad, atom % TILE, 0] = row_quads[quad]
        largest_norm, largest_error = max(largest_norm, norm), max(largest_error, error)
    return largest_norm**0.5, largest_error**0.5


@jit
def _round_vectors(
    vectors: np.ndarray,
    atom_norm: float,
    atom_error: float,
    rounded: np.ndarray,
    starts: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    count, dimensions = vectors.shape
    scales, errors = np.ones(count), np.zeros(count)
    for row in range(count):
        length = widest = 0.0
        for i in range(dimensions):
            length += vectors[row, i] ** 2
            widest = max(
                widest, abs(vectors[row, i]) + abs(vectors[row, min(i ^ 1, dimensions - 1)])
            )
        if length == 0:
            continue
        length = length**0.5
        # No sum may overflow: neither a whole correlation nor one pair of byte products.
        room = LARGEST / atom_norm
        scale = min(max(room - dimensions**0.5 / 2, room / 2) / length, (OFFSET - 1) / widest)
        total, error = 0, 0.0
        for i in range(dimensions):
            exact = vectors[row, i] * scale
            value = int(np.rint(exact))
            rounded[row, i] = value
            total += value
            error += (value - exact) ** 2
        starts[row] = -OFFSET * total  # Wraps around, as the sums that cancel it do.
        scales[row] = scale
        errors[row] = atom_norm * error**0.5 + atom_error * length * scale
    return scales, errors


@jit
def _scan(
    data: np.ndarray,
    atoms: int,
    rounded: np.ndarray,
    starts: np.ndarray,
    limits: np.ndarray,
    lists: np.ndarray,
    strengths: np.ndarray,
    lengths: np.ndarray,
) -> None:
    """Append each atom above a vector's limit to its list; raise the limit when the list fills."""
    values = np.empty((GROUP, TILE), dtype=np.int16)
    histogram = np.empty((LARGEST >> BIN_SHIFT) + 1, dtype=np.int32)
    capacity = lists.shape[1]
    for tile in range(len(data)):
        for first in range(0, len(rounded), GROUP):
            hits: Any = _correlate(data, tile, rounded, first, starts, limits, values)  # type: ignore[call-arg]
            for half in range(2):
                bits = hits[half]
                while bits:
                    bit = _trailing_zeros(bits) + 2 * TILE * half  # type: ignore[call-arg]
                    bits &= bits - 1
                    member, lane = bit >> 5, bit & (TILE - 1)
                    row = first + member
                    lists[row, lengths[row]] = tile * TILE + lane
                    strengths[row, lengths[row]] = values[member, lane]
                    lengths[row] += tile * TILE + lane < atoms
                    if lengths[row] == capacity:
                        _keep_best_half(row, lists, strengths, lengths, limits, histogram)


@jit
def _keep_best_half(
    row: int,
    lists: np.ndarray,
    strengths: np.ndarray,
    lengths: np.ndarray,
    limits: np.ndarray,
    histogram: np.ndarray,
) -> None:
    histogram[:] = 0
    level = 0
    for i in range(lengths[row]):
        histogram[strengths[row, i] >> BIN_SHIFT] += 1
        level = max(level, strengths[row, i] >> BIN_SHIFT)
    above = histogram[level]
    while above <= lengths[row] // 2:
        level -= 1
        above += histogram[level]
    limits[row] = max(limits[row], ((level + 1) << BIN_SHIFT) - 1)
    kept = 0
    for i in range(lengths[row]):
        lists[row, kept], strengths[row, kept] = lists[row, i], strengths[row, i]
        kept += strengths[row, i] > limits[row]
    lengths[row] = kept


@intrinsic
def _trailing_zeros(_: Any, bits: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.cttz(arguments[0], ir.IntType(1)(0))

    return bits(bits), generate


@intrinsic
def _correlate(
    _: Any, data: Any, tile: Any, rounded: Any, first: Any, starts: Any, limits: Any, values: Any
) -> Any:
    """Write |correlations| of one tile with one group to `values`; return a bit for each hit.

    LLVM does not vectorise byte products this well from a loop, so the vectors are spelt out.
    """
    from numba.core import cgutils

    signature = types.UniTuple(types.int64, 2)(data, tile, rounded, first, starts, limits, values)
    byte, short, word, long = (ir.IntType(bits) for bits in (8, 16, 32, 64))
    shorts = ir.VectorType(short, 16)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data, tile, rounded, first, starts, limits, values = (
            context.make_array(kind)(context, builder, value) if hasattr(kind, "ndim") else value
            for kind, value in zip(signature.args, arguments, strict=True)
        )
        features = context.codegen().magic_tuple()[2].split(",")
        lanes = 16 if "+avx512vnni" in features else 8  # Atoms in a register.
        words = ir.VectorType(word, lanes)
        quads = builder.extract_value(data.shape, 1)
        rows = [builder.add(first, long(member)) for member in range(GROUP)]

        def at(array: Any, kind: Any, index: Any) -> Any:
            return builder.gep(builder.bitcast(array.data, kind.as_pointer()), [index])

        def pick(vector: Any, places: Any, following: Any = None) -> Any:
            order = ir.VectorType(word, len(places))([word(place) for place in places])
            return builder.shuffle_vector(vector, following or vector, order)

        def spread(array: Any, kind: Any, index: Any, count: int) -> Any:
            value = builder.load(at(array, kind, index), align=1)
            single = builder.insert_element(ir.VectorType(kind, 1)(None), value, word(0))
            return pick(single, [0] * count)

        def call(name: str, result: Any, *operands: Any) -> Any:
            kind = ir.FunctionType(result, [operand.type for operand in operands])
            return builder.call(
                cgutils.get_or_insert_function(builder.module, kind, name), operands
            )

        def multiply_add(total: Any, atoms: Any, vector: Any) -> Any:
            """Without VNNI, an atom's sum is kept in two 16-bit halves."""
            if lanes == 16:
                return call("llvm.x86.avx512.vpdpbusd.512", words, total, atoms, vector)
            atoms, vector = (builder.bitcast(v, ir.VectorType(byte, 32)) for v in (atoms, vector))
            if "+avx2" in features:
                return builder.add(total, call("llvm.x86.avx2.pmadd.ub.sw", shorts, atoms, vector))
            for places in range(0, 32, 2), range(1, 32, 2):
                unsigned = builder.zext(pick(atoms, places), shorts)
                signed = builder.sext(pick(vector, places), shorts)
                total = builder.add(total, builder.mul(unsigned, signed))
            return total

        def in_sixteens(totals: list) -> list:
            if lanes == 16:
                return [builder.trunc(total, shorts) for total in totals]
            return [builder.add(*(pick(totals[0], range(k, 32, 2), totals[1]) for k in (0, 1)))]

        zero = (words if lanes == 16 else shorts)(None)
        sums: list[list] = [[] for _ in rows]
        for register in range(0, TILE // lanes, 2):
            totals = [[cgutils.alloca_once_value(builder, zero) for _ in range(2)] for _ in rows]
            with cgutils.for_range(builder, quads) as loop:
                line = builder.add(builder.mul(tile, quads), loop.index)
                line = builder.mul(line, long(TILE // lanes))
                halves = [
                    builder.load(at(data, words, builder.add(line, long(register + half))), align=1)
                    for half in range(2)
                ]
                for row, pair in zip(rows, totals, strict=True):
                    quad = spread(
                        rounded, word, builder.add(builder.mul(row, quads), loop.index), lanes
                    )
                    for atoms, total in zip(halves, pair, strict=True):
                        builder.store(multiply_add(builder.load(total), atoms, quad), total)
            for found, pair in zip(sums, totals, strict=True):
                found += in_sixteens([builder.load(total) for total in pair])

        hits = [long(0), long(0)]
        for index, total in enumerate(total for found in sums for total in found):
            value = builder.add(total, spread(starts, short, rows[index // 2], 16))
            negative = builder.icmp_signed("<", value, shorts(None))
            size = builder.select(negative, builder.sub(shorts(None), value), value)
            builder.store(size, at(values, shorts, long(index)), align=1)
            above = builder.icmp_signed(">", size, spread(limits, short, rows[index // 2], 16))
            bits = builder.zext(builder.bitcast(above, short), long)
            hits[index // 4] = builder.or_(
                hits[index // 4], builder.shl(bits, long(16 * (index % 4)))
            )
        return context.make_tuple(builder, signature.return_type, hits)

    return signature, generate
