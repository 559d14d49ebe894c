"""A composition spread: where its points are, and their patterns."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import ArrayLike

from .._errors import InputError
from ._fiducials import to_stage

MAX_POINTS = 100_000


@dataclass(frozen=True, eq=False)
class Points:
    """The places on a wafer that can be measured. They need a composition, a position, or both."""

    composition: np.ndarray | None = None
    """Points × elements, in any unit: each row is scaled to atomic fractions."""
    elements: tuple[str, ...] = ()
    """The names of the composition's columns."""
    xy: np.ndarray | None = None
    """Points × 2, stage positions in the motors' unit."""
    surveyed: bool = True
    """False if the positions were made up for a rehearsal, so that no wafer is drawn from them."""

    def __post_init__(self) -> None:
        if self.composition is None and self.xy is None:
            raise InputError("the points have neither compositions nor positions; give either")
        if self.xy is not None:
            object.__setattr__(self, "xy", _table(self.xy, "position"))
        if self.composition is not None:
            object.__setattr__(self, "composition", _fractions(self.composition))
            count = np.shape(self.composition)[1]
            names = tuple(map(str, self.elements)) or tuple(f"#{i + 1}" for i in range(count))
            if len(names) != count:
                raise InputError(f"{count} columns of composition need {count} element names")
            object.__setattr__(self, "elements", names)
        if self.xy is not None and np.shape(self.xy) != (len(self), 2):
            raise InputError(f"each of the {len(self)} points needs one x and one y position")

    def __len__(self) -> int:
        return len(np.asarray(self.xy if self.composition is None else self.composition))

    def take(self, rows: np.ndarray) -> Points:
        """Return some of the points."""
        composition, xy = (None if a is None else a[rows] for a in (self.composition, self.xy))
        return replace(self, composition=composition, xy=xy)

    @property
    def most_phases(self) -> int:
        """How many phases may coexist, by Gibbs's rule at one temperature and pressure."""
        return 3 if self.composition is None else int(np.clip(len(self.elements), 2, 5))

    def describe(self, rows: np.ndarray | list[int]) -> str:
        """Return some points' mean composition in atomic percent, or their mean position."""
        if self.composition is None:
            return "x {:.3g}, y {:.3g}".format(*np.asarray(self.xy)[rows].mean(axis=0))
        percent = 100 * self.composition[rows].mean(axis=0)
        return " ".join(
            f"{name} {share:.0f}" for name, share in zip(self.elements, percent, strict=True)
        )

    def aligned(self, on_wafer: ArrayLike, on_stage: ArrayLike) -> Points:
        """Move positions on the wafer to the stage, given where its fiducial marks were found.

        One mark shifts them; two also turn and scale them; three can show a mirror image.
        """
        if self.xy is None:
            raise InputError("the points have no positions to align; give their x and y")
        wafer, stage = _table(on_wafer, "mark"), _table(on_stage, "mark")
        if wafer.shape != stage.shape or wafer.shape[1] != 2:
            raise InputError("each mark needs an x and a y, on the wafer and on the stage")
        return replace(self, xy=to_stage(self.xy, wafer, stage))

    def coordinates(self) -> np.ndarray:
        """Return the space in which maps are smooth, scaled to a root-mean-square radius of 1."""
        varied = self.composition is not None and np.ptp(self.composition, axis=0).any()
        space = np.asarray(self.composition if varied or self.xy is None else self.xy)
        centred = space - space.mean(axis=0)
        return centred / (np.sqrt((centred**2).sum(axis=1).mean()) or 1.0)


@dataclass(frozen=True, eq=False)
class Spread:
    """A pattern for each point of a wafer, all on one axis."""

    points: Points
    x: np.ndarray
    """In `unit`, not always evenly spaced. It is sorted on the way in."""
    intensity: np.ndarray
    """Points × x, NaN where nothing was measured."""
    unit: str | None = "q_A^-1"
    """"q_A^-1", "q_nm^-1" or "2th_deg"; None if the source did not say."""
    wavelength: float | None = None
    """Å."""
    labels: np.ndarray | None = None
    """The true regions, where known. For scoring only."""
    properties: Mapping[str, np.ndarray] = field(default_factory=dict)
    """Other numbers measured at each point, by name; NaN where missing."""
    name: str = ""
    """The sample's."""
    failures: Mapping[int, str] = field(default_factory=dict)
    """Why a point has no pattern, where that is known."""

    def __post_init__(self) -> None:
        x, intensity = np.asarray(self.x, float), np.asarray(self.intensity, np.float32)
        if x.ndim != 1 or len(x) < 8 or not np.isfinite(x).all():
            raise InputError("the patterns' axis must be one row of at least 8 finite numbers")
        if intensity.shape != (len(self.points), len(x)):
            raise InputError(
                f"the intensities have shape {intensity.shape}, but there are {len(self.points)} "
                f"points and {len(x)} values of x; give one pattern for each point"
            )
        if x.max() <= 0 or (self.unit == "2th_deg" and x.max() >= 180):
            raise InputError(f"an axis that ends at {x.max():g} is not {self.unit}; check the unit")
        x, columns = np.unique(x, return_index=True)
        if not np.array_equal(columns, np.arange(intensity.shape[1])):
            intensity = intensity[:, columns]
        object.__setattr__(self, "x", x)
        object.__setattr__(self, "intensity", intensity)

    @property
    def q(self) -> np.ndarray:
        """The axis in Å⁻¹."""
        if self.unit is None:
            raise InputError(
                "the spread does not say whether its axis is Q or 2θ; "
                "give --unit (q_A^-1, q_nm^-1 or 2th_deg)"
            )
        if self.unit != "2th_deg":
            return self.x / 10 if self.unit == "q_nm^-1" else self.x
        if self.wavelength is None:
            raise InputError("a spread in 2θ needs its wavelength; give --wavelength")
        return 4 * np.pi * np.sin(np.radians(self.x / 2)) / self.wavelength

    def shift_axis(self) -> tuple[np.ndarray, float]:
        """Return an axis in proportion to Q, if the unit is known, and its mean slope against x."""
        axis = np.sin(np.radians(self.x / 2)) if self.unit == "2th_deg" else self.x
        return axis, float(np.ptp(axis) / np.ptp(self.x))

    def within(self, low: float, high: float) -> Spread:
        """Keep the part of each pattern between two values of x."""
        kept = (self.x >= low) & (self.x <= high)
        if kept.sum() < 8:
            raise InputError(
                f"the range {low:g} to {high:g} holds too little of the patterns; "
                f"choose one within {self.x[0]:g} to {self.x[-1]:g} "
                f"({self.unit or 'their unit'}), low end first"
            )
        return replace(self, x=self.x[kept], intensity=self.intensity[:, kept])

    def take(self, rows: np.ndarray) -> Spread:
        """Return the spread of some of the points."""
        taken = np.arange(len(self.points))[rows].tolist()
        return replace(
            self,
            points=self.points.take(rows),
            intensity=self.intensity[rows],
            labels=None if self.labels is None else self.labels[rows],
            properties={name: values[rows] for name, values in self.properties.items()},
            failures={i: self.failures[at] for i, at in enumerate(taken) if at in self.failures},
        )


def _table(values: ArrayLike, what: str) -> np.ndarray:
    values = np.asarray(values, float)
    if values.ndim != 2 or not values.size:
        raise InputError(f"the {what}s must be a table with one row for each point")
    if len(values) > MAX_POINTS:
        raise InputError(f"{len(values):,} points is over the limit of {MAX_POINTS:,}; split them")
    if len(bad := np.flatnonzero(~np.isfinite(values).all(axis=1))):
        raise InputError(f"point {bad[0]} (counted from 0) lacks a {what}; fill it in or remove it")
    return values


def _fractions(composition: np.ndarray) -> np.ndarray:
    amounts = _table(composition, "composition")
    totals = amounts.sum(axis=1, keepdims=True)
    # Microprobe fits leave absent elements a little below zero.
    if len(bad := np.flatnonzero(((amounts < -0.05 * totals) | (totals <= 0)).any(axis=1))):
        raise InputError(
            f"point {bad[0]} (counted from 0) has a negative or empty composition; correct it"
        )
    amounts = amounts.clip(0)
    return amounts / amounts.sum(axis=1, keepdims=True)
