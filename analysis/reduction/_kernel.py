"""The loops that sum a frame. They share a file because numba's cache watches only one.

Their callers allocate, since numba takes as long to compile `np.zeros` as a whole loop.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic

_compiled = njit(cache=True, nogil=True, error_model="numpy")
_inlined = njit(inline="always")
_INT = ir.IntType(32)


def _element(context: Any, builder: Any, signature: Any, arguments: Any, position: int) -> Any:
    """The address of `array[index]`, for the two arguments from `position` on."""
    array_type, index_type = signature.args[position : position + 2]
    array = context.make_array(array_type)(context, builder, arguments[position])
    index = context.cast(builder, arguments[position + 1], index_type, types.intp)
    return builder.gep(array.data, [index])


@intrinsic
def _add_pixel(typing: Any, sums: Any, into: Any, weights: Any, at: Any, value: Any) -> Any:
    """With h, t, i = `weights[at:]`, add (vh, vt, v²i, v) to `sums[into:]` as one vector."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        doubles, floats = ir.VectorType(ir.DoubleType(), 4), ir.VectorType(ir.FloatType(), 4)

        def vector_at(position: int, kind: ir.VectorType) -> Any:
            address = _element(context, builder, signature, arguments, position)
            return builder.bitcast(address, kind.as_pointer())

        def pick(left: Any, right: Any, *lanes: int) -> Any:
            return builder.shuffle_vector(left, right, ir.VectorType(_INT, 4)(lanes))

        one_value = builder.insert_element(floats(None), arguments[4], _INT(0))
        values = pick(one_value, one_value, 0, 0, 0, 0)
        weighted = builder.fmul(builder.load(vector_at(2, floats), align=4), values)
        terms = pick(pick(weighted, builder.fmul(weighted, values), 0, 1, 6, 3), values, 0, 1, 2, 7)
        target = vector_at(0, doubles)
        total = builder.fadd(builder.load(target, align=8), builder.fpext(terms, doubles))
        builder.store(total, target, align=8)
        return context.get_dummy_value()

    return types.void(sums, into, weights, at, value), generate


@intrinsic
def _prefetch(typing: Any, array: Any, index: Any) -> Any:
    """Start caching `array.flat[index]`. Past the end, or for None, it does nothing."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        if isinstance(array, types.NoneType):
            return context.get_dummy_value()
        byte = ir.IntType(8).as_pointer()
        kind = ir.FunctionType(ir.VoidType(), [byte, _INT, _INT, _INT])
        call = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        address = builder.bitcast(_element(context, builder, signature, arguments, 0), byte)
        builder.call(call, [address, _INT(0), _INT(2), _INT(1)])
        return context.get_dummy_value()

    return types.void(array, index), generate


@_compiled
def sum_rows(
    frame: np.ndarray,
    dark: np.ndarray | None,
    skip: np.ndarray | None,
    limits: np.ndarray,
    group: np.ndarray,
    weights: np.ndarray,
    start: int,
    stop: int,
    step: int,
    sums: np.ndarray,
    lost: np.ndarray,
    preview: np.ndarray,
    columns: np.ndarray,
    bad: np.ndarray,
    eights: np.ndarray,
) -> tuple[int, int]:
    """Add rows `start` to `stop` into `sums`, `lost` and `preview`; see `Sums` for those.

    `columns` (three rows of floats) and `bad` (bytes, which `eights` sees as words) are zeros to
    work in. Returns how many pixels reach the upper limit, and how many follow a bright pixel.
    """
    width = frame.shape[1]
    low, high, dark_low, dark_high = limits[0], limits[1], limits[2], limits[3]
    zero = np.float32(0)
    one = np.float32(1)
    values = columns[0]
    column_sum = columns[1]
    column_count = columns[2]
    full = flanked = 0
    for y in range(start, stop):
        row, groups, its_weights = frame[y], group[y], weights[3 * y * width :]
        any_bad = False
        for x in range(width):
            value = np.float32(row[x])
            good = (value >= low) & (value < high)
            if dark is not None:
                pedestal = np.float32(dark[y, x])
                good &= (pedestal >= dark_low) & (pedestal < dark_high)
                value -= pedestal
            if skip is not None:
                good &= skip[y, x] == 0
            used = groups[x] != 0
            value = value if good & used else zero
            values[x] = value
            bad[x] = used & ~good
            any_bad |= used & ~good
            column_sum[x] += value
            column_count[x] += one if good & used else zero

        done = _add_strands(sums, groups, its_weights, values, frame, dark, y, 0, 64)
        done = _add_strands(sums, groups, its_weights, values, frame, dark, y, done, 8)
        for x in range(done, width):
            _add_pixel(sums, 4 * np.intp(groups[x]), its_weights, 3 * x, values[x])  # type: ignore

        for word in range(eights.size if any_bad else 0):
            if eights[word]:
                for x in range(8 * word, 8 * word + 8):
                    if bad[x]:
                        _add_response(lost, groups[x], its_weights, 3 * x)
                        if np.float32(row[x]) >= high:
                            full += 1
                            flanked += x > 0 and values[x - 1] > high / 4

        if (y + 1) % step == 0 or y + 1 == stop:
            _empty_into(preview[y // step], column_sum, column_count, step)
    return full, flanked


@_compiled
def _add_strands(
    sums: np.ndarray,
    groups: np.ndarray,
    weights: np.ndarray,
    values: np.ndarray,
    frame: np.ndarray,
    dark: np.ndarray | None,
    y: int,
    start: int,
    length: int,
) -> int:
    """Add up a row from `start`, four strands of `length` at a time, and return where it stopped.

    Neighbours often share a group, and taken in order would wait for each other's sums.
    Meanwhile the next row is fetched.
    """
    width = values.size
    stop = width - (width - start) % (4 * length)
    for base in range(start, stop, 4 * length):
        for x in range(length):
            ahead = width + base + 4 * x
            _prefetch(weights, 3 * ahead)  # type: ignore
            _prefetch(groups, ahead)  # type: ignore
            _prefetch(frame, y * width + ahead)  # type: ignore
            _prefetch(dark, y * width + ahead)  # type: ignore
            for strand in range(4):
                at = base + x + strand * length
                into, value = 4 * np.intp(groups[np.uintp(at)]), values[np.uintp(at)]
                _add_pixel(sums, into, weights, 3 * at, value)  # type: ignore
    return stop


@_compiled
def _empty_into(means: np.ndarray, sums: np.ndarray, counts: np.ndarray, step: int) -> None:
    for block in range(means.size):
        total = count = np.float32(0)
        for x in range(np.uintp(block * step), np.uintp(min(block * step + step, sums.size))):
            total += sums[x]
            count += counts[x]
        means[block] = total / count
    for x in range(sums.size):
        sums[x] = counts[x] = 0


@_inlined
def _add_response(totals: np.ndarray, g: int, weights: np.ndarray, at: int) -> None:
    response = 1.0 / weights[at + 2]
    totals[g, 0] += response * weights[at]
    totals[g, 1] += response * weights[at + 1]
    totals[g, 2] += 1.0
    totals[g, 3] += response


@_compiled
def sum_responses(group: np.ndarray, weights: np.ndarray, totals: np.ndarray) -> None:
    """Add to `totals` what `lost` would hold if every pixel of the flat `group` were bad."""
    for pixel in range(group.size):
        if group[pixel]:
            _add_response(totals, group[pixel], weights, 3 * pixel)


@_compiled
def share_out(
    sums: np.ndarray,
    responses: np.ndarray,
    lost: np.ndarray,
    first: np.ndarray,
    span: np.ndarray,
    out: np.ndarray,
) -> None:
    """Share the groups' sums among their bins, into a row of zeros for each field of `Bins`."""
    for g in range(1, first.size):
        counts = sums[g, 3]
        head = responses[g, 0] - lost[g, 0]
        tail = responses[g, 1] - lost[g, 1]
        pixels = responses[g, 2] - lost[g, 2]
        response = responses[g, 3] - lost[g, 3]
        if pixels < 0.5:
            continue
        inverse = 1 / response
        squares = max(sums[g, 2] - counts * counts * inverse, 0.0)
        inner = 1.0 / max(span[g] - 2, 1)
        for k in range(span[g]):
            if k == 0 or k == span[g] - 1:  # the head or the tail
                its_counts = sums[g, np.uintp(k > 0)]
                its_response = tail if k else head
            else:
                its_counts = (counts - sums[g, 0] - sums[g, 1]) * inner
                its_response = (response - head - tail) * inner
            share = its_response * inverse
            b = np.uintp(first[g] + k)
            out[0, b] += its_counts
            out[1, b] += its_response
            out[2, b] += share * pixels
            out[3, b] += share * squares
            out[4, b] += share * (pixels - 1)
