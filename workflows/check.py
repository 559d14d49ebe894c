"""The test for the start of a shift: Tiled, the transport, paths, bundles and the calibration."""

import os
import shutil
import tempfile
import uuid
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from .. import callbacks
from ..analysis import Analyser, InputError, describe, reduction, warm_up
from ..profiles import DetectorFiles, Profile
from ..storage import Store, files

_LEAST_FREE_BYTES = 1 << 30
_Test = tuple[str, Callable[[], str]]


class Finding(NamedTuple):
    """The outcome of one test."""

    subject: str
    sound: bool
    message: str


def check(
    profile: Profile | None,
    frame: Path | None = None,
    calibrant: str | None = None,
    given: DetectorFiles | None = None,
) -> Iterator[Finding]:
    """Test a profile and, with a calibrant's frame, its geometry. Files `given` replace its own."""
    if profile is None and frame is None:
        raise InputError(
            "there is nothing to check; give a profile, or --frame, --poni and --calibrant"
        )
    if (frame is None) != (calibrant is None):
        raise InputError(
            "a calibration is checked on a calibrant's frame; give --frame and --calibrant"
        )
    tests = list(_profile_tests(profile)) if profile else []
    if frame and calibrant:
        detector = profile.detector if profile else DetectorFiles()
        detector = detector.model_copy(update=given.model_dump(exclude_none=True) if given else {})
        if detector.poni is None:
            raise InputError("there is no calibration to check; give --poni")
        kept = bool(profile and profile.integration.mask_nonzero == "kept")
        tests.append(("calibration", partial(_rings, frame, calibrant, detector, kept)))
    for subject, test in tests:
        try:
            yield Finding(subject, True, test())
        except Exception as error:
            yield Finding(subject, False, describe(error))


def _profile_tests(profile: Profile) -> Iterator[_Test]:
    store = profile.store
    yield "journal", partial(_writable, store.folder)
    yield "Tiled", partial(_tiled, store.url or store.folder, store.key_variable, write=True)
    if profile.raw:
        yield "raw runs", partial(_tiled, profile.raw.url, profile.raw.key_variable, write=False)
    if profile.listen.zmq or profile.listen.kafka:
        yield "listen", lambda: _connects([callbacks.open_receiver(profile)])
        if not profile.detector.data_roots:
            yield "data roots", partial(_refuse, "listen needs detector.data_roots; set it")
    if profile.publish.zmq or profile.publish.kafka:
        yield "publish", lambda: _connects(callbacks.open_senders(profile))
    for folder in dict.fromkeys([*profile.detector.data_roots, *profile.detector.paths.values()]):
        yield "data folder", partial(_readable, folder)
    if profile.export:
        yield "export folder", partial(_writable, profile.export.folder)
    for name, own in {"detector": profile.detector, **profile.detectors}.items():
        if own.poni or own.mask or own.dark or own.flat:
            yield name, partial(_detector, own, profile.integration.mask_nonzero)
    if profile.steps:
        yield "steps", lambda: ", ".join(step.name for step in profile.user_steps())
    if profile.sample.composition or profile.sample.background:
        yield "sample", partial(_sample, profile)
    if profile.phases or profile.clusters or profile.crystals:
        yield "bundles", partial(_bundles, profile)


def _refuse(message: str) -> str:
    raise InputError(message)


def _writable(folder: Path) -> str:
    folder.mkdir(parents=True, exist_ok=True)
    tempfile.TemporaryFile(dir=folder).close()
    free = shutil.disk_usage(folder).free
    if free < _LEAST_FREE_BYTES:
        raise InputError(f"{folder} has only {free / 1e6:.0f} MB free; make room")
    return f"{folder} has {free / 1e9:.0f} GB free"


def _readable(folder: Path) -> str:
    os.scandir(folder).close()
    return f"{folder} can be read"


def _tiled(location: str | Path, key_variable: str, write: bool) -> str:
    with closing(Store(location, key_variable)) as store:
        try:
            client = store.reach()
            if write:
                client.create_container(f"phasewatch-check-{uuid.uuid4()}").delete()
        except Exception as error:
            raise InputError(store.explain(error)) from None
        return f"{store.location} can be {'written to' if write else 'read'}"


def _connects(transports: list[Any]) -> str:
    for transport in transports:
        with closing(transport):
            transport.wait_until_connected(5.0)
    return "connected"


def _detector(own: DetectorFiles, nonzero: str | None) -> str:
    said = []
    if own.poni:
        geometry = reduction.load_geometry(own.poni)
        said.append(f"{geometry.wavelength * 1e10:.5g} Å at {geometry.dist * 1e3:.1f} mm")
    images = {"dark": (files.read_dark, own.dark), "flat": (files.read_frame, own.flat)}
    shapes = {name: read(path).shape for name, (read, path) in images.items() if path}
    if own.mask:
        mask = files.read_mask(own.mask)
        shapes["mask"] = mask.shape
        said.append(f"{reduction.as_mask(mask, mask.shape, nonzero).mean():.0%} masked")
    if len(set(shapes.values())) > 1:
        sizes = ", ".join(f"the {name} is {shape}" for name, shape in shapes.items())
        raise InputError(f"{sizes}; give files of one detector and binning")
    return ", ".join(said) or "its files can be read"


def _sample(profile: Profile) -> str:
    sample = profile.sample
    if sample.composition:
        reduction.parse_composition(sample.composition)
    if sample.background:
        # The true wavelength comes with the frames; any will show whether the file reads.
        wavelength = 1.0 if sample.unit == "2th_deg" else None
        patterns = [files.read_pattern(path, sample.unit, wavelength) for path in sample.background]
        reduction.Background(patterns, sample.background_temperatures or None)
    return "its composition and background can be read"


def _bundles(profile: Profile) -> str:
    analyser = Analyser()
    found = analyser.bundles(profile)
    if profile.phases and (skipped := analyser.phase_finder(profile.phases).library.skipped):
        raise InputError(" ".join(skipped))
    warm_up(analyser, profile.analysis())
    return ", ".join(f"{kind} {digest[:12]}" for kind, digest in found.items())


def _rings(path: Path, calibrant: str, own: DetectorFiles, kept: bool) -> str:
    assert own.poni
    frame = files.read_frame(path)
    dark = files.read_dark(own.dark) if own.dark else None
    mask = (files.read_mask(own.mask) != 0) != kept if own.mask else None
    found = reduction.check_calibration(
        frame, reduction.load_geometry(own.poni), calibrant, mask, dark
    )
    return found.message if found.sound else _refuse(found.message)
