"""The integrator for each shot, from its run's or its profile's calibration, mask and flat."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ..analysis import InputError, digest, reduction
from ..profiles import DetectorFiles, Profile
from ..storage import files
from . import _metadata
from ._cache import Cache, stamp
from ._files import local_path
from ._raw_run import Shot

_KEPT_INTEGRATORS = 4
_SAME_WAVELENGTH = 2e-3


def detector_files(shot: Shot, profile: Profile) -> DetectorFiles:
    """The profile's files for this shot's detector. The common ones serve a lone detector."""
    source = shot.source
    own = profile.detectors.get(source.name) or profile.detectors.get(source.device)
    return own or (profile.detector if shot.alone else DetectorFiles())


@dataclass(frozen=True, eq=False)
class Setup:
    """All but the frame's shape that an integrator is made from."""

    geometry: Any
    masks: tuple[np.ndarray, ...]
    flat: np.ndarray | None
    record: Mapping[str, Any]
    """The geometry, and digests of the arrays."""
    remark: str
    key: str

    def mask(self, shape: Any, nonzero: str | None) -> np.ndarray | None:
        """True where any of the masks hides a pixel."""
        masks = [reduction.as_mask(mask, shape, nonzero) for mask in self.masks]
        return np.any(masks, axis=0) if masks else None


class Setups:
    """Finds setups, and keeps the integrators of several so that detectors can alternate."""

    def __init__(self) -> None:
        self._loaded = Cache(16)
        self._integrators = Cache(_KEPT_INTEGRATORS)
        self._wavelengths = Cache(256)

    def find(
        self,
        shot: Shot,
        start: Mapping[str, Any],
        profile: Profile,
        read: Callable[[Shot], np.ndarray],
    ) -> Setup:
        own = detector_files(shot, profile)
        carried = _metadata.calibration(shot, start, profile.metadata.calibration)
        if own.poni and (not carried or profile.detector.prefer == "profile"):
            source, key = own.poni, stamp(own.poni)
        elif carried:
            source, key = carried, digest(carried)
        else:
            table = "detector" if shot.alone else f"detectors.{shot.source.device}"
            raise InputError(
                f"there is no calibration for {shot.source.name}; "
                f"set {table}.poni in the profile, or put one in the run's metadata"
            )
        geometry, record = self._loaded.made(key, lambda: _geometry(source, profile))
        masks = (
            [self._image(stamp(own.mask), partial(files.read_mask, own.mask))] if own.mask else []
        )
        if streamed := _streamed_mask(shot):
            masks.append(self._image(streamed, lambda: read(streamed)))
        flat = (
            self._image(stamp(own.flat), partial(files.read_frame, own.flat)) if own.flat else None
        )
        record = {"geometry": record, "masks": [m[1] for m in masks], "flat": flat and flat[1]}
        nominal = _metadata.look_up(start, profile.metadata.wavelength)
        remark = self._check_wavelength(nominal, geometry.wavelength * 1e10, key)
        arrays = tuple(mask[0] for mask in masks)
        return Setup(geometry, arrays, flat and flat[0], record, remark, digest(record))

    def integrator(
        self, setup: Setup, shape: tuple[int, ...], settings: "reduction.IntegrationSettings"
    ) -> "reduction.Integrator":
        def make() -> reduction.Integrator:
            return reduction.Integrator(
                setup.geometry,
                shape,
                mask=setup.mask(shape, settings.mask_nonzero),
                flat=setup.flat,
                settings=settings.model_copy(update={"mask_nonzero": "masked"}),
            )

        return self._integrators.made((setup.key, shape, settings), make)

    def _image(self, key: Hashable, read: Callable[[], np.ndarray]) -> tuple[np.ndarray, str]:
        return self._loaded.made(key, lambda: ((image := read()), digest(image)))

    def _check_wavelength(self, nominal: Any, calibrated: float, geometry: Hashable) -> str:
        """The nominal wavelength is often stale, so only a change in it is held against a run."""
        if not isinstance(nominal, int | float):
            return ""
        first = self._wavelengths.made(geometry, lambda: nominal)
        if abs(nominal / calibrated - 1) < _SAME_WAVELENGTH:
            return ""
        if abs(nominal - first) > _SAME_WAVELENGTH * calibrated:
            raise InputError(
                f"the wavelength has changed from {first:.5g} to {nominal:.5g} Å but the "
                f"calibration, made at {calibrated:.5g} Å, has not; calibrate again"
            )
        return f"the run says {nominal:.5g} Å; the calibration's {calibrated:.5g} Å was used"


def _geometry(source: Path | Mapping[str, Any], profile: Profile) -> tuple[Any, dict[str, Any]]:
    if isinstance(source, Path):
        geometry = reduction.load_geometry(source)
    else:  # A run's calibration can name a spline or a detector file.
        locate = partial(local_path, settings=profile.detector)
        geometry = reduction.load_geometry(source, locate=locate)
    return geometry, reduction.geometry_record(geometry)


def _streamed_mask(shot: Shot) -> Shot | None:
    masks = {key[5:]: shots[-1] for key, shots in shot.side.items() if key.startswith("mask ")}
    own = [mask for key, mask in masks.items() if key.startswith(shot.source.device)]
    return next(iter(own or (masks.values() if shot.alone else ())), None)
