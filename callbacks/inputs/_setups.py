"""The integrator for each exposure, from its run's or its profile's calibration, mask and flat."""

import threading
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ...analysis import InputError, digest, reduction
from ...profiles import DetectorFiles, Profile
from ...storage import Guards, files
from ..documents import Exposure, declared_shape, local_path, metadata
from ._cache import DetectorCache, stamp
from ._context import RunContext
from ._frames import FrameFiles

_SAME_WAVELENGTH = 2e-3
_STALEST_WAVELENGTH = 0.2  # The nominal one is typed in by hand, and XPD's is up to 15% off.


def detector_files(exposure: Exposure, profile: Profile) -> DetectorFiles:
    """The profile's files for this exposure's detector. The common ones serve a lone detector."""
    source = exposure.source
    own = profile.detectors.get(source.name) or profile.detectors.get(source.device)
    return own or (profile.detector if exposure.alone else DetectorFiles())


@dataclass(frozen=True, eq=False, kw_only=True)
class DetectorSetup:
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
    """Finds each exposure's setup."""

    def __init__(self, frames: FrameFiles, guards: Guards) -> None:
        self._frames = frames
        self._guards = guards
        self._loaded = DetectorCache(12)

    def find(self, exposure: Exposure, context: RunContext) -> DetectorSetup:
        own = detector_files(exposure, context.profile)
        image = partial(self._image, exposure.source.name)
        geometry, described, name = self._geometry(exposure, context, own)
        masks = [image(stamp(own.mask), partial(files.read_mask, own.mask))] if own.mask else []
        if streamed := _streamed_mask(exposure):
            masks.append(image(streamed, partial(self._frames.frame, streamed, context)))
        flat = image(stamp(own.flat), partial(files.read_frame, own.flat)) if own.flat else None
        record = {"geometry": described, "masks": [m[1] for m in masks], "flat": flat and flat[1]}
        nominal = metadata.look_up(context.start, context.profile.metadata.wavelength)
        return DetectorSetup(
            geometry=geometry,
            masks=tuple(mask[0] for mask in masks),
            flat=flat and flat[0],
            record=record,
            remark=self._check_wavelength(nominal, geometry.wavelength * 1e10, name),
            key=" ".join([name, *record["masks"], str(record["flat"])]),
        )

    def _geometry(
        self, exposure: Exposure, context: RunContext, own: DetectorFiles
    ) -> tuple[Any, dict[str, Any], str]:
        """pyFAI's geometry, its record, and a digest of that."""
        profile = context.profile
        source = exposure.source
        carried = metadata.calibration(exposure, context.start, profile.metadata.calibration)
        if own.poni and (not carried or profile.detector.prefer == "profile"):
            return self._loaded.get(source.name, stamp(own.poni), partial(_load, own.poni, profile))
        if carried:
            return self._loaded.get(source.name, digest(carried), partial(_load, carried, profile))
        table = "detector" if exposure.alone else f"detectors.{source.device}"
        raise InputError(
            f"there is no calibration for {source.name}; "
            f"set {table}.poni in the profile, or put one in the run's metadata"
        )

    def _image(
        self, detector: str, key: Hashable, read: Callable[[], np.ndarray]
    ) -> tuple[np.ndarray, str]:
        return self._loaded.get(detector, key, lambda: ((image := read()), digest(image)))

    def _check_wavelength(self, nominal: Any, calibrated: float, calibration: str) -> str:
        """The nominal wavelength is often stale, so a small offset counts only if it changes."""
        if not isinstance(nominal, int | float) or not nominal > 0:
            return ""
        guard = f"the nominal wavelength for the calibration {calibration}"
        offset = abs(nominal / calibrated - 1)
        if offset < _SAME_WAVELENGTH:
            self._guards.set(guard, nominal)
            return ""
        if offset > _STALEST_WAVELENGTH and 0.02 < nominal < 5:  # or it is in another unit
            raise InputError(
                f"the wavelength has changed to {nominal:.5g} Å but the calibration, made at "
                f"{calibrated:.5g} Å, has not; calibrate again, or correct the run's metadata"
            )
        usual = self._guards.first(guard, nominal)
        if abs(nominal / usual - 1) > _SAME_WAVELENGTH:
            raise InputError(
                f"the wavelength has changed from {usual:.5g} to {nominal:.5g} Å but the "
                f"calibration, made at {calibrated:.5g} Å, has not; calibrate again"
            )
        return f"the run says {nominal:.5g} Å; the calibration's {calibrated:.5g} Å was used"


class Integrators:
    """Builds integrators, and keeps each detector's. Any thread may ask."""

    def __init__(self) -> None:
        self._kept = DetectorCache(4)
        self._lock = threading.Lock()

    def find(
        self, exposure: Exposure, context: RunContext, setup: DetectorSetup, shape: tuple[int, ...]
    ) -> reduction.Integrator:
        """The integrator for a frame, unless that has another shape than those before it."""
        detector = exposure.source.name
        settings = context.settings.integration
        series = f"{detector} {exposure.stream} {setup.key}"

        def make() -> reduction.Integrator:
            return reduction.Integrator(
                setup.geometry,
                shape,
                mask=setup.mask(shape, settings.mask_nonzero),
                flat=setup.flat,
                settings=settings.model_copy(update={"mask_nonzero": "masked"}),
            )

        with self._lock:
            expected = tuple(context.shapes.get(series, shape))
            # The first frame may be the odd one, so a shape that is vouched for always passes.
            declared = declared_shape(exposure.descriptor["data_keys"][detector])[-2:]
            if shape not in (expected, tuple(declared), setup.geometry.detector.shape):
                raise InputError(
                    f"the frame has shape {shape} and those before it {expected}; "
                    "check the detector's binning and region"
                )
            integrator = self._kept.get(detector, (setup.key, shape, settings), make)
            context.shapes[series] = shape
        return integrator


def _load(source: Path | Mapping[str, Any], profile: Profile) -> tuple[Any, dict[str, Any], str]:
    if isinstance(source, Path):
        geometry = reduction.load_geometry(source)
    else:  # A run's calibration can name a spline or a detector file.
        locate = partial(local_path, settings=profile.detector)
        geometry = reduction.load_geometry(source, locate=locate)
    record = reduction.geometry_record(geometry)
    return geometry, record, digest(record)


def _streamed_mask(exposure: Exposure) -> Exposure | None:
    masks = {key[5:]: each[-1] for key, each in exposure.side.items() if key.startswith("mask ")}
    own = [mask for key, mask in masks.items() if key.startswith(exposure.source.device)]
    return next(iter(own or (masks.values() if exposure.alone else ())), None)
