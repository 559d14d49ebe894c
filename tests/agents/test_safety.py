"""Whatever goes wrong, a plan keeps its bounds, acts on no old frame and runs its fallback."""

import asyncio
import random
import threading
import time
from dataclasses import dataclass
from functools import cached_property, partial

import bluesky.plan_stubs as bps
import bluesky.plans as bp
import numpy as np
import ophyd
import ophyd_async.core as oa
import pytest
from bluesky import RunEngine
from bluesky.preprocessors import plan_mutator
from bluesky.run_engine import call_in_bluesky_event_loop
from bluesky.utils import FailedStatus, RunEngineInterrupted
from ophyd.sim import make_fake_device
from ophyd.status import Status
from ophyd_async.epics.motor import Motor, VeloAndAcclRespectingMotorMock
from ophyd_async.sim import SimMotor
from phasewatch import simulators as sim
from phasewatch.agents import Appears, adaptive_ramp, hold_until
from phasewatch.analysis import InputError, Pattern

Q = np.linspace(1, 6, 200)
COLD = 300
# ophyd's PVPositioner passes `wait` to the soft signals that stand in for its PVs.
pytestmark = pytest.mark.filterwarnings("ignore:Signal.put no longer takes keyword")


class Detector(sim.CurveDetector):
    """`fault` is what its next exposure does: "raise", "fail", "hang" or "blank"."""

    def __init__(self):
        self.fault, self.hung = "", None
        super().__init__(self._pattern)

    def _pattern(self):
        return Pattern(Q, np.full(len(Q), np.nan) if self.fault == "blank" else 10 + np.sin(9 * Q))

    def trigger(self):
        status = super().trigger()
        fault, self.fault = self.fault, ""
        if fault == "raise":
            raise TimeoutError("the detector is gone")
        if fault in ("fail", "hang"):
            status = self.hung = Status(self)
        if fault == "fail":
            status.set_exception(TimeoutError("the detector is gone"))
        return status


class Beamline:
    def __init__(self, analysis):
        self.analysis, self.detector = analysis, Detector()
        self.furnace = sim.TemperatureController()
        self.engine = RunEngine(call_returns_result=True)
        self.token = self.engine.subscribe(analysis)
        self.stops, self.cooled = [], 0
        self.engine.subscribe(lambda name, doc: self.stops.append(doc), "stop")

    def cool(self):
        yield from bps.mv(self.furnace, COLD)
        self.cooled += 1

    def ramp(self, start=400, stop=600, **options):
        options = {"coarse": 50, "fine": 50, "time_limit": 300, "fallback": self.cool} | options
        return adaptive_ramp(self.analysis, [self.detector], self.furnace, start, stop, **options)

    def hold(self, condition, **options):
        options = {"time_limit": 300, "fallback": self.cool} | options
        return hold_until(self.analysis, [self.detector, self.furnace], condition, **options)


@pytest.fixture
def beamline(live):
    return Beamline(live("spread"))


def before(plan, chosen, extra):
    """The plan, with `extra()` run before each message that is `chosen`."""

    def insert(message):
        def head():
            yield from extra()
            return (yield message)

        return (head() if chosen(message) else None), None

    return plan_mutator(plan, insert)


# Seeded faults at any step

FAULTS = [
    *("pause", "suspend", "pause and cool", "pause and close", "pause and unsubscribe"),
    *("pause and abort", "pause and stop", "raise", "fail", "blank", "condition", "move"),
    *("late", "too late", "time limit"),
]


class Trial:
    """One plan with faults at random messages, and a witness of all that it does."""

    def __init__(self, beamline, seed, monkeypatch):
        self.beamline, self.random = beamline, random.Random(seed)
        kinds = [FAULTS[seed % len(FAULTS)], *self.random.choices(FAULTS, k=seed % 3)]
        self.faults = {self.random.randrange(1, 90): kind for kind in kinds}
        self.step, self.skipped = 0, 0.0
        self.interruption, self.broken = "", set()
        self.release, self.delay = threading.Event(), 0.0
        self.event, self.fresh, self.analysed = None, False, set()
        self.targets, self.falling_back, self.wrong = [], False, []
        clock = time.monotonic
        for module in ("_steering", "_waiting"):
            timer = type("Clock", (), {"monotonic": staticmethod(lambda: clock() + self.skipped)})
            monkeypatch.setattr(f"phasewatch.agents.{module}.time", timer)
        monkeypatch.setattr("phasewatch.agents._steering._RETAKE", 0.01)
        beamline.engine.msg_hook = self.see
        beamline.engine.subscribe(lambda name, doc: setattr(self, "event", doc), "event")
        beamline.analysis.subscribe(self.dawdle)
        beamline.furnace.check_value = lambda value: self.fail_once("move")

    def fail_once(self, fault):
        if fault in self.broken and not self.falling_back:
            self.broken.remove(fault)
            raise RuntimeError(f"a broken {fault}")

    def dawdle(self, result):
        self.release.wait(self.delay)

    def condition(self, result):
        self.fail_once("condition")
        if not self.fresh or result.time != self.event["time"] or result.status != "ok":
            self.wrong.append("judged a frame that is not the one just taken")
        self.analysed.add(result.temperature)
        return result.temperature >= 600

    def see(self, message):
        """Runs in the RunEngine's loop before each message."""
        if message.command == "trigger":
            self.fresh = True
        if message.command == "set" and not self.falling_back:
            target = message.args[0]
            onward = self.targets and target != self.targets[-1]
            if onward and not (self.fresh and self.targets[-1] in self.analysed):
                self.wrong.append(f"went on to {target} without a fresh result")
            self.targets.append(target)
        polling = message.command in ("sleep", "checkpoint") and self.random.random() < 0.8
        if not polling and not self.falling_back:
            self.step += 1
            self.inject(self.faults.pop(self.step, ""))
        if self.delay == 60 and message.command == "sleep":
            self.skipped += 20

    def inject(self, fault):
        engine = self.beamline.engine
        if fault.startswith(("pause", "suspend")) and engine.state == "running":
            self.interruption = fault
            if fault == "suspend":
                engine.request_suspend(lambda: asyncio.sleep(0.01), pre_plan=self.interrupted)
            else:
                threading.Thread(target=self.request_pause).start()
                time.sleep(0.005)
        elif fault in ("raise", "fail", "blank"):
            self.beamline.detector.fault = fault
        elif fault in ("late", "too late"):
            self.delay = 0.03 if fault == "late" else 60
        elif fault == "time limit":
            self.skipped += 10_000
        elif fault:
            self.broken.add(fault)

    def request_pause(self):
        try:
            self.beamline.engine.request_pause()
        except Exception:  # The plan had ended by then.
            return

    def interrupted(self):
        self.fresh = False
        yield from ()

    def fallback(self):
        self.falling_back = True
        yield from self.beamline.cool()

    def run(self, plan):
        """Returns the Ending, or None after an error or an abort."""
        beamline, endings = self.beamline, [None]

        def recorded():
            endings.append((yield from plan))

        call = partial(beamline.engine, recorded())
        while True:
            try:
                call()
                return endings[-1]
            except RunEngineInterrupted:
                if beamline.engine.state == "idle":  # The pause came as the plan ended.
                    return endings[-1]
                list(self.interrupted())
                action = "" if self.falling_back else self.interruption.removeprefix("pause and ")
                if action == "cool" and self.targets and not beamline.stops:
                    beamline.furnace.set(350).wait()
                elif action == "close":
                    self.release.set()
                    beamline.analysis.close(1)
                elif action == "unsubscribe":
                    beamline.engine.unsubscribe(beamline.token)
                ends = action in ("abort", "stop")
                call = getattr(beamline.engine, action if ends else "resume")
            except RuntimeError, TimeoutError, FailedStatus, InputError:
                return None


def check_seed(beamline, seed, monkeypatch):
    trial = Trial(beamline, seed, monkeypatch)
    options = {"time_limit": 5000, "fallback": trial.fallback}
    if ramping := seed % 4:
        plan = beamline.ramp(400, 700, until=trial.condition, **options)
    else:
        beamline.furnace._set_position(650.0)
        plan = beamline.hold(trial.condition, confirm=6, **options)
    try:
        ending = trial.run(plan)
    finally:
        trial.release.set()
    assert not trial.wrong and beamline.engine.state == "idle"
    assert trial.targets == sorted(trial.targets) and all(400 <= t <= 600 for t in trial.targets)
    if ending and ending.status == "done":
        assert not beamline.cooled and beamline.furnace.position == (600 if ramping else 650)
        assert ending.result.time == trial.event["time"]
    else:
        assert (beamline.cooled, beamline.furnace.position) == (1, COLD)


@pytest.mark.parametrize(
    "seed", [*range(15), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(15, 120))]
)
def test_no_fault_at_any_step_makes_a_plan_unsafe(beamline, seed, monkeypatch):
    check_seed(beamline, seed, monkeypatch)


# Each way of ending


def test_frames_from_before_a_pause_do_not_count_toward_confirmation(beamline):
    beamline.furnace.set(700)
    seen = []

    def hot(result):
        seen.append(result.temperature)
        return result.temperature > 650 or len(seen) > 4

    third = iter([False, False, True])
    plan = before(beamline.hold(hot), lambda m: m.command == "save" and next(third, 0), bps.pause)
    with pytest.raises(RunEngineInterrupted):
        beamline.engine(plan)
    beamline.furnace.set(400)
    assert beamline.engine.resume().plan_result.status == "done"
    assert seen == [700, 700, 400, 400, 400, 400, 400]


def test_a_rolling_sum_is_not_judged_until_it_holds_no_frame_from_before_a_pause(live):
    beamline, seen = Beamline(live("spread", background={"rolling": 3})), []
    second = iter([False, True])
    plan = beamline.hold(lambda result: not seen.append(result.frame), confirm=2)
    with pytest.raises(RunEngineInterrupted):
        beamline.engine(
            before(plan, lambda m: m.command == "trigger" and next(second, 0), bps.pause)
        )
    beamline.engine.resume()
    assert seen == [0, 4, 5]


def test_a_move_is_not_taken_up_again_after_a_pause_that_outlasted_the_time_limit(beamline):
    beamline.furnace = sim.TemperatureController(ramp_rate=1)
    targets = []
    beamline.furnace.setpoint.subscribe(lambda value, **_: targets.append(value), run=False)
    first = iter([True])
    plan = beamline.ramp(900, 1000, time_limit=1, fallback=None)
    with pytest.raises(RunEngineInterrupted):
        beamline.engine(before(plan, lambda m: m.command == "wait" and next(first, 0), bps.pause))
    time.sleep(1)
    assert beamline.engine.resume().plan_result.status == "time limit"
    assert targets.count(900) == 1 and targets[-1] < 400


def test_a_pause_in_the_fallback_repeats_nothing_of_the_plan(beamline):
    def fallback():
        yield from bps.pause()
        yield from beamline.cool()

    beamline.detector.fault, commands = "raise", []
    with pytest.raises(RunEngineInterrupted):
        beamline.engine(beamline.ramp(fallback=fallback))
    beamline.engine.msg_hook = lambda message: commands.append((message.command, *message.args))
    with pytest.raises(TimeoutError):
        beamline.engine.resume()
    assert [c for c in commands if c[0] in ("set", "trigger")] == [("set", COLD)]


def test_a_detector_that_hangs_and_fails_later_does_not_break_the_fallback(beamline):
    def fallback():
        beamline.detector.hung.set_exception(TimeoutError("the detector is gone"))
        yield from bps.sleep(0.05)
        yield from bp.count([beamline.furnace])
        yield from bps.mvr(beamline.furnace, -100)

    beamline.detector.fault = "hang"
    ending = beamline.engine(beamline.ramp(time_limit=1, fallback=fallback)).plan_result
    assert (ending.status, beamline.furnace.position) == ("time limit", COLD)


def test_the_fallback_runs_though_stopping_and_unstaging_fail(beamline):
    def broken(**_):
        raise ConnectionError("no answer")

    beamline.furnace.stop = beamline.detector.unstage = broken
    beamline.detector.fault = "raise"
    with pytest.raises(TimeoutError, match="the detector is gone"):
        beamline.engine(beamline.ramp())
    assert beamline.furnace.position == COLD
    assert beamline.stops[0]["exit_status"] == "fail" and "is gone" in beamline.stops[0]["reason"]


def test_a_fallback_that_fails_says_so(beamline):
    def fallback():
        beamline.detector.fault = "fail"
        yield from bps.trigger(beamline.detector, wait=True)

    with pytest.raises(FailedStatus):
        beamline.engine(beamline.hold(lambda result: False, time_limit=0.2, fallback=fallback))


def test_a_halt_runs_nothing_more(beamline):
    with pytest.raises(RunEngineInterrupted):
        beamline.engine(before(beamline.ramp(), lambda m: m.command == "trigger", bps.pause))
    beamline.engine.halt()
    assert beamline.furnace.position == 400 and not beamline.cooled


@pytest.mark.parametrize("fallback", [bps.mv, "cool"])
def test_a_fallback_that_cannot_be_called_is_refused_at_the_start(beamline, fallback):
    fallback = (lambda furnace: None) if callable(fallback) else fallback
    with pytest.raises(InputError, match="lambda"):
        beamline.engine(beamline.ramp(fallback=fallback))
    assert beamline.furnace.position == COLD and not beamline.stops


def test_a_refused_hold_does_not_leave_the_sample_hot(beamline):
    beamline.furnace.set(700)
    with pytest.raises(InputError, match="nothing is being identified"):
        beamline.engine(beamline.hold(Appears("NiO")))
    assert beamline.furnace.position == COLD and not beamline.stops[0]["num_events"]


def test_a_hold_that_fails_stops_a_ramp_that_was_started_before_it(beamline):
    beamline.furnace = sim.TemperatureController(ramp_rate=5)

    def experiment():
        yield from bps.abs_set(beamline.furnace, 1400)
        yield from beamline.hold(lambda result: False, time_limit=0.2, fallback=None)
        yield from bps.sleep(0.05)
        return beamline.furnace.moving

    assert beamline.engine(experiment()).plan_result is False


# Real devices' classes, each far from its target when time runs out


class Eurotherm(ophyd.PVPositioner):
    """Like most temperature controllers, it has no stop command."""

    setpoint = ophyd.Component(ophyd.Signal, value=300.0)
    readback = ophyd.Component(ophyd.Signal, value=300.0)
    done = ophyd.Component(ophyd.Signal, value=1)


def pv_positioner(reading=340.0):
    furnace = Eurotherm(name="temperature", limits=(0, 2000))

    def heat(value, **_):
        furnace.done.put(0)
        furnace.readback.put(reading if value == 900 else value)
        furnace.done.put(int(value != 900))

    furnace.setpoint.subscribe(heat, run=False)
    return furnace, lambda: furnace.setpoint.get() > 400


def epics_motor():
    motor = make_fake_device(ophyd.EpicsMotor)("sim:", name="temperature")
    motor.user_setpoint.sim_set_limits((0, 2000))
    motor.user_readback.alarm_severity = ophyd.utils.epics_pvs.AlarmSeverity.NO_ALARM
    motor.user_readback.sim_put(300.0)

    def drive(value, **_):
        motor.motor_done_move.sim_put(0)
        if value != 900:
            motor.user_readback.sim_put(value)
            motor.motor_done_move.sim_put(1)

    motor.user_setpoint.subscribe(drive, run=False)
    motor.motor_stop.subscribe(lambda **_: motor.motor_done_move.sim_put(1), run=False)
    return motor, lambda: motor.moving


def connected(device, **options):
    call_in_bluesky_event_loop(device.connect(**options))
    return device


def watched(signal):
    values = []

    async def subscribe():
        signal.subscribe_reading(lambda reading: values.append(reading[signal.name]["value"]))

    call_in_bluesky_event_loop(subscribe())
    return lambda: values[-1]


def async_motor():
    motor = connected(Motor("sim:", name="temperature"), mock=VeloAndAcclRespectingMotorMock())
    limits = {motor.high_limit_travel: 2000, motor.dial_high_limit_travel: 2000}
    for signal, value in (limits | {motor.user_readback: 300}).items():
        oa.set_mock_value(signal, value)
    done = watched(motor.motor_done_move)
    return motor, lambda: not done()


def async_sim_motor():
    motor = connected(SimMotor("temperature", instant=False, initial_value=300))

    async def tune():
        await motor.velocity.set(10)
        await motor.acceleration_time.set(0.01)

    call_in_bluesky_event_loop(tune())
    done = watched(motor.motor_done_move)
    return motor, lambda: not done()


class NoBrake(oa.MovableLogic):
    async def ensure_stopped(self):
        """The hardware has no such command."""


class AsyncFurnace(oa.StandardReadable, oa.StandardMovable[float]):
    def __init__(self):
        with self.add_children_as_readables():
            self.readback, self.show = oa.soft_signal_r_and_setter(float, 300.0)
        self.setpoint = oa.soft_signal_rw(float, 300.0, setter=self.heat)
        super().__init__(name="temperature")

    def heat(self, value):
        self.show(340.0 if value == 900 else value)

    @cached_property
    def logic(self):
        return NoBrake(setpoint=self.setpoint, readback=self.readback)


def async_furnace():
    furnace = connected(AsyncFurnace())
    setpoint = watched(furnace.setpoint)
    return furnace, lambda: setpoint() > 400


def soft_positioner():
    furnace = sim.TemperatureController(ramp_rate=10)
    return furnace, lambda: furnace.moving or furnace.setpoint.get() > 400


@dataclass
class Seen:
    heating: bool | None = None
    position: float | None = None


@pytest.mark.parametrize(
    "make",
    [pv_positioner, epics_motor, async_motor, async_sim_motor, async_furnace, soft_positioner],
)
def test_the_time_limit_stops_a_real_positioner_which_the_fallback_then_moves(beamline, make):
    beamline.furnace, heating = make()
    seen = Seen()

    def fallback():
        seen.heating = heating()
        yield from bps.mv(beamline.furnace, 299)
        seen.position = yield from bps.rd(beamline.furnace)

    ending = beamline.engine(beamline.ramp(900, 1000, time_limit=0.3, fallback=fallback))
    assert ending.plan_result.status == "time limit" and seen == Seen(False, 299)


def test_a_broken_sensor_never_raises_the_setpoint(beamline):
    beamline.furnace, _ = pv_positioner(reading=1999.0)
    beamline.engine(beamline.ramp(900, 1000, time_limit=0.2, fallback=None))
    assert beamline.furnace.setpoint.get() == 900


@pytest.mark.parametrize("make", [pv_positioner, epics_motor, async_motor])
def test_an_end_beyond_a_real_positioners_limits_is_refused_before_it_moves(beamline, make):
    beamline.furnace, heating = make()
    with pytest.raises(InputError, match="cannot go to 5000"):
        beamline.engine(beamline.ramp(900, 5000, fallback=None))
    assert not heating() and not beamline.stops
