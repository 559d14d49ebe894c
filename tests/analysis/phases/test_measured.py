"""The public measurements. The labels only score."""

import csv

import numpy as np
import pytest
from phasewatch.analysis import Integrator
from phasewatch.analysis.phases import (
    Library,
    PhaseFinder,
    PhaseSettings,
    load_library,
    save_bundle,
)
from phasewatch.analysis.reduction import load_geometry
from phasewatch.storage.files import read_frame, read_pattern


def mixtures(shared, name):
    folder = shared / "mixtures" / name
    for row in csv.DictReader((folder / "labels.csv").read_text().splitlines()):
        weights = [float(w) for w in row["weight_fractions"].split(";") if w]
        yield read_pattern(folder / row["file"], "2th_deg", "Cu"), row["phases"].split(";"), weights


def formulae(result):
    return {phase.formula for phase in result.phases}


def test_the_round_robin_is_weighed_down_to_one_percent(finder, shared):
    errors = []
    for pattern, phases, weights in mixtures(shared, "iucr-qarr"):
        result = finder(pattern)
        found = {phase.formula: phase.weight_fraction for phase in result.phases}
        assert (found.keys(), result.unknown_phase) == ({*phases}, False)
        errors += [abs(found[p] - w) for p, w in zip(phases, weights, strict=True) if w < 1]
    assert np.mean(errors) < 0.01
    assert max(errors) < 0.03


def test_weighed_mixtures_give_their_exact_sets(finder, shared):
    results = [(finder(pattern), phases) for pattern, phases, _ in mixtures(shared, "dara-weighed")]
    assert sum(formulae(result) == {*phases} for result, phases in results) >= 39
    assert sum(result.unknown_phase for result, _ in results) <= 2


def test_faulted_and_fluorescing_mixtures_are_named(finder, shared):
    pairs = [(formulae(finder(p)), {*phases}) for p, phases, _ in mixtures(shared, "autoxrd")]
    assert 2 * sum(len(a & b) for a, b in pairs) / sum(len(a) + len(b) for a, b in pairs) >= 0.93


def test_a_main_phase_that_is_not_offered_is_unknown(shared, tmp_path):
    flags, library = [], load_library("common-powders")
    for pattern, phases, weights in list(mixtures(shared, "dara-weighed"))[::2]:
        main = phases[np.argmax(weights)]
        others = [variants for variants in library.classes if variants[0].formula != main]
        save_bundle(Library(others), b"", tmp_path)
        result = PhaseFinder(PhaseSettings(model=str(tmp_path)))(pattern)
        assert formulae(result) <= {*phases}
        flags.append(result.unknown_phase)
    assert np.mean(flags) >= 0.9


@pytest.mark.parametrize(
    ("folder", "light", "dark", "poni", "formula"),
    [
        ("ni-xpd-light-dark", "Ni_light*", "Ni_dark*", "calib*", "Ni"),
        ("ni-xpd-2017", "*.tiff", None, "refined.poni", "Ni"),
        ("ceo2-pilatus1m", "*.tiff", None, "orientation2.poni", "CeO2"),
    ],
)
def test_calibrant_frames_hold_just_their_calibrant(
    finder, shared, folder, light, dark, poni, formula
):
    def file(pattern):
        return next((shared / "frames" / folder).glob(pattern))

    frame = read_frame(file(light))
    integrate = Integrator(load_geometry(file(poni)), frame.shape, 1500)
    result = finder(integrate(frame, dark and read_frame(file(dark))))
    assert (formulae(result), result.unknown_phase) == ({formula}, False)


@pytest.mark.parametrize(
    ("file", "unit"),
    [
        ("ni-kapton/kapton.chi", "q_A^-1"),
        ("tio2-ito-glass-microwave/glass.chi", "q_nm^-1"),
        ("lab6-capillary/0p4mm_capillary_018_av17_monitor.xye", "2th_deg"),
    ],
)
def test_empty_containers_name_nothing(finder, shared, file, unit):
    result = finder(read_pattern(shared / "pdfgetx3" / file, unit, 0.270793))
    assert (result.phases, result.unknown_phase) == ((), False)


def test_chlorides_that_are_in_no_library_are_unknown_until_they_melt(finder, shared):
    files = sorted((shared / "series" / "nacl-crcl3-melt").glob("*.chi"))
    results = finder.series()([read_pattern(file, "q_A^-1") for file in files])
    assert not any(result.phases for result in results[:40])
    assert all(result.unknown_phase for result in results[:70])
    assert not results[-1].unknown_phase
    known = finder.series(["Na", "Cr", "Cl"])([read_pattern(f, "q_A^-1") for f in files[:120]])
    assert not any(result.phases for result in known)
