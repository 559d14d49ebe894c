"""The tables of a profile that describe the beamline rather than the science."""

from os.path import expanduser
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo

from ..analysis import Settings


def _anchored(path: Path, info: ValidationInfo) -> Path:
    return ((info.context or {}).get("folder", Path()) / expanduser(path)).absolute()


def _keyless(url: str) -> str:
    if not url.startswith(("http://", "https://")) or "?" in url or "@" in url:
        raise ValueError("must begin with http:// or https://, and hold no key or password")
    return url


def _listed(value: object) -> object:
    return [value] if isinstance(value, str | Path) else value


File = Annotated[Path, AfterValidator(_anchored)]
Files = Annotated[tuple[File, ...], BeforeValidator(_listed)]
Names = Annotated[tuple[str, ...], BeforeValidator(_listed)]
Url = Annotated[str, AfterValidator(_keyless)]


class StoreSettings(Settings):
    """Where results go."""

    folder: File = Field(default=Path("phasewatch-results"), validate_default=True)
    """Holds the journal and, unless `url` is given, an embedded Tiled server's data."""
    url: Url | None = None
    """A facility's Tiled server, or a container in it."""
    key_variable: str = "TILED_API_KEY"
    """The environment variable that holds its key."""


class RawSettings(Settings):
    """The Tiled server that has the raw runs: the source of lost documents and earlier darks."""

    url: Url
    """The container that TiledWriter writes to."""
    key_variable: str = "TILED_API_KEY"
    """The environment variable that holds its key."""
    wait: float = Field(default=120, ge=0)
    """Seconds to wait for it to have a run's lost documents, before they count as failed."""


class DetectorFiles(Settings):
    """One detector's files. Each is read again when it changes."""

    poni: File | None = None
    """The calibration, for runs that carry none."""
    mask: File | None = None
    """Pixels to leave out, besides those of a run's own mask."""
    dark: File | None = None
    """The dark frame, for runs that carry none."""
    dark_exposure: float | None = Field(default=None, gt=0)
    """Its exposure in seconds. If not given, it serves only the first exposure that it meets."""
    flat: File | None = None
    """The flat field."""


class DetectorSettings(DetectorFiles):
    """How frames are found, and what is read with them. Keys may hold `*` and ignore case."""

    keys: Names = ("*",)
    """The data keys to analyse, among those that hold frames, patterns or G(r)."""
    temperature: Names = ("*temperature", "*temperature*", "*_temp", "*-temp", "temp", "*_t")
    """The reading that is the temperature: the first match that is no setpoint."""
    temperature_unit: Literal["K", "degC"] | None = None
    """Its unit, if its descriptor gives none or a wrong one. The fit uses a known temperature."""
    monitor: Names = ()
    """The reading that is the incident flux over the exposure. Without one the exposure serves."""
    exposure: Names = ("*acquire_time", "*images_per_set")
    """The detector's settings whose product is the exposure, in seconds."""
    prefer: Literal["run", "profile"] = "run"
    """Whose calibration and dark are used when both have one."""
    dark_max_age: float = Field(default=7200, gt=0)
    """Seconds by which a dark run may precede the start of a run that uses it."""
    data_roots: Files = ()
    """If given, documents may name files only under these folders. `listen` needs it."""
    paths: dict[str, File] = {}  # noqa: RUF012
    """Where the folders that documents name are mounted here."""
    wait: float = Field(default=10, ge=0)
    """Seconds to wait for a file that is late or half written."""
    clock_tolerance: float = Field(default=600, ge=0)
    """Seconds by which a frame's file may be dated before its run. An older one is another's."""


class MetadataSettings(Settings):
    """What this beamline calls things. A dot reaches into a nested start key: `sample.name`."""

    sample_name: Names = ("sample_name", "sample.name", "sample")
    """Start keys for the sample's name."""
    composition: Names = ("sample_composition", "composition_string")
    """Start keys for its formula, or its elements with their amounts."""
    background: Names = ("bkgd_sample_name",)
    """Start keys for the sample name of an earlier run that is this one's background."""
    beamtime: Names = ("bt_uid",)
    """Start keys that a run and its background must agree in."""
    calibration: Names = ("calibration_md",)
    """Start keys for pyFAI's geometry, or for one geometry under each detector's name."""
    wavelength: Names = ("bt_wavelength", "wavelength")
    """Start keys for the nominal wavelength in Å."""
    dark_run: Names = ("sc_dk_field_uid",)
    """Start keys for the uid of this run's dark run."""
    is_dark: Names = ("dark_frame",)
    """Start keys that mark a dark run."""
    is_calibration: Names = ("is_calibration",)
    """Start keys that mark a calibrant's run, whose rings are then checked."""
    calibrant: Names = ("calibrant", "sample_name")
    """Start keys for the calibrant's name."""
    dark_stream: str = "dark"
    """The stream of dark frames."""
    calibration_stream: str = "calib"
    """The stream of `{detector}_dist`, `{detector}_poni1` and so on."""
    mask_stream: str = "mask"
    """The stream of masks."""
    ignored_streams: Names = ("baseline", "interruptions", "*_monitor", "flat*")
    """Streams that are never analysed."""


class SampleSettings(Settings):
    """The sample, for runs whose metadata does not say."""

    composition: str | dict[str, float] | None = None
    """A formula, or elements with their amounts."""
    background: Files = ()
    """A pattern file to subtract, or several taken at different temperatures."""
    background_temperatures: tuple[float, ...] = ()
    """Those temperatures, one a file."""
    unit: Literal["q_A^-1", "q_nm^-1", "2th_deg"] | None = None
    """The x axis of background files that do not say."""


class ExportSettings(Settings):
    """Files written as each frame is analysed."""

    folder: File = Field(default=Path("phasewatch-files"), validate_default=True)
    """Where they go, in a folder for each sample."""
    formats: tuple[Literal["xye", "chi", "sq", "fq", "gr"], ...] = ("xye", "gr")
    """Those that a frame has no data for are left out."""


class ZmqSettings(Settings):
    """A 0MQ proxy."""

    address: str
    """`host:port` of the proxy: its output to listen, its input to publish."""
    prefix: str = Field(default="", pattern=r"^\S*$")
    """Marks one publisher's messages. To listen, empty takes all."""
    trust_pickle: bool = False
    """Unpickle what arrives. Anyone who can reach the proxy can then run code here."""


class KafkaSettings(Settings):
    """A Kafka topic, with messages as bluesky-kafka writes them."""

    servers: str
    """`host:port` of the brokers, separated by commas."""
    topic: str
    """The topic."""
    group: str = "phasewatch"
    """The consumer group, which remembers how far the listener has read."""
    config_variable: str = "PHASEWATCH_KAFKA_CONFIG"
    """An environment variable with more librdkafka settings as JSON, such as passwords."""


class TransportSettings(Settings):
    """Where documents come from, or go to."""

    zmq: ZmqSettings | None = None
    """Through 0MQ."""
    kafka: KafkaSettings | None = None
    """Through Kafka."""
