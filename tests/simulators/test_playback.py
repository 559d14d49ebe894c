import bluesky.plan_stubs as bps
import bluesky.preprocessors as bpp
import event_model
import pytest
from phasewatch import simulators as sim

from tests.simulators.recordings import STYLES, contents, documents, named, record, ring


@pytest.mark.parametrize("style", STYLES)
def test_a_replayed_run_holds_what_the_first_did(tmp_path, style):
    first = record(style, tmp_path, sample_name="Ni")
    second = documents(sim.play(first))
    assert contents(second) == contents(first)
    (before,), (after,) = named(first, "start"), named(second, "start")
    assert (after["sample_name"], after["replay_of"]) == ("Ni", before["uid"])
    uids = [{doc.get("uid") or doc["datum_id"] for _, doc in docs} for docs in (first, second)]
    assert not uids[0] & uids[1]


def test_pages_and_repeated_documents_give_each_event_once(tmp_path):
    first = record("tiff", tmp_path)
    paged = [
        (f"{name}_page", getattr(event_model, f"pack_{name}_page")(doc))
        if name in ("event", "datum")
        else (name, doc)
        for name, doc in first
    ]
    repeated = [item for item in paged for _ in range(2)]
    assert contents(documents(sim.play(repeated))) == contents(first)


def test_a_change_of_exposure_in_mid_run_is_repeated():
    detector = sim.AreaDetector(ring, sim.flat_panel(8))

    @bpp.run_decorator()
    def plan():
        yield from bps.trigger_and_read([detector])
        yield from bps.configure(detector, {"acquire_time": 5.0})
        yield from bps.trigger_and_read([detector])

    again = documents(sim.play(documents(plan())))
    exposures = {
        doc["uid"]: doc["configuration"]["det"]["data"]["det_acquire_time"]
        for doc in named(again, "descriptor")
    }
    assert [exposures[event["descriptor"]] for event in named(again, "event")] == [1.0, 5.0]


@pytest.mark.parametrize(
    ("speed", "waits"), [(None, []), (1, [600, 1200, 1800, 2400]), (60, [10, 20, 30, 40])]
)
def test_the_pace_is_the_recorded_one_over_the_speed(tmp_path, speed, waits):
    first = record("inline", tmp_path)
    for number, event in enumerate(named(first, "event")):
        event["time"] = 600.0 * number
    # Nothing runs the plan, so no time passes and each wait is counted from the first event.
    asked = [
        message.args[0] for message in sim.play(first, speed=speed) if message.command == "sleep"
    ]
    assert asked == pytest.approx(waits, abs=5)


def test_streamed_frames_find_their_events_in_any_order(tmp_path):
    first = record("async", tmp_path)
    places = [at for at, (name, _) in enumerate(first) if name == "stream_datum"]
    swapped = dict(zip(places, reversed(places), strict=True))
    mixed = [first[swapped.get(at, at)] for at in range(len(first))]
    assert contents(documents(sim.play(mixed))) == contents(first)
