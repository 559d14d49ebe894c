"""What a full refinement is given is what the fit ended with."""

import math
from dataclasses import replace

import gemmi
import numpy as np
import pytest
from phasewatch.analysis import InputError, Pattern
from phasewatch.analysis.phases import PhaseSettings, read_cif, simulate_pattern
from phasewatch.cli import app
from phasewatch.storage.exports import write_handover
from phasewatch.storage.files import read_pattern, write_pattern
from phasewatch.workflows.export import export
from phasewatch.workflows.identify import identify
from typer.testing import CliRunner

from tests.analysis.phases.cifs import write_oxides
from tests.storage.runs.test_runs import in_full
from tests.viewer.stored import WAVELENGTH, Q, oxidation, peaks, store_run


@pytest.fixture
def results(tmp_path):
    """Ni and NiO, of which only NiO has atoms."""
    (oxide,) = read_cif(write_oxides(tmp_path / "cifs", Ni=4.177) / "NiO.cif")
    done = []
    for result in map(in_full, oxidation(6)):
        found = [
            replace(p, structure=oxide) if "O" in p.formula else p for p in result.phases.phases
        ]
        done.append(replace(result, phases=replace(result.phases, phases=tuple(found))))
    return done


def instrument(path):
    title, *lines = path.read_text().splitlines()
    assert title.startswith("#GSAS-II")
    return dict(line.split(":") for line in lines)


def fwhm_in_q(values, q):
    """By GSAS-II's formula for a Gaussian peak."""
    wavelength = float(values.get("Lam") or values["Lam1"])
    theta = math.asin(q * wavelength / (4 * math.pi))
    u, v, w = (float(values[name]) for name in "UVW")
    degrees = 2.35482 * math.sqrt(u * math.tan(theta) ** 2 + v * math.tan(theta) + w) / 100
    return 2 * math.pi * math.cos(theta) * math.radians(degrees) / wavelength


def test_a_stored_frame_is_handed_over(client, results, tmp_path):
    store_run(client, results)
    files = export(client, folder=tmp_path, formats=["rietveld"], frames=slice(3, 4))
    (xye,), (fit,), (parts,), (ticks,), (cif,), (instprm,) = (
        files[kind] for kind in ("xye", "fit", "parts", "ticks", "cif", "instprm")
    )
    assert read_pattern(xye).temperature == 330
    q, observed, fitted, residual = np.loadtxt(fit).T
    assert q == pytest.approx(Q) and residual == pytest.approx(observed - fitted, abs=1e-3)
    *_, background, metal, oxide = np.loadtxt(parts).T
    assert background + metal + oxide == pytest.approx(fitted, abs=1e-3)
    assert oxide == pytest.approx(0.5 * peaks(4.18), abs=1e-3)
    assert "# phase 2: NiO_test" in parts.read_text()

    d = 4.18 / math.sqrt(3)
    angle = 2 * math.degrees(math.asin(WAVELENGTH / 2 / d))
    assert np.loadtxt(ticks)[3] == pytest.approx([2, 1, 1, 1, d, 2 * math.pi / d, angle], abs=1e-4)
    assert cif.name.endswith("_00003_2_NiO.cif")
    given, refined = (gemmi.read_small_structure(str(p)) for p in (tmp_path / "cifs/NiO.cif", cif))
    assert refined.cell.a == 4.18 and len(refined.get_all_unit_cell_sites()) == 8
    assert [site.label for site in refined.sites] == [site.label for site in given.sites]
    assert float(instrument(instprm)["Lam"]) == WAVELENGTH

    for path in (xye, fit, parts, ticks, instprm):
        path.unlink()
    with pytest.raises(InputError, match=r"NiO\.cif exists"):
        export(client, folder=tmp_path, formats=["rietveld"])
    assert list(cif.parent.iterdir()) == [cif]


def test_a_run_without_atoms_gives_the_rest_and_says_why(client, tmp_path):
    store_run(client, oxidation(2))
    with pytest.raises(InputError, match=r"stored with its atoms.*no \.cif"):
        export(client, folder=tmp_path, formats=["cif"])
    assert export(client, folder=tmp_path, formats=["rietveld"]).keys() == {
        *("xye", "fit", "parts", "ticks", "instprm")
    }


@pytest.mark.parametrize("frames", ["a", "1:2:0", "1:2:3:4"])
def test_frames_that_are_no_range_are_refused(frames):
    done = CliRunner().invoke(app, ["export", "--frames", frames])
    assert "names no frames" in str(done.exception)


def test_the_instrument_file_has_the_widths_lines_and_polarisation(results, tmp_path):
    tube = replace(results[0].pattern, wavelength=1.5406, doublet=(1.5444, 0.5))
    record = {"analysis": {"phases": {"instrument_fwhm": 0.008}}}
    result = replace(results[0], pattern=replace(tube, geometry="reflection"))
    values = instrument(*write_handover(tmp_path / "a", result, record, formats=["instprm"]))
    assert [fwhm_in_q(values, q) for q in (1, 7)] == pytest.approx([0.008] * 2, rel=1e-4)
    assert [values[key] for key in ("Lam1", "Lam2", "I(L2)/I(L1)", "Polariz.", "Diff-type")] == [
        *("1.5406", "1.5444", "0.5", "0.5", "Bragg-Brentano")
    ]
    corrected = replace(results[0].pattern, corrections=frozenset({"polarisation"}))
    result = replace(result, pattern=corrected)
    assert (
        instrument(*write_handover(tmp_path / "b", result, formats=["instprm"]))["Polariz."]
        == "1.0"
    )


def test_a_file_is_identified_less_its_empty_cell_and_handed_over(tmp_path):
    random = np.random.default_rng(0)
    q = np.linspace(1.5, 6, 1500)
    cell = 500 + 3000 * np.exp(-(((q - 2.2) / 0.03) ** 2)) + 900 * np.exp(-((q - 2) ** 2))
    counts = random.poisson(cell + 3000 * simulate_pattern(q, {"NiO": 1}, wavelength=0.5))
    for name, values in [("a.xy", counts), ("cell.xy", random.poisson(10 * cell))]:
        write_pattern(tmp_path / name, Pattern(q, values.astype(float), wavelength=0.5))
    settings = PhaseSettings(model=str(write_oxides(tmp_path / "cifs", Ni=4.16)))
    options = {"background": tmp_path / "cell.xy", "curves": tmp_path / "out"}
    ((_, result),) = identify([tmp_path / "a.xy"], settings, **options)
    assert result.pattern.subtracted == pytest.approx(cell, rel=0.1)
    (phase,) = result.phases.phases
    assert not result.phases.unknown_phase
    assert np.loadtxt(tmp_path / "out" / "a.xy.ticks")[0, 4] == pytest.approx(
        phase.cell[0] / math.sqrt(3), abs=1e-4
    )
    refined = gemmi.read_small_structure(str(tmp_path / "out" / "a.xy_1_NiO.cif"))
    assert refined.cell.a == pytest.approx(phase.cell[0], abs=1e-3)
    assert refined.cell.a != pytest.approx(4.16, abs=2e-3)
