"""Bringing devices to rest, and running a fallback that nothing left over can break."""

import logging
import time
from collections import deque
from collections.abc import Callable, Generator
from contextlib import closing
from typing import Any

import bluesky.plan_stubs as bps
from bluesky.protocols import Locatable, Status, Stoppable
from bluesky.utils import FailedStatus, Msg, MsgGenerator, ensure_generator, short_uid

from ..analysis import describe

log = logging.getLogger("phasewatch")
_GRACE = 2.0  # s that a device gets to finish, before the plan goes on without it
_REMEMBERED = 256  # statuses; a plan waits for each, so only the last few can be unfinished


class _AsPlanned:
    """Stops a device as the RunEngine does on a pause.

    A plain `stop` message fails the move's status. ophyd answers that by stopping the device once
    more, from another thread, which can be after the fallback has begun to move it.
    """

    def __init__(self, device: Any) -> None:
        self.name = device.name
        self._device = device

    def stop(self, success: bool = True) -> Any:
        return self._device.stop(success=True)


def halt(device: Any, target: float | None = None) -> MsgGenerator[None]:
    """Stop a device. `target` is where it was sent, if it has not arrived.

    Many temperature controllers have no stop command, and heat on toward their setpoint. Theirs is
    lowered to the present reading. It is never raised, since a broken sensor can read anything.
    """
    on_its_way = target is not None or getattr(device, "moving", False) is True
    yield from _stop(device)
    if not on_its_way:
        return
    setpoint = yield from _setpoint(device, target)
    if setpoint is not None and (reading := (yield from bps.rd(device))) < setpoint:
        group = short_uid("stay")
        yield from bps.abs_set(device, reading, group=group)
        yield from bps.wait(group, timeout=_GRACE, error_on_timeout=False)
        yield from _stop(device)


class Unfinished:
    """The moves and exposures that a plan has started, which may fail after it has ended.

    The RunEngine throws a failed status into whichever plan is running by then. A detector that
    times out late would so end the fallback, and the RunEngine would stop the cooling.
    """

    def __init__(self) -> None:
        self._statuses: deque[Status] = deque(maxlen=_REMEMBERED)

    def track(self, plan: MsgGenerator[Any]) -> MsgGenerator[Any]:
        """Run a plan, and note what it starts."""

        def deliver(message: Msg) -> MsgGenerator[Any]:
            answer = yield message
            if isinstance(answer, Status):
                self._statuses.append(answer)
            return answer

        return relay(plan, deliver)

    def shield(self, plan: MsgGenerator[Any]) -> MsgGenerator[Any]:
        """Run a plan that the failures of what was tracked do not reach."""

        def deliver(message: Msg) -> MsgGenerator[Any]:
            while True:
                try:
                    return (yield message)
                except FailedStatus as failure:
                    if not any(status in failure.args for status in self._statuses):
                        raise
                    log.warning("a device failed late: %s", describe(failure.__cause__ or failure))
                # The message was carried out, but the failure took the place of its answer.
                if message.command not in ("read", "locate"):
                    return None

        return relay(plan, deliver)

    def wait(self) -> MsgGenerator[None]:
        """Give what is still under way a moment to finish."""
        deadline = time.monotonic() + _GRACE
        while time.monotonic() < deadline and not all(status.done for status in self._statuses):
            yield from bps.sleep(0.01)


def relay(
    plan: MsgGenerator[Any], deliver: Callable[[Msg], MsgGenerator[Any]]
) -> MsgGenerator[Any]:
    """Run a plan, with `deliver` taking each message to the RunEngine and its answer back."""
    with closing(ensure_generator(plan)) as messages:
        try:
            message = next(messages)
            while True:
                try:
                    answer = yield from deliver(message)
                except Exception as error:
                    message = messages.throw(error)
                else:
                    message = messages.send(answer)
        except StopIteration as end:
            return end.value


def _stop(device: Any) -> MsgGenerator[None]:
    if isinstance(device, Stoppable):
        yield from bps.stop(_AsPlanned(device))


def _setpoint(device: Any, target: float | None) -> Generator[Msg, Any, float | None]:
    """Where a device that has been told to stop is still heading, if anywhere."""
    if isinstance(device, Locatable):
        return (yield Msg("locate", device))["setpoint"]
    if getattr(device, "stop_signal", True) is None:  # ophyd's PVPositioner
        return (yield from bps.rd(device.setpoint))
    return None if isinstance(device, Stoppable) else target
