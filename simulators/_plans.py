"""Dark frames for any plan."""

from typing import Any

import bluesky.plan_stubs as bps
import bluesky.preprocessors as bpp
from bluesky.utils import Msg, MsgGenerator


def take_dark(detector: Any, shutter: Any) -> MsgGenerator[None]:
    """Inside a run: close the shutter, put a frame in the stream "dark", and open it again."""
    yield from bps.mv(shutter, "closed")
    yield from bps.trigger_and_read([detector], name="dark")
    yield from bps.mv(shutter, "open")


def with_dark(plan: MsgGenerator[Any], detector: Any, shutter: Any) -> MsgGenerator[Any]:
    """`plan`, with a dark frame at the start of each run."""

    def after_opening(message: Msg) -> tuple[None, MsgGenerator[None] | None]:
        return None, take_dark(detector, shutter) if message.command == "open_run" else None

    return (yield from bpp.plan_mutator(plan, after_opening))
