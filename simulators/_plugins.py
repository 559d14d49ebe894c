"""areaDetector's file plugins without an IOC. ophyd's own file-store classes make the documents."""

from pathlib import Path
from typing import Any

import numpy as np
from ophyd import Component, Device, Signal
from ophyd.areadetector.filestore_mixins import (
    FileStoreHDF5IterativeWrite,
    FileStoreHDF5SingleIterativeWrite,
    FileStoreTIFFIterativeWrite,
)

from ._writers import DATASET, Hdf5Stack


class _Records(Device):
    """The records that ophyd sets, and the names that an IOC makes of them."""

    array_counter = Component(Signal, value=0)
    auto_increment = Component(Signal, value="No")
    auto_save = Component(Signal, value="No")
    capture = Component(Signal, value=0)
    num_capture = Component(Signal, value=0)
    file_name = Component(Signal, value="")
    file_number = Component(Signal, value=0)
    file_path = Component(Signal, value="")
    file_path_exists = Component(Signal, value=1)
    file_template = Component(Signal, value="")
    file_write_mode = Component(Signal, value="Single")

    def next_file(self) -> Path:
        """The name of the next file, whose folder is made if need be."""
        number: Any = self.file_number.get()
        name = str(self.file_template.get()) % (
            f"{self.file_path.get()}/",
            self.file_name.get(),
            number,
        )
        self.file_number.put(number + 1)
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        return Path(name)


def _settings(folder: Path) -> dict[str, Any]:
    """ophyd passes the folder through strftime."""
    return {"name": "plugin", "write_path_template": str(folder.resolve()).replace("%", "%%")}


class TiffPlugin(FileStoreTIFFIterativeWrite, _Records):  # pyright: ignore
    """A numbered TIFF file for each frame."""

    def __init__(self, folder: Path, parent: Device) -> None:
        super().__init__(parent=parent, **_settings(folder))

    def write(self, frame: np.ndarray) -> None:
        import tifffile

        tifffile.imwrite(self.next_file(), frame)


class SingleHdf5Plugin(FileStoreHDF5SingleIterativeWrite, _Records):  # pyright: ignore
    """A numbered HDF5 file for each frame."""

    def __init__(self, folder: Path, parent: Device) -> None:
        super().__init__(parent=parent, **_settings(folder))

    def write(self, frame: np.ndarray) -> None:
        import h5py

        with h5py.File(self.next_file(), "w") as file:
            file[DATASET] = frame


class Hdf5Plugin(FileStoreHDF5IterativeWrite, _Records):  # pyright: ignore
    """One HDF5 file for all the frames, from when capturing starts until it stops."""

    def __init__(self, folder: Path, parent: Device) -> None:
        super().__init__(parent=parent, **_settings(folder))
        self._path = Path()
        self._stack: Hdf5Stack | None = None
        self.capture.subscribe(self._on_capture, run=False)

    def _on_capture(self, value: int, **_: Any) -> None:
        if value:
            self._path = self.next_file()
        elif self._stack is not None:
            self._stack.close()
            self._stack = None

    def write(self, frame: np.ndarray) -> None:
        self._stack = self._stack or Hdf5Stack(self._path, frame.shape, frame.dtype)
        self._stack.write(frame)


PLUGINS = {"tiff": TiffPlugin, "hdf5": Hdf5Plugin, "hdf5-single": SingleHdf5Plugin}
