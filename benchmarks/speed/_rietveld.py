"""The peer for phase fits: a sequential Rietveld refinement in rietx."""

import time

import numpy as np
from phasewatch.analysis.phases import refined_cif

Q_RANGE = np.array([0.5, 10.0])


def sequential_refinement(patterns, phases, folder):
    """rietx's seconds a frame after its first, from the CIFs that it leaves in `folder`."""
    import rietx

    folder.mkdir()
    structures = []
    for phase in phases:
        path = folder / f"{phase.formula}.cif"
        path.write_text(refined_cif(phase.structure, phase.cell))
        structures += rietx.Structure.from_cif(str(path)).phases
    wavelength, data = patterns[0].wavelength, []
    for pattern in patterns:
        inside = (pattern.q >= Q_RANGE[0]) & (pattern.q <= Q_RANGE[1])
        angles = np.degrees(2 * np.arcsin(pattern.q[inside] * wavelength / (4 * np.pi)))
        data.append(rietx.PatternData(two_theta=angles, intensity=pattern.intensity[inside]))
    instrument = rietx.Instrument.debye_scherrer(wavelength)
    instrument.background = rietx.auto_background(data[0], wavelength=wavelength).background
    ends = []
    result = rietx.refine_sequential(
        data,
        rietx.Structure(phases=structures),
        instrument,
        telemetry=False,
        on_result=lambda *_: ends.append(time.perf_counter()),
    )
    assert not result.n_failed
    assert all(entry.statistics.rwp < 0.3 for entry in result.entries), "it did not converge"
    return float(np.mean(np.diff(ends)))
