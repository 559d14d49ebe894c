"""The agent under a real RunEngine, with its results in Tiled."""

import json

import bluesky.plan_stubs as bps
import bluesky.plans as bp
import numpy as np
import pytest
from bluesky import RunEngine
from bluesky_adaptive.plans import optimize
from bluesky_adaptive.protocols import OptimizationProblem
from ophyd.sim import SynSignal
from phasewatch import simulators as sim
from phasewatch.agents import SpreadAgent, explore_spread, resume
from phasewatch.analysis import InputError, Pattern
from phasewatch.analysis.regions import AgentSettings, fowlkes_mallows, map_spread
from phasewatch.storage import results_of
from phasewatch.storage.runs import StoredRun
from phasewatch.storage.spreads import read_spread
from phasewatch.viewer._spread import map_view

WAFER = sim.simulate_wafer(1, points=120)


def drawn(run, key="wafer"):
    """The traces of a stored run's map, by name."""
    return {trace.get("name"): trace for trace in map_view(StoredRun(run))["figures"][key]["data"]}


class Beamline:
    def __init__(self, analysis, **stage):
        self.analysis, self.stage, self.visited = analysis, sim.XYStage(**stage), []
        self.sample = sim.WaferSample(WAFER, lambda: (self.stage.x.position, self.stage.y.position))
        self.detector = sim.CurveDetector(lambda: Pattern(WAFER.q, self.sample(WAFER.q)))
        self.engine = RunEngine()
        self.engine.subscribe(analysis)
        self.engine.subscribe(lambda *_: self.visited.append(self.sample.point()), "event")

    def explore(self, agent, budget, **options):
        devices = [self.detector], self.stage.x, self.stage.y
        (uid,) = self.engine(explore_spread(*devices, agent, self.analysis, budget, **options))
        return uid

    def stored(self, uid):
        self.analysis.drain()
        return results_of(self.analysis.client, uid)[0]


def test_each_decision_is_stored_with_its_reason_and_map(live):
    beamline, agent = Beamline(live("spread"), x_limits=(-50, 10)), SpreadAgent(WAFER.points)
    run = beamline.stored(beamline.explore(agent, 16, batch=3))
    table = run["decisions"].base["internal"].read()
    assert list(table["point"]) == beamline.visited == agent.growing.measured
    assert list(table["next_point"]) == [*beamline.visited[1:], -1]
    assert list(table["frame"]) == [*range(16)]
    assert table["reason"].str.len().min() > 10
    assert WAFER.points.xy[beamline.visited, 0].max() <= 10
    assert np.array_equal(run["decisions"]["regions"].read()[-1], agent.phase_map().regions)
    assert json.loads(run["spread"]["elements"].read()[0]) == ["Fe", "Co", "Ni"]


def test_the_users_plan_runs_at_each_point_and_a_failed_point_is_skipped(live):
    beamline, height, tries = Beamline(live("spread")), sim.XYStage(name="lift").x, []

    def align_and_measure(readables):
        tries.append(beamline.sample.point())
        yield from bps.mv(height, 999 if len(tries) == 2 else 0.1 * len(tries))
        if len(tries) != 4:
            yield from bps.trigger_and_read([*readables, height])

    run = beamline.stored(beamline.explore(SpreadAgent(WAFER.points), 4, measure=align_and_measure))
    status = list(run["decisions"]["status"].read())
    assert [each == "ok" for each in status] == [True, False, True, False, True, True]
    assert "999" in status[1] and "took no frame" in status[3]
    assert len(set(tries)) == 6
    assert "took no frame" in drawn(run)["failed"]["hovertext"][1]
    np.testing.assert_allclose(run["primary"]["lift_x"].read(), [0.1, 0.3, 0.5, 0.6])


def test_it_gives_up_when_point_after_point_has_no_beam(live):
    beamline = Beamline(live("spread"))
    shutter = sim.Shutter()
    beamline.detector = sim.AreaDetector(lambda q: 0 * q, sim.flat_panel(128), shutter=shutter)
    devices = [beamline.detector], beamline.stage.x, beamline.stage.y
    plan = explore_spread(*devices, SpreadAgent(WAFER.points), beamline.analysis, 50)
    with pytest.raises(InputError, match=r"5 points in a row failed.*no beam"):
        beamline.engine(
            sim.with_dark(plan, beamline.detector, shutter), **beamline.detector.metadata
        )


def test_an_analysis_that_is_not_subscribed_is_named(live):
    beamline = Beamline(live("spread"))
    beamline.engine = RunEngine()
    with pytest.raises(InputError, match="subscribe it"):
        beamline.explore(SpreadAgent(WAFER.points), 3)


def test_after_two_crashes_it_resumes_without_measuring_again(live, tiled_url):
    beamline = Beamline(live("spread"))

    def crash(decision):
        if decision["measured"] in (7, 13):
            raise MemoryError

    starts = []
    beamline.engine.subscribe(lambda _, doc: starts.append(doc["uid"]), "start")
    agent = SpreadAgent(WAFER.points)
    for held in (7, 13):
        with pytest.raises(MemoryError):
            beamline.explore(agent, 18, watch=crash)
        before, agent = agent.phase_map(), SpreadAgent(WAFER.points)
        assert resume(agent, beamline.analysis, starts[-1]) == held
        assert np.array_equal(agent.phase_map().regions, before.regions)
    last = beamline.stored(beamline.explore(agent, 18))
    assert np.ravel(drawn(last)["measured, in order"]["customdata"]).tolist() == beamline.visited
    assert len(beamline.visited) == len(set(beamline.visited)) == 18

    explored = read_spread(tiled_url, run=starts[-1]).points
    np.testing.assert_allclose(
        explored.composition, WAFER.points.composition[beamline.visited], atol=1e-6
    )
    with pytest.raises(InputError, match="same table of points"):
        resume(SpreadAgent(WAFER.points.take(np.arange(50))), beamline.analysis, starts[-1])


def test_a_snake_scan_is_mapped_by_its_positions_and_can_seed_an_agent(live, tiled_url, tmp_path):
    beamline, xy = Beamline(live("spread")), WAFER.points.xy
    xs, ys = (np.unique(axis)[3:9] for axis in xy.T)
    stage = beamline.stage
    scan = bp.list_grid_scan(
        [beamline.detector], stage.y, list(ys), stage.x, list(xs), snake_axes=True
    )
    (uid,) = beamline.engine(scan)
    beamline.analysis.drain()
    spread = read_spread(tiled_url, run=uid)
    np.testing.assert_allclose(spread.points.xy, xy[beamline.visited], atol=1e-5)
    assert fowlkes_mallows(WAFER.labels[beamline.visited], map_spread(spread).regions) > 0.85

    regions = [t for name, t in drawn(beamline.stored(uid)).items() if name.startswith("region")]
    assert len(regions) > 1 and sum(len(trace["x"]) for trace in regions) == 36

    table = tmp_path / "points.csv"
    np.savetxt(table, np.c_[xy, WAFER.points.composition], header="x y Fe Co Ni")
    composition = read_spread(tiled_url, table, run=uid).points.composition
    np.testing.assert_allclose(composition, WAFER.points.composition[beamline.visited])

    agent = SpreadAgent(WAFER.points)
    assert resume(agent, beamline.analysis, uid) == 36
    assert agent.growing.measured == beamline.visited


def test_a_reading_is_maximised_and_its_values_are_resumed(live):
    beamline, merit = Beamline(live("spread")), WAFER.properties["merit"]
    meter = SynSignal(lambda: merit[beamline.sample.point()], name="kerr")

    def measure(readables):
        yield from bps.trigger_and_read([*readables, meter])

    agent = SpreadAgent(WAFER.points, settings := AgentSettings(maximise="kerr"))
    run = beamline.stored(uid := beamline.explore(agent, 8, measure=measure))
    assert agent.values == {point: merit[point] for point in beamline.visited}
    assert drawn(run, "value0")["best"]["customdata"] == [[agent.best_point()]]
    resume(again := SpreadAgent(WAFER.points, settings), beamline.analysis, uid)
    assert again.values == agent.values
    with pytest.raises(InputError, match="no column or reading is named 'ker'"):
        beamline.explore(SpreadAgent(WAFER.points, AgentSettings(maximise="ker")), 3)


def test_bluesky_adaptives_own_plan_can_drive_it():
    stage = sim.XYStage()
    agent = SpreadAgent(WAFER.points, motors=(stage.x.name, stage.y.name))

    def evaluate(uid, suggestions):
        return [
            {"_id": s["_id"], "q": WAFER.q, "intensity": WAFER.intensity[s["_id"]]}
            for s in suggestions
        ]

    problem = OptimizationProblem(agent, [stage.x, stage.y], [sim.Shutter()], evaluate)
    RunEngine()(optimize(problem, iterations=3, n_points=2))
    assert len(agent.growing.measured) == 6
    assert agent.point_at(stage.x.position, stage.y.position) in agent.growing.measured
