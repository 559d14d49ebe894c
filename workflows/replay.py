"""Play an archived run through simulated devices and the live path."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from bluesky.preprocessors import subs_wrapper
from event_model import EventModelError
from jsonschema import ValidationError

from ..analysis import InputError, OnProgress, Result, Step, describe, ignore_progress
from ..analysis.changes import Change
from ..callbacks import summary
from ..profiles import Profile, load_profile
from ..simulators import ReplayedSpread, play
from ..storage.archives import Archive, ArchivedRun, open_archive
from ..storage.spreads import read_spread
from ._archived import analysis_of, finish, paced, store_table
from ._engine import command_engine

_Callback = Callable[[str, Any], None]


@dataclass
class ReplayedFrame:
    """What the analysis said of one frame. The store has the rest."""

    frame: int
    detector: str
    status: str
    reason: str
    found: str
    """Its phases or clusters, in a few words."""
    temperature: float | None
    file: str
    """Its name, if the run was made of loose files."""
    changes: list[Change] = field(default_factory=list)
    """Those that happened at this frame, even if it took later ones to establish them."""

    @property
    def changed(self) -> bool:
        return bool(self.changes)


@dataclass(frozen=True)
class Replay:
    """A finished replay."""

    uid: str
    """The new raw run's, which its results are linked to."""
    original: Mapping[str, Any]
    """The archived run's start document."""
    store: str
    frames: list[ReplayedFrame]


def replay(
    source: str | Path | Any,
    profile: str | Path | None = None,
    *,
    store: str | Path | None = None,
    run: str | int = -1,
    speed: float | None = None,
    unit: str | None = None,
    wavelength: str | float | None = None,
    steps: Sequence[Step] = (),
    progress: OnProgress = ignore_progress,
    **tables: Any,
) -> Replay:
    """Replay a spread's .npz file, or one run of anything that `open_archive` opens.

    Parameters
    ----------
    profile
        By default "spread" for a spread, "solution" for G(r) and "powder" for the rest.
    store
        A folder or a Tiled address for the results, in place of the profile's.
    run
        A scan_id, a uid or its start, or -1 for the latest.
    speed
        1 for the recorded pace. By default it is flat out.
    unit, wavelength
        What pattern files do not say: the x axis, and Å or an anode.
    steps
        Your own, besides those that the profile names.
    tables
        To lay over the profile, as in `load_profile`.
    """
    if speed is not None and not speed > 0:
        raise InputError("the speed must be above 0; leave it out to replay flat out")
    tables["store"] = {**tables.get("store", {}), **store_table(store)}
    if profile is not None:
        load_profile(profile, **tables)  # A mistake in it shows before the archive is read.
    if str(source).lower().endswith(".npz"):
        spread = ReplayedSpread(read_spread(source, unit=unit, wavelength=wavelength))
        start = {"sample_name": Path(source).stem, "num_points": len(spread.xy)}

        def scan(callback: _Callback) -> Any:
            return subs_wrapper(spread.scan(**start), callback)

        settings = load_profile(profile or "spread", **tables)
        return _measure(scan, start, settings, archive=None, steps=steps, progress=progress)
    with open_archive(source, unit=unit, wavelength=wavelength) as archive:
        chosen = archive.run(run)
        settings = load_profile(profile, **tables) if profile else _suitable(chosen, tables)
        settings = _with_calibration(settings, chosen)
        plan = partial(play, chosen.documents(), speed=speed)
        return _measure(
            plan, chosen.start, settings, archive=archive, steps=steps, progress=progress
        )


def _measure(
    plan: Callable[[_Callback], Any],
    start: Mapping[str, Any],
    profile: Profile,
    *,
    archive: Archive | None,
    steps: Sequence[Step],
    progress: OnProgress,
) -> Replay:
    frames: dict[tuple[str, str, int], ReplayedFrame] = {}
    expected = points if isinstance(points := start.get("num_points"), int) else 0

    def note(result: Result) -> None:
        frames[result.detector, result.stream, result.frame] = _brief(result)
        for change in result.changes:
            frames[result.detector, result.stream, change.frame].changes.append(change)
        progress("replaying", len(frames), max(len(frames), expected))

    with analysis_of(archive, profile, steps=steps) as analysis:
        analysis.subscribe(note)
        if profile.store.url:
            analysis.client  # noqa: B018  (a server that refuses us is an error at once)
        try:
            (uid,) = command_engine()(plan(paced(analysis)))  # pyright: ignore
        except (LookupError, TypeError, EventModelError, ValidationError) as error:
            cause = getattr(error, "message", None) or describe(error)
            raise InputError(
                f"the run's documents break the event model ({cause[:200]}); "
                "export it again, or try reprocess, which is less strict"
            ) from None
        finish(analysis)
    if not frames:
        raise InputError(
            f"run {start['uid'][:8]} has no frames, patterns or G(r) to analyse; "
            "choose another with --run"
        )
    return Replay(uid, start, profile.store.url or str(profile.store.folder), list(frames.values()))


def _suitable(run: ArchivedRun, tables: dict[str, Any]) -> Profile:
    descriptors = (doc for name, doc in run.documents() if name == "descriptor")
    primary = next((doc for doc in descriptors if doc.get("name", "primary") == "primary"), {})
    keys = primary.get("data_keys", {})
    if any(key.endswith("_g") and f"{key[:-1]}r" in keys for key in keys):
        return load_profile("solution", **tables)
    powder = load_profile("powder", **tables)
    if powder.sample.composition or any(key in run.start for key in powder.metadata.composition):
        return powder
    return load_profile("powder", **{"pdf": False, **tables})


def _with_calibration(profile: Profile, run: ArchivedRun) -> Profile:
    """Loose frames carry no calibration, but a PONI file that lies alone beside them is theirs."""
    ponis = run.start.get("poni_files")
    if ponis is None or profile.detector.poni:
        return profile
    if len(ponis) != 1:
        names = ", ".join(Path(poni).name for poni in ponis)
        cause = f"have several calibrations ({names})" if ponis else "have no calibration"
        raise InputError(f"the frames {cause} beside them; give their PONI file with --poni")
    detector = profile.detector.model_copy(update={"poni": Path(ponis[0])})
    return profile.model_copy(update={"detector": detector})


def _brief(result: Result) -> ReplayedFrame:
    return ReplayedFrame(
        result.frame,
        result.detector,
        result.status,
        result.reason,
        summary(replace(result, changes=(), reason="")),
        result.temperature,
        str(result.readings.get("file", "")),
    )
