"""Change detection on two measured series and on random simulated ones.

python -m benchmarks.accuracy.changes [DATA_FOLDER]
"""

import re
import sys
from pathlib import Path

import numpy as np
from phasewatch.analysis import PDF, Pattern, Result
from phasewatch.analysis.changes import ChangeDetector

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
