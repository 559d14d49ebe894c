"""The published POMFinder model, run in an environment of its own: it needs XGBoost 2.

Set POMFINDER_PYTHON to an interpreter that has `PACKAGES`, or one is made in the user's cache.
"""

import os
import subprocess
import sys
import tempfile
import time
from importlib.util import find_spec
from pathlib import Path

import numpy as np

PACKAGES = ["xgboost-cpu==2.1.4", "h5py"]
USUAL_QDAMP = 0.025
"""Å⁻¹. The classifiers take it as a feature, and no file states it."""


def _python():
    if given := os.environ.get("POMFINDER_PYTHON"):
        return given
    from platformdirs import user_cache_path

    folder = user_cache_path("phasewatch") / "pomfinder-venv"
    python = folder / "bin" / "python"
    if not (folder / "ready").exists():
        subprocess.run([sys.executable, "-m", "venv", "--clear", folder], check=True)
        install = [python, "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
        subprocess.run([*install, *PACKAGES], check=True)
        subprocess.run([*install, "--no-deps", "pomfinder==1.0.2"], check=True)
        (folder / "ready").touch()
    return python


def published(pdfs):
    """Its first 20 answers to each G(r), and its best seconds to predict one on its own."""
    from phasewatch.analysis.clusters import FEATURE_R, pdf_features

    curves = pdf_features(np.array([np.interp(FEATURE_R, pdf.r, pdf.g) for pdf in pdfs]))
    rows = np.hstack([[[pdf.qmin, pdf.qmax, USUAL_QDAMP] for pdf in pdfs], curves])
    with tempfile.TemporaryDirectory() as folder:
        np.save(f"{folder}/rows.npy", rows)
        command = [_python(), "-I", __file__, f"{folder}/rows.npy"]
        seconds, *answers = subprocess.check_output(command, text=True).splitlines()
    return [line.split() for line in answers], float(seconds)


def _predict(path):
    import h5py
    import xgboost

    backend = Path(find_spec("POMFinder").origin).parent / "Backend"
    with h5py.File(next(backend.glob("*.h5"))) as file:
        # Its labels are the first 20 letters of its files' names.
        stems = {path.name[:20]: path.stem for path in backend.parent.glob("*/*.xyz")}
        names = [stems[label.decode()] for label in np.unique(file["y"][:])]
    model = xgboost.Booster({"verbosity": 0}, model_file=next(backend.glob("*.model")))
    rows, best = np.load(path), np.inf
    for threads in {1, os.cpu_count()}:
        model.set_param("nthread", threads)
        for _ in range(3):
            start = time.perf_counter()
            for row in rows[:40]:
                model.inplace_predict(row[None])
            best = min(best, (time.perf_counter() - start) / len(rows[:40]))
    print(best)
    for probabilities in model.inplace_predict(rows):
        print(*(names[n] for n in np.argsort(-probabilities)[:20]))


if __name__ == "__main__":
    _predict(sys.argv[1])
