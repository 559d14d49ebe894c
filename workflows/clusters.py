"""Identify the clusters behind G(r) files, and write out what was found."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..analysis import PDF, AnalysisSettings, InputError, Result
from ..analysis.clusters import ClusterFinder, ClusterResult, ClusterSettings
from ..analysis.crystals import CrystalSettings
from ..storage.files import read_pdf
from ._each_file import FileAnalysis, each_file


def identify_files(
    paths: Sequence[Path],
    settings: ClusterSettings,
    *,
    qmin: float | None = None,
    qmax: float | None = None,
    series: bool = False,
    output: Path | None = None,
    explain: bool = False,
    overwrite: bool = False,
    crystals: CrystalSettings | None = None,
) -> Iterator[tuple[Path, Result | Exception]]:
    """Each file with its result, or with the reason why it has none.

    With `output`, each gets a folder there of its candidates as XYZ and its fit, and with
    `explain` a drawing of the first candidate's SHAP values. With `crystals`, those are sought
    too, in one fit with the clusters.
    """
    if explain and output is None:
        raise InputError("--explain draws into a folder; name one with --output")
    if output is not None:
        stem, uses = Counter(path.stem for path in paths).most_common(1)[0]
        if uses > 1:
            raise InputError(f"{uses} files are named {stem}; give each its own --output")
    analyse = FileAnalysis(AnalysisSettings(clusters=settings, crystals=crystals), series=series)

    def identify(path: Path) -> Result:
        pdf = read_pdf(path)
        pdf = replace(pdf, qmin=pdf.qmin if qmin is None else qmin, qmax=qmax or pdf.qmax)
        result = analyse(path, Result(pdf=pdf))
        found = result.clusters
        assert found
        if output is not None and found.candidates:
            finder = analyse.analyser.cluster_finder(settings)
            _write(output / path.stem, finder, pdf, found, explain, overwrite)
        return result

    yield from each_file(identify, paths, in_order=series)


def _write(
    folder: Path,
    finder: ClusterFinder,
    pdf: PDF,
    result: ClusterResult,
    explain: bool,
    overwrite: bool,
) -> None:
    if folder.is_dir() and any(folder.iterdir()) and not overwrite:
        raise InputError(f"{folder} is not empty; give --overwrite, or another --output")
    folder.mkdir(parents=True, exist_ok=True)
    kinds = {
        "candidate": result.candidates,
        "component": result.mixture * (len(result.mixture) > 1),
    }
    for kind, found in kinds.items():
        for stale in folder.glob(f"{kind}-*.xyz"):
            stale.unlink()
        for rank, each in enumerate(found, 1):
            text = finder.structure(each.name).to_xyz()
            (folder / f"{kind}-{rank}-{each.formula}.xyz").write_text(text, encoding="utf-8")
    columns = np.column_stack([pdf.r, pdf.g, result.fit])[np.isfinite(result.fit)]
    np.savetxt(folder / "fit.txt", columns, "%.6g", header=f"Rw = {result.rw:.4f}\nr G fit")
    if explain:
        from ..viewer import save_figure, shap_figure

        figure = shap_figure(finder.explain(pdf, result.candidates[0].name))
        save_figure(figure, folder / "shap.html", title=folder.name, overwrite=True)
