"""What moves: a shutter, a sample stage and a temperature controller."""

import math
import threading
import time
from typing import Any

from ophyd import Component, Device, Kind, Signal, SoftPositioner
from ophyd.status import StatusBase


class Shutter(Signal):
    """A fast shutter, set to "open" or "closed". It starts open."""

    def __init__(self, *, name: str = "shutter") -> None:
        super().__init__(name=name, value="open")  # pyright: ignore[reportArgumentType]

    def check_value(self, value: Any, **kwargs: Any) -> None:
        if value not in ("open", "closed"):
            raise ValueError(f'{self.name} can be "open" or "closed", not {value!r}')

    @property
    def is_open(self) -> bool:
        return self.get() == "open"


class Axis(SoftPositioner):
    """A positioner that travels at `speed` units a second, or at once if that is None."""

    def __init__(self, *, speed: float | None = None, init_pos: float = 0.0, **kwargs: Any) -> None:
        self.speed = speed
        self._halt = threading.Event()
        super().__init__(**kwargs)
        self._set_position(float(init_pos))

    def travel(self, limits: tuple[float, float], speed: float | None) -> None:
        """Set the soft limits and the speed."""
        self._limits, self.speed = limits, speed

    def _setup_move(self, position: float, status: StatusBase) -> None:
        self._halt.set()
        if self.speed is None:
            super()._setup_move(float(position), status)
            return
        self._halt = threading.Event()
        self._moving = True
        threading.Thread(
            target=self._ramp, args=(float(position), self.speed, self._halt), daemon=True
        ).start()

    def _ramp(self, target: float, speed: float, halt: threading.Event) -> None:
        origin, began = float(self.position or 0.0), time.monotonic()
        while not halt.wait(0.01):
            gone = speed * (time.monotonic() - began)
            if gone >= abs(target - origin):
                self._set_position(target)
                self._moving = False
                self._done_moving()
                return
            self._set_position(origin + math.copysign(gone, target - origin))

    def stop(self, *, success: bool = False) -> None:
        self._halt.set()
        self._moving = False
        super().stop(success=success)


class XYStage(Device):
    """Two motors, `x` and `y`, in mm. A move past a limit is refused, as on a real stage."""

    x = Component(Axis, egu="mm", kind=Kind.hinted)
    y = Component(Axis, egu="mm", kind=Kind.hinted)

    def __init__(
        self,
        *,
        name: str = "stage",
        x_limits: tuple[float, float] = (-50.0, 50.0),
        y_limits: tuple[float, float] = (-50.0, 50.0),
        speed: float | None = None,
    ) -> None:
        """`speed` is in mm/s; by default a move takes no time."""
        super().__init__(name=name)
        self.x.travel(x_limits, speed)
        self.y.travel(y_limits, speed)


class TemperatureController(Axis):
    """A furnace or cryostream. It reads as `<name>` and `<name>_setpoint`."""

    def __init__(
        self,
        *,
        name: str = "temperature",
        start: float = 300.0,
        limits: tuple[float, float] = (80.0, 1500.0),
        ramp_rate: float | None = None,
        units: str = "K",
    ) -> None:
        """`ramp_rate` is in `units` a second; by default a change takes no time."""
        super().__init__(name=name, egu=units, limits=limits, speed=ramp_rate, init_pos=start)
        self.setpoint = Signal(name=f"{name}_setpoint", value=float(start))

    def _setup_move(self, position: float, status: StatusBase) -> None:
        self.setpoint.put(float(position))
        super()._setup_move(position, status)

    def stop(self, *, success: bool = False) -> None:
        super().stop(success=success)
        self.setpoint.put(self.position)

    @property
    def hints(self) -> Any:
        return {"fields": [self.name]}

    def read(self) -> Any:
        return {**super().read(), **self.setpoint.read()}

    def describe(self) -> Any:
        return {**super().describe(), **self.setpoint.describe()}
