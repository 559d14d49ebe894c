import random
import struct
import zipfile

import numpy as np
import pytest
from phasewatch.analysis import InputError
from phasewatch.storage.files import read_pattern

COBALT = 1.788996, 1.792835, 1.62083, 0.5
RANGES = [(20.0, 1.0, [100, 400, 900]), (21.5, 2.0, [3200, 5000])]
"""Each one's start, seconds a step and counts. The step is 0.5°."""


def block(size, *fields):
    content = bytearray(size)
    for at, layout, *values in fields:
        struct.pack_into(f"<{layout}", content, at, *values)
    return bytes(content)


def raw3(path, ranges=RANGES):
    parts = [block(712, (0, "7s", b"RAW1.01"), (8, "2I", 1, len(ranges)), (624, "4d", *COBALT))]
    for start, seconds, counts in ranges:
        fields = (0, "2I2d", 304, len(counts), start / 2, start), (176, "d", 0.5)
        parts.append(block(304, *fields, (192, "f", seconds), (252, "I", 4)))
        parts.append(np.array(counts, "<f4").tobytes())
    path.write_bytes(b"".join(parts))


def raw4(path, ranges=RANGES, kind=b"Locked Coupled"):
    parts = [block(61, (0, "7s", b"RAW4.00")), block(136, (0, "2I", 30, 136), (80, "4d", *COBALT))]
    for start, seconds, counts in ranges:
        steps = 72, "2dIf", start, 0.5, len(counts), seconds
        parts.append(block(160, (32, "24s", kind), steps, (136, "2I", 4, 92)))
        parts.append(block(92, (0, "3I24s", 50, 92, 1, b"2Theta"), (56, "d", start)))
        parts.append(np.array(counts, "<f4").tobytes())
    path.write_bytes(b"".join(parts))


def brml(path, ranges=RANGES):
    names = [f"Experiment0/RawData{number}.xml" for number in range(len(ranges))]
    listed = "".join(f"<string>{name}</string>" for name in names)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(
            "Experiment0/DataContainer.xml",
            f"<DataContainer><RawDataReferenceList>{listed}</RawDataReferenceList></DataContainer>",
        )
        for name, (start, seconds, counts) in zip(names, ranges, strict=True):
            rows = (f"<Datum>1,1,{start + at / 2},0,{n}</Datum>" for at, n in enumerate(counts))
            archive.writestr(
                name,
                f"""<RawData xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"><DataRoutes>
                <DataRoute RouteFlag="Measured">
                <ScanInformation><TimePerStep>{seconds}</TimePerStep></ScanInformation>
                {"".join(rows)}<DataViews>
                <RawDataView xsi:type="VaryingRawDataView" Start="2" Length="2"><Varying>
                <FieldDefinitions FieldName="TwoTheta" AxisId="TwoTheta"/>
                <FieldDefinitions FieldName="Theta" AxisId="Theta"/></Varying></RawDataView>
                <RawDataView xsi:type="RecordedRawDataView" Start="4" Length="1"/>
                </DataViews></DataRoute></DataRoutes><FixedInformation><Tube>
                <WaveLengthAlpha1 Value="{COBALT[0]}"/><WaveLengthAlpha2 Value="{COBALT[1]}"/>
                <WaveLengthRatio Value="0.5"/></Tube></FixedInformation></RawData>""",
            )


@pytest.mark.parametrize("write", [raw3, raw4, brml])
def test_ranges_are_joined_on_one_scale_with_the_tubes_lines(tmp_path, write):
    write(path := tmp_path / "scan.dat")
    pattern = read_pattern(path)
    angles = 2 * np.degrees(np.arcsin(pattern.q * COBALT[0] / (4 * np.pi)))
    np.testing.assert_allclose(angles, [20, 20.5, 21, 21.5, 22])
    np.testing.assert_allclose(pattern.intensity, [100, 400, 900, 1600, 2500])
    assert pattern.sigma[-1] == pytest.approx(np.sqrt(5000) / 2)
    assert (pattern.doublet, pattern.geometry) == ((COBALT[1], 0.5), "reflection")
    assert read_pattern(path, wavelength="CoKa1").doublet is None


@pytest.mark.parametrize("write", [raw3, raw4, brml])
def test_repeated_scans_are_not_taken_for_one(tmp_path, write):
    write(tmp_path / "a.raw", RANGES[:1] * 2)
    with pytest.raises(InputError, match="holds 2 scans"):
        read_pattern(tmp_path / "a.raw")


@pytest.mark.parametrize("write", [raw3, raw4, brml])
def test_a_damaged_file_is_read_or_refused(tmp_path, write):
    write(path := tmp_path / "a.raw")
    whole = path.read_bytes()
    path.write_bytes(whole[:-3])
    with pytest.raises(InputError):
        read_pattern(path)
    rng = random.Random(0)
    for _ in range(200):
        at = rng.randrange(len(whole))
        path.write_bytes(whole[:at] + rng.randbytes(4) + whole[at + rng.choice([4, 4, 9999]) :])
        try:
            assert (np.diff(read_pattern(path).q) > 0).all()
        except InputError as error:
            assert "\n" not in str(error)
