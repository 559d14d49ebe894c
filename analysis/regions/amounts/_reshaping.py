"""What one pattern adds to the components: peaks of another width, and a background.

A trace shows only once these are followed, since they leave more unexplained than it explains.
"""

import numpy as np
from scipy import ndimage

from ._presence import EVIDENCE, refit

MOVE, WIDEN = 0.25, 0.2
"""How far a curve is expected to move and widen: in widths, and in their squares."""
RESHAPED = 4
"""Of each pattern's components, the largest."""
BACKGROUND = 2.5
"""The widths over which a background is smooth."""


def reshaped(
    curves: np.ndarray, loads: np.ndarray, heights: np.ndarray, width: int, sizing: np.ndarray
) -> np.ndarray:
    """Let each curve move a little and change its width, to first order.

    Parameters
    ----------
    curves, loads
        Points × components × samples, and a first guess at their amounts.
    heights
        Points × samples, each row of unit length.
    width
        Of a typical peak, in samples.
    sizing
        For each sample, the relative width of a peak that small crystallites have broadened.
        Strain broadens all alike on a grid even in log Q.
    """
    points = np.arange(len(curves))[:, None]
    largest = np.argsort(-loads, axis=1)[:, :RESHAPED]
    own, amounts = curves[points, largest], loads[points, largest, None, None].astype(np.float32)
    slope = MOVE * width * np.gradient(own, axis=2)
    bend = WIDEN * width**2 * ndimage.correlate1d(own, [1, -2, 1], axis=2)
    changes = np.stack([slope, bend, bend * sizing**2], axis=2)
    design = np.concatenate([own[:, :, None] * (amounts > 0), changes * amounts], axis=2)
    design = design.reshape(len(curves), -1, curves.shape[2])
    gram = (design @ design.transpose(0, 2, 1)).astype(float)
    overlap = (design @ heights[:, :, None]).astype(float)
    ridge = np.diag(np.tile([1e-4, 1, 1, 1], own.shape[1]))
    # The worse the best fit, the less it may bend the curves.
    solved = np.linalg.solve(gram + 1e-4 * ridge, overlap)
    left = (1 - (solved * overlap).sum(axis=1, keepdims=True)).clip(1e-4)
    solved = np.linalg.solve(gram + left / EVIDENCE * ridge, overlap).reshape(len(curves), -1, 4)
    steps = solved[:, :, None, 1:].clip(-2, 2).astype(np.float32)
    curves = curves.copy()
    curves[points, largest] += (steps @ changes)[:, :, 0]
    return curves


def background(
    curves: np.ndarray, heights: np.ndarray, weights: np.ndarray, width: int
) -> np.ndarray:
    """Return the smooth part of what the curves leave of each pattern."""
    loads = refit(curves * weights[:, None], heights * weights, np.ones(curves.shape[:2], bool))
    left = heights - np.einsum("pk,pkm->pm", loads.clip(0).astype(np.float32), curves)
    summed, total = ndimage.gaussian_filter1d([left * weights**2, weights**2], BACKGROUND * width)
    return np.divide(summed, total + 1e-30)
