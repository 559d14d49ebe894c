"""Steps, ours and a user's, in a Series."""

import math
import os
from dataclasses import dataclass, replace

import numpy as np
import pytest
from phasewatch.analysis import (
    Analyser,
    AnalysisSettings,
    BackgroundAverage,
    Column,
    InputError,
    Pattern,
    Result,
    Sample,
    Series,
    Step,
    check_steps,
    columns_of,
    kelvin,
)
from phasewatch.analysis.phases import PhaseSettings, simulate_pattern
from phasewatch.analysis.reduction import Background, PDFSettings

from tests.analysis.phases.cifs import write_oxides

Q = np.linspace(1, 6, 600)


def frames(count=3, **more):
    return [Result(frame=n, pattern=Pattern(Q, 10.0 + n + np.sin(Q)), **more) for n in range(count)]


def series(*steps, sample=None, **tables):
    return Series(Analyser(), AnalysisSettings(**tables), sample, steps)


@dataclass
class Mean(Step):
    factor: float = 1.0
    name: str = "mean"
    columns = (Column("value", "counts"), Column("seen", kind=int))
    seen = 0

    def __call__(self, result):
        self.seen += 1
        return {"value": self.factor * result.pattern.intensity.mean(), "seen": self.seen}


def step_of(call, *columns, name="own", needs="pattern"):
    attributes = {"name": name, "columns": columns, "needs": needs, "__call__": staticmethod(call)}
    return type("Own", (Step,), attributes)()


def test_a_step_gives_its_columns_and_each_series_has_its_own_memory():
    step = Mean(2.0)
    for _ in range(2):
        done = series(step)(frames())
        assert [result.value("mean_seen") for result in done] == [1, 2, 3]
    assert done[1].value("mean_value") == pytest.approx(2 * done[1].pattern.intensity.mean())
    assert columns_of(AnalysisSettings(), [step])["mean_value"].unit == "counts"
    assert "rwp" not in columns_of(AnalysisSettings())
    with pytest.raises(InputError, match="such as mean_value"):
        done[0].value("mean_valeu")


def test_an_error_marks_only_the_steps_own_output():
    def spoil(result):
        result.pattern.intensity[:] = 0
        return {"count": 1 // (result.frame - 1)}

    faulty = step_of(spoil, Column("count", kind=int))
    after = step_of(lambda r: {"x": r.value("own_count")}, Column("x"), name="after", needs="own")
    done = series(faulty, Mean(), after)(frames())
    assert [result.status for result in done] == ["ok"] * 3
    assert [list(result.errors) for result in done] == [[], ["own"], []]
    assert done[1].reason.startswith("own: ZeroDivisionError")
    assert math.isnan(done[1].value("own_count")) and math.isnan(done[1].value("after_x"))
    assert done[2].value("after_x") == 1
    for result, given in zip(done, frames(), strict=True):
        assert result.value("mean_value") == given.pattern.intensity.mean()
        assert np.array_equal(result.pattern.intensity, given.pattern.intensity)


def test_a_model_that_cannot_be_loaded_fails_the_frame_but_no_other_step(tmp_path):
    tables = {"pdf": PDFSettings(), "phases": PhaseSettings(model=str(tmp_path / "gone"))}
    (result,) = series(Mean(), sample=Sample({"Ni": 1}), **tables)(frames(1))
    assert result.status == "failed" and list(result.errors) == ["phases"]
    assert result.pdf is not None and result.value("mean_seen") == 1


@pytest.mark.parametrize(
    ("column", "output", "cause"),
    [
        (Column("x"), 3.0, "it gave float; return a dictionary of x"),
        (Column("x"), {"y": 3.0}, "it gave y"),
        (Column("x"), {"x": [1, 2]}, "declare its dims"),
        (Column("x"), {"x": "many"}, "could not convert"),
        (Column("x", kind=int), {"x": 2.5}, "no 64-bit integer"),
        (Column("x", kind=int), {"x": 1 << 70}, "no 64-bit integer"),
        (Column("x", kind=bool), {"x": None}, "declare it as float"),
        (Column("x", kind=list), {"x": [object()]}, "cannot be stored as JSON"),
        (Column("x", dims=("q",)), {"x": Q[1:]}, "one for each q"),
        (Column("x", dims=("r",)), {"x": [1.0]}, "one for each r"),
        (Column("x", dims=("angle",)), {"x": np.ones((2, 2))}, "along angle"),
        (Column("x", dims=("angle",)), {"x": np.ones(10**6)}, "131,072"),
    ],
)
def test_what_could_not_be_stored_is_the_steps_error(column, output, cause):
    (result,) = series(step_of(lambda _: output, column))(frames(1))
    assert cause in result.errors["own"] and result.output("own") is None


@pytest.mark.parametrize(
    ("steps", "cause"),
    [
        ([Mean], "is a class"),
        ([print], "is no step"),
        ([Mean(), Mean()], "mean is in use"),
        ([Mean(name="phases")], "phases is in use"),
        ([Mean(name="primary")], "primary is in use"),
        ([Mean(name="My peak")], "needs a name"),
        ([step_of(print)], "needs from 1 to 100 columns"),
        ([step_of(print, "x")], "must be a list"),
        ([step_of(print, Column("phase"), name="unknown")], "unknown_phase is in use"),
        ([step_of(print, Column("x"), Column("x"))], "own_x is in use"),
        ([step_of(print, Column("x", dims="q"))], "must be a tuple"),
        ([step_of(print, Column("x", kind=complex))], "must be one of"),
        ([step_of(print, Column("x"), needs="mean"), Mean()], "nothing before it gives"),
    ],
)
def test_a_step_that_is_badly_declared_is_refused(steps, cause):
    with pytest.raises(InputError, match=cause):
        check_steps(steps)


def test_new_settings_restart_only_the_steps_from_the_first_that_changed():
    first, second = Mean(name="first"), Mean(name="second")
    running = series(first, second)
    running(frames(2))
    record = running.record
    running.update(AnalysisSettings(), steps=[first, second])
    assert running.record is record
    running.update(AnalysisSettings(), steps=[first, replace(second, factor=3.0)])
    (result,) = running(frames(1))
    assert (result.value("first_seen"), result.value("second_seen")) == (3, 1)
    assert running.record["steps"]["second"]["settings"]["factor"] == 3


def test_a_changed_library_and_changed_settings_reach_a_running_series(tmp_path):
    q = np.linspace(1.5, 6, 1500)
    counts = np.random.default_rng(0).poisson(100 + 3000 * simulate_pattern(q, {"NiO": 1}))
    frame = [Result(pattern=Pattern(q, counts.astype(float)))]
    write_oxides(tmp_path / "cifs", Ca=4.81)
    settings = PhaseSettings(model=str(tmp_path / "cifs"))
    running = series(phases=settings)
    assert running(frame)[0].phases.phases == ()
    before = running.record["bundles"]["phases"]
    write_oxides(tmp_path / "more", Ni=4.177)
    for file in (tmp_path / "more").iterdir():
        os.replace(file, tmp_path / "cifs" / file.name)
    assert [phase.formula for phase in running(frame)[0].phases.phases] == ["NiO"]
    assert running.record["bundles"]["phases"] != before
    running.update(AnalysisSettings(phases=settings.model_copy(update={"elements": ("Ca",)})))
    assert running(frame)[0].phases.phases == ()


@pytest.mark.parametrize("note", [None, {"scaled_by": "exposure"}])
def test_a_background_that_is_named_but_cannot_be_used_is_said_on_every_frame(note):
    sample = Sample.measured({"Ni": 1}, "kapton", note, "monitor")
    for result in series(sample=sample)(frames()):
        assert "nothing was subtracted: the background 'kapton'" in result.reason
    assert series(sample=sample, pdf=PDFSettings())(frames(1))[0].pdf is None


def test_an_averaged_run_is_subtracted_for_each_frames_monitor():
    average = BackgroundAverage()
    for monitor in (1.0, 3.0):
        average.add(Result(pattern=Pattern(Q, monitor * np.exp(-Q)), monitor=monitor))
    sample = Sample.measured(None, "kapton", average.note("uid", "monitor"), "monitor")
    (result,) = series(sample=sample)(frames(1, monitor=5.0))
    assert result.pattern.subtracted == pytest.approx(5 * np.exp(-Q), rel=1e-5)
    assert result.pattern.intensity == pytest.approx(10 + np.sin(Q) - 5 * np.exp(-Q), rel=1e-5)


def test_no_step_takes_a_pattern_whose_background_could_not_be_subtracted():
    sample = Sample(background=Background(Pattern(Q + 20, np.ones_like(Q))))
    (result,) = series(Mean(), sample=sample)(frames(1))
    assert result.status == "failed" and result.output("mean") is None


@pytest.mark.parametrize("unit", ["C", "degC", "°C", "deg C", "℃", "oC", "ºC", "degrees_Celsius"])
def test_celsius_is_converted(unit):
    assert kelvin(25.0, unit) == 298.15


def test_a_pattern_has_its_frames_temperature_only_in_a_known_unit():
    def temperature(value, unit):
        return series()(frames(1, temperature=value, temperature_unit=unit))[0].pattern.temperature

    assert temperature(300.0, "K") == temperature(300.0, "kelvin") == 300
    for value, unit in [(300.0, ""), (300.0, "F"), (300.0, "mK"), (0.0, "K"), (math.nan, "K")]:
        assert temperature(value, unit) is None
    (result,) = series()([Result(pattern=Pattern(Q, Q, temperature=100.0))])
    assert (result.temperature, result.temperature_unit) == (100, "K")
