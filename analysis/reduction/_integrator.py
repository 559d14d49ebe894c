"""Frames to patterns."""

import functools
import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from .._data import Pattern
from .._errors import InputError
from .._threads import default_threads, prepare_numba
from ._cache import cached_matrix
from ._geometry import Geometry
from ._kernel import share_out
from ._pixels import MAX_PIXELS, as_image, as_mask, valid_range
from ._quality import Bins, counts_variance, has_no_beam, is_saturated, ring_variance
from ._settings import IntegrationSettings
from ._sums import preview_step, sum_frame

if TYPE_CHECKING:
    from ._automask import AutoMask


@dataclass(frozen=True, eq=False)
class Reduced:
    """A frame's pattern, with what else one pass over the frame shows."""

    pattern: Pattern
    preview: np.ndarray
    """Mean counts above the dark, in blocks of `Integrator.preview_step`; NaN where masked."""
    saturated: bool
    """The rings reach the detector's limit."""
    no_beam: bool
    """The frame looks like that of an unlit detector."""


class _Integrated(NamedTuple):
    pattern: Pattern
    preview: np.ndarray
    saturated: bool
    bins: Bins
    spread: np.ndarray


class Integrator:
    """Azimuthal integration for one geometry and frame shape. Threads may share one.

    `ai` is a pyFAI integrator or the path of a PONI file. The geometry, mask, flat and dark are
    copied, so later changes to them have no effect. The mask is non-zero where masked.
    """

    def __init__(
        self,
        ai: Geometry | str | os.PathLike[str],
        shape: Sequence[int],
        bins: int | None = None,
        *,
        mask: np.ndarray | None = None,
        flat: np.ndarray | None = None,
        dark: np.ndarray | None = None,
        settings: IntegrationSettings | None = None,
    ) -> None:
        settings = settings or IntegrationSettings()
        if bins is not None:
            settings = IntegrationSettings(**{**dict(settings), "bins": bins})
        if len(shape) != 2 or min(shape) < 1 or shape[0] * shape[1] > MAX_PIXELS:
            raise InputError(
                f"a frame of shape {tuple(shape)} cannot be integrated; "
                f"give one image of at most {MAX_PIXELS:,} pixels"
            )
        prepare_numba()
        self.settings = settings
        self.shape = (int(shape[0]), int(shape[1]))
        self.preview_step = preview_step(self.shape)
        if not isinstance(ai, str | os.PathLike):
            flat = ai.detector.flatfield if flat is None else flat
            dark = ai.detector.darkcurrent if dark is None else dark
        if mask is not None:
            mask = as_mask(mask, self.shape, settings.mask_nonzero)
        if flat is not None:
            flat = as_image(flat, self.shape, "flat")
        self._dark = None if dark is None else as_image(np.array(dark), self.shape, "dark")
        self._matrix = cached_matrix(ai, self.shape, mask, flat, settings)
        self._matrix.q.flags.writeable = False  # every pattern shares it
        self._used = self._matrix.responses[:, 2].sum().item()
        self._threads = settings.threads or default_threads()
        made = {"solid_angle": True, "flat": flat, "polarisation": settings.polarisation}
        made["sensor"] = bool(self._matrix.has_sensor) or None
        self._corrections = frozenset(name for name, by in made.items() if by is not None)
        if settings.device == "cpu":
            self._sum = functools.partial(sum_frame, self._matrix)
        else:
            from ._torch import TorchSums

            self._sum = TorchSums(self._matrix, settings.device)

    @property
    def q(self) -> np.ndarray:
        """Å⁻¹, the centre of each bin."""
        return self._matrix.q

    def __call__(self, frame: np.ndarray, dark: np.ndarray | None = None) -> Pattern:
        """Return the frame's pattern. A dark given here replaces the integrator's own."""
        return self._integrate(*self._prepare(frame, dark), self._threads).pattern

    def reduce(
        self, frame: np.ndarray, dark: np.ndarray | None = None, threads: int | None = None
    ) -> Reduced:
        """Return the frame's pattern, its preview, and whether it is saturated or unlit.

        `threads` replaces the settings' own, for a caller that works on several frames at once.
        """
        frame, dark, limits = self._prepare(frame, dark)
        done = self._integrate(frame, dark, limits, threads or self._threads)
        subtracted = dark is not None or limits[0] < 0
        unlit = not done.saturated and has_no_beam(done.bins, done.spread, subtracted)
        return Reduced(done.pattern, done.preview, done.saturated, unlit)

    def _integrate(
        self, frame: np.ndarray, dark: np.ndarray | None, limits: np.ndarray, threads: int
    ) -> _Integrated:
        matrix = self._matrix
        settings = self.settings
        sums = self._sum(frame, dark, None, limits, threads)
        saturated = is_saturated(sums, self.shape, self._used)
        if settings.automask:
            skip = self._automask(frame, dark, limits, sums.preview, threads)
            sums = self._sum(frame, dark, skip, limits, threads)
        fields = np.zeros((len(Bins._fields), matrix.q.size))
        share_out(sums.groups, matrix.responses, sums.lost, matrix.first, matrix.span, fields)
        bins = Bins(*fields)

        spread = ring_variance(bins)
        whole = frame.dtype.kind in "iu"
        variance = counts_variance(bins, spread, settings, dark is not None, whole)
        response = np.where(bins.pixels > 1e-9, bins.response, np.nan)
        pattern = Pattern(
            q=matrix.q,
            intensity=bins.counts / response,
            sigma=np.sqrt(variance * matrix.mean_share) / response,
            wavelength=float(matrix.wavelength),
            geometry=settings.geometry,
            corrections=self._corrections if dark is None else self._corrections | {"dark"},
        )
        return _Integrated(pattern, sums.preview, saturated, bins, spread)

    def automask(self, frame: np.ndarray, dark: np.ndarray | None = None) -> np.ndarray:
        """Return True for the pixels that the `automask` setting leaves out of this frame."""
        frame, dark, limits = self._prepare(frame, dark)
        preview = self._sum(frame, dark, None, limits, self._threads).preview
        return self._automask(frame, dark, limits, preview, self._threads) != 0

    @functools.cached_property
    def _automask(self) -> AutoMask:
        from ._automask import AutoMask

        return AutoMask(self._matrix, self.settings.automask == "spots")

    def _prepare(
        self, frame: np.ndarray, dark: np.ndarray | None
    ) -> tuple[np.ndarray, np.ndarray | None, np.ndarray]:
        frame = as_image(frame, self.shape, "frame")
        dark = self._dark if dark is None else as_image(dark, self.shape, "dark")
        light = valid_range(frame, self.settings.saturation)
        unlit = light if dark is None else valid_range(dark, self.settings.saturation)
        return frame, dark, np.array([*light, *unlit], np.float32)
