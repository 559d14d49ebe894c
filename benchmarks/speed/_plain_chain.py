"""What a beamline would write: pyFAI, CNN_3, XGBoost and TiledWriter, a frame at a time.

It fits nothing. Its XGBoost model is ours, which is smaller and faster than the published one.
"""

import itertools
import os
import time
from contextlib import contextmanager

import event_model
import numpy as np
import tifffile
import torch
from bluesky_tiled_plugins import TiledWriter
from phasewatch.analysis import clusters, phases
from threadpoolctl import threadpool_limits

from benchmarks.speed._timing import best_of

BINS = 1500


class PlainChain:
    def __init__(self, geometry, dark, client):
        self.geometry = geometry
        self.dark = dark.astype(np.float32)
        self.client = client
        architecture = phases.ARCHITECTURES["cnn_3"]
        self.network = phases.build_network(architecture, 50).eval()
        self.grid = np.linspace(0.7, 6.7, architecture.points)
        self.boosters = clusters.load_bundle("polyoxometalates").boosters
        self.choice = None
        self.method = None
        self.sines = None

    @contextmanager
    def tuned(self, path):
        """With the fastest of pyFAI's methods with this splitting, and of the thread counts."""

        def seconds(choice):
            with self._using(*choice):
                return best_of(lambda: self.analyse(path), 2, 3)

        counts = (1, os.cpu_count())
        choices = itertools.product(("csr", "csc"), counts, counts)
        self.choice = self.choice or min(choices, key=seconds)
        with self._using(*self.choice):
            self.run([path])
            yield

    @contextmanager
    def _using(self, kind, blas, openmp):
        self.method = ("bbox", kind, "cython")
        torch.set_num_threads(openmp)
        for booster in self.boosters:
            booster.set_param("nthread", openmp)
        with threadpool_limits({"blas": blas, "openmp": openmp}):
            yield

    def integrate(self, frame):
        options = {"unit": "q_A^-1", "dark": self.dark, "polarization_factor": 0.99}
        return self.geometry.integrate1d(frame, BINS, method=self.method, **options)

    def analyse(self, path):
        q, intensity = self.integrate(tifffile.imread(path))
        features = np.interp(self.grid, q, intensity / intensity.max()).astype(np.float32)
        with torch.inference_mode():
            found = self.network(torch.from_numpy(features)[None]).sigmoid()[0].numpy()
        if self.sines is None:
            self.sines = np.sin(np.outer(np.arange(0, 30.005, 0.01), q)).astype(np.float32)
        g = self.sines @ (q * (intensity / intensity.mean() - 1)).astype(np.float32)
        row = np.resize(g, (1, self.boosters[0].num_features()))
        cluster = np.concatenate([b.inplace_predict(row)[0] for b in self.boosters]).argmax()
        return {"intensity": intensity, "g": g, "phases": found, "cluster": int(cluster)}

    def run(self, paths):
        """The seconds that each frame took to its result, and the whole run to Tiled."""
        writer = TiledWriter(self.client, batch_size=1000, max_array_size=0)
        began = time.perf_counter()
        each = []
        descriptor = None
        run = event_model.compose_run()
        writer("start", run.start_doc)
        for path in paths:
            taken = time.perf_counter()
            data = self.analyse(path)
            each.append(time.perf_counter() - taken)
            if descriptor is None:
                keys = {key: _described(np.asarray(value)) for key, value in data.items()}
                descriptor = run.compose_descriptor(name="primary", data_keys=keys)
                writer("descriptor", descriptor.descriptor_doc)
            writer(
                "event", descriptor.compose_event(data, dict.fromkeys(data, 0.0), validate=False)
            )
        writer("stop", run.compose_stop())
        return each, time.perf_counter() - began


def _described(value):
    kind = "array" if value.ndim else "integer"
    return {"source": "", "dtype": kind, "shape": list(value.shape), "dtype_numpy": value.dtype.str}
