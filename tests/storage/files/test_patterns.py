import dataclasses
import random
import zipfile
from itertools import product

import numpy as np
import pytest
from phasewatch.analysis import PDF, InputError, Pattern
from phasewatch.storage.files import (
    holds_pdf,
    make_pattern,
    q_unit,
    read_pattern,
    read_pdf,
    write_pattern,
    write_pdf,
)

ROWS = "1.5 100\n2.5 400\n3.5 900\n"
XRDML = """<?xml version="1.0"?>
<xrdMeasurements xmlns="http://www.xrdml.com/XRDMeasurement/2.1"><xrdMeasurement>
<usedWavelength><kAlpha1>1.5406</kAlpha1><kAlpha2>1.5444</kAlpha2>
<ratioKAlpha2KAlpha1>0.5</ratioKAlpha2KAlpha1></usedWavelength><scan><dataPoints>
<positions axis="2Theta"><startPosition>1.5</startPosition><endPosition>3.5</endPosition>
</positions><beamAttenuationFactors>1 1 9</beamAttenuationFactors><counts>100 400 100</counts>
</dataPoints></scan></xrdMeasurement></xrdMeasurements>"""
INSTRUMENTS = {
    "a.xrdml": XRDML,
    "old.xrdml": XRDML.replace("counts>", "intensities>").replace("400 100", "400 900"),
    "a.ras": '*RAS_HEADER_START\n*HW_XG_WAVE_LENGTH_ALPHA1 "1.5406"\n*MEAS_SCAN_AXIS_X "TwoTheta"\n'
    "*RAS_INT_START\n1.5 100 1\n2.5 400 1\n3.5 100 9\n*RAS_INT_END\n",
    "a.uxd": ";\n_WL1=1.5406\n_2THETACOUNTS\n" + ROWS,
    "ranges.uxd": ";\n_WL1=1.5406\n_STEPSIZE=1\n_START=1.5\n_STEPTIME=1\n_COUNTS\n100 400\n"
    "_START=3.5\n_STEPTIME=2\n_COUNTS\n1800\n",
    "std.raw": "wavelength=1.5406\nBANK 1 3 1 CONST 150 100 0 0\n     100 2   400     900       0",
    "esd.gsa": "wavelength=1.5406\nBANK 1 3 1 CONST 150 100 0 0 ESD\n"
    "     100      10400.0000      20     900      30\n",
    "a.fxye": "wavelength=1.5406\nBANK 1 3 3 CONS 150 100 0 0 FXYE\n"
    "150 100 1\n250 400 2\n350 900 3",
    "a.asc": "*TYPE = Raw\n*WAVE_LENGTH1 = 1.5406\n*SCAN_AXIS = 2theta/theta\n*BEGIN\n"
    "*START = 1.5\n*STEP = 1\n*COUNT = 3\n100, 400\n900\n*END\n*EOF\n",
    "title.gsa": "wavelength=1.5406\0\0\0\nBANK 1 3 1 CONST 150 100 0 0\n     100     400     900",
    "a.csv": "Wavelength,1.5406\nCounts,Pos. [°2Th.]\n900,3.5\n400,2.5\n100,1.5\n",
    "index.csv": "# Wavelength: 0.15406 nm\n,tth,I\n0,1.5,100\n1,2.5,400\n2,3.5,900\n",
}


def two_theta(pattern):
    return 2 * np.degrees(np.arcsin(pattern.q * pattern.wavelength / (4 * np.pi)))


def saved(folder, text, name="a.dat"):
    (folder / name).write_text(text, encoding="utf-8")
    return folder / name


@pytest.mark.parametrize("name", INSTRUMENTS)
def test_instrument_formats_give_the_same_pattern(tmp_path, name):
    pattern = read_pattern(saved(tmp_path, INSTRUMENTS[name], name))
    assert pattern.wavelength == pytest.approx(1.5406)
    np.testing.assert_allclose(two_theta(pattern), [1.5, 2.5, 3.5])
    np.testing.assert_allclose(pattern.intensity, [100, 400, 900])


@pytest.mark.parametrize(
    ("header", "first_q"),
    [
        ("# q_A^-1 I", 1.5),
        ("#  q_nm^-1  I", 0.15),
        ("Q (Å⁻¹)\tIntensity", 1.5),
        ("Q (1/nm)  I", 0.15),
        ("q/nm-1 I", 0.15),
        ("title\nQ (Inverse Angstroms)\nIntensity\n 3", 1.5),
        (r"#L Q($\AA^{-1}$)  I", 1.5),
        ("d (Å)  I", 2 * np.pi / 3.5),
    ],
)
def test_the_axis_is_taken_from_its_label(tmp_path, header, first_q):
    assert read_pattern(saved(tmp_path, f"{header}\n{ROWS}")).q[0] == pytest.approx(first_q)


@pytest.mark.parametrize(
    ("header", "option"),
    [
        ("", "--unit"),
        ("x y", "--unit"),
        ("Quartz sample", "--unit"),
        ("Q I", "q_nm"),
        ("2θ I", "--wavelength"),
    ],
)
def test_an_axis_is_never_guessed(tmp_path, header, option):
    with pytest.raises(InputError, match=option):
        read_pattern(saved(tmp_path, f"{header}\n{ROWS}", "a_q.chi"))


def test_what_the_file_states_wins_and_the_user_is_told(tmp_path, caplog):
    path = saved(tmp_path, f"# Wavelength: 2e-11 m\n# q_A^-1 I\n{ROWS}")
    pattern = read_pattern(path, "q_nm^-1", "Cu")
    assert (pattern.q[0], pattern.wavelength) == pytest.approx((1.5, 0.2))
    assert "instead of q_nm^-1" in caplog.text and "instead of 1.54" in caplog.text


@pytest.mark.parametrize(("low", "high"), [(1, 300), (7, 58)])
def test_inverse_nanometres_are_not_taken_for_inverse_angstroms(low, high):
    with pytest.raises(InputError, match="q_nm"):
        make_pattern(np.linspace(low, high, 50), np.ones(50), unit="q_A^-1")


@pytest.mark.parametrize(
    ("given", "doublet", "geometry"),
    [
        ("Cu", True, "reflection"),
        ("cu Kα", True, "reflection"),
        (1.5418, True, "reflection"),
        ("CuKa1", False, "reflection"),
        ("1.5406", False, "transmission"),
    ],
)
def test_an_anode_implies_its_doublet(given, doublet, geometry):
    pattern = make_pattern(np.array([20, 30]), np.ones(2), unit="2th_deg", wavelength=given)
    assert pattern.wavelength == pytest.approx(1.5406, abs=1e-4)
    assert (pattern.doublet is not None, pattern.geometry) == (doublet, geometry)


def test_a_third_column_is_sigma_only_if_it_can_be(tmp_path):
    sigma = read_pattern(saved(tmp_path, "1 100 10\n2 400 20\n2.5 900 30"), "q_A^-1").sigma
    np.testing.assert_array_equal(sigma, [10, 20, 30])
    assert read_pattern(saved(tmp_path, "1 100 98\n2 110 99\n2.5 900 99"), "q_A^-1").sigma is None


@pytest.mark.parametrize(
    ("suffix", "unit"),
    [(".xye", None), (".qye", None), *product([".xy", ".chi"], ["q_A^-1", "q_nm^-1", "2th_deg"])],
)
def test_a_written_pattern_reads_back_whole(tmp_path, suffix, unit):
    q, y = np.linspace(1, 5, 6), np.array([0, 1.5, np.nan, 3, 4, 0])
    pattern = Pattern(q, y, y / 2 + 1, 1.5406, (1.5444, 0.5), "grazing", frozenset({"dark"}), 77.5)
    write_pattern(tmp_path / f"a{suffix}", pattern, unit)
    back = read_pattern(tmp_path / f"a{suffix}")
    known = np.isfinite(back.intensity)
    np.testing.assert_allclose(back.q[known], q[np.isfinite(y)], rtol=1e-8)
    np.testing.assert_allclose(back.intensity[known], y[np.isfinite(y)])
    assert dataclasses.astuple(back)[3:] == dataclasses.astuple(pattern)[3:]
    if suffix in (".xye", ".qye"):
        np.testing.assert_allclose(back.sigma[known], pattern.sigma[np.isfinite(y)])


def test_a_written_pdf_reads_back_and_is_not_mistaken_for_a_pattern(tmp_path):
    r, q = np.linspace(0, 5, 11), np.linspace(1, 20, 5)
    pdf = PDF(r, np.sin(r), 1.0, 20.0, q, 2 * q, {"Ce": 1.0, "O": 2e-5})
    for suffix in (".gr", ".sq", ".fq"):
        write_pdf(tmp_path / f"a{suffix}", pdf, {"qmaxinst": 25, "inputfile": "a\n1 2"})
    back = read_pdf(tmp_path / "a.gr")
    np.testing.assert_allclose(back.g, pdf.g, atol=1e-8)
    assert (back.qmin, back.qmax, back.composition) == (1, 20, pdf.composition)
    assert (tmp_path / "a.sq").read_text().endswith("\n20 3\n")
    with pytest.raises(InputError, match="not G"):
        read_pdf(tmp_path / "a.fq")
    with pytest.raises(InputError, match="holds G"):
        read_pattern(tmp_path / "a.gr", "q_A^-1")


def test_an_archive_that_unpacks_too_large_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("phasewatch.storage.files._zipped.MAX_TEXT_BYTES", 1000)
    with zipfile.ZipFile(tmp_path / "a.rasx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("Data0/Profile0.txt", ROWS * 1000)
    with pytest.raises(InputError, match="unpacks to over"):
        read_pattern(tmp_path / "a.rasx")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", INSTRUMENTS)
def test_a_mangled_file_is_read_or_refused(tmp_path, name):
    rng = random.Random(0)
    for _ in range(150):
        text = INSTRUMENTS[name]
        at = rng.randrange(len(text))
        slip = rng.choice(["", "\n", "-", "0", "nan", "1e999", ",", '"', "9" * 30, text[:at]])
        path = saved(tmp_path, text[:at] + slip + text[at + rng.choice([0, 1, 5, 999]) :], name)
        try:
            pattern = read_pattern(path, "2th_deg", "Cu")
        except InputError as error:
            assert "\n" not in str(error)
        else:
            assert (np.diff(pattern.q) > 0).all() and pattern.q.shape == pattern.intensity.shape


@pytest.mark.parametrize(
    ("name", "points", "first", "wavelength", "stated"),
    [
        ("11BM_NAC.fxye", 59498, 0.5, 0.413909, True),
        ("FAP_gsas_std.XRA", 5753, 15.0, 1.5406, False),
        ("NIST660CBI.gsas", 8378, 15.0066, 1.5406, False),
        ("FeSb_19RBM.xy", 5086, 5.01436, 1.5406, False),
        ("bruker_BT86.UXD", 2374, 3.0, 1.5406, True),
        ("datalab_bmb.xye", 575, 0.5, 0.414581, True),
        ("datalab_evadiffract.xy", 28, 5.0001, 1.540593, True),
        ("datalab_mac.xye", 599, 0.0, 0.8, False),
        ("headerless.csv", 3048, 30.00313, 1.5406, False),
        ("nsls2_28ID2_LaB6_0.1814A.xy", 10007, 0.349857, 0.1814, False),
        ("panalytical_attenuator.xrdml", 1800, 26.025, 1.540598, True),
        ("panalytical_schema1.6.xrdml", 5027, 4.006565, 1.540598, True),
        ("pyfai_CeO2_Pilatus1M.xy", 1512, 0.010197, 0.4066, True),
        ("pyfai_Ni_q.chi", 1480, 0.145687, 0.1671, True),
        ("pyfai_integrated.dat", 5000, 0.006913, 0.1393, True),
        ("rigaku_Si.rasx", 2151, 8.5, 1.540593, True),
        ("rigaku_smartlab.ras", 3501, 25.0, 1.540593, True),
    ],
)
def test_real_files(shared, name, points, first, wavelength, stated):
    options = () if stated else ("2th_deg", wavelength)
    pattern = read_pattern(shared / "pattern-files" / name, *options)
    assert pattern.q.size == points
    assert pattern.wavelength == pytest.approx(wavelength)
    assert two_theta(pattern)[0] == pytest.approx(first, abs=1e-5)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("fit2d_LaB6_truncated.chi", "truncated"),
        ("11BM_NAC.prm", "instrument file"),
        ("headerless_q.chi", "--unit"),
    ],
)
def test_real_files_that_cannot_be_read(shared, name, cause):
    with pytest.raises(InputError, match=cause):
        read_pattern(shared / "pattern-files" / name)


def test_the_mixtures_are_copper_doublets_in_reflection(shared):
    paths = list(shared.glob("mixtures/*/patterns/*"))
    assert len(paths) == 117
    for path in paths:
        pattern = read_pattern(path, *(() if path.suffix == ".xrdml" else ("2th_deg", "Cu")))
        assert pattern.geometry == "reflection"
        assert pattern.doublet == pytest.approx((1.5444, 0.5), abs=1e-4)
        assert (pattern.sigma is not None) == (path.suffix == ".xrdml")


def test_a_huge_mark_for_a_missing_value_is_no_intensity(tmp_path):
    (tmp_path / "a.xy").write_text("1 5.5\n2 -1.7e38\n3 6.5\n")
    assert np.isnan(read_pattern(tmp_path / "a.xy", "q_A^-1").intensity).tolist() == [0, 1, 0]


def test_g_before_r_is_read_by_its_name_or_refused(tmp_path):
    rows = "0.5,1\n-0.25,2\n0.75,3\n"
    (tmp_path / "a.csv").write_text("G,r\n" + rows)
    pdf = read_pdf(tmp_path / "a.csv")
    assert (pdf.r.tolist(), pdf.g.tolist()) == ([1, 2, 3], [0.5, -0.25, 0.75])
    (tmp_path / "a.csv").write_text(rows)
    with pytest.raises(InputError, match="put r first"):
        read_pdf(tmp_path / "a.csv")


def test_an_xye_is_in_two_theta_or_begins_with_a_line_that_gsas_refuses(tmp_path):
    path, pattern = tmp_path / "a.xye", Pattern(np.array([1.0, 2.0]), np.ones(2), wavelength=np.pi)
    write_pattern(path, pattern)
    assert path.read_text().endswith("\n60 1\n")
    for wavelength, unit in [(None, None), (np.pi, "q_A^-1")]:
        write_pattern(path, dataclasses.replace(pattern, wavelength=wavelength), unit)
        assert path.read_text().startswith(" # This file holds Q")
        assert np.loadtxt(path)[:, 0].tolist() == read_pattern(path).q.tolist() == [1, 2]


def test_headers_say_to_gsas_what_it_looks_for(tmp_path):
    """It takes a comment with a q for an axis in Q, and that line's second word for λ."""
    made = frozenset({"dark", "flat", "solid_angle", "polarisation", "sensor", "background"})
    pattern = Pattern(np.array([1.0, 2.0]), np.ones(2), None, 0.25, None, "reflection", made, 300.0)
    write_pattern(tmp_path / "a.xye", pattern)
    write_pattern(tmp_path / "a.qye", pattern)
    assert "q" not in (tmp_path / "a.xye").read_text()
    lines = (tmp_path / "a.qye").read_text().splitlines()
    assert next(line for line in lines if "q" in line).split()[1] == "0.25"
    assert "# Temp (K) = 300" in lines


def test_an_xye_in_q_from_an_earlier_release_still_reads_as_q(tmp_path):
    record = (
        '{"format_version": 1, "unit": "q_A^-1", "wavelength": 0.2, "doublet": null, '
        '"geometry": "transmission", "corrections": []}'
    )
    text = f"# phasewatch pattern {record}\n# q_A^-1  I\n{ROWS}"
    assert read_pattern(saved(tmp_path, text, "a.xye")).q.tolist() == [1.5, 2.5, 3.5]


@pytest.mark.parametrize(
    ("name", "header", "kelvin"),
    [
        ("a_500K.xy", "# Temp (K) =   98.89 ", 98.89),
        ("a.xy", "# Temperature: 25 °C", 298.15),
        ("a.xy", "# sample temperature [degC] = -20,5", 252.65),
        ("a.xy", "# T = 4.2 K", 4.2),
        ("a.xy", "# Temperature = 300", None),
        ("a.xy", "# Temp (K) = 0", None),
        ("a.xy", "# Detector temperature = 25 C\n# temp rate = 5 K/min", None),
        ("BTO_150K.xy", "", 150),
        ("scan001_25C.xy", "", 298.15),
        ("ramp2_000_T030.00C_q.xy", "", 303.15),
        ("a_T5C.xy", "", 278.15),
        ("Fe3C.xy", "", None),
        ("LFP_2C.xy", "", None),
        ("LMO_calcined_800C.xy", "", None),
        ("LMO_900C_12h.xy", "", None),
        ("a_25C_to_300C.xy", "", None),
    ],
)
def test_the_temperature_comes_from_the_header_or_a_name_that_is_clear(
    tmp_path, name, header, kelvin
):
    pattern = read_pattern(saved(tmp_path, f"{header}\n{ROWS}", name), "q_A^-1")
    assert pattern.temperature == pytest.approx(kelvin)


def test_a_furnaces_log_gives_the_temperature(tmp_path):
    log = (
        '</dataPoints><nonAmbientPoints type="Temperature" unit="K">'
        "<nonAmbientValues>572 574</nonAmbientValues></nonAmbientPoints>"
    )
    assert read_pattern(saved(tmp_path, XRDML.replace("</dataPoints>", log))).temperature == 573


@pytest.mark.parametrize("filler", [0, -1])
@pytest.mark.parametrize("whole", [False, True])
def test_empty_bins_inside_a_pattern_are_not_intensities(tmp_path, filler, whole):
    q = np.linspace(1, 9, 400)
    y = np.random.default_rng(0).normal(900 / np.sqrt(q), 9).round(0 if whole else 3)
    gaps = np.isin(np.arange(400), [0, 1, 50, *range(200, 230), 399])
    np.savetxt(tmp_path / "a.xy", np.c_[q, np.where(gaps, filler, y)])
    read = read_pattern(tmp_path / "a.xy", "q_A^-1").intensity
    np.testing.assert_allclose(read, np.where(gaps, np.nan, y))


def test_zeros_that_a_pattern_comes_down_to_are_real():
    q = np.linspace(1, 9, 4000)
    rng = np.random.default_rng(0)
    peaks = 50 * np.sin(3 * q) ** 40
    for y in (rng.poisson(peaks + 1.0), np.maximum(peaks + rng.normal(0, 1, q.size), 0)):
        read = make_pattern(q, y, unit="q_A^-1").intensity
        assert np.isnan(read).sum() < 0.005 * (y == 0).sum()


@pytest.mark.parametrize("name", ["a.ras", "a.asc", "a.txt"])
def test_rigaku_files_from_a_japanese_windows(tmp_path, name):
    text = INSTRUMENTS.get(name, "試料\nWavelength 1.5406\nTwoTheta\t強度\n" + ROWS)
    text = text.replace("TwoTheta", "2θ/θ").replace("2theta/theta", "2θ/θ")
    (tmp_path / name).write_bytes(text.replace("\n", "\r\n").encode("cp932"))
    np.testing.assert_allclose(two_theta(read_pattern(tmp_path / name)), [1.5, 2.5, 3.5])


def test_nuls_among_the_rows_are_damage(tmp_path):
    with pytest.raises(InputError, match="binary"):
        read_pattern(saved(tmp_path, f"title\n{ROWS}4\0\0\0.5 1\n5.5 1\n"), "q_A^-1")


@pytest.mark.parametrize("across", [1, 8, 10])
@pytest.mark.parametrize("top", ["10.0 0.05 12.2", "! Si\n  10.000   0.050  12.200  Si, 300 s"])
def test_fullprofs_free_format(tmp_path, across, top):
    counts = np.arange(100, 145)
    rows = [" ".join(f"{n}." for n in counts[at : at + across]) for at in range(0, 45, across)]
    pattern = read_pattern(saved(tmp_path, "\n".join([top, *rows])), wavelength="Cu")
    np.testing.assert_allclose(two_theta(pattern), 10 + 0.05 * np.arange(45))
    np.testing.assert_array_equal(pattern.intensity, counts)
    if across > 1:
        with pytest.raises(InputError, match="truncated"):
            read_pattern(saved(tmp_path, "\n".join([top, *rows[:-1]])), wavelength="Cu")


def test_a_table_in_the_header_of_g_is_passed_over(tmp_path):
    header = "bank angle low high\n1 40 1 20\n2 90 2 30\nhistory\n## Qmin=0.8 Qmax=31\n"
    text = header + "##### start data\n#L r G dr dG\n0.1 5 0 1\n0.2 7 0 1\n"
    pdf = read_pdf(saved(tmp_path, text, "a.gr"))
    assert (pdf.r.tolist(), pdf.g.tolist(), pdf.qmin, pdf.qmax) == ([0.1, 0.2], [5, 7], 0.8, 31)


def test_a_data_keys_unit_of_q_is_understood_or_named():
    for text in ["1 / nanometer", "nm**-1", "nm⁻¹", "q_nm^-1", "1/nm", "inverse nanometres"]:
        assert q_unit(text) == "q_nm^-1"
    for text in [None, "", "1/angstrom", "Å⁻¹", "A^-1", "q_A^-1", "1 / Å", r"$\AA^{-1}$", "invA"]:
        assert q_unit(text) == "q_A^-1"
    for text in ["deg", "nm", "1/m", "1/pm", "angstrom"]:
        with pytest.raises(InputError, match=repr(text)):
            q_unit(text)


def test_g_is_told_from_a_pattern_by_more_than_its_suffix(tmp_path):
    for header in ["outputtype = gr", r"#L r($\AA$)  G($\AA^{-2}$)", "r,G", "# r (Å)\tG(r)"]:
        assert holds_pdf(saved(tmp_path, f"{header}\n{ROWS}"))
    for header in ["", "# q_A^-1 I", "outputtype = iq", "# R = 240 mm, G = 2", "run 5 G"]:
        assert not holds_pdf(saved(tmp_path, f"{header}\n{ROWS}"))


def test_a_gsas_layout_is_the_first_word_of_its_line_and_never_guessed(tmp_path):
    rows = "".join(f"{value:8.1f}" for value in (100, 10, 400, 20, 900, 30))
    path = tmp_path / "a.gsas"
    path.write_text(f"title\nBANK 1 3 1 CONS 2000 2 0 0 esd run 12\n{rows}\n")
    assert read_pattern(path, wavelength="Cu").intensity.tolist() == [100, 400, 900]
    path.write_text(f"title\nBANK 1 3 1 CONS 2000 2 0 0 E5D\n{rows}\n")
    with pytest.raises(InputError, match="E5D layout"):
        read_pattern(path, wavelength="Cu")
