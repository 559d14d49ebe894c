"""Copy this into a queue server's startup folder, after the file that makes `RE` and the devices.

It publishes the documents to the 0MQ proxy whose input is PHASEWATCH_PROXY, for
`phasewatch listen` or an agent, and offers the plan with which an agent measures one point.
"""

import os

import bluesky.plan_stubs as bps
from bluesky.callbacks.zmq import Publisher
from phasewatch import agents, storage

RE.subscribe(  # noqa: F821
    Publisher(os.environ.get("PHASEWATCH_PROXY", "127.0.0.1:5577"), serializer=storage.pack)
)


def _measure(readables):  # noqa: ANN001, ANN202
    # Align the sample's height here, if it needs that.
    yield from bps.trigger_and_read(readables)


def measure_point(detectors, x_motor, y_motor, position, md=None):  # noqa: ANN001, ANN201
    """Measure one point of a spread."""
    yield from agents.measure_point(detectors, x_motor, y_motor, position, measure=_measure, md=md)
