"""Frames to files, laid out as EPICS areaDetector's TIFF and HDF5 plugins lay them out."""

import uuid
from pathlib import Path
from typing import Any

import numpy as np

DATASET = "/entry/data/data"


class TiffSeries:
    """A numbered TIFF file for each frame."""

    spec = "AD_TIFF"
    _template = "%s%s_%6.6d.tiff"

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.path = f"{folder}/"
        self._stem = uuid.uuid4().hex[:12]
        self.parameters: dict[str, Any] = {"template": self._template, "filename": self._stem}
        self.written = 0

    def write(self, frame: np.ndarray) -> None:
        import tifffile

        tifffile.imwrite(self._template % (self.path, self._stem, self.written), frame)
        self.written += 1

    def close(self) -> None:
        """Nothing stays open between frames."""


class Hdf5Stack:
    """One growing HDF5 dataset, which others can read while it is written (SWMR)."""

    spec = "AD_HDF5"

    def __init__(self, folder: Path, shape: tuple[int, ...], dtype: np.dtype) -> None:
        import h5py

        folder.mkdir(parents=True, exist_ok=True)
        self.path = str(folder / f"{uuid.uuid4().hex[:12]}.h5")
        self.parameters: dict[str, Any] = {}
        self.written = 0
        self._file = h5py.File(self.path, "w", libver="latest")
        self._frames = self._file.create_dataset(
            DATASET, (0, *shape), dtype, maxshape=(None, *shape), chunks=(1, *shape)
        )
        self._file.swmr_mode = True

    def write(self, frame: np.ndarray) -> None:
        self._frames.resize(self.written + 1, axis=0)
        self._frames[self.written] = frame
        self._frames.flush()
        self.written += 1

    def close(self) -> None:
        self._file.close()
