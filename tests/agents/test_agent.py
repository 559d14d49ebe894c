from dataclasses import replace
from itertools import islice

import numpy as np
import pytest
from bluesky_adaptive import protocols
from phasewatch.agents import SpreadAgent
from phasewatch.analysis import InputError
from phasewatch.analysis.regions import AgentSettings, Points, _likeness, fowlkes_mallows
from phasewatch.simulators import simulate_alloy, simulate_wafer
from phasewatch.storage.spreads import read_spread
from phasewatch.workflows._rehearsal import learning_curve, rehearse

WAFER = simulate_wafer(1, points=300)


def measure(agent, count, wafer=WAFER, batch=1):
    for _ in range(count // batch):
        chosen = agent.suggest(batch)
        agent.ingest([s | {"q": wafer.q, "intensity": wafer.intensity[s["_id"]]} for s in chosen])
    return agent


def test_it_is_a_bluesky_adaptive_optimizer():
    for name in [
        "Optimizer",
        "TrialFaultAware",
        "SupportsStoppingCriteria",
        "CanRegisterSuggestions",
    ]:
        assert isinstance(SpreadAgent(WAFER.points), getattr(protocols, name))


@pytest.mark.parametrize("elements", [0, 2, 3, 4, 5])
def test_it_maps_two_to_five_elements_or_bare_positions(elements):
    wafer = simulate_wafer(1, points=300, elements=elements or 3)
    points = wafer.points if elements else Points(xy=wafer.points.xy)
    agent = measure(SpreadAgent(points), 45, wafer)
    assert fowlkes_mallows(wafer.labels, agent.phase_map().regions) > 0.8
    assert [o["region"] for *_, o in agent.get_best_points()] == sorted(
        set(agent.phase_map().regions)
    )


@pytest.mark.slow
def test_it_beats_random_choice_on_fresh_wafers():
    wafers = [simulate_wafer(seed, points=400) for seed in range(7)]
    ours, chance = (
        np.median([learning_curve(w, AgentSettings(), 40, at_random=at_random)[-1] for w in wafers])
        for at_random in (False, True)
    )
    assert ours >= 0.85 > chance


def test_colours_stay_put_and_confidence_marks_the_errors():
    agent = measure(SpreadAgent(WAFER.points), 30)
    before = agent.phase_map()
    after = measure(agent, 60).phase_map()
    same = before.regions == after.regions
    assert 0.8 < same.mean() < 1
    assert before.confidence[~same].mean() < before.confidence[same].mean() - 0.1


def test_a_measurement_adds_one_row_to_the_matrix(monkeypatch):
    agent, sizes = measure(SpreadAgent(WAFER.points), 42), []
    agent.phase_map()
    compare = _likeness.PatternLikeness.matrix

    def counting(self, rows, columns):
        sizes.append(len(rows))
        return compare(self, rows, columns)

    monkeypatch.setattr(_likeness.PatternLikeness, "matrix", counting)
    measure(agent, 3).phase_map()
    assert sizes == [1, 1, 1]


def test_a_batch_is_spread_out_and_nothing_is_suggested_twice():
    agent = measure(SpreadAgent(WAFER.points), 20, batch=5)
    chosen = [s["_id"] for s in agent.suggest(4) + agent.suggest(4)]
    assert len({*chosen, *agent.growing.measured}) == 28
    xy = WAFER.points.xy[chosen]
    assert np.sort(np.linalg.norm(xy[:, None] - xy, axis=2), axis=1)[:, 1].mean() > 8


def test_costly_travel_shortens_the_route():
    def route(**settings):
        taken = measure(SpreadAgent(WAFER.points, AgentSettings(**settings)), 30).growing.measured
        return np.linalg.norm(np.diff(WAFER.points.xy[taken], axis=0), axis=1).sum()

    assert route(travel=2) < 0.6 * route()


def test_it_stays_within_the_limits_until_no_point_is_left():
    agent = SpreadAgent(WAFER.points)
    agent.limit((25, 50), (0, 0))
    inside = np.flatnonzero(WAFER.points.xy[:, 0] >= 25)
    assert sorted(measure(agent, len(inside) + 3).growing.measured) == list(inside)
    assert agent.should_stop() == (True, "no point is left")
    with pytest.raises(InputError, match="beyond the stage's limits"):
        agent.force(int(WAFER.points.xy[:, 0].argmin()))


def test_it_takes_forced_points_failures_and_the_users_own_measurements():
    agent = SpreadAgent(WAFER.points)
    x, y = WAFER.points.xy[7] + 0.1
    agent.ingest([{"x": x, "y": y, "q": WAFER.q[::2], "intensity": WAFER.intensity[7, ::2]}])
    agent.force(40, 7)
    measure(agent, 2)
    assert agent.growing.measured == [7, 40]
    assert agent.choices[40].reason == "chosen by the user"
    (failed,) = agent.suggest()
    agent.register_failures([failed])
    assert failed["_id"] not in [each["_id"] for each in agent.suggest(297)]
    with pytest.raises(InputError, match="no point lies at"):
        agent.register_suggestions([{"x": 99, "y": 0}])
    with pytest.raises(InputError, match="0 to 299"):
        agent.force(300)


def test_it_stops_by_itself_with_a_good_map():
    agent = SpreadAgent(WAFER.points)
    while not agent.should_stop()[0]:
        measure(agent, 1)
    assert len(agent.growing.measured) <= 100
    assert fowlkes_mallows(WAFER.labels, agent.phase_map().regions) > agent.quality() - 0.05 > 0.75


def test_a_map_that_has_just_collapsed_is_not_good(monkeypatch):
    agent = SpreadAgent(WAFER.points)
    while not agent.should_stop()[0]:
        measure(agent, 1)
    monkeypatch.setattr(agent.growing, "settings", AgentSettings(regions=2))
    for _ in range(13):
        assert not measure(agent, 1).should_stop()[0]


@pytest.mark.parametrize(("aim", "sign"), [("maximise", 1), ("minimise", -1)])
def test_it_maps_then_finds_the_best_point_and_stops(aim, sign):
    wafer = replace(WAFER, properties={"merit": sign * WAFER.properties["merit"]})
    agent = next(a for a in rehearse(wafer, AgentSettings(**{aim: "merit"})) if a.should_stop()[0])
    ((point, _, outcome),) = agent.get_best_points()
    assert point == WAFER.properties["merit"].argmax()
    assert outcome["merit"] == wafer.properties["merit"][point]
    assert len(agent.values) < 70
    reasons = [agent.choices[each].reason.split()[0] for each in agent.growing.measured]
    assert reasons[1] == "survey" and "search" in reasons[3:]


def test_a_batch_of_a_search_has_no_repeats_and_a_missing_value_is_left_out():
    *_, agent = islice(rehearse(WAFER, AgentSettings(maximise="merit")), 6)
    batch = [each["_id"] for each in agent.suggest(4)]
    assert len({*batch, *agent.values}) == 10
    pattern = {"_id": batch[0], "q": WAFER.q, "intensity": WAFER.intensity[batch[0]]}
    agent.ingest([pattern | {"merit": np.nan}])
    assert batch[0] in agent.growing.measured and batch[0] not in agent.values
    with pytest.raises(InputError, match="one that is a number"):
        agent.ingest([pattern | {"merit": "high"}])


def test_with_a_library_its_regions_are_phase_fields():
    alloy = simulate_alloy(150)
    counts = np.random.default_rng(0).poisson(200 * alloy.intensity)
    settings = AgentSettings(model="common-powders", q_range=(2, 6))
    *_, agent = islice(rehearse(replace(alloy, intensity=counts), settings), 39)
    found = agent.phase_map()
    assert fowlkes_mallows(alloy.labels, found.regions) > 0.8
    names = {alloy.labels[at]: agent.names()[region] for region, at in found.typical.items()}
    assert "bcc" in names[3] and "fcc" in names[3] and names[2].startswith("Co_hcp")
    assert np.isfinite(found.amounts.fractions).all(axis=1).sum() == 39


def test_only_the_range_is_used():
    intensity = np.where(
        WAFER.q > 2.8, 1e4 * np.random.default_rng(0).random((300, 800)), WAFER.intensity
    )
    settings = AgentSettings(q_range=(2.0, 2.8))
    assert learning_curve(WAFER, settings, 15) == learning_curve(
        replace(WAFER, intensity=intensity), settings, 15
    )


@pytest.mark.slow
def test_fe_ga_pd_is_mapped_from_few_points_and_stays_mapped(shared):
    spread = read_spread(shared / "spreads/fe-ga-pd.npz")
    curves = [learning_curve(spread, AgentSettings(seed=seed), 60) for seed in range(1000, 1010)]
    median = np.median(curves, axis=0)
    assert median[39] >= 0.8
    assert median[59] >= 0.83
