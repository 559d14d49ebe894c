import fabio
import h5py
import hdf5plugin
import numpy as np
import pytest
import tifffile
from phasewatch.analysis import InputError
from phasewatch.analysis.reduction import Integrator, bad_pixel_marker, load_geometry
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


@pytest.mark.parametrize("options", [{"imagej": True}, {"photometric": "minisblack"}])
@pytest.mark.parametrize("byteorder", "<>")
def test_a_stack_that_lists_only_its_first_frame_is_read_whole(tmp_path, options, byteorder):
    path, stack = tmp_path / "a.tif", STACK.astype(np.uint16)
    tifffile.imwrite(path, stack, truncate=True, byteorder=byteorder, **options)
    np.testing.assert_array_equal(list(iter_frames(path)), stack)
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(InputError, match="truncated"):
        count_frames(path)


def test_a_dioptas_mask_is_turned_the_right_way_up(tmp_path):
    mask = STACK[0] > 50_000
    tifffile.imwrite(tmp_path / "a.mask", mask[::-1].astype(np.int8), compression="zlib")
    np.testing.assert_array_equal(read_mask(tmp_path / "a.mask"), mask)


@pytest.mark.parametrize("dtype", ["u2", "u4", "i4", "f4"])
@pytest.mark.parametrize("place", ["det/pixel_mask", "detector/detectorSpecific/pixel_mask"])
def test_a_files_own_mask_is_applied(tmp_path, dtype, place):
    flags = np.zeros((40, 32), np.uint32)
    flags[3, 4], flags[30, 20], flags[9, 9] = 8, 16, 2**31  # the last only says "interpolated"
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["entry/instrument/det/data"] = np.where(flags & 31, 60_000, 100).astype(dtype)[None]
        file[f"entry/instrument/{place}"] = flags
        file["entry/instrument/other/data"] = np.full((1, 40, 32), 7, dtype)
        file["entry/instrument/other/pixel_mask"] = np.eye(40, 32, dtype="u4")
    frame = read_frame(f"{tmp_path}/a.h5::/entry/instrument/det/data")
    assert (frame != 100).sum() == 2
    place = {"dist": 9, "poni1": 0, "poni2": 0, "pixel1": 1e-4, "pixel2": 1e-4, "wavelength": 1e-10}
    pattern = Integrator(load_geometry(place), frame.shape, 10)(frame)
    assert pattern.intensity == pytest.approx(100, rel=1e-4)


@pytest.fixture
def modules(tmp_path):
    """A virtual dataset of two modules, with two rows between them."""
    layout = h5py.VirtualLayout((3, 42, 32), np.int32)
    for name, start, part in [("top.h5", 0, STACK[:, :20]), ("low.h5", 22, STACK[:, 20:])]:
        write(tmp_path / name, part)
        layout[:, start : start + 20] = h5py.VirtualSource(name, "entry/data/data", part.shape)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_virtual_dataset("data", layout)
    return tmp_path / "a.h5"


def test_the_gaps_of_a_virtual_dataset_are_not_counts(modules):
    frame = read_frame(modules, 2)
    np.testing.assert_array_equal(np.delete(frame, [20, 21], axis=0), STACK[2])
    assert (frame[20:22] == bad_pixel_marker(frame.dtype)).all()


def test_a_virtual_datasets_missing_or_short_source_is_named(modules, tmp_path):
    write(tmp_path / "low.h5", STACK[:2, 20:])
    with pytest.raises(InputError, match=r"low\.h5.*ends early"):
        read_frame(modules, 2)
    (tmp_path / "low.h5").unlink()
    with pytest.raises(InputError, match=r"low\.h5, which is missing"):
        read_frame(modules, 0)


def test_frames_dealt_out_among_files_need_only_their_own(tmp_path):
    layout = h5py.VirtualLayout((6, 40, 32), np.int32)
    for number in range(2):
        layout[number::2] = h5py.VirtualSource(f"{number}.h5", "entry/data/data", STACK.shape)
    write(tmp_path / "0.h5", STACK)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_virtual_dataset("data", layout)
    np.testing.assert_array_equal(read_frame(tmp_path / "a.h5", 4), STACK[2])
    with pytest.raises(InputError, match=r"1\.h5"):
        read_frame(tmp_path / "a.h5", 3)


def test_a_mask_does_not_stand_in_for_frames_that_were_left_behind(tmp_path):
    with h5py.File(tmp_path / "a.nxs", "w") as file:
        file["entry/instrument/det/data"] = h5py.ExternalLink("frames.h5", "data")
        file["entry/instrument/det/pixel_mask"] = STACK[0]
    with pytest.raises(InputError, match=r"frames\.h5"):
        read_frame(tmp_path / "a.nxs")


@pytest.mark.parametrize("dtype", ["u1", "<u2", ">u2", "u4", "f8"])
@pytest.mark.parametrize("options", [{}, {"nelems": 64}, {"cname": "zstd"}, {"cname": "none"}])
def test_bitshuffled_frames_come_out_as_hdf5_gives_them(tmp_path, dtype, options):
    stack = np.random.default_rng(0).poisson(9, (2, 91, 103)).astype(dtype)  # no multiple of 8
    with h5py.File(tmp_path / "a.h5", "w") as file:
        filters = hdf5plugin.Bitshuffle(**options)
        file.create_dataset("data", data=stack, chunks=(1, 91, 103), **filters)
    np.testing.assert_array_equal(list(iter_frames(tmp_path / "a.h5")), stack)


def test_an_eigers_chunk_is_unpacked_outside_hdf5_and_a_damaged_one_refused(tmp_path, monkeypatch):
    frame = STACK[0, :39, :31]
    with h5py.File(tmp_path / "a.h5", "w") as file:
        filters = hdf5plugin.Bitshuffle(nelems=512)
        data = file.create_dataset("data", (9, 39, 31), "i4", chunks=(1, 39, 31), **filters)
        data[0] = frame
        _, chunk = data.id.read_direct_chunk((0, 0, 0))
        second = 16 + int.from_bytes(chunk[12:16])
        damaged = [
            chunk[:16] + bytes(len(chunk) - 16),
            b"\xff" + chunk[1:],
            chunk[:8] + bytes(4) + chunk[12:],
            chunk[:12] + b"\x7f" + chunk[13:],  # Such lengths crash bitshuffle itself.
            chunk[:second] + b"\x7f" + chunk[second + 1 :],
            chunk[: len(chunk) // 2],
            chunk[:-1],
            chunk[:5],
        ]
        for index, content in enumerate(damaged, 1):
            data.id.write_direct_chunk((index, 0, 0), content)
    monkeypatch.delattr(h5py.Dataset, "__getitem__")
    np.testing.assert_array_equal(read_frame(tmp_path / "a.h5", 0), frame)
    for index in range(1, 9):
        with pytest.raises(InputError, match="damaged"):
            read_frame(tmp_path / "a.h5", index)


@pytest.mark.parametrize("group", ["/", "/entry", "/entry/data", "/a/b/c/d"])
@pytest.mark.parametrize("outer", [(), (1,), (3,)])
def test_a_mask_beside_the_frames_may_be_one_for_all_or_for_each(tmp_path, group, outer):
    flags = np.random.default_rng(1).random((*outer, 40, 32)) < 0.01
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.require_group(group).update(data=STACK, pixel_mask=flags)
    expected = np.where(flags, bad_pixel_marker(STACK.dtype), STACK)
    np.testing.assert_array_equal(list(iter_frames(tmp_path / "a.h5")), expected)


@pytest.mark.parametrize("dtype", ["u2", "u4", "i4"])
def test_the_mean_of_a_stack_keeps_its_bad_pixels_bad(tmp_path, dtype):
    stack = np.full((2, 200, 32), 100, dtype)
    stack[1, 1, 4] = bad_pixel_marker(stack.dtype)
    mean = read_dark(write(tmp_path / "a.npy", stack))
    assert not np.isfinite(mean[1, 4]) and (mean == 100).sum() == mean.size - 1


def virtual(path, name, source, dataset):
    layout = h5py.VirtualLayout(STACK.shape, STACK.dtype)
    layout[:] = h5py.VirtualSource(source, dataset, STACK.shape)
    with h5py.File(path, "a") as file:
        file.create_virtual_dataset(name, layout)


@pytest.mark.parametrize("through", ["a link", "a virtual dataset"])
def test_a_missing_file_is_named_however_it_is_reached(tmp_path, through):
    if through == "a link":
        with h5py.File(tmp_path / "a.h5", "w") as file:
            file["part"] = h5py.ExternalLink("frames.h5", "entry/data/data")
        virtual(tmp_path / "a.h5", "data", ".", "part")
    else:
        virtual(tmp_path / "b.h5", "data", "frames.h5", "entry/data/data")
        virtual(tmp_path / "a.h5", "data", "b.h5", "data")
    write(tmp_path / "frames.h5", STACK)
    np.testing.assert_array_equal(read_frame(f"{tmp_path}/a.h5::data", 1), STACK[1])
    (tmp_path / "frames.h5").unlink()
    with pytest.raises(InputError, match=r"frames\.h5"):
        read_frame(f"{tmp_path}/a.h5::data", 1)


def test_a_source_counts_as_there_only_where_hdf5_looks_for_it(tmp_path):
    write(tmp_path / "frames.h5", STACK)
    virtual(tmp_path / "moved.h5", "data", "/old/disk/frames.h5", "entry/data/data")
    np.testing.assert_array_equal(read_frame(tmp_path / "moved.h5", 1), STACK[1])
    virtual(tmp_path / "flat.h5", "data", "raw/frames.h5", "entry/data/data")
    with pytest.raises(InputError, match=r"raw/frames\.h5, which is missing"):
        read_frame(tmp_path / "flat.h5", 1)
