"""What each condition makes of a result, and which are refused before a frame is taken."""

import inspect
from dataclasses import dataclass, replace

import numpy as np
import pytest
from bluesky import RunEngine
from phasewatch import simulators as sim
from phasewatch.agents import (
    Above,
    Appears,
    Below,
    NoVerdict,
    ReachesSize,
    ReactionComplete,
    Vanishes,
    adaptive_ramp,
    check_condition,
    hold_until,
)
from phasewatch.analysis import Column, InputError, Pattern, Result, Step
from phasewatch.analysis.clusters import Candidate, ClusterResult, Component
from phasewatch.analysis.crystals import CrystalResult, FoundCrystal
from phasewatch.analysis.phases import Alternative, FoundPhase, NearMiss, PhaseResult
from phasewatch.callbacks import LiveAnalysis
from phasewatch.profiles import load_profile

Q = np.linspace(1, 6, 500)
PATTERN = Pattern(Q, 100 + 1000 * np.exp(-(((Q - 3) / 0.03) ** 2)))
HOT_NICKEL = (NearMiss("Ni_cod", "Ni", 0.032, "its cell is too large"),)


def phase(name, share, size=None, **more):
    formula = name.replace(" ", "_").split("_")[0]
    return FoundPhase(name, formula, 1, share, 0.01, share, (4,) * 6, size, np.eye(3), **more)


def frame(*phases, unexplained=0.0, **more):
    found = PhaseResult(phases, unexplained > 0, (), 0.02, Q, unexplained_share=unexplained, **more)
    return Result(pattern=PATTERN, phases=found)


def test_a_small_leftover_silences_neither_appearing_nor_vanishing_and_is_reported():
    before = frame(phase("Ni_cod", 1), unexplained=0.08)
    after = frame(phase("NiO_cod", 1), unexplained=0.09)
    for condition in (Appears("NiO"), Vanishes("Ni"), ReactionComplete("Ni", "NiO")):
        assert [condition(before), condition(after)] == [False, True]
        assert "9% of the peaks are unexplained" in condition.finding


@pytest.mark.parametrize(
    ("doubtful", "finding"),
    [
        (frame(phase("NiO_cod", 1), unexplained=0.5), "unknown phase"),
        (frame(phase("NiO_cod", 1), unexplained=0.02, near_misses=HOT_NICKEL), "resembles Ni"),
        (frame(phase("NiO_cod", 1), detection_limits={"Ni_cod": 0.3}), "30.0% of Ni_cod"),
        (frame(phase("NiO_cod", 0.9), phase("Ni_cod (2)", 0.1)), "Ni is left"),
        (frame(phase("Co_cod", 1, alternatives=(Alternative("Ni_cod", "Ni"),))), "is left"),
    ],
)
def test_a_phase_that_could_still_be_there_has_not_vanished(doubtful, finding):
    for condition in (Vanishes("Ni"), ReactionComplete("Ni", "NiO")):
        assert not condition(frame(phase("Ni_cod", 1))) and not condition(doubtful)
        assert finding in condition.finding


def test_what_was_never_there_has_not_vanished():
    assert not Vanishes("Ni")(frame(phase("NiO_cod", 1)))


def test_an_unknown_intermediate_that_has_grown_is_not_completion():
    complete = ReactionComplete("Ni", "NiO")
    complete(frame(phase("Ni_cod", 1)))
    assert not complete(frame(phase("NiO_cod", 1), unexplained=0.15))


def test_a_near_miss_or_one_of_several_alternatives_has_not_appeared():
    assert not Appears("Ni")(frame(phase("NiO_cod", 1), unexplained=0.1, near_misses=HOT_NICKEL))
    cubic = Alternative("BaTiO3 Pm-3m", "BaTiO3")
    either = frame(phase("BaTiO3 P4mm", 1, alternatives=(cubic,)))
    assert Appears("BaTiO3")(either)
    assert not Appears("BaTiO3 P4mm")(either) and not Appears("Pm-3m")(either)


def test_a_phase_beside_much_that_is_unknown_is_not_the_whole_sample():
    mostly_unknown = frame(phase("NiO_cod", 1), unexplained=0.6)
    assert Appears("NiO", 0.3)(mostly_unknown) and not Appears("NiO", 0.8)(mostly_unknown)


def test_a_cluster_that_ties_with_another_has_not_appeared():
    twins = (Candidate("a", "W12O40", 0.5, 0.2, tied=True), Candidate("b", "W11O39", 0.5, 0.2))
    found = ClusterResult(twins, (Component("a", "W12O40", 1, 1),), False, 0.2, Q)
    assert Appears("W12O40")(Result(clusters=found))
    tied = replace(found, candidates=(twins[0], replace(twins[1], tied=True)))
    assert not Appears("W12O40")(Result(clusters=tied))


@pytest.mark.parametrize(
    ("share", "size", "met"), [(1, 49, False), (1, 51, True), (1, None, True), (0.01, 90, False)]
)
def test_crystallites_reach_a_size(share, size, met):
    assert ReachesSize("NiO", 50)(frame(phase("NiO_cod", share, size))) is met


def test_a_missing_value_is_neither_above_nor_below():
    assert Below("rwp", 0.1)(frame()) and not Above("rwp", 0.1)(frame())
    assert not Below("rwp", 0.1)(Result()) and not Above("rwp", 0.1)(Result())


def test_only_an_error_that_cost_the_number_makes_a_frame_bad():
    no_pdf = Result(errors={"pdf": "no composition"}, user_columns={"peak": (Column("peak_at"),)})
    assert not Above("peak_at", 1)(replace(no_pdf, outputs={"peak": None}))
    with pytest.raises(NoVerdict, match="no composition"):
        Above("peak_at", 1)(no_pdf)
    with pytest.raises(NoVerdict, match=r"^peak: broken$"):
        Above("peak_at", 1)(replace(no_pdf, errors={**no_pdf.errors, "peak": "broken"}))


@pytest.mark.parametrize(
    ("profile", "condition", "tables", "message"),
    [
        ("powder", Appears("NiO2"), None, "wait for .*NiO"),
        ("powder", ReactionComplete("Nickel", "NiO"), None, "do not offer Nickel"),
        ("powder", Vanishes("Ni"), {"phases": False}, "nothing is being identified"),
        ("spread", ReachesSize("NiO", 50), None, "no size"),
        ("spread", Below("rwp", 0.1), None, "no step"),
        ("powder", Above("phases", 1), None, "no step"),
        ("powder", "NiO", None, "must be a function"),
    ],
)
def test_what_can_never_be_met_is_refused(profile, condition, tables, message):
    analysis = LiveAnalysis(load_profile(profile))
    with pytest.raises(InputError, match=message):
        check_condition(analysis, condition, tables=tables)


@dataclass
class Height(Step):
    """Fails above `breaks_at`."""

    breaks_at: float = np.inf
    name = "height"
    columns = (Column("top"),)

    def __call__(self, result):
        if result.temperature > self.breaks_at:
            raise ZeroDivisionError("no peak")
        return {"top": result.pattern.intensity.max()}


def ramp_until(tiled_url, folder, condition, *steps):
    furnace, engine = sim.TemperatureController(), RunEngine(call_returns_result=True)
    detector = sim.CurveDetector(lambda: Pattern(Q, PATTERN.intensity * furnace.position / 1100))
    profile = load_profile("spread", store={"url": tiled_url, "folder": folder})
    options = {"coarse": 50, "fine": 50, "time_limit": 300, "fallback": lambda: iter(())}
    with LiveAnalysis(profile, steps=steps, table=False) as analysis:
        engine.subscribe(analysis)
        options |= {"until": condition, "patience": 3 if steps and steps[0].breaks_at < 900 else 60}
        plan = adaptive_ramp(analysis, [detector], furnace, 400, 800, **options)
        return engine(plan).plan_result, furnace.position


def test_a_ramp_ends_on_a_users_column_or_a_reading(tiled_url, tmp_path):
    ending, position = ramp_until(tiled_url, tmp_path, Above("height_top", 520), Height())
    assert (ending.status, position) == ("done", 550) and "height_top is 5" in ending.reason
    assert ramp_until(tiled_url, tmp_path, Above("temperature_setpoint", 420))[1] == 450


def test_a_ramp_does_not_go_on_once_the_step_that_it_watches_fails(tiled_url, tmp_path):
    ending, position = ramp_until(tiled_url, tmp_path, Above("height_top", 700), Height(470))
    assert (ending.status, position) == ("no result", 500)


def solution(share, size):
    """Keggin ions that turn into WO3."""
    cell, none = (4,) * 6, {}
    oxide = FoundCrystal(
        "WO3 Pm-3m", "WO3", "Pm-3m", share, 1, cell, cell, size, 1, none, none, 0, 0, 0
    )
    ions = (Component("icsd_1", "W12O40", 1, 1 - (share or 0), "α-Keggin"),) * (
        share not in (1, None)
    )
    return Result(
        crystals=CrystalResult((oxide,) * (share != 0), share is None, (), 0.2, Q, 20),
        clusters=ClusterResult((), ions, share is None, 0.2, Q),
    )


@pytest.mark.parametrize(
    ("condition", "first"),
    [
        (Appears("WO3"), 1),
        (Appears("O3W", 0.5), 3),
        (ReachesSize("WO3", 25), 2),
        (Above("crystal_size", 25), 2),
        (Vanishes("α-Keggin"), 4),
        (ReactionComplete("α-Keggin", "WO3"), 4),
    ],
)
def test_plans_can_wait_for_a_crystal_in_a_solution(condition, first):
    series = [(0, None), (0.1, 12), (None, 28), (0.7, 35), (1, 50)]
    assert [condition(solution(*each)) for each in series].index(True) == first
    profile = load_profile("solution", crystals={"model": "common-powders"})
    for name in ("α-Keggin", "Au144", "CeO2"):
        check_condition(LiveAnalysis(profile), Appears(name))


def test_a_product_with_a_look_alike_is_said_to_be_in_doubt_and_not_absent():
    twin = frame(phase("NiO_cod", 1, alternatives=(Alternative("MgNiO2 Fm-3m", "MgNiO2"),)))
    for condition in (Appears("NiO"), ReactionComplete("Ni", "NiO")):
        assert not condition(frame(phase("Ni_cod", 1))) and not condition(twin)
        assert "cannot tell NiO from another" in condition.finding


@pytest.mark.parametrize("plan", [hold_until, adaptive_ramp])
def test_a_queue_server_can_read_a_plans_signature(plan):
    assert inspect.signature(plan).parameters["analysis"].annotation is LiveAnalysis
