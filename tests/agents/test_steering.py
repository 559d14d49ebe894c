"""Plans that act on results, on simulated devices, through the real analysis."""

import threading

import bluesky.plan_stubs as bps
import numpy as np
import pytest
from bluesky import RunEngine
from bluesky.preprocessors import plan_mutator
from bluesky.utils import RunEngineInterrupted
from phasewatch import simulators as sim
from phasewatch.agents import Appears, ReactionComplete, adaptive_ramp, hold_until
from phasewatch.analysis import InputError, Pattern
from phasewatch.analysis.phases import simulate_pattern

Q = np.linspace(1, 6, 1000)
QUICK = {"phases": False, "pdf": False}


class Beamline:
    def __init__(self, analysis):
        self.analysis = analysis
        self.engine = RunEngine(call_returns_result=True)
        self.furnace = sim.TemperatureController()
        self.moves = []
        self.frames = 0
        self.fell_back = []
        self.engine.subscribe(analysis)
        self.engine.msg_hook = self._see

    def _see(self, message):
        self.frames += message.command == "save"
        if message.command == "set":
            self.moves.append(message.args[0])

    def fallback(self):
        self.fell_back.append(len(self.moves))
        yield from bps.null()

    def run(self, plan, detector, *arguments, **options):
        options = {"time_limit": 120, "fallback": self.fallback} | options
        steered = plan(self.analysis, [detector], *arguments, **options)
        return self.engine(steered, **detector.metadata).plan_result

    def ramp(self, detector, start=450, stop=750, **options):
        options = {"coarse": 25, "fine": 4, "md": {"phasewatch": QUICK}} | options
        return self.run(adaptive_ramp, detector, self.furnace, start, stop, **options)

    def script(self, *stages):
        """A detector that sees each stage's masses in turn; "melt" is a halo."""
        rng = np.random.default_rng(0)

        def pattern():
            masses = dict(stages[min(self.frames, len(stages) - 1)])
            halo = masses.pop("melt", 0) * 900 * np.exp(-0.5 * ((Q - 3) / 0.4) ** 2)
            alien = (
                masses.pop("alien", 0)
                * 5000
                * sum(np.exp(-(((Q - at) / 0.02) ** 2)) for at in (1.37, 2.21, 4.63))
            )
            rings = 800 * simulate_pattern(Q, masses, wavelength=0.2, fwhm=0.03)
            counts = rng.poisson(20 * (100 + rings + halo + alien)).astype(float)
            return Pattern(Q, counts, np.sqrt(counts), 0.2)

        return sim.CurveDetector(pattern)


@pytest.fixture
def beamline(live):
    return Beamline(live(phases={"elements": ["Ni", "Zn", "Mn", "Si"]}))


def test_a_hold_ends_when_the_reaction_is_complete_and_moves_nothing(beamline):
    detector = beamline.script(
        {"Ni": 1}, {"Ni": 0.5, "NiO": 0.6}, {"Ni": 0.1, "NiO": 1.1}, {"NiO": 1.27}
    )
    patient = {"patience": 600, "time_limit": 600}  # The first fit may have to be compiled.
    ending = beamline.run(hold_until, detector, ReactionComplete("Ni", "NiO"), **patient)
    assert (ending.status, ending.result.frame, beamline.frames, beamline.moves) == (
        "done",
        5,
        6,
        [],
    )


def test_a_decomposition_beside_a_standard_completes_though_it_loses_mass(beamline):
    beamline.furnace.set(500)
    beamline.analysis.subscribe(
        lambda result: beamline.furnace.set(min(540 + 40 * result.frame, 720))
    )
    detector = sim.PatternDetector(sim.ReactingPowder(beamline.furnace), Q)
    ending = beamline.run(hold_until, detector, ReactionComplete("MnCO3", "MnO2"), time_limit=30)
    assert ending.status == "done" and beamline.furnace.position >= 700


def test_a_phase_must_appear_in_frames_in_a_row(beamline):
    plain, oxidised = {"Ni": 1}, {"Ni": 0.8, "NiO": 0.2}
    detector = beamline.script(plain, oxidised, plain, oxidised)
    assert beamline.run(hold_until, detector, Appears("NiO"), confirm=2).result.frame == 4


@pytest.mark.parametrize(
    ("end", "finding"),
    [
        ({"NiO": 0.2, "melt": 0.1}, "melting"),
        ({"NiO": 0.8, "melt": 0.5}, "melting"),
        ({"NiO": 1.0, "alien": 1}, "unknown phase"),
        ({"NiO": 1.0, "ZnO": 0.2}, "ZnO has formed"),
        ({"NiO": 0, "melt": 1}, ""),
    ],
)
def test_melting_or_an_intermediate_is_not_completion(beamline, end, finding):
    complete, verdicts = ReactionComplete("Ni", "NiO"), []

    def watch(result):
        verdicts.append(complete(result))
        return result.frame == 2

    beamline.run(
        hold_until, beamline.script({"Ni": 1}, {"Ni": 0.8, "NiO": 0.2}, end), watch, confirm=1
    )
    assert verdicts == [False] * 3 and finding in complete.finding


def test_a_hold_stops_at_its_time_limit(beamline):
    detector = beamline.script({"Ni": 1})
    ending = beamline.run(hold_until, detector, lambda result: False, time_limit=1.5, interval=100)
    assert ending.status == "time limit" and beamline.frames == 1 and beamline.fell_back == [0]


@pytest.mark.parametrize(("start", "stop"), [(450, 750), (750, 450)])
def test_a_ramp_is_fine_where_the_sample_reacts_and_keeps_its_bounds(beamline, start, stop):
    detector = sim.PatternDetector(sim.ReactingPowder(beamline.furnace), Q)
    assert beamline.ramp(detector, start, stop).status == "done"
    moves = np.array(beamline.moves)
    steps = np.diff(moves) * np.sign(stop - start)
    assert (moves[0], moves[-1]) == (start, stop) and steps.min() > 0 and steps.max() <= 25 + 1e-9
    assert steps[np.abs(moves[1:] - 620) < 20] == pytest.approx(4)
    assert steps[:2] == pytest.approx(25) and steps[-2] == pytest.approx(25)


def test_a_ramp_holds_through_a_beam_loss_and_then_goes_on(beamline):
    def pattern():
        return Pattern(Q, np.full(len(Q), np.nan) if beamline.frames == 3 else 10 + np.sin(9 * Q))

    assert beamline.ramp(sim.CurveDetector(pattern), 450, 525).status == "done"
    assert beamline.moves == [450, 475, 500, 525] and beamline.frames == 6


def test_failed_frames_hold_the_ramp_and_then_run_the_fallback(beamline):
    detector = sim.CurveDetector([Pattern(Q, np.full(len(Q), np.nan))])
    ending = beamline.ramp(detector, patience=1.5)
    assert ending.status == "no result" and beamline.moves == [450] and beamline.fell_back == [1]
    with pytest.raises(RuntimeError, match="give a fallback"):
        beamline.ramp(detector, patience=0.1, fallback=None)


def test_a_late_result_is_never_replaced_by_an_older_one(beamline):
    detector, release = (
        sim.PatternDetector(sim.ReactingPowder(beamline.furnace), Q),
        threading.Event(),
    )
    beamline.ramp(detector, 450, 475)  # loads what the analysis needs
    beamline.moves.clear()
    beamline.analysis.subscribe(lambda result: result.frame == 2 and release.wait())
    ending = beamline.ramp(detector, patience=2)
    release.set()
    assert ending.status == "no result" and ending.result.frame == 2
    assert beamline.moves == [450, 475, 500] and beamline.fell_back == [3]


def test_a_frame_from_before_a_pause_is_taken_again(beamline):
    detector, seen = beamline.script({"Ni": 1}), []
    beamline.run(hold_until, detector, lambda result: True, confirm=1, md={"phasewatch": QUICK})

    def pause_after_the_first_frame(message):
        if message.command == "save" and not seen:
            seen.append(message)
            return None, bps.deferred_pause()
        return None, None

    options = {"time_limit": 60, "confirm": 1, "md": {"phasewatch": QUICK}}
    plan = hold_until(beamline.analysis, [detector], lambda result: True, **options)
    with pytest.raises(RunEngineInterrupted):
        beamline.engine(plan_mutator(plan, pause_after_the_first_frame))
    assert beamline.engine.resume().plan_result.result.frame == 1


def test_a_slow_furnace_cannot_outlast_the_time_limit(beamline):
    beamline.furnace = sim.TemperatureController(ramp_rate=0.01)
    ending = beamline.ramp(beamline.script({"Ni": 1}), time_limit=0.3)
    assert ending.status == "time limit" and beamline.frames == 0


@pytest.mark.parametrize(
    "bad", [{"stop": 5000}, {"fine": 50}, {"coarse": 0}, {"time_limit": np.inf}, {"stop": np.nan}]
)
def test_bad_bounds_are_refused_before_anything_moves(beamline, bad):
    with pytest.raises(InputError):
        beamline.ramp(beamline.script({"Ni": 1}), **bad)
    assert beamline.moves == []
