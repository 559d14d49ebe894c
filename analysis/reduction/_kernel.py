"""The loops that sum a frame. They share a file because numba's cache watches only one."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.extending import intrinsic

_compiled = njit(cache=True, nogil=True, error_model="numpy")


@intrinsic
def _add_four(context: Any, sums: Any, row: Any, terms: Any, column: Any) -> Any:
    """`sums[row] += terms[4 * column:][:4]` as one vector add, which numba would not find."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def address(position: int, lanes: ir.VectorType) -> Any:
            array = context.make_array(signature.args[position])(
                context, builder, arguments[position]
            )
            index = context.cast(
                builder, arguments[position + 1], signature.args[position + 1], types.intp
            )
            start = builder.bitcast(array.data, lanes.as_pointer())
            return builder.gep(start, [index], source_etype=lanes)

        doubles, floats = ir.VectorType(ir.DoubleType(), 4), ir.VectorType(ir.FloatType(), 4)
        target = address(0, doubles)
        added = builder.fpext(builder.load(address(2, floats), align=4, typ=floats), doubles)
        total = builder.fadd(builder.load(target, align=8, typ=doubles), added)
        builder.store(total, target, align=8)
        return context.get_dummy_value()

    return types.void(sums, row, terms, column), generate


@_compiled
def sum_rows(
    frame: np.ndarray,
    dark: np.ndarray | None,
    limits: np.ndarray,
    group: np.ndarray,
    head: np.ndarray,
    tail: np.ndarray,
    inverse: np.ndarray,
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
    terms = np.empty(4 * width, np.float32)
    values = np.empty(width, np.float32)
    bad = np.zeros(-(-width // 8) * 8, np.uint8)
    eights = bad.view(np.uint64)
    column_sum, column_count = np.zeros(width, np.float32), np.zeros(width, np.float32)
    quarter = width // 4
    full = flanked = 0
    for y in range(start, stop):
        row, groups, heads, tails, inverses = frame[y], group[y], head[y], tail[y], inverse[y]
        for x in range(width):
            value = np.float32(row[x])
            good = (value >= low) & (value < high)
            if dark is not None:
                pedestal = np.float32(dark[y, x])
                good &= (pedestal >= dark_low) & (pedestal < dark_high)
                value -= pedestal
            used = inverses[x] > zero
            value = value if good & used else zero
            values[x] = value
            bad[x] = used & ~good
            column_sum[x] += value
            column_count[x] += one if good & used else zero
        for x in range(width):
            value = values[x]
            terms[4 * x] = value * heads[x]
            terms[4 * x + 1] = value * tails[x]
            terms[4 * x + 2] = value
            terms[4 * x + 3] = value * value * inverses[x]
        # Neighbours often share a group, and would wait for each other's sums.
        for x in range(quarter):
            for at in (x, x + quarter, x + 2 * quarter, x + 3 * quarter):
                _add_four(sums, groups[np.uintp(at)], terms, at)  # type: ignore
        for x in range(4 * quarter, width):
            _add_four(sums, groups[x], terms, x)  # type: ignore

        for word in range(eights.size):
            if eights[word]:
                for x in range(8 * word, 8 * word + 8):
                    if bad[x]:
                        _add_response(lost, groups[x], heads[x], tails[x], inverses[x])
                        if np.float32(row[x]) >= high:
                            full += 1
                            flanked += x > 0 and values[x - 1] > high / 4

        if (y + 1) % step == 0 or y + 1 == stop:
            for block in range(preview.shape[1]):
                total = count = zero
                for x in range(np.uintp(block * step), np.uintp(min(block * step + step, width))):
                    total += column_sum[x]
                    count += column_count[x]
                preview[y // step, block] = total / count
            column_sum[:] = 0
            column_count[:] = 0
    return full, flanked


@_compiled
def _add_response(totals: np.ndarray, g: int, head: float, tail: float, inverse: float) -> None:
    response = 1.0 / inverse
    totals[g, 0] += response * head
    totals[g, 1] += response * tail
    totals[g, 2] += response
    totals[g, 3] += 1.0


@_compiled
def sum_responses(
    group: np.ndarray, head: np.ndarray, tail: np.ndarray, inverse: np.ndarray, groups: int
) -> np.ndarray:
    """Return what `lost` would hold if every pixel were bad."""
    totals = np.zeros((groups, 4))
    for y in range(group.shape[0]):
        for x in range(group.shape[1]):
            if inverse[y, x] > 0:
                _add_response(totals, group[y, x], head[y, x], tail[y, x], inverse[y, x])
    return totals


@_compiled
def share_out(
    sums: np.ndarray, kept: np.ndarray, first: np.ndarray, span: np.ndarray, bins: int
) -> np.ndarray:
    """Share the groups' sums among their bins.

    The rows are each bin's counts, response, pixels, squared deviations and degrees of freedom.
    """
    out = np.zeros((bins, 5))
    for g in range(1, first.size):
        pixels = kept[g, 3]
        if pixels < 0.5:
            continue
        counts, response = sums[g, 2], kept[g, 2]
        squares = max(sums[g, 3] - counts * counts / response, 0.0)
        inner = 1.0 / max(span[g] - 2, 1)
        inner_counts = (counts - sums[g, 0] - sums[g, 1]) * inner
        inner_response = (response - kept[g, 0] - kept[g, 1]) * inner
        for k in range(span[g]):
            if k == 0:
                its_counts, its_response = sums[g, 0], kept[g, 0]
            elif k == span[g] - 1:
                its_counts, its_response = sums[g, 1], kept[g, 1]
            else:
                its_counts, its_response = inner_counts, inner_response
            share = its_response / response
            b = np.uintp(first[g] + k)
            out[b, 0] += its_counts
            out[b, 1] += its_response
            out[b, 2] += share * pixels
            out[b, 3] += share * squares
            out[b, 4] += share * (pixels - 1)
    return out.T
