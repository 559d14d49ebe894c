from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from phasewatch.analysis.reduction import IntegrationSettings, Integrator

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.mark.parametrize("automask", [False, True])
@pytest.mark.parametrize("dtype", [np.uint16, np.int32, np.uint32, np.float32, np.float64])
def test_frames_from_many_threads_get_the_answers_of_the_cpu(ai, rings, rng, dtype, automask):
    frames = [rng.poisson(100 + 100 * n * rings).astype(dtype) for n in range(1, 49)]
    darks = [rng.integers(0, 50, rings.shape).astype(dtype) if n % 3 else None for n in range(48)]
    for frame in frames[::5]:
        frame[rng.random(frame.shape) < 0.01] = np.array(-1).astype(dtype)
    mask = rng.random(rings.shape) < 0.1
    on_cpu, on_gpu = (
        Integrator(ai, rings.shape, mask=mask, settings=IntegrationSettings(**options))
        for options in ({"automask": automask}, {"automask": automask, "device": "cuda"})
    )
    expected = list(map(on_cpu.reduce, frames, darks, strict=True))
    with ThreadPoolExecutor(8) as pool:
        found = list(pool.map(on_gpu.reduce, frames, darks))
    for ours, theirs in zip(found, expected, strict=True):
        np.testing.assert_allclose(ours.pattern.intensity, theirs.pattern.intensity, rtol=1e-5)
        np.testing.assert_allclose(ours.pattern.sigma, theirs.pattern.sigma, rtol=1e-3)
        np.testing.assert_allclose(ours.preview, theirs.preview, rtol=1e-5)
        assert (ours.saturated, ours.no_beam) == (theirs.saturated, theirs.no_beam)
