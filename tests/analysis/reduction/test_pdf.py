import csv

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from periodictable.cromermann import fxrayatq
from phasewatch.analysis import InputError, Pattern
from phasewatch.analysis.reduction import (
    BackgroundSettings,
    Integrator,
    PDFSettings,
    compute_pdf,
    parse_composition,
    subtract_background,
)
from phasewatch.storage.files import read_frame, read_pattern, read_pdf

Q = np.linspace(0.3, 25, 1200)


def dimer(q):
    return Pattern(
        q, fxrayatq("Ni", q) ** 2 * (1 + np.sinc(2.5 * q / np.pi) * np.exp(-q * q / 200))
    )


@given(st.integers(100, 2000), st.floats(0, 5), st.floats(0.003, 0.1))
def test_g_is_the_sine_transform_of_f(points, rmin, rstep):
    settings = PDFSettings(rmin=rmin, rmax=8, rstep=rstep)
    pdf = compute_pdf(dimer(np.linspace(0.3, 25, points)), "Ni", settings)
    direct = 2 / np.pi * np.sin(np.outer(pdf.r, pdf.q)) @ pdf.fq * (pdf.q[1] - pdf.q[0])
    np.testing.assert_allclose(pdf.g, direct, atol=1e-8)


def test_scale_slow_errors_gaps_and_an_uneven_grid_do_not_move_a_bond():
    plain = compute_pdf(dimer(Q), "Ni")
    assert plain.r[plain.g.argmax()] == pytest.approx(2.5, abs=0.01)
    q = np.geomspace(0.3, 25, 3000)
    spoilt = 1e4 * (dimer(q).intensity + 0.01 * q * fxrayatq("Ni", q) ** 2)
    spoilt[2000:2005] = spoilt[-5:] = np.nan
    other = compute_pdf(Pattern(q, spoilt), {"Ni": 4})
    assert np.corrcoef(plain.g[150:], other.g[150:])[0, 1] > 0.99


@pytest.mark.parametrize(
    ("pattern", "settings", "cause"),
    [
        (Pattern(10 * Q, np.ones(Q.size)), {}, "q_nm"),
        (Pattern(Q / 10, np.ones(Q.size)), {}, "unit"),
        (dimer(Q), {"qmax": 30}, "short of qmax"),
        (dimer(Q), {"qmin": 23.9}, "too few points"),
        (Pattern(Q, 0 * Q), {}, "zero throughout"),
        (Pattern(Q, np.nan * Q), {}, "0 points"),
    ],
)
def test_a_pattern_that_cannot_give_g_is_refused(pattern, settings, cause):
    with pytest.raises(InputError, match=cause):
        compute_pdf(pattern, "Ni", PDFSettings(**settings))


@pytest.mark.parametrize(
    ("given", "amounts"),
    [
        ("Ca(OH)2", {"Ca": 1, "O": 2, "H": 2}),
        ("C18.0H14.0", {"C": 18, "H": 14}),
        ("Pb 1 Ti 0,5 Zr0.5 O₃", {"Pb": 1, "Ti": 0.5, "Zr": 0.5, "O": 3}),
        ("CuSO4·5D2O", {"Cu": 1, "S": 1, "O": 9, "H": 10}),
        ("K3[Fe(CN)6]", {"K": 3, "Fe": 1, "C": 6, "N": 6}),
        ("Fe: 70%, Ga: 30%", {"Fe": 70, "Ga": 30}),
        ("70% Fe, 30% Ga", {"Fe": 70, "Ga": 30}),
        ("Fe1.0 Ga0.0", {"Fe": 1}),
        ({"TiO2": 2, "Ni": "1", "C": 0}, {"Ti": 2, "O": 4, "Ni": 1}),
    ],
)
def test_compositions_as_people_write_them(given, amounts):
    assert parse_composition(given) == amounts


@pytest.mark.parametrize(
    "given", ["", "nickel", "Xx2", "Ni(O", "(" * 400, "Fe 70 wt% Ga 30 wt%", {}, {"Ni": -1}, None]
)
def test_what_is_no_composition_is_refused(given):
    with pytest.raises(InputError, match="not a chemical formula"):
        parse_composition(given)


def test_the_pdfgetx3_references_are_matched(shared):
    folder = shared / "pdfgetx3"
    rows = list(csv.DictReader((folder / "references.csv").read_text().splitlines()))
    assert len(rows) == 14
    for row in rows:
        axis = ("2th_deg", 0.270793) if row["dataformat"] == "twotheta" else ()
        pattern = read_pattern(folder / row["input"], *axis)
        if row["background"]:
            blank = read_pattern(folder / row["background"], *axis)
            pattern = subtract_background(
                pattern, blank, BackgroundSettings(scale=row["scale"])
            ).pattern
        limits = {key: row[key] for key in ("qmin", "qmax", "qmaxinst", "rpoly")}
        ours, theirs = (
            compute_pdf(pattern, row["composition"], PDFSettings(**limits)),
            read_pdf(folder / row["gr"]),
        )
        r = np.arange(1.2, 20, 0.01)
        a, b = (np.interp(r, pdf.r, pdf.g) for pdf in (ours, theirs))
        assert np.corrcoef(a, b)[0, 1] >= 0.999, row["gr"]
        assert a @ b / (a @ a) == pytest.approx(1, abs=0.01)


def test_nickel_has_its_first_peak_at_2_49(shared):
    folder = shared / "frames" / "ni-xpd-light-dark"
    frame, dark = (read_frame(folder / f"Ni_{kind}_frame.tiff") for kind in ("light", "dark"))
    pattern = Integrator(folder / "calibration_for_detector.poni", frame.shape, 1500)(frame, dark)
    pdf = compute_pdf(pattern, "Ni")
    assert pdf.r[pdf.g[pdf.r < 3].argmax()] == pytest.approx(2.49, abs=0.02)
