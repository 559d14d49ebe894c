import fabio
import h5py
import hdf5plugin
import numpy as np
import pytest
import tifffile
from phasewatch.analysis import InputError
from phasewatch.storage.files import count_frames, iter_frames, read_dark, read_frame, read_mask

STACK = np.random.default_rng(0).integers(0, 60_000, (3, 40, 32), np.int32)


def write(path, frame):
    if path.suffix == ".tiff":
        tifffile.imwrite(path, frame)
    elif path.suffix == ".npy":
        np.save(path, frame)
    elif path.suffix == ".h5":
        with h5py.File(path, "w") as file:
            file.create_dataset("entry/instrument/det/data", data=frame, **hdf5plugin.Bitshuffle())
            file["entry/data/data"] = h5py.SoftLink("/entry/instrument/det/data")
            file["entry/instrument/det/pixel_mask"] = np.zeros(frame.shape[-2:])
    else:
        kind = fabio.cbfimage.CbfImage if path.suffix == ".cbf" else fabio.edfimage.EdfImage
        kind(data=frame).write(str(path))
    return path


@pytest.mark.parametrize("suffix", [".tiff", ".npy", ".h5", ".edf", ".cbf"])
def test_a_frame_is_read_and_a_truncated_one_refused(tmp_path, suffix):
    path = write(tmp_path / f"a{suffix}", STACK[0]).rename(tmp_path / f"é a{suffix}")
    np.testing.assert_array_equal(read_frame(path), STACK[0])
    whole = path.read_bytes()
    for size in (0, 6, len(whole) // 2, len(whole) * 9 // 10):
        path.write_bytes(whole[:size])
        with pytest.raises(InputError, match="truncated"):
            read_frame(path)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("suffix", [".tiff", ".npy", ".h5"])
@pytest.mark.parametrize("frames", [2, 3])
def test_a_stack_is_read_frame_by_frame(tmp_path, suffix, frames):
    path = write(tmp_path / f"a{suffix}", STACK[:frames])
    assert count_frames(path) == frames
    np.testing.assert_array_equal(list(iter_frames(path)), STACK[:frames])
    np.testing.assert_array_equal(read_frame(path, 1), STACK[1])
    with pytest.raises(InputError, match=f"holds {frames} frames"):
        read_frame(path)


def test_an_lzw_tiff_is_read(tmp_path):
    image = pytest.importorskip("PIL.Image").fromarray(STACK[0].astype(np.uint16))
    image.save(tmp_path / "a.tif", compression="tiff_lzw")
    np.testing.assert_array_equal(read_frame(tmp_path / "a.tif"), STACK[0])


def test_a_fit2d_mask_is_read(tmp_path):
    mask = STACK[0] > 50_000
    fabio.fit2dmaskimage.Fit2dMaskImage(data=mask.astype(np.uint8)).write(str(tmp_path / "a.msk"))
    np.testing.assert_array_equal(read_mask(tmp_path / "a.msk"), mask)


def test_an_eiger_master_file_joins_its_parts(tmp_path):
    with h5py.File(tmp_path / "master.h5", "w") as master:
        for number, part in enumerate([STACK[:2], STACK[2:]], 1):
            write(tmp_path / f"{number}.h5", part)
            link = h5py.ExternalLink(f"{number}.h5", "entry/data/data")
            master[f"entry/data/data_{number:06d}"] = link
    np.testing.assert_array_equal(list(iter_frames(tmp_path / "master.h5")), STACK)
    (tmp_path / "2.h5").unlink()
    with pytest.raises(InputError, match="data_000002, which is missing"):
        count_frames(tmp_path / "master.h5")


def test_two_detectors_in_a_file_need_a_choice(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["near"], file["far"] = STACK[:2]
    with pytest.raises(InputError, match="far, near"):
        read_frame(tmp_path / "a.h5")
    np.testing.assert_array_equal(read_frame(f"{tmp_path}/a.h5::/far"), STACK[1])


def test_a_huge_frame_is_refused_before_it_is_read(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("data", (10**6, 10**6), "u2", chunks=(100, 100))
    with pytest.raises(InputError, match="up to 40,000,000 pixels"):
        read_frame(tmp_path / "a.h5")


def test_real_compressed_stacks(shared):
    shapes = [
        frame.shape for path in sorted(shared.glob("frames/*/*.h5")) for frame in iter_frames(path)
    ]
    assert shapes == [(1065, 1030)] * 3 + [(1679, 1475)] * 2


def test_a_cbf_cut_anywhere_or_with_a_wrong_byte_is_refused(tmp_path):
    whole = write(tmp_path / "a.cbf", STACK[0]).read_bytes()
    for length in range(0, 1200, 37):
        (tmp_path / "a.cbf").write_bytes(whole[:length])
        with pytest.raises(InputError, match="truncated"):
            read_frame(tmp_path / "a.cbf")
    (tmp_path / "a.cbf").write_bytes(whole[:2000] + bytes([whole[2000] ^ 1]) + whole[2001:])
    with pytest.raises(InputError, match="checksum"):
        read_frame(tmp_path / "a.cbf")


def test_a_stack_of_darks_is_averaged(tmp_path):
    assert read_dark(write(tmp_path / "a.h5", STACK)) == pytest.approx(STACK.mean(axis=0))


def test_a_file_that_claims_endless_frames_is_refused(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("data", (10**9, 32, 32), "u2", chunks=(1, 32, 32))
    with pytest.raises(InputError, match="1,000,000,000 frames"):
        count_frames(tmp_path / "a.h5")
