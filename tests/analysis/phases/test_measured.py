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

from benchmarks.accuracy import phases_data
from benchmarks.accuracy.phases import rank_of
from benchmarks.accuracy.series import against_topas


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


def test_weighed_mixtures_give_their_exact_sets(small, shared):
    results = [(small(pattern), phases) for pattern, phases, _ in mixtures(shared, "dara-weighed")]
    assert sum(formulae(result) == {*phases} for result, phases in results) >= 39
    assert sum(result.unknown_phase for result, _ in results) <= 2


def test_faulted_and_fluorescing_mixtures_are_named(small, shared):
    pairs = [(formulae(small(p)), {*phases}) for p, phases, _ in mixtures(shared, "autoxrd")]
    assert 2 * sum(len(a & b) for a, b in pairs) / sum(len(a) + len(b) for a, b in pairs) >= 0.93


@pytest.mark.slow
def test_the_large_library_adds_only_bismutite_to_the_weighed_mixtures(finder, shared):
    for pattern, phases, _ in mixtures(shared, "dara-weighed"):
        assert {*phases} <= formulae(finder(pattern)) <= {*phases, "Bi2CO5"}


def test_minerals_that_a_library_lacks_get_no_other_name(small, shared):
    minerals = list(phases_data.measured("rruff-minerals"))
    assert [rank_of(each, small(each.pattern)) for each in minerals].count(0) <= 2


def test_minerals_are_named_from_the_shipped_library(finder, shared):
    minerals = phases_data.measured("rruff-minerals")
    ranks = [rank_of(each, finder(each.pattern, each.elements)) for each in minerals]
    assert ranks.count(1) >= 38
    assert ranks.count(0) <= 1


def follow(shared, name):
    patterns, rows = phases_data.series(name)
    finder = PhaseFinder(PhaseSettings(model=str(shared / "series" / name / "cifs")))
    return finder.series()(patterns), rows


def test_a_battery_holds_only_spinel_and_ends_with_two_cells(shared):
    results, rows = follow(shared, "lnmo-danmax")
    assert all({p.name.removesuffix(" (2)") for p in r.phases} == {"LNMO"} for r in results)
    cells = [float(rows[-1][column]) for column in ("a_main", "a_second")]
    assert [phase.cell[0] for phase in results[-1].phases] == pytest.approx(cells, abs=0.015)


def test_a_series_changes_symmetry_when_its_data_do(shared):
    results, rows = follow(shared, "cucr2o4-11bm")
    for result, row in zip(results, rows, strict=True):
        if "transition" not in row["symmetry"]:
            assert result.phases[0].space_group.startswith(row["symmetry"])
    refined = sorted(float(rows[0][edge]) for edge in "abc")
    assert sorted(results[0].phases[0].cell[:3]) == pytest.approx(refined, abs=5e-4)


def test_polymorphs_that_the_data_cannot_part_are_listed_together(shared):
    for result, row in zip(*follow(shared, "batio3-xpd"), strict=True):
        [phase] = result.phases
        assert phase.alternatives
        assert row["phase"] in {each.name for each in (phase, *phase.alternatives)}


@pytest.mark.slow
def test_a_reaction_among_all_compounds_of_its_elements_agrees_with_topas(shared, tmp_path):
    patterns, rows = phases_data.series("y-mn-o-17bm")
    results = PhaseFinder(PhaseSettings(model=phases_data.y_mn_o_cifs(tmp_path))).series()(patterns)
    named, error, false = against_topas(results, rows)
    assert named > 0.9
    assert error < 0.07
    assert false < 0.1
    assert all("NaCl" in formulae(result) for result in results[16:])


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


@pytest.mark.slow
def test_a_melt_of_chlorides_gets_no_wrong_name(finder, shared):
    """From 670 °C the melt attacks its capillary, and quartz and Cr2O3 do form."""
    files = sorted((shared / "series" / "nacl-crcl3-melt").glob("*.chi"))
    patterns = [read_pattern(file, "q_A^-1") for file in files[:125:2]]
    results = finder.series()(patterns)
    assert set().union(*map(formulae, results)) <= {"NaCl"}
    assert all(result.unknown_phase for result in results[:35])
    assert not finder(read_pattern(files[-1], "q_A^-1")).unknown_phase
    known = finder.series(["Na", "Cr", "Cl"])(patterns)
    assert set().union(*map(formulae, known)) == {"NaCl"}
