"""The proposer's network: from a pattern to the evidence for a line at each Q.

It is written once, for numpy's arrays and torch's alike, so that only training needs torch.
"""

from collections.abc import Mapping
from types import ModuleType
from typing import Any

import numpy as np

from ._features import UNMEASURED

Array = Any
"""Of numpy or of torch."""

GRID = np.geomspace(0.5, 8.0, 1408)
"""Q in Å⁻¹, in steps of 0.2%."""
STRENGTHS = 8
"""Classes of a line's strength beside its phase's strongest."""
SHIFTS = 32
"""Steps of the grid, half to either side, by which a phase's lines may move together."""
_COARSE = 4
_DILATIONS = (1, 3, 9)


def weight_shapes(width: int = 16, readings: int = 4) -> dict[str, tuple[int, int]]:
    """Each layer's outputs and inputs. `readings` is explained under `evidence`."""
    wide = 2 * width
    return {
        "first": (width, 4 * 9),
        "fine": (width, 5 * width),
        "down": (wide, _COARSE * width),
        **{f"coarse{dilation}": (wide, 3 * wide) for dilation in _DILATIONS},
        "whole": (wide, 2 * wide),
        "up": (width, wide),
        "last": (wide, 7 * width),
        "lines": (STRENGTHS * readings, wide),
        "offsets": (2 * readings, wide),
    }


def evidence(weights: Mapping[str, Array], curves: Array, xp: ModuleType) -> tuple[Array, Array]:
    """What a line adds to its phase's score, and what each score starts from.

    `curves` are rows of `features` on `GRID`, and `xp` is their library. The network weighs
    several readings of a phase (major or minor, with its cell sharp or distorted), which it
    finds for itself in training.

    Returns arrays of shape (curves, strengths, Q, readings) and (curves, 2, shifts, readings).
    The first has half of `SHIFTS` as a margin at either end, and the second is for measured
    and for computed cells.
    """

    def pad(x: Array, margin: int) -> Array:
        zeros = xp.zeros_like(x[..., :margin])
        return xp.concatenate([zeros, x, zeros], axis=-1)

    def dense(name: str, x: Array) -> Array:
        # Without a matrix for each curve, torch would transpose the curves.
        matrices = xp.broadcast_to(weights[name], (len(x), *weights[name].shape))
        return matrices @ x + weights[name + ".bias"]

    def convolve(name: str, x: Array, dilation: int = 1) -> Array:
        taps, points = weights[name].shape[1] // x.shape[1], x.shape[2]
        x = pad(x, taps // 2 * dilation)
        shifted = [x[..., tap * dilation :][..., :points] for tap in range(taps)]
        return rectify(dense(name, xp.concatenate(shifted, axis=1)))

    def rectify(x: Array) -> Array:
        return x.clip(min=0)

    measured = curves != UNMEASURED
    y = curves * measured
    views = [3 * y * abs(y), 3 * y, y / (abs(y) + 0.1), curves * ~measured]
    fine = convolve("first", xp.stack(views, axis=1))
    fine = fine + convolve("fine", fine)

    coarse = xp.concatenate([fine[..., start::_COARSE] for start in range(_COARSE)], axis=1)
    coarse = rectify(dense("down", coarse) + weights["place"] @ weights["places"])
    for dilation in _DILATIONS:
        coarse = coarse + convolve(f"coarse{dilation}", coarse, dilation)
    summary = xp.concatenate([coarse.mean(-1), xp.amax(coarse, -1) / 4], axis=1)
    whole = rectify(dense("whole", summary[..., None]))
    context = dense("up", rectify(coarse + whole - 0.5))
    fine = fine + xp.stack([context] * _COARSE, axis=-1).reshape(fine.shape)

    lines = pad(dense("lines", convolve("last", fine)) * measured[:, None], SHIFTS // 2)
    lines = lines.reshape(len(curves), STRENGTHS, -1, lines.shape[-1]).swapaxes(2, 3)
    return lines, dense("offsets", whole).reshape(len(curves), 2, 1, -1) + weights["shifts"]


def places() -> np.ndarray:
    """Smooth functions of the place along the coarse grid, which tell the network its Q."""
    along = np.linspace(0, np.pi, len(GRID) // _COARSE)
    return np.cos(np.arange(1, 5)[:, None] * along).astype(np.float32)
