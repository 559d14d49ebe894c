"""From a wafer's own coordinates to the stage's."""

import numpy as np

from .._errors import InputError

TOLERANCE = 0.02
"""Of the marks' distance from their centre."""


def to_stage(xy: np.ndarray, on_wafer: np.ndarray, on_stage: np.ndarray) -> np.ndarray:
    """Apply to `xy` the shift, turn, scale and mirroring that best carry the marks over."""
    points, wafer, stage = (pairs @ np.array([1, 1j]) for pairs in (xy, on_wafer, on_stage))
    points, wafer = points - wafer.mean(), wafer - wafer.mean()
    centre, stage = stage.mean(), stage - stage.mean()
    if len(wafer) > 1:
        size = np.linalg.norm(stage)
        if not size or not wafer.any():
            raise InputError("the marks are all in one place; give marks that lie apart")
        misses = []
        # Marks in a line fit their mirror image too, so the plain fit is tried first.
        for side in (np.asarray, np.conj):
            factor = np.vdot(side(wafer), stage) / np.vdot(wafer, wafer)
            misses.append(np.linalg.norm(factor * side(wafer) - stage) / size)
            if misses[-1] <= TOLERANCE:
                points = factor * side(points)
                break
        else:
            raise InputError(
                f"the marks on the stage miss their layout on the wafer by {min(misses):.0%}; "
                "check their order and positions"
            )
    return np.column_stack([(points + centre).real, (points + centre).imag])
