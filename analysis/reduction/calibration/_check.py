"""Whether a calibrant's frame fits a geometry, and if not, why."""

from dataclasses import dataclass

import numpy as np

from ..._errors import InputError
from .._geometry import Geometry
from .._matrix import private_copy
from ._calibrants import COMMON_CALIBRANTS, Calibrant, name_of, spacings_of, usable_counts
from ._rings import RINGS, Polar, RingFit, centre_of_symmetry, fit_rings, ring_contrast

_TURNS = {
    "flipped upside down": np.flipud,
    "flipped left to right": np.fliplr,
    "flipped both ways": np.flip,
    "transposed": np.transpose,
    "turned a quarter": np.rot90,
    "turned three quarters": lambda image: np.rot90(image, -1),
}


@dataclass(frozen=True)
class CalibrationCheck:
    """The verdict on a calibration."""

    sound: bool
    message: str
    """One sentence: how well the rings fit, or the likely cause and its cure."""


def check_calibration(
    frame: np.ndarray,
    ai: Geometry,
    calibrant: Calibrant,
    mask: np.ndarray | None = None,
    dark: np.ndarray | None = None,
) -> CalibrationCheck:
    """Test that the rings of a calibrant, a pyFAI name or d-spacings in Å, are where `ai` says."""
    spacings = spacings_of(calibrant)
    name = name_of(calibrant)
    try:
        counts = usable_counts(frame, mask, dark)
        trial = Trial(private_copy(ai, counts.shape), counts)
    except InputError as error:
        return CalibrationCheck(False, str(error))
    fit = trial.fit(spacings)
    if fit.sound:
        return CalibrationCheck(
            True, f"{fit.rings} rings of {name} fit the geometry, to {fit.offset:.2f} pixels"
        )
    cause = (
        trial.turned(spacings)
        or trial.scaled(spacings)
        or trial.off_centre(spacings)
        or "no flip, wavelength or distance explains it; check the sample and the shutter, "
        "then calibrate the beam centre and the tilt again"
    )
    return CalibrationCheck(False, f"the rings of {name} do not fit the geometry: {cause}")


class Trial:
    """One frame, tried against the geometry and against likely mistakes in it."""

    def __init__(self, ai: Geometry, counts: np.ndarray) -> None:
        self._polar = Polar(ai, counts.shape)
        self._counts = counts
        self._cake = self._polar.cake(counts)
        self._wavelength = ai.wavelength * 1e10
        self._distance = ai.dist * 1e3

    def _positions(
        self, spacings: np.ndarray, wavelength: float = 1.0, distance: float = 1.0
    ) -> np.ndarray:
        """Where the rings appear, if the true wavelength and distance are these multiples."""
        sine = self._wavelength * wavelength / (2 * spacings)
        angle = 2 * np.arcsin(sine[sine < 1])
        return np.arctan2(distance * np.sin(angle), np.cos(angle)) / self._polar.step

    def fit(self, spacings: np.ndarray, **multiples: float) -> RingFit:
        # Another distance also moves the beam on a tilted detector, so a trial gets more room.
        tolerance = 2.0 if multiples else 1.0
        return fit_rings(self._cake, self._positions(spacings, **multiples), tolerance)

    def turned(self, spacings: np.ndarray) -> str | None:
        for how, turn in _TURNS.items():
            image = turn(self._counts)
            if image.shape != self._counts.shape:
                continue
            if fit_rings(self._polar.cake(image), self._positions(spacings)).sound:
                return (
                    f"they fit with the frame {how}; set the PONI's orientation, or calibrate again"
                )
        return None

    def other_calibrants(self) -> list[tuple[str, RingFit]]:
        """The common calibrants whose rings do fit."""
        fits = ((name, self.fit(spacings_of(name))) for name in COMMON_CALIBRANTS)
        return [(name, fit) for name, fit in fits if fit.sound]

    def scaled(self, spacings: np.ndarray) -> str | None:
        """Another wavelength, distance or calibrant. At small angles these can look alike."""
        cures = [(fit, f"{name} as the calibrant") for name, fit in self.other_calibrants()]
        for what, now, unit in (
            ("wavelength", self._wavelength, "Å"),
            ("distance", self._distance, "mm"),
        ):
            multiple, fit = self._best_multiple(spacings, what)
            cures.append((fit, f"a {what} of {now * multiple:.4g} {unit} instead of {now:.4g}"))
        sound = sorted((fit.offset, text) for fit, text in cures if fit.sound)
        likely = [text for offset, text in sound if offset < 2 * sound[0][0] + 0.05]
        if not likely:
            return None
        return f"they fit with {', or with '.join(likely)}; correct that, or calibrate again"

    def off_centre(self, spacings: np.ndarray) -> str | None:
        centre = centre_of_symmetry(self._counts)
        if centre is None:
            return None
        shift = np.rint(self._polar.beam - centre).astype(int)
        if np.hypot(*shift) < 2:
            return None
        cause = f"their centre is {np.hypot(*shift):.0f} pixels from where it puts the beam"
        centred = self._polar.cake(np.roll(self._counts, shift, (0, 1)))
        size = self.brightest(spacings, "distance", centred)
        if fit_rings(centred, self._positions(spacings, distance=size), 3.0).share < 0.5:
            return None
        if abs(size - 1) > 0.02:
            cause += (
                f", and they are {abs(size - 1):.0%} too {'large' if size > 1 else 'small'} "
                "for its wavelength and distance"
            )
        return f"{cause}; calibrate again"

    def brightest(self, spacings: np.ndarray, what: str, cake: np.ndarray | None = None) -> float:
        """The multiple of the wavelength or distance that best puts the rings on peaks."""
        contrast = ring_contrast(self._cake if cake is None else cake)
        steps = np.arange(contrast.size, dtype=float)

        def brightness(multiple: float) -> float:
            positions = self._positions(spacings[:RINGS], **{what: multiple})
            return np.interp(positions, steps, contrast, right=0).sum()

        return max(np.geomspace(0.2, 5, 5001).tolist(), key=brightness)

    def _best_multiple(self, spacings: np.ndarray, what: str) -> tuple[float, RingFit]:
        rough = self.brightest(spacings, what)
        nearby = (rough * np.linspace(0.998, 1.002, 17)).tolist()
        fits = [(multiple, self.fit(spacings, **{what: multiple})) for multiple in nearby]
        return min(fits, key=lambda pair: pair[1].offset)
