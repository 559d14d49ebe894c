"""Change detection on two measured series and on random simulated ones.

python -m benchmarks.accuracy.changes [DATA_FOLDER]
"""

import re
import sys
from functools import cache
from pathlib import Path

import numpy as np
from phasewatch.analysis import PDF, Pattern, Result
from phasewatch.analysis.changes import ChangeDetector
from phasewatch.analysis.phases import load_library
from phasewatch.analysis.phases.crystal._reflections import reflections_of

SERIES = 100


class Powder:
    """Random phases of Gaussian peaks, each peak with its own expansion, on a smooth background."""

    def __init__(self, seed):
        self.rng = rng = np.random.default_rng(seed)
        self.q = np.linspace(0.5, rng.choice([6, 10, 20]), rng.choice([1000, 1500, 3000]))
        self.width = (self.q[1] - self.q[0]) * rng.uniform(1.2, 4)
        self.counts = 10 ** rng.uniform(3, 6)
        self.background = rng.uniform(0.02, 0.5) * np.exp(-self.q / 6)
        self.phases = []
        for _ in range(3):
            centres = 1.2 + (self.q[-1] - 1.2) * rng.random(rng.integers(8, 60)) ** 1.3
            heights = rng.exponential(size=len(centres)) * np.exp(-centres / 3)
            expansion = rng.uniform(0.3, 1.5) + rng.uniform(-0.4, 0.4, len(centres))
            self.phases.append((centres, heights / np.linalg.norm(heights), expansion))

    def pattern(self, shares, heat=0.0, flux=1.0):
        """`heat` 1 expands by about 1%, broadens by 10% and damps by exp(-0.01 Q²)."""
        signal, width = self.background.copy(), self.width * (1 + 0.1 * heat)
        for share, (centres, heights, expansion) in zip(shares, self.phases, strict=False):
            offsets = self.q[:, None] - centres / (1 + 0.01 * heat * expansion)
            peaks = np.exp(-0.5 * np.minimum((offsets / width) ** 2, 80)) @ heights
            signal += share * peaks * np.exp(-0.01 * heat * self.q**2) * self.width / width
        counts = self.rng.poisson(signal * self.counts * flux).astype(float)
        return Pattern(self.q, counts, np.sqrt(counts + 1))


def sigmoid(t, width):
    return 0.5 + 0.5 * np.tanh((t - 0.5) / width)


# Each gives a pattern's arguments at a time from 0 to 1, and the span in which to mark a change.
CASES = {
    "noise": (lambda t: ([1, 1], 0, 1), None),
    "expansion": (lambda t: ([1, 1], 1.5 * t, 1), None),
    "hold, then fast heating": (lambda t: ([1, 1], np.clip(10 * (t - 0.5), 0, 1), 1), None),
    "a jump in temperature": (lambda t: ([1, 1], 1.0 * (t > 0.5), 1), None),
    "beam decay and refill": (lambda t: ([1, 1], 0, 1 - 1.2 * (t % 0.6)), None),
    "a tenth of the exposure": (lambda t: ([1, 1], 0, 1 - 0.9 * (t > 0.5)), None),
    "abrupt transition, heating": (lambda t: ([t < 0.5, t >= 0.5], t, 1), (0.5, 0.53)),
    "10% of a new phase at once": (lambda t: ([1, 0.1 * (t >= 0.5)], 0, 1), (0.5, 0.53)),
    "gradual reaction, heating": (
        lambda t: ([1 - sigmoid(t, 0.1), sigmoid(t, 0.1), 1], t, 1),
        (0.3, 0.6),
    ),
    "fast gradual reaction": (
        lambda t: ([1 - sigmoid(t, 0.05), sigmoid(t, 0.05)], t, 1),
        (0.35, 0.53),
    ),
    "first-order reaction": (lambda t: ([np.exp(-4 * t), 1 - np.exp(-4 * t)], 0, 1), (0, 0.3)),
    "melting": (lambda t: ([1.0 * (t < 0.5)], t, 1), (0.5, 0.53)),
}


def changes_in(curves, temperatures=None):
    detect, found = ChangeDetector(), []
    for frame, curve in enumerate(curves):
        part = {"pdf" if isinstance(curve, PDF) else "pattern": curve}
        temperature = temperatures[frame] if temperatures else None
        found += detect(Result(frame=frame, temperature=temperature, **part))
    return found


def simulated(case, seed):
    """The times, from 0 to 1, of the changes found in one random series."""
    powder = Powder(seed)
    times = np.linspace(0, 1, powder.rng.choice([40, 80, 200]))
    return [times[c.frame] for c in changes_in(powder.pattern(*CASES[case][0](t)) for t in times)]


@cache
def _library():
    return load_library("common-powders")


@cache
def _lines(index):
    found = reflections_of(_library().classes[index][0], 12, None)
    # Lines that no instrument here could tell apart are summed.
    place = np.round(found.q / 0.004).astype(int)
    area = np.bincount(place, found.area)
    strong = np.sort(np.argsort(-area)[: min(150, np.count_nonzero(area))])
    return 0.004 * strong, area[strong] / np.linalg.norm(area[strong])


def transformation(kind, seed, reacts=True):
    """The changes found while one real structure turns into another over 20 to 300 frames.

    `kind` is "pattern" or "pdf". Half of the series are heated, by up to 1% of expansion. In a
    third, the first structure has only just formed from another; marks of that are left out.
    """
    rng = np.random.default_rng(seed)
    lines = [_lines(int(index)) for index in rng.choice(45, 3, replace=False)]
    span = int(20 * 15 ** rng.random())
    progress = np.linspace(-0.2, 1.2, int(1.4 * span))
    formed = sigmoid(progress, 0.25) if rng.random() < 0.5 else progress.clip(0, 1)
    heat = np.linspace(0, rng.choice([0, rng.uniform(0.2, 1)]), len(progress))
    size = 10 ** rng.uniform(1.2, 2.6)
    noise = 10 ** rng.uniform(-2.3, -0.3)
    q = np.linspace(0.8, 8, 700)
    r = np.linspace(0.05, 30, 600)
    envelope = np.clip(1 - r / size, 0, 1) ** 1.5 * np.exp(-0.5 * (0.03 * r) ** 2)
    hiss = np.sin(np.outer(np.linspace(1, 20, 190), r)) * np.linspace(0, 1, 190)[:, None]

    @cache
    def shape(phase, warmth):
        centres, areas = lines[phase]
        areas = areas * np.exp(-0.01 * warmth * centres**2)
        centres = centres / (1 + 0.01 * warmth)
        if kind == "pdf":
            return (areas * centres) @ np.sin(np.outer(centres, r).astype("f4")) * envelope
        offsets = (q - centres[:, None]) / np.hypot(0.015, 2.4 / size)
        return areas @ np.exp(-0.5 * np.minimum(offsets**2, 80).astype("f4"))

    def frame(share, warmth):
        """`share` runs from -1, the precursor, through 0 to 1."""
        first, other = (shape(n, warmth) / shape(n, 0.0).std() for n in (0, 1 + (share < 0)))
        y = (1 - abs(share)) * first + abs(share) * other
        if kind == "pdf":
            ripple = rng.normal(size=len(hiss)) @ hiss
            return PDF(r, y + noise * ripple / ripple.std())
        counts = rng.poisson((y + 3 * np.exp(-q / 6)) / (2 * noise**2)).astype(float)
        return Pattern(q, counts, np.sqrt(counts + 1))

    before = np.linspace(-1, 0, span if reacts and seed % 3 == 0 else 0)
    found = changes_in(map(frame, [*before, *formed * reacts], [*0 * before, *heat], strict=False))
    return [change for change in found if change.frame >= len(before)]


def measured(folder):
    """The changes in a folder of files that have the temperature in their names."""
    from phasewatch.storage.files import read_pattern, read_pdf

    paths = sorted([*folder.glob("*.chi"), *folder.glob("*.gr")])
    curves = [read_pdf(p) if p.suffix == ".gr" else read_pattern(p, "q_A^-1") for p in paths]
    return changes_in(curves, [float(re.findall(r"([\d.]+)[CK]", p.name)[-1]) for p in paths])


def main():
    data = Path(sys.argv[1] if len(sys.argv) > 1 else "../shared/data")
    for name in ("nacl-crcl3-melt", "srfe2as2"):
        found = measured(data / "series" / name)
        print(name, ", ".join(f"{c.temperature:g} (size {c.size:.3f})" for c in found))
    for kind in ("pattern", "pdf"):
        seeds = range(2000, 2000 + SERIES)
        marked = sum(bool(transformation(kind, seed)) for seed in seeds)
        false = sum(bool(transformation(kind, seed, reacts=False)) for seed in seeds)
        print(f"transformations in {kind}: marked in {marked} of {len(seeds)}")
        print(f"the same with none: a false mark in {false} of {SERIES}")
    for case, (_, span) in CASES.items():
        runs = [simulated(case, seed) for seed in range(100, 100 + SERIES)]
        if span is None:
            print(f"{case}: a false mark in {sum(map(bool, runs))} of {SERIES}")
        else:
            hits = [any(span[0] <= t <= span[1] for t in run) for run in runs]
            once = sum(hit and len(run) == 1 for hit, run in zip(hits, runs, strict=True))
            print(f"{case}: marked in {sum(hits)} of {SERIES}, and only once in {once}")


if __name__ == "__main__":
    main()
