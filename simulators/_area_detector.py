"""ophyd area detectors, which emit the documents and write the files that real ones do."""

import itertools
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from ophyd import Component, Device, Kind, Signal, Staged
from ophyd.status import Status

from ._camera import Camera, Sample, flat_panel
from ._mechanics import Shutter
from ._plugins import PLUGINS

Frame = np.ndarray | str | Path


class _Detector(Device, ABC):
    """Triggering, file writing and documents. A subclass says what a frame holds."""

    acquire_time = Component(Signal, value=1.0, kind=Kind.config)
    num_images = Component(Signal, value=1, kind=Kind.config)

    def __init__(
        self,
        shape: tuple[int, ...],
        dtype: np.dtype,
        *,
        name: str = "det",
        folder: str | Path | None = None,
        format: Literal["tiff", "hdf5", "hdf5-single"] = "tiff",
        shutter: Shutter | None = None,
        exposure: float = 1.0,
        frames_per_event: int = 1,
        realtime: bool = False,
    ) -> None:
        super().__init__(name=name)
        if format not in PLUGINS:
            raise ValueError(f"format must be one of {', '.join(PLUGINS)}, not {format!r}")
        self.acquire_time.put(exposure)
        self.num_images.put(frames_per_event)
        self.key = f"{name}_image"
        self.shutter = shutter
        self._shape = shape
        self._dtype = dtype
        self._realtime = realtime
        self._plugin = None if folder is None else PLUGINS[format](Path(folder), parent=self)
        self._written_as: tuple[bool, int] | None = None
        """Whether the frames of the plugin's resource are lit, and how many make an event."""
        self._reading: dict[str, Any] = {}

    @abstractmethod
    def _expose(self, seconds: float, lit: bool) -> np.ndarray:
        """One frame of this exposure, with the shutter open if `lit`."""

    def trigger(self) -> Any:
        seconds, count = _number(self.acquire_time), int(_number(self.num_images))
        lit = self.shutter is None or self.shutter.is_open
        frames = [self._expose(seconds, lit) for _ in range(count)]
        if self._plugin is not None:
            value = self._write(self._plugin, frames, lit)
        else:
            value = frames[0] if count == 1 else np.stack(frames)
        self._reading = {"value": value, "timestamp": time.time()}
        duration: Any = seconds * count if self._realtime else 0
        status = Status(self, settle_time=duration)
        status.set_finished()
        return status

    @property
    def cam(self) -> Self:
        """Where ophyd's plugins look for `num_images`."""
        return self

    def _write(self, plugin: Any, frames: list[np.ndarray], lit: bool) -> str:
        if self._staged != Staged.yes:
            raise RuntimeError(f"{self.name} writes files, so stage it before triggering it")
        # Darks get a resource of their own, as when bluesky-darkframes takes them.
        if self._written_as != (lit, len(frames)):
            plugin.unstage()
            plugin.stage()
            self._written_as = lit, len(frames)
        for frame in frames:
            plugin.write(frame)
        return plugin.generate_datum(self.key, time.time(), {})

    def unstage(self) -> list[object]:
        if self._plugin is not None:
            self._plugin.unstage()
        self._written_as = None
        return super().unstage()

    def collect_asset_docs(self) -> Iterator[tuple[str, Any]]:
        return iter(()) if self._plugin is None else self._plugin.collect_asset_docs()

    def read(self) -> Any:
        return {self.key: self._reading}

    def describe(self) -> Any:
        count = int(_number(self.num_images))
        key = {
            "source": f"SIM:{self.name}",
            "dtype": "array",
            "dtype_numpy": self._dtype.str,
            "shape": [count, *self._shape],
        }
        if self._plugin is not None:
            key["external"] = "FILESTORE:"
        elif count == 1:
            key["shape"] = list(self._shape)
        return {self.key: key}


class AreaDetector(_Detector):
    """A detector that looks at a simulated sample. Its frames are the data key `<name>_image`.

    `geometry` is a pyFAI integrator, `flat_panel()` by default. Other keywords:

    - `name`: "det" by default.
    - `folder` and `format` ("tiff", "hdf5" or "hdf5-single"): where and how to write. With no
      folder, frames travel inside their events.
    - `shutter`: frames are dark while it is closed.
    - `exposure` (s) and `frames_per_event`: the first values of the signals `acquire_time` and
      `num_images`.
    - `realtime`: whether an exposure takes its time. By default it takes none.
    """

    flux = Component(Signal, value=1.0, kind=Kind.omitted, doc="The beam, relative to full.")

    def __init__(
        self, sample: Sample, geometry: Any = None, *, seed: int = 0, **options: Any
    ) -> None:
        self.geometry = flat_panel() if geometry is None else geometry
        self.camera = Camera(sample, self.geometry, seed)
        super().__init__(self.camera.shape, np.dtype(np.uint16), **options)

    @property
    def metadata(self) -> dict[str, Any]:
        """What a run's start document needs for the frames to be integrated."""
        from ..analysis.reduction import geometry_record

        return {"calibration_md": geometry_record(self.geometry)}

    def _expose(self, seconds: float, lit: bool) -> np.ndarray:
        return self.camera.expose(seconds, _number(self.flux) if lit else 0.0)


class FrameDetector(_Detector):
    """A detector that serves the given arrays or image files in turn, over and over.

    While its shutter is closed it serves `dark`. Other keywords are those of `AreaDetector`.
    """

    def __init__(self, frames: Sequence[Frame], dark: Frame | None = None, **options: Any) -> None:
        first = _load(frames[0])
        self._frames = itertools.cycle(frames)
        self._dark = np.zeros_like(first) if dark is None else _load(dark)
        super().__init__(first.shape, first.dtype, **options)

    def _expose(self, seconds: float, lit: bool) -> np.ndarray:
        return _load(next(self._frames)) if lit else self._dark


def _number(signal: Any) -> float:
    return float(signal.get())


def _load(frame: Frame) -> np.ndarray:
    if isinstance(frame, np.ndarray):
        return frame
    from ..storage.files import read_frame

    return read_frame(frame)
