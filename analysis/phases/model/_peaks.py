"""A phase's peaks on one instrument, and how each parameter acts on them."""

from dataclasses import dataclass

import numpy as np

from ..crystal._reflections import Reflections, superlattices
from ..crystal._structure import Structure
from . import _kernels as k
from ._harmonics import Harmonics, harmonics_of
from ._optics import Optics

MAX_PEAKS = 1500
"""Beyond this many, a large cell's weakest peaks are left to the background."""
_BY_KIND = np.arange(k.SCALE)[:, None] == k.KINDS


@dataclass(frozen=True, eq=False)
class Peaks:
    """What the kernels need to draw one phase."""

    structure: Structure
    table: np.ndarray
    """The design matrix, a row of Q and a row of areas. Columns run from the strongest peak."""
    hkl: np.ndarray
    """Of the main spectral line's peaks, which come first."""
    reflection: np.ndarray
    """For each column, its row of `hkl`."""
    unit: float
    """The strongest peak's area for unit mass. The table's areas are in this unit."""
    harmonics: Harmonics

    @property
    def q(self) -> np.ndarray:
        return self.table[k.PARAMETERS, : len(self.hkl)]

    @property
    def area(self) -> np.ndarray:
        return self.table[k.PARAMETERS + 1, : len(self.hkl)]

    def profile(self, theta: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each peak's centre and full width at half maximum in Å⁻¹, and about its height."""
        sums = (_BY_KIND * theta).astype(np.float32) @ self.table[: k.PARAMETERS, : len(self.hkl)]
        centres = self.q * np.sqrt(np.maximum(1 - 2 * sums[k.STRAIN], 0.5)) + sums[k.SHIFT]
        heights = 0.8 * float(theta[k.AMOUNT]) * self.area * np.exp(sums[k.AREA] - sums[k.WIDTH])
        return centres, np.exp(sums[k.WIDTH]), heights

    def mass(self, theta: np.ndarray) -> float:
        """Proportional to the mass in the beam. Texture only moves intensity between directions."""
        return theta[k.AMOUNT] * self.harmonics.mean_exp(theta[k.TEXTURE :]) / self.unit

    def cell(self, theta: np.ndarray) -> np.ndarray:
        """a, b, c (Å) and α, β, γ (degrees) under the parameters' strain."""
        return self.strained_cell(theta[k.EXPANSION : k.TEXTURE])

    def strained_cell(self, strains: np.ndarray) -> np.ndarray:
        """The same under an expansion and the distortions that the symmetry allows, by row."""
        # The kernels scale Q² by 1 - 2 × strain, so the cell's metric scales by the inverse.
        axes, tensors = self.structure.axes, self.harmonics.tensors
        distortion = strains[..., 1 : 1 + len(tensors)] @ tensors.reshape(-1, 9)
        strain = distortion.reshape(*strains.shape[:-1], 3, 3) + strains[..., :1, None] * np.eye(3)
        metric = axes.T @ np.linalg.solve(np.eye(3) - 2 * strain, axes)
        edges = np.sqrt(metric[..., [0, 1, 2], [0, 1, 2]])
        first, second = [1, 2, 0], [2, 0, 1]
        cosines = metric[..., first, second] / (edges[..., first] * edges[..., second])
        return np.concatenate([edges, np.degrees(np.arccos(cosines)).round(3)], axis=-1)


def peaks_of(
    structure: Structure,
    reflections: Reflections,
    optics: Optics,
    q_range: tuple[float, float],
    *,
    weakest: float = 1e-4,
    most: int | None = MAX_PEAKS,
) -> Peaks | None:
    """The peaks that can fall in a Q range (Å⁻¹), or None if there are none."""
    inside = (reflections.q > 0.96 * q_range[0]) & (reflections.q < 1.04 * q_range[1])
    area = reflections.area * optics.factor(reflections.q) * inside
    if not area.any():
        return None
    unit = area.max()
    main = np.argsort(-area, kind="stable")[: np.sum(area > weakest * unit)][:most]
    # Kβ is at most a few percent of Kα, so only strong reflections show it.
    by_line = [main, main, main[area[main] > 0.1 * unit][:12]][: len(optics.lines)]
    line = np.repeat(np.arange(len(by_line)), [len(chosen) for chosen in by_line])
    chosen = np.concatenate(by_line)
    true_q = reflections.q[chosen]
    q = true_q * np.array(optics.lines)[line]
    harmonics = harmonics_of(structure)
    angular = harmonics(reflections.directions[chosen])
    second = angular[: len(harmonics.tensors)]
    t = (np.minimum(q, 10) - 3) / 3
    one = np.ones_like(q)
    ordered, stacked = superlattices(structure, reflections)[:, chosen]

    table = np.zeros((k.PARAMETERS + 2, len(q)), np.float32)
    for first, rows in {
        k.OVERALL_B: [-(true_q**2) / (8 * np.pi**2)],
        k.SLIT: [np.log(q / 3)],
        k.KALPHA2: [line == 1],
        k.KBETA: [line == 2],
        k.INSTRUMENT_WIDTH: [one, t, t**2],
        k.INSTRUMENT_ETA: [one, t],
        # A displaced flat sample moves Q by cos²θ; axial divergence drags low angles down.
        k.DISPLACEMENT: [1 - optics.sin2(q), 1 / q],
        k.AXIAL: [1.5 / q, one],
        k.B: [-(true_q**2) / (8 * np.pi**2)],
        k.MIXING: [ordered],
        k.STACKING: [stacked],
        k.FAULTS: [stacked],
        k.BROADENING: [one, t],
        k.SHAPE: second,
        k.OWN_ETA: [one],
        k.EXPANSION: [one],
        k.DISTORTION: second,
        k.TEXTURE: angular,
        k.PARAMETERS: [q, area[chosen] / unit],
    }.items():
        table[first : first + len(rows)] = rows
    reflection = np.concatenate([np.arange(len(chosen)) for chosen in by_line])
    return Peaks(structure, table, reflections.hkl[main], reflection, float(unit), harmonics)
