"""Each resource spec against area-detector-handlers, and files that are still being written."""

import subprocess
import sys
from contextlib import closing
from pathlib import Path, PureWindowsPath

import fabio
import h5py
import hdf5plugin
import numpy as np
import pytest
import tifffile
from area_detector_handlers import eiger, handlers
from ophyd_async.core import PathInfo
from phasewatch.analysis import InputError
from phasewatch.storage.files import (
    FrameAddress,
    FrameReader,
    datum_frames,
    mapped_path,
    stream_frames,
)


def image(number):
    return np.full((20, 30), number, "i4")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("frames")
    for number in range(8):
        fabio.cbfimage.CbfImage(data=image(number)).write(str(folder / f"a_{number:06d}.cbf"))
        tifffile.imwrite(folder / f"a_{number:06d}.tiff", image(number))
        with h5py.File(folder / f"a_{number:06d}.h5", "w") as file:
            file["entry/data/data"] = image(number)
    with h5py.File(folder / "a.h5", "w") as file:
        file["entry/data/data"] = [image(number) for number in range(8)]
        file["entry/instrument/detector/data"] = [image(-number) for number in range(8)]
    for trigger in (1, 2, 3):
        with h5py.File(folder / f"a_{trigger}_master.h5", "w") as master:
            for part in (1, 2):
                name = f"a_{trigger}_data_{part:06d}.h5"
                with h5py.File(folder / name, "w") as file:
                    file["entry/data/data"] = [image(10 * trigger + part)]
                master[f"entry/data/data_{part:06d}"] = h5py.ExternalLink(name, "entry/data/data")
            for name in eiger.EigerHandler.EIGER_MD_LAYOUT.values():
                master[name] = 1.0
    return folder


@pytest.fixture
def reader():
    with closing(FrameReader()) as reader:
        yield reader


def series(suffix, **options):
    return {"template": f"%s%s_%6.6d.{suffix}", "filename": "a", **options}


@pytest.mark.parametrize(
    ("spec", "handler", "path", "options"),
    [
        ("AD_TIFF", handlers.AreaDetectorTiffHandler, ".", series("tiff", frame_per_point=2)),
        ("AD_CBF", handlers.PilatusCBFHandler, ".", series("cbf")),
        ("AD_HDF5", handlers.AreaDetectorHDF5Handler, "a.h5", {"frame_per_point": 2}),
        ("TPX_HDF5", handlers.TimepixHDF5Handler, "a.h5", {}),
        (
            "AD_HDF5_SINGLE",
            handlers.AreaDetectorHDF5SingleHandler,
            ".",
            series("h5", frame_per_point=2),
        ),
        ("AD_EIGER", eiger.EigerHandler, "a", {"frame_per_point": 1}),
        ("AD_EIGER2", eiger.EigerHandler, "a", {"images_per_file": 1}),
    ],
)
def test_a_spec_gives_the_frames_that_its_handler_does(
    folder, reader, spec, handler, path, options
):
    resource = {"spec": spec, "root": str(folder), "resource_path": path}
    theirs = handler(str(folder / path), **options)
    for point in range(3):
        datum = {"seq_id": point + 1} if "EIGER" in spec else {"point_number": point}
        expected = np.asarray(theirs(**datum)).reshape(-1, 20, 30)
        addresses = datum_frames(resource | {"resource_kwargs": options}, {"datum_kwargs": datum})
        ours = [reader.read(Path(address.path), address) for address in addresses]
        np.testing.assert_array_equal(ours, expected, strict=True)
    getattr(theirs, "close", list)()


def test_a_pilatus_series_starts_at_its_initial_number():
    options = series("cbf", initial_number=0, frame_per_point=2)
    resource = {"spec": "AD_CBF", "resource_path": "/d", "resource_kwargs": options}
    addresses = datum_frames(resource, {"datum_kwargs": {"point_number": 1}})
    assert [address.path for address in addresses] == ["/d/a_000002.cbf", "/d/a_000003.cbf"]


def test_an_eiger_file_that_is_not_there_yet_has_the_declared_frames(tmp_path):
    resource = {"spec": "AD_EIGER2", "resource_path": f"{tmp_path}/a", "resource_kwargs": {}}
    addresses = datum_frames(resource, {"datum_kwargs": {"seq_id": 4}}, per_event=3)
    assert addresses == [FrameAddress(f"{tmp_path}/a_4_master.h5", None, n) for n in range(3)]
    assert addresses[0].grows


@pytest.mark.parametrize(
    ("written", "there"),
    [
        (r"G:\data\pe1", r"G:\data"),
        (r"G:\data\pe1", "g:/Data/"),
        (r"G:\pe1", "G:"),
        (r"\\server\share\pe1", r"\\server\share"),
    ],
)
def test_a_windows_iocs_paths_are_mapped(written, there):
    path = PureWindowsPath(written)
    uri = PathInfo(directory_path=path, filename="a").directory_uri + "a.h5"
    streamed = {"uri": uri, "mimetype": "application/x-hdf5", "parameters": {"dataset": "/x"}}
    addresses = stream_frames(streamed, 0, 1)
    for root, rest in [(path.anchor, path.relative_to(path.anchor)), ("/", path), ("", path)]:
        resource = {"spec": "AD_HDF5", "root": root, "resource_path": rf"{rest}\a.h5"}
        addresses += datum_frames(resource | {"resource_kwargs": {}}, {"datum_kwargs": {}})
    found = {mapped_path(address.path, {there: Path("/mnt")}) for address in addresses}
    assert found == {Path("/mnt/pe1/a.h5")}


def test_a_detector_can_reopen_a_file_that_is_being_read(tmp_path, reader):
    append = (
        "import h5py, sys\n"
        "with h5py.File(sys.argv[1], 'a') as file:\n"
        "    file['data'].resize(2, 0)\n"
        "    file['data'][1] = 8"
    )
    with h5py.File(path := tmp_path / "a.h5", "w") as file:
        file.create_dataset("data", data=[image(7)], maxshape=(None, 20, 30))
    assert reader.read(path, FrameAddress("", "data", 0)).mean() == 7
    subprocess.run([sys.executable, "-c", append, path], check=True)
    assert reader.read(path, FrameAddress("", "data", 1)).mean() == 8


def test_so_can_one_in_the_same_process(tmp_path, reader):
    for number in range(3):
        with h5py.File(path := tmp_path / "a.h5", "a") as file:
            data = file.require_dataset("data", (0, 20, 30), "i4", maxshape=(None, 20, 30))
            data.resize(number + 1, 0)
            data[number] = number
        assert reader.read(path, FrameAddress("", "data", number)).mean() == number


def test_a_replaced_file_is_not_read_through_its_old_handle(tmp_path, reader):
    for number in (1, 2):
        with h5py.File(tmp_path / "new.h5", "w") as file:
            file["data"] = [image(number)]
        path = (tmp_path / "new.h5").replace(tmp_path / "a.h5")
        assert reader.read(path, FrameAddress("", "data", 0)).mean() == number


@pytest.mark.parametrize(
    "layout", [{"chunks": (1, 10, 30)}, {"chunks": (1, 20, 30), **hdf5plugin.Bitshuffle()}]
)
def test_room_for_a_frame_is_not_a_frame(tmp_path, reader, layout):
    with h5py.File(path := tmp_path / "a.h5", "w") as file:
        file.create_dataset("data", (5, 20, 30), "i4", **layout)[:2] = [image(7), image(0)]
    assert reader.read(path, FrameAddress("", "data", 0)).mean() == 7
    assert reader.read(path, FrameAddress("", "data", 1)).mean() == 0
    with pytest.raises(InputError, match="never written"):
        reader.read(path, FrameAddress("", "data", 2))
