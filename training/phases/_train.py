"""From a folder of CIFs to a bundle."""

import csv
import hashlib
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save

from ...analysis import InputError, OnProgress, ignore_progress
from ...analysis.phases import (
    Library,
    Network,
    build_network,
    features,
    load_library,
    network_grid,
    save_bundle,
    torch_device,
)
from ._learn import learn, predict
from ._lee import LeeMixtures
from ._mixtures import RealisticMixtures
from ._report import write_report
from ._scores import look_alikes, score
from ._settings import Recipe

_TEST_MIXTURES = 4096


def train_phases(
    structures: str | Path,
    output: str | Path,
    recipe: Recipe | None = None,
    *,
    device: str = "cpu",
    overwrite: bool = False,
    progress: OnProgress = ignore_progress,
) -> Library:
    """Train a network on the CIFs in a folder, and write the bundle and its report.html.

    A run that was stopped goes on from its last checkpoint when it is started again.
    The library that is returned has the scores in its manifest, and names skipped CIFs.
    """
    recipe, output = recipe or Recipe(), Path(output)
    if (output / "bundle.json").exists() and not overwrite:
        raise InputError(f"{output} already holds a bundle; choose another folder or overwrite.")
    where = torch_device(device)
    progress("Reading structures", 0, 1)
    library = load_library(recipe.extend, Path(structures)) if recipe.extend else None
    library = library or load_library(structures)
    progress("Reading structures", 1, 1)
    output.mkdir(parents=True, exist_ok=True)

    architecture, phases = recipe.network(), len(library.classes)
    grid = network_grid(architecture.points)
    realistic = RealisticMixtures(library, grid)
    mix = realistic if recipe.dataset == "realistic" else LeeMixtures(library, recipe.dataset, grid)

    def source(count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        patterns, heights = mix(count, rng)
        return features(grid, patterns), heights

    with torch.random.fork_rng([]):
        torch.manual_seed(recipe.seed)
        network = build_network(architecture, phases).to(where)
        inherited = bool(recipe.extend) and _inherit(network, library, recipe)
        usual = int(np.clip(20_000 * phases, 100_000, 2_000_000)) // (4 if inherited else 1)
        recipe = recipe.model_copy(update={"mixtures": recipe.mixtures or usual})
        job = repr((recipe, [[s.to_record() for s in variants] for variants in library.classes]))
        checkpoint = output / f"checkpoint-{_digest(job.encode())}.safetensors"
        losses = learn(
            network,
            source,
            recipe.mixtures or usual,
            architecture.levels,
            rate=2e-2 if architecture.fractions else 4e-3 if architecture.modern else 3e-4,
            seed=recipe.seed,
            checkpoint=checkpoint,
            progress=progress,
        )

    # Training rounds are seeded by multiples of 2,048, so this one is held out.
    inputs, heights = source(_TEST_MIXTURES, np.random.default_rng([recipe.seed, 1]))
    found = predict(network, inputs).reshape(len(inputs), phases, -1).sum(axis=2)
    scores, confusions = score(found, heights > 0)
    state = network.state_dict().items()
    weights = save({k: (v.half() if v.ndim > 1 else v).contiguous().cpu() for k, v in state})
    manifest = {
        "phasewatch": version("phasewatch"),
        "network": {
            "architecture": architecture.model_dump(),
            "phases": phases,
            "q_range": [grid[0], grid[-1]],
            "digest": _digest(weights),
        },
        "recipe": recipe.model_dump(exclude={"extend"}),
        "scores": scores,
        "credits": _credits(Path(structures)) | library.manifest.get("credits", {}),
    }
    library = replace(library, manifest=manifest, folder=output)
    recall = ((found > 0.5) & (heights > 0)).sum(axis=0) / np.maximum((heights > 0).sum(axis=0), 1)
    write_report(output / "report.html", library, losses, recall, confusions, look_alikes(library))
    save_bundle(library, weights, output)
    checkpoint.unlink(missing_ok=True)
    return library


def _inherit(network: torch.nn.Module, library: Library, recipe: Recipe) -> bool:
    """Start from the extended bundle's weights, if it has this architecture."""
    old = Network(library) if "network" in library.manifest else None
    if old is None or old.architecture != recipe.network():
        return False
    state = network.state_dict()
    for name, tensor in old.module.state_dict().items():
        # New phases come last, so theirs are the last rows of the output layer.
        (state[name][: len(tensor)] if tensor.ndim else state[name]).copy_(tensor)
    return True


def _credits(folder: Path) -> dict[str, str]:
    """Each structure's origin and licence, from any index.csv beside the CIFs."""
    credits = {}
    for index in sorted(folder.rglob("index.csv")):
        for row in csv.DictReader(index.read_text("utf-8-sig", "replace").splitlines()):
            if row.get("file") and row.get("origin"):
                credits[Path(row["file"]).stem] = f"{row['origin']}; {row.get('licence', '')}"
    return credits


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]
