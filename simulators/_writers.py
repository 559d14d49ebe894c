"""One growing HDF5 file, laid out as EPICS areaDetector's plugin lays it out."""

from pathlib import Path

import numpy as np

DATASET = "/entry/data/data"


class Hdf5Stack:
    """One growing HDF5 dataset, which others can read while it is written (SWMR)."""

    def __init__(self, path: Path, shape: tuple[int, ...], dtype: np.dtype) -> None:
        import h5py

        path.parent.mkdir(parents=True, exist_ok=True)
        self.path = path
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
