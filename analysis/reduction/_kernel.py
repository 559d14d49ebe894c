"""The loops that sum a frame. They share a file because numba's cache watches only one."""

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
) -> tuple[int, int]:
    """Add rows `start` to `stop` into `sums`, `lost` and `preview`; see `Sums` for those.

    Returns how many pixels reach the upper limit, and how many of them follow a bright pixel.
    """
    width = frame.shape[1]
    low, high, dark_low, dark_high = limits
    zero, one = np.float32(0), np.float32(1)
    values = np.empty(width, np.float32)
    bad = np.zeros(-(-width // 8) * 8, np.uint8)
    eights = bad.view(np.uint64)
    column_sum, column_count = np.zeros(width, np.float32), np.zeros(width, np.float32)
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


@_inlined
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
    sums[:] = 0
    counts[:] = 0


@_inlined
def _add_response(totals: np.ndarray, g: int, weights: np.ndarray, at: int) -> None:
    response = 1.0 / weights[at + 2]
    totals[g, 0] += response * weights[at]
    totals[g, 1] += response * weights[at + 1]
    totals[g, 2] += 1.0
    totals[g, 3] += response


@_compiled
def sum_responses(group: np.ndarray, weights: np.ndarray, groups: int) -> np.ndarray:
    """Return what `lost` would hold if every pixel were bad."""
    totals = np.zeros((groups, 4))
    for pixel, g in enumerate(group.ravel()):
        if g:
            _add_response(totals, g, weights, 3 * pixel)
    return totals


@_compiled
def share_out(
    sums: np.ndarray, kept: np.ndarray, first: np.ndarray, span: np.ndarray, bins: int
) -> np.ndarray:
    """Share the groups' sums among their bins, and return the fields of `Bins`."""
    out = np.zeros((bins, 5))
    for g in range(1, first.size):
        head_counts, tail_counts, squares, counts = sums[g]
        head_response, tail_response, pixels, response = kept[g]
        if pixels < 0.5:
            continue
        squares = max(squares - counts * counts / response, 0.0)
        inner = 1.0 / max(span[g] - 2, 1)
        for k in range(span[g]):
            if k == 0:
                its_counts, its_response = head_counts, head_response
            elif k == span[g] - 1:
                its_counts, its_response = tail_counts, tail_response
            else:
                its_counts = (counts - head_counts - tail_counts) * inner
                its_response = (response - head_response - tail_response) * inner
            share = its_response * (1 / response)
            b = np.uintp(first[g] + k)
            out[b, 0] += its_counts
            out[b, 1] += its_response
            out[b, 2] += share * pixels
            out[b, 3] += share * squares
            out[b, 4] += share * (pixels - 1)
    return out.T.copy()
