"""Results runs with known contents, written straight into Tiled."""

import time
import uuid
from dataclasses import replace

import numpy as np
from phasewatch import simulators as sim
from phasewatch.analysis import PDF, Pattern, Result
from phasewatch.analysis.changes import Change
from phasewatch.analysis.clusters import Candidate, Cluster, ClusterResult, Component
from phasewatch.analysis.phases import Alternative, FoundPhase, NearMiss, PhaseResult
from phasewatch.analysis.reduction import geometry_record
from phasewatch.storage import FORMAT_VERSION, ResultRun, RunWriter

Q, R = np.linspace(0.5, 8, 1500), np.arange(0, 15, 0.01)
WAVELENGTH = 0.2
HKL = np.array([[1, 1, 1], [2, 0, 0], [2, 2, 0]])
CELLS = {"Ni": 3.52, "NiO": 4.18}
OCTAHEDRON = Cluster(
    "octahedron", ("W", *"OOOOOO"), np.vstack([[0, 0, 0], 1.9 * np.eye(3), -1.9 * np.eye(3)])
)

_SETTINGS = {
    "geometry": geometry_record(sim.flat_panel(256)),
    "preview_step": 4,
    "wavelength": WAVELENGTH,
    "temperature_unit": "K",
    "corrections": ["solid_angle"],
    "composition": {"Ni": 1},
    "qmin": 1.0,
    "qmax": 8.0,
}


def peaks(a, q=Q):
    centres = 2 * np.pi * np.linalg.norm(HKL, axis=1) / a
    return 1000 * np.exp(-0.5 * np.minimum(((q[:, None] - centres) / 0.02) ** 2, 50)).sum(axis=1)


def oxidation(frames, *, solution=False, preview=64, q=Q):
    """Ni becomes NiO over the middle third of a ramp from 300 K by 10 K, or less in a long run."""
    rng, began = np.random.default_rng(0), time.time() - frames
    rings = 500 + 400 * np.cos(
        np.hypot(*np.mgrid[:preview, :preview] - (preview - 1) / 2), dtype="f4"
    )
    rings[:4] = np.nan
    for frame in range(frames):
        oxide = float(np.clip(3 * frame / frames - 1, 0, 1))
        shares = {name: share for name, share in [("Ni", 1 - oxide), ("NiO", oxide)] if share}
        fit = 100 + sum(share * peaks(CELLS[name], q) for name, share in shares.items())
        found = tuple(
            FoundPhase(
                f"{name}_test",
                name,
                1.0,
                share,
                0.01,
                share,
                (CELLS[name],) * 3 + (90,) * 3,
                None,
                HKL,
            )
            for name, share in shares.items()
        )
        temperature = 300 + frame * min(10, 1000 / frames)
        changed = frame == frames // 3 + 1
        change = Change(frame - 1, "pattern", 0.1, "", temperature - 10)
        yield Result(
            frame=frame,
            time=began + frame,
            temperature=temperature,
            readings={"stage_x": 0.5 * frame, "note": "@SUM(A1)"},
            pattern=Pattern(q, fit + rng.normal(0, 3, len(q)), np.full(len(q), 3.0), WAVELENGTH),
            preview=rings,
            phases=PhaseResult(found, False, (), 0.02, fit),
            changes=(change, Change(frame, "appeared", oxide, "NiO_test", temperature)) * changed,
            settings="first",
            **(_solution(q) if solution else {}),
        )


def _solution(q):
    g = np.sin(5 * R) * np.exp(-R / 4)
    best = Candidate(OCTAHEDRON.name, OCTAHEDRON.formula, 0.9, 0.2)
    mixture = (Component(best.name, best.formula, 1.0, 1.0),)
    return {
        "pdf": PDF(R, g, q[100], q[-1], q[100:], np.sin(2 * q[100:])),
        "clusters": ClusterResult((best,), mixture, False, 0.2, 0.9 * g),
        "structures": (OCTAHEDRON,),
    }


def crowded(frames):
    """Six phases with all that a fit can say of them, and a leftover that grows."""
    formulas = ["NaCl", "Y2O3", "YOCl", "Mn3O4", "YMnO3", "Y2Mn2O7"]
    for result in oxidation(frames):
        progress = result.frame / frames
        amounts = np.array([1 + (2.5 - i) * (0.35 - 0.6 * progress) for i in range(6)])
        phases = []
        for i, (formula, share) in enumerate(zip(formulas, amounts / amounts.sum(), strict=True)):
            a = (3 + 0.37 * i) * (1 + 0.004 * progress * (i + 1))
            phase = FoundPhase(
                name=f"{formula}_test",
                formula=formula,
                probability=1.0,
                weight_fraction=share,
                weight_sigma=0.004,
                scale=share,
                cell=(a, a, a * (1 + 0.001 * (i % 2)), 90, 90, 90),
                cell_sigma=(4e-4, 4e-4, 4e-4, 0, 0, 0),
                size=200 + 40 * i + 100 * progress,
                size_sigma=12.0,
                hkl=HKL,
                curve=share * peaks(a),
                alternatives=(Alternative("YMnO3_Pnma", "YMnO3"),) * (formula == "YMnO3"),
            )
            phases.append(phase)
        background = 100 + 60 * np.exp(-Q / 2)
        fit = background + sum(phase.curve for phase in phases)
        alien = 150 * progress * np.exp(-np.minimum(((Q - 1.3) / 0.03) ** 2, 50))
        found = PhaseResult(
            phases=tuple(sorted(phases, key=lambda phase: -phase.scale)),
            unknown_phase=True,
            unexplained_q=(1.3,),
            rwp=0.05,
            fit=fit,
            background=background,
            unexplained_share=0.01 + 0.1 * progress,
            near_misses=(NearMiss("KCl_test", "KCl", 0.032, "fits, 3.2% larger"),),
        )
        noise = np.random.default_rng(result.frame).normal(0, 3, len(Q))
        pattern = replace(result.pattern, intensity=fit + alien + noise)
        yield replace(result, pattern=pattern, phases=found, changes=())


class GrowingRun:
    """A results run to which a test adds frames."""

    def __init__(self, client, sample="nickel", *, version=FORMAT_VERSION, analysis=None, **start):
        self._settings = _SETTINGS | ({"analysis": analysis} if analysis else {})
        self._run = ResultRun(str(uuid.uuid4()))
        self.uid = self._run.uid
        self._writer = RunWriter(client, self.uid)
        raw = {"raw_uid": str(uuid.uuid4()), "detector": "det", "raw": {"time": time.time()}}
        about = {"sample_name": sample, "phasewatch": {"format_version": version}}
        self._rows = [self._run.start(**about | raw | start)]

    def add(self, results, ending=None):
        """Store frames and then, with an exit status and a reason, end the run."""
        for result in results:
            self._rows += self._run.rows(result, result.frame + 1, 0.1, self._settings)
            if len(self._rows) > 2000:
                self._flush()
        if ending:
            self._rows.append(self._run.stop(*ending))
        self._flush()
        return self

    def _flush(self):
        self._writer.write(self._rows)
        self._rows = []


def store_run(client, results, sample="nickel", *, finished=True, **start):
    """Write the results as a run, and give its uid."""
    return GrowingRun(client, sample, **start).add(results, finished and ("success", "")).uid
