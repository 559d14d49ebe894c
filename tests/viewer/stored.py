"""Results runs with known contents, written straight into Tiled."""

import time
import uuid

import numpy as np
from phasewatch import simulators as sim
from phasewatch.analysis import PDF, Pattern, Result
from phasewatch.analysis.changes import Change
from phasewatch.analysis.clusters import Candidate, Cluster, ClusterResult, Component
from phasewatch.analysis.phases import FoundPhase, PhaseResult
from phasewatch.analysis.reduction import geometry_record
from phasewatch.storage import FORMAT_VERSION, ResultRun, RunWriter

Q, R = np.linspace(0.5, 8, 1500), np.arange(0, 15, 0.01)
WAVELENGTH = 0.2
HKL = np.array([[1, 1, 1], [2, 0, 0], [2, 2, 0]])
CELLS = {"Ni": 3.52, "NiO": 4.18}
OCTAHEDRON = Cluster(
    "octahedron", ("W", *"OOOOOO"), np.vstack([[0, 0, 0], 1.9 * np.eye(3), -1.9 * np.eye(3)])
)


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


def store_run(client, results, sample="nickel", *, version=FORMAT_VERSION, finished=True, **start):
    """Write the results as a run, and give its uid."""
    run = ResultRun(str(uuid.uuid4()))
    start = {"raw_uid": str(uuid.uuid4()), "detector": "det", "raw": {"time": time.time()}} | start
    rows = [run.start(sample_name=sample, phasewatch={"format_version": version}, **start)]
    settings = {
        "geometry": geometry_record(sim.flat_panel(256)),
        "preview_step": 4,
        "wavelength": WAVELENGTH,
        "temperature_unit": "K",
        "corrections": ["solid_angle"],
        "composition": {"Ni": 1},
        "qmin": 1.0,
        "qmax": 8.0,
    }
    writer = RunWriter(client, run.uid)
    for result in results:
        rows += run.rows(result, result.frame + 1, 0.1, settings)
        if len(rows) > 2000:
            writer.write(rows)
            rows = []
    writer.write(rows + [run.stop("success", "")] * finished)
    return run.uid
