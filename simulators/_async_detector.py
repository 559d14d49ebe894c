"""An ophyd-async area detector, for step and fly scans."""

import asyncio
import uuid
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from ophyd_async.core import (
    DetectorAcquireLogic,
    DetectorDataLogic,
    DetectorTriggerLogic,
    StandardDetector,
    StreamResourceDataProvider,
    StreamResourceInfo,
    TriggerInfo,
    soft_signal_r_and_setter,
    soft_signal_rw,
)

from ._camera import Camera, Sample, flat_panel
from ._mechanics import Shutter
from ._writers import DATASET, Hdf5Stack


class AsyncAreaDetector(StandardDetector):
    """Writes HDF5 (SWMR) under `folder`, and emits stream_resource and stream_datum documents.

    Its frames are the data key `<name>`. The arguments are those of `AreaDetector`. Prepare it
    with a `TriggerInfo` for a fly scan or for several frames an event.
    """

    def __init__(
        self,
        sample: Sample,
        geometry: Any = None,
        *,
        folder: str | Path,
        name: str = "det",
        shutter: Shutter | None = None,
        exposure: float = 1.0,
        realtime: bool = False,
        seed: int = 0,
    ) -> None:
        self.geometry = flat_panel() if geometry is None else geometry
        self.camera = Camera(sample, self.geometry, seed)
        self.acquire_time = soft_signal_rw(float, exposure, units="s")
        driver = _Driver(self.camera, Path(folder).resolve(), self.acquire_time, shutter, realtime)
        self.frames_written = driver.written
        self.add_detector_logics(_Trigger(driver), _Acquire(driver), _Data(driver))
        self.add_config_signals(self.acquire_time)
        super().__init__(name=name)

    @property
    def metadata(self) -> dict[str, Any]:
        """What a run's start document needs for the frames to be integrated."""
        from ..analysis.reduction import geometry_record

        return {"calibration_md": geometry_record(self.geometry)}


class _Driver:
    """The hardware, which the three kinds of logic share."""

    def __init__(
        self, camera: Camera, folder: Path, exposure: Any, shutter: Shutter | None, realtime: bool
    ) -> None:
        self.camera, self.folder, self.exposure = camera, folder, exposure
        self._shutter, self._realtime = shutter, realtime
        self.written, self.set_written = soft_signal_r_and_setter(int, 0)
        self.count = 1
        self.file: Hdf5Stack | None = None

    async def acquire(self) -> None:
        seconds = await self.exposure.get_value()
        for _ in range(self.count):
            await asyncio.sleep(seconds if self._realtime else 0)
            if self.file is None:
                return
            lit = self._shutter is None or self._shutter.is_open
            self.file.write(self.camera.expose(seconds, float(lit)))
            self.set_written(self.file.written)


class _Trigger(DetectorTriggerLogic):
    def __init__(self, driver: _Driver) -> None:
        self._driver = driver

    async def prepare_internal(self, num: int, livetime: float, deadtime: float) -> None:
        self._driver.count = num
        if livetime:
            await self._driver.exposure.set(livetime)

    async def default_trigger_info(self) -> TriggerInfo:
        return TriggerInfo()


class _Acquire(DetectorAcquireLogic):
    def __init__(self, driver: _Driver) -> None:
        self._driver = driver
        self._task: asyncio.Task[None] | None = None

    async def start_acquiring(self) -> None:
        self._task = asyncio.create_task(self._driver.acquire())

    async def wait_for_idle(self) -> None:
        if self._task:
            await self._task

    async def ensure_stopped(self) -> None:
        if self._task:
            self._task.cancel()
            self._task = None


class _Data(DetectorDataLogic):
    def __init__(self, driver: _Driver) -> None:
        self._driver = driver

    async def prepare_unbounded(self, datakey_name: str) -> StreamResourceDataProvider:
        driver, dtype = self._driver, np.dtype(np.uint16)
        driver.file = Hdf5Stack(
            driver.folder / f"{uuid.uuid4().hex[:12]}.h5", driver.camera.shape, dtype
        )
        driver.set_written(0)
        frames = StreamResourceInfo(
            data_key=datakey_name,
            shape=driver.camera.shape,
            chunk_shape=(1, *driver.camera.shape),
            dtype_numpy=dtype.str,
            parameters={"dataset": DATASET, "swmr": True},
        )
        uri = f"file://localhost{driver.file.path}"  # ophyd-async does not percent-encode
        return StreamResourceDataProvider(uri, [frames], "application/x-hdf5", driver.written)

    async def stop(self) -> None:
        if self._driver.file:
            self._driver.file.close()
            self._driver.file = None

    def get_hinted_fields(self, datakey_name: str) -> Sequence[str]:
        return [datakey_name]
